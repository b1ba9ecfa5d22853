//! Sliding windows, and the largest value in each.

use super::workspace::{Values, Workspace, isa};
use super::{require, whole_rows};
use crate::cpu::simd::with_simd;
use crate::{Grid, Result};
use std::ops::Range;

/// A square window that slides over a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Positions along each side.
    pub side: usize,
    /// The step between windows.
    pub stride: usize,
    /// How far a window reaches past each edge. Less than `side`.
    pub padding: usize,
}

impl Window {
    pub(super) fn check(self) -> Result<()> {
        let valid = self.stride > 0 && self.padding < self.side && self.side <= 1 << 10;
        let rule = "a window needs a stride, a side of at most 1024, and less padding than that";
        require(valid, rule)
    }

    /// The number of samples in `input`, and the grid of windows over one, of `channels` each.
    pub(super) fn slide(self, input: &[f32], grid: Grid, channels: usize) -> Result<(usize, Grid)> {
        self.check()?;
        let size = grid.height.saturating_mul(grid.width);
        let samples = whole_rows("the input", input, size.saturating_mul(grid.channels))?;
        let fits = grid.height.min(grid.width) + 2 * self.padding >= self.side;
        require(fits, "the window must fit in the padded grid")?;
        let count = |len: usize| (len + 2 * self.padding - self.side) / self.stride + 1;
        Ok((
            samples,
            Grid {
                height: count(grid.height),
                width: count(grid.width),
                channels,
            },
        ))
    }

    /// Along an axis of `len` positions: those that window `index` covers, and how many of its
    /// own lie before them, in the padding.
    #[inline(always)]
    pub(super) fn covered(self, index: usize, len: usize) -> (Range<usize>, usize) {
        let start = index * self.stride;
        let end = len.min(start + self.side - self.padding);
        let skipped = self.padding.saturating_sub(start);
        (start.saturating_sub(self.padding)..end, skipped)
    }
}

/// The largest value of each channel in each window, and the grid of those. Padding is ignored.
///
/// # Errors
/// If `input` is not one or more samples of `grid`, or the window is invalid or does not fit.
pub fn max_pool(
    input: &[f32],
    grid: Grid,
    window: Window,
    workspace: &Workspace,
) -> Result<(Values, Grid)> {
    let (samples, pooled) = window.slide(input, grid, grid.channels)?;
    let mut output = workspace.take(samples * pooled.size());
    with_simd!(isa(), {
        for (index, output) in output.chunks_exact_mut(grid.channels).enumerate() {
            let (input, index) = (
                &input[index / pooled.pixels() * grid.size()..],
                index % pooled.pixels(),
            );
            output.fill(f32::NEG_INFINITY);
            for y in window.covered(index / pooled.width, grid.height).0 {
                for x in window.covered(index % pooled.width, grid.width).0 {
                    let pixel = &input[(y * grid.width + x) * grid.channels..];
                    for (output, &value) in output.iter_mut().zip(pixel) {
                        *output = if *output > value { *output } else { value };
                    }
                }
            }
        }
    });
    Ok((output, pooled))
}
