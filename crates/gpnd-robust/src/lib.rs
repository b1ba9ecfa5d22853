//! Robust GPND: section 4.4 of Ranya Almohsen, "Learning Representations for Novelty and Anomaly
//! Detection", whose equation numbers these are.
//!
//! A [`Likelihood`] says where the boundary of normal lies around the manifold. A [`Synthesiser`]
//! makes samples on either side of it, and [`RobustTraining`] learns from them. An [`Attack`] tests
//! any differentiable score.
//!
//! For candle networks of your own there are [`Likelihood::fit_manifold`],
//! [`Synthesiser::synthesise_around`] and [`RobustPrior::loss`].
//!
//! ```
//! use candle_core::Device;
//! use gpnd_kernels::Grid;
//! use gpnd_manifold::{Blueprint, Domain, Samples, Settings, Trainer};
//! use gpnd_robust::{RobustSettings, RobustTraining, Synthesiser};
//! use rand::{SeedableRng, rngs::ChaCha8Rng};
//!
//! let points: Vec<[f32; 3]> = (0..200).map(|i| [i as f32 / 100.0, (i as f32).sin() / 20.0, 0.0]).collect();
//! let blueprint = Blueprint::new(Grid::vector(3), Domain::Real, 8, 1);
//! let mut trainer = Trainer::new(&blueprint, Settings::plain(30), 0, &Device::Cpu)?;
//! let (data, settings) = (trainer.load(&points)?, RobustSettings::paper());
//! let mut robust = RobustTraining::new(settings, 0, None)?;
//! while robust.advance(&mut trainer, &data)?.is_some() {}
//!
//! let autoencoder = trainer.finish(&data)?.autoencoder;
//! let synthesiser = Synthesiser::new(robust.likelihood().unwrap(), &settings, &Device::Cpu)?;
//! let batch = points.gather(&[10, 20], blueprint.input, &Device::Cpu)?;
//! let made = synthesiser.synthesise(&autoencoder, &batch, &mut ChaCha8Rng::seed_from_u64(0))?;
//! assert_eq!(made.outliers.dims(), batch.dims());
//! # Ok::<(), gpnd_robust::Error>(())
//! ```

mod attack;
mod error;
mod likelihood;
mod prior;
mod projected;
mod settings;
mod synthesis;
mod training;

pub use attack::{Attack, Norm};
pub use error::{Error, Result};
pub use likelihood::Likelihood;
pub use prior::RobustPrior;
pub use settings::{Objective, RobustSettings};
pub use synthesis::{Synthesiser, Synthetic, generate};
pub use training::RobustTraining;
