//! From the scores of normal samples to p-values.

use crate::detector::{Findings, ThresholdRule};
use crate::model::{Model, Scores};
use crate::normal::Normal;
use crate::{Config, Detector, Error, Result, brightness};
use gpnd_data::Dataset;
use gpnd_density::Calibration;

impl Detector {
    /// The same model and scores, with p-values and a threshold for `rate` from other normal
    /// samples. As in a fit, wild samples are left out and relatives count once. So are samples that
    /// the model was trained on left out, since they score too low. [`Self::notes`] tells of each.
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
        let usual = Config::default()
            .false_alarm_rate
            .max(self.calibration.least_rate());
        self.calibrate_at(
            normal,
            self.false_alarm_rate().filter(|&rate| rate != usual),
        )
    }

    fn calibrate_at(&self, normal: &Dataset, named_rate: Option<f64>) -> Result<Self> {
        let (model, mut notes) = (&*self.model, Vec::new());
        let rate = named_rate.unwrap_or(Config::default().false_alarm_rate);
        let mut normal = Normal::for_model(
            normal,
            model.series.as_ref(),
            Some(&model.preprocessing),
            &model.classes,
            ample(rate)?,
            &mut notes,
        )?;
        if let Some(fingerprints) = &model.fingerprints {
            normal.leave_out_known(fingerprints, &mut notes)?;
        }
        if let Some(rate) = named_rate {
            check_size(normal.samples(), normal.groups.len(), rate)?;
        }
        let scores = model.scores(normal.samples(), normal.groups.concat())?;
        let calibration = from_groups(&normal.groups, &scores)?;
        let rule = nearest_rate(&calibration, rate, &mut notes)?;
        let findings = Findings {
            notes,
            ..Findings::default()
        };
        let model = Model {
            brightness: brightness::calibrate(&model.preprocessing, &normal)?,
            ..model.clone()
        };
        Self::new(model.into(), calibration.into(), rule, findings.into())
    }
}

/// The rate that was `asked` for, or else the least that the `calibration` can keep, with a note.
pub(crate) fn nearest_rate(
    calibration: &Calibration,
    asked: f64,
    notes: &mut Vec<String>,
) -> Result<ThresholdRule> {
    let least = calibration.least_rate();
    if least > asked {
        notes.push(format!(
            "The false-alarm rate is {:.1}%, the least that {} independent samples can keep. A rate of {}% needs {}.",
            100.0 * least,
            calibration.len(),
            100.0 * asked,
            Calibration::samples_needed(asked)?
        ));
    }
    Ok(ThresholdRule::FalseAlarmRate(asked.max(least)))
}

/// `scores` has one for each member of the `groups`.
pub(crate) fn from_groups(groups: &[Vec<usize>], scores: &Scores) -> Result<Calibration> {
    let of_group = |group: &Vec<usize>| group.iter().map(|index| scores[index]).collect();
    Ok(Calibration::from_groups(&Vec::from_iter(
        groups.iter().map(of_group),
    ))?)
}

/// With twice the samples that the `rate` needs, no single one sets the threshold.
pub(crate) fn ample(rate: f64) -> Result<usize> {
    let needed = Calibration::samples_needed(rate)?;
    Ok(needed.saturating_mul(2).saturating_add(1))
}

/// Refuses a `rate` that this many independent ones of the `samples` cannot keep.
pub(crate) fn check_size(samples: &Dataset, found: usize, rate: f64) -> Result<()> {
    let needed = Calibration::samples_needed(rate)?;
    if found < needed {
        return Err(Error::TooFewSamples {
            origin: samples.origin().to_owned(),
            rate,
            needed,
            found,
        });
    }
    Ok(())
}
