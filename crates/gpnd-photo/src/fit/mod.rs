//! Fits a model, and one without each fold to score that fold.

mod bank;
mod scales;
mod whole;

use crate::model::Distances;
use crate::{Area, Descriptor, Error, ImageFeatures, Layout, PatchModel, PhotoModel, Result};
use bank::{BankParts, Recipe};
use candle_core::Device;
use gpnd_calibrate::{FoldLearner, Run, Scores, Split, is_rounding_negligible};
use rand::Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

/// The most images that the whole-image term learns from.
const MOST_WHOLE_IMAGES: usize = 16_384;
/// The most images and copies that the layout term learns from.
const MOST_LAYOUTS: usize = 2048;
/// Without folds, the training images are divided into this many parts.
const PARTS: usize = 5;
/// The patches of the images that are worked on at once, unless one image has more.
const PATCHES_AT_ONCE: usize = 8192;

/// The patches in a coreset.
const CORESET_LEN: usize = 8192;
/// Whitening any further would magnify the directions in which patches differ only by their place.
const PATCH_RIDGE: f64 = 2.0;
const COLOURS: Recipe = Recipe {
    dim: Area::DIM,
    len: 1024,
    ridge: 0.1,
};

/// The index of an image, and 0 for the image itself or else the number of a copy.
pub(crate) type View = (usize, usize);

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub features: &'a (dyn Fn(View) -> Result<ImageFeatures> + Sync),
    /// How many each image has. The first is as another shot of it might be.
    pub copies: usize,
    /// The features of some images, computed with more bits.
    pub reference: &'a (dyn Fn(usize) -> Option<Result<ImageFeatures>> + Sync),
}

impl Source<'_> {
    fn views(self, images: impl IntoIterator<Item = usize>) -> Vec<View> {
        let views = |index| (0..=self.copies).map(move |copy| (index, copy));
        images.into_iter().flat_map(views).collect()
    }
}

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
        let source = Source {
            features: &|(index, _)| features(index),
            copies: 0,
            reference: &|_| None,
        };
        Self::fit_on(&Device::Cpu, source, split, classes, rng, observer)
    }

    /// The folds are scored on `device`, and the model stays there.
    pub(crate) fn fit_on<E: From<Error>>(
        device: &Device,
        source: Source,
        split: &Split,
        classes: &[usize],
        rng: &mut impl Rng,
        observer: impl FnMut() -> Result<(), E>,
    ) -> Result<(Self, Scores), E> {
        let training = Training::read(source, split, classes, rng)?;
        let last = Some(training.fit(None, rng)?);
        split.cross_fit(&mut PatchLearner {
            training,
            last,
            device,
            rng,
            observer,
            peaks: Vec::new(),
        })
    }
}

struct HeldOut {
    /// Of an image, and then of any other shot of it.
    shots: Vec<Distances>,
    reference: Option<Distances>,
}

struct PatchLearner<'a, R, O> {
    training: Training<'a>,
    /// The last run's model. It is fitted first, so that it does not depend on the number of folds.
    last: Option<PhotoModel>,
    device: &'a Device,
    rng: &'a mut R,
    observer: O,
    /// The distance of the highest patch of each held-out image so far.
    peaks: Vec<f64>,
}

