//! Activations, in branch-free arithmetic that vectorises.

use super::workspace::isa;
use crate::cpu::exp::{exp, polynomial};
use crate::cpu::simd::with_simd;

/// Replaces each `x` by `max(x, 0)`. NaN stays NaN.
pub fn relu(values: &mut [f32]) {
    with_simd!(isa(), {
        for value in values {
            *value = if *value < 0.0 { 0.0 } else { *value };
        }
    })
}

/// Replaces each `x` by `x P(X < x)` for a standard normal `X`, within 1e-6: the exact GELU, not
/// its `tanh` form.
pub fn gelu(values: &mut [f32]) {
    // Abramowitz and Stegun, formula 26.2.17, with the density's constant multiplied in.
    const TAIL: [f32; 5] = [
        0.127_414_8,
        -0.142_248_37,
        0.710_706_9,
        -0.726_576,
        0.530_702_7,
    ];
    with_simd!(isa(), simd => {
        for value in values {
            let x = *value;
            let t = simd.fused(0.231_641_9, x.abs(), 1.0).recip();
            let tail = t * polynomial(simd, TAIL, t) * exp(simd, -0.5 * x * x);
            *value = x * if x > 0.0 { 1.0 - tail } else { tail };
        }
    })
}

/// As [`gelu`], but within 3e-4 and three times as fast, for values that are rounded to bytes next.
pub fn rough_gelu(values: &mut [f32]) {
    // A minimax fit of `(P(X < x) - 1/2) / x` in `x^2`, which makes the probability 1 at `x = 4`.
    const CENTRE: [f32; 7] = [
        0.398_017_82,
        -0.064_711_86,
        0.008_822_14,
        -8.223_943e-4,
        4.867_738e-5,
        -1.629_398_4e-6,
        2.329_700_3e-8,
    ];
    with_simd!(isa(), simd => {
        for value in values {
            let x = if *value < -4.0 { -4.0 } else { *value };
            let near = if x > 4.0 { 4.0 } else { x };
            *value = x * simd.fused(near, polynomial(simd, CENTRE, near * near), 0.5);
        }
    })
}
