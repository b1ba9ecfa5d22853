//! Shared by this crate's tests.

use candle_core::{DType, Device, Tensor};
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

pub(crate) fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Uniform in `[-1, 1)`.
pub(crate) fn noise(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

pub(crate) fn noise_tensor(dims: &[usize], seed: u64) -> Tensor {
    Tensor::from_vec(noise(dims.iter().product(), seed), dims, &Device::Cpu).unwrap()
}

pub(crate) fn values(tensor: &Tensor) -> Vec<f64> {
    tensor
        .to_dtype(DType::F64)
        .unwrap()
        .flatten_all()
        .unwrap()
        .to_vec1()
        .unwrap()
}

/// `tolerance` is relative to the largest expected value.
#[track_caller]
pub(crate) fn assert_close<T: Copy + Into<f64>>(
    actual: &[T],
    expected: &[f64],
    tolerance: f64,
    context: &str,
) {
    assert_eq!(actual.len(), expected.len(), "{context}");
    let allowed = tolerance
        * expected
            .iter()
            .fold(1e-3, |most, value| value.abs().max(most));
    for (index, (&actual, expected)) in actual.iter().zip(expected).enumerate() {
        let actual = actual.into();
        assert!(
            (actual - expected).abs() <= allowed,
            "{context}: [{index}] is {actual}, not {expected}"
        );
    }
}

#[track_caller]
pub(crate) fn assert_tensors_close(
    actual: &Tensor,
    expected: &Tensor,
    tolerance: f64,
    context: &str,
) {
    assert_eq!(actual.dims(), expected.dims(), "{context}");
    assert_close(&values(actual), &values(expected), tolerance, context);
}

pub(crate) fn dot(a: &Tensor, b: &Tensor) -> f64 {
    values(a).iter().zip(values(b)).map(|(a, b)| a * b).sum()
}

/// Checks `gradient` against central differences of `loss`, in `f64`, along random directions.
#[track_caller]
pub(crate) fn assert_gradient(
    gradient: &Tensor,
    at: &Tensor,
    loss: impl Fn(&Tensor) -> f64,
    context: &str,
) {
    const STEP: f64 = 1e-8;
    let at = at.detach().to_dtype(DType::F64).unwrap();
    for seed in 100..103 {
        let direction = noise_tensor(at.dims(), seed).to_dtype(DType::F64).unwrap();
        let moved = |step: f64| loss(&(&at + (&direction * step).unwrap()).unwrap());
        let (expected, actual) = (
            (moved(STEP) - moved(-STEP)) / (2.0 * STEP),
            dot(gradient, &direction),
        );
        let allowed = 2e-4 * dot(gradient, gradient).sqrt() + 1e-5;
        assert!(
            (actual - expected).abs() <= allowed,
            "{context}: slope {actual}, not {expected}"
        );
    }
}
