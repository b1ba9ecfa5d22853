//! Synthetic samples from a fitted detector.

use super::methods::config;
use super::*;
use gpnd_core::Method;
use gpnd_core::candle::Tensor;

#[test]
fn synthetic_samples_go_from_the_manifold_along_residuals_to_novelty() {
    let detector = Detector::fit(&circles(300, 1), &config(Method::Gpndi)).unwrap();
    let sources = circles(50, 2);
    let make = |distances, seed| detector.synthesise(&sources, distances, seed).unwrap();
    let pixels = |samples: &Tensor| samples.flatten_from(1).unwrap().to_vec2::<f32>().unwrap();
    for (distances, novel) in [(0.0..=1.0, 0..=5), (8.0..=16.0, 50..=50)] {
        let made = make(distances.clone(), 0);
        let samples = gpnd_core::dataset_from_tensor(&made.samples).unwrap();
        assert_eq!(detector.score(&samples).unwrap(), made.verdicts);
        assert!(novel.contains(&count_novel(&detector, &samples)));
        let values = pixels(&made.samples);
        assert!(
            values
                .concat()
                .iter()
                .all(|value| (0.0..=1.0).contains(value))
        );
        assert_eq!(values, pixels(&make(distances.clone(), 0).samples));
        assert_ne!(values, pixels(&make(distances, 1).samples));
    }
    // At 0 a sample is its source's projection, and at 1 the source or its mirror image.
    let [on, off] = [0.0, 1.0].map(|distance| pixels(&make(distance..=distance, 0).samples));
    let mut mirrored = 0;
    for (index, source) in detector.explain(&sources).unwrap().into_iter().enumerate() {
        assert_eq!(on[index], source.reconstruction);
        let pairs = source.sample.iter().zip(&source.reconstruction);
        let mirror = pairs.map(|(real, projected)| (2.0 * projected - real).clamp(0.0, 1.0));
        let is =
            |expected: &[f32]| gpnd_core::kernels::squared_distance(&off[index], expected) < 1e-9;
        let is_mirrored = is(&mirror.collect::<Vec<_>>());
        assert!(is_mirrored || is(&source.sample));
        mirrored += usize::from(is_mirrored);
    }
    assert!((10..=40).contains(&mirrored));

    for (nearest, farthest) in [
        (-1.0, 1.0),
        (2.0, 1.0),
        (0.0, f32::NAN),
        (0.0, f32::INFINITY),
    ] {
        assert_refused(
            detector.synthesise(&sources, nearest..=farthest, 0),
            "a distance",
        );
    }
    let rows = ring(100, 1.0, 1);
    let neighbours = Detector::fit(&rows, &Config::default()).unwrap();
    assert_refused(
        neighbours.synthesise(&rows, 0.0..=1.0, 0),
        "only the autoencoder",
    );
    let networks = Detector::fit(&rows, &suited_to(&rows, &brief_configs()[1])).unwrap();
    let far = networks.synthesise(&rows, 100.0..=200.0, 0).unwrap();
    assert_eq!(
        far.samples.dims(),
        [100, 1, 1, networks.input_shape().len()]
    );
    assert!(far.verdicts.iter().all(|verdict| verdict.is_novel));
}
