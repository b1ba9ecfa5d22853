//! Per-channel work on channels-last values: normalisation, bias, activation and their gradients.
//!
//! Coefficients are repeated into a *period* of many pixels, so that the loops fill whole vectors
//! at any channel count.

use super::part_len;
use super::simd::{Isa, with_simd};
use rayon::prelude::*;

/// Periods summed in `f32` before the sums move to `f64`.
const PERIODS_PER_SUM: usize = 64;

fn period(channels: usize) -> usize {
    const SHORTEST: usize = 256;
    match channels {
        SHORTEST.. => channels,
        _ => {
            let whole_vectors = channels << 4u32.saturating_sub(channels.trailing_zeros());
            SHORTEST.next_multiple_of(whole_vectors)
        }
    }
}

fn repeated(coefficients: &[f32]) -> Vec<f32> {
    coefficients.repeat(period(coefficients.len()) / coefficients.len())
}

/// `leaky(scale * x + shift)`, per channel.
pub(crate) struct Affine {
    isa: Isa,
    scale: Vec<f32>,
    shift: Vec<f32>,
    slope: f32,
}

impl Affine {
    pub(crate) fn new(isa: Isa, scale: &[f32], shift: &[f32], slope: f32) -> Self {
        Self {
            isa,
            scale: repeated(scale),
            shift: repeated(shift),
            slope,
        }
    }

    /// With a scale of one.
    pub(crate) fn bias(isa: Isa, bias: &[f32], slope: f32) -> Self {
        Self::new(isa, &vec![1.0; bias.len()], bias, slope)
    }

    /// In place, on this thread.
    pub(crate) fn apply(&self, values: &mut [f32]) {
        with_simd!(self.isa, {
            for values in values.chunks_mut(self.scale.len()) {
                affine_in_place(values, &self.scale, &self.shift, self.slope);
            }
        })
    }

    /// From `source` to `target`, on all threads.
    pub(crate) fn map(&self, source: &[f32], target: &mut [f32]) {
        let period = self.scale.len();
        let part = part_len(source.len(), period);
        target
            .par_chunks_mut(part)
            .zip(source.par_chunks(part))
            .for_each(|(target, source)| {
                with_simd!(self.isa, {
                    for (target, source) in target.chunks_mut(period).zip(source.chunks(period)) {
                        affine(source, &self.scale, &self.shift, self.slope, target);
                    }
                })
            });
    }
}

#[inline(always)]
fn leaky(value: f32, sign: f32, slope: f32) -> f32 {
    if sign > 0.0 { value } else { slope * value }
}

#[inline(always)]
fn affine_in_place(values: &mut [f32], scale: &[f32], shift: &[f32], slope: f32) {
    for ((value, scale), shift) in values.iter_mut().zip(scale).zip(shift) {
        let linear = scale * *value + shift;
        *value = leaky(linear, linear, slope);
    }
}

#[inline(always)]
fn affine(source: &[f32], scale: &[f32], shift: &[f32], slope: f32, target: &mut [f32]) {
    for (((target, value), scale), shift) in target.iter_mut().zip(source).zip(scale).zip(shift) {
        let linear = scale * value + shift;
        *target = leaky(linear, linear, slope);
    }
}

/// Two sums for each channel.
pub(crate) struct Sums {
    pub first: Vec<f64>,
    pub second: Vec<f64>,
}

impl Sums {
    fn zero(channels: usize) -> Self {
        Self {
            first: vec![0.0; channels],
            second: vec![0.0; channels],
        }
    }

    /// Runs `add(period index, first, second)` over `periods` periods.
    #[inline(always)]
    fn over(
        channels: usize,
        periods: usize,
        mut add: impl FnMut(usize, &mut [f32], &mut [f32]),
    ) -> Self {
        let mut sums = Self::zero(channels);
        let mut partial = vec![0.0; 2 * period(channels)];
        let (first, second) = partial.split_at_mut(period(channels));
        for index in 0..periods {
            add(index, first, second);
            if (index + 1) % PERIODS_PER_SUM == 0 || index + 1 == periods {
                drain(first, &mut sums.first);
                drain(second, &mut sums.second);
            }
        }
        sums
    }

    /// Adds in the parts' order, so that the sum does not depend on which thread finished first.
    fn total(channels: usize, parts: impl IndexedParallelIterator<Item = Self>) -> Self {
        let mut total = Self::zero(channels);
        for part in parts.collect::<Vec<_>>() {
            for channel in 0..channels {
                total.first[channel] += part.first[channel];
                total.second[channel] += part.second[channel];
            }
        }
        total
    }
}

