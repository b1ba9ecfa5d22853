//! A column's centre and scale.

/// Welford's running mean and variance, which are exact for a constant column.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    pub count: f64,
    pub mean: f64,
    pub squares: f64,
    /// Whether a value may have been rounded, which a whole number up to 2^53 has not.
    is_inexact: bool,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        self.count += 1.0;
        self.is_inexact |= value != (value as i64) as f64 || value.abs() > 9e15;
        let step = value - self.mean;
        self.mean += step / self.count;
        self.squares += step * (value - self.mean);
    }

    /// The standard deviation, unless the column is constant up to rounding. Then the scale is small
    /// enough that another value stands out, and large enough that rounding to `f32` does not.
    pub fn scale(&self) -> f64 {
        let (deviation, size) = ((self.squares / self.count).sqrt(), self.mean.abs());
        let rounding = if self.is_inexact { 1e-12 * size } else { 0.0 };
        if deviation > rounding {
            deviation
        } else {
            constant_scale(size)
        }
    }
}

pub(super) fn constant_scale(size: f64) -> f64 {
    if size.is_normal() {
        (1e-3 * size.min(1.0)).max(1e-6 * size)
    } else {
        1e-3
    }
}
