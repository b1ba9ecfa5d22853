//! One head of self-attention.

use super::workspace::{Values, Workspace, isa};
use super::{require, whole_rows};
use crate::cpu::exp::exp;
use crate::cpu::gemm::{Instruction, Output, Panels};
use crate::cpu::reduce::{largest, sum};
use crate::cpu::simd::{MOST_LANES, Simd, with_simd};
use crate::{Precision, Result};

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
    precision: Precision,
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
    let padded = tokens.next_multiple_of(MOST_LANES);
    let mut output = workspace.take(tokens * depth);
    let mut weights = workspace.take(QUERY_BLOCK * padded);

    let head = head * depth;
    let instruction = Instruction::new(isa(), precision, [depth, tokens]);
    let [keys, values] = [1, 2].map(|part| (&projected[part * width + head..], stride));
    let keys = Panels::from_columns(instruction, [depth, tokens], keys, &workspace.0);
    let values = Panels::from_rows(instruction, [tokens, depth], values, &workspace.0);
    for (block, output) in output.chunks_mut(QUERY_BLOCK * depth).enumerate() {
        let rows = output.len() / depth;
        let queries = (&projected[block * QUERY_BLOCK * stride + head..], stride);
        keys.multiply(0, rows, queries, Output::replacing(&mut weights, padded));
        let mut totals = [0.0; QUERY_BLOCK];
        with_simd!(isa(), simd => {
            for (row, total) in weights.chunks_exact_mut(padded).zip(&mut totals[..rows]) {
                // Whole vectors are faster than a remainder, and these get no weight.
                row[tokens..].fill(f32::NEG_INFINITY);
                *total = exponentiate(simd, scale, row);
            }
        });
        values.multiply(
            0,
            rows,
            (&weights, padded),
            Output::replacing(output, depth),
        );
        // There are far fewer results to divide than weights.
        for (row, total) in output.chunks_exact_mut(depth).zip(totals) {
            let scale = total.recip();
            row.iter_mut().for_each(|value| *value *= scale);
        }
    }
    Ok(output)
}

/// Replaces `logits` by the numerators of their softmax at `scale`, and returns its denominator.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scale: f32, logits: &mut [f32]) -> f32 {
    let largest = largest(simd, logits);
    for value in &mut *logits {
        *value = exp(simd, scale * (*value - largest));
    }
    sum(simd, logits)
}
