//! The papers' autoencoder in a detector.

mod checkpoint;
mod history;
pub(crate) mod own_networks;
mod rounding;
mod score;
mod train;

use super::{Hosted, LONGEST_CHEAP_VECTOR, MOST_TO_CROSS_FIT, Offer, SharedModel, Stored};
use crate::recipe::layout;
use crate::record::Record;
use crate::{Config, Error, Note, Preset, Result};
use candle_core::{Device, Tensor};
use gpnd_calibrate::{AnyError, Assessed, Assessment, Inputs, Model, Outputs};
use gpnd_data::{Dataset, fill_missing_values};
use gpnd_density::{Measurement, Scorer, Wanted};
use gpnd_kernels::{Architecture, Network};
use gpnd_manifold::{Classifier, Critic, Edges, ManifoldModel, Trained};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;

const NAME: &str = "autoencoder";

#[derive(Debug)]
pub(crate) struct Autoencoder {
    pub model: ManifoldModel,
    /// The weights of networks of the user's own, if they were given.
    own_weights: Option<HashMap<String, Tensor>>,
}

/// The networks are `None` if they are the user's own.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    encoder: Option<Architecture>,
    decoder: Option<Architecture>,
    critic: Option<Architecture>,
    /// Without these, the critic sees only the image itself.
    critic_views: Option<Vec<usize>>,
    classifier: Option<Classifier>,
    edges: Option<Vec<f32>>,
    scorer: Scorer,
    heat_unit: f32,
}

pub(super) fn choose(
    config: &Config,
    _: &Dataset,
    _: &mut Vec<Note>,
) -> Result<Option<Offer<'static>>> {
    if let Some(name) = config.first_backbone_setting() {
        return Err(Error::unused(name, "the autoencoder"));
    }
    let reason = match config.first_method_setting() {
        Some(name) => format!("the setting {name} asks for it"),
        None => "the images are learned from their pixels".to_owned(),
    };
    let mut offer = Offer::new(NAME, reason, train::learn);
    offer.uses_checkpoint = true;
    if config.preset == Preset::Default {
        offer.most_to_cross_fit = |len| match len {
            Some(..=LONGEST_CHEAP_VECTOR) => MOST_TO_CROSS_FIT,
            _ => 0,
        };
    }
    Ok(Some(offer))
}

impl From<ManifoldModel> for Autoencoder {
    fn from(model: ManifoldModel) -> Self {
        Self {
            model,
            own_weights: None,
        }
    }
}

impl Autoencoder {
    fn trained(&self) -> Option<&Trained> {
        self.model.measurer().networks().trained()
    }

    fn assessment(&self, measurement: Measurement, outputs: Outputs) -> Assessment {
        let scorer = self.model.scorer();
        let mut assessment = Assessment::new(scorer.score(&measurement));
        assessment.class = measurement.class.map(|(class, _)| class);
        if outputs.explanation {
            assessment.terms =
                scorer.terms(&measurement, self.model.measurer().jacobian().is_some());
            assessment.heat = self.model.heat(&measurement);
            assessment.code = measurement.code.iter().map(|&value| value as f32).collect();
            assessment.angle = Some(measurement.angle);
        }
        assessment.reconstruction = measurement.reconstruction;
        assessment
    }
}

impl Model for Autoencoder {
    fn assess(&self, inputs: Inputs, outputs: Outputs) -> Assessed {
        let needed = self.model.scorer().wanted();
        let wanted = Wanted {
            reconstruction: needed.reconstruction || outputs.explanation || outputs.reasons,
            angle: needed.angle || outputs.explanation,
            ..needed
        };
        let load = |index, sample: &mut [f32]| {
            (inputs.load)(index, sample).map(|()| fill_missing_values(sample))
        };
        let assess = |measurement| self.assessment(measurement, outputs);
        let mut results = self
            .model
            .measurer()
            .measure(wanted, inputs.count, load, assess)?;
        if outputs.reasons {
            let columns = inputs.column_spans();
            for (index, result) in results.iter_mut().enumerate() {
                if let Ok(assessment) = result {
                    // Loaded again, since a missing value must not be blamed for its filling.
                    let row = inputs.sample(index)?;
                    assessment.blames = gpnd_tabular::blame_by_residual(
                        &row,
                        &assessment.reconstruction,
                        &columns,
                    )?;
                }
            }
        }
        Ok(results)
    }

