//! The detector, through its public interface.

mod backbones;
mod blindness;
mod checkpoints;
mod context;
mod dependence;
mod devices;
mod drift;
mod embedding;
mod events;
mod false_alarms;
mod files;
mod fleets;
mod inspection;
mod labelled_outliers;
mod logs;
mod methods;
mod own_models;
mod plans;
mod precision;
mod refusals;
mod released_models;
mod scoring;
mod screening;
mod synthesis;
mod tiny_backbone;

use gpnd_core::data::Dataset;
use gpnd_core::{Config, Detector};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

const SIDE: usize = 12;

/// Noisy pictures of a soft ellipse, `stretch` times as wide as it is tall.
fn ellipse_pixels(count: usize, stretch: f32, seed: u64) -> Vec<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut pixels = Vec::new();
    for _ in 0..count {
        let [x, y] = [(); 2].map(|()| rng.random_range(4.0..7.0));
        pixels.extend((0..SIDE * SIDE).map(|i| {
            let distance =
                (((i % SIDE) as f32 - x) / stretch).powi(2) + ((i / SIDE) as f32 - y).powi(2);
            0.9 * (-distance / 6.0).exp() + rng.random_range(0.0..0.1)
        }));
    }
    pixels
}

fn images(pixels: Vec<f32>) -> Dataset {
    let count = pixels.len() / (SIDE * SIDE);
    Dataset::from_vec(pixels, [count, SIDE, SIDE]).unwrap()
}

fn circles(count: usize, seed: u64) -> Dataset {
    images(ellipse_pixels(count, 1.0, seed))
}

/// Points near a ring of `radius`, in columns of very different scale, one of them constant.
fn ring(count: usize, radius: f64, seed: u64) -> Dataset {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let point = |_| {
        let (angle, radius) = (
            rng.random_range(0.0..std::f64::consts::TAU),
            radius + rng.random_range(-0.05..0.05),
        );
        [
            1000.0 * radius * angle.cos(),
            0.001 * radius * angle.sin(),
            7.0,
        ]
    };
    Dataset::from_vec((0..count).flat_map(point).collect(), [count, 3]).unwrap()
}

/// Each preset, cut short.
fn brief_configs() -> [Config; 2] {
    [
        Config::default(),
        Config {
            size: Some(SIDE),
            width: Some(16),
            ..Config::paper()
        },
    ]
    .map(|config| Config {
        epochs: Some(3),
        ..config
    })
}

/// Vectors have no size to set.
fn suited_to(samples: &Dataset, config: &Config) -> Config {
    Config {
        size: config.size.filter(|_| samples.holds_images()),
        ..config.clone()
    }
}

fn scores(detector: &Detector, samples: &Dataset) -> Vec<f64> {
    detector
        .score(samples)
        .unwrap()
        .iter()
        .map(|verdict| verdict.score)
        .collect()
}

fn saved_bytes(detector: &Detector) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    detector.save(folder.path().join("model")).unwrap();
    std::fs::read(folder.path().join("model")).unwrap()
}

fn flagged(detector: &Detector, samples: &Dataset) -> f64 {
    count_novel(detector, samples) as f64 / samples.len() as f64
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: gpnd_core::Result<T>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains(cause),
        "{message:?} does not name {cause:?}"
    );
}

fn count_novel(detector: &Detector, samples: &Dataset) -> usize {
    let verdicts = detector.score(samples).unwrap();
    verdicts.iter().filter(|it| it.is_novel).count()
}
