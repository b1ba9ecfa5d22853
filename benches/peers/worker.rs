//! Our side of `benches/peers/run`. Its arguments are a thread count, a device, a precision and, for
//! photographs, a folder to keep their models in and then folders of them. It reads one command a line, and
//! answers each with one line:
//!
//! - `save WIDTH BATCH PATH` writes the model to `PATH`, and answers with the batch's first image
//!   and its reconstruction, so that the peers can show that they compute the same;
//! - `features 0 1 PATH` likewise writes an image of 1,024 patches, and their features;
//! - `WORK WIDTH BATCH SECONDS` repeats `score`, `train` or `isometric` for about so long, and answers
//!   with the median seconds that it took. So do `photographs` and `explain`, with a folder's number for the width.

#[path = "../support/mod.rs"]
mod support;

use gpnd_core::backbone::{Backbone, Grid, Hub, Pretrained};
use gpnd_core::candle::{Device, Tensor, safetensors};
use gpnd_core::data::{self, Dataset};
use gpnd_core::{Config, Detector, PrecisionChoice};
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;
use support::GREY_32;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Enough photographs for a model of the full size.
const FITTED: usize = 32;

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [threads, device, precision, folders @ ..] = &arguments[..] else {
        println!("benches/peers/run starts this program");
        return Ok(());
    };
    gpnd_core::rayon::ThreadPoolBuilder::new()
        .num_threads(threads.parse()?)
        .build_global()?;
    let (device, precision) = (gpnd_core::open_device(device)?, precision.parse()?);
    let noise = support::tensor(&[1024 * GREY_32.size()]).to_vec1::<f32>()?;
    let samples = noise.as_chunks::<{ GREY_32.size() }>().0.to_vec();
    let (mut detectors, mut trainers, mut photographs) =
        (HashMap::new(), HashMap::new(), HashMap::new());
    for line in std::io::stdin().lines() {
        let line = line?;
        let [command, width, batch, last] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return Err(format!("not a command: {line}").into());
        };
        let (width, batch) = (width.parse()?, batch.parse()?);
        if command == "features" {
            save_features(last)?;
            println!();
            continue;
        }
        if let "photographs" | "explain" = command {
            let (detector, all) = photographs
                .entry(width)
                .or_insert_with(|| photograph_model(folders, width, precision).unwrap());
            let files = all.select(&Vec::from_iter(FITTED..FITTED + batch))?;
            let seconds = match command {
                "explain" => median_seconds(last, || Ok(detector.explain(&files)?)),
                _ => median_seconds(last, || Ok(detector.score(&files)?)),
            };
            println!("{}", seconds?);
            continue;
        }
        let detector = detectors.entry(width).or_insert_with(|| {
            let detector = support::paper_detector(GREY_32, width, precision);
            detector.to_device(&device).unwrap()
        });
        let images = support::images(GREY_32, batch);
        if command == "save" {
            detector.save(last)?;
            let first = &detector.explain(&images)?[0];
            println!("{:?}", [&first.sample, &first.reconstruction]);
        } else if command == "score" {
            println!("{}", median_seconds(last, || Ok(detector.score(&images)?))?);
        } else {
            let isometry = command == "isometric";
            let (trainer, data) = trainers.entry((width, batch, isometry)).or_insert_with(|| {
                let precision = detector.summary().precision();
                let trainer = support::paper_trainer(width, batch, isometry, precision, &device);
                let data = trainer.load(&samples).unwrap();
                (trainer, data)
            });
            // A GPU runs behind the caller, so it is timed over several iterations and then waited for.
            let count = if device.is_cpu() { 1 } else { 16 };
            let seconds = median_seconds(last, || {
                (0..count).try_for_each(|_| trainer.advance(data).map(drop))?;
                Ok(device.synchronize()?)
            });
            println!("{}", seconds? / f64::from(count));
        }
    }
    Ok(())
}

/// Workers of one precision share the model, which the first of them fits.
fn photograph_model(
    folders: &[String],
    number: usize,
    precision: PrecisionChoice,
) -> Result<(Detector, Dataset)> {
    let path = Path::new(&folders[0]).join(format!("{number}-{precision}"));
    let all = data::open(&folders[1 + number])?;
    if !path.exists() {
        let config = Config {
            precision,
            ..Config::default()
        };
        Detector::fit(&all.select(&Vec::from_iter(0..FITTED))?, &config)?.save(&path)?;
    }
    Ok((Detector::load(path)?, all))
}

fn save_features(path: &str) -> Result<()> {
    let (height, width) = (448, 448);
    let grid = Grid {
        height,
        width,
        channels: 3,
    };
    let weights =
        Hub::from_env().weights(Pretrained::Dinov2Small, &mut |_| ControlFlow::Continue(()))?;
    let (backbone, image) = (
        Backbone::new(&weights)?,
        support::tensor(&[height, width, 3]),
    );
    let patches = backbone
        .features(&image.flatten_all()?.to_vec1()?, grid)?
        .patches;
    let patches = Tensor::from_vec(patches, ((), backbone.whole_len()), &Device::Cpu)?;
    Ok(safetensors::save(
        &HashMap::from([("image", image), ("patches", patches)]),
        path,
    )?)
}

/// The same procedure as `median_seconds` in `timing.py`.
fn median_seconds<T>(budget: &str, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    work()?;
    let (budget, start, mut times) = (budget.parse()?, Instant::now(), Vec::new());
    while times.is_empty() || start.elapsed().as_secs_f64() < budget {
        let before = Instant::now();
        work()?;
        times.push(before.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
