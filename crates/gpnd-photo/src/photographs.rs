//! From a dataset of photographs to a model, with one pass through the backbone.

use crate::fit::Source;
use crate::{Augmentation, Error, FeatureCache, FeatureExtractor, PhotoModel, Result};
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
    /// As [`PhotoModel::fit`], for the extractor's device, and with the copies of an `augmentation`. The
    /// features wait in `cache`, and those that are there already are not computed again. `observer` is
    /// also told of each image and each copy that is read.
    ///
    /// # Errors
    /// Also if an image cannot be read, or the cache cannot be written.
    pub fn fit<E: From<Error>>(
        self,
        split: &Split,
        classes: &[usize],
        augmentation: Augmentation,
        cache: &FeatureCache,
        rng: &mut impl Rng,
        mut observer: impl FnMut() -> Result<(), E>,
    ) -> Result<(PhotoModel, Scores), E> {
        let mut indices = split.learned_groups.concat();
        indices.sort_unstable();
        let chosen = self.dataset.select(&indices).map_err(Error::from)?;
        let reader = self.preprocessing.reader(&chosen).map_err(Error::from)?;
        let (grid, views) = (self.extractor.grid(), 1 + augmentation.copies);
        let blanks = self.preprocessing.blanked_pixels().unwrap_or_default();
        let mut keys = HashMap::new();
        for batch in chosen.batches(self.extractor.least_batch().div_ceil(views)) {
            let batch = batch.map_err(Error::from)?;
            let view = |at: usize| (indices[batch.start() + at / views], at % views);
            let load = |at: usize, image: &mut [f32]| {
                reader.read(&batch, at / views, image)?;
                if let (index, copy @ 1..) = view(at) {
                    augmentation.apply(index, copy, image, grid);
                    // A mask stays where it is.
                    for (pixel, blank) in image.chunks_mut(grid.channels).zip(&blanks) {
                        blank.inspect(|&blank| pixel.fill(blank));
                    }
                }
                Ok::<_, Error>(())
            };
            let found = self
                .extractor
                .extract_into(cache, batch.len() * views, load)?;
            for (at, key) in found.into_iter().enumerate() {
                keys.insert(view(at), key?);
                observer()?;
            }
        }
        let source = Source {
            features: &|view| self.extractor.cached(cache, keys[&view]),
            copies: augmentation.copies,
        };
        PhotoModel::fit_on(
            self.extractor.device(),
            source,
            split,
            classes,
            rng,
            observer,
        )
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
