//! How to train.

use crate::error::check;
use crate::{IsometryScale, Result};
use gpnd_kernels::Precision;
use serde::{Deserialize, Serialize};

/// The weight of each loss. A loss of weight zero is not computed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Weights {
    /// The dissertation's `lambda`, on the reconstruction and isometry losses. Must be positive.
    pub reconstruction: f32,
    /// Its `lambda_iso`: the isometry and pseudo-inverse losses, relative to reconstruction.
    pub isometry: f32,
    /// `Dz`'s loss, which draws the codes toward `N(0, I)`.
    pub latent_adversary: f32,
    /// `Dx`'s loss, which makes decoded samples of the prior look real.
    pub sample_adversary: f32,
    /// The OLE loss, which makes the codes of different classes orthogonal.
    #[serde(default)]
    pub orthogonality: f32,
    /// The cross-entropy of a linear classifier on the codes.
    #[serde(default)]
    pub classification: f32,
}

/// How the learning rate changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    /// Stays as it is.
    Constant,
    /// Divided by 4 every 30 epochs, as in the code of GPND's authors.
    Steps,
    /// Rises over the first 5% of the run, and falls to zero along half a cosine.
    Cosine,
}

gpnd_density::named_values!(Schedule: Constant, Steps, Cosine);

impl Schedule {
    /// The factor on the learning rate in `epoch`, when `done` of the run, from 0 to 1, is over.
    fn factor(self, epoch: usize, done: f64) -> f32 {
        match self {
            Self::Constant => 1.0,
            Self::Steps => 0.25f32.powi((epoch / 30).min(60) as i32),
            Self::Cosine => {
                ((done * 20.0).min(1.0) * (1.0 + (std::f64::consts::PI * done).cos()) / 2.0) as f32
            }
        }
    }
}

/// The hyperparameters of training, except for the seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Passes over the samples.
    pub epochs: usize,
    /// The most samples in a batch. An epoch's batches differ in size by at most one.
    pub batch_size: usize,
    /// Adam's rate, before the schedule.
    pub learning_rate: f32,
    /// How the rate changes.
    pub schedule: Schedule,
    /// The decay of Adam's two moments.
    pub betas: [f32; 2],
    /// The standard deviation of the initial weights. `None` takes `1 / sqrt(inputs)` per layer.
    pub initial_deviation: Option<f32>,
    /// The weight of each loss.
    pub weights: Weights,
    /// The stretch that the isometry losses ask of the decoder.
    pub isometry_scale: IsometryScale,
    /// Denoising: the encoder and the critic see each sample with Gaussian noise, whose standard
    /// deviation is drawn from zero to this. The encoder so learns to project distant samples too.
    pub input_noise: f32,
    /// Whether a [`Critic`](crate::Critic) trains alongside.
    pub critic: bool,
    /// The 2-norm of the gradient attack that the critic learns to withstand, or zero.
    #[serde(default)]
    pub critic_attack_radius: f32,
    /// The share of the classifier's target that is spread over all classes, from 0 to 1.
    #[serde(default)]
    pub label_smoothing: f32,
    /// Whether the noise's standard deviation is always `input_noise`.
    #[serde(default)]
    pub fixed_noise: bool,
    /// Whether pixels learn by squared error, as other values do, and not by cross-entropy.
    #[serde(default)]
    pub squared_error: bool,
    /// Iterations in which only the discriminators learn, after each in which all networks do.
    #[serde(default)]
    pub adversary_only: usize,
    /// Whether `Dx`'s loss joins the others in one update of the decoder. Otherwise it has an update
    /// and an optimiser of its own, whose steps are as long whatever its weight.
    #[serde(default)]
    pub joint_update: bool,
    /// That of the networks' large products on the CPU, in training and afterwards.
    #[serde(default)]
    pub precision: Precision,
}

impl Settings {
    /// The dissertation's settings for GPNDI. It gives no batch size or rate; these measured best.
    pub fn paper() -> Self {
        Self {
            batch_size: 32,
            learning_rate: 0.001,
            schedule: Schedule::Steps,
            betas: [0.5, 0.999],
            initial_deviation: Some(0.02),
            weights: Weights {
                reconstruction: 2.0,
                isometry: 0.01,
                latent_adversary: 1.0,
                sample_adversary: 1.0,
                orthogonality: 0.0,
                classification: 0.0,
            },
            isometry_scale: IsometryScale::Unit,
            ..Self::plain(100)
        }
    }

