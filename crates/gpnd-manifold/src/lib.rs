//! Learns the manifold of normal samples with an isometric adversarial autoencoder.
//!
//! This is the training half of Ranya Almohsen, "Learning Representations for Novelty and Anomaly
//! Detection", section 4.3. A [`Blueprint`] describes the networks, a [`Trainer`] fits them, and a
//! [`Projector`] then splits a sample into a latent code and a residual.
//!
//! ```
//! use gpnd_kernels::Grid;
//! use gpnd_manifold::{Blueprint, Domain, Settings, Trainer};
//!
//! // Points on a line in the plane.
//! let points: Vec<[f32; 2]> = (-50..50).map(|i| [i as f32 / 50.0, i as f32 / 25.0]).collect();
//! let blueprint = Blueprint { input: Grid::vector(2), domain: Domain::Real, width: 8, latent: 1 };
//! let mut trainer = Trainer::new(&blueprint, Settings::plain(300), 0)?;
//! while let Some(progress) = trainer.advance(points.as_slice())? {
//!     assert!(progress.losses.reconstruction.is_finite());
//! }
//!
//! let projector = trainer.finish(points.as_slice())?.autoencoder.freeze()?;
//! let (mut code, mut nearest) = ([0.0], [0.0; 2]);
//! projector.project(&[0.5, 1.0], &mut code, &mut nearest)?;
//! assert!((nearest[0] - 0.5).abs() < 0.1 && (nearest[1] - 1.0).abs() < 0.1);
//! # Ok::<(), gpnd_manifold::Error>(())
//! ```

mod adversary;
mod autoencoder;
mod blueprint;
mod critic;
mod error;
mod isometry;
mod learner;
mod losses;
mod random;
mod samples;
mod settings;
mod step;
mod trainer;
mod warp;

pub use autoencoder::{Autoencoder, Domain, Projector};
pub use blueprint::Blueprint;
pub use critic::{Critic, FrozenCritic};
pub use error::{Error, Result};
pub use isometry::{IsometryScale, Stretch};
pub use losses::Losses;
pub use samples::Samples;
pub use settings::{Schedule, Settings, Weights};
pub use step::LossTerm;
pub use trainer::{Progress, Trained, Trainer};
