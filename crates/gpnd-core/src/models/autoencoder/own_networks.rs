//! The autoencoder's score around networks of the user's own.

use super::score::{self, Learned, load_training_set};
use super::{Autoencoder, Parameters};
use crate::job::Job;
use crate::models::{Offer, SharedModel, Stored};
use crate::recipe::layout;
use crate::record::Record;
use crate::{Decision, Error, Result};
use candle_core::{DType, Device, Tensor};
use candle_nn::{VarBuilder, VarMap};
use gpnd_calibrate::AnyError;
use gpnd_manifold::{Manifold, ManifoldModel, Networks, ScoreSettings};
use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

pub(crate) const NAME: &str = "own-networks";
/// Keeps the user's names for weights apart from the file's other tensors.
const PREFIX: &str = "autoencoder";

pub(crate) fn offer<'a, M: Manifold + Send + Sync + 'static>(
    mut train: impl FnMut(&Tensor) -> Result<(M, Option<VarMap>), AnyError> + 'a,
) -> Offer<'a> {
    let learn = move |job: &mut Job| {
        let mut last_weights = None;
        let mut fitted = score::cross_fit(job, ScoreSettings::default(), |job, run| {
            let samples = job.samples.select(&run.training)?;
            let preprocessing = job.preprocessor.fit(&samples, job.config.image_size()?)?;
            let training = load_training_set(&samples, &preprocessing)?;
            let mut batch = training.to_tensor(&job.options.device)?;
            if training.grid().pixels() == 1 {
                batch = batch.flatten_from(1)?;
            }
            let failed =
                |error| Error::Own(format!("your networks could not be trained: {error}").into());
            let (networks, weights) = train(&batch).map_err(failed)?;
            last_weights = weights;
            let networks = Networks::own(networks, training.grid(), batch.device());
            Ok(Learned {
                networks,
                preprocessing,
                training,
            })
        })?;
        fitted.model.own_weights = last_weights.as_ref().map(tensors);
        Ok(fitted)
    };
    Offer {
        name: Decision::given(NAME.to_owned()),
        ..Offer::new(NAME, "", learn)
    }
}

fn tensors(weights: &VarMap) -> HashMap<String, Tensor> {
    let weights = weights
        .data()
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let named = weights
        .iter()
        .map(|(name, weight)| (format!("{PREFIX}.{name}"), weight.as_detached_tensor()));
    named.collect()
}

pub(crate) fn load<M: Manifold + Send + Sync + 'static>(
    stored: Stored,
    record: &Record,
    device: &Device,
    build: impl FnOnce(VarBuilder) -> Result<M>,
) -> Result<SharedModel, AnyError> {
    let Parameters {
        scorer, heat_unit, ..
    } = serde_json::from_value(stored.parameters)?;
    let networks =
        build(VarBuilder::from_tensors(stored.tensors.clone(), DType::F32, device).pp(PREFIX))?;
    let networks = Networks::own(networks, layout(record.preprocessing.shape()).0, device);
    Ok(Arc::new(Autoencoder {
        model: ManifoldModel::new(networks, None, scorer, heat_unit)?,
        own_weights: Some(stored.tensors),
    }))
}