    /// OAAE's published settings, for samples of `size` values. It sums its squared error over them.
    /// It gives no weights; these keep that sum from drowning OLE and the classifier.
    pub fn oaae(size: usize) -> Self {
        let paper = Self::paper();
        Self {
            batch_size: 64,
            learning_rate: 0.0004,
            schedule: Schedule::Constant,
            weights: Weights {
                reconstruction: size as f32,
                isometry: 0.0,
                orthogonality: size as f32 / 8.0,
                classification: size as f32 / 8.0,
                ..paper.weights
            },
            input_noise: 0.02,
            fixed_noise: true,
            squared_error: true,
            adversary_only: 4,
            joint_update: true,
            ..paper
        }
    }

    /// A plain autoencoder: the reconstruction loss alone.
    pub fn plain(epochs: usize) -> Self {
        Self {
            epochs,
            batch_size: 64,
            learning_rate: 0.003,
            schedule: Schedule::Cosine,
            betas: [0.9, 0.99],
            initial_deviation: None,
            weights: Weights {
                reconstruction: 1.0,
                isometry: 0.0,
                latent_adversary: 0.0,
                sample_adversary: 0.0,
                orthogonality: 0.0,
                classification: 0.0,
            },
            isometry_scale: IsometryScale::Free,
            input_noise: 0.0,
            critic: false,
            critic_attack_radius: 0.0,
            label_smoothing: 0.0,
            fixed_noise: false,
            squared_error: false,
            adversary_only: 0,
            joint_update: false,
            precision: Precision::F32,
        }
    }

    /// Batches in one pass over `samples`.
    pub fn batches_per_epoch(&self, samples: usize) -> usize {
        // Batch normalisation needs at least two samples in a batch.
        samples
            .div_ceil(self.batch_size.max(1))
            .min(samples / 2)
            .max(1)
    }

    /// The scheduled learning rate at `iteration`, from zero, of a run on this many `samples`.
    pub(crate) fn learning_rate_at(&self, iteration: usize, samples: usize) -> f32 {
        let batches = self.batches_per_epoch(samples);
        let done = (iteration as f64 + 0.5) / (batches * self.epochs) as f64;
        self.learning_rate * self.schedule.factor(iteration / batches, done)
    }

    /// Checks every setting against its range.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`](crate::Error::InvalidSetting) for the first that is outside.
    pub fn validate(&self) -> Result<()> {
        check("epochs", self.epochs as f64, 1.0..=1e6)?;
        check("batch_size", self.batch_size as f64, 2.0..=65536.0)?;
        let Weights {
            reconstruction,
            isometry,
            latent_adversary,
            sample_adversary,
            orthogonality,
            classification,
        } = self.weights;
        let ranges = [
            ("learning_rate", self.learning_rate, 1e-9..=1e6),
            ("betas[0]", self.betas[0], 0.0..=0.999999),
            ("betas[1]", self.betas[1], 0.0..=0.999999),
            (
                "initial_deviation",
                self.initial_deviation.unwrap_or(1.0),
                1e-6..=100.0,
            ),
            ("critic_attack_radius", self.critic_attack_radius, 0.0..=1e7),
            ("label_smoothing", self.label_smoothing, 0.0..=1.0),
            ("input_noise", self.input_noise, 0.0..=100.0),
            ("reconstruction_weight", reconstruction, 1e-6..=1e9),
            ("isometry_weight", isometry, 0.0..=1e6),
            ("latent_adversary_weight", latent_adversary, 0.0..=1e6),
            ("sample_adversary_weight", sample_adversary, 0.0..=1e6),
            ("orthogonality_weight", orthogonality, 0.0..=1e6),
            ("classification_weight", classification, 0.0..=1e6),
            ("adversary_only", self.adversary_only as f32, 0.0..=100.0),
        ];
        for (name, value, range) in ranges {
            check(name, value.into(), range)?;
        }
        Ok(())
    }
}
