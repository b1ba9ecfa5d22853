//! A mixture of Gaussians with full covariances.

mod component;
mod em;
mod options;

use rand::Rng;
use serde::{Deserialize, Serialize};

use crate::stored::stored;
use crate::{Error, Result, check};
pub use component::Component;
pub use options::MixtureOptions;

/// Points up to this dimension are scored without allocating.
const STACK_DIM: usize = 64;

/// The density `sum_k weight_k * N(x; mean_k, covariance_k)`, with full covariances.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct GaussianMixture {
    components: Vec<Component>,
}

stored!(GaussianMixture, Error, { components: Vec<Component> });

impl GaussianMixture {
    /// The largest dimension that a fit accepts. One covariance then takes 128 MiB.
    pub const MAX_DIM: usize = 4096;

    /// Builds the mixture from its components.
    ///
    /// # Errors
    /// There are none, their dimensions differ, or their weights do not sum to 1 within 1e-6.
    pub fn new(components: Vec<Component>) -> Result<Self> {
        check::at_least("components", components.len(), 1)?;
        let dim = components[0].mean().len();
        for component in &components {
            check::length("a component's mean", component.mean().len(), dim)?;
        }
        let total = components
            .iter()
            .map(|component| component.log_weight().exp())
            .sum();
        check::within("the sum of the weights", total, 0.999_999..=1.000_001)?;
        Ok(Self { components })
    }

    /// Fits the row-major `samples` by expectation-maximisation from a k-means++ start.
    ///
    /// The same generator state gives the same mixture. It has fewer components than were asked
    /// for if there are fewer distinct samples, or if one ends up explaining none.
    ///
    /// # Errors
    /// There are fewer than two samples, they do not divide into rows of `dim`, `dim` exceeds
    /// [`Self::MAX_DIM`], a value is NaN or beyond [`MAX_SAMPLE`](crate::MAX_SAMPLE), or an
    /// option is out of range.
    pub fn fit(
        samples: &[f64],
        dim: usize,
        options: &MixtureOptions,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        check::samples(samples, dim)?;
        let dims = 1.0..=Self::MAX_DIM as f64;
        check::within("the mixture's dimension", dim as f64, dims)?;
        options.validate()?;
        Self::new(em::fit(samples, dim, options, rng)?)
    }

    /// The log density at `point`, always finite. Allocates nothing up to dimension 64.
    ///
    /// # Errors
    /// `point` has the wrong length or is not finite.
    pub fn log_density(&self, point: &[f64]) -> Result<f64> {
        // A running log-sum-exp, which needs no list of the terms.
        let (mut largest, mut total) = (f64::NEG_INFINITY, 0.0);
        self.for_each_log_term(point, |term| {
            let ratio = (-(term - largest).abs()).exp();
            total = if term > largest {
                total * ratio + 1.0
            } else {
                total + ratio
            };
            largest = largest.max(term);
        })?;
        Ok(largest + total.ln())
    }

    /// The probability that each component produced `point`. They sum to one.
    ///
    /// # Errors
    /// `point` has the wrong length or is not finite.
    pub fn responsibilities(&self, point: &[f64]) -> Result<Vec<f64>> {
        let mut terms = Vec::with_capacity(self.components.len());
        self.for_each_log_term(point, |term| terms.push(term))?;
        softmax(&mut terms);
        Ok(terms)
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        self.components[0].mean().len()
    }

    /// The components, at least one.
    pub fn components(&self) -> &[Component] {
        &self.components
    }

    fn for_each_log_term(&self, point: &[f64], mut visit: impl FnMut(f64)) -> Result<()> {
        check::point(point, self.dim())?;
        let (mut stack, mut heap) = ([0.0; STACK_DIM], Vec::new());
        let scratch = stack.get_mut(..point.len()).unwrap_or_else(|| {
            heap.resize(point.len(), 0.0);
            &mut heap
        });
        for component in &self.components {
            visit(component.log_term(point, scratch));
        }
        Ok(())
    }
}

/// Turns logarithms into shares that sum to one, and returns their log-sum-exp.
fn softmax(terms: &mut [f64]) -> f64 {
    let largest = terms.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    terms
        .iter_mut()
        .for_each(|term| *term = (*term - largest).exp());
    let total: f64 = terms.iter().sum();
    terms.iter_mut().for_each(|term| *term /= total);
    largest + total.ln()
}
