//! Draws a sheet of synthetic sneakers. Each row starts with a real one, and goes from its projection
//! onto the manifold to far off it. A red line marks those that the detector flags.
//!
//! `cargo run --example synthesis -- [SHEET.png]`

mod support;

use gpnd_core::data::image::{Rgb, RgbImage, imageops};
use gpnd_core::{Config, Detector};
use gpnd_eval::picture;

/// In units of the real sneaker's residual.
const DISTANCES: [f32; 7] = [0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0];
const ROWS: usize = 10;
/// An image of 28 px and its margin.
const CELL: u32 = 32;

fn main() -> support::Result<()> {
    let usual = || std::env::temp_dir().join("synthesis.png");
    let path = std::env::args_os().nth(1).map_or_else(usual, Into::into);
    let detector = Detector::fit(&support::sneakers()?, &Config::default())?;
    let others = support::clothing()?.keep_classes(&["sneaker"])?;
    let sources = others.select(&(0..ROWS).collect::<Vec<_>>())?;

    let mut columns = vec![(detector.preprocess(&sources)?, detector.score(&sources)?)];
    for distance in DISTANCES {
        let made = detector.synthesise(&sources, distance..=distance, 0)?;
        let flagged = made.verdicts.iter().filter(|verdict| verdict.is_novel);
        println!("At {distance}, {} of {ROWS} are novel.", flagged.count());
        columns.push((made.samples, made.verdicts));
    }

    let [width, height] = [columns.len(), ROWS].map(|cells| cells as u32 * CELL);
    let mut sheet = RgbImage::from_pixel(width, height, Rgb([255; 3]));
    let mark = RgbImage::from_pixel(28, 2, Rgb([220, 0, 0]));
    for (left, (samples, verdicts)) in (2..).step_by(CELL as usize).zip(columns) {
        let images = samples
            .flatten_from(1)?
            .to_vec2()?
            .into_iter()
            .zip(verdicts);
        for (top, (values, verdict)) in (1..).step_by(CELL as usize).zip(images) {
            let image = picture::of_values(&values, detector.input_shape())?;
            imageops::replace(&mut sheet, &image, left, top);
            if verdict.is_novel {
                imageops::replace(&mut sheet, &mark, left, top + 28);
            }
        }
    }
    imageops::resize(&sheet, 3 * width, 3 * height, imageops::Nearest).save(&path)?;
    println!("The sheet is {}.", path.display());
    Ok(())
}
