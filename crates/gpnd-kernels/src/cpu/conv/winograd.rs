//! Lowering and raising for Winograd tiles.
//!
//! A 4 x 4 convolution of stride 2 is a 2 x 2 one of stride 1 over four *phases* of the fine grid:
//! its even and odd rows and columns. A lowered fine row holds the phases' channels in turn.

use super::sweep::Strides;
use super::tile::{Tile, Transform, unrolled};
use crate::cpu::simd::Simd;
use crate::geometry::{Geometry, Grid};
use std::ops::Range;

/// Where one tile, or one phase of it, lies in a batch of grids.
struct Footprint {
    /// Offset of the top left element, which wraps below zero in the padding.
    origin: usize,
    row_stride: usize,
    column_stride: usize,
    /// The tile's rows that are inside the grid.
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Footprint {
    /// The top left element is at `corner - padding`, and `padding` is at most `step`.
    #[inline(always)]
    fn new(grid: Grid, image: usize, [top, left]: [usize; 2], padding: usize, step: usize) -> Self {
        let inside = |first: usize, side: usize| {
            usize::from(first < padding)..(side + padding).saturating_sub(first).div_ceil(step)
        };
        let pixel = (top * grid.width + left).wrapping_sub(padding * (grid.width + 1));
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

    /// The offset of element `(i, j)`'s first channel, if it is a pixel of the image.
    #[inline(always)]
    fn offset(&self, i: usize, j: usize) -> Option<usize> {
        let has = |inside: &Range<usize>, index: usize| {
            (index > 0 || inside.start == 0) && index < inside.end
        };
        let offset = self
            .origin
            .wrapping_add(i * self.row_stride + j * self.column_stride);
        (has(&self.rows, i) && has(&self.columns, j)).then_some(offset)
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
        Footprint::new(
            geometry.fine,
            image,
            [2 * top + phase / 2, 2 * left + phase % 2],
            1,
            2,
        )
    } else {
        Footprint::new(geometry.coarse, image, [top, left], 0, 1)
    }
}

/// Checks once, since a check on every access shows in the profile, that whole vectors of each
/// pixel of the images of `rows`, and of each of those rows in every matrix, are in bounds.
#[inline(always)]
fn assert_in_bounds<S: Simd, const M: usize, const SIDE: bool>(
    geometry: &Geometry,
    rows: &Range<usize>,
    [images_len, lowered_len]: [usize; 2],
    strides: Strides,
) {
    let (channels, phases, _) = extent::<M, SIDE>(geometry);
    let grid = if SIDE == FINE {
        geometry.fine
    } else {
        geometry.coarse
    };
    assert!(channels.is_multiple_of(S::LANES) && !rows.is_empty());
    assert!((locate::<M>(geometry, rows.end - 1).0 + 1) * grid.size() <= images_len);
    assert!(
        (M * M + 2 * M) * strides.matrix + (rows.len() - 1) * strides.row + phases * channels
            <= lowered_len
    );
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
    assert_in_bounds::<S, M, SIDE>(geometry, &rows, [images.len(), lowered.len()], strides);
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
                            // SAFETY: a vector of a pixel of these rows' images, checked above.
                            tile[i][j] = unsafe { simd.read(images.as_ptr().add(at + channel)) };
                        }
                    })
                });
                let tile = transform.apply::<S, M>(simd, tile);
                let first = index * strides.row + phase * channels + channel;
                unrolled!(i < M + 1, {
                    unrolled!(j < M + 1, {
                        let at = first + (i * (M + 1) + j) * strides.matrix;
                        // SAFETY: a vector of one of these rows, checked above.
                        unsafe { simd.write(lowered.as_mut_ptr().add(at), tile[i][j]) };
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
    assert_in_bounds::<S, M, SIDE>(geometry, &rows, [images.len(), lowered.len()], strides);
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
                // SAFETY: a vector of one of these rows, checked above.
                let tile = unsafe { gather::<S, M>(simd, lowered.as_ptr().add(at), strides) };
                let tile = transform.apply::<S, M>(simd, tile);
                unrolled!(i < edge, {
                    unrolled!(j < edge, {
                        if let Some(at) = footprint.offset(i, j) {
                            // Fine tiles share their first row and column with earlier ones.
                            let shared = SIDE == FINE && (i == 0 && top > 0 || j == 0 && left > 0);
                            // SAFETY: a vector of a pixel of these rows' images, checked above.
                            unsafe {
                                let at = images.as_mut_ptr().add(at + channel);
                                let value = tile[i][j];
                                simd.write(
                                    at,
                                    if shared {
                                        simd.add(value, simd.read(at))
                                    } else {
                                        value
                                    },
                                );
                            }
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
            let reach = &block[at..][..(M * M + 2 * M) * strides.matrix + S::LANES];
            // SAFETY: `reach` ends with the last matrix's vector.
            let tile = unsafe { gather::<S, M>(simd, reach.as_ptr(), strides) };
            let tile = Transform::RaiseFilter.apply::<S, M>(simd, tile);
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
///
/// # Safety
/// `first`, and the same place in each later matrix, must be readable for a vector.
#[inline(always)]
unsafe fn gather<S: Simd, const M: usize>(simd: S, first: *const f32, strides: Strides) -> Tile<S> {
    let mut tile = [[simd.splat(0.0); 5]; 5];
    unrolled!(i < M + 1, {
        unrolled!(j < M + 1, {
            // SAFETY: the caller's promise.
            tile[i][j] = unsafe { simd.read(first.add((i * (M + 1) + j) * strides.matrix)) };
        })
    });
    tile
}
