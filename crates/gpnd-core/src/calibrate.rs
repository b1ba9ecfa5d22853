//! From the scores of normal samples to p-values.

use crate::detector::{Findings, ThresholdRule};
use crate::model::Scores;
use crate::normal::Normal;
use crate::{Detector, Error, Result};
use gpnd_data::Dataset;
use gpnd_density::Calibration;

impl Detector {
    /// The same model and scores, with p-values and a threshold for `rate` from other normal
    /// samples. As in a fit, wild samples are left out and relatives count once. So are samples that
    /// the model was trained on left out, since they score too low. [`Self::notes`] tells of each.
    ///
    /// # Errors
    /// If most samples are training samples, many cannot be read, one is of a class that the model
    /// does not know, or there are too few for `rate`.
    pub fn calibrate(&self, normal: &Dataset, rate: f64) -> Result<Self> {
        check_size(normal, normal.len(), rate)?;
        let (model, mut notes) = (&*self.model, Vec::new());
        let mut normal = Normal::new(
            normal,
            Some(&model.preprocessing),
            &model.classes,
            &mut notes,
        )?;
        if let Some(fingerprints) = &model.fingerprints {
            normal.leave_out_known(fingerprints, &mut notes)?;
        }
        check_size(normal.samples(), normal.groups.len(), rate)?;
        let scores = model.scores(normal.samples(), normal.groups.concat())?;
        let calibration = from_groups(&normal.groups, &scores)?;
        let findings = Findings {
            notes,
            ..Findings::default()
        };
        Self::new(
            self.model.clone(),
            calibration.into(),
            ThresholdRule::FalseAlarmRate(rate),
            findings.into(),
        )
    }
}

/// `scores` has one for each member of the `groups`.
pub(crate) fn from_groups(groups: &[Vec<usize>], scores: &Scores) -> Result<Calibration> {
    let of_group = |group: &Vec<usize>| group.iter().map(|index| scores[index]).collect();
    Ok(Calibration::from_groups(&Vec::from_iter(
        groups.iter().map(of_group),
    ))?)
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
