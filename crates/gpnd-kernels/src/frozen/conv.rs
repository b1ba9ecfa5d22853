//! Convolution.

use super::winograd::Winograd;
use super::{Linear, Values, Window, Workspace, whole_rows};
use crate::{Error, Grid, Precision, Result};

/// Windows that are copied out at a time: they stay in cache, and pay for reading the weights.
const WINDOW_BLOCK: usize = 96;

/// A convolution with a bias and zero padding.
#[derive(Debug)]
pub struct Conv {
    window: Window,
    inputs: usize,
    outputs: usize,
    algorithm: Algorithm,
}

#[derive(Debug)]
enum Algorithm {
    /// A dense layer on each window.
    Windows(Linear),
    Winograd(Winograd),
}

impl Conv {
    /// Takes `weight` as PyTorch stores it, `[outputs, inputs, side, side]`, with a value of
    /// `bias` for each output.
    ///
    /// # Errors
    /// If the window is invalid, or `weight` is empty or has no such shape.
    pub fn new(weight: &[f32], bias: &[f32], window: Window) -> Result<Self> {
        Self::with_precision(weight, bias, window, Precision::F32)
    }

    /// As [`Self::new`], for products in `precision`. Winograd's method for 3 x 3 windows keeps
    /// `f32`, since it would magnify the rounding.
    ///
    /// # Errors
    /// Likewise.
    pub fn with_precision(
        weight: &[f32],
        bias: &[f32],
        window: Window,
        precision: Precision,
    ) -> Result<Self> {
        window.check()?;
        let (outputs, taps) = (bias.len(), window.side * window.side);
        let inputs = whole_rows("the weight", weight, outputs * taps)?;
        let algorithm = if Winograd::suits(window, inputs, outputs) {
            Algorithm::Winograd(Winograd::new(weight, bias))
        } else {
            let mut channels_last = Vec::with_capacity(weight.len());
            for filter in weight.chunks_exact(inputs * taps) {
                for tap in 0..taps {
                    channels_last.extend(filter[tap..].iter().step_by(taps));
                }
            }
            let precision = precision.at_least_16_bits();
            Algorithm::Windows(Linear::with_precision(&channels_last, bias, precision)?)
        };
        Ok(Self {
            window,
            inputs,
            outputs,
            algorithm,
        })
    }

    /// The convolution of each sample, and its grid. Samples that go together share the reading of
    /// the weights, which is most of the work on a small grid.
    ///
    /// # Errors
    /// If `input` is not one or more samples of `grid`, or that has other channels than the weights
    /// or is smaller than the window.
    pub fn forward(
        &self,
        input: &[f32],
        grid: Grid,
        workspace: &Workspace,
    ) -> Result<(Values, Grid)> {
        let (samples, result) = self.window.slide(input, grid, self.outputs)?;
        let mut output = workspace.take(samples * result.size());
        output.fill(0.0);
        self.add_to(input, grid, &mut output, workspace)?;
        Ok((output, result))
    }

    /// Adds the convolution of each sample to `total`, as a residual connection does.
    ///
    /// # Errors
    /// As [`Self::forward`], and if `total` has not that result's size.
    pub fn add_to(
        &self,
        input: &[f32],
        grid: Grid,
        total: &mut [f32],
        workspace: &Workspace,
    ) -> Result<()> {
        Error::check_shape("a pixel", &[self.inputs], &[grid.channels])?;
        let (samples, result) = self.window.slide(input, grid, self.outputs)?;
        Error::check_shape("the total", &[samples * result.size()], &[total.len()])?;
        let dense = match &self.algorithm {
            Algorithm::Windows(dense) => dense,
            Algorithm::Winograd(winograd) => {
                winograd.add_to(input, grid, total, workspace);
                return Ok(());
            }
        };
        let len = self.window.side * self.window.side * self.inputs;
        let mut windows = workspace.take(WINDOW_BLOCK.min(samples * result.pixels()) * len);
        for (block, total) in total.chunks_mut(WINDOW_BLOCK * self.outputs).enumerate() {
            let windows = &mut windows[..total.len() / self.outputs * len];
            for (window, index) in windows.chunks_exact_mut(len).zip(block * WINDOW_BLOCK..) {
                let (input, index) = (
                    &input[index / result.pixels() * grid.size()..],
                    index % result.pixels(),
                );
                let position = [index / result.width, index % result.width];
                self.copy_window(input, grid, position, window);
            }
            dense.add_to(windows, total)?;
        }
        Ok(())
    }

    fn copy_window(&self, input: &[f32], grid: Grid, [y, x]: [usize; 2], window: &mut [f32]) {
        let side = self.window.side;
        let (rows, top) = self.window.covered(y, grid.height);
        let (columns, left) = self.window.covered(x, grid.width);
        if rows.len() < side || columns.len() < side {
            window.fill(0.0);
        }
        let len = columns.len() * self.inputs;
        for (row, tap) in rows.zip(top..) {
            let source = &input[(row * grid.width + columns.start) * self.inputs..][..len];
            window[(tap * side + left) * self.inputs..][..len].copy_from_slice(source);
        }
    }
}
