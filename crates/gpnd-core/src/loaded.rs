//! The samples of a fit, in memory.

use crate::Result;
use crate::projection::{Frozen, Projection, project};
use gpnd_data::{Dataset, Preprocessing, Shape, TrainingSet};
use gpnd_manifold::Samples;

/// A standardised value beyond this would dominate the loss, and be learned as normal.
const WILD: f32 = 50.0;

/// Preprocessed samples in memory.
pub(crate) struct Loaded(TrainingSet);

impl Loaded {
    pub(crate) fn new(samples: &Dataset, preprocessing: &Preprocessing) -> Result<Self> {
        Ok(Self(TrainingSet::load(samples, preprocessing)?))
    }

    /// Leaves out the vectors with wild values, the wildest first, up to one in twenty.
    pub(crate) fn without_wild_samples(
        samples: &Dataset,
        preprocessing: &Preprocessing,
    ) -> Result<Self> {
        let all = Self::new(samples, preprocessing)?;
        let Shape::Vector { len } = preprocessing.shape() else {
            return Ok(all);
        };
        let mut sample = vec![0.0; len];
        let peaks = (0..all.count()).map(|index| {
            all.copy(index, &mut sample);
            sample.iter().fold(0.0, |peak, value| value.abs().max(peak))
        });
        let peaks: Vec<f32> = peaks.collect();
        let mut sorted = peaks.clone();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let limit = sorted
            .get(peaks.len().div_ceil(20))
            .map_or(f32::MAX, |peak| peak.max(WILD));
        let kept: Vec<usize> = (0..peaks.len())
            .filter(|&index| peaks[index] <= limit)
            .collect();
        if kept.len() == peaks.len() {
            return Ok(all);
        }
        drop(all);
        Self::new(&samples.select(&kept)?, preprocessing)
    }

    pub(crate) fn project<T: Send>(
        &self,
        frozen: &Frozen,
        measure: impl Fn(usize, Projection) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.project_every(1, frozen, measure)
    }

    /// Takes only every `step`th sample.
    pub(crate) fn project_every<T: Send>(
        &self,
        step: usize,
        frozen: &Frozen,
        measure: impl Fn(usize, Projection) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let read = |index, sample: &mut [f32]| {
            self.copy(index * step, sample);
            Ok(())
        };
        project(frozen, self.count().div_ceil(step), read, measure)?
            .into_iter()
            .collect()
    }

    pub(crate) fn all_alike(&self) -> bool {
        let sample = |index| {
            let mut sample = vec![0.0; self.size()];
            self.copy(index, &mut sample);
            sample
        };
        (1..self.count()).all(|index| sample(index) == sample(0))
    }
}

impl Samples for Loaded {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn size(&self) -> usize {
        self.0.shape().len()
    }

    fn copy(&self, index: usize, target: &mut [f32]) {
        self.0.copy(index, target);
    }
}
