//! The model of photographs in a detector, with a backbone that is found when it is first needed.

mod choose;
mod fit;

pub(super) use choose::choose;

use super::{Hosted, SharedModel, Stored};
use crate::recipe::layout;
use crate::record::Record;
use crate::{BackboneRecord, Error, Result};
use candle_core::Device;
use gpnd_backbone::{Download, Weights};
use gpnd_calibrate::{AnyError, Assessed, Assessment, Inputs, Model, Outputs};
use gpnd_data::{Dataset, Preprocessing, Shape};
use gpnd_kernels::Grid;
use gpnd_photo::{FeatureExtractor, ImageFeatures, PhotoModel, Photographs};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

const NAME: &str = "patches";
const WEIGHTS: &str = "backbone";

#[derive(Clone, Debug)]
pub(crate) struct Patches {
    model: PhotoModel,
    pub backbone: BackboneRecord,
    /// The weights' file, if the model carries it.
    embedded: Option<Arc<[u8]>>,
    grid: Grid,
    device: Device,
    /// Empty at first, so that a saved model can be looked at without its backbone.
    extractor: OnceLock<Arc<FeatureExtractor>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    /// The class of each manifold of whole images.
    manifold_classes: Vec<usize>,
    heat_unit: f64,
}

impl Patches {
    pub(crate) fn with_backbone(&self, backbone: BackboneRecord) -> Self {
        Self {
            backbone,
            extractor: OnceLock::new(),
            ..self.clone()
        }
    }

    pub(crate) fn with_weights_embedded(&self) -> Result<Self> {
        if self.embedded.is_some() {
            return Ok(self.clone());
        }
        let find = || {
            self.backbone
                .weights(&mut unobserved)
                .map(|weights| weights.file().map(PathBuf::from))
        };
        // Weights that were only just downloaded are then found in the cache.
        let file =
            find()?
                .map_or_else(find, |file| Ok(Some(file)))?
                .ok_or(Error::UnsuitableBackbone(
                    "its weights could not be kept in the cache",
                ))?;
        let bytes = std::fs::read(&file).map_err(Error::io("read", &file))?;
        Ok(Self {
            embedded: Some(bytes.into()),
            ..self.clone()
        })
    }

    fn weights(&self, observer: &mut dyn FnMut(Download) -> ControlFlow<()>) -> Result<Weights> {
        match &self.embedded {
            Some(bytes) => Ok(Weights::from_bytes(bytes)?.verified(&self.backbone.checksum)?),
            None => self.backbone.weights(observer),
        }
    }

    fn extractor(
        &self,
        observer: &mut dyn FnMut(Download) -> ControlFlow<()>,
    ) -> Result<&FeatureExtractor> {
        if let Some(ready) = self.extractor.get() {
            return Ok(ready);
        }
        let weights = self.weights(observer)?;
        let extractor = FeatureExtractor::new(
            &weights,
            self.grid,
            self.backbone.extraction(),
            &self.device,
        )?;
        Ok(self.extractor.get_or_init(|| extractor.into()))
    }

    fn assessment(
        &self,
        features: ImageFeatures,
        outputs: Outputs,
    ) -> Result<Assessment, AnyError> {
        let score = self.model.score(&features)?;
        let mut assessment = Assessment::new(score.score());
        assessment.class = score.class;
        if outputs.explanation {
            if let Some(heat) = score.heat {
                assessment.heat = heat
                    .resized(self.grid.height, self.grid.width)?
                    .values()
                    .to_vec();
            }
            assessment.terms = score.terms;
            assessment.code = features.whole;
        }
        Ok(assessment)
    }
}

fn unobserved(_: Download) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

impl Model for Patches {
    fn assess(&self, inputs: Inputs, outputs: Outputs) -> Assessed {
        let assess = |_: &[f32], features| self.assessment(features, outputs);
        Ok(self
            .extractor(&mut unobserved)?
            .extract(inputs.count, inputs.load, assess)?)
    }

    fn batch_size(&self) -> usize {
        FeatureExtractor::batch_size(self.grid)
    }
}

impl Hosted for Patches {
    fn name(&self) -> &'static str {
        NAME
    }

    fn store(&self) -> Result<Stored, AnyError> {
        let mut stored = Stored::new(Parameters {
            manifold_classes: self.model.classes().to_vec(),
            heat_unit: self.model.heat_unit(),
        })?;
        for (name, values) in self.model.arrays() {
            stored.put(&name, &values)?;
        }
        if let Some(bytes) = &self.embedded {
            stored.put(WEIGHTS, bytes)?;
        }
        Ok(stored)
    }

    fn device(&self) -> &Device {
        &self.device
    }

    fn to_device(&self, device: &Device) -> Result<Option<SharedModel>> {
        Ok(Some(Arc::new(Self {
            model: self.model.clone().to_device(device)?,
            device: device.clone(),
            ..self.with_backbone(self.backbone.clone())
        })))
    }

    fn prepare(&self, observer: &mut dyn FnMut(Download) -> ControlFlow<()>) -> Result<()> {
        self.extractor(observer).map(drop)
    }

    fn updated(&self, dataset: &Dataset, preprocessing: &Preprocessing) -> Result<SharedModel> {
        let extractor = self.extractor(&mut unobserved)?;
        let model = Photographs {
            dataset,
            preprocessing,
            extractor,
            reference: None,
        }
        .add_to(&self.model)?;
        Ok(Arc::new(Self {
            model,
            ..self.clone()
        }))
    }

    #[cfg(feature = "onnx")]
    fn export(&self, write: &dyn Fn(gpnd_onnx::Model) -> Result<()>) -> Result<()> {
        let weights = self
            .weights(&mut unobserved)?
            .as_in(self.backbone.extraction().precision);
        write(gpnd_onnx::Model::Photos(
            &self.model,
            &weights,
            self.backbone.extraction(),
        ))
    }
}

pub(super) fn load(mut stored: Stored, record: &Record) -> Result<SharedModel, AnyError> {
    let embedded = stored
        .tensors
        .contains_key(WEIGHTS)
        .then(|| stored.take::<u8>(WEIGHTS))
        .transpose()?;
    let Parameters {
        manifold_classes,
        heat_unit,
    } = serde_json::from_value(stored.parameters)?;
    let (Some(backbone), shape @ Shape::Image { .. }) =
        (&record.summary.backbone, record.preprocessing.shape())
    else {
        return Err("it has no backbone for images".into());
    };
    if manifold_classes
        .iter()
        .any(|&class| class >= record.classes.len())
    {
        return Err("a manifold's class has no name".into());
    }
    let arrays = stored
        .tensors
        .into_iter()
        .map(|(name, tensor)| Ok((name, tensor.to_vec1()?)));
    let model =
        PhotoModel::from_arrays(arrays.collect::<Result<_>>()?, manifold_classes, heat_unit)?;
    let terms = (model.whole().is_some(), model.patches().is_some());
    if terms
        != (
            backbone.features.has_whole_image(),
            backbone.features.has_patches(),
        )
    {
        return Err("its terms are not those of its features".into());
    }
    Ok(Arc::new(Patches {
        model,
        backbone: backbone.clone(),
        embedded: embedded.map(Into::into),
        grid: layout(shape).0,
        device: Device::Cpu,
        extractor: OnceLock::new(),
    }))
}
