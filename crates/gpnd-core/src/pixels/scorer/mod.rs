//! From a reading to a score: minus the log density along the manifold, plus terms for what lies
//! off it.

mod term;

pub(crate) use term::{Measure, Term, median};

use crate::pixels::instrument::{Reading, Wanted};
use crate::{Method, Preset, Recipe, Result};
use gpnd_density::{GeneralizedGaussian, LatentDensity, ResidualDensity};
use gpnd_kernels::Grid;
use rand::Rng;
use serde::{Deserialize, Serialize};
use term::spread;

const HISTOGRAM_BINS: usize = 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Scorer {
    /// Equations 4.21, 4.23 and 4.26 of the dissertation, or with a Jacobian 4.6 and 4.7.
    Paper {
        latent: LatentDensity,
        residual: ResidualDensity,
    },
    /// OAAE's.
    Angle,
    Default {
        latent: LatentDensity,
        terms: Vec<Term>,
    },
}

impl Scorer {
    /// The density of the training samples' `codes`, given row by row, if the score has one.
    pub(super) fn fit_latent(
        recipe: &Recipe,
        codes: &[f64],
        rng: &mut impl Rng,
    ) -> Result<Option<LatentDensity>> {
        Ok(match (recipe.preset, recipe.method) {
            (Preset::Paper, Method::Oaae) => None,
            (Preset::Paper, _) => Some(LatentDensity::Independent(GeneralizedGaussian::fit(
                codes,
                recipe.latent,
            )?)),
            (Preset::Default, _) => Some(LatentDensity::fit_mixture(codes, recipe.latent, rng)?),
        })
    }

    /// What [`Self::fit`] needs in its readings, beside the latent density.
    pub(super) fn wanted_for_fitting(recipe: &Recipe, grid: Grid) -> Wanted {
        match (recipe.preset, recipe.method) {
            (Preset::Paper, Method::Oaae) => Self::Angle.wanted(),
            (Preset::Paper, _) => wanted_by([]),
            (Preset::Default, _) => wanted_by(shares(recipe, grid).into_iter().map(|it| it.0)),
        }
    }

    /// `latent` is from [`Self::fit_latent`].
    pub(super) fn fit(
        recipe: &Recipe,
        grid: Grid,
        latent: Option<LatentDensity>,
        held_out: &[Reading],
    ) -> Result<Self> {
        let Some(latent) = latent else {
            return Ok(Self::Angle);
        };
        let dim = recipe.latent;
        if recipe.preset == Preset::Paper {
            let radii = Vec::from_iter(held_out.iter().map(|it| it.squared_residual.sqrt()));
            let residual =
                ResidualDensity::fit(&radii, HISTOGRAM_BINS, (grid.size() - dim) as f64)?;
            return Ok(Self::Paper { latent, residual });
        }
        let penalties = held_out.iter().map(|reading| -reading.latent);
        let unit = spread(penalties.collect(), 4.0 * (dim as f64).sqrt());
        let terms = shares(recipe, grid)
            .into_iter()
            .map(|(measure, share)| Term::fit(measure, held_out, share * unit));
        Ok(Self::Default {
            latent,
            terms: terms.collect(),
        })
    }

    pub(crate) fn latent(&self) -> Option<&LatentDensity> {
        match self {
            Self::Paper { latent, .. } | Self::Default { latent, .. } => Some(latent),
            Self::Angle => None,
        }
    }

    pub(crate) fn wanted(&self) -> Wanted {
        match self {
            Self::Paper { .. } => wanted_by([]),
            Self::Angle => Wanted {
                angle: true,
                ..Wanted::default()
            },
            Self::Default { terms, .. } => wanted_by(terms.iter().map(|term| term.measure)),
        }
    }

    /// The named terms whose sum is the score.
    pub(crate) fn terms(&self, reading: &Reading, has_jacobian: bool) -> Vec<(&'static str, f64)> {
        let mut all = vec![("latent", -reading.latent)];
        match self {
            Self::Paper { residual, .. } => {
                all.extend(has_jacobian.then_some(("jacobian", reading.log_volume)));
                all.push((
                    "residual",
                    -residual.log_density(reading.squared_residual.sqrt()),
                ));
            }
            Self::Angle => all = vec![("angle", reading.angle)],
            Self::Default { terms, .. } => {
                all.extend(terms.iter().map(|term| (term.name(), term.of(reading))))
            }
        }
        all
    }
}

/// The default's measures, each with the spread that its term gets among normal samples, relative
/// to the latent term's.
fn shares(recipe: &Recipe, grid: Grid) -> Vec<(Measure, f64)> {
    let (is_image, labelled) = (grid.pixels() > 1, recipe.method.uses_labels());
    let shares = [
        (Measure::LogVolume, 0.25, recipe.jacobian.is_some()),
        (Measure::Residual, 4.0, !is_image),
        (Measure::CoarseResidual, 0.35, is_image),
        // A small spot is just what an attack adds.
        (
            Measure::PeakResidual,
            if labelled { 0.1 } else { 0.25 },
            is_image && recipe.robust.is_none(),
        ),
        (Measure::Critic, 1.0, recipe.training.critic),
        (Measure::Doubt, 1.25, labelled),
    ];
    shares
        .into_iter()
        .filter(|share| share.2)
        .map(|(measure, share, _)| (measure, share))
        .collect()
}

fn wanted_by(measures: impl IntoIterator<Item = Measure>) -> Wanted {
    let mut wanted = Wanted {
        latent: true,
        jacobian: true,
        ..Wanted::default()
    };
    for measure in measures {
        match measure {
            Measure::LogVolume | Measure::Residual | Measure::Doubt => {}
            Measure::CoarseResidual | Measure::PeakResidual => wanted.profile = true,
            Measure::Critic => wanted.critic = true,
        }
    }
    wanted
}
