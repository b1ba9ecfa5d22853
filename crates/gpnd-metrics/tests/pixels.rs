//! Pixel AUROC against the exact measure, which sorts every score.

use gpnd_metrics::{Error, PixelRanking, Ranking};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

#[test]
fn it_agrees_with_the_exact_auroc_at_any_scale() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (scale, offset, most_tied) in [(1.0, -0.5, 1e-3), (1e-20, 0.0, 1e-3), (1e30, 5e31, 0.05)] {
        let is_defective: Vec<bool> = (0..20_000).map(|_| rng.random_bool(0.1)).collect();
        let score =
            |&defective| (rng.random::<f32>() + 0.3 * f32::from(defective)) * scale + offset;
        let scores: Vec<f32> = is_defective.iter().map(score).collect();
        let mut pixels = PixelRanking::default();
        for (scores, is_defective) in scores.chunks(777).zip(is_defective.chunks(777)) {
            pixels.add(scores, is_defective).unwrap();
        }
        let wide: Vec<f64> = scores.into_iter().map(f64::from).collect();
        let exact = Ranking::new(&wide, &is_defective).unwrap().auroc();
        let tied = pixels.tied_share().unwrap();
        assert!(tied < most_tied && (pixels.auroc().unwrap() - exact).abs() <= tied / 2.0);
    }
}

#[test]
fn ties_count_half_and_bad_input_counts_nothing() {
    let mut pixels = PixelRanking::default();
    pixels.add(&[-0.0], &[false]).unwrap();
    let refused = pixels.add(&[9.0, f32::NAN], &[true, true]);
    assert!(matches!(
        refused,
        Err(Error::NonFiniteScore { index: 1, .. })
    ));
    assert!(matches!(
        pixels.add(&[9.0], &[]),
        Err(Error::LengthMismatch { .. })
    ));
    assert_eq!(
        pixels.auroc(),
        Err(Error::MissingClass {
            normal: 1,
            novel: 0
        })
    );
    pixels.add(&[0.0], &[true]).unwrap();
    assert_eq!(pixels.auroc(), Ok(0.5));
}

#[test]
fn overlap_counts_a_small_region_as_much_as_a_large_one() -> Result<(), Error> {
    let mut pixels = PixelRanking::default();
    pixels.add(&Vec::from_iter((0..10u8).map(f32::from)), &[false; 10])?;
    assert!(pixels.aupro().is_err());
    // The large region is found with no false positive, and the small one with 20% of them.
    for region in [&[20.0; 50][..], &[7.5]] {
        pixels.add(region, &vec![true; region.len()])?;
        pixels.add_region(region);
    }
    assert!((pixels.aupro()? - (0.2 * 0.5 + 0.1) / 0.3).abs() < 1e-12);
    Ok(())
}