    fn batch_size(&self) -> usize {
        self.model.measurer().batch_size()
    }
}

impl Hosted for Autoencoder {
    fn name(&self) -> &'static str {
        if self.trained().is_some() {
            NAME
        } else {
            own_networks::NAME
        }
    }

    fn store(&self) -> Result<Stored, AnyError> {
        let networks = || self.trained().into_iter().flat_map(Trained::networks);
        let mut architectures = networks().map(|(_, network)| network.architecture().clone());
        let mut stored = Stored::new(Parameters {
            encoder: architectures.next(),
            decoder: architectures.next(),
            critic: architectures.next(),
            critic_views: (self.trained().and_then(|it| it.critic.as_ref()))
                .map(|it| it.views().into()),
            classifier: self
                .trained()
                .and_then(|trained| trained.classifier.clone()),
            edges: (self.trained().and_then(|it| it.edges.as_ref())).map(|it| it.mean().into()),
            scorer: self.model.scorer().clone(),
            heat_unit: self.model.heat_unit(),
        })?;
        for (role, network) in networks() {
            let tensors = network.tensors()?.into_iter();
            stored
                .tensors
                .extend(tensors.map(|(name, tensor)| (format!("{role}.{name}"), tensor)));
        }
        if self.trained().is_none() {
            let unknown = gpnd_manifold::Error::OwnNetworks(
                "be saved unless `Fit::networks_with_weights` made them",
            );
            stored.tensors = self.own_weights.clone().ok_or(unknown)?;
        }
        Ok(stored)
    }

    fn device(&self) -> &Device {
        self.model.measurer().networks().device()
    }

    fn to_device(&self, device: &Device) -> Result<Option<SharedModel>> {
        Ok(Some(Arc::new(Self::from(self.model.to_device(device)?))))
    }

    #[cfg(feature = "onnx")]
    fn export(&self, write: &dyn Fn(gpnd_onnx::Model) -> Result<()>) -> Result<()> {
        write(gpnd_onnx::Model::Manifold(&self.model))
    }
}

pub(super) fn load(mut stored: Stored, record: &Record) -> Result<SharedModel, AnyError> {
    let Parameters {
        encoder,
        decoder,
        critic,
        critic_views,
        classifier,
        edges,
        scorer,
        heat_unit,
    } = serde_json::from_value(stored.parameters)?;
    let (Some(encoder), Some(decoder), Some(recipe)) = (encoder, decoder, &record.summary.recipe)
    else {
        return Err("it has a scorer, but no networks".into());
    };
    let (input, domain) = layout(record.preprocessing.shape());
    let latent = encoder.output().size();
    let classified = classifier.as_ref().map_or((0, latent), |classifier| {
        (classifier.classes(), classifier.latent())
    });
    if critic
        .iter()
        .chain([&encoder])
        .any(|network| network.input() != input)
        || scorer
            .latent()
            .is_some_and(|density| density.dim() != latent)
        || classified != (record.classes.len(), latent)
        || (recipe.jacobian.is_some() && latent >= input.size())
    {
        return Err("its preprocessing, networks and densities differ in shape".into());
    }
    let mut network = |role: &str, architecture| {
        Network::from_tensors(architecture, |name| {
            stored.tensors.remove(&format!("{role}.{name}"))
        })
        .map(|network| network.with_precision(recipe.training.precision))
    };
    let autoencoder = gpnd_manifold::Autoencoder::new(
        network("encoder", encoder)?,
        network("decoder", decoder)?,
        domain,
    )?;
    let critic = match critic {
        Some(architecture) => Some(Critic::with_views(
            network("critic", architecture)?,
            &critic_views.unwrap_or(vec![0]),
        )?),
        None => None,
    };
    let trained = Trained {
        autoencoder,
        critic,
        classifier,
        edges: edges.map(|it| Edges::new(input, it)).transpose()?,
    };
    let model = ManifoldModel::new(trained.into(), recipe.jacobian, scorer, heat_unit)?;
    Ok(Arc::new(Autoencoder::from(model)))
}
