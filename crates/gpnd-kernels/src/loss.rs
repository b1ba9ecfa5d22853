//! Losses that give their value and their gradient in one pass.

use crate::cpu::simd::{Isa, with_simd};
use crate::cpu::{logistic, part_len};
use crate::{Error, Result, slices};
use candle_core::Tensor;
use rayon::prelude::*;

/// A loss and the gradient of its weighted value.
#[derive(Clone, Debug)]
pub struct Loss {
    /// The mean over all elements, not weighted.
    pub value: f64,
    /// The gradient of `weight * value`, shaped like the prediction.
    pub gradient: Tensor,
}

/// What a prediction is compared with.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// One value for every element.
    All(f32),
    /// A tensor shaped like the prediction.
    Each(&'a Tensor),
}

/// The function `1 / (1 + exp(-gain * x))`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sigmoid {
    /// The factor on the argument.
    pub gain: f32,
}

impl Sigmoid {
    /// The logistic function.
    pub const LOGISTIC: Self = Self { gain: 1.0 };
    /// `tanh(x) / 2 + 1 / 2`.
    pub const TANH: Self = Self { gain: 2.0 };

    /// Replaces each value by its sigmoid, on this thread.
    pub fn apply(self, values: &mut [f32]) {
        logistic::sigmoid(Isa::best(), self.gain, values);
    }

    /// The mean of `-t ln s - (1 - t) ln(1 - s)`, where `s` is the sigmoid of `logits`. It stays
    /// finite however confident a logit is.
    ///
    /// # Errors
    /// If the shapes differ, or a tensor is not `f32` on the CPU.
    pub fn cross_entropy(self, logits: &Tensor, target: Target, weight: f32) -> Result<Loss> {
        mean_loss(
            logits,
            target,
            weight,
            |isa, logits, target, factor, gradient| {
                logistic::cross_entropy(isa, logits, target, [self.gain, factor], gradient)
            },
        )
    }
}

impl Loss {
    /// The mean of `(prediction - target)^2`.
    ///
    /// # Errors
    /// If the shapes differ, or a tensor is not `f32` on the CPU.
    pub fn squared_error(prediction: &Tensor, target: Target, weight: f32) -> Result<Self> {
        mean_loss(
            prediction,
            target,
            weight,
            |_, prediction, target, factor, gradient| {
                for ((gradient, prediction), target) in
                    gradient.iter_mut().zip(prediction).zip(target)
                {
                    *gradient = 2.0 * factor * (prediction - target);
                }
                squared_distance(prediction, target)
            },
        )
    }
}

/// `kernel` returns the summed loss of one part, and writes a multiple of its gradient.
fn mean_loss(
    prediction: &Tensor,
    target: Target,
    weight: f32,
    kernel: impl Fn(Isa, &[f32], &[f32], f32, &mut [f32]) -> f64 + Sync,
) -> Result<Loss> {
    let len = prediction.elem_count();
    let target = match target {
        Target::All(value) => &slices::tensor(vec![value; len], prediction.dims())?,
        Target::Each(tensor) => tensor,
    };
    Error::check_shape("the target", prediction.dims(), target.dims())?;
    let (isa, part, factor) = (Isa::best(), part_len(len, 16), weight / len as f32);
    let mut gradient = vec![0.0; len];
    let sums: Vec<f64> = slices::read(prediction, |prediction| {
        slices::read(target, |target| {
            (
                prediction.par_chunks(part),
                target.par_chunks(part),
                gradient.par_chunks_mut(part),
            )
                .into_par_iter()
                .map(|(prediction, target, gradient)| {
                    kernel(isa, prediction, target, factor, gradient)
                })
                .collect()
        })
    })??;
    let value = sums.iter().sum::<f64>() / len as f64;
    Ok(Loss {
        value,
        gradient: slices::tensor(gradient, prediction.dims())?,
    })
}

/// The sum of `(a - b)^2` over the slices' common length, accumulated in `f64` on this thread.
pub fn squared_distance(a: &[f32], b: &[f32]) -> f64 {
    const LANES: usize = 16;
    let square = |a: f32, b: f32| f64::from(a - b) * f64::from(a - b);
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<LANES>(), b[..len].as_chunks::<LANES>());
    let sums = with_simd!(Isa::best(), {
        let mut sums = [0.0; LANES];
        for (a, b) in a.iter().zip(b) {
            for lane in 0..LANES {
                sums[lane] += square(a[lane], b[lane]);
            }
        }
        sums
    });
    sums.into_iter()
        .chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| square(a, b)))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn cross_entropy_and_sigmoid_match_their_closed_forms_on_every_instruction_set() {
        let logits: Vec<f32> = (-700..=700)
            .map(|i| i as f32 / 20.0)
            .chain([-1e30, 1e30])
            .collect();
        let exact: Vec<f64> = logits
            .iter()
            .map(|&x| 1.0 / (1.0 + f64::from(-x).exp()))
            .collect();
        for isa in Isa::available() {
            let mut squashed = logits.clone();
            logistic::sigmoid(isa, 1.0, &mut squashed);
            for ((&logit, &actual), exact) in logits.iter().zip(&squashed).zip(&exact) {
                assert!(
                    (f64::from(actual) - exact).abs() <= 5e-7 * exact + 1e-17,
                    "at {logit}"
                );
                let (x, mut gradient) = (f64::from(logit), [0.0]);
                let loss =
                    logistic::cross_entropy(isa, &[logit], &[0.25], [1.0, 2.0], &mut gradient);
                assert_close(
                    &[loss],
                    &[x.max(0.0) - 0.25 * x + (-x.abs()).exp().ln_1p()],
                    1e-6,
                    "loss",
                );
                assert!((f64::from(gradient[0]) - 2.0 * (exact - 0.25)).abs() < 1e-6);
            }
        }
    }

    #[test]
    fn losses_are_means_whose_gradients_match_finite_differences() {
        let (prediction, target) = (
            noise_tensor(&[7, 5001], 1),
            noise_tensor(&[7, 5001], 2).abs().unwrap(),
        );
        type Case = (
            fn(&Tensor, Target, f32) -> Result<Loss>,
            fn(f64, f64) -> f64,
        );
        let cases: [Case; 2] = [
            (
                |x, t, weight| Sigmoid::TANH.cross_entropy(x, t, weight),
                |x, t| {
                    let s = x.tanh() / 2.0 + 0.5;
                    -t * s.ln() - (1.0 - t) * (1.0 - s).ln()
                },
            ),
            (Loss::squared_error, |x, t| (x - t) * (x - t)),
        ];
        for (ours, exact) in cases {
            let mean = |x: &Tensor| {
                values(x)
                    .iter()
                    .zip(values(&target))
                    .map(|(&x, t)| exact(x, t))
                    .sum::<f64>()
                    / 35007.0
            };
            let loss = ours(&prediction, Target::Each(&target), 30.0).unwrap();
            assert_close(&[loss.value], &[mean(&prediction)], 1e-6, "value");
            assert_gradient(&loss.gradient, &prediction, |x| 30.0 * mean(x), "gradient");
            assert!(ours(&prediction, Target::Each(&target.t().unwrap()), 1.0).is_err());
        }
    }
}
