//! Heat maps against masks of another size.

use gpnd_core::data::image::{GrayImage, Luma};
use gpnd_core::data::{Dataset, Masks};
use gpnd_core::{Config, Detector};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

#[test]
fn only_the_mask_over_the_defect_scores_well() -> Result<(), Box<dyn std::error::Error>> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut pixels: Vec<u8> = (0..62 * 256).map(|_| rng.random_range(60..140)).collect();
    for row in 2..6 {
        pixels[61 * 256 + row * 16..][10..14].fill(255);
    }
    let (normal, test) = pixels.split_at(60 * 256);
    let config = Config {
        epochs: Some(5),
        ..Config::default()
    };
    let detector = Detector::fit(&Dataset::from_slice(normal, [60, 16, 16])?, &config)?;
    let test = Dataset::from_slice(test, [2, 16, 16])?;

    let folder = tempfile::tempdir()?;
    for (top, left, expected) in [(4, 20, 0.9..=1.0), (20, 4, 0.0..=0.8)] {
        let inside = |x, y| (left..left + 8).contains(&x) && (top..top + 8).contains(&y);
        let mask = GrayImage::from_fn(32, 32, |x, y| Luma([u8::from(inside(x, y))]));
        mask.save(folder.path().join("1_mask.png"))?;
        let masks = Masks::pair(&test, &[false, true], &folder)?;
        let auroc = gpnd_eval::pixel_ranking(&detector, &test, &[0, 1], &masks)?.auroc()?;
        assert!(expected.contains(&auroc), "{auroc}");
    }
    Ok(())
}
