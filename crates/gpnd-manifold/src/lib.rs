//! Learns the manifold of normal samples with an isometric adversarial autoencoder.
//!
//! This is the training half of Ranya Almohsen, "Learning Representations for Novelty and Anomaly
//! Detection", and of OAAE. A [`Blueprint`] describes the networks, a [`Trainer`] fits them, and a
//! [`Projector`] then splits a sample into a latent code and a residual. A [`ManifoldModel`] adds
//! the score, to those networks or to [your own](Manifold).
//!
//! For candle networks of your own, implement [`Manifold`] and call [`train_manifold`], or write
//! the loop yourself with [`Discriminator`] and [`ole_loss`].
//!
//! ```
//! use gpnd_kernels::Grid;
//! use gpnd_manifold::{Blueprint, Domain, Settings, Trainer};
//!
//! // Points on a line in the plane.
//! let points: Vec<[f32; 2]> = (-50..50).map(|i| [i as f32 / 50.0, i as f32 / 25.0]).collect();
//! let blueprint = Blueprint::new(Grid::vector(2), Domain::Real, 8, 1);
//! let mut trainer = Trainer::new(&blueprint, Settings::plain(300), 0, &candle_core::Device::Cpu)?;
//! let data = trainer.load(&points)?;
//! while let Some(progress) = trainer.advance(&data)? {
//!     assert!(progress.losses.reconstruction.is_finite());
//! }
//!
//! let projector = trainer.finish(&data)?.autoencoder.freeze()?;
//! let (mut code, mut nearest) = ([0.0], [0.0; 2]);
//! projector.project(&[0.5, 1.0], &mut code, &mut nearest)?;
//! assert!((nearest[0] - 0.5).abs() < 0.1 && (nearest[1] - 1.0).abs() < 0.1);
//! # Ok::<(), gpnd_manifold::Error>(())
//! ```

mod adversary;
mod autoencoder;
mod batches;
mod blueprint;
mod classifier;
mod critic;
mod discriminator;
mod draws;
mod edges;
mod error;
mod isometry;
mod learner;
mod losses;
mod measure;
mod model;
mod ole;
mod own;
mod own_training;
mod random;
mod samples;
mod settings;
mod step;
mod trained;
mod trainer;

pub use autoencoder::{Autoencoder, Domain, Projector};
pub use blueprint::Blueprint;
pub use classifier::Classifier;
pub use critic::Critic;
pub use discriminator::Discriminator;
pub use edges::Edges;
pub use error::{Error, Result};
pub use isometry::{IsometryScale, Stretch};
pub use losses::Losses;
pub use measure::{JacobianOf, Measurer, Networks, OwnNetworks};
pub use model::{HeldOut, ManifoldModel, ScoreForm, ScoreSettings, UnweightedModel};
pub use ole::ole_loss;
pub use own::Manifold;
pub use own_training::train_manifold;
pub use samples::{Samples, TrainingData};
pub use settings::{Schedule, Settings, Weights};
pub use step::{LossTerm, Prior};
pub use trained::Trained;
pub use trainer::{Progress, Trainer};
