//! Each column's centre and scale, unmoved by a few wild values such as a sensor's 999999.

use std::ops::RangeInclusive;

use rayon::prelude::*;

/// A value is wild if it lies this many times the width of the column's central 90% outside that.
/// For a Gaussian column that is about a hundred standard deviations.
const WILD_WIDTHS: f64 = 30.0;

/// For each of `len` columns of the row-major `sample`, the values that are not wild.
pub(super) fn tame_ranges(sample: &[f64], len: usize) -> Vec<RangeInclusive<f64>> {
    let ranges = (0..len).into_par_iter().map(|column| {
        let mut values: Vec<f64> = sample.iter().skip(column).step_by(len).copied().collect();
        values.sort_by(f64::total_cmp);
        let trimmed = values.len().div_ceil(20);
        match values.get(trimmed..values.len() - trimmed) {
            // A column that is mostly one value has no width to judge the others by.
            Some(&[low, .., high]) if high - low > 1e-9 * high.abs() => {
                low - WILD_WIDTHS * (high - low)..=high + WILD_WIDTHS * (high - low)
            }
            _ => f64::MIN..=f64::MAX,
        }
    });
    ranges.collect()
}

/// Welford's running mean and variance, which are exact for a constant column.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    count: f64,
    pub mean: f64,
    squares: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        self.count += 1.0;
        let step = value - self.mean;
        self.mean += step / self.count;
        self.squares += step * (value - self.mean);
    }

    /// The standard deviation, unless the column is constant up to rounding. Then the scale is small
    /// enough that another value stands out, and large enough that rounding to `f32` does not.
    pub fn scale(&self) -> f64 {
        let (deviation, size) = ((self.squares / self.count).sqrt(), self.mean.abs());
        if deviation > 1e-12 * size {
            deviation
        } else if size.is_normal() {
            (1e-3 * size.min(1.0)).max(1e-6 * size)
        } else {
            1e-3
        }
    }
}
