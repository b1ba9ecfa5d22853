//! Weights laid out as the right operands of an algorithm's matrix products.

use super::tile::filter_rows;
use super::winograd::phase_taps;
use super::{Conv, Finish};
use crate::cpu::gemm::{Panel, Panels};
use crate::cpu::pool::Pool;
use crate::cpu::simd::{Simd, with_simd};
use crate::cpu::transpose::transpose;
use crate::geometry::Direction;

pub(crate) struct Packed {
    layout: Layout,
    pub(super) matrices: Panels,
}

#[derive(Clone, Copy)]
struct Layout {
    conv: Conv,
    direction: Direction,
    depth: usize,
    columns: usize,
}

impl Packed {
    pub(crate) fn new(conv: Conv, direction: Direction, weights: &[f32], pool: &Pool) -> Self {
        let lowering = conv.lowering();
        let mut transposed;
        let (weights, depth, columns) = match direction {
            Direction::Down => (weights, lowering.fine, lowering.coarse),
            Direction::Up => {
                transposed = pool.take(weights.len());
                transpose(
                    weights,
                    conv.geometry.patch_len(),
                    lowering.coarse,
                    &mut transposed,
                );
                (&*transposed, lowering.coarse, lowering.fine)
            }
        };
        let layout = Layout {
            conv,
            direction,
            depth,
            columns,
        };
        let instruction = conv.instruction();
        let matrices = match conv.algorithm.tile() {
            None => Panels::from_rows(instruction, [depth, columns], (weights, columns), pool),
            Some(tile) => Panels::new(
                instruction,
                [lowering.matrices, depth, columns],
                pool,
                |panel| with_simd!(conv.isa, simd => layout.transform(simd, weights, tile, panel)),
            ),
        };
        Self { layout, matrices }
    }

    /// Sends the images of `source` to `target`, on this thread.
    pub(crate) fn apply(&self, source: &[f32], target: &mut [f32], finish: Finish, pool: &Pool) {
        let Layout {
            conv, direction, ..
        } = self.layout;
        conv.sweep(direction, source, Some((self, target)), None, finish, pool);
    }

    /// Images that one thread should take together to use the weights well.
    pub(crate) fn images_per_step(&self) -> usize {
        let conv = self.layout.conv;
        let lowering = conv.lowering();
        match conv.geometry.is_dense() {
            true => 8,
            false => lowering.rows_per_step().div_ceil(lowering.rows_per_image),
        }
    }
}

impl Layout {
    /// One panel of one element of `G g G^T`.
    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, weights: &[f32], tile: usize, panel: Panel) {
        let Panel {
            matrix,
            first_column,
            width,
            values,
        } = panel;
        let (fine, coarse) = (
            self.conv.geometry.fine.channels,
            self.conv.geometry.coarse.channels,
        );
        let [y, x] = [matrix / (tile + 1), matrix % (tile + 1)].map(|i| filter_rows(tile)[i]);
        let factors = [y[0] * x[0], y[0] * x[1], y[1] * x[0], y[1] * x[1]];
        let end_column = self.columns.min(first_column + width);

        for phase in 0..4 {
            let channels = phase * fine..(phase + 1) * fine;
            // The part of the panel that belongs to this phase, and where its weights lie.
            let (rows, columns, tap_stride, row_stride) = match self.direction {
                Direction::Down => (channels, first_column..end_column, fine * coarse, coarse),
                Direction::Up => {
                    let columns = first_column.max(channels.start)..end_column.min(channels.end);
                    (0..self.depth, columns, fine, 16 * fine)
                }
            };
            let skipped = if self.direction == Direction::Up {
                phase * fine
            } else {
                0
            };
            if columns.is_empty() {
                continue;
            }
            // One stretch of weights for each tap, all equally long, so that one check covers four.
            let len = (rows.len() - 1) * row_stride + columns.len();
            let taps =
                phase_taps(phase).map(|tap| &weights[tap * tap_stride + columns.start - skipped..]);
            let taps = [
                &taps[0][..len],
                &taps[1][..len],
                &taps[2][..len],
                &taps[3][..len],
            ];
            for (index, row) in rows.enumerate() {
                let packed =
                    &mut values[row * width + columns.start - first_column..][..columns.len()];
                for (vector, packed) in packed.chunks_exact_mut(S::LANES).enumerate() {
                    let at = index * row_stride + vector * S::LANES;
                    let mut sum = simd.splat(0.0);
                    for (tap, factor) in taps.into_iter().zip(factors) {
                        sum = simd.mul_add(simd.splat(factor), simd.load(tap, at), sum);
                    }
                    simd.store(packed, 0, sum);
                }
            }
        }
    }
}
