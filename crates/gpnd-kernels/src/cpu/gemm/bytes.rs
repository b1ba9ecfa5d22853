//! Rounds a product's operands to 8 bits.
//!
//! A transformer has a few channels that are far larger than the rest, and rounding beside those
//! would lose the others. So both operands are first multiplied by a Hadamard matrix, which spreads
//! each channel over a block and leaves the product as it is: Ashkboos and others, "QuaRot:
//! Outlier-Free 4-Bit Inference in Rotated LLMs".
//!
//! `depth` values become `quarter = depth / 4` words, and then their unit. Word `k` holds the values
//! `k`, `quarter + k` and so on, so nothing moves between lanes. A column's last word is a correction, for
//! the offset of an instruction that needs unsigned left bytes.

use crate::cpu::ROUNDER;
use crate::cpu::simd::{MOST_LANES, Simd};

/// The side of the Hadamard matrix. A row that is not whole blocks is rounded as it is.
const BLOCK: usize = crate::Precision::ROTATED;

/// Writes the words of `values`, with `offset` added to each byte, and their unit. `scratch` is as long as `values`.
#[inline(always)]
pub(super) fn round<S: Simd>(
    simd: S,
    values: &[f32],
    offset: u8,
    scratch: &mut [f32],
    target: &mut [f32],
) {
    let (values, gain) = if values.len().is_multiple_of(BLOCK) {
        let blocks = values.as_chunks().0.iter().zip(scratch.as_chunks_mut().0);
        for (block, rotated) in blocks {
            hadamard(simd, block, rotated);
        }
        (&*scratch, (BLOCK as f32).sqrt())
    } else {
        (values, 1.0)
    };
    // As bits, magnitudes keep their order and NaN is the largest, so it reaches the product.
    let mut largest = 1e-14f32.to_bits();
    for value in values {
        largest = largest.max(value.abs().to_bits());
    }
    let largest = f32::from_bits(largest);
    let (scale, shift) = (127.0 / largest, ROUNDER + f32::from(offset));
    let quarter = values.len() / 4;
    let (words, rest) = target.split_at_mut(quarter);
    let part = |index: usize| &values[index * quarter..][..quarter];
    let (a, b, c, d) = (part(0), part(1), part(2), part(3));
    for k in 0..quarter {
        let byte = |value: f32| simd.fused(value, scale, shift).to_bits() & 0xff;
        words[k] =
            f32::from_bits(byte(a[k]) | byte(b[k]) << 8 | byte(c[k]) << 16 | byte(d[k]) << 24);
    }
    rest[0] = largest * (1.0 / (127.0 * gain));
}

/// What is added to the sums of a column with these signed `words`, if left bytes have `offset` added.
#[inline(always)]
pub(super) fn correction(words: &[f32], offset: u8) -> f32 {
    let mut sum = 0;
    for word in words {
        let bits = word.to_bits() as i32;
        sum += (bits << 24 >> 24) + (bits << 16 >> 24) + (bits << 8 >> 24) + (bits >> 24);
    }
    (-sum * i32::from(offset)) as f32
}

/// Replaces `values` by those that their bytes stand for, which round to the same bytes again.
#[inline(always)]
pub(crate) fn keep_rounded<S: Simd>(simd: S, values: &mut [f32]) {
    let (len, quarter) = (values.len(), values.len() / 4);
    let (mut bytes, mut words) = (vec![0.0; len], vec![0.0; quarter + 1]);
    round(simd, values, 0, &mut bytes, &mut words);
    for (at, byte) in bytes.iter_mut().enumerate() {
        *byte = f32::from(words[at % quarter].to_le_bytes()[at / quarter] as i8) * words[quarter];
    }
    if !len.is_multiple_of(BLOCK) {
        return values.copy_from_slice(&bytes);
    }
    // The matrix is its own inverse, but for its gain.
    for (block, rotated) in bytes.as_chunks().0.iter().zip(values.as_chunks_mut().0) {
        hadamard(simd, block, rotated);
        rotated
            .iter_mut()
            .for_each(|value| *value /= (BLOCK as f32).sqrt());
    }
}

/// The fast Walsh-Hadamard transform, which lengthens a block by the root of its side.
#[inline(always)]
fn hadamard<S: Simd>(simd: S, block: &[f32; BLOCK], rotated: &mut [f32; BLOCK]) {
    // Eight vectors at a time stay in the registers.
    for first in (0..BLOCK).step_by(8 * S::LANES) {
        let mut vectors = [simd.splat(0.0); 8];
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = simd.load(block, first + index * S::LANES);
            *vector = within::<S, 2>(simd, within::<S, 1>(simd, *vector));
            *vector = within::<S, 8>(simd, within::<S, 4>(simd, *vector));
        }
        for step in [1, 2, 4] {
            for pair in 0..4 {
                let low = pair / step * 2 * step + pair % step;
                let (a, b) = (vectors[low], vectors[low + step]);
                (vectors[low], vectors[low + step]) = (simd.add(a, b), simd.sub(a, b));
            }
        }
        for (index, vector) in vectors.into_iter().enumerate() {
            simd.store(rotated, first + index * S::LANES, vector);
        }
    }
    let mut step = 8 * S::LANES;
    while step < BLOCK {
        for pair in rotated.chunks_exact_mut(2 * step) {
            let (low, high) = pair.split_at_mut(step);
            for (low, high) in low.iter_mut().zip(high) {
                (*low, *high) = (*low + *high, *low - *high);
            }
        }
        step *= 2;
    }
}

/// The sums and differences of the lanes that are `STEP` apart, if there are any.
#[inline(always)]
fn within<S: Simd, const STEP: usize>(simd: S, vector: S::Vector) -> S::Vector {
    if STEP >= S::LANES {
        return vector;
    }
    let [mut lanes, mut swapped, mut signs] = [[0.0; MOST_LANES]; 3];
    simd.store(&mut lanes, 0, vector);
    for lane in 0..S::LANES {
        swapped[lane] = lanes[lane ^ STEP];
        signs[lane] = if lane & STEP == 0 { 1.0 } else { -1.0 };
    }
    simd.mul_add(vector, simd.load(&signs, 0), simd.load(&swapped, 0))
}
