//! Conformal p-values.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Scores};

/// More scores than this for each group would add little to a p-value's precision.
const MOST_PER_GROUP: usize = 16;

/// Split-conformal p-values from the scores of normal samples. A higher score is more novel.
///
/// If those samples and a new normal one are exchangeable, and the scoring rule did not depend
/// on them, then `P(p_value <= rate) <= rate`, on average over calibration sets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Calibration {
    scores: Vec<f64>,
    per_group: usize,
}

#[derive(Deserialize)]
struct Stored {
    scores: Vec<f64>,
    per_group: Option<usize>,
}

impl TryFrom<Stored> for Calibration {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        Self::from_parts(stored.scores, stored.per_group.unwrap_or(1))
    }
}

impl Calibration {
    /// Keeps the `scores` of independent samples, given in any order.
    ///
    /// # Errors
    /// There are none, or one is not finite.
    pub fn new(scores: Vec<f64>) -> Result<Self> {
        Self::from_parts(scores, 1)
    }

    /// For samples that come in independent groups, such as the frames of each part. A group counts
    /// once, and shares that weight among its members. The rate then holds for a member of a new
    /// group: see Lee, Barber and Willett, "Distribution-free inference with hierarchical data".
    ///
    /// ```
    /// use gpnd_calibrate::Calibration;
    ///
    /// let calibration = Calibration::from_groups(&[vec![1.0], vec![2.0], vec![3.0, 3.0, 5.0, 5.0]])?;
    /// // The new sample, and half of the last group, of four groups in all.
    /// assert_eq!(calibration.p_value(4.0), 1.5 / 4.0);
    /// # Ok::<(), gpnd_calibrate::Error>(())
    /// ```
    ///
    /// It keeps up to 16 quantiles for each group, which rounds p-values up.
    ///
    /// # Errors
    /// There is no group, one is empty, or a score is not finite.
    pub fn from_groups(groups: &[Vec<f64>]) -> Result<Self> {
        let mut weighted = Vec::new();
        for group in groups {
            check_scores(group)?;
            weighted.extend(group.iter().map(|&score| (score, 1.0 / group.len() as f64)));
        }
        weighted.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let per_group = (weighted.len().div_ceil(groups.len().max(1))).clamp(1, MOST_PER_GROUP);
        let (mut scores, mut weight_so_far) = (Vec::new(), 0.0);
        for (score, weight) in weighted {
            weight_so_far += weight * per_group as f64;
            // Less a little, for the rounding in that sum.
            let count = (weight_so_far * (1.0 - 1e-9)).ceil() as usize;
            scores.resize(count.min(groups.len() * per_group), score);
        }
        Self::from_parts(scores, per_group)
    }

    /// As [`Self::from_groups`], for `groups` of samples' indices.
    ///
    /// # Errors
    /// Also if a member has no score.
    pub fn from_scores(groups: &[Vec<usize>], scores: &Scores) -> Result<Self> {
        let score = |index| scores.get(index).copied().unwrap_or(f64::NAN);
        let groups = groups.iter().map(|group| group.iter().map(score).collect());
        Self::from_groups(&groups.collect::<Vec<_>>())
    }

    /// Counts so many `outliers`, which were left out, as if each had the highest score. Rare but normal samples
    /// will come again, and so must count toward the `rate`. Once they would take half of its alarms they are likelier faults, and
    /// count less and less, so that they never set the threshold.
    #[must_use]
    pub fn counting_outliers(mut self, outliers: usize, rate: f64) -> Self {
        let alarms = (rate * (self.len() + outliers + 1) as f64) as usize;
        let most = alarms.saturating_sub(outliers);
        let highest = self.scores[self.scores.len() - 1];
        self.scores.resize(
            self.scores.len() + outliers.min(most) * self.per_group,
            highest,
        );
        self
    }

    /// The same scores, of which only one in each `memory` counts as independent.
    #[must_use]
    pub fn with_memory(&self, memory: usize) -> Self {
        let per_group = (self.per_group * memory).clamp(1, self.scores.len());
        Self {
            scores: self.scores[self.scores.len() % per_group..].to_vec(),
            per_group,
        }
    }

    /// Takes back what [`Self::scores`] and [`Self::scores_per_group`] gave.
    ///
    /// # Errors
    /// There are no scores, one is not finite, or they do not make whole groups.
    pub fn from_parts(mut scores: Vec<f64>, per_group: usize) -> Result<Self> {
        check_scores(&scores)?;
        Error::unless(
            scores.len().is_multiple_of(per_group),
            "calibration scores must make whole groups",
        )?;
        scores.sort_unstable_by(f64::total_cmp);
        Ok(Self { scores, per_group })
    }

    /// `(1 + number of calibration samples that score at least this) / (n + 1)`, where a group is
    /// one sample. It is NaN if `score` is NaN.
    pub fn p_value(&self, score: f64) -> f64 {
        if score.is_nan() {
            return f64::NAN;
        }
        self.p_value_above(self.scores.partition_point(|&other| other < score))
    }

    /// The threshold for which `score > threshold` exactly when `p_value(score) <= rate`.
    ///
    /// # Errors
    /// `rate` is outside (0, 1), or there are fewer samples than [`Self::samples_needed`].
    pub fn threshold(&self, rate: f64) -> Result<f64> {
        let (needed, found) = (Self::samples_needed(rate)?, self.len());
        if found < needed {
            return Err(Error::RateTooSmall {
                rate,
                needed,
                found,
            });
        }
        let below = least_count(self.scores.len(), |below| self.p_value_above(below) <= rate);
        Ok(self.scores[below - 1])
    }

    /// Whether most of these other `scores` are beyond its [fence](Self::fence).
    pub fn is_far_below<'a>(&self, scores: impl IntoIterator<Item = &'a f64>) -> bool {
        let fence = self.fence();
        scores
            .into_iter()
            .map(|&score| if score > fence { 1 } else { -1 })
            .sum::<i64>()
            > 0
    }

    /// The score beyond which a new sample would be an [outlier](crate::outlier_fence) among these.
    pub fn fence(&self) -> f64 {
        crate::outliers::fence_of(&self.scores)
    }

    /// The least p-value, and so the least rate that it has a threshold for.
    pub fn least_rate(&self) -> f64 {
        self.p_value_above(self.scores.len())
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
        Ok(least_count(usize::MAX, |count| {
            1.0 / (count as f64 + 1.0) <= rate
        }))
    }

    /// The number of independent samples or groups, at least one.
    #[expect(clippy::len_without_is_empty, reason = "a calibration is never empty")]
    pub fn len(&self) -> usize {
        self.scores.len() / self.per_group
    }

    /// The calibration scores, in ascending order and of equal weight.
    pub fn scores(&self) -> &[f64] {
        &self.scores
    }

    /// How many of those weigh as much as one group. It is 1 for independent samples.
    pub fn scores_per_group(&self) -> usize {
        self.per_group
    }

    fn p_value_above(&self, below: usize) -> f64 {
        let with_new_sample = self.scores.len() + self.per_group;
        (with_new_sample - below) as f64 / with_new_sample as f64
    }
}

fn check_scores(scores: &[f64]) -> Result<()> {
    let are_valid = !scores.is_empty() && scores.iter().all(|score| score.is_finite());
    Error::unless(
        are_valid,
        "calibration scores must be finite, and at least one",
    )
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
