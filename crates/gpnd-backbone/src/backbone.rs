//! Features of a few images at a time, on the CPU.

use crate::network::CpuNetwork;
use crate::{Family, Result, Weights, image};
use gpnd_kernels::{Grid, Precision};
use std::fmt;

/// The total pixels of the images that go through a convolutional network together.
const GROUP_PIXELS: usize = 4 * 128 * 128;

/// Which [`Features`] to compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Those of the whole image and of its patches.
    Both,
    /// Only the patch features, which skips the network's last layers. [`Features::whole`] is empty.
    Patches,
}

/// The features of one image.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Features {
    /// One vector for the whole image, such as DINOv2's class token.
    pub whole: Vec<f32>,
    /// One vector for each [cell](Family::cell) of the image: a channels-last map, whose shape is
    /// [`Backbone::patch_grid`].
    pub patches: Vec<f32>,
    /// The same from some earlier blocks of a transformer, in order, which see finer detail.
    pub earlier_patches: Vec<Vec<f32>>,
}

/// A pretrained network, packed for the CPU.
///
/// A transformer shares one image's work among the threads of the current rayon pool. An image's
/// features depend on nothing but that image, to the last bit.
pub struct Backbone {
    network: CpuNetwork,
    family: Family,
    checksum: String,
}

impl Backbone {
    /// Packs `weights`.
    ///
    /// # Errors
    /// If a tensor is missing or misshapen.
    pub fn new(weights: &Weights) -> Result<Self> {
        Self::with_precision(weights, Precision::F32)
    }

    /// As [`Self::new`], for products in `precision`.
    ///
    /// # Errors
    /// Likewise.
    pub fn with_precision(weights: &Weights, precision: Precision) -> Result<Self> {
        let family = weights.family();
        // Packing rounds the weights to bytes only where the processor can multiply bytes.
        let weights = if precision.is_available() {
            weights
        } else {
            &weights.as_in(precision)
        };
        Ok(Self {
            network: CpuNetwork::new(weights.network()?, family.cell(), precision)?,
            family,
            checksum: weights.checksum().into(),
        })
    }

    /// The network's architecture.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The [checksum](Weights::checksum) of its weights.
    pub fn checksum(&self) -> &str {
        &self.checksum
    }

    /// The length of [`Features::whole`].
    pub fn whole_len(&self) -> usize {
        self.network.whole_len
    }

    /// The shape of [`Features::patches`] for an image of shape `grid`.
    ///
    /// # Errors
    /// Unless the image has 1 or 3 channels, and is made of 1 to
    /// [`MAX_PATCHES`](crate::MAX_PATCHES) whole cells.
    pub fn patch_grid(&self, grid: Grid) -> Result<Grid> {
        let [height, width] = image::patch_counts(self.family, grid)?;
        Ok(Grid {
            height,
            width,
            channels: self.network.patch_len,
        })
    }

    /// Both kinds of features of a channels-last, grey or RGB `image` in `[0, 1]`.
    ///
    /// # Errors
    /// As [`Self::patch_grid`], and if `image` does not fill `grid`, or holds NaN or a value
    /// beyond a million.
    pub fn features(&self, image: &[f32], grid: Grid) -> Result<Features> {
        Ok(self.features_of(&[image], grid, Wanted::Both)?.remove(0))
    }

    /// The features of each of `images`, bit for bit those that it has alone. Giving
    /// [`group_len`](Self::group_len) at a time is fastest.
    ///
    /// # Errors
    /// As [`Self::features`], for any image.
    pub fn features_of(
        &self,
        images: &[impl AsRef<[f32]>],
        grid: Grid,
        wanted: Wanted,
    ) -> Result<Vec<Features>> {
        image::patch_counts(self.family, grid)?;
        let mut all = Vec::with_capacity(images.len());
        for group in images.chunks(self.group_len(grid)) {
            let group = Vec::from_iter(group.iter().map(AsRef::as_ref));
            all.extend(self.network.run(&group, grid, None, wanted)?);
        }
        Ok(all)
    }

    /// The features of an `image` of which a transformer sees only these `cells`, each in its own place.
    /// They count row by row, and the patches are theirs, in that order.
    ///
    /// # Errors
    /// As [`Self::features`], and if the network is no transformer, or a cell is beyond the image.
    pub fn features_at(
        &self,
        image: &[f32],
        grid: Grid,
        cells: &[usize],
        wanted: Wanted,
    ) -> Result<Features> {
        image::check_choice(self.family, grid, cells)?;
        Ok(self
            .network
            .run(&[image], grid, Some(cells), wanted)?
            .remove(0))
    }

    /// How many images of shape `grid` one thread should take together. On one small image, a
    /// convolutional network's last stages spend longer on reading their weights than on arithmetic.
    pub fn group_len(&self, grid: Grid) -> usize {
        if self.family.is_transformer() {
            return 1;
        }
        let pixels = grid.height.saturating_mul(grid.width).max(1);
        (GROUP_PIXELS / pixels).clamp(1, 8)
    }
}

impl fmt::Debug for Backbone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backbone")
            .field("family", &self.family)
            .field("checksum", &self.checksum)
            .finish_non_exhaustive()
    }
}