#[inline(always)]
fn drain(partial: &mut [f32], sums: &mut [f64]) {
    for pixel in partial.chunks(sums.len()) {
        for (sum, &value) in sums.iter_mut().zip(pixel) {
            *sum += f64::from(value);
        }
    }
    partial.fill(0.0);
}

/// Each channel's sums of `values - origin` and of its square.
fn powers(isa: Isa, values: &[f32], origin: &[f32]) -> Sums {
    let channels = origin.len();
    let origin = repeated(origin);
    let period = origin.len();
    let parts = values
        .par_chunks(part_len(values.len(), period))
        .map(|values| {
            with_simd!(isa, {
                Sums::over(
                    channels,
                    values.len().div_ceil(period),
                    #[inline(always)]
                    |index, first, second| {
                        add_powers(&values[index * period..], &origin, first, second)
                    },
                )
            })
        });
    Sums::total(channels, parts)
}

pub(crate) fn sum_channels(isa: Isa, values: &[f32], channels: usize) -> Vec<f32> {
    powers(isa, values, &vec![0.0; channels])
        .first
        .iter()
        .map(|&sum| sum as f32)
        .collect()
}

/// Each channel's mean and (biased) variance.
pub(crate) fn moments(isa: Isa, values: &[f32], channels: usize) -> (Vec<f32>, Vec<f32>) {
    // Measuring from the first pixel keeps a large mean from swallowing the variance.
    let origin = &values[..channels];
    let sums = powers(isa, values, origin);
    let count = (values.len() / channels) as f64;
    let moments = (0..channels).map(|channel| {
        let offset = sums.first[channel] / count;
        let variance = sums.second[channel] / count - offset * offset;
        (origin[channel] + offset as f32, variance.abs() as f32)
    });
    moments.unzip()
}

#[inline(always)]
fn add_powers(values: &[f32], origin: &[f32], first: &mut [f32], second: &mut [f32]) {
    for (((value, origin), first), second) in values.iter().zip(origin).zip(first).zip(second) {
        let offset = value - origin;
        *first += offset;
        *second += offset * offset;
    }
}

/// Multiplies `values` by the activation's derivative at `outputs`. Returns, per channel, the sums
/// of the result and of the result times `inputs - mean`.
pub(crate) fn gate(
    isa: Isa,
    values: &mut [f32],
    (outputs, slope): (&[f32], f32),
    (inputs, mean): (&[f32], &[f32]),
) -> Sums {
    let channels = mean.len();
    let mean = repeated(mean);
    let period = mean.len();
    let part = part_len(values.len(), period);
    let parts = values
        .par_chunks_mut(part)
        .enumerate()
        .map(|(index, values)| {
            let (outputs, inputs) = (&outputs[index * part..], &inputs[index * part..]);
            with_simd!(isa, {
                Sums::over(
                    channels,
                    values.len().div_ceil(period),
                    #[inline(always)]
                    |index, first, second| {
                        let at = index * period;
                        gate_period(
                            &mut values[at..],
                            &outputs[at..],
                            slope,
                            &inputs[at..],
                            &mean,
                            first,
                            second,
                        )
                    },
                )
            })
        });
    Sums::total(channels, parts)
}

#[inline(always)]
fn gate_period(
    values: &mut [f32],
    outputs: &[f32],
    slope: f32,
    inputs: &[f32],
    mean: &[f32],
    first: &mut [f32],
    second: &mut [f32],
) {
    let centred = inputs.iter().zip(mean).map(|(input, mean)| input - mean);
    let sums = first.iter_mut().zip(second);
    for (((value, &output), centred), (first, second)) in
        values.iter_mut().zip(outputs).zip(centred).zip(sums)
    {
        let gated = leaky(*value, output, slope);
        *value = gated;
        *first += gated;
        *second += gated * centred;
    }
}

/// `values = a * values + b * others + c`, with `[a, b, c]` per channel.
pub(crate) fn combine(isa: Isa, values: &mut [f32], others: &[f32], coefficients: [&[f32]; 3]) {
    let [a, b, c] = coefficients.map(repeated);
    let part = part_len(values.len(), a.len());
    values
        .par_chunks_mut(part)
        .zip(others.par_chunks(part))
        .for_each(|(values, others)| {
            with_simd!(isa, {
                for (values, others) in values.chunks_mut(a.len()).zip(others.chunks(a.len())) {
                    combine_period(values, others, &a, &b, &c);
                }
            })
        });
}

#[inline(always)]
fn combine_period(values: &mut [f32], others: &[f32], a: &[f32], b: &[f32], c: &[f32]) {
    for ((value, other), ((a, b), c)) in values.iter_mut().zip(others).zip(a.iter().zip(b).zip(c)) {
        *value = a * *value + b * other + c;
    }
}
