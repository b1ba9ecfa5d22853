//! The sigmoid, and losses that are a mean over single values.

use super::Loss;
use crate::cpu::simd::{Isa, with_simd};
use crate::cpu::{logistic, part_len};
use crate::device::gpu_of;
use crate::gpu::Arg::{self, Float, In, Int, Out};
use crate::gpu::Blocks;
use crate::ops::{self, pointwise};
use crate::{Error, Result, slices};
use candle_core::Tensor;
use rayon::prelude::*;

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
    /// The factor on the argument, which must not be zero.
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

    /// The sigmoid of each value.
    pub fn of(self, logits: &Tensor) -> Result<Tensor> {
        if logits.device().is_cpu() {
            let mut values = slices::fetch(logits)?;
            self.apply(&mut values);
            return slices::tensor(values, logits.dims());
        }
        pointwise("sigmoid", [logits], self.gain, |[x]| {
            (1.0 + (-self.gain * x).exp()).recip()
        })
    }

    /// `factors` times the derivative, at the points where the sigmoid gave `squashed`.
    pub fn times_slope(self, squashed: &Tensor, factors: &Tensor) -> Result<Tensor> {
        pointwise(
            "sigmoid_slope",
            [squashed, factors],
            self.gain,
            |[squashed, factor]| factor * self.slope_at(squashed),
        )
    }

    /// Backpropagates through [`Self::times_slope`] to the logits. `tangents` is what it returned,
    /// and `upstream` is the loss's gradient with respect to that.
    pub fn slope_gradient(
        self,
        squashed: &Tensor,
        tangents: &Tensor,
        upstream: &Tensor,
    ) -> Result<Tensor> {
        pointwise(
            "sigmoid_bend",
            [squashed, tangents, upstream],
            self.gain,
            |[squashed, tangent, upstream]| upstream * tangent * self.gain * (1.0 - 2.0 * squashed),
        )
    }

    pub(crate) fn slope_at(self, squashed: f32) -> f32 {
        self.gain * squashed * (1.0 - squashed)
    }

    /// The mean of `-t ln s - (1 - t) ln(1 - s)`, where `s` is the sigmoid of `logits`. It stays
    /// finite however confident a logit is.
    pub fn cross_entropy(self, logits: &Tensor, target: Target, weight: f32) -> Result<Loss> {
        mean_loss(logits, target, Some(self), weight)
    }
}

impl Loss {
    /// The mean of `(prediction - target)^2`.
    pub fn squared_error(prediction: &Tensor, target: Target, weight: f32) -> Result<Self> {
        mean_loss(prediction, target, None, weight)
    }
}

/// The cross-entropy of `sigmoid`, or without one the squared error.
fn mean_loss(
    prediction: &Tensor,
    target: Target,
    sigmoid: Option<Sigmoid>,
    weight: f32,
) -> Result<Loss> {
    let (dims, len) = (prediction.dims(), prediction.elem_count());
    let (targets, constant) = match target {
        Target::All(value) => (None, value),
        Target::Each(tensor) => (Some(tensor), 0.0),
    };
    Error::check_shape("the target", dims, targets.map_or(dims, Tensor::dims))?;
    let factor = weight / len as f32;
    if let Some(gpu) = gpu_of(targets.into_iter().chain([prediction]))? {
        let (blocks, gain) = (
            Blocks::for_values(len),
            sigmoid.map_or(0.0, |sigmoid| sigmoid.gain),
        );
        let (gradient, shares) = (gpu.empty(dims)?, gpu.empty(blocks.grid[0])?);
        let args = [
            In(prediction),
            Arg::maybe_in(targets),
            Float(constant),
            Float(gain),
            Float(factor),
            Out(&gradient),
            Out(&shares),
            Int(len),
        ];
        gpu.launch("pointwise_loss", blocks, &args)?;
        return Ok(Loss {
            value: ops::sum(&shares, (len as f32).recip())?,
            gradient,
        });
    }

    let targets = targets.map_or_else(
        || slices::tensor(vec![constant; len], dims),
        |targets| Ok(targets.clone()),
    )?;
    let (isa, part) = (Isa::best(), part_len(len, 16));
    let mut gradient = vec![0.0; len];
    let sums: Vec<f64> = slices::read_all([prediction, &targets], |[prediction, targets]| {
        let parts = (
            prediction.par_chunks(part),
            targets.par_chunks(part),
            gradient.par_chunks_mut(part),
        );
        let sums = parts
            .into_par_iter()
            .map(|(prediction, targets, gradient)| match sigmoid {
                Some(Sigmoid { gain }) => {
                    logistic::cross_entropy(isa, prediction, targets, [gain, factor], gradient)
                }
                None => {
                    for ((gradient, prediction), target) in
                        gradient.iter_mut().zip(prediction).zip(targets)
                    {
                        *gradient = 2.0 * factor * (prediction - target);
                    }
                    squared_distance(prediction, targets)
                }
            });
        sums.collect()
    })?;
    let value = sums.iter().sum::<f64>() / len as f64;
    Ok(Loss {
        value: slices::tensor(vec![value as f32], &[])?,
        gradient: slices::tensor(gradient, dims)?,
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
}
