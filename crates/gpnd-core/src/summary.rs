//! What a detector remembers of its fit.

use crate::{BackboneRecord, Division, Method, Parts, Precision, Recipe};
use gpnd_manifold::{Losses, Stretch};
use serde::{Deserialize, Serialize};

/// The record of a fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The method of the autoencoder, or the one by which another model names classes.
    pub method: Option<Method>,
    /// The settings of the networks, if it trained any.
    pub recipe: Option<Recipe>,
    /// The backbone, if there is one.
    pub backbone: Option<BackboneRecord>,
    /// How many samples served each purpose.
    pub samples: Parts<usize>,
    /// The number of folds if it was cross-fitted, and otherwise 0.
    pub folds: usize,
    /// Training batches run.
    pub iterations: usize,
    /// Mean losses over up to 100 equal stretches of the run, in order.
    pub losses: Vec<Losses>,
    /// How far the decoder is from an isometry, on held-out samples.
    pub stretch: Option<Stretch>,
}

impl Summary {
    /// Before the model has added its own part.
    pub(crate) fn new(method: Option<Method>, division: Division) -> Self {
        Self {
            method,
            recipe: None,
            backbone: None,
            samples: division.samples,
            folds: division.folds,
            iterations: 0,
            losses: Vec::new(),
            stretch: None,
        }
    }

    /// What the model's large matrix products are rounded to, on a processor that can.
    pub fn precision(&self) -> Precision {
        match (&self.recipe, &self.backbone) {
            (Some(recipe), _) => recipe.training.precision,
            (_, Some(backbone)) => backbone.extraction().precision,
            _ => Precision::F32,
        }
    }
}
