//! Groups, splits, p-values and drift.

mod calibration;
mod fingerprints;
mod monitor;
mod near_duplicates;
mod splits;
mod synthetic;

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

fn gaussian_noise(count: usize, seed: u64) -> Vec<f64> {
    rng(seed)
        .sample_iter(rand_distr::StandardNormal)
        .take(count)
        .collect()
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
