//! Measures of precision against recall.

use crate::{Class, Ranking, Result, error::require, ranking::Outcome};

/// A point of a precision-recall curve.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PrecisionRecallPoint {
    /// Samples with a higher score are predicted novel, and the rest normal.
    pub threshold: f64,
    /// The share of positive predictions that are right, or 1 if there are none.
    pub precision: f64,
    /// The share of positive samples found.
    pub recall: f64,
}

/// The highest F1 that any threshold reaches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BestF1 {
    /// The F1 measure.
    pub f1: f64,
    /// The highest score predicted normal, or negative infinity if all are predicted novel.
    pub threshold: f64,
}

impl Ranking {
    /// [`Self::average_precision`] with normal as the positive class.
    pub fn aupr_in(&self) -> f64 {
        self.average_precision(Class::Normal)
    }

    /// [`Self::average_precision`] with novel as the positive class.
    pub fn aupr_out(&self) -> f64 {
        self.average_precision(Class::Novel)
    }

    /// The sum over thresholds of precision times the gain in recall, without interpolation, as
    /// in scikit-learn's `average_precision_score`.
    pub fn average_precision(&self, positive: Class) -> f64 {
        let (mut total, mut found) = (0.0, 0);
        for outcome in self.sweep(positive) {
            total += outcome.precision() * (outcome.true_positives - found) as f64;
            found = outcome.true_positives;
        }
        total / self.count(positive) as f64
    }

    /// A point for each distinct threshold, from recall 0 and precision 1 to recall 1.
    pub fn precision_recall_curve(&self, positive: Class) -> Vec<PrecisionRecallPoint> {
        let point = |outcome: Outcome| PrecisionRecallPoint {
            threshold: outcome.threshold,
            precision: outcome.precision(),
            recall: outcome.recall(),
        };
        self.sweep(positive).map(point).collect()
    }

    /// `2 TP / (2 TP + FP + FN)` when samples with `score > threshold` are predicted novel.
    ///
    /// # Errors
    /// `threshold` is NaN.
    pub fn f1(&self, threshold: f64, positive: Class) -> Result<f64> {
        require(!threshold.is_nan(), "the threshold", threshold, "a number")?;
        let reached = self
            .operating_points
            .partition_point(|point| point.threshold <= threshold);
        Ok(self
            .outcome(self.operating_points[reached - 1], positive)
            .f1())
    }

    /// The best F1 over all thresholds. Of equally good ones, it takes the one that predicts the
    /// fewest samples positive.
    ///
    /// The threshold is tuned on these labels, so the figure overstates F1 on new samples.
    pub fn best_f1(&self, positive: Class) -> BestF1 {
        // Predicting every sample positive always beats this start.
        let mut best = BestF1 {
            f1: 0.0,
            threshold: f64::NEG_INFINITY,
        };
        for outcome in self.sweep(positive) {
            if outcome.f1() > best.f1 {
                best = BestF1 {
                    f1: outcome.f1(),
                    threshold: outcome.threshold,
                };
            }
        }
        best
    }
}
