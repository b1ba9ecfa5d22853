use std::f64::consts::{LN_2, TAU};

use serde::{Deserialize, Serialize};

use crate::matrix::{LANES, dot};
use crate::stored::stored;
use crate::{Error, MAX_EXACT_PENALTY, Result, check, penalty};

/// One weighted Gaussian of a mixture.
///
/// Its log term at `x` is `log_peak - |whitening * (x - mean)|^2 / 2`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Component {
    log_weight: f64,
    mean: Vec<f64>,
    whitening: Vec<f64>,
    #[serde(skip)]
    log_peak: f64,
}

stored!(Component, Error, { log_weight: f64, mean: Vec<f64>, whitening: Vec<f64> });

impl Component {
    /// Builds a component from the values that its accessors return.
    ///
    /// # Errors
    /// `log_weight` is outside -230 to 0, `mean` is empty, `whitening` is not a matching lower
    /// triangle with a positive diagonal, or a value is NaN or beyond 1e100 in magnitude.
    pub fn new(log_weight: f64, mean: Vec<f64>, whitening: Vec<f64>) -> Result<Self> {
        let dim = mean.len();
        check::at_least("dimensions", dim, 1)?;
        check::length("whitening", whitening.len(), dim.saturating_mul(dim))?;
        let log_weights = *check::LOG_PARAMETER.start()..=0.0;
        check::within("log_weight", log_weight, log_weights)?;
        check::all_within("mean", &mean, check::PARAMETER)?;
        check::all_within("whitening", &whitening, check::PARAMETER)?;
        let mut log_peak = log_weight - dim as f64 / 2.0 * TAU.ln();
        for (axis, row) in whitening.chunks_exact(dim).enumerate() {
            check::within("whitening's diagonal", row[axis], check::POSITIVE_PARAMETER)?;
            check::all_within("whitening above its diagonal", &row[axis + 1..], 0.0..=0.0)?;
            log_peak += row[axis].ln();
        }
        Ok(Self {
            log_weight,
            mean,
            whitening,
            log_peak,
        })
    }

    /// The natural logarithm of the component's share of the mixture.
    pub fn log_weight(&self) -> f64 {
        self.log_weight
    }

    /// The centre.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// The inverse of the covariance's lower Cholesky factor: `dim * dim` values, row-major, zero
    /// above the diagonal.
    pub fn whitening(&self) -> &[f64] {
        &self.whitening
    }

    /// The logarithm of the weight times the density at the mean.
    pub fn log_peak(&self) -> f64 {
        self.log_peak
    }

    /// The logarithm of the weight times the density at `point`. `offset` is scratch space.
    pub(super) fn log_term(&self, point: &[f64], offset: &mut [f64]) -> f64 {
        for ((offset, value), mean) in offset.iter_mut().zip(point).zip(&self.mean) {
            *offset = value - mean;
        }
        let penalty = self.squared_distance(offset) / 2.0;
        if penalty <= MAX_EXACT_PENALTY {
            return self.log_peak - penalty;
        }
        // The distance may have overflowed, so measure a shortened offset.
        let largest = offset
            .iter()
            .fold(0.0, |largest, value| value.abs().max(largest));
        offset.iter_mut().for_each(|value| *value /= largest);
        self.log_peak
            - penalty::from_log(self.squared_distance(offset).ln() + 2.0 * largest.ln() - LN_2)
    }

    fn squared_distance(&self, offset: &[f64]) -> f64 {
        let rows = self.whitening.chunks_exact(offset.len()).enumerate();
        rows.map(|(axis, row)| {
            // Reading a few of the zeros past the diagonal keeps the product in whole vectors.
            let used = (axis + 1).next_multiple_of(LANES).min(offset.len());
            dot(&row[..used], &offset[..used]).powi(2)
        })
        .sum()
    }
}
