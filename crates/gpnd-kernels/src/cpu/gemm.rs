//! The single-threaded matrix product under every convolution.
//!
//! General libraries pack both operands on every call. Here the right one is packed once and the
//! left one is read where it lies, which is what makes many small products fast.
//!
//! Each result sums its terms in one fixed order, so a row never depends on its neighbours.

use super::pool::LINE;
use super::simd::{Isa, Simd, with_simd};

/// Depth of one pass, so that a panel of the right operand stays in the second-level cache.
const DEPTH_BLOCK: usize = 512;

/// Element `(row, k)` is at `row * row_stride + k * depth_stride`.
#[derive(Clone, Copy)]
pub(crate) struct Left<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub depth_stride: usize,
}

/// Element `(k, column)` is at `column / w * panel_stride + k * depth_stride + column % w`, where
/// `w` is [`Isa::panel_width`]. A row-major matrix has `panel_stride == w`.
#[derive(Clone, Copy)]
pub(crate) struct Right<'a> {
    pub values: &'a [f32],
    pub depth_stride: usize,
    pub panel_stride: usize,
}

/// A row-major result.
pub(crate) struct Output<'a> {
    pub values: &'a mut [f32],
    pub row_stride: usize,
    /// Add to the values instead of replacing them.
    pub accumulate: bool,
}

/// `output (+)= left * right`, for `[rows, depth, columns]`, none of them zero.
pub(crate) fn multiply(isa: Isa, size: [usize; 3], left: Left, right: Right, output: Output) {
    let [rows, depth, columns] = size;
    let width = isa.panel_width();
    assert!(rows > 0 && depth > 0 && columns > 0);
    assert!((rows - 1) * left.row_stride + (depth - 1) * left.depth_stride < left.values.len());
    let last_column = (columns - 1) / width * right.panel_stride + (columns - 1) % width;
    assert!(columns <= width || right.panel_stride >= width);
    assert!(last_column + (depth - 1) * right.depth_stride < right.values.len());
    assert!((rows - 1) * output.row_stride + columns <= output.values.len());

    let whole = Block {
        left: left.values.as_ptr(),
        left_row: left.row_stride,
        left_depth: left.depth_stride,
        right: right.values.as_ptr(),
        right_depth: right.depth_stride,
        output: output.values.as_mut_ptr(),
        output_row: output.row_stride,
        accumulate: output.accumulate,
        upcoming: right.values.as_ptr(),
        rows,
        depth,
        columns,
    };
    // SAFETY: the assertions put the last element of each operand inside its slice, and the
    // strides are unsigned, so every other element is inside too.
    with_simd!(isa, simd => unsafe { panels(simd, whole, right.panel_stride) })
}

/// A part of the product. It is *valid* when all elements of its three operands are in bounds.
#[derive(Clone, Copy)]
struct Block {
    left: *const f32,
    left_row: usize,
    left_depth: usize,
    right: *const f32,
    right_depth: usize,
    output: *mut f32,
    output_row: usize,
    accumulate: bool,
    /// Where the next panel starts. Only prefetched, so it may dangle.
    upcoming: *const f32,
    rows: usize,
    depth: usize,
    columns: usize,
}

/// # Safety
/// `whole` must be valid, with its right operand in panels `panel_stride` apart.
#[inline(always)]
unsafe fn panels<S: Simd>(simd: S, whole: Block, panel_stride: usize) {
    let width = S::LANES * S::PANEL_VECTORS;
    let mut column = 0;
    while column < whole.columns {
        let vectors = match (whole.columns - column) / S::LANES {
            4.. if S::PANEL_VECTORS == 4 => 4,
            vectors => vectors.min(2),
        };
        let columns = if vectors == 0 {
            whole.columns - column
        } else {
            vectors * S::LANES
        };
        let panel = whole
            .right
            .wrapping_add(column / width * panel_stride + column % width);
        for k in (0..whole.depth).step_by(DEPTH_BLOCK) {
            let depth = DEPTH_BLOCK.min(whole.depth - k);
            let block = Block {
                left: whole.left.wrapping_add(k * whole.left_depth),
                right: panel.wrapping_add(k * whole.right_depth),
                output: whole.output.wrapping_add(column),
                accumulate: whole.accumulate || k > 0,
                upcoming: panel.wrapping_add((k + depth) * whole.right_depth),
                depth,
                columns,
                ..whole
            };
            // SAFETY: `block` is a part of `whole`, within one panel, and as wide as the tile.
            unsafe {
                match vectors {
                    4 => strip::<S, 6, 4, false>(simd, block),
                    2 if S::PANEL_VECTORS == 4 => strip::<S, 8, 2, false>(simd, block),
                    2 => strip::<S, 6, 2, false>(simd, block),
                    1 => strip::<S, 8, 1, false>(simd, block),
                    _ => strip::<S, 8, 1, true>(simd, block),
                }
            }
        }
        column += columns;
    }
}

