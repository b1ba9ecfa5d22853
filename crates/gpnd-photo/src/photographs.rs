//! From a dataset of photographs to a model, with one pass through the backbone.

use crate::{Error, FeatureCache, FeatureExtractor, PhotoModel, Result};
use gpnd_calibrate::{Scores, Split};
use gpnd_data::{Dataset, Preprocessing};
use rand::Rng;
use std::collections::HashMap;

/// Normal photographs, and what takes them to their features.
#[derive(Clone, Copy, Debug)]
pub struct Photographs<'a> {
    /// The photographs.
    pub dataset: &'a Dataset,
    /// What brings them to the extractor's size.
    pub preprocessing: &'a Preprocessing,
    /// The backbone.
    pub extractor: &'a FeatureExtractor,
}

impl Photographs<'_> {
    /// As [`PhotoModel::fit`], for the extractor's device. The features wait in `cache`, and those that
    /// are there already are not computed again. `observer` is also told of each image that is read.
    ///
    /// # Errors
    /// Also if an image cannot be read, or the cache cannot be written.
    pub fn fit<E: From<Error>>(
        self,
        split: &Split,
        classes: &[usize],
        cache: &FeatureCache,
        rng: &mut impl Rng,
        mut observer: impl FnMut() -> Result<(), E>,
    ) -> Result<(PhotoModel, Scores), E> {
        let mut indices = split.learned_groups.concat();
        indices.sort_unstable();
        let chosen = self.dataset.select(&indices).map_err(Error::from)?;
        let reader = self.preprocessing.reader(&chosen).map_err(Error::from)?;
        let mut keys = HashMap::new();
        for batch in chosen.batches(self.extractor.least_batch()) {
            let batch = batch.map_err(Error::from)?;
            let load = |index, image: &mut [f32]| reader.read(&batch, index, image);
            let found = self.extractor.extract_into(cache, batch.len(), load)?;
            for (&index, key) in indices[batch.start()..].iter().zip(found) {
                keys.insert(index, key.map_err(Error::from)?);
                observer()?;
            }
        }
        let features = |index| self.extractor.cached(cache, keys[&index]);
        let device = self.extractor.device();
        PhotoModel::fit_on(device, features, split, classes, rng, observer)
    }

    /// The `model` after an [update](PhotoModel::update) with each photograph.
    ///
    /// # Errors
    /// Also if an image cannot be read.
    pub fn add_to(self, model: &PhotoModel) -> Result<PhotoModel> {
        let (mut model, reader) = (model.clone(), self.preprocessing.reader(self.dataset)?);
        for batch in self.dataset.batches(self.extractor.least_batch()) {
            let batch = batch?;
            let load = |index, image: &mut [f32]| reader.read(&batch, index, image);
            for features in self.extractor.extract(batch.len(), load, |_, it| Ok(it))? {
                model.update(&features?)?;
            }
        }
        Ok(model)
    }
}
