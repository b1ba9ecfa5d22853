//! The exponential, in branch-free arithmetic that vectorises.

use super::ROUNDER;
use super::simd::Simd;

/// `e^x` for `x <= 0`, to about 2e-7, relative. It stops at `e^-40`, short of the subnormal
/// numbers, which are slow on many processors. NaN stays NaN.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: f32) -> f32 {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    let x = if x < -40.0 { -40.0 } else { x };
    let rounded = simd.fused(x, std::f32::consts::LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let r = simd.fused(power, -LN_2_LOW, simd.fused(power, -LN_2_HIGH, x));
    let taylor = [
        1.0,
        1.0,
        0.5,
        1.0 / 6.0,
        1.0 / 24.0,
        1.0 / 120.0,
        1.0 / 720.0,
    ];
    polynomial(simd, taylor, r) * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// `2^x` for `x <= 0`, to 1e-4, relative, in half the instructions. It stops at `2^-60`. NaN stays NaN.
#[inline(always)]
pub(crate) fn rough_exp2<S: Simd>(simd: S, x: f32) -> f32 {
    // A minimax fit from -1/2 to 1/2.
    const NEAR_ZERO: [f32; 4] = [0.999_928_07, 0.693_261_1, 0.242_611_2, 0.055_171_32];
    // Its low bits then hold the power's exponent field.
    const BIASED: f32 = ROUNDER + 127.0;
    let x = if x < -60.0 { -60.0 } else { x };
    let rounded = x + BIASED;
    polynomial(simd, NEAR_ZERO, x - (rounded - BIASED)) * f32::from_bits(rounded.to_bits() << 23)
}

/// The `coefficients` start with the constant.
#[inline(always)]
pub(crate) fn polynomial<S: Simd, const N: usize>(simd: S, coefficients: [f32; N], x: f32) -> f32 {
    let mut sum = coefficients[N - 1];
    for index in (0..N - 1).rev() {
        sum = simd.fused(sum, x, coefficients[index]);
    }
    sum
}
