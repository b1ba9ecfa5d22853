//! The presets: from a [`Config`] and the data's size to every setting of a fit.

use crate::{Config, Error, Method, Preset, Result};
use gpnd_data::{ImageSize, Shape};
use gpnd_kernels::Grid;
use gpnd_manifold::{Blueprint, Domain, Settings};
use serde::{Deserialize, Serialize};

/// The settings that a fit ran with, none left open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recipe {
    /// The method.
    pub method: Method,
    /// The preset, which also chooses the score.
    pub preset: Preset,
    /// The source of all randomness.
    pub seed: u64,
    /// Channels of the first convolution.
    pub width: usize,
    /// The manifold's dimension.
    pub latent: usize,
    /// The training settings.
    pub training: Settings,
}

impl Config {
    pub(crate) fn image_size(&self) -> Result<ImageSize> {
        Ok(match (self.size, self.preset) {
            (Some(side @ 2..=4096), _) => ImageSize::Square(side),
            (Some(side), _) => {
                return Err(Error::InvalidSetting {
                    name: "size",
                    value: side as f64,
                    rule: "from 2 to 4096",
                });
            }
            (None, Preset::Paper) => ImageSize::Square(32),
            (None, Preset::Default) => ImageSize::AtMost(64),
        })
    }
}

impl Recipe {
    pub(crate) fn new(config: &Config, shape: Shape, samples: usize) -> Result<Self> {
        let (width, latent, preset) = match config.preset {
            Preset::Paper => (128, 16, Settings::paper()),
            Preset::Default => default_preset(shape, samples, config.batch_size),
        };
        let mut training = Settings {
            epochs: config.epochs.unwrap_or(preset.epochs),
            batch_size: config.batch_size.unwrap_or(preset.batch_size),
            learning_rate: config.learning_rate.unwrap_or(preset.learning_rate),
            schedule: config.schedule.unwrap_or(preset.schedule),
            isometry_scale: config.isometry_scale.unwrap_or(preset.isometry_scale),
            input_noise: config.input_noise.unwrap_or(preset.input_noise),
            critic: preset.critic && config.critic != Some(false),
            ..preset
        };
        let weights = &mut training.weights;
        weights.isometry = config.isometry_weight.unwrap_or(weights.isometry);
        weights.latent_adversary = config
            .latent_adversary_weight
            .unwrap_or(weights.latent_adversary);
        weights.sample_adversary = config
            .sample_adversary_weight
            .unwrap_or(weights.sample_adversary);
        training.validate()?;
        Ok(Self {
            method: config.method,
            preset: config.preset,
            seed: config.seed,
            width: config.width.unwrap_or(width),
            latent: config.latent.unwrap_or(latent.min(shape.len() - 1)),
            training,
        })
    }

    pub(crate) fn blueprint(&self, shape: Shape) -> Blueprint {
        let (input, domain) = layout(shape);
        Blueprint {
            input,
            domain,
            width: self.width,
            latent: self.latent,
        }
    }
}

/// The width, the latent dimension and the training settings.
fn default_preset(
    shape: Shape,
    samples: usize,
    batch_size: Option<usize>,
) -> (usize, usize, Settings) {
    let mut settings = Settings::plain(1);
    settings.batch_size = batch_size.unwrap_or(settings.batch_size);
    let (width, latent, iterations) = match shape {
        Shape::Image { height, width, .. } => {
            // Smaller images have no room for the warps.
            settings.critic = height.min(width) >= 8;
            // A latent density needs several samples for each of its dimensions.
            (
                16,
                (samples / 3).clamp(4, 32),
                (samples / 3).clamp(400, 4000),
            )
        }
        Shape::Vector { .. } => {
            settings.input_noise = 1.2;
            (64, 32, (samples / 2).clamp(1000, 4000))
        }
    };
    settings.epochs = iterations.div_ceil(settings.batches_per_epoch(samples));
    (width, latent, settings)
}

/// How the networks see samples of `shape`.
pub(crate) fn layout(shape: Shape) -> (Grid, Domain) {
    match shape {
        Shape::Image {
            channels,
            height,
            width,
        } => (
            Grid {
                height,
                width,
                channels,
            },
            Domain::Unit,
        ),
        Shape::Vector { len } => (Grid::vector(len), Domain::Real),
    }
}
