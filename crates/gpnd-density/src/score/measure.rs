//! The quantities that the default score has terms for.

use serde::{Deserialize, Serialize};

use super::{Measurement, Wanted};

/// What a [`Term`](super::Term) looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// The Jacobian's `log det S`.
    LogVolume,
    /// The residual's squared length.
    Residual,
    /// That of an image's residual at a quarter of its resolution, over the image's contrast.
    CoarseResidual,
    /// The greatest local mean of the squared residual, over the contrast.
    PeakResidual,
    /// The critic's log odds.
    Critic,
    /// The distance of an image's edges from the usual ones.
    Edges,
    /// The negative of the classifier's highest value.
    #[serde(rename = "doubt")]
    Classifier,
}

/// How a measure `v` with the median `m` adds to the score.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Penalty {
    /// `v - m`.
    Linear,
    /// `ln(1 + v / m)`, from a Student density. For long residuals it is the paper's hypersphere
    /// term, with an effective dimension in place of the nominal one.
    Student,
    /// `(v / m)^2`, so that one clear defect outweighs an otherwise ordinary image.
    Square,
}

/// What a model has, which decides the terms of its default score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModelTraits {
    /// Its samples are images.
    pub images: bool,
    /// It measures a Jacobian.
    pub jacobian: bool,
    /// It has a critic.
    pub critic: bool,
    /// It knows the usual edges.
    pub edges: bool,
    /// The classes of its linear classifier, or 0 if it has none.
    pub classes: usize,
    /// The number of its training samples.
    pub samples: usize,
    /// It is to withstand small perturbations.
    pub robust: bool,
}

pub(super) struct Definition {
    pub name: &'static str,
    pub penalty: Penalty,
    /// The penalty's spread among normal samples, on most data.
    pub usual_spread: f64,
    pub value: fn(&Measurement) -> f64,
    pub want: fn(&mut Wanted),
    /// The spread that the term gets, relative to the latent term's, in a model that has it.
    pub share: fn(ModelTraits) -> Option<f64>,
}

impl Measure {
    /// In the order of the score's terms.
    pub const ALL: [Self; 7] = [
        Self::LogVolume,
        Self::Residual,
        Self::CoarseResidual,
        Self::PeakResidual,
        Self::Critic,
        Self::Edges,
        Self::Classifier,
    ];

    /// How it adds to the score.
    pub fn penalty(self) -> Penalty {
        self.definition().penalty
    }

    /// The spread that the default score gives its term, relative to the latent term's. It is
    /// `None` if such a model has no such term.
    pub fn share(self, model: ModelTraits) -> Option<f64> {
        (self.definition().share)(model)
    }

    pub(super) fn definition(self) -> Definition {
        match self {
            Self::LogVolume => Definition {
                name: "jacobian",
                penalty: Penalty::Linear,
                usual_spread: 10.0,
                value: |it| it.log_volume,
                want: |wanted| wanted.jacobian = true,
                share: |model| model.jacobian.then_some(0.25),
            },
            Self::Residual => Definition {
                name: "residual",
                penalty: Penalty::Student,
                usual_spread: 1.0,
                value: |it| it.squared_residual,
                want: |_| {},
                share: |model| (!model.images).then_some(4.0),
            },
            Self::CoarseResidual => Definition {
                name: "residual",
                penalty: Penalty::Student,
                usual_spread: 1.0,
                value: |it| it.profile[0].into(),
                want: |wanted| wanted.profile = true,
                // The other terms need many samples to learn from, and this one does not.
                share: |model| {
                    let share = 20.0 / (model.samples as f64).sqrt();
                    model.images.then_some(share.clamp(0.35, 3.0))
                },
            },
            Self::PeakResidual => Definition {
                name: "peak",
                penalty: Penalty::Square,
                usual_spread: 6.0,
                value: |it| it.profile[1].into(),
                want: |wanted| wanted.profile = true,
                // A small spot is just what an attack adds.
                share: |model| (model.images && !model.robust).then_some(0.15),
            },
            Self::Critic => Definition {
                name: "critic",
                penalty: Penalty::Linear,
                usual_spread: 3.5,
                value: |it| it.log_odds,
                want: |wanted| wanted.critic = true,
                share: |model| model.critic.then_some(if model.edges { 1.25 } else { 1.0 }),
            },
            Self::Edges => Definition {
                name: "edges",
                penalty: Penalty::Linear,
                usual_spread: 0.15,
                value: |it| it.edges,
                want: |wanted| wanted.edges = true,
                share: |model| model.edges.then_some(0.5),
            },
            Self::Classifier => Definition {
                name: "classifier",
                penalty: Penalty::Linear,
                usual_spread: 1.0,
                value: |it| it.class.map_or(0.0, |(_, value)| -value),
                want: |_| {},
                // Beside a critic it has more terms to hold its own against.
                share: |model| (model.classes > 0).then_some(if model.critic { 2.5 } else { 1.75 }),
            },
        }
    }
}
