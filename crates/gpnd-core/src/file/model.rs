//! A detector as one file.

use super::container::{self, IN_MEMORY};
use crate::detector::ThresholdRule;
use crate::model::{Engine, Model};
use crate::photos::Photos;
use crate::recipe::layout;
use crate::{Detector, Error, Result, Summary};
use candle_core::{Device, Tensor};
use gpnd_data::{Fingerprints, Preprocessing, Series, Shape};
use gpnd_density::{Calibration, NeighbourModel, NeighbourParts, Scorer};
use gpnd_kernels::{Architecture, Network};
use gpnd_manifold::{Autoencoder, Classifier, Critic, ManifoldModel, Trained};
use gpnd_photo::PhotoModel;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

const KIND: &str = "model";
const CALIBRATION: &str = "calibration";
const FINGERPRINTS: &str = "fingerprints";
const ROWS: &str = "neighbours.rows";
const RADII: &str = "neighbours.radii";
const WHITENING: &str = "neighbours.whitening";

type Tensors = HashMap<String, Tensor>;
type Damage = Box<dyn std::error::Error>;

/// All of a detector but its tensors. It has networks and a scorer, neighbours, or a backbone.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    series: Option<Series>,
    preprocessing: Preprocessing,
    encoder: Option<Architecture>,
    decoder: Option<Architecture>,
    critic: Option<Architecture>,
    classifier: Option<Classifier>,
    scorer: Option<Scorer>,
    neighbours: Option<NeighbourParts>,
    /// The class of each manifold of whole images.
    #[serde(default)]
    manifold_classes: Vec<usize>,
    #[serde(default)]
    classes: Vec<String>,
    usual_peak: f64,
    #[serde(rename = "cut")]
    rule: ThresholdRule,
    /// Version 1 has neither this, which is then 1, nor fingerprints.
    scores_per_group: Option<usize>,
    fingerprints: Option<Fingerprints>,
    brightness: Option<Calibration>,
    summary: Summary,
}

impl Detector {
    /// Writes one safetensors file, which holds all but a backbone's weights. An existing file is
    /// replaced all at once, or not at all.
    ///
    /// # Errors
    /// If the file cannot be written, or the networks are your own.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        container::write_bytes(path.as_ref(), &self.to_bytes()?)
    }

    /// The contents of the file that [`Self::save`] writes.
    ///
    /// # Errors
    /// If the networks are your own.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let model = &*self.model;
        let mut tensors = vec![(
            CALIBRATION.to_owned(),
            Tensor::new(self.calibration.scores(), &Device::Cpu)?,
        )];
        let mut description = Description {
            series: model.series.clone(),
            preprocessing: model.preprocessing.clone(),
            encoder: None,
            decoder: None,
            critic: None,
            classifier: None,
            scorer: None,
            neighbours: None,
            manifold_classes: Vec::new(),
            classes: model.classes.clone(),
            usual_peak: 1.0,
            rule: self.rule,
            scores_per_group: Some(self.calibration.scores_per_group()),
            fingerprints: model.fingerprints.clone(),
            brightness: model.brightness.clone(),
            summary: model.summary.clone(),
        };
        if let Some(fingerprints) = &model.fingerprints {
            let keys = Tensor::new(fingerprints.keys(), &Device::Cpu)?;
            tensors.push((FINGERPRINTS.to_owned(), keys));
        }
        match &model.engine {
            Engine::Autoencoder(model) => {
                let trained = model.measurer().networks().trained();
                let trained = trained.ok_or(gpnd_manifold::Error::OwnNetworks(
                    "be saved with a detector",
                ))?;
                let places = [
                    &mut description.encoder,
                    &mut description.decoder,
                    &mut description.critic,
                ];
                for ((role, network), place) in trained.networks().zip(places) {
                    *place = Some(network.architecture().clone());
                    tensors.extend(
                        network
                            .tensors()?
                            .into_iter()
                            .map(|(name, tensor)| (format!("{role}.{name}"), tensor)),
                    );
                }
                (description.classifier, description.scorer) =
                    (trained.classifier.clone(), Some(model.scorer().clone()));
                description.usual_peak = model.heat_unit().into();
            }
            Engine::Neighbours(model) => {
                let (parts, cpu) = (model.parts(), &Device::Cpu);
                tensors.extend([
                    (ROWS.to_owned(), Tensor::new(&parts.rows[..], cpu)?),
                    (RADII.to_owned(), Tensor::new(&parts.radii[..], cpu)?),
                    (
                        WHITENING.to_owned(),
                        Tensor::new(&parts.whitening[..], cpu)?,
                    ),
                ]);
                description.neighbours = Some(parts.clone());
            }
            Engine::Photos(photos) => {
                for (name, values) in photos.model.arrays() {
                    tensors.push((name, Tensor::new(values, &Device::Cpu)?));
                }
                description.manifold_classes = photos.model.classes().to_vec();
                description.usual_peak = photos.model.heat_unit();
            }
        }
        container::to_bytes(KIND, &description, tensors)
    }

    /// Reads a file that [`Self::save`] wrote, in this release or an earlier one. A backbone's
    /// weights are found at first use, or by [`Self::prepare`].
    ///
    /// # Errors
    /// If the file cannot be read, is of another kind or a newer format, or is damaged.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (description, tensors) = container::read(path, KIND)?;
        assemble(description, tensors).map_err(|reason| Error::damaged(path, reason))
    }

    /// As [`Self::load`], for a file's contents, such as those of `include_bytes!`.
    ///
    /// # Errors
    /// If they are of another kind or a newer format, or are damaged.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let name = Path::new(IN_MEMORY);
        let (description, tensors) = container::read_from(bytes, name, KIND)?;
        assemble(description, tensors).map_err(|reason| Error::damaged(name, reason))
    }
}

