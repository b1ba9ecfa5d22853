//! A model of photographs, with a backbone that is found when it is first needed.

use crate::{BackboneRecord, Result};
use candle_core::Device;
use gpnd_backbone::Download;
use gpnd_kernels::Grid;
use gpnd_photo::{FeatureExtractor, PhotoModel};
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

#[derive(Clone, Debug)]
pub(crate) struct Photos {
    pub model: PhotoModel,
    pub backbone: BackboneRecord,
    pub grid: Grid,
    pub device: Device,
    /// Empty at first, so that a saved model can be looked at without its backbone.
    pub extractor: OnceLock<Arc<FeatureExtractor>>,
}

impl Photos {
    pub(crate) fn moved(&self, backbone: BackboneRecord, device: &Device) -> Result<Self> {
        Ok(Self {
            model: self.model.clone().to_device(device)?,
            backbone,
            device: device.clone(),
            extractor: OnceLock::new(),
            ..self.clone()
        })
    }

    pub(crate) fn extractor(&self) -> Result<&FeatureExtractor> {
        self.prepare(&mut |_| ControlFlow::Continue(()))
    }

    pub(crate) fn prepare(
        &self,
        observer: &mut dyn FnMut(Download) -> ControlFlow<()>,
    ) -> Result<&FeatureExtractor> {
        if let Some(ready) = self.extractor.get() {
            return Ok(ready);
        }
        let weights = self.backbone.weights(observer)?;
        let extractor = FeatureExtractor::new(
            &weights,
            self.grid,
            self.backbone.extraction(),
            &self.device,
        )?;
        Ok(self.extractor.get_or_init(|| extractor.into()))
    }
}
