use serde::{Deserialize, Serialize};

use crate::{Error, Result, check};

/// Split-conformal p-values from the scores of normal samples. A higher score is more novel.
///
/// If those samples and a new normal one are exchangeable, and the scoring rule did not depend
/// on them, then `P(p_value <= rate) <= rate`, on average over calibration sets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Calibration {
    scores: Vec<f64>,
}

#[derive(Deserialize)]
struct Stored {
    scores: Vec<f64>,
}

impl TryFrom<Stored> for Calibration {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        Self::new(stored.scores)
    }
}

impl Calibration {
    /// Keeps `scores`, given in any order.
    ///
    /// # Errors
    /// There are none, or one is not finite.
    pub fn new(mut scores: Vec<f64>) -> Result<Self> {
        check::at_least("calibration scores", scores.len(), 1)?;
        check::finite("calibration scores", &scores)?;
        scores.sort_unstable_by(f64::total_cmp);
        Ok(Self { scores })
    }

    /// `(1 + number of calibration scores >= score) / (n + 1)`, or NaN if `score` is NaN.
    pub fn p_value(&self, score: f64) -> f64 {
        if score.is_nan() {
            return f64::NAN;
        }
        let below = self.scores.partition_point(|&other| other < score);
        p_value(self.len() - below, self.len())
    }

    /// The threshold for which `score > threshold` exactly when `p_value(score) <= rate`.
    ///
    /// # Errors
    /// `rate` is outside (0, 1), or there are fewer scores than [`Self::samples_needed`].
    pub fn threshold(&self, rate: f64) -> Result<f64> {
        let (needed, found) = (Self::samples_needed(rate)?, self.len());
        if found < needed {
            return Err(Error::RateTooSmall {
                rate,
                needed,
                found,
            });
        }
        let below = least_count(found, |below| p_value(found - below, found) <= rate);
        Ok(self.scores[below - 1])
    }

    /// The fewest calibration samples that can raise an alarm at `rate`: the least `n` with
    /// `1 / (n + 1) <= rate`, such as 19 for 0.05. Saturates at `usize::MAX`.
    ///
    /// # Errors
    /// `rate` is NaN or outside (0, 1).
    pub fn samples_needed(rate: f64) -> Result<usize> {
        if !(rate > 0.0 && rate < 1.0) {
            return Err(Error::InvalidRate { rate });
        }
        Ok(least_count(usize::MAX, |count| p_value(0, count) <= rate))
    }

    /// The number of calibration scores, at least one.
    #[expect(clippy::len_without_is_empty, reason = "a calibration is never empty")]
    pub fn len(&self) -> usize {
        self.scores.len()
    }

    /// The calibration scores, in ascending order.
    pub fn scores(&self) -> &[f64] {
        &self.scores
    }
}

fn p_value(at_least_as_high: usize, count: usize) -> f64 {
    (at_least_as_high as f64 + 1.0) / (count as f64 + 1.0)
}

/// The least count in `1..=max` that is `enough`, or else `max`.
///
/// Searching over the p-value's own formula agrees with it to the last bit, where a closed form
/// can round the other way.
fn least_count(max: usize, enough: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (1, max);
    while low < high {
        let middle = low.midpoint(high);
        if enough(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}
