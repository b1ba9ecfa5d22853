//! An encoder and a decoder, trainable and frozen.

use crate::{Error, Result};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Grid, Loss, Network, Plan, Sigmoid, Target};
use serde::{Deserialize, Serialize};

/// The range of a sample's values, which decides the decoder's output activation and the loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    /// `[0, 1]`, as pixels are. The decoder ends in `tanh / 2 + 1 / 2` and learns by cross-entropy.
    Unit,
    /// Any real number. The decoder ends linearly and learns by squared error.
    Real,
}

impl Domain {
    /// The decoder's output activation, if it has one.
    pub fn sigmoid(self) -> Option<Sigmoid> {
        (self == Self::Unit).then_some(Sigmoid::TANH)
    }

    /// Applies the output activation, which turns the decoder's outputs into samples.
    ///
    /// # Errors
    /// If they are not `f32`.
    pub fn squashed(self, outputs: &Tensor) -> Result<Tensor> {
        Ok(self
            .sigmoid()
            .map_or(Ok(outputs.clone()), |sigmoid| sigmoid.of(outputs))?)
    }

    /// `factors` times the derivative of [`Self::squashed`], where it gave `samples`.
    ///
    /// # Errors
    /// If the two differ in shape, type or device.
    pub fn times_slope(self, samples: &Tensor, factors: &Tensor) -> Result<Tensor> {
        Ok(self.sigmoid().map_or(Ok(factors.clone()), |sigmoid| {
            sigmoid.times_slope(samples, factors)
        })?)
    }

    /// How far the decoder's `outputs` are from `samples`: cross-entropy or squared error.
    ///
    /// # Errors
    /// If the two differ in shape, type or device.
    pub fn reconstruction_loss(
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

    /// The decoder, without the output activation of [`Domain::squashed`].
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

    /// The codes `g(x)` and the projections `f(g(x))` of an `(N, H, W, C)` batch, on its device.
    ///
    /// # Errors
    /// If the batch has another shape, or is not `f32` on the networks' device.
    pub fn project(&self, batch: &Tensor) -> Result<[Tensor; 2]> {
        let codes = self.encoder.infer(batch)?;
        let projections = self.decode(&codes)?;
        Ok([codes, projections])
    }

    /// The samples that `(N, 1, 1, latent)` codes stand for.
    ///
    /// # Errors
    /// As [`Self::project`].
    pub fn decode(&self, codes: &Tensor) -> Result<Tensor> {
        self.domain.squashed(&self.decoder.infer(codes)?)
    }

    /// Where the weights are.
    pub fn device(&self) -> &Device {
        self.encoder.device()
    }

    /// A copy on `device`.
    ///
    /// # Errors
    /// If the device has no room.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Self::new(
            self.encoder.to_device(device)?,
            self.decoder.to_device(device)?,
            self.domain,
        )
    }

    /// A copy for fast inference on the CPU.
    ///
    /// # Errors
    /// If the device fails.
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
        if let Some(sigmoid) = self.domain.sigmoid() {
            sigmoid.apply(projections);
        }
        Ok(())
    }

    /// The encoder alone.
    pub fn encoder(&self) -> &Plan {
        &self.encoder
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
