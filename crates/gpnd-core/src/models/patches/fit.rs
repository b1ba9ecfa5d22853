//! Fits a model of photographs to a backbone's features.

use super::Patches;
use crate::file::move_aside;
use crate::job::Job;
use crate::recipe::layout;
use crate::{
    BackboneChoice, BackboneRecord, Error, FeatureCache, Features, Note, Precision,
    PrecisionChoice, Result, classes,
};
use gpnd_calibrate::Fitted;
use gpnd_data::{Dataset, ImageSize, Preprocessing};
use gpnd_photo::{Augmentation, Extraction, FeatureExtractor, Photographs, Survey};
use std::path::Path;
use std::sync::Arc;

pub(super) fn learn(
    job: &mut Job,
    choice: &BackboneChoice,
    features: Features,
) -> Result<Fitted<Patches>> {
    let (config, options) = (&job.config, &mut job.options);
    let training = job.samples.select(&job.split.training)?;
    let classes = classes::of_training_samples(&training, &job.classes)?;
    let (weights, folder) = choice.open(&mut options.downloads)?;
    let (usual, cell) = (weights.family().image_side(), weights.family().cell());
    let (least, most) = match config.size {
        Some(side) => (side, side),
        None if config.full_size => (usual, usize::MAX),
        None if features.has_patches() => (usual, Extraction::USUAL_SIDE * cell),
        None => (usual, usual),
    };
    let preprocess = |most| {
        job.preprocessor
            .fit(&training, ImageSize::Cells { least, most, cell })
    };
    let (mut preprocessing, mut tokens) = (preprocess(most)?, None);
    let mut augmentation = Augmentation::default();
    // Scenes have no part, and differ by far more than copies of one would.
    if features == Features::Patches {
        // All the samples, so that a second fit without the outliers decides the same and finds its features.
        let survey = Survey::new(&job.samples, &preprocessing)?;
        augmentation = survey.augmentation(job.samples.len(), config.seed);
        job.notes
            .extend(augmentation.is_loose.then_some(Note::LoosePart));
        let may_skip =
            weights.family().is_transformer() && config.size.is_none() && !config.full_size;
        if may_skip && let Some(close_up) = survey.close_up(&job.samples, cell, preprocess)? {
            (preprocessing, tokens) = (close_up.0, Some(close_up.1));
        }
    }
    if features.has_patches() {
        note_stretched(&mut preprocessing, &job.samples, &mut job.notes);
        note_patch_size(&preprocessing, cell, tokens, &mut job.notes);
    }
    let grid = layout(preprocessing.shape()).0;
    let at = |precision| Extraction {
        precision,
        ..Extraction::new(features, grid.pixels() / cell.pow(2)).with_tokens(tokens)
    };
    // Bytes are taken only where this fit can measure what they do to the scores.
    let tries_bytes = config.precision == PrecisionChoice::Auto
        && weights.family().is_transformer()
        && options.device.is_cpu()
        && Precision::Int8.is_available();
    let safe = config.precision.or(Precision::Int16);

    let cache = match (
        options.features.take().or(options.cache.clone()),
        &options.checkpoint,
    ) {
        (None, Some(path)) => open_checkpoint(path, options.resume)?,
        (cache, _) => cache.unwrap_or_default(),
    };
    options.features = Some(cache.clone());
    let views = job.split.learned_groups.concat().len() * (1 + augmentation.copies);
    let steps = views + job.summary.samples.held_out;
    let (start, mut done) = (job.rng.get_word_pos(), 0);
    let mut fit = |precision, is_checked: bool| -> Result<_> {
        let extractor = FeatureExtractor::new(&weights, grid, at(precision), &options.device)?;
        let reference = is_checked.then(|| {
            FeatureExtractor::new(&weights.as_in(precision), grid, at(safe), &options.device)
        });
        let reference = reference.transpose()?;
        let photographs = Photographs {
            dataset: &job.samples,
            preprocessing: &preprocessing,
            extractor: &extractor,
            reference: reference.as_ref(),
        };
        // Each try draws the same numbers, so the second is the fit that asks for its precision.
        job.rng.set_word_pos(start);
        let total = done + steps;
        let fitted = photographs.fit(
            &job.split,
            &classes,
            augmentation,
            &cache,
            &mut job.rng,
            || {
                done += 1;
                options.report_step(done, total)
            },
        )?;
        Ok((
            fitted,
            extractor.with_cache(options.cache.clone()),
            precision,
        ))
    };
    let ((model, held_out), extractor, precision) =
        match tries_bytes.then(|| fit(Precision::Int8, true)) {
            None | Some(Err(Error::Photo(gpnd_photo::Error::Rounding))) => fit(safe, false)?,
            Some(tried) => tried?,
        };
    let backbone = BackboneRecord::new(&weights, folder, at(precision))?;
    job.summary.backbone = Some(backbone.clone());
    let model = Patches {
        model,
        backbone,
        embedded: None,
        grid,
        device: options.device.clone(),
        extractor: Arc::new(extractor).into(),
    };
    Ok(Fitted {
        model,
        preprocessing,
        held_out,
    })
}

/// The features so far. Those of other images or settings are simply not asked for.
fn open_checkpoint(path: &Path, resume: bool) -> Result<FeatureCache> {
    match FeatureCache::open(path) {
        Err(gpnd_photo::Error::NotACache(_)) if !resume => move_aside(path)?,
        outcome => return Ok(outcome?),
    }
    Ok(FeatureCache::open(path)?)
}

/// A line's frames have one aspect ratio, and any other is then refused. Crops may have many.
fn note_stretched(preprocessing: &mut Preprocessing, samples: &Dataset, notes: &mut Vec<Note>) {
    let stretched = preprocessing.keep_aspect_of(samples);
    notes.extend(stretched.first().map(|&first| Note::Stretched {
        count: stretched.len(),
        example: samples.id(first),
    }));
}

/// Tells the user how small a defect can be.
fn note_patch_size(
    preprocessing: &Preprocessing,
    cell: usize,
    tokens: Option<usize>,
    notes: &mut Vec<Note>,
) {
    let source = layout(preprocessing.source_shape()).0;
    let shrinkage = source.pixels() as f64 / layout(preprocessing.shape()).0.pixels() as f64;
    let side = (cell as f64 * shrinkage.sqrt()).round() as usize;
    notes.push(Note::PatchSize {
        side,
        width: source.width,
        height: source.height,
    });
    let cells = layout(preprocessing.shape()).0.pixels() / cell.pow(2);
    notes.extend(tokens.map(|tokens| Note::CloseUp { tokens, cells }));
    notes.extend((2 * side >= 3 * cell).then_some(Note::CoarsePatches));
}
