use std::f64::consts::SQRT_2;

use crate::{Result, error::require};

/// A two-sided confidence interval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// The Wilson score interval for a proportion, at a confidence `level` such as 0.95.
///
/// With `k` successes in `n` trials and `z` the normal quantile, its ends are
/// `(k + z^2 / 2 ± z sqrt(k (n - k) / n + z^2 / 4)) / (n + z^2)`.
///
/// # Errors
/// There are no trials, `successes` exceeds them, or `level` is outside (0, 1).
pub fn wilson_interval(successes: usize, trials: usize, level: f64) -> Result<Interval> {
    let (k, n) = (successes as f64, trials as f64);
    require(trials > 0, "the number of trials", n, "at least 1")?;
    require(
        successes <= trials,
        "the number of successes",
        k,
        "at most the number of trials",
    )?;
    require_level(level)?;
    let z = two_sided_normal_quantile(level);
    let centre = k + z * z / 2.0;
    let reach = z * (k * (n - k) / n + z * z / 4.0).sqrt();
    // Rounding must not leave an observed 0 or 1 outside the interval.
    Ok(Interval {
        low: ((centre - reach) / (n + z * z)).clamp(0.0, k / n),
        high: ((centre + reach) / (n + z * z)).clamp(k / n, 1.0),
    })
}

pub(crate) fn require_level(level: f64) -> Result<()> {
    require(
        level > 0.0 && level < 1.0,
        "the confidence level",
        level,
        "above 0 and below 1",
    )
}

/// The `z` with `P(|Z| <= z) = level`, by bisection. No `f64` below 1 needs more than 9.
fn two_sided_normal_quantile(level: f64) -> f64 {
    let (mut low, mut high) = (0.0_f64, 9.0);
    for _ in 0..60 {
        let middle = low.midpoint(high);
        if libm::erfc(middle / SQRT_2) > 1.0 - level {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}
