//! One head of self-attention.

use super::workspace::{Values, Workspace, isa};
use super::{require, whole_rows};
use crate::cpu::exp::{exp, rough_exp2};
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
    let [keys, values] = [1, 2].map(|part| (&projected[part * width + head..], stride));
    let size = [depth, tokens];
    let for_logits = Instruction::new(isa(), precision, size);
    let is_rough = for_logits.precision() == Precision::Int8;
    let centred = is_rough.then(|| centred(keys, size, workspace));
    let keys = centred.as_ref().map_or(keys, |keys| (keys, depth));
    let keys = Panels::from_columns(for_logits, size, keys, &workspace.0);
    // Bytes would lose the many small weights, which together matter.
    let for_means = Instruction::new(isa(), precision.at_least_16_bits(), size);
    let values = Panels::from_rows(for_means, [tokens, depth], values, &workspace.0);
    for (block, output) in output.chunks_mut(QUERY_BLOCK * depth).enumerate() {
        let rows = output.len() / depth;
        let queries = (&projected[block * QUERY_BLOCK * stride + head..], stride);
        keys.multiply(0, rows, queries, Output::replacing(&mut weights, padded));
        let mut totals = [0.0; QUERY_BLOCK];
        with_simd!(isa(), simd => {
            for (row, total) in weights.chunks_exact_mut(padded).zip(&mut totals[..rows]) {
                // Whole vectors are faster than a remainder, and these get no weight.
                row[tokens..].fill(f32::NEG_INFINITY);
                *total = exponentiate(simd, scale, is_rough, row);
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

/// The keys less their mean, which changes no softmax and leaves far less to round: Zhang and others,
/// "SageAttention: Accurate 8-Bit Attention for Plug-and-play Inference Acceleration".
fn centred(
    (keys, stride): (&[f32], usize),
    [depth, tokens]: [usize; 2],
    workspace: &Workspace,
) -> Values {
    let (mut sums, mut centred) = (vec![0.0; depth], workspace.take(tokens * depth));
    let share = (tokens as f32).recip();
    with_simd!(isa(), {
        for key in keys.chunks(stride) {
            for (sum, value) in sums.iter_mut().zip(key) {
                *sum += value;
            }
        }
        for (centred, key) in centred.chunks_exact_mut(depth).zip(keys.chunks(stride)) {
            for ((centred, value), sum) in centred.iter_mut().zip(key).zip(&sums) {
                *centred = value - share * sum;
            }
        }
    });
    centred
}

/// Replaces `logits` by the numerators of their softmax at `scale`, and returns its denominator.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scale: f32, is_rough: bool, logits: &mut [f32]) -> f32 {
    let largest = largest(simd, logits);
    if is_rough {
        let scale = scale * std::f32::consts::LOG2_E;
        for value in &mut *logits {
            *value = rough_exp2(simd, scale * (*value - largest));
        }
    } else {
        for value in &mut *logits {
            *value = exp(simd, scale * (*value - largest));
        }
    }
    sum(simd, logits)
}
