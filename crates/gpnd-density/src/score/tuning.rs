//! Tunes two weights of the papers' score on labelled outliers, as the code of GPND's authors does.

use gpnd_metrics::{Class, Ranking};
use serde::{Deserialize, Deserializer, de::Error as _};

use super::{Measurement, Scorer};
use crate::{ResidualDensity, Result, check};

impl Scorer {
    /// The same score, with the latent term's weight and the residual's exponent that give the best
    /// F1 for the `normal` class. Each is multiplied by a power of `sqrt(2)`: the weight by 1/8 to 8,
    /// and the exponent by 1/8 to 64. Of equally good pairs it takes the nearest to the present one.
    /// Any score but [`Self::Paper`] stays as it is.
    ///
    /// The networks must not have been trained on these samples, and none may be a test sample.
    ///
    /// # Errors
    /// If either list is empty, or a score is not finite.
    pub fn tuned(&self, normal: &[Measurement], outliers: &[Measurement]) -> Result<Self> {
        let Self::Paper {
            latent,
            residual,
            latent_weight,
        } = self
        else {
            return Ok(self.clone());
        };
        check::at_least("normal samples", normal.len(), 1)?;
        check::at_least("outliers", outliers.len(), 1)?;
        let samples = || normal.iter().chain(outliers);
        let is_novel: Vec<bool> = (0..samples().count())
            .map(|at| at >= normal.len())
            .collect();
        let mut steps: Vec<[i32; 2]> = (-6..=6)
            .flat_map(|latent| (-6..=12).map(move |exponent| [latent, exponent]))
            .collect();
        steps.sort_by_key(|[latent, exponent]| latent.pow(2) + exponent.pow(2));

        let (mut best, mut best_f1) = (self.clone(), 0.0);
        for step in steps {
            let [weight, exponent] = step.map(|step| (f64::from(step) / 2.0).exp2());
            let dimension = 1.0 + exponent * (residual.dimension() - 1.0);
            let candidate = Self::Paper {
                latent: latent.clone(),
                residual: ResidualDensity::new(residual.histogram().clone(), dimension)?,
                latent_weight: weight * latent_weight,
            };
            let scores: Vec<f64> = samples().map(|sample| candidate.score(sample)).collect();
            check::finite("the scores to tune on", &scores)?;
            let ranking = Ranking::new(&scores, &is_novel);
            let f1 = ranking.map_or(0.0, |ranking| ranking.best_f1(Class::Normal).f1);
            if f1 > best_f1 {
                (best, best_f1) = (candidate, f1);
            }
        }
        Ok(best)
    }
}

pub(super) fn untuned() -> f64 {
    1.0
}

pub(super) fn read_weight<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let weight = f64::deserialize(deserializer)?;
    check::within("the latent term's weight", weight, 1e-6..=1e6).map_err(D::Error::custom)?;
    Ok(weight)
}
