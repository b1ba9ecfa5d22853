//! Learns 24 good washers, and finds the faults in three others. It draws the photographs itself.
//! The first run downloads a backbone of 88 MB.
//!
//! `cargo run --example inspection` writes `target/inspection.png`.

use gpnd_core::data::Dataset;
use gpnd_core::data::image::{DynamicImage, GrayImage, Luma, RgbImage, imageops};
use gpnd_core::{Config, Detector};
use gpnd_eval::picture;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

const SIDE: u32 = 280;

/// The change in brightness at a point, counted from the washer's centre.
type Fault = fn(f32, f32) -> f32;

const FAULTS: [(&str, Fault); 4] = [
    ("good", |_, _| 0.0),
    ("scratched", |x, y| {
        let off_line = (0.6 * x + 0.8 * y + 72.0).abs();
        45.0 * f32::from(off_line < 0.9 && (-75.0..-30.0).contains(&x))
    }),
    ("pitted", |x, y| {
        -70.0 * f32::from((x - 62.0).hypot(y - 48.0) < 3.0)
    }),
    ("chipped", |x, y| {
        -200.0 * f32::from((x - 30.0).hypot(y + 113.0) < 10.0)
    }),
];

/// A turned washer, which lies a little differently each time, on a dark belt.
fn washer(fault: Fault, rng: &mut ChaCha8Rng) -> DynamicImage {
    let [left, top] = [(); 2].map(|()| SIDE as f32 / 2.0 + rng.random_range(-10.0..10.0));
    let light = rng.random_range(0.0..6.3);
    let grooves = Vec::from_iter((0..SIDE).map(|_| rng.random_range(-9.0..9.0)));
    let pixel = |x, y| {
        let (x, y) = (x as f32 - left, y as f32 - top);
        let (radius, belt) = (x.hypot(y), 40.0);
        let sheen = 25.0 * (2.0 * y.atan2(x) + light).cos();
        let metal = (165.0 + sheen + grooves[radius as usize] + fault(x, y)).max(belt);
        let share = (radius - 48.0).min(112.0 - radius).clamp(0.0, 1.0);
        Luma([(belt + share * (metal - belt) + rng.random_range(-5.0..5.0)) as u8])
    };
    GrayImage::from_fn(SIDE, SIDE, pixel).into()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let good = Dataset::from_images((0..24).map(|_| washer(FAULTS[0].1, &mut rng)).collect())?;
    let detector = Detector::fit(&good, &Config::default())?;

    let photographs = FAULTS.map(|(_, fault)| washer(fault, &mut rng));
    let new = Dataset::from_images(photographs.to_vec())?;
    let (verdicts, mut sheet) = (detector.score(&new)?, RgbImage::new(4 * SIDE, 2 * SIDE));
    for (index, explanation) in detector.explain(&new)?.iter().enumerate() {
        println!("{}: novel is {}", FAULTS[index].0, verdicts[index].is_novel);
        for region in &explanation.regions {
            println!("  {region:?}");
        }
        let photograph = photographs[index].to_rgb8();
        let painted = picture::with_heat(photograph.clone(), explanation, detector.input_shape())?;
        let left = index as i64 * i64::from(SIDE);
        imageops::replace(&mut sheet, &photograph, left, 0);
        imageops::replace(&mut sheet, &painted, left, SIDE.into());
    }
    sheet.save(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/target/inspection.png"
    ))?;
    Ok(())
}
