//! Fits a model, and one without each fold to score that fold.

mod patches;
mod whole;

use crate::{Error, ImageFeatures, Layout, PatchModel, PhotoModel, PhotoScore, Result};
use candle_core::Device;
use gpnd_calibrate::{FoldLearner, Run, Scores, Split};
use gpnd_density::{Rank, quantile_by};
use patches::PatchParts;
use rand::Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

/// The most images that the whole-image term learns from.
const MOST_WHOLE_IMAGES: usize = 16_384;
/// The most images that the layout term learns from.
const MOST_LAYOUTS: usize = 2048;
/// Without folds, the training images are divided into this many parts.
const PARTS: usize = 5;
/// The patches of the images that are worked on at once, unless one image has more.
const PATCHES_AT_ONCE: usize = 8192;

/// Gives the features of the image with an index.
type Source<'a> = &'a (dyn Fn(usize) -> Result<ImageFeatures> + Sync);

impl PhotoModel {
    /// Learns from the images that `split` indexes, in bounded memory. `features` is asked for each
    /// one's several times, and the kinds that it gives decide the model's terms. `classes` has that
    /// of each image in [`Split::training`], or is empty. `observer` is told of each image that is
    /// scored, and can stop the fit.
    ///
    /// # Errors
    /// If the images are all identical, their features are misshapen, or a callback gives one.
    pub fn fit<E: From<Error>>(
        features: impl Fn(usize) -> Result<ImageFeatures> + Sync,
        split: &Split,
        classes: &[usize],
        rng: &mut impl Rng,
        observer: impl FnMut() -> Result<(), E>,
    ) -> Result<(Self, Scores), E> {
        Self::fit_on(&Device::Cpu, features, split, classes, rng, observer)
    }

    /// The folds are scored on `device`, and the model stays there.
    pub(crate) fn fit_on<E: From<Error>>(
        device: &Device,
        features: impl Fn(usize) -> Result<ImageFeatures> + Sync,
        split: &Split,
        classes: &[usize],
        rng: &mut impl Rng,
        observer: impl FnMut() -> Result<(), E>,
    ) -> Result<(Self, Scores), E> {
        let training = Training::read(&features, split, classes, rng)?;
        let last = Some(training.fit(None, rng)?);
        split.cross_fit(&mut PatchLearner {
            training,
            last,
            device,
            rng,
            observer,
            distances: Vec::new(),
        })
    }

    /// From the [`deciding_distances`] of held-out images.
    fn set_scales(&mut self, distances: &[[f64; 3]]) {
        let (Some(PatchModel::MemoryBank(bank)), Some(layout)) =
            (&mut self.patches, &mut self.layout)
        else {
            return;
        };
        let quantile = |which: usize, share| {
            let values = distances.iter().map(|distances| distances[which]);
            quantile_by(Rank::Covering, values, share).max(Self::LEAST_DISTANCE)
        };
        self.heat_unit = quantile(0, 0.9);
        (bank.usual, layout.density.usual) = (quantile(1, 0.5) as f32, quantile(2, 0.5) as f32);
    }
}

struct PatchLearner<'a, R, O> {
    training: Training<'a>,
    /// The last run's model. It is fitted first, so that it does not depend on the number of folds.
    last: Option<PhotoModel>,
    device: &'a Device,
    rng: &'a mut R,
    observer: O,
    /// The [`deciding_distances`] of the held-out images so far.
    distances: Vec<[f64; 3]>,
}

impl<R: Rng, O: FnMut() -> Result<(), E>, E: From<Error>> FoldLearner for PatchLearner<'_, R, O> {
    type Draft = PhotoModel;
    type Measurement = PhotoScore;
    type Model = PhotoModel;
    type Error = E;

    fn learn(&mut self, run: &Run) -> Result<PhotoModel, E> {
        let model = match self.last.take_if(|_| run.is_last) {
            Some(model) => model,
            None => self.training.fit(Some(run.number), self.rng)?,
        };
        Ok(model.to_device(self.device)?)
    }

    fn measure(&mut self, model: &PhotoModel, held_out: &[usize]) -> Result<Vec<PhotoScore>, E> {
        let features = self.training.source;
        let mut scores = Vec::new();
        for batch in held_out.chunks(self.training.batch_size) {
            let scored = batch
                .par_iter()
                .map(|&index| model.score(&features(index)?));
            for mut score in scored.collect::<Result<Vec<_>>>()? {
                self.distances.extend(deciding_distances(&score));
                score.distances = None;
                scores.push(score);
                (self.observer)()?;
            }
        }
        Ok(scores)
    }

    fn finish(
        &mut self,
        mut model: PhotoModel,
        held_out: Vec<PhotoScore>,
    ) -> Result<(PhotoModel, Vec<f64>), E> {
        model.set_scales(&self.distances);
        let usual = model.layout().map(|layout| layout.density.usual.into());
        let scores = held_out.into_iter().map(|mut score| {
            score.layout = score.layout.zip(usual).map(|(own, usual)| own.max(usual));
            score.score()
        });
        Ok((model, scores.collect()))
    }
}

