//! What an iteration reports.

use serde::{Deserialize, Serialize};

/// One iteration's losses, not weighted. One that is turned off is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Losses {
    /// The mean cross-entropy or squared error of the reconstruction.
    pub reconstruction: f64,
    /// The decoder's isometry loss plus the encoder's pseudo-inverse loss.
    pub isometry: f64,
    /// The encoder's loss against `Dz`.
    pub encoder: f64,
    /// The decoder's loss against `Dx`.
    pub decoder: f64,
    /// `Dz`'s own loss.
    pub latent_discriminator: f64,
    /// `Dx`'s own loss.
    pub sample_discriminator: f64,
    /// The critic's cross-entropy.
    pub critic: f64,
    /// The sum of the added [`LossTerm`](crate::LossTerm)s.
    pub added: f64,
}

impl Losses {
    /// Each loss moved `share` of the way toward `other`'s, as for a running mean.
    pub fn toward(&self, other: &Self, share: f64) -> Self {
        let mix = |loss: fn(&Self) -> f64| loss(self) + share * (loss(other) - loss(self));
        Self {
            reconstruction: mix(|losses| losses.reconstruction),
            isometry: mix(|losses| losses.isometry),
            encoder: mix(|losses| losses.encoder),
            decoder: mix(|losses| losses.decoder),
            latent_discriminator: mix(|losses| losses.latent_discriminator),
            sample_discriminator: mix(|losses| losses.sample_discriminator),
            critic: mix(|losses| losses.critic),
            added: mix(|losses| losses.added),
        }
    }

    /// Each loss with its name.
    pub fn named(&self) -> [(&'static str, f64); 8] {
        [
            ("reconstruction", self.reconstruction),
            ("isometry", self.isometry),
            ("encoder", self.encoder),
            ("decoder", self.decoder),
            ("latent discriminator", self.latent_discriminator),
            ("sample discriminator", self.sample_discriminator),
            ("critic", self.critic),
            ("added", self.added),
        ]
    }
}
