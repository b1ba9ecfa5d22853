//! From a projection to a score: minus the log density along the manifold, plus terms for what
//! lies off it.

mod measure;
mod term;

use crate::loaded::Loaded;
use crate::projection::{Frozen, Projection};
use crate::{Error, Preset, Recipe, Result};
use gpnd_density::{GaussianMixture, GeneralizedGaussian, MixtureOptions, ResidualDensity};
use gpnd_kernels::squared_distance;
use gpnd_manifold::Samples;
use measure::Measure;
use rand::Rng;
use serde::{Deserialize, Serialize};
use term::{Term, spread};

const HISTOGRAM_BINS: usize = 30;
const MAX_COMPONENTS: usize = 24;
/// More codes than this do not improve a latent density.
const MAX_CODES: usize = 60_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Scorer {
    /// Equations 4.21, 4.23 and 4.26 of the dissertation.
    Paper {
        latent: GeneralizedGaussian,
        residual: ResidualDensity,
    },
    Default {
        latent: GaussianMixture,
        terms: Vec<Term>,
    },
}

impl Scorer {
    pub(crate) fn fit(
        recipe: &Recipe,
        frozen: &Frozen,
        training: &Loaded,
        held_out: &Loaded,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let (dim, grid) = (recipe.latent, frozen.projector.input());
        let codes = training_codes(frozen, training)?;
        if recipe.preset == Preset::Paper {
            let radii = held_out.project(frozen, |_, projection| Ok(radius(projection)))?;
            let residual =
                ResidualDensity::fit(&radii, HISTOGRAM_BINS, (grid.size() - dim) as f64)?;
            return Ok(Self::Paper {
                latent: GeneralizedGaussian::fit(&codes, dim)?,
                residual,
            });
        }

        let components = (codes.len() / dim / (4 * (dim + 1))).clamp(1, MAX_COMPONENTS);
        let options = MixtureOptions {
            components,
            ridge: 0.02,
            max_iterations: 15,
            ..MixtureOptions::default()
        };
        let latent = GaussianMixture::fit(&codes, dim, &options, rng)?;
        let shares = Measure::shares(grid, recipe.training.critic);
        let measured = held_out.project(frozen, |_, projection| {
            let penalty = -latent.log_density(&widen(projection.code))?;
            let values: Vec<f64> = shares
                .iter()
                .map(|(measure, _)| measure.of(projection))
                .collect();
            Ok((penalty, values))
        })?;
        let (penalties, rows): (Vec<_>, Vec<_>) = measured.into_iter().unzip();
        let unit = spread(penalties, 4.0 * (dim as f64).sqrt());

        let terms = shares.iter().enumerate().map(|(index, &(measure, share))| {
            Term::fit(
                measure,
                rows.iter().map(|row| row[index]).collect(),
                share * unit,
            )
        });
        Ok(Self::Default {
            latent,
            terms: terms.collect(),
        })
    }

    /// The length of the codes that it takes.
    pub(crate) fn latent(&self) -> usize {
        match self {
            Self::Paper { latent, .. } => latent.dim(),
            Self::Default { latent, .. } => latent.dim(),
        }
    }

    /// `None` if the networks overflowed.
    pub(crate) fn score(&self, projection: Projection) -> Option<f64> {
        Some(self.terms(projection).map(|(_, term)| term).sum())
            .filter(|score: &f64| score.is_finite())
    }

    pub(crate) fn terms(
        &self,
        projection: Projection,
    ) -> impl Iterator<Item = (&'static str, f64)> {
        let code = widen(projection.code);
        let (along, histogram, terms) = match self {
            Self::Paper { latent, residual } => {
                (latent.log_density(&code), Some(residual), &[][..])
            }
            Self::Default { latent, terms } => (latent.log_density(&code), None, &terms[..]),
        };
        std::iter::once(("latent", -along.unwrap_or(f64::NAN)))
            .chain(
                histogram.map(|residual| ("residual", -residual.log_density(radius(projection)))),
            )
            .chain(
                terms
                    .iter()
                    .map(move |term| (term.name(), term.of(projection))),
            )
    }
}

/// The codes of evenly spaced training samples, row by row.
fn training_codes(frozen: &Frozen, training: &Loaded) -> Result<Vec<f64>> {
    let step = training.count().div_ceil(MAX_CODES);
    let checksum =
        |projection: Projection| crc32fast::hash(bytemuck::cast_slice(projection.nearest));
    let projected = training.project_every(step, frozen, |_, projection| {
        Ok((widen(projection.code), checksum(projection)))
    })?;
    if projected
        .iter()
        .all(|(_, checksum)| *checksum == projected[0].1)
    {
        return Err(Error::Collapsed(
            "it gives every sample the same constant reconstruction; lower the learning rate",
        ));
    }
    Ok(projected.into_iter().flat_map(|(code, _)| code).collect())
}

fn radius(projection: Projection) -> f64 {
    squared_distance(projection.sample, projection.nearest).sqrt()
}

fn widen(code: &[f32]) -> Vec<f64> {
    code.iter().copied().map(f64::from).collect()
}
