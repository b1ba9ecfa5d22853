//! Fits the manifolds of a model and of its folds, with one pass through the backbone.

use crate::{Error, FeatureExtractor, ImageFeatures, Result};
use gpnd_data::{Dataset, Preprocessing, Split};
use gpnd_density::{PhotoFit, PhotoModel};
use rand::Rng;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};

/// Features are kept for scoring the folds up to this size. Those of other images are computed again.
const BYTES_KEPT: usize = 1 << 30;
/// Images on which two models' scores are compared.
const IMAGES_COMPARED: usize = 64;

/// The normal photographs that a [`Split`] indexes.
#[derive(Clone, Copy, Debug)]
pub struct Images<'a> {
    /// The photographs.
    pub dataset: &'a Dataset,
    /// What brings them to the extractor's size.
    pub preprocessing: &'a Preprocessing,
    /// The class of each one in [`Split::training`], or none.
    pub classes: &'a [usize],
}

/// Gives the model, and the score of each image in the folds by a model that has not seen it.
/// `observer` is told of each image that is learned or scored, and can stop the fit.
///
/// # Errors
/// If an image cannot be read, the images are all identical, or `observer` gives one.
pub fn fit<E: From<Error>>(
    extractor: &FeatureExtractor,
    images: Images,
    split: &Split,
    rng: &mut impl Rng,
    mut observer: impl FnMut() -> Result<(), E>,
) -> Result<(PhotoModel, BTreeMap<usize, f64>), E> {
    let mut fit = PhotoFit::new(extractor.terms()).map_err(Error::from)?;
    let mut refits = vec![fit.clone(); split.refits().len()];
    let (mut classes, mut kept) = (images.classes.iter().copied(), HashMap::new());
    let (mut first, mut differ) = (None, false);
    for_each(extractor, images, &split.training, |index, features| {
        differ |= *first.get_or_insert_with(|| features.clone()) != features;
        let class = classes.next();
        let folds = refits.iter_mut().zip(split.refits());
        let others = folds.filter(|(_, fold)| fold.binary_search(&index).is_err());
        for fit in [&mut fit].into_iter().chain(others.map(|(refit, _)| refit)) {
            fit.add(features.view(), class, rng).map_err(Error::from)?;
        }
        if split.is_cross_fit && kept.len() * features.bytes() < BYTES_KEPT {
            kept.insert(index, features);
        }
        observer()
    })?;
    if !differ {
        return Err(Error::Identical.into());
    }

    let model = fit.finish(rng).map_err(Error::from)?;
    let (mut refits, mut scores, mut peaks) = (refits.into_iter(), BTreeMap::new(), Vec::new());
    for fold in &split.folds {
        let refit = refits.next().map(|refit| refit.finish(rng));
        let refit = refit.transpose().map_err(Error::from)?;
        let offset =
            (refit.as_ref()).map_or(Ok(0.0), |refit| offset(&model, refit, &kept, fold))?;
        for (index, score, peak) in score(
            extractor,
            images,
            &kept,
            fold,
            refit.as_ref().unwrap_or(&model),
        )? {
            scores.insert(index, score + offset);
            peaks.push(peak);
            observer()?;
        }
    }
    Ok((model.with_heat_scale(&peaks).map_err(Error::from)?, scores))
}

/// How much higher `model` scores than the `refit` of a `fold`, on images that both have learned.
/// Each model's clusters fall differently, which shifts all its scores by as much as images differ.
fn offset(
    model: &PhotoModel,
    refit: &PhotoModel,
    kept: &HashMap<usize, ImageFeatures>,
    fold: &[usize],
) -> Result<f64> {
    let mut shared = Vec::from_iter(
        kept.keys()
            .filter(|index| fold.binary_search(index).is_err()),
    );
    shared.sort_unstable();
    let some = shared
        .par_iter()
        .step_by(shared.len().div_ceil(IMAGES_COMPARED).max(1));
    let differences = some.map(|index| {
        let features = kept[index].view();
        Ok(model.score(features)?.score - refit.score(features)?.score)
    });
    let differences = differences.collect::<Result<Vec<f64>>>()?;
    Ok(differences.iter().sum::<f64>() / differences.len().max(1) as f64)
}

/// Takes the images at `indices` through the backbone, in order.
fn for_each<E: From<Error>>(
    extractor: &FeatureExtractor,
    images: Images,
    indices: &[usize],
    mut visit: impl FnMut(usize, ImageFeatures) -> Result<(), E>,
) -> Result<(), E> {
    let chosen = images.dataset.select(indices).map_err(Error::from)?;
    let reader = images.preprocessing.reader(&chosen).map_err(Error::from)?;
    for batch in chosen.batches(FeatureExtractor::batch_size()) {
        let batch = batch.map_err(Error::from)?;
        let load = |index, image: &mut [f32]| reader.read(&batch, index, image);
        let all = extractor.extract(batch.len(), load, |_, features| Ok(features))?;
        for (&index, features) in indices[batch.start()..].iter().zip(all) {
            visit(index, features.map_err(Error::from)?)?;
        }
    }
    Ok(())
}

/// The index, score and peak of each image at `indices`, in no particular order.
fn score(
    extractor: &FeatureExtractor,
    images: Images,
    kept: &HashMap<usize, ImageFeatures>,
    indices: &[usize],
    model: &PhotoModel,
) -> Result<Vec<(usize, f64, f64)>> {
    let score = |index, features: &ImageFeatures| {
        let score = model.score(features.view())?;
        Ok((index, score.score, score.peak()))
    };
    let (at_hand, others): (Vec<usize>, Vec<_>) =
        indices.iter().partition(|index| kept.contains_key(index));
    let scores = at_hand
        .into_par_iter()
        .map(|index| score(index, &kept[&index]));
    let mut scores = scores.collect::<Result<Vec<_>>>()?;
    for_each(extractor, images, &others, |index, features| {
        score(index, &features).map(|it| scores.push(it))
    })?;
    Ok(scores)
}