fn assemble(mut description: Description, mut tensors: Tensors) -> Result<Detector, Damage> {
    let scores = tensors
        .remove(CALIBRATION)
        .ok_or("it has no calibration scores")?;
    let calibration =
        Calibration::from_parts(scores.to_vec1()?, description.scores_per_group.unwrap_or(1))?;
    let fingerprints = match (
        description.fingerprints.take(),
        tensors.remove(FINGERPRINTS),
    ) {
        (Some(fingerprints), Some(keys)) => Some(fingerprints.with_keys(keys.to_vec1()?)?),
        (None, None) => None,
        _ => return Err("its fingerprints are incomplete".into()),
    };
    let engine = match (description.scorer.take(), description.neighbours.take()) {
        (Some(scorer), _) => {
            Engine::Autoencoder(autoencoder(&description, scorer, tensors)?.into())
        }
        (_, Some(parts)) => Engine::Neighbours(neighbours(&description, parts, tensors)?.into()),
        _ => Engine::Photos(photos(&description, tensors)?.into()),
    };
    let Description {
        series,
        brightness,
        preprocessing,
        classes,
        summary,
        rule,
        ..
    } = description;
    if (series.as_ref()).is_some_and(|it| it.origins().len() != preprocessing.encoding().len()) {
        return Err("its series and its preprocessing differ in their columns".into());
    }
    let model = Model {
        brightness,
        series,
        preprocessing,
        classes,
        summary,
        fingerprints,
        engine,
    };
    Ok(Detector::new(
        Arc::new(model),
        Arc::new(calibration),
        rule,
        Arc::default(),
    )?)
}

fn autoencoder(
    description: &Description,
    scorer: Scorer,
    mut tensors: Tensors,
) -> Result<ManifoldModel, Damage> {
    let Description {
        encoder: Some(encoder),
        decoder: Some(decoder),
        critic,
        classifier,
        summary: Summary {
            recipe: Some(recipe),
            ..
        },
        ..
    } = description
    else {
        return Err("it has a scorer, but no networks".into());
    };
    let ((input, domain), latent) = (
        layout(description.preprocessing.shape()),
        encoder.output().size(),
    );
    if critic
        .iter()
        .chain([encoder])
        .any(|network| network.input() != input)
        || scorer
            .latent()
            .is_some_and(|density| density.dim() != latent)
        || classifier
            .as_ref()
            .map_or((0, latent), |it| (it.classes(), it.latent()))
            != (description.classes.len(), latent)
        || (recipe.jacobian.is_some() && latent >= input.size())
    {
        return Err("its preprocessing, networks and densities differ in shape".into());
    }
    let mut network = |role: &str, architecture: &Architecture| {
        Network::from_tensors(architecture.clone(), |name| {
            tensors.remove(&format!("{role}.{name}"))
        })
        .map(|network| network.with_precision(recipe.training.precision))
    };
    let autoencoder = Autoencoder::new(
        network("encoder", encoder)?,
        network("decoder", decoder)?,
        domain,
    )?;
    let critic = match critic {
        Some(architecture) => Some(Critic::new(network("critic", architecture)?)?),
        None => None,
    };
    let trained = Trained {
        autoencoder,
        critic,
        classifier: classifier.clone(),
    };
    Ok(ManifoldModel::new(
        trained.into(),
        recipe.jacobian,
        scorer,
        description.usual_peak as f32,
    )?)
}

fn neighbours(
    description: &Description,
    parts: NeighbourParts,
    mut tensors: Tensors,
) -> Result<NeighbourModel, Damage> {
    let mut tensor = |name| tensors.remove(name).ok_or(format!("it has no {name}"));
    let model = NeighbourModel::new(NeighbourParts {
        rows: tensor(ROWS)?.to_vec1()?,
        radii: tensor(RADII)?.to_vec1()?,
        whitening: tensor(WHITENING)?.to_vec1()?,
        ..parts
    })?;
    match description.preprocessing.shape() == (Shape::Vector { len: model.dim() }) {
        true => Ok(model),
        false => Err("its preprocessing and its rows differ in shape".into()),
    }
}

fn photos(description: &Description, tensors: Tensors) -> Result<Photos, Damage> {
    let (Some(backbone), shape @ Shape::Image { .. }) = (
        &description.summary.backbone,
        description.preprocessing.shape(),
    ) else {
        return Err("it has neither a scorer nor a backbone for images".into());
    };
    if description
        .manifold_classes
        .iter()
        .any(|&class| class >= description.classes.len())
    {
        return Err("a manifold's class has no name".into());
    }
    let arrays = tensors
        .into_iter()
        .map(|(name, tensor)| Ok((name, tensor.to_vec1()?)));
    let model = PhotoModel::from_arrays(
        arrays.collect::<Result<_>>()?,
        description.manifold_classes.clone(),
        description.usual_peak,
    )?;
    let (features, terms) = (
        backbone.features,
        (model.whole().is_some(), model.patches().is_some()),
    );
    if terms != (features.has_whole_image(), features.has_patches()) {
        return Err("its terms are not those of its features".into());
    }
    Ok(Photos {
        model,
        backbone: backbone.clone(),
        grid: layout(shape).0,
        device: Device::Cpu,
        extractor: OnceLock::new(),
    })
}
