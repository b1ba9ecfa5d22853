//! A layer's weight and bias, and the layers after it that can be folded into them.

use crate::{Result, Weights};

/// A weight and a bias as PyTorch stores them, with the outputs along the first axis.
pub struct Affine {
    /// A row for each output.
    pub weight: Vec<f32>,
    /// A value for each output.
    pub bias: Vec<f32>,
}

impl Affine {
    /// Reads `{name}.weight`, which must have shape `dims`, and `{name}.bias`.
    pub(crate) fn read(weights: &Weights, name: &str, dims: &[usize]) -> Result<Self> {
        Ok(Self {
            weight: weights.values(&format!("{name}.weight"), dims)?,
            bias: weights.values(&format!("{name}.bias"), &dims[..1])?,
        })
    }

    pub(crate) fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// One layer that gives this one's outputs and then `other`'s.
    pub(crate) fn stacked(mut self, other: Self) -> Self {
        self.weight.extend(other.weight);
        self.bias.extend(other.bias);
        self
    }

    /// Multiplies each output by its factor.
    pub(crate) fn scaled(mut self, factors: &[f32]) -> Self {
        let inputs = self.weight.len() / self.outputs();
        let rows = self.weight.chunks_exact_mut(inputs).zip(&mut self.bias);
        for ((row, bias), factor) in rows.zip(factors) {
            row.iter_mut().for_each(|weight| *weight *= factor);
            *bias *= factor;
        }
        self
    }

    /// Folds in the batch normalisation `name`, which follows this layer.
    pub(crate) fn with_batch_norm(
        self,
        weights: &Weights,
        name: &str,
        epsilon: f32,
    ) -> Result<Self> {
        let read = |part: &str| weights.values(&format!("{name}.{part}"), &[self.outputs()]);
        let (mut scale, shift) = (read("weight")?, read("bias")?);
        let (mean, variance) = (read("running_mean")?, read("running_var")?);
        if variance.iter().any(|&variance| variance < 0.0) {
            return Err(weights.invalid(format!("{name} has a negative variance")));
        }
        for (scale, variance) in scale.iter_mut().zip(variance) {
            *scale /= (variance + epsilon).sqrt();
        }
        let mut folded = self.scaled(&scale);
        for (output, bias) in folded.bias.iter_mut().enumerate() {
            *bias += shift[output] - mean[output] * scale[output];
        }
        Ok(folded)
    }
}
