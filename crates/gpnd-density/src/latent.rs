//! Either density of latent codes, behind one interface.

use rand::{Rng, RngExt};
use rand_distr::{Gamma, StandardNormal};
use serde::{Deserialize, Serialize};

use crate::matrix::{add_scaled, dot};
use crate::{Component, GaussianMixture, GeneralizedGaussian, MixtureOptions, Result};

const MAX_COMPONENTS: usize = 24;

/// The density `p(z)` of latent codes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum LatentDensity {
    /// The dissertation's.
    Independent(GeneralizedGaussian),
    /// One that follows codes of any shape.
    Mixture(GaussianMixture),
}

impl LatentDensity {
    /// Fits a mixture of up to 24 Gaussians, with at least `4 (dim + 1)` of the row-major `codes`
    /// for each.
    ///
    /// # Errors
    /// As [`GaussianMixture::fit`].
    pub fn fit_mixture(codes: &[f64], dim: usize, rng: &mut impl Rng) -> Result<Self> {
        let options = MixtureOptions {
            components: (codes.len() / dim.max(1) / (4 * (dim + 1))).clamp(1, MAX_COMPONENTS),
            ridge: 0.02,
            max_iterations: 15,
            ..MixtureOptions::default()
        };
        GaussianMixture::fit(codes, dim, &options, rng).map(Self::Mixture)
    }

    /// The number of coordinates.
    pub fn dim(&self) -> usize {
        match self {
            Self::Independent(density) => density.dim(),
            Self::Mixture(density) => density.dim(),
        }
    }

    /// The log density at `code`, always finite.
    ///
    /// # Errors
    /// `code` has the wrong length or is not finite.
    pub fn log_density(&self, code: &[f64]) -> Result<f64> {
        match self {
            Self::Independent(density) => density.log_density(code),
            Self::Mixture(density) => density.log_density(code),
        }
    }

    /// The gradient of [`Self::log_density`] where that is exact. It is zero on a cusp.
    ///
    /// # Errors
    /// `code` has the wrong length or is not finite.
    pub fn gradient(&self, code: &[f64]) -> Result<Vec<f64>> {
        crate::check::point(code, self.dim())?;
        let mut gradient = vec![0.0; code.len()];
        match self {
            Self::Independent(density) => {
                for (axis, slope) in gradient.iter_mut().enumerate() {
                    let offset = code[axis] - density.locations()[axis];
                    let shape = density.shapes()[axis];
                    if offset != 0.0 {
                        *slope = -shape / offset
                            * (shape * (offset.abs().ln() - density.log_scales()[axis])).exp();
                    }
                }
            }
            Self::Mixture(density) => {
                let shares = density.responsibilities(code)?;
                for (component, share) in density.components().iter().zip(shares) {
                    let mut offset = code.to_vec();
                    add_scaled(&mut offset, -1.0, component.mean());
                    for row in component.whitening().chunks(code.len()) {
                        add_scaled(&mut gradient, -share * dot(row, &offset), row);
                    }
                }
            }
        }
        Ok(gradient)
    }

    /// Draws a code.
    pub fn sample(&self, rng: &mut impl Rng) -> Vec<f64> {
        match self {
            Self::Independent(density) => {
                let coordinate = |axis: usize| {
                    let power = density.shapes()[axis].recip();
                    let gamma = Gamma::new(power, 1.0).expect("shapes are checked to be positive");
                    let distance = density.log_scales()[axis].exp() * rng.sample(gamma).powf(power);
                    density.locations()[axis] + if rng.random() { distance } else { -distance }
                };
                (0..density.dim()).map(coordinate).collect()
            }
            Self::Mixture(density) => {
                let (components, mut left) = (density.components(), rng.random::<f64>());
                let chosen = components.iter().find(|component| {
                    left -= component.log_weight().exp();
                    left < 0.0
                });
                sample_gaussian(chosen.unwrap_or(&components[0]), rng)
            }
        }
    }
}

/// Undoes the whitening, a lower triangle, on standard normal draws.
fn sample_gaussian(component: &Component, rng: &mut impl Rng) -> Vec<f64> {
    let mut code = Vec::new();
    let rows = component.whitening().chunks(component.mean().len());
    for (axis, row) in rows.enumerate() {
        let draw: f64 = rng.sample(StandardNormal);
        code.push((draw - dot(&row[..axis], &code)) / row[axis]);
    }
    add_scaled(&mut code, 1.0, component.mean());
    code
}
