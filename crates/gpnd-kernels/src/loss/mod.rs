//! Losses that give their value and their gradient in one pass, on either device.
//! Each fails if the shapes do not fit together, or the tensors are not all `f32` on one device.

mod pointwise;
#[cfg(test)]
mod tests;

pub use pointwise::{Sigmoid, Target, squared_distance};

use crate::device::gpu_of;
use crate::gpu::Arg::{self, Float, In, Int, Out, Signed};
use crate::gpu::Blocks;
use crate::ops::{self, SHORTEST, per_row, rows_of};
use crate::record::record;
use crate::{Error, Result, slices};
use candle_core::Tensor;

/// A value with its gradient. Both stay on the device, so nothing waits for a GPU.
#[derive(Clone, Debug)]
pub struct Loss {
    /// A scalar, not weighted. A log density has one value for each row.
    pub value: Tensor,
    /// The gradient of `weight * value`, shaped like the input.
    pub gradient: Tensor,
}

/// The side of a threshold on which values should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Higher is better.
    Above,
    /// Lower is better.
    Below,
}

impl Loss {
    /// The value as a node of candle's graph, whose gradient with respect to `input` is this one.
    /// Compute the loss with weight 1, and weight the result.
    ///
    /// ```
    /// use candle_core::{Device, Var};
    /// use gpnd_kernels::{Loss, Target};
    ///
    /// let x = Var::new(&[1f32, 3.0], &Device::Cpu)?;
    /// let loss = Loss::squared_error(&x, Target::All(0.0), 1.0)?.tracked(&x)?;
    /// let gradients = (loss * 10.0)?.backward()?;
    /// assert_eq!(gradients.get(&x).unwrap().to_vec1::<f32>()?, [10.0, 30.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    pub fn tracked(self, input: &Tensor) -> Result<Tensor> {
        Error::check_shape("the input", self.gradient.dims(), input.dims())?;
        let unused = self.value.clone();
        record(
            [input, &unused, &unused],
            &self.value,
            move |[input, ..], upstream| {
                let rows = self.gradient.reshape((upstream.elem_count(), ()))?;
                Ok([
                    Some(ops::scale_rows(&rows, &upstream.flatten_all()?)?.reshape(input.shape())?),
                    None,
                    None,
                ])
            },
        )
    }

    /// The mean softmax cross-entropy of `logits`, with label `smoothing`. `classes` has each
    /// row's class, as an integer in `f32`.
    pub fn softmax_cross_entropy(
        logits: &Tensor,
        classes: &Tensor,
        smoothing: f32,
        weight: f32,
    ) -> Result<Self> {
        let (rows, count) = rows_of(logits)?;
        Error::check_shape("the classes", &[rows], classes.dims())?;
        let factor = weight / rows as f32;
        let constants = [Int(count), Float(smoothing), Float(factor)];
        let [losses, gradient] = per_row(
            "softmax_loss",
            [logits, classes],
            &constants,
            [&[rows], logits.dims()],
            |[logits, class], [loss, gradient]| {
                let most = logits.iter().copied().fold(f32::MIN, f32::max);
                let total = most
                    + logits
                        .iter()
                        .map(|logit| (logit - most).exp())
                        .sum::<f32>()
                        .ln();
                for (index, (logit, gradient)) in logits.iter().zip(gradient).enumerate() {
                    let target = smoothing / count as f32
                        + f32::from(index as f32 == class[0]) * (1.0 - smoothing);
                    loss[0] += target * (total - logit);
                    *gradient = factor * ((logit - total).exp() - target);
                }
            },
        )?;
        Ok(Self {
            value: ops::mean(&losses)?,
            gradient,
        })
    }

    /// The mean of `(length * unit^power - 1)^2`, for a `power` of 1 or -1. The scalar `unit` counts
    /// as a constant, and is 1 if there is none.
    pub fn length_error(
        lengths: &Tensor,
        unit: Option<&Tensor>,
        power: i32,
        weight: f32,
    ) -> Result<Self> {
        unit.map_or(Ok(()), |unit| {
            Error::check_shape("the unit", &[], unit.dims())
        })?;
        let mut scale = 1.0;
        if let (None, Some(unit)) = (gpu_of(unit.into_iter().chain([lengths]))?, unit) {
            scale = unit
                .to_scalar::<f32>()?
                .max(SHORTEST)
                .powi(if power < 0 { -1 } else { 1 });
        }
        let constants = [Arg::maybe_in(unit), Signed(power), Float(SHORTEST)];
        mean_of("length_loss", lengths, &constants, weight, |length| {
            let error = length * scale - 1.0;
            [error * error, 2.0 * error * scale]
        })
    }

    /// The mean distance by which `values` are on the wrong side of `threshold`. If `hinged`, those on
    /// the right side count as zero, and otherwise as negative.
    pub fn threshold_violation(
        values: &Tensor,
        (side, threshold): (Side, f32),
        hinged: bool,
        weight: f32,
    ) -> Result<Self> {
        let sign = if side == Side::Above { -1.0 } else { 1.0 };
        mean_of(
            "hinge_loss",
            values,
            &[Float(threshold), Float(sign), Int(hinged.into())],
            weight,
            |value| {
                let excess = sign * (value - threshold);
                if hinged && excess <= 0.0 {
                    [0.0; 2]
                } else {
                    [excess, sign]
                }
            },
        )
    }
}

/// `formula` gives one value's loss and its derivative.
fn mean_of(
    kernel: &str,
    values: &Tensor,
    constants: &[Arg],
    weight: f32,
    formula: impl Fn(f32) -> [f32; 2],
) -> Result<Loss> {
    let (dims, count) = (values.dims(), values.elem_count());
    let factor = weight / count as f32;
    let (losses, gradient) = match gpu_of([values])? {
        Some(gpu) => {
            let (losses, gradient) = (gpu.empty(dims)?, gpu.empty(dims)?);
            let args = [
                &[In(values)],
                constants,
                &[Float(factor), Out(&losses), Out(&gradient), Int(count)],
            ]
            .concat();
            gpu.launch(kernel, Blocks::for_values(count), &args)?;
            (losses, gradient)
        }
        None => {
            let both = slices::fetch(values)?.into_iter().map(formula);
            let (losses, slopes) = both.map(|[loss, slope]| (loss, factor * slope)).unzip();
            (slices::tensor(losses, dims)?, slices::tensor(slopes, dims)?)
        }
    };
    Ok(Loss {
        value: ops::mean(&losses)?,
        gradient,
    })
}
