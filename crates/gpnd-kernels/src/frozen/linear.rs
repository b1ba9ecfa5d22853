//! The dense layer.

use super::whole_rows;
use super::workspace::{Values, Workspace, isa};
use crate::cpu::gemm::{Addend, Instruction, Output, Panels, bytes};
use crate::cpu::pool::Pool;
use crate::cpu::simd::with_simd;
use crate::{Error, Precision, Result};

/// `y = W x + b` for each row `x`.
#[derive(Debug)]
pub struct Linear {
    weight: Panels,
    bias: Vec<f32>,
}

impl Linear {
    /// Takes `weight` as PyTorch stores it: a row of inputs for each value of `bias`.
    ///
    /// # Errors
    /// If either is empty, or `weight` does not divide into such rows.
    pub fn new(weight: &[f32], bias: &[f32]) -> Result<Self> {
        Self::with_precision(weight, bias, Precision::F32)
    }

    /// As [`Self::new`], for products in `precision`.
    ///
    /// # Errors
    /// Likewise.
    pub fn with_precision(weight: &[f32], bias: &[f32], precision: Precision) -> Result<Self> {
        let inputs = whole_rows("the weight", weight, bias.len())?;
        let size = [inputs, bias.len()];
        let instruction = Instruction::new(isa(), precision, size);
        Ok(Self {
            weight: Panels::from_columns(instruction, size, (weight, inputs), &Pool::default()),
            bias: bias.to_vec(),
        })
    }

    /// Rounds each row of so many `inputs` in `weight` as an `int8` layer does. A layer of any precision
    /// then has the same weights, and differs from that one only by the rounding of its input.
    pub fn round_to_bytes(weight: &mut [f32], inputs: usize) {
        if inputs > 0 && inputs.is_multiple_of(4) {
            with_simd!(isa(), simd => for row in weight.chunks_exact_mut(inputs) {
                bytes::keep_rounded(simd, row);
            })
        }
    }

    /// The layer's output for each row of `input`.
    ///
    /// # Errors
    /// If `input` is not one or more whole rows.
    pub fn forward(&self, input: &[f32], workspace: &Workspace) -> Result<Values> {
        let rows = whole_rows("the input", input, self.weight.depth)?;
        let mut output = workspace.take(rows * self.bias.len());
        self.write_to(input, &mut output)?;
        Ok(output)
    }

    /// Writes the same to `output`.
    ///
    /// # Errors
    /// If `input` is not one or more whole rows, or `output` has not a row for each.
    pub fn write_to(&self, input: &[f32], output: &mut [f32]) -> Result<()> {
        self.multiply(input, output, Addend::Row(&self.bias))
    }

    /// Adds the layer's output to `total`, as a residual connection does.
    ///
    /// # Errors
    /// If `input` is not one or more whole rows, or `total` has not a row for each.
    pub fn add_to(&self, input: &[f32], total: &mut [f32]) -> Result<()> {
        self.multiply(input, total, Addend::Output)?;
        with_simd!(isa(), {
            for row in total.chunks_exact_mut(self.bias.len()) {
                for (total, bias) in row.iter_mut().zip(&self.bias) {
                    *total += bias;
                }
            }
        });
        Ok(())
    }

    /// What its operands are rounded to on this processor, which may be more bits than were allowed.
    pub fn precision(&self) -> Precision {
        self.weight.precision()
    }

    fn multiply(&self, input: &[f32], values: &mut [f32], addend: Addend) -> Result<()> {
        let (rows, row_stride) = (
            whole_rows("the input", input, self.weight.depth)?,
            self.bias.len(),
        );
        Error::check_shape("the output", &[rows * row_stride], &[values.len()])?;
        let output = Output {
            values,
            row_stride,
            addend,
        };
        (self.weight).multiply(0, rows, (input, self.weight.depth), output);
        Ok(())
    }
}
