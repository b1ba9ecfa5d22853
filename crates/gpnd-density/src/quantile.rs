//! Sample quantiles, which are always one of the values.

/// Which of `n` ascending values, counted from 0, is the quantile at a share `q`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    /// `round(q (n - 1))`.
    Nearest,
    /// `floor(q (n - 1))`.
    Lower,
    /// `floor(q n)`: the least that has more than the share at or below it.
    Covering,
}

/// The [nearest](Rank::Nearest) quantile of the values that are not NaN. It is NaN if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    quantile_by(Rank::Nearest, values, share)
}

/// As [`quantile`], by any rule for the `rank`.
///
/// ```
/// use gpnd_density::{Rank, quantile_by};
///
/// let rules = [Rank::Nearest, Rank::Lower, Rank::Covering];
/// assert_eq!(rules.map(|rank| quantile_by(rank, [4.0, 1.0, 3.0, 2.0], 0.8)), [3.0, 3.0, 4.0]);
/// ```
pub fn quantile_by(rank: Rank, values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
    let Some(last) = values.len().checked_sub(1) else {
        return f64::NAN;
    };
    let position = match rank {
        Rank::Nearest => (share * last as f64).round(),
        Rank::Lower => share * last as f64,
        Rank::Covering => share * values.len() as f64,
    };
    *values
        .select_nth_unstable_by((position as usize).min(last), f64::total_cmp)
        .1
}
