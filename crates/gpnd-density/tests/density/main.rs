//! The densities against closed forms, SciPy and numerical integrals.

mod boundary;
mod generalized_gaussian;
mod hard_input;
mod latent;
mod mixture;
mod residual;
mod tangent;
mod tuning;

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