/// Covers a block's rows with register tiles.
///
/// # Safety
/// `block` must be valid, and `VECTORS` vectors wide, or less than one if `PARTIAL`.
#[inline(always)]
unsafe fn strip<S: Simd, const ROWS: usize, const VECTORS: usize, const PARTIAL: bool>(
    simd: S,
    mut block: Block,
) {
    while block.rows > 0 {
        // SAFETY: each tile has at most the rows that remain of the valid block.
        let done = unsafe {
            match block.rows {
                // Two tiles of four rows keep the multipliers busier than six and two.
                rows if rows >= ROWS && (rows != 8 || ROWS == 8) => {
                    tile::<S, ROWS, VECTORS, PARTIAL>(simd, block)
                }
                4.. => tile::<S, 4, VECTORS, PARTIAL>(simd, block),
                2.. => tile::<S, 2, VECTORS, PARTIAL>(simd, block),
                _ => tile::<S, 1, VECTORS, PARTIAL>(simd, block),
            }
        };
        block.rows -= done;
        block.left = block.left.wrapping_add(done * block.left_row);
        block.output = block.output.wrapping_add(done * block.output_row);
        block.upcoming = block.upcoming.wrapping_add(block.depth * LINE);
    }
}

/// Computes the block's first `ROWS` rows in registers, and returns `ROWS`.
///
/// # Safety
/// As for [`strip`], and the block must have `ROWS` rows.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "plain loops unroll into registers dependably"
)]
unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize, const PARTIAL: bool>(
    simd: S,
    block: Block,
) -> usize {
    let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
    for k in 0..block.depth {
        simd.prefetch(block.upcoming.wrapping_add(k * LINE));
        let mut right = [simd.splat(0.0); VECTORS];
        for v in 0..VECTORS {
            let at = block
                .right
                .wrapping_add(k * block.right_depth + v * S::LANES);
            // SAFETY: row `k` of the valid right operand, and none but the block's columns.
            right[v] = unsafe { read::<S, PARTIAL>(simd, at, block.columns) };
        }
        for row in 0..ROWS {
            // SAFETY: element `(row, k)` of the valid left operand.
            let left = unsafe { *block.left.add(row * block.left_row + k * block.left_depth) };
            for v in 0..VECTORS {
                sums[row][v] = simd.mul_add(simd.splat(left), right[v], sums[row][v]);
            }
        }
    }
    for row in 0..ROWS {
        for v in 0..VECTORS {
            let at = block
                .output
                .wrapping_add(row * block.output_row + v * S::LANES);
            let mut sum = sums[row][v];
            // SAFETY: a row of the valid output, and none but the block's columns.
            unsafe {
                if block.accumulate {
                    sum = simd.add(sum, read::<S, PARTIAL>(simd, at, block.columns));
                }
                if PARTIAL {
                    simd.write_first(at, block.columns, sum);
                } else {
                    simd.write(at, sum);
                }
            }
        }
    }
    ROWS
}

/// # Safety
/// `at` must be readable for `len` values if `PARTIAL`, and otherwise for a whole vector.
#[inline(always)]
unsafe fn read<S: Simd, const PARTIAL: bool>(simd: S, at: *const f32, len: usize) -> S::Vector {
    // SAFETY: the caller's promise, for either case.
    unsafe {
        if PARTIAL {
            simd.read_first(at, len)
        } else {
            simd.read(at)
        }
    }
}
