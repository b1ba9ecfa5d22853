//! What an iteration reports.

use crate::{Error, Result};
use candle_core::Tensor;
use serde::{Deserialize, Serialize};

/// No healthy run comes near this, for samples of about unit scale.
const DIVERGED_LOSS: f64 = 1e12;

/// One iteration's losses, not weighted. One that is turned off is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "T: Default + Deserialize<'de>"))]
#[non_exhaustive]
pub struct Losses<T = f64> {
    /// The mean cross-entropy or squared error of the reconstruction.
    pub reconstruction: T,
    /// The decoder's isometry loss plus the encoder's pseudo-inverse loss.
    pub isometry: T,
    /// The encoder's loss against `Dz`.
    pub encoder: T,
    /// The decoder's loss against `Dx`.
    pub decoder: T,
    /// `Dz`'s own loss.
    pub latent_discriminator: T,
    /// `Dx`'s own loss.
    pub sample_discriminator: T,
    /// The critic's cross-entropy.
    pub critic: T,
    /// The OLE loss.
    pub orthogonality: T,
    /// The classifier's cross-entropy.
    pub classification: T,
    /// The [`Prior`](crate::Prior)'s loss.
    pub prior: T,
    /// The sum of the added [`LossTerm`](crate::LossTerm)s.
    pub added: T,
}

impl<T> Losses<T> {
    pub(crate) fn each(&mut self) -> [(&'static str, &mut T); 11] {
        [
            ("reconstruction", &mut self.reconstruction),
            ("isometry", &mut self.isometry),
            ("encoder", &mut self.encoder),
            ("decoder", &mut self.decoder),
            ("latent discriminator", &mut self.latent_discriminator),
            ("sample discriminator", &mut self.sample_discriminator),
            ("critic", &mut self.critic),
            ("orthogonality", &mut self.orthogonality),
            ("classification", &mut self.classification),
            ("prior", &mut self.prior),
            ("added", &mut self.added),
        ]
    }
}

impl Losses<Option<Tensor>> {
    /// Copies the losses of `iteration` from their device, and fails if one has diverged.
    pub(crate) fn read(mut self, iteration: usize) -> Result<Losses> {
        let mut losses = Losses::default();
        for ((loss, value), (_, scalar)) in losses.each().into_iter().zip(self.each()) {
            if let Some(scalar) = scalar {
                *value = f64::from(scalar.to_scalar::<f32>()?);
            }
            if value.is_nan() || value.abs() > DIVERGED_LOSS {
                return Err(Error::Diverged {
                    iteration,
                    loss,
                    value: *value,
                });
            }
        }
        Ok(losses)
    }
}

impl Losses {
    /// Each loss moved `share` of the way toward `other`'s, as for a running mean.
    pub fn toward(mut self, other: &Self, share: f64) -> Self {
        for ((_, loss), (_, other)) in self.each().into_iter().zip(other.named()) {
            *loss += share * (other - *loss);
        }
        self
    }

    /// Each loss with its name.
    pub fn named(mut self) -> [(&'static str, f64); 11] {
        self.each().map(|(name, loss)| (name, *loss))
    }
}
