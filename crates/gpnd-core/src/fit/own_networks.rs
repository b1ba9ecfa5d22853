//! Fits a score to the user's own networks.

use super::manifold::{Learned, fit_score, load_training_set, training_sets};
use super::{Fit, Fitted, TrainOwn};
use crate::model::Engine;
use crate::{BackboneChoice, Config, Error, Result};
use gpnd_data::{Dataset, Split};
use gpnd_manifold::ScoreSettings;
use rand::Rng;

impl Config {
    pub(super) fn check_for_own_networks(&self) -> Result<()> {
        let usual = Self::default();
        let has_backbone = !matches!(self.backbone, BackboneChoice::Auto | BackboneChoice::None);
        let others = [
            ("method", self.method != usual.method),
            ("preset", self.preset != usual.preset),
            ("backbone", has_backbone),
            ("features", self.features.is_some()),
            ("precision", self.precision.asks_for_16_bits()),
        ];
        let other = others
            .into_iter()
            .find_map(|(name, is_set)| is_set.then_some(name));
        match other.or(self.first_network_setting()) {
            Some(name) => Err(Error::unused(name, "networks of your own")),
            None => Ok(()),
        }
    }
}

impl Fit<'_> {
    pub(super) fn fit_own_networks(
        &self,
        mut train: TrainOwn,
        samples: &Dataset,
        split: &Split,
        rng: &mut impl Rng,
    ) -> Result<Fitted> {
        let sets = training_sets(samples, split)?;
        let (model, preprocessing, held_out) =
            fit_score(samples, split, ScoreSettings::default(), rng, |run| {
                let preprocessing = self.preprocessing(&sets[run], self.config.image_size()?)?;
                let training = load_training_set(&sets[run], &preprocessing)?;
                let (grid, mut batch) = (training.grid(), training.to_tensor(&self.device)?);
                if grid.pixels() == 1 {
                    batch = batch.flatten_from(1)?;
                }
                Ok(Learned {
                    networks: train(&batch, grid).map_err(Error::OwnTraining)?,
                    preprocessing,
                    training,
                })
            })?;
        Ok(Fitted {
            preprocessing,
            summary: self.summary(split),
            engine: Engine::Autoencoder(model.into()),
            held_out,
        })
    }
}
