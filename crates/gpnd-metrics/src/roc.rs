//! Measures of the true-positive rate against the false-positive rate.

use crate::{Class, Ranking, Result, ranking::Outcome};

/// A point of the ROC curve, with novel as the positive class.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RocPoint {
    /// Samples with a higher score are flagged.
    pub threshold: f64,
    /// The share of normal samples flagged.
    pub false_positive_rate: f64,
    /// The share of novel samples flagged.
    pub true_positive_rate: f64,
}

/// [`Ranking::auroc`], for when no other measure is needed.
///
/// # Errors
/// Those of [`Ranking::new`].
pub fn auroc(scores: &[f64], is_novel: &[bool]) -> Result<f64> {
    Ok(Ranking::new(scores, is_novel)?.auroc())
}

impl Ranking {
    /// The area under the ROC curve: the chance that a novel sample scores above a normal one,
    /// with a tie counting half.
    pub fn auroc(&self) -> f64 {
        let doubled_wins: u128 = (self.operating_points.windows(2))
            .map(|step| {
                (step[1].novel - step[0].novel) as u128 * (step[0].normal + step[1].normal) as u128
            })
            .sum();
        let pairs = self.count(Class::Normal) as f64 * self.count(Class::Novel) as f64;
        doubled_wins as f64 / (2.0 * pairs)
    }

    /// The ROC curve from (0, 0) to (1, 1), with a point for each distinct score and a last one
    /// whose threshold is negative infinity.
    pub fn roc_curve(&self) -> Vec<RocPoint> {
        let point = |outcome: Outcome| RocPoint {
            threshold: outcome.threshold,
            false_positive_rate: outcome.false_positive_rate(),
            true_positive_rate: outcome.recall(),
        };
        self.sweep(Class::Novel).map(point).collect()
    }

    /// The share of novel samples accepted by the lowest threshold that accepts at least 95% of
    /// normal ones.
    ///
    /// Normal is the positive class here, as in Ranya Almohsen, "Learning Representations for
    /// Novelty and Anomaly Detection".
    pub fn fpr_at_95_tpr(&self) -> f64 {
        self.at_95_tpr().false_positive_rate()
    }

    /// `(1 - TPR) / 2 + FPR / 2` at the threshold of [`Self::fpr_at_95_tpr`], with the TPR that
    /// the threshold really reaches.
    pub fn detection_error(&self) -> f64 {
        let outcome = self.at_95_tpr();
        (1.0 - outcome.recall()).midpoint(outcome.false_positive_rate())
    }

    fn at_95_tpr(&self) -> Outcome {
        let normal = self.count(Class::Normal);
        // The ceiling of 95%, in integers so that rounding cannot move it.
        let needed = normal - normal / 20;
        let first = self
            .operating_points
            .partition_point(|point| point.normal < needed);
        self.outcome(self.operating_points[first], Class::Normal)
    }
}
