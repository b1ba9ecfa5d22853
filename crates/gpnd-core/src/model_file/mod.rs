//! A detector as one file.

mod legacy;

use crate::detector::{Findings, ThresholdRule};
use crate::file::container::{self, Contents, IN_MEMORY, id_of};
use crate::models::autoencoder::own_networks;
use crate::models::{self, SharedModel, Stored, own};
use crate::provenance::Provenance;
use crate::record::Record;
use crate::{Detector, Error, Model, Result};
use candle_core::Device;
use candle_nn::VarBuilder;
use gpnd_calibrate::{AnyError, Calibration};
use gpnd_manifold::Manifold;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::Path;
use std::sync::Arc;

const KIND: &str = "model";
const CALIBRATION: &str = "calibration";
const FINGERPRINTS: &str = "fingerprints";

/// All of a detector but its tensors.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description<R> {
    /// The name that says what `parameters` are.
    model: String,
    parameters: Value,
    threshold: ThresholdRule,
    scores_per_group: usize,
    gpnd_version: Option<String>,
    parent: Option<String>,
    fit: R,
}

impl Detector {
    /// Writes one safetensors file, which holds all but a backbone's weights, unless [those are embedded](Self::with_backbone_embedded). An existing file is
    /// replaced all at once, or not at all.
    ///
    /// # Errors
    /// If the file cannot be written, or as [`Self::to_bytes`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        container::write_bytes(path.as_ref(), &self.to_bytes()?)
    }

    /// The contents of the file that [`Self::save`] writes.
    ///
    /// # Errors
    /// If a model of your own has no [`Model::to_bytes`], or networks of your own came without their weights.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut stored = self.model.store()?;
        stored.put(CALIBRATION, self.calibration.scores())?;
        if let Some(fingerprints) = &self.record.fingerprints {
            stored.put(FINGERPRINTS, fingerprints.keys())?;
        }
        let Provenance {
            version: gpnd_version,
            parent,
            ..
        } = self.provenance.saved(self.threshold());
        let description = Description {
            gpnd_version,
            parent,
            model: self.model_name().to_owned(),
            parameters: stored.parameters,
            threshold: self.rule,
            scores_per_group: self.calibration.scores_per_group(),
            fit: &*self.record,
        };
        container::to_bytes(KIND, &description, stored.tensors.into_iter().collect())
    }

    /// The SHA-256 of its file: the one that it was loaded from, or else the one that [`Self::save`] writes. So a loaded
    /// detector keeps it under another threshold. There is none for a model of your own that cannot be saved.
    pub fn id(&self) -> Option<&str> {
        match &self.provenance.file {
            Some((id, _)) => Some(id),
            None => self
                .provenance
                .unsaved_id
                .get_or_init(|| self.to_bytes().ok().map(|bytes| id_of(&bytes)))
                .as_deref(),
        }
    }

    /// The [id](Self::id) of the model that this one was updated or calibrated from.
    pub fn parent_id(&self) -> Option<&str> {
        self.provenance.parent.as_deref()
    }

    /// The [version](crate::VERSION) that made it. A file of format version 1 or 2 does not say.
    pub fn gpnd_version(&self) -> Option<&str> {
        self.provenance.version.as_deref()
    }

    pub(crate) fn with_parent(mut self, parent: &Self) -> Self {
        self.provenance = Provenance::new(parent.id());
        self
    }

    /// Reads a file that [`Self::save`] wrote, in this release or an earlier one. A backbone's
    /// weights are found at first use, or by [`Self::prepare`].
    ///
    /// # Errors
    /// If the file cannot be read, is of another kind or a newer format, or is damaged.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        assemble(container::read(path, KIND)?, path, models::loader)
    }

    /// As [`Self::load`], for a file's contents, such as those of `include_bytes!`.
    ///
    /// # Errors
    /// If they are of another kind or a newer format, or are damaged.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let name = Path::new(IN_MEMORY);
        assemble(
            container::read_from(bytes, name, KIND)?,
            name,
            models::loader,
        )
    }

    /// Loads a detector from [`Fit::learner`](crate::Fit::learner). `build` gets what [`Model::to_bytes`] gave.
    ///
    /// # Errors
    /// As [`Self::load`], if the file has another kind of model, and those of `build`.
    pub fn load_own<M: Model, E: Into<AnyError>>(
        path: impl AsRef<Path>,
        build: impl FnOnce(&[u8]) -> Result<M, E>,
    ) -> Result<Self> {
        let path = path.as_ref();
        let load = |mut stored: Stored, _: &Record| -> Result<SharedModel, AnyError> {
            let model = build(&stored.take(own::BYTES)?).map_err(not_built)?;
            Ok(Arc::new(own::Own(Box::new(model))))
        };
        assemble(container::read(path, KIND)?, path, |name| {
            (name == own::NAME).then_some(load)
        })
    }

    /// Loads a detector from [`Fit::networks_with_weights`](crate::Fit::networks_with_weights). `build`
    /// makes the same networks from their saved weights, which are on `device`.
    ///
    /// # Errors
    /// As [`Self::load_own`].
    pub fn load_with_networks<M: Manifold + Send + Sync + 'static, E: Into<AnyError>>(
        path: impl AsRef<Path>,
        device: &Device,
        build: impl FnOnce(VarBuilder) -> Result<M, E>,
    ) -> Result<Self> {
        let path = path.as_ref();
        let load = |stored, record: &Record| {
            own_networks::load(stored, record, device, |weights| {
                build(weights).map_err(not_built)
            })
        };
        assemble(container::read(path, KIND)?, path, |name| {
            (name == own_networks::NAME).then_some(load)
        })
    }
}

