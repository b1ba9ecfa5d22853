//! The samples of a fit, in memory.

use crate::Result;
use crate::fit::classes;
use crate::pixels::instrument::{Instrument, Reading, Wanted};
use gpnd_data::{Dataset, Preprocessing, TrainingSet};
use gpnd_manifold::Samples;

/// Preprocessed samples in memory.
pub(crate) struct Loaded {
    set: TrainingSet,
    /// Each sample's class, or none.
    classes: Vec<usize>,
}

impl Loaded {
    pub(crate) fn new(samples: &Dataset, preprocessing: &Preprocessing) -> Result<Self> {
        Ok(Self {
            set: TrainingSet::load(samples, preprocessing)?,
            classes: Vec::new(),
        })
    }

    /// With the `names` of classes, it keeps the labels.
    pub(crate) fn for_training(
        samples: &Dataset,
        preprocessing: &Preprocessing,
        names: &[String],
    ) -> Result<Self> {
        Ok(Self {
            classes: classes::of_training_samples(samples, names)?,
            ..Self::new(samples, preprocessing)?
        })
    }

    pub(crate) fn read<T: Send>(
        &self,
        instrument: &Instrument,
        wanted: Wanted,
        measure: impl Fn(usize, Reading) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.read_every(1, instrument, wanted, measure)
    }

    /// Takes only every `step`th sample.
    pub(crate) fn read_every<T: Send>(
        &self,
        step: usize,
        instrument: &Instrument,
        wanted: Wanted,
        measure: impl Fn(usize, Reading) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let load = |index, sample: &mut [f32]| {
            self.copy(index * step, sample);
            Ok(())
        };
        instrument
            .read(wanted, self.count().div_ceil(step), load, measure)?
            .into_iter()
            .collect()
    }

    /// Whether every `step`th sample is the same.
    pub(crate) fn all_alike_every(&self, step: usize) -> bool {
        let sample = |index| {
            let mut sample = vec![0.0; self.size()];
            self.copy(index, &mut sample);
            sample
        };
        (0..self.count())
            .step_by(step)
            .all(|index| sample(index) == sample(0))
    }
}

impl Samples for Loaded {
    fn count(&self) -> usize {
        self.set.len()
    }

    fn size(&self) -> usize {
        self.set.shape().len()
    }

    fn copy(&self, index: usize, target: &mut [f32]) {
        self.set.copy(index, target);
    }

    fn class(&self, index: usize) -> usize {
        self.classes.get(index).copied().unwrap_or(0)
    }
}
