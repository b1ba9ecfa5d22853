//! Sets the false-alarm rate, in a fit and on other data.

use crate::config::USUAL_RATE;
use crate::detector::{Findings, ThresholdRule};
use crate::normal::Normal;
use crate::record::Record;
use crate::{Decision, Detector, Error, Note, Result, brightness};
use gpnd_calibrate::{Calibration, score_at};
use gpnd_data::Dataset;

impl Detector {
    /// The same model and scores, with p-values and a threshold for `rate` from other normal
    /// samples. As in a fit, marked faults and gross outliers are left out, and near-duplicates count
    /// once. Samples that the model was trained on are left out too, since they score too low. [`Self::notes`] tells of each.
    ///
    /// # Errors
    /// If over a quarter of the samples are training samples, many cannot be read, one is of a class that the model
    /// does not know, or there are too few for `rate`.
    pub fn calibrate(&self, normal: &Dataset, rate: f64) -> Result<Self> {
        self.calibrate_at(normal, Some(rate))
    }

    /// As [`Self::calibrate`], at the model's own rate if that was named. Otherwise it is the default
    /// rate, or the least that the samples can keep, as in a fit.
    ///
    /// # Errors
    /// As [`Self::calibrate`].
    pub fn recalibrate(&self, normal: &Dataset) -> Result<Self> {
        match self.rule {
            ThresholdRule::FalseAlarmRate(rate) => self.calibrate_at(normal, Some(rate)),
            _ => self.calibrate_at(normal, None),
        }
    }

    fn calibrate_at(&self, normal: &Dataset, given_rate: Option<f64>) -> Result<Self> {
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
        let rate = choose_rate(given_rate, normal.samples(), normal.groups.len(), notes)?;
        let scores = score_at(
            &*self.model,
            preprocessing,
            normal.samples(),
            normal.groups.concat(),
        )?;
        let calibration = Calibration::from_scores(&normal.groups, &scores)?;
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
        )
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
