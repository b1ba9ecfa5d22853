//! The families of networks. To add one, implement [`Architecture`] in a new file here, and list it
//! in [`Family::ALL`].

mod dinov2;
mod resnet;

use crate::network::Network;
use crate::{Result, Weights};
use std::fmt;

/// All that is particular to a family of networks.
trait Architecture: Sync {
    /// See [`Family::name`].
    fn name(&self) -> &'static str;

    /// See [`Family::cell`].
    fn cell(&self) -> usize;

    /// See [`Family::image_side`].
    fn image_side(&self) -> usize;

    /// See [`Family::is_transformer`].
    fn is_transformer(&self) -> bool;

    /// Whether a file belongs to this family, given a test of whether it has a tensor of some name.
    fn recognises(&self, has_tensor: &dyn Fn(&str) -> bool) -> bool;

    /// Reads the layers from `weights`, and says which outputs are the features.
    fn network(&self, weights: &Weights) -> Result<Network>;
}

/// A network architecture, such as ResNet. Its widths and depth are read from its weights.
#[derive(Clone, Copy)]
pub struct Family(&'static dyn Architecture);

impl Family {
    /// Every supported family.
    pub const ALL: &[Self] = &[Self(&dinov2::Dinov2), Self(&resnet::Resnet)];

    /// Its name in the literature, such as `ResNet`.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// The side, in pixels, of the square that one patch feature describes. An image's sides must
    /// be multiples of this.
    pub fn cell(self) -> usize {
        self.0.cell()
    }

    /// The side, in pixels, that images are usually resized to for this family.
    pub fn image_side(self) -> usize {
        self.0.image_side()
    }

    /// Whether it takes an image as a token for each cell, so that it can leave some out.
    pub fn is_transformer(self) -> bool {
        self.0.is_transformer()
    }

    pub(crate) fn recognise(has_tensor: &dyn Fn(&str) -> bool) -> Option<Self> {
        let mut families = Self::ALL.iter().copied();
        families.find(|family| family.0.recognises(has_tensor))
    }

    pub(crate) fn network(self, weights: &Weights) -> Result<Network> {
        self.0.network(weights)
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Family {}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
