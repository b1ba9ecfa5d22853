//! Cuts a product into tiles whose sums fit the registers.

use super::instruction::{MultiplyAdd, Vector};
use crate::Precision;
use crate::cpu::pool::LINE;
use crate::cpu::simd::Simd;

/// Depth of one pass, so that a panel of the right operand stays in the second-level cache.
const DEPTH_BLOCK: usize = 512;

/// A part of the product. It is *valid* when all elements of its operands are in bounds.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub left: *const f32,
    pub left_row: usize,
    pub left_depth: usize,
    pub right: *const f32,
    pub right_depth: usize,
    pub output: *mut f32,
    pub output_row: usize,
    /// What is added to the product, and the stride of its rows.
    pub addend: Option<(*const f32, usize)>,
    /// Where the next panel starts. Only prefetched, so it may dangle.
    pub upcoming: *const f32,
    pub rows: usize,
    pub depth: usize,
    /// The depth at which narrowed operands have their units, which count among their elements.
    pub units: usize,
    pub columns: usize,
}

/// # Safety
/// `whole` must be valid, with its right operand in panels `panel_stride` apart.
#[inline(always)]
pub(super) unsafe fn panels<M: MultiplyAdd>(it: M, whole: Block, panel_stride: usize) {
    let (lanes, widest) = (M::Simd::LANES, M::Simd::PANEL_VECTORS);
    let width = lanes * widest;
    let mut column = 0;
    while column < whole.columns {
        let vectors = match (whole.columns - column) / lanes {
            4.. if widest == 4 => 4,
            vectors => vectors.min(2),
        };
        let columns = if vectors == 0 {
            whole.columns - column
        } else {
            vectors * lanes
        };
        let panel = whole
            .right
            .wrapping_add(column / width * panel_stride + column % width);
        // The correction of a sum of bytes is for the whole depth.
        let pass = if M::PRECISION == Precision::Int8 {
            whole.depth
        } else {
            DEPTH_BLOCK
        };
        for k in (0..whole.depth).step_by(pass) {
            let depth = pass.min(whole.depth - k);
            let addend = if k == 0 {
                whole.addend
            } else {
                Some((whole.output.cast_const(), whole.output_row))
            };
            let block = Block {
                left: whole.left.wrapping_add(k * whole.left_depth),
                right: panel.wrapping_add(k * whole.right_depth),
                output: whole.output.wrapping_add(column),
                addend: addend.map(|(first, stride)| (first.wrapping_add(column), stride)),
                upcoming: panel.wrapping_add((k + depth) * whole.right_depth),
                depth,
                units: whole.units - k,
                columns,
                ..whole
            };
            // SAFETY: `block` is a part of `whole`, within one panel, and as wide as the tile.
            unsafe {
                match vectors {
                    4 => strip::<M, 6, 4, false>(it, block),
                    2 if widest == 4 => strip::<M, 8, 2, false>(it, block),
                    2 => strip::<M, 6, 2, false>(it, block),
                    1 => strip::<M, 8, 1, false>(it, block),
                    _ => strip::<M, 8, 1, true>(it, block),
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
unsafe fn strip<M: MultiplyAdd, const ROWS: usize, const VECTORS: usize, const PARTIAL: bool>(
    it: M,
    mut block: Block,
) {
    while block.rows > 0 {
        // SAFETY: each tile has at most the rows that remain of the valid block.
        let done = unsafe {
            match block.rows {
                // Two tiles of four rows keep the multipliers busier than six and two.
                rows if rows >= ROWS && (rows != 8 || ROWS == 8) => {
                    tile::<M, ROWS, VECTORS, PARTIAL>(it, block)
                }
                4.. => tile::<M, 4, VECTORS, PARTIAL>(it, block),
                2.. => tile::<M, 2, VECTORS, PARTIAL>(it, block),
                _ => tile::<M, 1, VECTORS, PARTIAL>(it, block),
            }
        };
        block.rows -= done;
        block.left = block.left.wrapping_add(done * block.left_row);
        block.output = block.output.wrapping_add(done * block.output_row);
        if let Some((first, stride)) = &mut block.addend {
            *first = first.wrapping_add(done * *stride);
        }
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
unsafe fn tile<M: MultiplyAdd, const ROWS: usize, const VECTORS: usize, const PARTIAL: bool>(
    it: M,
    block: Block,
) -> usize {
    let simd = it.simd();
    let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
    for k in 0..block.depth {
        simd.prefetch(block.upcoming.wrapping_add(k * LINE));
        // SAFETY: `k` is within the valid block.
        let right = unsafe { right_row::<M, VECTORS, PARTIAL>(it, block, k) };
        for row in 0..ROWS {
            // SAFETY: element `(row, k)` of the valid left operand.
            let left = unsafe { *block.left.add(row * block.left_row + k * block.left_depth) };
            for v in 0..VECTORS {
                sums[row][v] = it.multiply_add(simd.splat(left), right[v], sums[row][v]);
            }
        }
    }
    // Each step has its own loops. Longer ones are not unrolled, and the sums then leave the registers.
    if matches!(M::PRECISION, Precision::Int16 | Precision::Int8) {
        // SAFETY: the valid right operand's units.
        let right = unsafe { right_row::<M, VECTORS, PARTIAL>(it, block, block.units) };
        let corrections = match M::PRECISION {
            // SAFETY: the row after those.
            Precision::Int8 => unsafe {
                right_row::<M, VECTORS, PARTIAL>(it, block, block.units + 1)
            },
            _ => [simd.splat(0.0); VECTORS],
        };
        for row in 0..ROWS {
            // SAFETY: the unit of a row of the valid left operand.
            let left =
                unsafe { *(block.left).add(row * block.left_row + block.units * block.left_depth) };
            for v in 0..VECTORS {
                let mut sum = it.floats(sums[row][v]);
                if M::PRECISION == Precision::Int8 {
                    sum = simd.add(sum, corrections[v]);
                }
                sums[row][v] = simd.mul(simd.mul(sum, right[v]), simd.splat(left));
            }
        }
    }
    if let Some((first, stride)) = block.addend {
        for row in 0..ROWS {
            for v in 0..VECTORS {
                let at = first.wrapping_add(row * stride + v * M::Simd::LANES);
                // SAFETY: a row of the valid addend, and none but the block's columns.
                let addend = unsafe { read::<_, PARTIAL>(simd, at, block.columns) };
                sums[row][v] = simd.add(sums[row][v], addend);
            }
        }
    }
    for row in 0..ROWS {
        for v in 0..VECTORS {
            let at = (block.output).wrapping_add(row * block.output_row + v * M::Simd::LANES);
            // SAFETY: a row of the valid output, and none but the block's columns.
            unsafe {
                if PARTIAL {
                    simd.write_first(at, block.columns, sums[row][v]);
                } else {
                    simd.write(at, sums[row][v]);
                }
            }
        }
    }
    ROWS
}

/// # Safety
/// As for [`strip`], and the right operand must have a row `k`.
#[inline(always)]
unsafe fn right_row<M: MultiplyAdd, const VECTORS: usize, const PARTIAL: bool>(
    it: M,
    block: Block,
    k: usize,
) -> [Vector<M>; VECTORS] {
    let mut row = [it.simd().splat(0.0); VECTORS];
    for (v, vector) in row.iter_mut().enumerate() {
        let at = (block.right).wrapping_add(k * block.right_depth + v * M::Simd::LANES);
        // SAFETY: that row, and none but the block's columns.
        *vector = unsafe { read::<_, PARTIAL>(it.simd(), at, block.columns) };
    }
    row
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
