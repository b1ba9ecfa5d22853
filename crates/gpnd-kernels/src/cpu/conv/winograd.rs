//! Lowering and raising for Winograd tiles.
//!
//! A 4 x 4 convolution of stride 2 is a 2 x 2 one of stride 1 over four *phases* of the fine grid:
//! its even and odd rows and columns. A lowered fine row holds the phases' channels in turn.

use super::sweep::Strides;
use super::tile::{Transform, unrolled};
use crate::cpu::simd::Simd;
use crate::geometry::{Geometry, Grid};
use std::ops::Range;

/// Where one tile, or one phase of it, lies in a batch of grids.
struct Footprint {
    /// Offset of the top left element, which wraps below zero in the padding.
    origin: usize,
    row_stride: usize,
    column_stride: usize,
    /// Bit `i` is set if row `i` is inside the grid.
    rows: u32,
    columns: u32,
}

impl Footprint {
    /// `[top, left]` may be -1, wrapped.
    #[inline(always)]
    fn new(grid: Grid, image: usize, [top, left]: [usize; 2], step: usize) -> Self {
        let inside = |first: usize, side: usize| {
            (0..5).fold(0, |bits, i| {
                bits | u32::from(first.wrapping_add(i * step) < side) << i
            })
        };
        let pixel = top.wrapping_mul(grid.width).wrapping_add(left);
        Self {
            origin: pixel
                .wrapping_mul(grid.channels)
                .wrapping_add(image * grid.size()),
            row_stride: step * grid.width * grid.channels,
            column_stride: step * grid.channels,
            rows: inside(top, grid.height),
            columns: inside(left, grid.width),
        }
    }

    #[inline(always)]
    fn offset(&self, i: usize, j: usize) -> Option<usize> {
        let inside = self.rows >> i & 1 == 1 && self.columns >> j & 1 == 1;
        inside.then_some(
            self.origin
                .wrapping_add(i * self.row_stride + j * self.column_stride),
        )
    }
}

/// The side of the convolution to work on.
pub(super) const FINE: bool = true;
pub(super) const COARSE: bool = false;

/// The image of a lowered row, and its tile's top left position in the coarse grid.
#[inline(always)]
fn locate<const M: usize>(geometry: &Geometry, row: usize) -> (usize, [usize; 2]) {
    let across = geometry.coarse.width.div_ceil(M);
    let tiles = geometry.coarse.height.div_ceil(M) * across;
    (row / tiles, [row % tiles / across * M, row % across * M])
}

#[inline(always)]
fn footprint<const SIDE: bool>(
    geometry: &Geometry,
    (image, [top, left]): (usize, [usize; 2]),
    phase: usize,
) -> Footprint {
    if SIDE == FINE {
        let corner = [
            (2 * top + phase / 2).wrapping_sub(1),
            (2 * left + phase % 2).wrapping_sub(1),
        ];
        Footprint::new(geometry.fine, image, corner, 2)
    } else {
        Footprint::new(geometry.coarse, image, [top, left], 1)
    }
}

/// Channels, phases and positions along a tile's edge, on one side.
#[inline(always)]
fn extent<const M: usize, const SIDE: bool>(geometry: &Geometry) -> (usize, usize, usize) {
    if SIDE == FINE {
        (geometry.fine.channels, 4, M + 1)
    } else {
        (geometry.coarse.channels, 1, M)
    }
}

