//! Adds photographs, or a stretch of a log, to a fitted detector.

use crate::detector::Findings;
use crate::normal::note_left_out;
use crate::record::Record;
use crate::{Detector, Error, Note, Result};
use gpnd_data::{Dataset, printable};

impl Detector {
    /// The same detector, having also learned these `normal` photographs, such as yesterday's false
    /// alarms, or a stretch of a log, such as one after a lasting change. The earlier ones are not needed.
    ///
    /// No score rises, and the calibration and threshold stay as they are. So the
    /// false-alarm rate stays at or below the one that was set, and [`Self::calibrate`] on other
    /// samples brings it back up to that. A defect that is added is no longer found, so the
    /// [notes](Self::notes) name each photograph that was far beyond the threshold.
    ///
    /// # Errors
    /// If the model is of neither patches nor a log, has classes or is of format version 1; if it has no room
    /// left; or if the photographs are of several classes, or many cannot be read.
    pub fn update(&self, normal: &Dataset) -> Result<Self> {
        if let Some(model) = self.model() {
            return Ok(self.updated_with_log(model, normal)?.with_parent(self));
        }
        // An update cannot be taken back, and a test set has its defects in such folders.
        let classes = normal.labels().map_or(&[][..], |labels| labels.classes());
        if classes.len() > 1 && normal.holds_images() {
            return Err(Error::SeveralClasses {
                origin: normal.origin().to_owned(),
                classes: printable(&classes.join(", ")),
            });
        }
        if self.summary().backbone.is_none() {
            return Err(gpnd_photo::Error::NotUpdatable.into());
        }
        let screened = normal.screen(Some(self.preprocessing()))?;
        let model = self
            .model
            .updated(screened.samples(), self.preprocessing())?;
        let mut record = Record::clone(&self.record);
        record.fingerprints = record
            .fingerprints
            .map(|known| known.with(&screened))
            .transpose()?;
        record.summary.samples.training += screened.samples().len();
        let mut findings = Findings::default();
        note_left_out(screened.left_out(), &mut findings.notes);
        for (index, verdict) in self.score(screened.samples())?.into_iter().enumerate() {
            if verdict.is_novel && verdict.score > self.calibration.fence() {
                findings.notes.push(Note::FarFromNormal {
                    name: screened.samples().id(index),
                    score: verdict.score,
                });
            }
        }
        Ok(
            Self::new(model, record, self.calibration.clone(), self.rule, findings)?
                .with_parent(self),
        )
    }
}
