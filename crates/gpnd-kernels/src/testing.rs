//! Shared by this crate's tests.

use candle_core::{DType, Device, Tensor};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

/// The error of one matrix product on tensor cores, as a share of its largest value.
///
/// Splitting costs each term 48 * 2^-23: in each of the two small products, 2^-20 for rounding the
/// rest to bf16 and 2^-19 for rounding its partner. Tensor cores add four products or pairs at a time
/// and truncate, so each of a segment's 2 * 128 / 4 additions can lose 2^-23 of the sum, all in one
/// direction. Errors of mixed sign, as in adding segments, are small beside that. The total is 1.3e-5.
pub(crate) const TENSOR_CORE_ERROR: f64 =
    (48 + 2 * crate::gpu::tiles::SEGMENT / 4) as f64 * f32::EPSILON as f64;

/// Makes each function a test for the CPU, and one for CUDA that is skipped unless asked for.
macro_rules! on_every_device {
    ($(fn $name:ident($device:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn on_device($device: &candle_core::Device) $body

            #[test]
            fn on_cpu() {
                on_device(&candle_core::Device::Cpu);
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn on_cuda() {
                on_device(&crate::open_device("cuda:0").unwrap());
            }
        }
    )*};
}

pub(crate) fn on(device: &Device, tensor: &Tensor) -> Tensor {
    crate::to_device(tensor, device).unwrap()
}

pub(crate) fn tensor(device: &Device, values: &[f32]) -> Tensor {
    on(device, &Tensor::new(values, &Device::Cpu).unwrap())
}

/// A copy in `f64` on the CPU.
pub(crate) fn precise(tensor: &Tensor) -> Tensor {
    on(&Device::Cpu, tensor).to_dtype(DType::F64).unwrap()
}

pub(crate) fn for_cases<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value)) {
    let checked = TestRunner::new(config(cases)).run(&strategy, |case| {
        check(case);
        Ok(())
    });
    checked.unwrap();
}

pub(crate) fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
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
    precise(tensor).flatten_all().unwrap().to_vec1().unwrap()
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
    let at = precise(at);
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
