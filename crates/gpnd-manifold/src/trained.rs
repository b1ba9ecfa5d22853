//! The result of training.

use crate::{Autoencoder, Classifier, Critic, Edges, Result};
use candle_core::Device;
use gpnd_kernels::Network;

/// The networks that scoring needs.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The encoder and decoder.
    pub autoencoder: Autoencoder,
    /// The critic, if the settings asked for one.
    pub critic: Option<Critic>,
    /// The classifier, if its loss had a weight or an SVM was fitted.
    pub classifier: Option<Classifier>,
    /// The usual edges of images, once a default score has been fitted.
    pub edges: Option<Edges>,
}

impl Trained {
    /// A copy on `device`.
    ///
    /// # Errors
    /// If the device has no room.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let critic = self
            .critic
            .as_ref()
            .map(|critic| Critic::with_views(critic.network().to_device(device)?, critic.views()));
        Ok(Self {
            autoencoder: self.autoencoder.to_device(device)?,
            critic: critic.transpose()?,
            classifier: self.classifier.clone(),
            edges: self.edges.clone(),
        })
    }

    /// The classes of a linear classifier, or else 0. No other kind can be part of the score.
    pub(crate) fn linear_classes(&self) -> usize {
        let linear = self.classifier.as_ref().filter(|it| it.is_linear());
        linear.map_or(0, Classifier::classes)
    }

    /// Each network, with the name of its role.
    pub fn networks(&self) -> impl Iterator<Item = (&'static str, &Network)> {
        let pair = [
            ("encoder", self.autoencoder.encoder()),
            ("decoder", self.autoencoder.decoder()),
        ];
        pair.into_iter().chain(
            self.critic
                .as_ref()
                .map(|critic| ("critic", critic.network())),
        )
    }
}
