//! The logistic function and its cross-entropy, in branch-free arithmetic that vectorises.

use super::exp::exp;
use super::simd::{Isa, Simd, with_simd};

const LANES: usize = 16;

#[inline(always)]
fn decay<S: Simd>(simd: S, x: f32) -> f32 {
    exp(simd, -x.abs())
}

/// `ln(1 + x)` for `x` in `[0, 1]`, as `2 atanh(x / (2 + x))`.
#[inline(always)]
fn ln_1p(x: f32) -> f32 {
    let s = x / (2.0 + x);
    let q = s * s;
    let high = 1.0 / 7.0 + q * (1.0 / 9.0 + q * (1.0 / 11.0));
    2.0 * s * (1.0 + q * (1.0 / 3.0 + q * (0.2 + q * high)))
}

#[inline(always)]
fn logistic<S: Simd>(simd: S, x: f32) -> f32 {
    let decay = decay(simd, x);
    (if x > 0.0 { 1.0 } else { decay }) / (1.0 + decay)
}

pub(crate) fn sigmoid(isa: Isa, gain: f32, values: &mut [f32]) {
    with_simd!(isa, simd => {
        for value in values {
            *value = logistic(simd, gain * *value);
        }
    })
}

/// Returns the summed cross-entropy of `gain * logits`, and writes `factor` times its gradient.
pub(crate) fn cross_entropy(
    isa: Isa,
    logits: &[f32],
    targets: &[f32],
    [gain, factor]: [f32; 2],
    gradient: &mut [f32],
) -> f64 {
    const BLOCK: usize = 32 * LANES;
    let mut total = 0.0;
    let mut losses = [0.0; BLOCK];
    let blocks = logits
        .chunks(BLOCK)
        .zip(targets.chunks(BLOCK))
        .zip(gradient.chunks_mut(BLOCK));
    with_simd!(isa, simd => {
        for ((logits, targets), gradient) in blocks {
            cross_entropy_block(simd, logits, targets, [gain, factor], gradient, &mut losses);
            losses[logits.len()..].fill(0.0);
            let mut sums = [0.0; LANES];
            for losses in losses.as_chunks::<LANES>().0 {
                for (sum, loss) in sums.iter_mut().zip(losses) {
                    *sum += loss;
                }
            }
            total += f64::from(sums.iter().sum::<f32>());
        }
    });
    total
}

#[inline(always)]
fn cross_entropy_block<S: Simd>(
    simd: S,
    logits: &[f32],
    targets: &[f32],
    [gain, factor]: [f32; 2],
    gradient: &mut [f32],
    losses: &mut [f32],
) {
    for (((&x, target), gradient), loss) in logits.iter().zip(targets).zip(gradient).zip(losses) {
        let x = gain * x;
        *loss = (if x > 0.0 { x } else { 0.0 }) - x * target + ln_1p(decay(simd, x));
        *gradient = factor * gain * (logistic(simd, x) - target);
    }
}
