//! Fits a model of photographs to a backbone's features.

use super::{Fit, Fitted, checkpoint};
use crate::model::Engine;
use crate::photos::Photos;
use crate::recipe::layout;
use crate::{BackboneChoice, BackboneRecord, Features, Precision, Result, Summary, classes};
use gpnd_data::{Dataset, ImageSize, Preprocessing, Split};
use gpnd_manifold::{Losses, Progress};
use gpnd_photo::{Extraction, FeatureExtractor, Photographs};
use rand::Rng;
use std::sync::Arc;

impl Fit<'_> {
    pub(super) fn fit_photos(
        &mut self,
        (choice, features): (BackboneChoice, Features),
        (samples, split): (&Dataset, &Split),
        class_names: &[String],
        rng: &mut impl Rng,
        notes: &mut Vec<String>,
    ) -> Result<Fitted> {
        let training = samples.select(&split.training)?;
        let classes = classes::of_training_samples(&training, class_names)?;
        let (weights, folder) = choice.open(&mut self.downloads)?;
        let (usual, cell) = (weights.family().image_side(), weights.family().cell());
        let (least, most) = match self.config.size {
            Some(side) => (side, side),
            None if self.config.full_size => (usual, usize::MAX),
            None if features.has_patches() => (usual, Extraction::USUAL_SIDE * cell),
            None => (usual, usual),
        };
        let preprocessing =
            self.preprocessing(&training, ImageSize::Cells { least, most, cell })?;
        notes.extend(
            features
                .has_patches()
                .then(|| resolution(&preprocessing, cell)),
        );
        let grid = layout(preprocessing.shape()).0;
        let extraction = Extraction {
            precision: self.config.precision.or(Precision::Int16),
            ..Extraction::new(features, grid.pixels() / cell.pow(2))
        };
        let extractor = FeatureExtractor::new(&weights, grid, extraction, &self.device)?
            .with_cache(self.cache.clone());
        let backbone = BackboneRecord::new(&weights, folder, extraction)?;
        drop(weights);

        let summary = Summary {
            backbone: Some(backbone.clone()),
            ..self.summary(split)
        };
        let mut progress = Progress {
            iteration: 0,
            iterations: split.learned_groups.concat().len() + summary.samples.held_out,
            epoch: 0,
            losses: Losses::default(),
        };
        let cache = match (&self.cache, &self.checkpoint) {
            (None, Some(path)) => checkpoint::of_features(path, self.resume)?,
            (cache, _) => cache.clone().unwrap_or_default(),
        };
        let photographs = Photographs {
            dataset: samples,
            preprocessing: &preprocessing,
            extractor: &extractor,
        };
        let (model, held_out) = photographs.fit(split, &classes, &cache, rng, || {
            progress.iteration += 1;
            self.report(&progress)
        })?;
        let photos = Photos {
            model,
            backbone,
            grid,
            device: self.device.clone(),
            extractor: Arc::new(extractor).into(),
        };
        Ok(Fitted {
            preprocessing,
            summary,
            engine: Engine::Photos(photos.into()),
            held_out,
        })
    }
}

/// Tells the user how small a defect can be.
fn resolution(preprocessing: &Preprocessing, cell: usize) -> String {
    let [source, input] =
        [preprocessing.source_shape(), preprocessing.shape()].map(|it| layout(it).0);
    let side = (cell as f64 * (source.pixels() as f64 / input.pixels() as f64).sqrt()).round();
    let advice = match side >= 1.5 * cell as f64 {
        true => " A defect much smaller than that needs a larger size, or the full one.",
        false => "",
    };
    format!(
        "One patch covers {side} x {side} px of a {} x {} photograph.{advice}",
        source.width, source.height
    )
}
