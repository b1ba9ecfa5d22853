//! What a detector needs of each model in the list of `config/model_list.rs`.

pub(crate) mod autoencoder;
mod neighbours;
pub(crate) mod own;
pub(crate) mod patches;
mod series;

use crate::job::Job;
use crate::record::Record;
use crate::{Config, Decision, Error, Features, ModelChoice, Note, Result};
use candle_core::{Device, Tensor};
use gpnd_backbone::Download;
use gpnd_calibrate::{AnyError, Fitted, Model};
use gpnd_data::{Dataset, Preprocessing};
use serde::Serialize;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

macro_rules! table {
    ($($(#[$doc:meta])* $name:ident => $module:ident,)*) => {
        &[$((ModelChoice::$name, $module::choose, $module::load)),*]
    };
}

const MODELS: &[(ModelChoice, Choose, Load)] = crate::config::with_models!(table);

/// Offers a model for the screened samples. One that the user named gives an offer or an error.
type Choose = fn(&Config, &Dataset, &mut Vec<Note>) -> Result<Option<Offer<'static>>>;
/// Builds a model from what it stored, and checks it against the rest of the file.
pub(crate) type Load = fn(Stored, &Record) -> Result<SharedModel, AnyError>;

pub(crate) type SharedModel = Arc<dyn Hosted>;
pub(crate) type Learn<'a> = Box<dyn FnMut(&mut Job) -> Result<Fitted<SharedModel>> + 'a>;

/// With more independent samples than this, one split's luck matters little.
const MOST_TO_CROSS_FIT: usize = 2_000;
/// Fitting vectors up to this long again is cheap.
const LONGEST_CHEAP_VECTOR: usize = 1024;

/// A model's part of the plan, and how to fit it.
pub(crate) struct Offer<'a> {
    pub name: Decision<String>,
    pub backbone: Option<Decision<String>>,
    pub features: Option<Decision<Features>>,
    /// It gains nothing from more samples than this.
    pub most_samples: usize,
    /// The most groups that are worth a cross-fit, given the length of a vector. It is `usize::MAX` if
    /// the folds cost next to nothing.
    pub most_to_cross_fit: fn(Option<usize>) -> usize,
    pub uses_checkpoint: bool,
    pub learn: Learn<'a>,
}

impl<'a> Offer<'a> {
    fn new<M: Hosted>(
        name: &str,
        reason: impl Into<String>,
        mut learn: impl FnMut(&mut Job) -> Result<Fitted<M>> + 'a,
    ) -> Self {
        Self {
            name: Decision::inferred(name.to_owned(), reason),
            backbone: None,
            features: None,
            most_samples: usize::MAX,
            most_to_cross_fit: |_| 0,
            uses_checkpoint: false,
            learn: Box::new(move |job| Ok(learn(job)?.map(|model| Arc::new(model) as SharedModel))),
        }
    }
}

/// The model that `config` names, or else the first that suits the `samples`.
pub(crate) fn choose(
    config: &Config,
    samples: &Dataset,
    notes: &mut Vec<Note>,
) -> Result<Offer<'static>> {
    for &(model, choose, _) in MODELS {
        if [ModelChoice::Auto, model].contains(&config.model)
            && let Some(mut offer) = choose(config, samples, notes)?
        {
            offer.name = offer.name.given_if(config.model == model);
            return Ok(offer);
        }
    }
    Err(Error::unused(
        "model",
        format!("the samples of {}", samples.origin()),
    ))
}

/// What loads the library's model of this `name`, if there is one.
pub(crate) fn loader(name: &str) -> Option<Load> {
    let found = MODELS.iter().find(|(model, ..)| model.to_string() == name);
    found.map(|&(.., load)| load)
}

/// A model's part of the file.
#[derive(Default)]
pub(crate) struct Stored {
    pub parameters: serde_json::Value,
    pub tensors: HashMap<String, Tensor>,
}

impl Stored {
    fn new(parameters: impl Serialize) -> Result<Self, AnyError> {
        Ok(Self {
            parameters: serde_json::to_value(parameters)?,
            ..Self::default()
        })
    }

    pub(crate) fn put<T: candle_core::WithDType>(
        &mut self,
        name: &str,
        values: &[T],
    ) -> Result<()> {
        self.tensors
            .insert(name.to_owned(), Tensor::new(values, &Device::Cpu)?);
        Ok(())
    }

    pub(crate) fn take<T: candle_core::WithDType>(
        &mut self,
        name: &str,
    ) -> Result<Vec<T>, AnyError> {
        let tensor = self
            .tensors
            .remove(name)
            .ok_or(format!("it has no {name}"))?;
        Ok(tensor.to_vec1()?)
    }
}

/// What a detector needs of a [`Model`] beside its scores. It is apart since it needs candle.
pub(crate) trait Hosted: Model {
    /// What the plan and the file call it: its name in the list.
    fn name(&self) -> &'static str;

    fn store(&self) -> Result<Stored, AnyError>;

    fn device(&self) -> &Device {
        &Device::Cpu
    }

    /// A copy on `device`, or `None` if it always runs on the CPU.
    fn to_device(&self, _device: &Device) -> Result<Option<SharedModel>> {
        Ok(None)
    }

    /// Fetches what it would otherwise fetch at first use.
    fn prepare(&self, _observer: &mut dyn FnMut(Download) -> ControlFlow<()>) -> Result<()> {
        Ok(())
    }

    /// A copy that has also learned these `normal` samples.
    fn updated(&self, _normal: &Dataset, _preprocessing: &Preprocessing) -> Result<SharedModel> {
        Err(gpnd_photo::Error::NotUpdatable.into())
    }

    /// Gives its parts to `write`, which makes the graph.
    #[cfg(feature = "onnx")]
    fn export(&self, _write: &dyn Fn(gpnd_onnx::Model) -> Result<()>) -> Result<()> {
        Err(Error::NotExportable("it is a model of your own"))
    }
}
