//! An encoder and a decoder, trainable and frozen.

use crate::samples::values;
use crate::{Error, Result};
use candle_core::Tensor;
use gpnd_kernels::{Grid, Loss, Network, Plan, Sigmoid, Target};
use serde::{Deserialize, Serialize};

/// The range of a sample's values, which settles the decoder's last step and the loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    /// `[0, 1]`, as pixels are. The decoder ends in `tanh / 2 + 1 / 2` and learns by cross-entropy.
    Unit,
    /// Any real number. The decoder ends linearly and learns by squared error.
    Real,
}

impl Domain {
    /// Turns the decoder's outputs into samples, in place.
    pub fn squash(self, outputs: &mut [f32]) {
        if self == Self::Unit {
            Sigmoid::TANH.apply(outputs);
        }
    }

    /// The derivative of [`Self::squash`], given its result.
    pub(crate) fn slope(self, squashed: f32) -> f32 {
        match self {
            Self::Unit => 2.0 * squashed * (1.0 - squashed),
            Self::Real => 1.0,
        }
    }

    /// The second derivative over the first.
    pub(crate) fn bend(self, squashed: f32) -> f32 {
        match self {
            Self::Unit => 2.0 - 4.0 * squashed,
            Self::Real => 0.0,
        }
    }

    pub(crate) fn squashed(self, outputs: &Tensor) -> Result<Vec<f32>> {
        let mut samples = values(outputs)?;
        self.squash(&mut samples);
        Ok(samples)
    }

    pub(crate) fn reconstruction_loss(
        self,
        outputs: &Tensor,
        samples: &Tensor,
        weight: f32,
    ) -> Result<Loss> {
        Ok(match self {
            Self::Unit => Sigmoid::TANH.cross_entropy(outputs, Target::Each(samples), weight)?,
            Self::Real => Loss::squared_error(outputs, Target::Each(samples), weight)?,
        })
    }
}

/// The encoder `g` and the decoder `f`, whose image is the manifold.
#[derive(Clone, Debug)]
pub struct Autoencoder {
    pub(crate) encoder: Network,
    pub(crate) decoder: Network,
    pub(crate) domain: Domain,
}

impl Autoencoder {
    /// Pairs two networks.
    ///
    /// # Errors
    /// [`Error::Mismatched`] unless the code is a vector and the decoder undoes the encoder's shapes.
    pub fn new(encoder: Network, decoder: Network, domain: Domain) -> Result<Self> {
        let (down, up) = (encoder.architecture(), decoder.architecture());
        if down.output().pixels() != 1 || up.input() != down.output() || up.output() != down.input()
        {
            return Err(Error::Mismatched(
                "the decoder must take the encoder's output, a vector, back to its input",
            ));
        }
        Ok(Self {
            encoder,
            decoder,
            domain,
        })
    }

    /// The encoder.
    pub fn encoder(&self) -> &Network {
        &self.encoder
    }

    /// The decoder, up to [`Domain::squash`].
    pub fn decoder(&self) -> &Network {
        &self.decoder
    }

    /// The range of the samples' values.
    pub fn domain(&self) -> Domain {
        self.domain
    }

    /// The shape of one sample.
    pub fn input(&self) -> Grid {
        self.encoder.architecture().input()
    }

    /// The length of a latent code.
    pub fn latent(&self) -> usize {
        self.encoder.architecture().output().size()
    }

    /// A copy for fast inference.
    ///
    /// # Errors
    /// Only if candle cannot read the parameters.
    pub fn freeze(&self) -> Result<Projector> {
        Ok(Projector {
            encoder: self.encoder.freeze()?,
            decoder: self.decoder.freeze()?,
            domain: self.domain,
        })
    }
}

/// A frozen autoencoder. It runs on the calling thread, and many threads can share it.
#[derive(Debug)]
pub struct Projector {
    encoder: Plan,
    decoder: Plan,
    domain: Domain,
}

impl Projector {
    /// Writes each sample's code `g(x)` and its projection `f(g(x))`. Slices hold whole samples
    /// one after another, channels-last.
    ///
    /// # Errors
    /// If the slices do not hold the same number of samples.
    pub fn project(
        &self,
        samples: &[f32],
        codes: &mut [f32],
        projections: &mut [f32],
    ) -> Result<()> {
        self.encoder.run(samples, codes)?;
        self.decoder.run(codes, projections)?;
        self.domain.squash(projections);
        Ok(())
    }

    /// The shape of one sample.
    pub fn input(&self) -> Grid {
        self.encoder.input()
    }

    /// The length of a latent code.
    pub fn latent(&self) -> usize {
        self.encoder.output().size()
    }

    /// Samples that one thread should project together for full speed.
    pub fn group_size(&self) -> usize {
        self.encoder.group_size().max(self.decoder.group_size())
    }
}
