//! Matrix transposition, for weights and between NCHW and channels-last.

use super::part_len;
use rayon::prelude::*;

/// Writes each row-major `rows x columns` matrix of `source` to `target` as `columns x rows`.
pub(crate) fn transpose(source: &[f32], rows: usize, columns: usize, target: &mut [f32]) {
    if rows == 1 || columns == 1 {
        return target.copy_from_slice(source);
    }
    let part = part_len(target.len(), 4 * rows);
    target
        .par_chunks_mut(part)
        .enumerate()
        .for_each(|(index, mut target)| {
            let mut column = index * part / rows;
            while !target.is_empty() {
                let (matrix, first) = (column / columns, column % columns);
                let count = (columns - first).min(target.len() / rows).min(64);
                let (band, rest) = target.split_at_mut(count * rows);
                transpose_band(
                    &source[matrix * rows * columns + first..],
                    rows,
                    columns,
                    band,
                );
                (target, column) = (rest, column + count);
            }
        });
}

/// Fills `target` from the first columns of `source`, whose rows are `stride` apart.
pub(crate) fn transpose_band(source: &[f32], rows: usize, stride: usize, target: &mut [f32]) {
    let columns = target.len() / rows;
    let (whole_rows, whole_columns) = (rows / 4 * 4, columns / 4 * 4);
    // Sixteen rows at a time fill whole cache lines of the target.
    for top in (0..whole_rows).step_by(16) {
        for column in (0..whole_columns).step_by(4) {
            for row in (top..whole_rows.min(top + 16)).step_by(4) {
                let mut block = [[0.0; 4]; 4];
                for (i, line) in block.iter_mut().enumerate() {
                    line.copy_from_slice(&source[(row + i) * stride + column..][..4]);
                }
                for (i, line) in transpose_block(block).iter().enumerate() {
                    target[(column + i) * rows + row..][..4].copy_from_slice(line);
                }
            }
        }
    }
    for column in 0..columns {
        let first = if column < whole_columns {
            whole_rows
        } else {
            0
        };
        for row in first..rows {
            target[column * rows + row] = source[row * stride + column];
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transpose_block(block: [[f32; 4]; 4]) -> [[f32; 4]; 4] {
    use std::arch::x86_64::{__m128, _MM_TRANSPOSE4_PS};
    use std::mem::transmute;
    // SAFETY: every x86-64 processor has SSE, and `__m128` is four floats of any value.
    unsafe {
        let [mut a, mut b, mut c, mut d] = transmute::<[[f32; 4]; 4], [__m128; 4]>(block);
        _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
        transmute([a, b, c, d])
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn transpose_block(block: [[f32; 4]; 4]) -> [[f32; 4]; 4] {
    std::array::from_fn(|column| block.map(|line| line[column]))
}
