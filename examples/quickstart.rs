//! Learns what sneakers look like, flags other clothing, and draws what it found.
//!
//! Run it with `cargo run --example quickstart`.

mod support;

use gpnd_core::data::Dataset;
use gpnd_core::data::image::{Rgb, RgbImage, imageops};
use gpnd_core::{Config, Detector};
use gpnd_eval::{Evaluation, picture};
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let sneakers = support::sneakers()?;
    println!(
        "Fitting on {} pictures of sneakers, and nothing else...",
        sneakers.len()
    );
    let detector = Detector::fit(&sneakers, &Config::default())?;

    let clothing = support::clothing()?;
    println!(
        "Scoring {} new pictures of all kinds of clothing.\n",
        clothing.len()
    );
    println!("{}\n", Evaluation::new(&detector, &clothing, &["sneaker"])?);

    draw(&detector, &clothing)?.save("quickstart.png")?;
    println!(
        "Wrote quickstart.png: the most novel pictures on the left, the least novel on the right."
    );
    println!("Under each are its reconstruction and its heat map.");
    Ok(())
}

fn draw(detector: &Detector, samples: &Dataset) -> Result<RgbImage, Box<dyn Error>> {
    const EACH_END: usize = 6;
    const SIDE: u32 = 84;
    const STEP: u32 = SIDE + 4;
    let mut ranked: Vec<usize> = detector
        .most_novel(samples, samples.len())?
        .iter()
        .map(|&(index, _)| index)
        .collect();
    ranked.drain(EACH_END..ranked.len() - EACH_END);

    let mut sheet = RgbImage::from_pixel(
        2 * EACH_END as u32 * STEP + SIDE / 2,
        3 * STEP,
        Rgb([255; 3]),
    );
    for (column, explanation) in (0..).zip(detector.explain(&samples.select(&ranked)?)?) {
        let left = column * STEP + column / EACH_END as u32 * SIDE / 2;
        for (row, (_, panel)) in (0..).zip(picture::panels(&explanation, detector.input_shape())?) {
            let panel = imageops::resize(&panel, SIDE, SIDE, imageops::Nearest);
            imageops::replace(
                &mut sheet,
                &panel,
                (left + 2).into(),
                (row * STEP + 2).into(),
            );
        }
    }
    Ok(sheet)
}