/// The highest patch's, the worst patches' and the layout's.
fn deciding_distances(score: &PhotoScore) -> Option<[f64; 3]> {
    let peak = score.distances.as_ref()?.mean_of_highest(1);
    Some([peak, score.patches?, score.layout?])
}

/// What the models of all folds are made from.
struct Training<'a> {
    source: Source<'a>,
    /// The indices of images, each part's in ascending order. The folds come first.
    parts: Vec<Vec<usize>>,
    /// The training images in random order, each with its class.
    shuffled: Vec<(usize, Option<usize>)>,
    /// The whole-image features of the first of those.
    directions: Vec<Vec<f32>>,
    patches: Option<PatchParts>,
    batch_size: usize,
}

impl<'a> Training<'a> {
    fn read(
        source: Source<'a>,
        split: &Split,
        classes: &[usize],
        rng: &mut impl Rng,
    ) -> Result<Self> {
        if split.training.len() < 2 || ![0, split.training.len()].contains(&classes.len()) {
            return Err(Error::Misshapen("the list of images or classes"));
        }
        let labelled = split.training.iter().enumerate();
        let mut shuffled = Vec::from_iter(labelled.map(|(at, &it)| (it, classes.get(at).copied())));
        shuffled.shuffle(rng);

        let (first, mut differ, mut directions) = (source(shuffled[0].0)?, false, Vec::new());
        let shape = |it: &ImageFeatures| (it.whole.len(), it.patches.len(), it.size);
        for &(index, _) in &shuffled {
            let features = source(index)?;
            let mut values = features.whole.iter().chain(&features.patches);
            if shape(&features) != shape(&first) || !values.all(|value| value.is_finite()) {
                return Err(Error::Misshapen("an image's features"));
            }
            differ |= features != first;
            if !first.whole.is_empty() && directions.len() < MOST_WHOLE_IMAGES {
                directions.push(features.direction());
            }
        }
        if !differ {
            return Err(Error::Identical);
        }
        let (parts, has_patches) = (parts(split), !first.patches.is_empty());
        let patches =
            has_patches.then(|| PatchParts::read(source, &parts, first.patch_len()?, rng));
        Ok(Self {
            patches: patches.transpose()?,
            source,
            parts,
            shuffled,
            directions,
            batch_size: PATCHES_AT_ONCE
                .div_ceil(first.size[0].saturating_mul(first.size[1]).max(1)),
        })
    }

    fn fit(&self, left_out: Option<usize>, rng: &mut impl Rng) -> Result<PhotoModel> {
        let fold = left_out.map_or(&[][..], |part| &self.parts[part]);
        let is_kept = |image: &(usize, _)| fold.binary_search(&image.0).is_err();
        let mut model = PhotoModel {
            whole: None,
            classes: Vec::new(),
            patches: None,
            layout: None,
            heat_unit: 1.0,
        };
        let images = self.shuffled.iter().zip(&self.directions);
        let kept = images.filter(|(image, _)| is_kept(image));
        let directions = Vec::from_iter(kept.clone().map(|(_, direction)| &direction[..]));
        if !directions.is_empty() {
            let classes = Vec::from_iter(kept.filter_map(|(&(_, class), _)| class));
            let (manifolds, classes) = whole::fit(&directions, &classes, rng)?;
            (model.whole, model.classes) = (Some(manifolds), classes);
        }
        if let Some(patches) = &self.patches {
            let (bank, descriptor) = patches.fit(left_out)?;
            let kept = self.shuffled.iter().filter(|image| is_kept(image));
            let images: Vec<_> = kept.take(MOST_LAYOUTS).collect();
            let describe = |image: &&(usize, _)| descriptor.describe(&(self.source)(image.0)?);
            let mut descriptions = Vec::new();
            for batch in images.chunks(self.batch_size) {
                let all = batch.par_iter().map(describe);
                descriptions.extend(all.collect::<Result<Vec<_>>>()?);
            }
            model.layout = Some(Layout::fit(descriptor, &descriptions)?);
            model.patches = Some(PatchModel::MemoryBank(bank));
        }
        Ok(model)
    }
}

/// The folds, and any training images beside them. Without folds, near-duplicates stay together but
/// where one part ends.
fn parts(split: &Split) -> Vec<Vec<usize>> {
    let is_among = |all: &[usize], index: &usize| all.binary_search(index).is_ok();
    let mut parts = split.refits().to_vec();
    let mut others = split.learned_groups.concat();
    others.retain(|index| is_among(&split.training, index));
    others.retain(|index| !parts.iter().any(|part| is_among(part, index)));
    let count = if parts.is_empty() { PARTS } else { 1 };
    let part_len = others.len().div_ceil(count).max(1);
    parts.extend(others.chunks(part_len).map(Vec::from));
    parts
}
