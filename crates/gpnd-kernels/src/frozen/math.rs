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
