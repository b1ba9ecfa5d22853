//! A model of photographs: linear manifolds on a pretrained backbone's features.

mod cache;
mod choice;
mod extractor;
mod learn;

pub use cache::FeatureCache;
pub use choice::{BackboneChoice, BackboneRecord, Features};
pub(crate) use learn::PhotoSetup;

use crate::model::{Judged, Load};
use crate::{Explanation, Result};
use candle_core::Device;
use extractor::Extractor;
use gpnd_backbone::Download;
use gpnd_density::PhotoModel;
use gpnd_kernels::Grid;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

/// Images whose features are held at a time.
pub(crate) fn batch_size() -> usize {
    16 * rayon::current_num_threads()
}

#[derive(Clone, Debug)]
pub(crate) struct Photos {
    pub model: PhotoModel,
    pub device: Device,
    backbone: BackboneRecord,
    grid: Grid,
    /// Made at first use, so that a model can be looked at without its backbone.
    extractor: OnceLock<Arc<Extractor>>,
}

impl Photos {
    pub(crate) fn new(model: PhotoModel, backbone: BackboneRecord, grid: Grid) -> Self {
        Self {
            model,
            backbone,
            grid,
            device: Device::Cpu,
            extractor: OnceLock::new(),
        }
    }

    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            extractor: OnceLock::new(),
            ..self.clone()
        })
    }

    pub(crate) fn with_backbone(&self, backbone: BackboneRecord) -> Self {
        Self {
            backbone,
            extractor: OnceLock::new(),
            ..self.clone()
        }
    }

    pub(crate) fn prepare(
        &self,
        observer: &mut dyn FnMut(Download) -> ControlFlow<()>,
    ) -> Result<&Arc<Extractor>> {
        if let Some(ready) = self.extractor.get() {
            return Ok(ready);
        }
        let extractor = Extractor::new(
            &self.backbone.weights(observer)?,
            self.grid,
            self.backbone.features,
            &self.device,
            None,
        )?;
        Ok(self.extractor.get_or_init(|| extractor.into()))
    }

    pub(crate) fn judge(&self, count: usize, load: Load) -> Result<Vec<Result<Judged>>> {
        self.prepare(&mut |_| ControlFlow::Continue(()))?
            .read(count, load, |_, seen| {
                Ok(self
                    .model
                    .score(seen.view())
                    .map(|score| (score.score, score.class))?)
            })
    }

    pub(crate) fn explain(&self, count: usize, load: Load) -> Result<Vec<Result<Explanation>>> {
        self.prepare(&mut |_| ControlFlow::Continue(()))?
            .read(count, load, |image, seen| {
                let (score, features) = (self.model.score(seen.view())?, self.backbone.features);
                let heat = self
                    .model
                    .heat(&score)
                    .map(|heat| heat.resized(self.grid.height, self.grid.width))
                    .transpose()?;
                let terms = [
                    (features.has_whole_image(), "whole image", score.whole_term),
                    (features.has_patches(), "patches", score.patch_term),
                ];
                Ok(Explanation {
                    sample: image.to_vec(),
                    code: seen.whole,
                    reconstruction: Vec::new(),
                    heat: heat.map_or(Vec::new(), |heat| heat.values().to_vec()),
                    terms: terms
                        .into_iter()
                        .filter(|term| term.0)
                        .map(|(_, name, value)| (name, value))
                        .collect(),
                    angle: None,
                })
            })
    }
}
