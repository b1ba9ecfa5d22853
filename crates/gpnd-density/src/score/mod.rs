//! From a measurement to a score: minus the log density along the manifold, plus terms for what
//! lies off it.

mod class_scale;
mod measure;
mod measurement;
mod term;
mod tuning;

use serde::{Deserialize, Serialize};

use crate::{LatentDensity, ResidualDensity, Result};
pub use class_scale::ClassScale;
pub use measure::{Measure, ModelTraits, Penalty};
pub use measurement::{Measurement, Wanted};
pub use term::Term;
use term::spread;

const HISTOGRAM_BINS: usize = 30;

/// Turns a [`Measurement`] into a score. Higher is more novel.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Scorer {
    /// Equations 4.21, 4.23 and 4.26 of the dissertation, or with a Jacobian 4.6 and 4.7.
    Paper {
        /// The density of codes.
        latent: LatentDensity,
        /// The density of residuals.
        residual: ResidualDensity,
        /// The factor on the codes' log density. It is positive, and 1 unless [tuned](Self::tuned).
        #[serde(default = "tuning::untuned", deserialize_with = "tuning::read_weight")]
        latent_weight: f64,
    },
    /// OAAE's: [`Measurement::angle`].
    Angle,
    /// Minus the code's log density, plus weighted terms.
    #[serde(rename = "default")]
    Weighted {
        /// The density of codes.
        latent: LatentDensity,
        /// The other terms.
        terms: Vec<Term>,
        /// With a classifier, the scale of the latent term for each of its classes.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        class_scales: Vec<ClassScale>,
    },
}

impl Scorer {
    /// The papers' score, for residuals that fill `residual_dimension` dimensions. Like
    /// [`Self::weighted`], it needs normal samples that the networks were not trained on, since
    /// theirs fit too well.
    ///
    /// # Errors
    /// As [`ResidualDensity::fit`].
    pub fn paper(
        latent: LatentDensity,
        residual_dimension: usize,
        held_out: &[Measurement],
    ) -> Result<Self> {
        let radii = Vec::from_iter(held_out.iter().map(|it| it.squared_residual.sqrt()));
        let residual = ResidualDensity::fit(&radii, HISTOGRAM_BINS, residual_dimension as f64)?;
        Ok(Self::Paper {
            latent,
            residual,
            latent_weight: 1.0,
        })
    }

    /// The default score. Each term is weighted so that its spread among the `held_out` samples is
    /// its [share](Measure::share) of the latent term's.
    ///
    /// ```
    /// use gpnd_density::{GeneralizedGaussian, LatentDensity, Measurement, ModelTraits, Scorer};
    ///
    /// let codes: Vec<f64> = (0..100).map(|i| f64::from(i).sin()).collect();
    /// let latent = LatentDensity::Independent(GeneralizedGaussian::fit(&codes, 1)?);
    /// let with_residual = |squared_residual| Measurement { squared_residual, ..Measurement::default() };
    /// let held_out = [0.1, 0.2, 0.3].map(with_residual);
    /// let scorer = Scorer::weighted(latent, ModelTraits::default(), &held_out);
    /// assert!(scorer.score(&with_residual(9.0)) > scorer.score(&held_out[2]));
    /// # Ok::<(), gpnd_density::Error>(())
    /// ```
    pub fn weighted(latent: LatentDensity, model: ModelTraits, held_out: &[Measurement]) -> Self {
        let penalties = held_out.iter().map(|it| -it.log_density);
        let unit = spread(penalties.collect(), 4.0 * (latent.dim() as f64).sqrt());
        let fit =
            |measure: Measure| Some(Term::fit(measure, held_out, measure.share(model)? * unit));
        Self::Weighted {
            latent,
            terms: Measure::ALL.into_iter().filter_map(fit).collect(),
            class_scales: ClassScale::fit_each(model.classes, held_out, unit),
        }
    }

    /// The density of codes, if the score has one.
    pub fn latent(&self) -> Option<&LatentDensity> {
        match self {
            Self::Paper { latent, .. } | Self::Weighted { latent, .. } => Some(latent),
            Self::Angle => None,
        }
    }

    /// What it needs in a measurement.
    pub fn wanted(&self) -> Wanted {
        let is_angle = matches!(self, Self::Angle);
        let mut wanted = Wanted {
            latent: !is_angle,
            jacobian: !is_angle,
            angle: is_angle,
            ..Wanted::default()
        };
        if let Self::Weighted { terms, .. } = self {
            for term in terms {
                (term.measure.definition().want)(&mut wanted);
            }
        }
        wanted
    }

    /// The sum of the terms.
    pub fn score(&self, measurement: &Measurement) -> f64 {
        self.terms(measurement, true)
            .into_iter()
            .map(|(_, term)| term)
            .sum()
    }

    /// The named terms. The papers' score lists the Jacobian's only if the model `has_jacobian`.
    pub fn terms(&self, measurement: &Measurement, has_jacobian: bool) -> Vec<(&'static str, f64)> {
        let mut all = vec![("latent", -measurement.log_density)];
        match self {
            Self::Paper {
                residual,
                latent_weight,
                ..
            } => {
                all[0].1 *= latent_weight;
                all.extend(has_jacobian.then_some(("jacobian", measurement.log_volume)));
                let radius = measurement.squared_residual.sqrt();
                all.push(("residual", -residual.log_density(radius)));
            }
            Self::Angle => all = vec![("angle", measurement.angle)],
            Self::Weighted {
                terms,
                class_scales,
                ..
            } => {
                if let Some(scale) = measurement.class.and_then(|it| class_scales.get(it.0)) {
                    all[0].1 = scale.factor * all[0].1 + scale.offset;
                }
                all.extend(terms.iter().map(|term| (term.name(), term.of(measurement))));
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::GeneralizedGaussian;

    #[test]
    fn the_residual_of_images_weighs_more_the_fewer_they_are() -> Result<()> {
        let latent = LatentDensity::Independent(GeneralizedGaussian::fit(&[-1.0, 0.0, 2.0], 1)?);
        let held_out = Vec::from_iter((0..=10_000u16).map(|rank| Measurement {
            log_density: -f64::from(rank) / 2000.0,
            profile: [f32::from(rank), 1.0],
            ..Measurement::default()
        }));
        for (samples, share) in [(10, 3.0), (400, 1.0), (50_000, 0.35)] {
            let model = ModelTraits {
                images: true,
                samples,
                ..ModelTraits::default()
            };
            let scorer = Scorer::weighted(latent.clone(), model, &held_out);
            let [low, high] = [1000, 9000].map(|rank| scorer.terms(&held_out[rank], false));
            let [along, off] = [0, 1].map(|term| high[term].1 - low[term].1);
            assert!((off / along - share).abs() < 0.01, "{off} beside {along}");
        }
        Ok(())
    }
}