impl<R: Rng, O: FnMut() -> Result<(), E>, E: From<Error>> FoldLearner for PatchLearner<'_, R, O> {
    type Draft = PhotoModel;
    type Measurement = HeldOut;
    type Model = PhotoModel;
    type Error = E;

    fn learn(&mut self, run: &Run) -> Result<PhotoModel, E> {
        let model = match self.last.take_if(|_| run.is_last) {
            Some(model) => model,
            None => self.training.fit(Some(run.number), self.rng)?,
        };
        Ok(model.to_device(self.device)?)
    }

    fn measure(&mut self, model: &PhotoModel, held_out: &[usize]) -> Result<Vec<HeldOut>, E> {
        let Source {
            features,
            copies,
            reference,
        } = self.training.source;
        let mut all = Vec::new();
        for batch in held_out.chunks(self.training.batch_size) {
            let measured = batch.par_iter().map(|&index| {
                let shots =
                    (0..=copies.min(1)).map(|copy| model.measure(&features((index, copy))?));
                let reference = reference(index).map(|features| model.measure(&features?));
                Ok(HeldOut {
                    shots: shots.collect::<Result<_>>()?,
                    reference: reference.transpose()?,
                })
            });
            for mut image in measured.collect::<Result<Vec<_>>>()? {
                self.peaks.extend(
                    image.shots[0]
                        .maps
                        .first()
                        .map(|map| map.mean_of_highest(1)),
                );
                image.shots.iter_mut().for_each(|shot| shot.maps.clear());
                all.push(image);
                (self.observer)()?;
            }
        }
        Ok(all)
    }

    /// Photographs of one batch share their pose, focus and light, and the next batch will not. So a
    /// held-out image scores as the higher of its shots.
    fn finish(
        &mut self,
        mut model: PhotoModel,
        held_out: Vec<HeldOut>,
    ) -> Result<(PhotoModel, Vec<f64>), E> {
        let originals: Vec<_> = held_out.iter().map(|image| &image.shots[0]).collect();
        scales::set(&mut model, &originals, &self.peaks);
        let score = |distances| model.judge(distances).score();
        let errors = held_out
            .iter()
            .filter_map(|image| Some(score(&image.shots[0]) - score(image.reference.as_ref()?)));
        let own: Vec<_> = held_out
            .iter()
            .map(|image| score(&image.shots[0]))
            .collect();
        if !is_rounding_negligible(&own, &errors.collect::<Vec<_>>()) {
            return Err(Error::Rounding.into());
        }
        let scores = held_out.iter().map(|image| {
            let scores = image.shots.iter().map(score);
            scores.fold(f64::NEG_INFINITY, f64::max)
        });
        let scores = scores.collect();
        Ok((model, scores))
    }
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
    patches: Option<BankParts>,
    /// For each area that the images have.
    colours: Vec<BankParts>,
    /// The rows and columns of cells.
    size: [usize; 2],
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

        let read = source.features;
        let (first, mut differ, mut directions) = (read((shuffled[0].0, 0))?, false, Vec::new());
        let shape = |features: &ImageFeatures| {
            let lens = (
                features.whole.len(),
                features.patches.len(),
                features.seen.len(),
            );
            (lens, features.size, features.patch_len().is_ok())
        };
        for &(index, _) in &shuffled {
            let features = read((index, 0))?;
            let mut values = features
                .whole
                .iter()
                .chain(&features.patches)
                .chain(&features.colours);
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
        let parts = parts(split);
        let views: Vec<_> = parts
            .iter()
            .map(|part| source.views(part.iter().copied()))
            .collect();
        let (mut patches, mut colours) = (None, Vec::new());
        if !first.patches.is_empty() {
            let recipe = Recipe {
                dim: first.patch_len()?,
                len: CORESET_LEN,
                ridge: PATCH_RIDGE,
            };
            patches = Some(BankParts::read(
                &|view| Ok(read(view)?.patches),
                &views,
                recipe,
                rng,
            )?);
            for area in Area::ALL
                .into_iter()
                .filter(|area| !area.cells(&first).is_empty())
            {
                colours.push(BankParts::read(
                    &|view| area.describe(&read(view)?),
                    &views,
                    COLOURS,
                    rng,
                )?);
            }
        }
        Ok(Self {
            source,
            parts,
            shuffled,
            directions,
            patches,
            colours,
            size: first.size,
            batch_size: PATCHES_AT_ONCE.div_ceil(first.cells().max(1)),
        })
    }

    fn fit(&self, left_out: Option<usize>, rng: &mut impl Rng) -> Result<PhotoModel> {
        let fold = left_out.map_or(&[][..], |part| &self.parts[part]);
        let is_kept = |image: &(usize, _)| fold.binary_search(&image.0).is_err();
        let mut model = PhotoModel {
            whole: None,
            classes: Vec::new(),
            patches: None,
            colours: Vec::new(),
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
            let (bank, coreset) = patches.fit(left_out)?;
            let dim = bank.whitening().origin().len();
            let descriptor = Descriptor::fit(&patches.sample(left_out), &coreset, dim)?;
            let kept = self.shuffled.iter().filter(|image| is_kept(image));
            model.layout = Some(self.layout(descriptor, kept.map(|image| image.0))?);
            model.patches = Some(PatchModel::MemoryBank(bank));
        }
        for colours in &self.colours {
            model.colours.push(colours.fit(left_out)?.0);
        }
        Ok(model)
    }

    /// From the first of the `images`.
    fn layout(
        &self,
        descriptor: Descriptor,
        images: impl Iterator<Item = usize>,
    ) -> Result<Layout> {
        let views = self
            .source
            .views(images.take(MOST_LAYOUTS / (1 + self.source.copies)));
        let mut parts = vec![Vec::new(); self.parts.len()];
        for batch in views.chunks(self.batch_size) {
            let describe = |&view: &View| descriptor.describe(&(self.source.features)(view)?);
            let descriptions = batch.par_iter().map(describe).collect::<Result<Vec<_>>>()?;
            for ((index, _), description) in batch.iter().zip(descriptions) {
                let part = self.parts.iter().position(|part| part.contains(index));
                parts[part.unwrap_or(0)].extend(description);
            }
        }
        parts.retain(|part| !part.is_empty());
        Layout::fit(descriptor, &parts, self.size)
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
