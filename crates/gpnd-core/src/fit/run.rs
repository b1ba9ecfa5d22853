//! Carries out a plan: learns, and calibrates.

use crate::detector::{Findings, MOST_SUSPECTS, ThresholdRule};
use crate::job::Job;
use crate::models::{Learn, SharedModel};
use crate::normal::Normal;
use crate::recalibrate::choose_rate;
use crate::record::Record;
use crate::{Detector, Division, Error, Note, Plan, Result, brightness};
use gpnd_calibrate::{
    Calibration, Envelope, Fingerprints, Fitted, Scores, Split, are_tail, score_at, valley_below,
};
use gpnd_metrics::{Class, Ranking};
use rand::{SeedableRng, rngs::ChaCha8Rng};
use std::ops::ControlFlow;
use std::{fmt, mem};

/// Outliers hide others like them, which show once the worst are gone. So a fit on this many samples looks
/// twice. Among fewer, a second look would mostly find the tail of the normal ones.
const FEWEST_TO_LOOK_TWICE: usize = 200;

/// A fit that has its [`Plan`], and has yet to learn. [`Fit::prepare`](crate::Fit::prepare) gives it.
#[must_use = "nothing is learned until `run`"]
pub struct PreparedFit<'a> {
    plan: Plan,
    notes: Vec<Note>,
    uses_checkpoint: bool,
    run: Box<dyn FnOnce() -> Result<Detector> + 'a>,
}

/// A fit on independent samples or groups.
pub(super) struct Planned<'a> {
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

impl<'a> PreparedFit<'a> {
    pub(super) fn new(
        plan: Plan,
        notes: Vec<Note>,
        uses_checkpoint: bool,
        run: impl FnOnce() -> Result<Detector> + 'a,
    ) -> Self {
        Self {
            plan,
            notes,
            uses_checkpoint,
            run: Box::new(run),
        }
    }

    /// What it has decided.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// What it has found in the data. [`Detector::notes`] will begin with these.
    pub fn notes(&self) -> &[Note] {
        &self.notes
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
        (self.run)()
    }
}

