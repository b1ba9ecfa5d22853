//! From a dataset of photographs to a model, with one pass through the backbone.

use crate::fit::{Source, View};
use crate::{Augmentation, Error, FeatureCache, FeatureExtractor, PhotoModel, Result};
use gpnd_calibrate::{Scores, Split};
use gpnd_data::{Dataset, Preprocessing};
use rand::Rng;
use std::collections::HashMap;

/// The held-out photographs that also go through a [reference](Photographs::reference).
const CHECKED: usize = 32;

/// Normal photographs, and what takes them to their features.
#[derive(Clone, Copy, Debug)]
pub struct Photographs<'a> {
    /// The photographs.
    pub dataset: &'a Dataset,
    /// What brings them to the extractor's size.
    pub preprocessing: &'a Preprocessing,
    /// The backbone.
    pub extractor: &'a FeatureExtractor,
    /// The same with more bits, if a fit is to check that its rounding barely moves the scores.
    pub reference: Option<&'a FeatureExtractor>,
}

impl Photographs<'_> {
    /// As [`PhotoModel::fit`], for the extractor's device, and with the copies of an `augmentation`. The
    /// features wait in `cache`, and those that are there already are not computed again. `observer` is
    /// also told of each image and each copy that is read.
    ///
    /// # Errors
    /// Also if an image cannot be read, or the cache cannot be written, and [`Error::Rounding`] if that check fails.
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
        let keys = self.extract(&indices, augmentation, cache, &mut observer)?;
        let mut reference_keys = HashMap::new();
        if let Some(extractor) = self.reference {
            let mut held_out = split.folds.concat();
            held_out.sort_unstable();
            let count = CHECKED.min(held_out.len());
            let checked: Vec<_> = (0..count)
                .map(|at| held_out[at * held_out.len() / count])
                .collect();
            let no_copies = Augmentation::default();
            reference_keys =
                Self { extractor, ..self }.extract(&checked, no_copies, cache, || Ok(()))?;
        }
        let source = Source {
            features: &|view| self.extractor.cached(cache, keys[&view]),
            copies: augmentation.copies,
            reference: &|index| {
                Some(
                    self.reference?
                        .cached(cache, *reference_keys.get(&(index, 0))?),
                )
            },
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

    /// Leaves the features of the images at `indices`, and of their copies, in `cache`, and gives their keys.
    fn extract<E: From<Error>>(
        self,
        indices: &[usize],
        augmentation: Augmentation,
        cache: &FeatureCache,
        mut observer: impl FnMut() -> Result<(), E>,
    ) -> Result<HashMap<View, u64>, E> {
        let chosen = self.dataset.select(indices).map_err(Error::from)?;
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
        Ok(keys)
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
