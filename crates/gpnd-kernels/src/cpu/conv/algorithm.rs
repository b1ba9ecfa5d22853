//! The ways to turn a convolution into matrix products, and the choice among them.

use crate::Precision;
use crate::cpu::gemm::Instruction;
use crate::cpu::simd::Isa;
use crate::geometry::{Geometry, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    /// One product, with a row for each patch. Works for every geometry.
    Patches,
    /// Winograd's method on tiles of 2 x 2 outputs: 56% of the multiplications, and 2.25 times
    /// the weights.
    Tiles2,
    /// On tiles of 4 x 4 outputs: 39% of the multiplications, and 6.25 times the weights.
    Tiles4,
}

/// The matrices that an algorithm makes of one geometry.
#[derive(Clone, Copy)]
pub(super) struct Lowering {
    /// Independent products.
    pub matrices: usize,
    pub rows_per_image: usize,
    /// Length of a row on the fine side.
    pub fine: usize,
    /// Length of a row on the coarse side.
    pub coarse: usize,
}

impl Algorithm {
    /// Every algorithm that can compute `geometry`.
    pub(crate) fn usable(geometry: &Geometry, isa: Isa) -> &'static [Self] {
        let fills_vectors = [geometry.fine, geometry.coarse]
            .iter()
            .all(|grid| grid.channels.is_multiple_of(isa.lanes()));
        if geometry.window == Window::HALVING && fills_vectors {
            &[Self::Patches, Self::Tiles2, Self::Tiles4]
        } else {
            &[Self::Patches]
        }
    }

    /// Outputs along each side of a tile.
    pub(super) fn tile(self) -> Option<usize> {
        match self {
            Self::Patches => None,
            Self::Tiles2 => Some(2),
            Self::Tiles4 => Some(4),
        }
    }

    pub(super) fn lowering(self, geometry: &Geometry) -> Lowering {
        let Geometry { fine, coarse, .. } = geometry;
        match self.tile() {
            None => Lowering {
                matrices: 1,
                rows_per_image: coarse.pixels(),
                fine: geometry.patch_len(),
                coarse: coarse.channels,
            },
            Some(tile) => Lowering {
                matrices: (tile + 1) * (tile + 1),
                rows_per_image: coarse.height.div_ceil(tile) * coarse.width.div_ceil(tile),
                fine: 4 * fine.channels,
                coarse: coarse.channels,
            },
        }
    }
}

impl Lowering {
    /// A rough count, for a thread that packs the weights and then has `images` to do.
    pub(super) fn cycles(&self, instruction: Instruction, images: usize) -> f64 {
        let rows = (images * self.rows_per_image) as f64 / instruction.isa().lanes() as f64;
        let (weights, values) = (
            (self.fine * self.coarse) as f64,
            (self.fine + self.coarse) as f64,
        );
        let [multiplying, transforming, packing] = match instruction.precision() {
            Precision::F32 => [0.5, 3.0, 0.4],
            Precision::Bf16 | Precision::Int16 => [0.3, 4.0, 0.5],
            Precision::Int8 => [0.15, 5.0, 0.25],
        };
        let per_matrix = rows * (multiplying * weights + transforming * values) + packing * weights;
        self.matrices as f64 * per_matrix
    }

    /// Rows to lower at a time: few enough to stay in cache, and enough to pay for reading the
    /// weights once more.
    pub(super) fn rows_per_step(&self) -> usize {
        const CACHED_VALUES: usize = 16 << 10;
        let cached = CACHED_VALUES / (self.matrices * (self.fine + self.coarse));
        let reusing = self.fine * self.coarse / (self.fine + self.coarse) / 2;
        cached.max(reusing).next_multiple_of(16).clamp(32, 1024)
    }
}
