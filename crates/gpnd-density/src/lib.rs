//! Log densities and conformal p-values for novelty detection.
//!
//! An autoencoder splits a sample into a latent code and a residual. [`GeneralizedGaussian`] or
//! [`GaussianMixture`] models the code, [`ResidualDensity`] models the residual, [`Tangent`]
//! decomposes a Jacobian, a [`Scorer`] adds up a sample's score, and [`Calibration`] turns any
//! score into a p-value. A [`Monitor`] watches scores for drift. The method is that of Ranya Almohsen,
//! "Learning Representations for Novelty and Anomaly Detection", section 4.3. A [`NeighbourModel`] makes the
//! same split for vectors with no network, by their nearest normal rows.
//!
//! ```
//! use gpnd_density::{Calibration, GeneralizedGaussian};
//!
//! let codes: Vec<f64> = (0..400).map(|i| f64::from(i * i).sin()).collect();
//! let (training, held_out) = codes.split_at(200);
//! let latent = GeneralizedGaussian::fit(training, 2)?;
//!
//! // A higher score is more novel.
//! let score = |code: &[f64]| latent.log_density(code).map(|log_density| -log_density);
//! let calibration = Calibration::new(held_out.chunks(2).map(score).collect::<Result<_, _>>()?)?;
//! let threshold = calibration.threshold(0.05)?;
//! assert!(score(&[0.1, -0.2])? <= threshold);
//! assert!(score(&[3.0, -0.2])? > threshold);
//! # Ok::<(), gpnd_density::Error>(())
//! ```
//!
//! # Numerical limits
//!
//! Fits take values up to [`MAX_SAMPLE`] in magnitude. A log density is finite at every finite
//! point: it is exact down to about `-`[`MAX_EXACT_PENALTY`], and beyond that falls with the
//! logarithm of the exact value, so that far points keep their order. Deserialising checks
//! parameters as construction does.

mod calibration;
mod check;
mod error;
mod generalized_gaussian;
mod histogram;
mod k_means;
mod latent;
mod manifolds;
mod matrix;
mod minimize;
mod mixture;
mod monitor;
mod named_values;
mod neighbours;
mod penalty;
mod regions;
mod residual;
mod score;
mod score_map;
mod svd;
mod tangent;

pub use calibration::Calibration;
pub use check::{MAX_SAMPLE, MIN_SCALE};
pub use error::{Error, Result};
pub use generalized_gaussian::GeneralizedGaussian;
pub use histogram::Histogram;
pub use latent::LatentDensity;
pub use manifolds::{
    LinearManifolds, ManifoldArrays, ManifoldOptions, centred, mean, principal_axes,
};
pub use mixture::{Component, GaussianMixture, MixtureOptions};
pub use monitor::{Alert, Direction, Monitor, Observation, Signal};
pub use neighbours::{Blame, NeighbourModel, NeighbourParts, NeighbourScore};
pub use penalty::MAX_EXACT_PENALTY;
pub use regions::Region;
pub use residual::{ResidualDensity, log_sphere_area};
pub use score::{ClassScale, Measure, Measurement, ModelTraits, Penalty, Scorer, Term, Wanted};
pub use score_map::ScoreMap;
pub use svd::Svd;
pub use tangent::{Tangent, gram};
