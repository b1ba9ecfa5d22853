//! One thread's pass over its images, a cache-sized step of rows at a time.

use super::algorithm::Lowering;
use super::winograd::{self, COARSE, FINE};
use super::{Algorithm, Conv, Finish, Packed, patches};
use crate::cpu::gemm::Output;
use crate::cpu::pool::{Buffer, LINE, Pool};
use crate::cpu::simd::with_simd;
use crate::geometry::Direction;
use std::ops::Range;

/// Row `r` of matrix `m` starts at `m * matrix + r * row`.
#[derive(Clone, Copy)]
pub(super) struct Strides {
    pub matrix: usize,
    pub row: usize,
}

/// The lowered rows of one side of the convolution.
struct Side {
    is_fine: bool,
    row_len: usize,
    strides: Strides,
    /// `None` where the images already are the matrix.
    scratch: Option<Buffer>,
}

impl Conv {
    /// Lowers `source`, which is on the side that `direction` starts from. With `send`, it
    /// multiplies by those weights into that target. With `learn`, it lowers those images of the
    /// other side too, and adds to that weight gradient.
    pub(super) fn sweep(
        &self,
        direction: Direction,
        source: &[f32],
        mut send: Option<(&Packed, &mut [f32])>,
        mut learn: Option<(&[f32], &mut [f32])>,
        finish: Finish,
        pool: &Pool,
    ) {
        let lowering = self.lowering();
        let (from, to) = self.geometry.ends(direction);
        let all_rows = source.len() / from.size() * lowering.rows_per_image;
        let step = self.step(&lowering, learn.is_some()).min(all_rows).max(1);
        let mut near = self.side(direction == Direction::Down, &lowering, step, pool);
        let mut far = self.side(direction == Direction::Up, &lowering, step, pool);

        for start in (0..all_rows).step_by(step) {
            let rows = start..all_rows.min(start + step);
            let (lowered, strides) = self.lower(&mut near, source, rows.clone());
            if let Some((packed, target)) = &mut send {
                let products = match &mut far.scratch {
                    Some(scratch) => scratch,
                    None => &mut target[start * far.row_len..],
                };
                for matrix in 0..lowering.matrices {
                    let left = (&lowered[matrix * strides.matrix..], strides.row);
                    let products = &mut products[matrix * far.strides.matrix..];
                    let output = Output::replacing(products, far.strides.row);
                    packed.matrices.multiply(matrix, rows.len(), left, output);
                }
                self.raise(&far, rows.clone(), target);
                let done = |row: usize| row / lowering.rows_per_image * to.size();
                finish(&mut target[done(rows.start)..done(rows.end)]);
            }
            if let Some((other, gradient)) = &mut learn {
                let mut sides = [
                    (lowered, strides),
                    self.lower(&mut far, other, rows.clone()),
                ];
                if direction == Direction::Up {
                    sides.reverse();
                }
                self.add_weight_gradient(sides, rows.len(), gradient, pool);
            }
        }
    }

    fn step(&self, lowering: &Lowering, learning: bool) -> usize {
        let rows = lowering.rows_per_step();
        match self.algorithm {
            Algorithm::Patches => rows.next_multiple_of(self.geometry.coarse.width),
            // Each step raises the whole weight gradient, so fewer steps pay.
            _ if learning => 2 * rows,
            _ => rows,
        }
    }

    fn side(&self, is_fine: bool, lowering: &Lowering, rows: usize, pool: &Pool) -> Side {
        let row_len = if is_fine {
            lowering.fine
        } else {
            lowering.coarse
        };
        if self.algorithm == Algorithm::Patches {
            let copied = is_fine && !self.geometry.is_dense();
            let scratch = copied.then(|| pool.take(rows * row_len));
            return Side {
                is_fine,
                row_len,
                strides: Strides {
                    matrix: 0,
                    row: row_len,
                },
                scratch,
            };
        }
        let strides = Strides::padded(rows, row_len);
        let scratch = Some(pool.take(lowering.matrices * strides.matrix));
        Side {
            is_fine,
            row_len,
            strides,
            scratch,
        }
    }

    fn lower<'a>(
        &self,
        side: &'a mut Side,
        images: &'a [f32],
        rows: Range<usize>,
    ) -> (&'a [f32], Strides) {
        let (geometry, strides) = (&self.geometry, side.strides);
        let Some(lowered) = side.scratch.as_deref_mut() else {
            return (&images[rows.start * side.row_len..], strides);
        };
        macro_rules! tiles {
            ($tile:literal, $side:ident) => {
                with_simd!(self.isa, simd => {
                    winograd::lower::<_, $tile, $side>(simd, geometry, images, rows, lowered, strides)
                })
            };
        }
        match (self.algorithm, side.is_fine) {
            (Algorithm::Patches, _) => {
                with_simd!(self.isa, patches::lower(geometry, images, rows, lowered))
            }
            (Algorithm::Tiles2, FINE) => tiles!(2, FINE),
            (Algorithm::Tiles2, COARSE) => tiles!(2, COARSE),
            (Algorithm::Tiles4, FINE) => tiles!(4, FINE),
            (Algorithm::Tiles4, COARSE) => tiles!(4, COARSE),
        }
        (lowered, strides)
    }

    fn raise(&self, side: &Side, rows: Range<usize>, images: &mut [f32]) {
        let (geometry, strides) = (&self.geometry, side.strides);
        let Some(lowered) = side.scratch.as_deref() else {
            return;
        };
        macro_rules! tiles {
            ($tile:literal, $side:ident) => {
                with_simd!(self.isa, simd => {
                    winograd::raise::<_, $tile, $side>(simd, geometry, lowered, strides, rows, images)
                })
            };
        }
        match (self.algorithm, side.is_fine) {
            (Algorithm::Patches, _) => {
                with_simd!(self.isa, patches::raise(geometry, lowered, rows, images))
            }
            (Algorithm::Tiles2, FINE) => tiles!(2, FINE),
            (Algorithm::Tiles2, COARSE) => tiles!(2, COARSE),
            (Algorithm::Tiles4, FINE) => tiles!(4, FINE),
            (Algorithm::Tiles4, COARSE) => tiles!(4, COARSE),
        }
    }
}

impl Strides {
    /// An odd number of cache lines apart, so that neither rows nor matrices share cache sets.
    pub(super) fn padded(rows: usize, row_len: usize) -> Self {
        let odd_lines = |len: usize| (len.div_ceil(LINE) | 1) * LINE;
        let row = if row_len > 8 * LINE {
            odd_lines(row_len)
        } else {
            row_len
        };
        Self {
            matrix: odd_lines(rows * row),
            row,
        }
    }
}
