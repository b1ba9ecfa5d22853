//! Weights laid out as the right operands of an algorithm's matrix products.

use super::tile::filter_rows;
use super::winograd::phase_taps;
use super::{Conv, Finish};
use crate::cpu::gemm::Right;
use crate::cpu::part_len;
use crate::cpu::pool::{Buffer, Pool};
use crate::cpu::simd::{Simd, with_simd};
use crate::cpu::transpose::transpose;
use crate::geometry::Direction;
use rayon::prelude::*;

/// `[matrix][panel][depth][column]`, the order in which the products read it.
pub(crate) struct Packed {
    layout: Layout,
    values: Buffer,
}

#[derive(Clone, Copy)]
struct Layout {
    conv: Conv,
    direction: Direction,
    depth: usize,
    columns: usize,
    panel_width: usize,
    panels: usize,
}

impl Packed {
    pub(crate) fn new(conv: Conv, direction: Direction, weights: &[f32], pool: &Pool) -> Self {
        let lowering = conv.algorithm.lowering(&conv.geometry);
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
        let panel_width = conv.isa.panel_width().min(columns);
        let panels = columns.div_ceil(panel_width);
        let layout = Layout {
            conv,
            direction,
            depth,
            columns,
            panel_width,
            panels,
        };

        let panel_len = depth * panel_width;
        let mut values = pool.take(lowering.matrices * panels * panel_len);
        let panels_per_task = part_len(values.len(), panel_len) / panel_len;
        let all_panels = values.par_chunks_mut(panel_len).enumerate();
        all_panels
            .with_min_len(panels_per_task / 2)
            .for_each(|(index, panel)| {
                let (matrix, first_column) = (index / panels, index % panels * panel_width);
                match conv.algorithm.tile() {
                    None => layout.copy(weights, first_column, panel),
                    Some(tile) => with_simd!(conv.isa, simd => {
                        layout.transform(simd, weights, tile, matrix, first_column, panel)
                    }),
                }
            });
        Self { layout, values }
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
        let lowering = conv.algorithm.lowering(&conv.geometry);
        match conv.geometry.is_dense() {
            true => 8,
            false => lowering.rows_per_step().div_ceil(lowering.rows_per_image),
        }
    }

    pub(super) fn matrix(&self, index: usize) -> Right<'_> {
        let Layout {
            depth,
            panel_width,
            panels,
            ..
        } = self.layout;
        Right {
            values: &self.values[index * panels * depth * panel_width..],
            depth_stride: panel_width,
            panel_stride: depth * panel_width,
        }
    }
}

impl Layout {
    fn copy(&self, weights: &[f32], first_column: usize, panel: &mut [f32]) {
        if self.panels == 1 {
            return panel.copy_from_slice(weights);
        }
        let width = self.panel_width.min(self.columns - first_column);
        let rows = panel
            .chunks_mut(self.panel_width)
            .zip(weights.chunks(self.columns));
        for (packed, row) in rows {
            packed[..width].copy_from_slice(&row[first_column..][..width]);
        }
    }

    /// One panel of one element of `G g G^T`.
    #[inline(always)]
    fn transform<S: Simd>(
        &self,
        simd: S,
        weights: &[f32],
        tile: usize,
        matrix: usize,
        first_column: usize,
        panel: &mut [f32],
    ) {
        let (fine, coarse) = (
            self.conv.geometry.fine.channels,
            self.conv.geometry.coarse.channels,
        );
        let [y, x] = [matrix / (tile + 1), matrix % (tile + 1)].map(|i| filter_rows(tile)[i]);
        let factors = [y[0] * x[0], y[0] * x[1], y[1] * x[0], y[1] * x[1]];
        let end_column = self.columns.min(first_column + self.panel_width);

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
                let packed = &mut panel[row * self.panel_width + columns.start - first_column..]
                    [..columns.len()];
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
