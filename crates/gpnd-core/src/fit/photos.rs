//! Fits linear manifolds to a backbone's features.

use super::{Fit, Fitted};
use crate::model::Engine;
use crate::photos::Photos;
use crate::recipe::layout;
use crate::{BackboneChoice, Features, Result, Summary, classes};
use gpnd_data::{Dataset, ImageSize, Split};
use gpnd_manifold::{Losses, Progress};
use gpnd_photo::{FeatureExtractor, Images};
use rand::Rng;
use std::sync::Arc;

impl Fit<'_> {
    pub(super) fn fit_photos(
        &mut self,
        (choice, features): (BackboneChoice, Features),
        samples: &Dataset,
        split: &Split,
        class_names: &[String],
        rng: &mut impl Rng,
    ) -> Result<Fitted> {
        let training = samples.select(&split.training)?;
        let classes = classes::of_training_samples(&training, class_names)?;
        let (weights, backbone) = choice.open(features, &mut self.downloads)?;
        let size = ImageSize::Cells {
            side: self.config.size.unwrap_or(weights.family().image_side()),
            cell: weights.family().cell(),
        };
        let preprocessing = self.preprocessing(&training, size)?;
        let grid = layout(preprocessing.shape()).0;
        let extractor = FeatureExtractor::new(&weights, grid, features, &self.device)?
            .with_cache(self.cache.clone());
        drop(weights);

        let summary = Summary {
            backbone: Some(backbone.clone()),
            ..self.summary(split)
        };
        let mut progress = Progress {
            iteration: 0,
            iterations: summary.samples.training + summary.samples.held_out,
            epoch: 0,
            losses: Losses::default(),
        };
        let images = Images {
            dataset: samples,
            preprocessing: &preprocessing,
            classes: &classes,
        };
        let (model, held_out) = gpnd_photo::fit(&extractor, images, split, rng, || {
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
