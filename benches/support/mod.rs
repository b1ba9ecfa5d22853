//! Workloads that the benchmarks share. Speed does not depend on the values, so they are noise.

#![allow(dead_code, reason = "each benchmark uses a part")]

use gpnd_core::candle::{Device, Tensor};
use gpnd_core::data::Dataset;
use gpnd_core::kernels::Grid;
use gpnd_core::manifold::{Blueprint, Domain, Schedule, Settings, Trainer};
use gpnd_core::{Config, Detector, Precision, PrecisionChoice};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

pub const GREY_32: Grid = Grid {
    height: 32,
    width: 32,
    channels: 1,
};
/// Low enough that repeating one batch many times stays stable.
pub const LEARNING_RATE: f32 = 1e-4;

pub fn pixels(grid: Grid, count: usize) -> Vec<u8> {
    let mut rng = ChaCha8Rng::seed_from_u64(count as u64);
    (0..count * grid.size()).map(|_| rng.random()).collect()
}

pub fn images(grid: Grid, count: usize) -> Dataset {
    Dataset::from_vec(pixels(grid, count), grid.batch(count)).unwrap()
}

/// Uniform in `[0, 1)`.
pub fn tensor(dims: &[usize]) -> Tensor {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    Tensor::from_iter(
        (0..dims.iter().product()).map(|_| rng.random::<f32>()),
        &Device::Cpu,
    )
    .unwrap()
    .reshape(dims)
    .unwrap()
}

pub fn blueprint(width: usize) -> Blueprint {
    Blueprint::new(GREY_32, Domain::Unit, width, 16)
}

/// The `paper` preset after one iteration.
pub fn paper_detector(grid: Grid, width: usize, precision: PrecisionChoice) -> Detector {
    let config = Config {
        size: Some(grid.width),
        width: Some(width),
        epochs: Some(1),
        precision,
        ..Config::paper()
    };
    Detector::fit(&images(grid, 40), &config).unwrap()
}

/// `Dx`, `Dz` and the autoencoder of the `paper` preset, with or without the isometry losses.
pub fn paper_trainer(
    width: usize,
    batch_size: usize,
    isometry: bool,
    precision: Precision,
    device: &Device,
) -> Trainer {
    let mut settings = Settings {
        epochs: 1_000_000,
        batch_size,
        learning_rate: LEARNING_RATE,
        schedule: Schedule::Constant,
        precision,
        ..Settings::paper()
    };
    if !isometry {
        settings.weights.isometry = 0.0;
    }
    Trainer::new(&blueprint(width), settings, 0, device).unwrap()
}
