//! Fits the manifolds of a model and of its folds, with one pass through the backbone.

use super::extractor::{Extractor, Seen};
use super::{BackboneRecord, FeatureCache, Photos, batch_size};
use crate::calibrate::Scores;
use crate::fit::split::Split;
use crate::{Error, Result};
use candle_core::Device;
use gpnd_backbone::Weights;
use gpnd_data::{Dataset, Preprocessing};
use gpnd_density::{PhotoFit, PhotoModel};
use rand::Rng;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;

/// Features are kept for scoring the folds up to this size. Those of other images are computed again.
const BYTES_KEPT: usize = 1 << 30;

/// What a fit of photographs starts from.
pub(crate) struct PhotoSetup<'a> {
    pub weights: Weights,
    pub backbone: BackboneRecord,
    pub preprocessing: &'a Preprocessing,
    pub device: Device,
    pub cache: Option<FeatureCache>,
}

impl Photos {
    /// Gives the model, and the scores of the `images` in the folds. `classes` has each training
    /// image's, or is empty. `observer` is told of each image that is learned or scored.
    pub(crate) fn fit(
        setup: PhotoSetup,
        images: &Dataset,
        split: &Split,
        classes: &[usize],
        rng: &mut impl Rng,
        mut observer: impl FnMut() -> Result<()>,
    ) -> Result<(Self, Scores)> {
        let PhotoSetup {
            weights,
            backbone,
            preprocessing,
            device,
            cache,
        } = setup;
        let grid = crate::recipe::layout(preprocessing.shape()).0;
        let extractor = Extractor::new(&weights, grid, backbone.features, &device, cache)?;
        drop(weights);
        let mut features = ImageFeatures {
            extractor: &extractor,
            preprocessing,
            images,
            kept: HashMap::new(),
        };

        let mut fit = PhotoFit::new(extractor.terms())?;
        let mut refits = vec![fit.clone(); split.refits().len()];
        let (mut classes, mut kept) = (classes.iter().copied(), HashMap::new());
        let (mut first, mut differ) = (None, false);
        features.compute(&split.training, |index, seen| {
            differ |= *first.get_or_insert_with(|| seen.clone()) != seen;
            let class = classes.next();
            fit.add(seen.view(), class, rng)?;
            for (refit, fold) in refits.iter_mut().zip(split.refits()) {
                if fold.binary_search(&index).is_err() {
                    refit.add(seen.view(), class, rng)?;
                }
            }
            if split.is_cross_fit && kept.len() * seen.bytes() < BYTES_KEPT {
                kept.insert(index, seen);
            }
            observer()
        })?;
        features.kept = kept;
        if !differ {
            return Err(Error::Collapsed(crate::fit::ALL_ALIKE));
        }

        let (model, mut refits) = (fit.finish(rng)?, refits.into_iter());
        let (mut scores, mut peaks) = (Scores::new(), Vec::new());
        for fold in &split.folds {
            let refit = refits.next().map(|refit| refit.finish(rng)).transpose()?;
            for (index, score, peak) in features.score(fold, refit.as_ref().unwrap_or(&model))? {
                scores.insert(index, score);
                peaks.push(peak);
                observer()?;
            }
        }
        let photos = Self {
            device,
            extractor: Arc::new(extractor).into(),
            ..Self::new(model.with_heat_scale(&peaks)?, backbone, grid)
        };
        Ok((photos, scores))
    }
}

struct ImageFeatures<'a> {
    extractor: &'a Extractor,
    preprocessing: &'a Preprocessing,
    images: &'a Dataset,
    kept: HashMap<usize, Seen>,
}

impl ImageFeatures<'_> {
    /// Takes the images at `indices` through the backbone, in order.
    fn compute(
        &self,
        indices: &[usize],
        mut visit: impl FnMut(usize, Seen) -> Result<()>,
    ) -> Result<()> {
        let images = self.images.select(indices)?;
        let reader = self.preprocessing.reader(&images)?;
        for batch in images.batches(batch_size()) {
            let batch = batch?;
            let load = |index, image: &mut [f32]| Ok(reader.read(&batch, index, image)?);
            let all = self
                .extractor
                .read(batch.len(), &load, |_, seen| Ok(seen))?;
            for (&index, seen) in indices[batch.start()..].iter().zip(all) {
                visit(index, seen?)?;
            }
        }
        Ok(())
    }

    /// The index, score and peak of each image at `indices`, in no particular order.
    fn score(&self, indices: &[usize], model: &PhotoModel) -> Result<Vec<(usize, f64, f64)>> {
        let score = |index, seen: &Seen| {
            let score = model.score(seen.view())?;
            Ok((index, score.score, score.peak()))
        };
        let (kept, others): (Vec<usize>, Vec<_>) = indices
            .iter()
            .partition(|index| self.kept.contains_key(index));
        let of_kept = kept
            .into_par_iter()
            .map(|index| score(index, &self.kept[&index]));
        let mut scores = of_kept.collect::<Result<Vec<_>>>()?;
        self.compute(&others, |index, seen| {
            score(index, &seen).map(|it| scores.push(it))
        })?;
        Ok(scores)
    }
}