#[inline(always)]
pub(super) fn lower<S: Simd, const M: usize, const SIDE: bool>(
    simd: S,
    geometry: &Geometry,
    images: &[f32],
    rows: Range<usize>,
    lowered: &mut [f32],
    strides: Strides,
) {
    let (channels, phases, edge) = extent::<M, SIDE>(geometry);
    let transform = if SIDE == FINE {
        Transform::LowerFine
    } else {
        Transform::LowerCoarse
    };
    for (index, row) in rows.enumerate() {
        let place = locate::<M>(geometry, row);
        for phase in 0..phases {
            let footprint = footprint::<SIDE>(geometry, place, phase);
            for channel in (0..channels).step_by(S::LANES) {
                let mut tile = [[simd.splat(0.0); 5]; 5];
                unrolled!(i < edge, {
                    unrolled!(j < edge, {
                        if let Some(at) = footprint.offset(i, j) {
                            tile[i][j] = simd.load(images, at + channel);
                        }
                    })
                });
                let tile = transform.apply::<S, M>(simd, tile);
                let first = index * strides.row + phase * channels + channel;
                unrolled!(i < M + 1, {
                    unrolled!(j < M + 1, {
                        let at = first + (i * (M + 1) + j) * strides.matrix;
                        simd.store(lowered, at, tile[i][j]);
                    })
                });
            }
        }
    }
}

/// Writes `images`, whose earlier rows must have been raised already.
#[inline(always)]
pub(super) fn raise<S: Simd, const M: usize, const SIDE: bool>(
    simd: S,
    geometry: &Geometry,
    lowered: &[f32],
    strides: Strides,
    rows: Range<usize>,
    images: &mut [f32],
) {
    let (channels, phases, edge) = extent::<M, SIDE>(geometry);
    let transform = if SIDE == FINE {
        Transform::RaiseFine
    } else {
        Transform::RaiseCoarse
    };
    for (index, row) in rows.enumerate() {
        let place @ (_, [top, left]) = locate::<M>(geometry, row);
        for phase in 0..phases {
            let footprint = footprint::<SIDE>(geometry, place, phase);
            for channel in (0..channels).step_by(S::LANES) {
                let at = index * strides.row + phase * channels + channel;
                let tile =
                    transform.apply::<S, M>(simd, gather::<S, M>(simd, lowered, at, strides));
                unrolled!(i < edge, {
                    unrolled!(j < edge, {
                        if let Some(at) = footprint.offset(i, j) {
                            // Fine tiles share their first row and column with earlier ones.
                            let shared = SIDE == FINE && (i == 0 && top > 0 || j == 0 && left > 0);
                            let mut value = tile[i][j];
                            if shared {
                                value = simd.add(value, simd.load(images, at + channel));
                            }
                            simd.store(images, at + channel, value);
                        }
                    })
                });
            }
        }
    }
}

/// Adds a block of the packed weights' gradient to the gradient of the 4 x 4 weights.
#[inline(always)]
pub(super) fn raise_filter<S: Simd, const M: usize>(
    simd: S,
    geometry: &Geometry,
    block: &[f32],
    strides: Strides,
    [rows, columns]: [Range<usize>; 2],
    gradient: &mut [f32],
) {
    let (fine, coarse) = (geometry.fine.channels, geometry.coarse.channels);
    for (index, row) in rows.enumerate() {
        let taps = phase_taps(row / fine);
        for column in columns.clone().step_by(S::LANES) {
            let at = index * strides.row + column - columns.start;
            let tile = Transform::RaiseFilter
                .apply::<S, M>(simd, gather::<S, M>(simd, block, at, strides));
            unrolled!(tap < 4, {
                let at = (taps[tap & 3] * fine + row % fine) * coarse + column;
                let sum = simd.add(simd.load(gradient, at), tile[tap / 2][tap % 2]);
                simd.store(gradient, at, sum);
            });
        }
    }
}

/// The 2 x 2 taps of the 4 x 4 kernel that fall on one phase, in row order.
#[inline(always)]
pub(super) fn phase_taps(phase: usize) -> [usize; 4] {
    let first = phase / 2 * 4 + phase % 2;
    [first, first + 2, first + 8, first + 10]
}

/// One vector from each matrix.
#[inline(always)]
fn gather<S: Simd, const M: usize>(
    simd: S,
    lowered: &[f32],
    first: usize,
    strides: Strides,
) -> super::tile::Tile<S> {
    let mut tile = [[simd.splat(0.0); 5]; 5];
    unrolled!(i < M + 1, {
        unrolled!(j < M + 1, {
            tile[i][j] = simd.load(lowered, first + (i * (M + 1) + j) * strides.matrix);
        })
    });
    tile
}
