//! Sums and maxima of a row, in several vectors so that no step waits for the one before.

use super::simd::{MOST_LANES, Simd};

const VECTORS: usize = 4;

#[inline(always)]
pub(crate) fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (sums, rest) = fold(simd, values, 0.0, S::add, S::add);
    rest.iter().fold(simd.sum_of_lanes(sums), |sum, x| sum + x)
}

#[inline(always)]
pub(crate) fn squared_length<S: Simd>(simd: S, values: &[f32]) -> f32 {
    #[inline(always)]
    fn add_square<S: Simd>(simd: S, sum: S::Vector, x: S::Vector) -> S::Vector {
        simd.mul_add(x, x, sum)
    }
    let (sums, rest) = fold(simd, values, 0.0, add_square, S::add);
    (rest.iter()).fold(simd.sum_of_lanes(sums), |sum, x| sum + x * x)
}

/// It may or may not pass over a NaN.
#[inline(always)]
pub(crate) fn largest<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (most, rest) = fold(simd, values, f32::NEG_INFINITY, S::max, S::max);
    let mut lanes = [f32::NEG_INFINITY; MOST_LANES];
    simd.store(&mut lanes, 0, most);
    let all = lanes[..S::LANES].iter().chain(rest);
    all.fold(f32::NEG_INFINITY, |a, &b| if a > b { a } else { b })
}

/// Also gives the values that fill no vector.
#[inline(always)]
fn fold<S: Simd>(
    simd: S,
    values: &[f32],
    start: f32,
    step: impl Fn(S, S::Vector, S::Vector) -> S::Vector,
    join: impl Fn(S, S::Vector, S::Vector) -> S::Vector,
) -> (S::Vector, &[f32]) {
    let mut parts = [simd.splat(start); VECTORS];
    let mut groups = values.chunks_exact(VECTORS * S::LANES);
    for group in &mut groups {
        for (index, part) in parts.iter_mut().enumerate() {
            *part = step(simd, *part, simd.load(group, index * S::LANES));
        }
    }
    let [a, b, c, d] = parts;
    let mut whole = join(simd, join(simd, a, b), join(simd, c, d));
    let mut vectors = groups.remainder().chunks_exact(S::LANES);
    for vector in &mut vectors {
        whole = step(simd, whole, simd.load(vector, 0));
    }
    (whole, vectors.remainder())
}
