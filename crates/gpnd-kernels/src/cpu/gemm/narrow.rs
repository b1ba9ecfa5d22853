//! Rounds a product's operands to 16 bits, or has [`bytes`] round them to 8.
//!
//! The `depth` values of a left row or a right column become `half = ceil(depth / 2)` words, and
//! then their *unit*. Word `k` holds values `k` and `half + k`, so nothing moves between lanes.
//! Words are kept as the bits of `f32`s, and the product reads them as it does any other values.
//!
//! For `int16` the unit is the Euclidean length over 32,767. No value then overflows, and by the
//! Cauchy-Schwarz inequality no sum of products does.

use super::{Instruction, bytes};
use crate::Precision;
use crate::cpu::ROUNDER;
use crate::cpu::reduce::squared_length;
use crate::cpu::simd::{Simd, with_simd};

/// Columns that are rounded together, in a form that vectorises.
const GROUP: usize = 16;

/// The side of a product that some rows are for. On the right they become columns.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Left,
    Right,
}

impl Instruction {
    /// Narrows the first `depth` values of each of the `rows`, which start `stride` apart, into
    /// consecutive rows of `target`.
    pub(super) fn narrow_rows(
        self,
        operand: Operand,
        (rows, stride): (&[f32], usize),
        depth: usize,
        target: &mut [f32],
    ) {
        let targets = target.chunks_exact_mut(self.stored_depth(depth));
        let (precision, offset) = (self.precision(), self.left_offset());
        let mut scratch = vec![
            0.0;
            if precision == Precision::Int8 {
                depth
            } else {
                0
            }
        ];
        with_simd!(self.isa(), simd => for (index, target) in targets.enumerate() {
            let values = &rows[index * stride..][..depth];
            match (precision, operand) {
                (Precision::Int8, Operand::Left) => bytes::round(simd, values, offset, &mut scratch, target),
                (Precision::Int8, Operand::Right) => {
                    bytes::round(simd, values, 0, &mut scratch, target);
                    target[depth / 4 + 1] = bytes::correction(&target[..depth / 4], offset);
                }
                (Precision::Int16, _) => row::<_, true>(simd, values, target),
                _ => row::<_, false>(simd, values, target),
            }
        })
    }

    /// Narrows each column of a row-major matrix to 16 bits. Each slice comes with the stride of its rows.
    pub(crate) fn narrow_columns(
        self,
        [depth, columns]: [usize; 2],
        (source, from): (&[f32], usize),
        (target, to): (&mut [f32], usize),
    ) {
        let is_integer = self.precision() == Precision::Int16;
        let mut first = 0;
        with_simd!(self.isa(), simd => while first < columns {
            let (source, target) = ((&source[first..], from), (&mut target[first..], to));
            first += match (is_integer, first + GROUP <= columns) {
                (true, true) => group::<_, true, GROUP>(simd, depth, source, target),
                (true, false) => group::<_, true, 1>(simd, depth, source, target),
                (false, true) => group::<_, false, GROUP>(simd, depth, source, target),
                (false, false) => group::<_, false, 1>(simd, depth, source, target),
            };
        })
    }
}

#[inline(always)]
fn row<S: Simd, const INTEGER: bool>(simd: S, values: &[f32], target: &mut [f32]) {
    let (low, high) = values.split_at(values.len().div_ceil(2));
    let unit = match INTEGER {
        true => unit(squared_length(simd, values)),
        false => 1.0,
    };
    let scale = unit.recip();
    for ((target, &low), &high) in target.iter_mut().zip(low).zip(high) {
        *target = word::<S, INTEGER>(simd, [low, high], scale);
    }
    if let Some(&unpaired) = low.get(high.len()) {
        target[high.len()] = word::<S, INTEGER>(simd, [unpaired, 0.0], scale);
    }
    target[low.len()] = unit;
}

/// Narrows the first `WIDTH` columns, and returns `WIDTH`.
#[inline(always)]
fn group<S: Simd, const INTEGER: bool, const WIDTH: usize>(
    simd: S,
    depth: usize,
    (source, from): (&[f32], usize),
    (target, to): (&mut [f32], usize),
) -> usize {
    let half = depth.div_ceil(2);
    let mut units = [1.0; WIDTH];
    if INTEGER {
        let mut squares = [0.0; WIDTH];
        for k in 0..half {
            let [low, high] = pair_of_rows::<WIDTH>(source, from, depth, k);
            for lane in 0..WIDTH {
                squares[lane] += simd.fused(low[lane], low[lane], high[lane] * high[lane]);
            }
        }
        for lane in 0..WIDTH {
            units[lane] = unit(squares[lane]);
        }
    }
    let mut scales = units;
    for scale in &mut scales {
        *scale = scale.recip();
    }
    for k in 0..half {
        let [low, high] = pair_of_rows::<WIDTH>(source, from, depth, k);
        let words = &mut target[k * to..][..WIDTH];
        for lane in 0..WIDTH {
            words[lane] = word::<S, INTEGER>(simd, [low[lane], high[lane]], scales[lane]);
        }
    }
    target[half * to..][..WIDTH].copy_from_slice(&units);
    WIDTH
}

#[inline(always)]
fn pair_of_rows<const WIDTH: usize>(
    source: &[f32],
    stride: usize,
    depth: usize,
    k: usize,
) -> [[f32; WIDTH]; 2] {
    let (mut pair, other) = ([[0.0; WIDTH]; 2], depth.div_ceil(2) + k);
    pair[0].copy_from_slice(&source[k * stride..][..WIDTH]);
    if other < depth {
        pair[1].copy_from_slice(&source[other * stride..][..WIDTH]);
    }
    pair
}

/// NaN stays NaN, and so reaches the product.
#[inline(always)]
fn unit(squared_length: f32) -> f32 {
    // More than any square that underflowed, and enough that two units have a normal product.
    const FLOOR: f32 = 1e-28;
    (squared_length + FLOOR).sqrt() * (1.0 / i16::MAX as f32)
}

/// Rounds to the nearest, and ties to even.
#[inline(always)]
fn word<S: Simd, const INTEGER: bool>(simd: S, [low, high]: [f32; 2], scale: f32) -> f32 {
    let bits = |value: f32| match (INTEGER, value.to_bits()) {
        (true, _) => simd.fused(value, scale, ROUNDER).to_bits(),
        _ if value.is_nan() => f32::NAN.to_bits() >> 16,
        (_, bits) => bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16,
    };
    f32::from_bits(bits(low) & 0xffff | bits(high) << 16)
}
