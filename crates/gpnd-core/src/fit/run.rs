//! Carries out a plan: learns, and calibrates.

use crate::detector::{Findings, ThresholdRule};
use crate::job::Job;
use crate::models::Learn;
use crate::normal::Normal;
use crate::record::Record;
use crate::{Detector, Note, Plan, Result, brightness};
use gpnd_calibrate::{Calibration, Fingerprints, Fitted, Scores, score_at};
use gpnd_metrics::{Class, Ranking};
use std::fmt;

/// A fit that has its [`Plan`], and has yet to learn. [`Fit::prepare`](crate::Fit::prepare) gives it.
#[must_use = "nothing is learned until `run`"]
pub struct PreparedFit<'a> {
    pub(super) plan: Plan,
    pub(super) job: Job<'a>,
    pub(super) learn: Learn<'a>,
    pub(super) uses_checkpoint: bool,
    pub(super) normal: Normal,
    /// The index of each screened sample in the user's data.
    pub(super) source_rows: Vec<usize>,
    /// The user's own calibration data.
    pub(super) given: Option<Normal>,
    pub(super) fingerprints: Fingerprints,
}

impl PreparedFit<'_> {
    /// What it has decided.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// What it has found in the data. [`Detector::notes`] will begin with these.
    pub fn notes(&self) -> &[Note] {
        &self.job.notes
    }

    /// Whether the model writes the [checkpoint](crate::Fit::checkpoint), if one was asked for.
    pub fn uses_checkpoint(&self) -> bool {
        self.uses_checkpoint
    }

    /// Learns and calibrates.
    ///
    /// # Errors
    /// As [`Fit::run`](crate::Fit::run).
    pub fn run(self) -> Result<Detector> {
        let mut job = self.job;
        let Fitted {
            model,
            preprocessing,
            held_out,
        } = (self.learn)(&mut job)?;
        let score = |samples, indices| score_at(&*model, &preprocessing, samples, indices);
        let calibrating = self.given.as_ref().unwrap_or(&self.normal);
        let groups = self
            .given
            .as_ref()
            .map_or(&job.split.calibration, |given| &given.groups);
        let calibration = if job.split.is_cross_fit && self.given.is_none() {
            Calibration::from_scores(groups, &held_out)?
        } else {
            Calibration::from_scores(groups, &score(calibrating.samples(), groups.concat())?)?
        };
        let rule = match (&self.plan.false_alarm_rate, &job.outliers) {
            (Some(rate), _) => ThresholdRule::from(rate),
            (None, Some(outliers)) => {
                best_f1(&held_out, &score(outliers, (0..outliers.len()).collect())?)?
            }
            (None, None) => unreachable!("a plan has a rate unless there are outliers"),
        };

        let mut out_of_fold_scores = Vec::new();
        if job.split.is_cross_fit && !self.normal.is_in_time() {
            out_of_fold_scores.extend(
                held_out
                    .into_iter()
                    .map(|(at, score)| (self.source_rows[at], score)),
            );
            out_of_fold_scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        let record = Record {
            plan: Some(self.plan),
            series: job.series,
            brightness: brightness::calibrate(&preprocessing, calibrating)?,
            preprocessing,
            classes: job.classes,
            summary: job.summary,
            fingerprints: Some(self.fingerprints),
        };
        let findings = Findings {
            notes: job.notes,
            out_of_fold_scores,
        };
        Detector::new(model, record, calibration, rule, findings)
    }
}

/// The threshold with the best F1 for the normal class, as in the dissertation.
fn best_f1(normal: &Scores, novel: &Scores) -> Result<ThresholdRule> {
    let scores: Vec<f64> = normal.values().chain(novel.values()).copied().collect();
    let is_novel: Vec<bool> = (0..scores.len()).map(|at| at >= normal.len()).collect();
    let best = Ranking::new(&scores, &is_novel)?.best_f1(Class::Normal);
    Ok(ThresholdRule::Threshold(best.threshold))
}

impl fmt::Debug for PreparedFit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PreparedFit").field(&self.plan).finish()
    }
}
