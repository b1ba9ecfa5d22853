//! Features of a batch, on any candle device.

use crate::network::TensorNetwork;
use crate::{Family, Result, Weights, image};
use candle_core::{Device, Tensor};
use gpnd_kernels::Grid;
use std::fmt;

/// The [`Features`](crate::Features) of a batch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TensorFeatures {
    /// `[N, D]`.
    pub whole: Tensor,
    /// `[N, rows, columns, C]`.
    pub patches: Tensor,
    /// Each of the same shape, for a transformer.
    pub earlier_patches: Vec<Tensor>,
}

/// A pretrained network on any candle device. On a CPU, [`Backbone`](crate::Backbone) is faster.
///
/// The two agree up to rounding, which here may depend on the batch's size.
pub struct TensorBackbone {
    network: TensorNetwork,
    family: Family,
    device: Device,
}

impl TensorBackbone {
    /// Copies `weights` to `device`.
    ///
    /// # Errors
    /// If a tensor is missing or misshapen, or the device fails.
    pub fn new(weights: &Weights, device: &Device) -> Result<Self> {
        let family = weights.family();
        Ok(Self {
            network: TensorNetwork::new(weights.network()?, family.cell(), device)?,
            family,
            device: device.clone(),
        })
    }

    /// Where it runs.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The features, on this backbone's device, of `[N, H, W, C]` images in `[0, 1]`. Values are
    /// not checked, since that would wait for the device.
    ///
    /// # Errors
    /// If the batch is empty, its images' shape is not one that
    /// [`Backbone::patch_grid`](crate::Backbone::patch_grid) allows, or the device fails.
    pub fn features(&self, images: &Tensor) -> Result<TensorFeatures> {
        self.features_at(images, None)
    }

    /// As [`Backbone::features_at`](crate::Backbone::features_at), if each image has equally many chosen
    /// `cells`. Its patches are then one row.
    ///
    /// # Errors
    /// As that and [`Self::features`].
    pub fn features_at(
        &self,
        images: &Tensor,
        cells: Option<&[Vec<usize>]>,
    ) -> Result<TensorFeatures> {
        let (count, height, width, channels) = images.dims4()?;
        let grid = Grid {
            height,
            width,
            channels,
        };
        image::patch_counts(self.family, grid)?;
        if count == 0 {
            return Err(image::invalid(grid, "the batch is empty".into()));
        }
        if let Some(all) = cells {
            if all.len() != count || all.iter().any(|cells| cells.len() != all[0].len()) {
                let rule = "each image must have equally many chosen cells";
                return Err(image::invalid(grid, rule.into()));
            }
            for cells in all {
                image::check_choice(self.family, grid, cells)?;
            }
        }
        let planes = image::standardised_planes(&images.to_device(&self.device)?)?;
        Ok(self.network.run(planes, cells)?)
    }
}

impl fmt::Debug for TensorBackbone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TensorBackbone")
            .field("family", &self.family)
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}
