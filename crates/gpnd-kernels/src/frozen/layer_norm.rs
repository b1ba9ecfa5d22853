//! Layer normalisation.

use super::workspace::{Values, Workspace, isa};
use super::{require, whole_rows};
use crate::cpu::reduce::{squared_length, sum};
use crate::cpu::simd::with_simd;
use crate::{Error, Result};

/// `(x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias` for each row `x`.
#[derive(Debug)]
pub struct LayerNorm {
    weight: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    /// For rows as long as `weight`.
    ///
    /// # Errors
    /// If `bias` has another length, or `epsilon` is not positive.
    pub fn new(weight: &[f32], bias: &[f32], epsilon: f32) -> Result<Self> {
        Error::check_shape("the bias", &[weight.len()], &[bias.len()])?;
        require(epsilon > 0.0, "epsilon must be positive")?;
        Ok(Self {
            weight: weight.to_vec(),
            bias: bias.to_vec(),
            epsilon,
        })
    }

    /// Normalises each row of `input`.
    ///
    /// # Errors
    /// If `input` is not one or more whole rows.
    pub fn forward(&self, input: &[f32], workspace: &Workspace) -> Result<Values> {
        let width = self.weight.len();
        whole_rows("the input", input, width)?;
        let mut output = workspace.take(input.len());
        let rows = input
            .chunks_exact(width)
            .zip(output.chunks_exact_mut(width));
        with_simd!(isa(), simd => {
            for (row, output) in rows {
                let mean = sum(simd, row) / width as f32;
                for (output, x) in output.iter_mut().zip(row) {
                    *output = x - mean;
                }
                let variance = squared_length(simd, output) / width as f32;
                let scale = (variance + self.epsilon).sqrt().recip();
                for ((x, &weight), &bias) in output.iter_mut().zip(&self.weight).zip(&self.bias) {
                    *x = simd.fused(*x * scale, weight, bias);
                }
            }
        });
        Ok(output)
    }
}
