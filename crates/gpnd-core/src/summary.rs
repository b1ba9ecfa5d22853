//! What a detector remembers of its fit.

use crate::{BackboneRecord, Method, Precision, Recipe};
use gpnd_manifold::{Losses, Stretch};
use serde::{Deserialize, Serialize};

/// The record of a fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The method.
    #[serde(default)]
    pub method: Method,
    /// The settings of the networks, if it trained any.
    pub recipe: Option<Recipe>,
    /// The backbone, if there is one.
    pub backbone: Option<BackboneRecord>,
    /// How many samples served each purpose.
    pub samples: Parts<usize>,
    /// The number of folds if it was cross-fitted, and otherwise 0.
    #[serde(default)]
    pub folds: usize,
    /// Training batches run.
    pub iterations: usize,
    /// Mean losses over up to 100 equal stretches of the run, in order.
    pub losses: Vec<Losses>,
    /// How far the decoder is from an isometry, on held-out samples.
    pub stretch: Option<Stretch>,
}

impl Summary {
    /// What the model's large matrix products are rounded to, on a processor that can.
    pub fn precision(&self) -> Precision {
        match (&self.recipe, &self.backbone) {
            (Some(recipe), _) => recipe.training.precision,
            (_, Some(backbone)) => backbone.extraction().precision,
            _ => Precision::F32,
        }
    }
}

/// The three parts of the normal data. They are disjoint, unless the model was cross-fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parts<T> {
    /// Trains the networks and the latent density.
    pub training: T,
    /// Fits what depends on the size of residuals, which is too small on training samples.
    pub held_out: T,
    /// Gives the p-values, and nothing else.
    pub calibration: T,
}
