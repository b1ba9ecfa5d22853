//! One term of the default score, weighted by how much it varies among normal samples.

use crate::quantile;
use crate::stored::stored;
use serde::{Deserialize, Serialize};

use super::{Measure, Measurement, Penalty};

/// The number of held-out samples at which a measured spread counts as much as the usual one.
const PRIOR_SAMPLES: f64 = 20.0;
/// A median residual below this is rounding.
const LEAST_MEDIAN: f64 = 1e-10;

/// `weight` times the [`Penalty`] of a [`Measure`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Term {
    pub(super) measure: Measure,
    median: f64,
    weight: f64,
}

stored!(#[serde(deny_unknown_fields)] Term, &'static str, {
    measure: Measure, median: f64, weight: f64
});

impl Term {
    fn new(measure: Measure, median: f64, weight: f64) -> Result<Self, &'static str> {
        if !(median.is_finite() && median >= least_median(measure)) {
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

    /// Gives the term the spread `target` among the `held_out` samples.
    pub(super) fn fit(measure: Measure, held_out: &[Measurement], target: f64) -> Self {
        let definition = measure.definition();
        let values: Vec<f64> = held_out.iter().map(definition.value).collect();
        let unweighted = Self {
            measure,
            median: median(values.clone()).max(least_median(measure)),
            weight: 1.0,
        };
        let penalties = values.into_iter().map(|value| unweighted.penalty(value));
        Self {
            weight: target / spread(penalties.collect(), definition.usual_spread),
            ..unweighted
        }
    }

    /// What it looks at.
    pub fn measure(&self) -> Measure {
        self.measure
    }

    /// The measure's median among normal samples.
    pub fn median(&self) -> f64 {
        self.median
    }

    /// Its weight, which is positive.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    pub(super) fn name(&self) -> &'static str {
        self.measure.definition().name
    }

    pub(super) fn of(&self, measurement: &Measurement) -> f64 {
        self.weight * self.penalty((self.measure.definition().value)(measurement))
    }

    fn penalty(&self, value: f64) -> f64 {
        match self.measure.penalty() {
            Penalty::Linear => value - self.median,
            Penalty::Student => (value / self.median).ln_1p(),
            Penalty::Square => (value / self.median).powi(2),
        }
    }
}

/// A median that is subtracted may be anything, and one that divides must be positive.
fn least_median(measure: Measure) -> f64 {
    match measure.penalty() {
        Penalty::Linear => f64::MIN,
        Penalty::Student | Penalty::Square => LEAST_MEDIAN,
    }
}

/// The distance between the 10% and 90% quantiles, which a few stray samples cannot move.
///
/// Few values say little, so it leans toward the `usual` spread. It also never falls far below
/// that, or a measure that is mere noise on this data would be blown up to full weight.
pub(super) fn spread(values: Vec<f64>, usual: f64) -> f64 {
    let [low, high] = [0.1, 0.9].map(|share| quantile(values.iter().copied(), share));
    let measured = (high - low).max(usual / 3.0);
    let trust = trust(values.len());
    measured.powf(trust) * usual.powf(1.0 - trust)
}

/// How far to go from a usual value toward one that was measured on `count` samples.
pub(super) fn trust(count: usize) -> f64 {
    count as f64 / (count as f64 + PRIOR_SAMPLES)
}

/// Zero if there are no values.
pub(super) fn median(values: Vec<f64>) -> f64 {
    if values.is_empty() {
        0.0
    } else {
        quantile(values, 0.5)
    }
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
        let perfect = vec![Measurement::default(); 5];
        let stored = json!(Term::fit(Measure::Residual, &perfect, 1.0)).to_string();
        assert_eq!(serde_json::from_str::<Term>(&stored).unwrap().median, 1e-10);
    }
}
