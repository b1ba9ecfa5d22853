//! The log densities of generative probabilistic novelty detection (GPND).
//!
//! An autoencoder splits a sample into a latent code and a residual. [`GeneralizedGaussian`] or
//! [`GaussianMixture`] models the code, [`ResidualDensity`] models the residual, [`Tangent`]
//! decomposes a Jacobian, and a [`Scorer`] adds up a sample's score. The method is that of Ranya Almohsen,
//! "Learning Representations for Novelty and Anomaly Detection", section 4.3.
//!
//! ```
//! use gpnd_density::GeneralizedGaussian;
//!
//! let codes: Vec<f64> = (0..400).map(|i| f64::from(i * i).sin()).collect();
//! let latent = GeneralizedGaussian::fit(&codes, 2)?;
//! assert!(latent.log_density(&[0.1, -0.2])? > latent.log_density(&[3.0, -0.2])?);
//! # Ok::<(), gpnd_density::Error>(())
//! ```
//!
//! # Numerical limits
//!
//! Fits take values up to [`MAX_SAMPLE`] in magnitude. A log density is finite at every finite
//! point: it is exact down to about `-`[`MAX_EXACT_PENALTY`], and beyond that falls with the
//! logarithm of the exact value, so that far points keep their order. Deserialising checks
//! parameters as construction does.

#[doc(hidden)]
pub mod check;
mod error;
mod generalized_gaussian;
mod histogram;
#[doc(hidden)]
pub mod k_means;
mod latent;
#[doc(hidden)]
pub mod matrix;
mod minimize;
mod mixture;
mod named_values;
mod penalty;
mod quantile;
mod residual;
mod score;
mod stored;
mod svd;
mod tangent;

pub use check::{MAX_SAMPLE, MIN_SCALE};
pub use error::{Error, Result};
pub use generalized_gaussian::GeneralizedGaussian;
pub use histogram::Histogram;
pub use latent::LatentDensity;
pub use mixture::{Component, GaussianMixture, MixtureOptions};
pub use penalty::MAX_EXACT_PENALTY;
pub use quantile::{Rank, quantile, quantile_by};
pub use residual::{ResidualDensity, log_sphere_area};
pub use score::{ClassScale, Measure, Measurement, ModelTraits, Penalty, Scorer, Term, Wanted};
pub use svd::Svd;
pub use tangent::{Tangent, gram};