fn not_built(error: impl Into<AnyError>) -> Error {
    Error::Own(
        format!(
            "your model could not be built from the file: {}",
            error.into()
        )
        .into(),
    )
}

/// `loader` gives what builds the model of a name.
fn assemble<L>(
    contents: Contents<Value>,
    path: &Path,
    loader: impl FnOnce(&str) -> Option<L>,
) -> Result<Detector>
where
    L: FnOnce(Stored, &Record) -> Result<SharedModel, AnyError>,
{
    let Contents {
        id,
        version,
        content,
        tensors,
    } = contents;
    let build = || -> Result<Detector, AnyError> {
        let mut stored = Stored {
            tensors,
            ..Stored::default()
        };
        let scores: Vec<f64> = stored.take(CALIBRATION)?;
        let description: Description<Record> =
            serde_json::from_value(legacy::migrate(version, content, scores.len())?)?;
        let Description {
            model: name,
            fit: mut record,
            ..
        } = description;
        let load = loader(&name).ok_or(Error::OtherModel {
            path: path.to_owned(),
            name,
        })?;
        let calibration = Calibration::from_parts(scores, description.scores_per_group)?;
        if let Some(fingerprints) = record.fingerprints {
            record.fingerprints = Some(fingerprints.with_keys(stored.take(FINGERPRINTS)?)?);
        }
        let columns = record.preprocessing.encoding().len();
        if record
            .series
            .as_ref()
            .is_some_and(|series| series.origins().len() != columns)
        {
            return Err("its series and its preprocessing differ in their columns".into());
        }
        if let Some(envelope) = &record.envelope {
            envelope.check(&record.preprocessing)?;
        }
        stored.parameters = description.parameters;
        let model = load(stored, &record)?;
        let mut detector = Detector::new(
            model,
            record,
            calibration,
            description.threshold,
            Findings::default(),
        )?;
        detector.provenance = Provenance {
            version: description.gpnd_version,
            parent: description.parent,
            file: Some((id, detector.threshold())),
            ..Provenance::new(None)
        };
        Ok(detector)
    };
    build().map_err(|reason| match reason.downcast::<Error>() {
        Ok(error) if matches!(*error, Error::OtherModel { .. } | Error::Own(_)) => *error,
        Ok(reason) => Error::damaged(path, reason),
        Err(reason) => Error::damaged(path, reason),
    })
}