impl Planned<'_> {
    pub(super) fn run(mut self) -> Result<Detector> {
        let planned_groups = self
            .given
            .as_ref()
            .map_or(&self.job.split.calibration, |given| &given.groups)
            .len();
        let (
            Fitted {
                model,
                preprocessing,
                held_out,
            },
            scores,
            suspects,
        ) = self.learn_without_outliers()?;
        let score = |samples: &_, indices| score_at(&*model, &preprocessing, samples, indices);
        let seeks_outliers = self.job.config.seeks_outliers();
        let Self {
            mut plan,
            mut job,
            normal,
            mut given,
            source_rows,
            fingerprints,
            ..
        } = self;
        let scores = match &mut given {
            Some(given) => {
                let scores = score(given.samples(), given.groups.concat())?;
                if seeks_outliers {
                    let own = Calibration::new(held_out.values().copied().collect());
                    if own.is_ok_and(|own| own.is_far_below(scores.values())) {
                        return Err(Error::UnlikeTraining {
                            origin: given.samples().origin().to_owned(),
                        });
                    }
                    given.leave_out_outliers(&Normal::outliers(&scores, &scores), &mut job.notes);
                }
                scores
            }
            None => scores,
        };
        let calibrating = given.as_ref().unwrap_or(&normal);
        let groups = given
            .as_ref()
            .map_or(&job.split.calibration, |given| &given.groups);
        plan.split.value = Division::new(&job.split, groups);
        job.summary.samples = plan.split.value.samples;
        let rule = match &job.outliers {
            Some(outliers) => best_f1(
                held_out.values().copied(),
                score(outliers, (0..outliers.len()).collect())?.into_values(),
            )?,
            None => {
                // Without the outliers, the groups may be too few for the planned rate.
                let mut notes = Vec::new();
                let rate = choose_rate(
                    job.config.given_rate(),
                    calibrating.samples(),
                    groups.len(),
                    &mut notes,
                )?;
                if plan.false_alarm_rate.as_ref() != Some(&rate) {
                    job.notes.append(&mut notes);
                }
                calibrating.note_if_few_decide(groups, &scores, rate.value, &mut job.notes);
                ThresholdRule::from(&*plan.false_alarm_rate.insert(rate))
            }
        };

        let calibration = Calibration::from_scores(groups, &scores)?
            .counting_outliers(planned_groups - groups.len(), job.config.rate());
        let mut learned = normal.groups.concat();
        learned.sort_unstable();
        let threshold = rule.threshold(&calibration)?;
        let record = Record {
            plan: Some(plan),
            series: job.series,
            envelope: Envelope::fit(
                &normal.samples().select(&learned)?,
                &preprocessing,
                (&calibration, threshold),
                &job.config.given,
            )?,
            brightness: brightness::calibrate(&preprocessing, calibrating)?,
            preprocessing,
            classes: job.classes,
            summary: job.summary,
            fingerprints: Some(fingerprints),
            detection_limits: None,
            dependence: None,
        };
        let mut ranked = Vec::from_iter(
            suspects
                .into_iter()
                .map(|(at, score)| (source_rows[at], score)),
        );
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let findings = Findings {
            notes: job.notes,
            suspects: ranked.iter().take(MOST_SUSPECTS).copied().collect(),
            out_of_fold_scores: if job.split.is_cross_fit {
                ranked
            } else {
                Vec::new()
            },
        };
        Detector::new(model, record, calibration, rule, findings)?
            .with_detection_limits(calibrating.samples(), groups.concat())
    }

    /// Learns, and learns again while some samples score far beyond the rest. Also gives the last model's
    /// held-out scores, and a score of every sample.
    fn learn_without_outliers(&mut self) -> Result<(Fitted<SharedModel>, Scores, Scores)> {
        let (mut left_out, said) = (Vec::new(), self.job.notes.len());
        for round in 0.. {
            self.job.notes.truncate(said);
            let fitted = (self.learn)(&mut self.job)?;
            let (
                Job {
                    samples,
                    split,
                    config,
                    ..
                },
                mut held_out,
            ) = (&self.job, fitted.held_out.clone());
            let score = |indices| score_at(&*fitted.model, &fitted.preprocessing, samples, indices);
            if !split.is_cross_fit {
                held_out.extend(score(split.calibration.concat())?);
            }
            let mut scores = held_out.clone();
            scores.extend(score(
                split
                    .training
                    .iter()
                    .copied()
                    .filter(|index| !scores.contains_key(index))
                    .collect(),
            )?);

            let mut outliers = Normal::outliers(&held_out, &scores);
            let looks_twice = held_out.len() >= FEWEST_TO_LOOK_TWICE;
            let unmasks = looks_twice && !self.uses_checkpoint;
            let looks = 1 + usize::from(looks_twice && !unmasks);
            // Training networks again is only worth it for outliers that could move the threshold.
            let is_costly = self.uses_checkpoint && !split.is_cross_fit;
            let least = if is_costly {
                0.1 * config.rate() * scores.len() as f64
            } else {
                0.0
            };
            let is_worth_it =
                config.seeks_outliers() && round < looks && outliers.len() as f64 > least;
            if is_worth_it && unmasks {
                outliers.extend(self.unmask(&scores)?);
                outliers.sort_unstable();
                outliers.dedup();
            }
            let refits =
                is_worth_it && !are_tail(scores.values().copied().collect(), outliers.len());
            let Some(split) = refits.then(|| self.job.split.without(&outliers)).flatten() else {
                left_out.sort_unstable();
                scores.extend(score_at(
                    &*fitted.model,
                    &fitted.preprocessing,
                    &self.job.samples,
                    left_out.clone(),
                )?);
                self.normal
                    .leave_out_outliers(&left_out, &mut self.job.notes);
                if !left_out.is_empty() {
                    self.plan.samples.value -= left_out.len();
                    self.plan.samples.reason += &format!(", less {} outliers", left_out.len());
                }
                return Ok((fitted, held_out, scores));
            };
            left_out.extend(outliers);
            self.job.summary.samples = Division::new(&split, &split.calibration).samples;
            self.job.split = split.into();
            // It belongs to the first fit, from which an interrupted one goes on.
            self.job.options.checkpoint = None;
        }
        unreachable!("the rounds are limited")
    }

    /// Outliers vouch for others like them. So this judges the tenth with the highest `scores` by a model of the rest.
    fn unmask(&mut self, scores: &Scores) -> Result<Vec<usize>> {
        let high = gpnd_density::quantile(scores.values().copied(), 0.9);
        let suspects = Vec::from_iter(
            scores
                .iter()
                .filter(|(_, score)| **score > high)
                .map(|(&index, _)| index),
        );
        let Some(rest) = self.job.split.without(&suspects) else {
            return Ok(Vec::new());
        };
        let Fitted {
            model,
            preprocessing,
            held_out,
        } = self.learn_aside(rest)?;
        let scores = score_at(&*model, &preprocessing, &self.job.samples, suspects)?;
        let mut all = held_out;
        all.extend(scores);
        let mut outliers = Normal::outliers(&all, &all);
        // Without its own kind, a heavy tail scores higher too. But it leaves no valley.
        let valley = valley_below(all.values().copied().collect(), outliers.len());
        outliers.retain(|index| valley.is_some_and(|valley| all[index] > valley));
        Ok(outliers)
    }

    /// Changes neither the model nor what the observer sees.
    fn learn_aside(&mut self, split: Split) -> Result<Fitted<SharedModel>> {
        let rng = mem::replace(
            &mut self.job.rng,
            ChaCha8Rng::seed_from_u64(self.job.config.seed),
        );
        let split = mem::replace(&mut self.job.split, split.into());
        let observer = mem::replace(
            &mut self.job.options.observer,
            Box::new(|_| ControlFlow::Continue(())),
        );
        let fitted = (self.learn)(&mut self.job);
        (self.job.rng, self.job.split, self.job.options.observer) = (rng, split, observer);
        fitted
    }
}

/// The threshold with the best F1 for the normal class, as in the dissertation.
pub(super) fn best_f1(
    normal: impl Iterator<Item = f64>,
    novel: impl Iterator<Item = f64>,
) -> Result<ThresholdRule> {
    let (scores, is_novel): (Vec<f64>, Vec<bool>) = normal
        .map(|score| (score, false))
        .chain(novel.map(|score| (score, true)))
        .unzip();
    let best = Ranking::new(&scores, &is_novel)?.best_f1(Class::Normal);
    Ok(ThresholdRule::Threshold(best.threshold))
}

impl fmt::Debug for PreparedFit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PreparedFit").field(&self.plan).finish()
    }
}
