//! One head of self-attention.

use super::math::{LANES, larger, reduce};
use super::matrix::{Matrix, replacing};
use super::workspace::{Values, Workspace, isa};
use super::{require, whole_rows};
use crate::Result;
use crate::cpu::exp::exp;
use crate::cpu::simd::with_simd;

/// Queries at a time, so that their weights stay in cache and memory is linear in the tokens.
const QUERY_BLOCK: usize = 24;

/// `softmax(Q K^T / sqrt(d)) V` for one `head` of so many `heads` of `d = width / heads` values.
///
/// Each row of `projected` is a token's query, key and value, of `width` values each. Each row of
/// the result has `d` values.
///
/// # Errors
/// If there is no such head, `heads` does not divide `width`, or `projected` is not one or more whole rows.
pub fn attention(
    projected: &[f32],
    width: usize,
    head: usize,
    heads: usize,
    workspace: &Workspace,
) -> Result<Values> {
    let stride = width.saturating_mul(3);
    let tokens = whole_rows("the queries, keys and values", projected, stride)?;
    require(
        head < heads && width.is_multiple_of(heads),
        "the head must be one of those that divide the width",
    )?;
    let depth = width / heads;
    let scale = (depth as f32).sqrt().recip();
    let padded = tokens.next_multiple_of(LANES);
    let mut output = workspace.take(tokens * depth);
    let mut weights = workspace.take(QUERY_BLOCK * padded);

    let head = head * depth;
    let keys = Matrix::new([depth, tokens], workspace, |k, token| {
        scale * projected[token * stride + width + head + k]
    });
    let values = Matrix::new([tokens, depth], workspace, |token, k| {
        projected[token * stride + 2 * width + head + k]
    });
    for first in (0..tokens).step_by(QUERY_BLOCK) {
        let rows = QUERY_BLOCK.min(tokens - first);
        let queries = &projected[first * stride + head..];
        keys.multiply(rows, queries, stride, replacing(&mut weights, padded));
        with_simd!(isa(), {
            for row in weights.chunks_exact_mut(padded).take(rows) {
                // Whole vectors are faster than a remainder, and these get no weight.
                row[tokens..].fill(f32::NEG_INFINITY);
                softmax(row);
            }
        });
        let output = replacing(&mut output[first * depth..], depth);
        values.multiply(rows, &weights, padded, output);
    }
    Ok(output)
}

#[inline(always)]
fn softmax(row: &mut [f32]) {
    let largest = reduce(row, f32::NEG_INFINITY, |x| x, larger);
    for chunk in row.as_chunks_mut::<LANES>().0 {
        for value in chunk {
            *value = exp(*value - largest);
        }
    }
    let scale = reduce(row, 0.0, |x| x, |a, b| a + b).recip();
    for value in row {
        *value *= scale;
    }
}
