//! Fits linear manifolds to a backbone's features.

use super::{Fit, Split, classes};
use crate::calibrate::Scores;
use crate::model::{Engine, Model};
use crate::normal::Normal;
use crate::photos::{PhotoSetup, Photos};
use crate::{BackboneChoice, Features, Result, Summary};
use gpnd_data::ImageSize;
use gpnd_manifold::{Losses, Progress};
use rand::Rng;

impl Fit<'_> {
    /// Gives the model, and the scores of the samples in the folds.
    pub(super) fn learn_photos(
        &mut self,
        (choice, features): (BackboneChoice, Features),
        normal: &Normal,
        split: &Split,
        names: Vec<String>,
        rng: &mut impl Rng,
    ) -> Result<(Model, Scores)> {
        let training = normal.samples().select(&split.training)?;
        let classes = classes::of_training_samples(&training, &names)?;
        let (weights, backbone, side) = choice.open(features, &mut self.downloads)?;
        let size = ImageSize::Cells {
            side: self.config.size.unwrap_or(side),
            cell: weights.family().cell(),
        };
        let preprocessing = self.preprocessing(&training, size)?;
        let samples = split.sizes();
        let summary = Summary {
            method: self.config.method,
            recipe: None,
            backbone: Some(backbone.clone()),
            samples,
            folds: split.refits().len(),
            iterations: 0,
            losses: Vec::new(),
            stretch: None,
        };
        let mut progress = Progress {
            iteration: 0,
            iterations: samples.training + samples.held_out,
            epoch: 0,
            losses: Losses::default(),
        };
        let setup = PhotoSetup {
            weights,
            backbone,
            preprocessing: &preprocessing,
            device: self.device.clone(),
            cache: self.cache.clone(),
        };
        let (photos, held_out) =
            Photos::fit(setup, normal.samples(), split, &classes, rng, || {
                progress.iteration += 1;
                self.report(&progress)
            })?;
        let model = Model {
            preprocessing,
            classes: names,
            summary,
            fingerprints: None,
            engine: Engine::Photos(photos.into()),
        };
        Ok((model, held_out))
    }
}
