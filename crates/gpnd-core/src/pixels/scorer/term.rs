//! One term of the default score, weighted by how much it varies among normal samples.

use crate::pixels::instrument::Reading;
use serde::{Deserialize, Serialize};

/// The number of held-out samples at which a measured spread counts as much as the usual one.
const PRIOR_SAMPLES: f64 = 20.0;
/// A median residual below this is rounding.
const LEAST_MEDIAN: f64 = 1e-10;

/// What the default score looks at, beside the latent code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Measure {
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
    /// The negative of the classifier's highest value.
    Doubt,
}

impl Measure {
    /// A residual is divided by its median. The others' medians are subtracted, and may be anything.
    fn least_median(self) -> f64 {
        match self {
            Self::Residual | Self::CoarseResidual | Self::PeakResidual => LEAST_MEDIAN,
            Self::LogVolume | Self::Critic | Self::Doubt => f64::MIN,
        }
    }

    fn of(self, reading: &Reading) -> f64 {
        match self {
            Self::LogVolume => reading.log_volume,
            Self::Residual => reading.squared_residual,
            Self::CoarseResidual => reading.profile[0].into(),
            Self::PeakResidual => reading.profile[1].into(),
            Self::Critic => reading.log_odds,
            Self::Doubt => reading.class.map_or(0.0, |(_, value)| -value),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub(crate) struct Term {
    pub measure: Measure,
    /// The measure's median among normal samples.
    pub median: f64,
    pub weight: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    measure: Measure,
    median: f64,
    weight: f64,
}

impl TryFrom<Stored> for Term {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let Stored {
            measure,
            median,
            weight,
        } = stored;
        if !(median.is_finite() && median >= measure.least_median()) {
            return Err("a term's median must be finite, and that of a residual at least 1e-10");
        }
        if !(weight.is_finite() && weight > 0.0) {
            return Err("a term's weight must be finite and positive");
        }
        Ok(Self {
            measure,
            median,
            weight,
        })
    }
}

impl Term {
    /// Gives the term the spread `target` over the `readings` of held-out samples.
    pub(super) fn fit(measure: Measure, readings: &[Reading], target: f64) -> Self {
        let mut values: Vec<f64> = readings.iter().map(|reading| measure.of(reading)).collect();
        values.sort_by(f64::total_cmp);
        let median = quantile(&values, 0.5).max(measure.least_median());
        let unweighted = Self {
            measure,
            median,
            weight: 1.0,
        };
        let usual = match measure {
            Measure::Residual | Measure::CoarseResidual => 1.0,
            Measure::PeakResidual => 6.0,
            Measure::LogVolume => 10.0,
            Measure::Critic => 3.5,
            Measure::Doubt => 1.0,
        };
        let penalties = values
            .into_iter()
            .map(|value| unweighted.penalty(value))
            .collect();
        Self {
            weight: target / spread(penalties, usual),
            ..unweighted
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match self.measure {
            Measure::Residual | Measure::CoarseResidual => "residual",
            Measure::PeakResidual => "peak",
            Measure::LogVolume => "jacobian",
            Measure::Critic => "critic",
            Measure::Doubt => "classifier",
        }
    }

    pub(super) fn of(&self, reading: &Reading) -> f64 {
        self.weight * self.penalty(self.measure.of(reading))
    }

    fn penalty(&self, value: f64) -> f64 {
        match self.measure {
            // A Student density. For long residuals it is `2 * weight * ln r`: the paper's
            // hypersphere term, with an effective dimension in place of the nominal one.
            Measure::Residual | Measure::CoarseResidual => (value / self.median).ln_1p(),
            // Steep, so that one clear defect outweighs an otherwise ordinary image.
            Measure::PeakResidual => (value / self.median).powi(2),
            Measure::LogVolume | Measure::Critic | Measure::Doubt => value - self.median,
        }
    }
}

/// The distance between the 10% and 90% quantiles, which a few stray samples cannot move.
///
/// Few values say little, so it leans toward the `usual` spread. It also never falls far below
/// that, or a measure that is mere noise on this data would be blown up to full weight.
pub(super) fn spread(mut values: Vec<f64>, usual: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let measured = (quantile(&values, 0.9) - quantile(&values, 0.1)).max(usual / 3.0);
    let trust = values.len() as f64 / (values.len() as f64 + PRIOR_SAMPLES);
    measured.powf(trust) * usual.powf(1.0 - trust)
}

/// 0 if there are no values.
pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    quantile(&values, 0.5)
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    let index = (share * sorted.len().saturating_sub(1) as f64).round() as usize;
    sorted.get(index).copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_stored_term_that_no_fit_could_give_is_refused() {
        for (measure, median, weight, fault) in [
            ("residual", 0.3, 2.0, None),
            ("critic", -4.0, 2.0, None),
            ("residual", 0.0, 2.0, Some("median")),
            ("coarse_residual", -0.3, 2.0, Some("median")),
            ("peak_residual", 1e-320, 2.0, Some("median")),
            ("residual", 0.3, 0.0, Some("weight")),
            ("doubt", 0.3, -2.0, Some("weight")),
        ] {
            let stored = json!({ "measure": measure, "median": median, "weight": weight });
            match (Term::deserialize(&stored), fault) {
                (Ok(term), None) => assert_eq!(json!(term), stored),
                (Err(error), Some(fault)) => assert!(error.to_string().contains(fault), "{error}"),
                (found, _) => panic!("{stored} gave {found:?}"),
            }
        }
    }

    #[test]
    fn a_term_fitted_on_perfect_reconstructions_reads_back() {
        let readings = [(); 5].map(|()| Reading::default());
        let stored = json!(Term::fit(Measure::Residual, &readings, 1.0)).to_string();
        assert_eq!(serde_json::from_str::<Term>(&stored).unwrap().median, 1e-10);
    }
}
