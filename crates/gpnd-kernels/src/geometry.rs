//! The shapes on the two sides of a convolution.

use serde::{Deserialize, Serialize};

/// The kernels' bounds checks rely on this: no offset within one sample can overflow.
const MAX_VALUES: usize = 1 << 28;

pub(crate) const GEOMETRY_RULE: &str = "the kernel must fit in the padded grid, and the input, the output and the weights must each have from 1 to 2^28 values";

/// The shape of one channels-last sample. A vector is a 1 x 1 grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grid {
    /// Rows.
    pub height: usize,
    /// Columns.
    pub width: usize,
    /// Values at each position.
    pub channels: usize,
}

impl Grid {
    /// The grid of a vector of `len` values.
    pub const fn vector(len: usize) -> Self {
        Self {
            height: 1,
            width: 1,
            channels: len,
        }
    }

    /// Values in one sample.
    pub const fn size(&self) -> usize {
        self.pixels() * self.channels
    }

    /// Positions in one sample.
    pub const fn pixels(&self) -> usize {
        self.height * self.width
    }

    /// The dimensions of `samples` such samples in a tensor.
    pub const fn batch(&self, samples: usize) -> [usize; 4] {
        [samples, self.height, self.width, self.channels]
    }
}

/// Which way values flow through a [`Geometry`]. Each direction is the other's input gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// Convolution: from the fine grid to the coarse one.
    Down,
    /// Transposed convolution: from the coarse grid to the fine one.
    Up,
}

impl Direction {
    pub(crate) fn reversed(self) -> Self {
        match self {
            Self::Down => Self::Up,
            Self::Up => Self::Down,
        }
    }
}

/// A window that slides over the fine grid, once for each position of the coarse one.
/// Its weights are `[kernel row][kernel column][fine channel][coarse channel]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    pub fine: Grid,
    pub coarse: Grid,
    pub window: Window,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub kernel: [usize; 2],
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
}

impl Window {
    /// The layer that most of a network is made of.
    pub(crate) const HALVING: Self = Self {
        kernel: [4, 4],
        stride: 2,
        padding: 1,
        dilation: 1,
    };

    /// The window that takes in all of `grid` at once, as a dense layer does.
    pub(crate) fn covering(grid: Grid) -> Self {
        Self {
            kernel: [grid.height, grid.width],
            stride: 1,
            padding: 0,
            dilation: 1,
        }
    }

    /// `None` unless [`GEOMETRY_RULE`] holds.
    pub(crate) fn over(self, fine: Grid, channels: usize) -> Option<Geometry> {
        let positions = |side: usize, kernel: usize| {
            let span = kernel
                .checked_sub(1)?
                .checked_mul(self.dilation)?
                .checked_add(1)?;
            let padded = side.checked_add(self.padding.checked_mul(2)?)?;
            Some(padded.checked_sub(span)?.checked_div(self.stride)? + 1)
        };
        let coarse = Grid {
            height: positions(fine.height, self.kernel[0])?,
            width: positions(fine.width, self.kernel[1])?,
            channels,
        };
        let geometry = Geometry {
            fine,
            coarse,
            window: self,
        };
        let steps = [self.stride, self.dilation, self.padding.checked_add(1)?, 1];
        let in_range = |dims: [usize; 4]| {
            let count = dims.into_iter().try_fold(1usize, usize::checked_mul);
            count.is_some_and(|count| (1..=MAX_VALUES).contains(&count))
        };
        [
            fine.batch(1),
            coarse.batch(1),
            geometry.weight_dims(),
            steps,
        ]
        .into_iter()
        .all(in_range)
        .then_some(geometry)
    }
}

impl Geometry {
    /// The grids that values come from and go to.
    pub(crate) fn ends(&self, direction: Direction) -> (Grid, Grid) {
        match direction {
            Direction::Down => (self.fine, self.coarse),
            Direction::Up => (self.coarse, self.fine),
        }
    }

    /// Fine values under the window.
    pub(crate) fn patch_len(&self) -> usize {
        self.window.kernel[0] * self.window.kernel[1] * self.fine.channels
    }

    pub(crate) fn weight_dims(&self) -> [usize; 4] {
        let [rows, columns] = self.window.kernel;
        [rows, columns, self.fine.channels, self.coarse.channels]
    }

    pub(crate) fn weight_len(&self) -> usize {
        self.patch_len() * self.coarse.channels
    }

    /// Whether the only patch is the fine grid itself.
    pub(crate) fn is_dense(&self) -> bool {
        self.window == Window::covering(self.fine)
    }
}
