//! Sets the false-alarm rate, in a fit and on other data.

use crate::config::USUAL_RATE;
use crate::detector::{Findings, ThresholdRule};
use crate::normal::Normal;
use crate::record::Record;
use crate::{Decision, Detector, Error, Note, Result, brightness};
use gpnd_calibrate::{Calibration, Scores};
use gpnd_data::Dataset;

/// Detection limits that grow by more than this factor are taken for a fault in the calibration data.
const MANY_TIMES: f64 = 3.0;
/// The same if most of that data scores as outliers would, as with a speck on the lens.
const TIMES_IF_FAR: f64 = 1.5;

/// The options of [`Detector::calibrate_with`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Recalibration {
    /// By default the model's own if that was named, and otherwise as in a fit.
    pub false_alarm_rate: Option<f64>,
    /// Whether even samples that score far beyond the rest set the threshold.
    pub keep_outliers: bool,
    /// Whether to go ahead though the detection limits become many times as large.
    pub force: bool,
}

impl Detector {
    /// The same model and scores, with p-values and a threshold for `rate` from other normal
    /// samples. As in a fit, marked faults and outliers are left out, and near-duplicates count
    /// once. Samples that the model was trained on are left out too, since they score too low. [`Self::notes`] tells of each.
    ///
    /// # Errors
    /// If over a quarter of the samples are training samples, many cannot be read, one is of a class that the model
    /// does not know, or there are too few for `rate`. Also if the [detection limits](Self::detection_limits) would
    /// become over three times as large, or half as large again where most samples score as outliers would.
    pub fn calibrate(&self, normal: &Dataset, rate: f64) -> Result<Self> {
        self.calibrate_with(
            normal,
            Recalibration {
                false_alarm_rate: Some(rate),
                ..Recalibration::default()
            },
        )
    }

    /// As [`Self::calibrate`], at the model's own rate if that was named. Otherwise it is the default
    /// rate, or the least that the samples can keep, as in a fit.
    ///
    /// # Errors
    /// As [`Self::calibrate`].
    pub fn recalibrate(&self, normal: &Dataset) -> Result<Self> {
        self.calibrate_with(normal, Recalibration::default())
    }

    /// As [`Self::recalibrate`], with more say.
    ///
    /// # Errors
    /// As [`Self::calibrate`].
    pub fn calibrate_with(&self, normal: &Dataset, options: Recalibration) -> Result<Self> {
        let given_rate = match self.rule {
            ThresholdRule::FalseAlarmRate(own) => options.false_alarm_rate.or(Some(own)),
            _ => options.false_alarm_rate,
        };
        let new = match self.model() {
            Some(model) => {
                self.calibrated_on_log(model, normal, given_rate, options.keep_outliers)?
            }
            None => self.calibrated_on_samples(normal, given_rate, options.keep_outliers)?,
        };
        let limits = new
            .detection_limits()
            .zip(self.record.detection_limits.as_ref());
        let is_far = self.calibration.is_far_below(new.calibration.scores());
        let most = if is_far { TIMES_IF_FAR } else { MANY_TIMES };
        let is_blinder = limits.map_or(is_far, |(new, old)| {
            new.threshold > old.threshold && new.ratio_to(old) > most
        });
        if is_blinder && !options.force {
            return Err(Error::WouldGoBlind {
                origin: normal.origin().to_owned(),
                old: self.threshold(),
                new: new.threshold(),
            });
        }
        Ok(new.with_parent(self))
    }

    fn calibrated_on_samples(
        &self,
        normal: &Dataset,
        given_rate: Option<f64>,
        keep_outliers: bool,
    ) -> Result<Self> {
        let Record {
            series,
            preprocessing,
            classes,
            fingerprints,
            ..
        } = &*self.record;
        let mut findings = Findings::default();
        let notes = &mut findings.notes;
        let stretches = ample(given_rate.unwrap_or(USUAL_RATE))?;
        let mut normal = Normal::for_model(
            normal,
            series.as_ref(),
            Some(preprocessing),
            classes,
            stretches,
            notes,
        )?;
        if let Some(fingerprints) = fingerprints {
            normal.leave_out_known(fingerprints, notes)?;
        }
        // Too few samples should cost no scoring.
        choose_rate(
            given_rate,
            normal.samples(),
            normal.groups.len(),
            &mut Vec::new(),
        )?;
        let mut indices = normal.groups.concat();
        indices.sort_unstable();
        let verdicts = self.score(&normal.samples().select(&indices)?)?;
        let scores: Scores = indices
            .into_iter()
            .zip(verdicts.iter().map(|verdict| verdict.score))
            .collect();
        let all_groups = normal.groups.len();
        if !keep_outliers && classes.is_empty() {
            normal.leave_out_outliers(&Normal::outliers(&scores, &scores), notes);
        }
        let rate = choose_rate(given_rate, normal.samples(), normal.groups.len(), notes)?;
        normal.note_if_few_decide(&normal.groups, &scores, rate.value, notes);

        let calibration = Calibration::from_scores(&normal.groups, &scores)?
            .counting_outliers(all_groups - normal.groups.len(), rate.value);
        let record = Record {
            brightness: brightness::calibrate(preprocessing, &normal)?,
            ..Record::clone(&self.record)
        };
        Self::new(
            self.model.clone(),
            record,
            calibration,
            (&rate).into(),
            findings,
        )?
        .with_detection_limits(normal.samples(), normal.groups.concat())
    }
}

/// The rate for so many independent `groups` of the `samples`. One that was `given` and that they cannot
/// keep is an error, but the default gives way.
pub(crate) fn choose_rate(
    given: Option<f64>,
    samples: &Dataset,
    groups: usize,
    notes: &mut Vec<Note>,
) -> Result<Decision<f64>> {
    let needed = Calibration::samples_needed(given.unwrap_or(USUAL_RATE))?;
    match given {
        Some(rate) if groups >= needed => Ok(Decision::given(rate)),
        Some(rate) => Err(Error::TooFewSamples {
            origin: samples.origin().to_owned(),
            rate,
            needed,
            found: groups,
        }),
        None if groups >= needed => Ok(Decision::inferred(USUAL_RATE, "the default")),
        None => {
            let least = 1.0 / (groups + 1) as f64;
            notes.push(Note::RateRaised {
                percent: 100.0 * least,
                samples: groups,
            });
            Ok(Decision::inferred(
                least,
                "the least that the samples can keep",
            ))
        }
    }
}

/// With twice the samples that the `rate` needs, no single one sets the threshold.
pub(crate) fn ample(rate: f64) -> Result<usize> {
    let needed = Calibration::samples_needed(rate)?;
    Ok(needed.saturating_mul(2).saturating_add(1))
}
