use crate::Method;
use gpnd_calibrate::AnyError;
use std::path::{Path, PathBuf};

/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a detector could not be fitted, stored or used. Each message is complete by itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// A setting is outside its range.
    #[error("{name} is {value}, but must be {rule}")]
    InvalidSetting {
        name: &'static str,
        value: f64,
        rule: &'static str,
    },

    /// The data is too small to calibrate the false-alarm rate. Near-duplicates count once.
    #[error(
        "too few samples: a false-alarm rate of {rate} needs at least {needed} independent normal samples to calibrate on, but {origin} gives {found}, counting each group of near-duplicates or named group once"
    )]
    TooFewSamples {
        origin: String,
        rate: f64,
        needed: usize,
        found: usize,
    },

    /// The data is too small to learn from or calibrate on at any rate.
    #[error("too few samples: at least {needed} are needed, but {origin} has {found}")]
    TooFewToLearn {
        origin: String,
        needed: usize,
        found: usize,
    },

    /// The method learns from labels, and the data has none to tell apart.
    #[error("the {method} method needs labels of at least 2 classes, but {origin} has {}", if *found == 0 { "no labels" } else { "only one class" })]
    LabelsNeeded {
        method: Method,
        origin: String,
        found: usize,
    },

    /// Calibration data has a class that the model was not fitted on, beside some that it was.
    #[error(
        "{origin} has the class {class}, which the model does not know; calibration needs normal samples only"
    )]
    ForeignClass { origin: String, class: String },

    /// The photographs of an update may not all be good.
    #[error("{origin} has the classes {classes}; give only good photographs, one folder at a time")]
    SeveralClasses { origin: String, classes: String },

    /// A class is too small to learn.
    #[error(
        "too few samples of class {class}: it needs at least {needed}, but {origin} has {found}{part}"
    )]
    TooFewOfClass {
        class: String,
        origin: String,
        part: &'static str,
        needed: usize,
        found: usize,
    },

    /// A setting was given that would have no effect.
    #[error("{name} does not apply to {subject}")]
    UnusedSetting { name: &'static str, subject: String },

    /// A gradient was asked of a score that has none here.
    #[error(
        "a score with a Jacobian term, a backbone, neighbours or networks of your own has no gradient here"
    )]
    NotDifferentiable,
    /// Synthetic samples were asked of a model without a decoder.
    #[error("only the autoencoder can synthesise samples, and this model is {0}")]
    NoDecoder(&'static str),
    /// Reasons were asked of a model of images.
    #[error(
        "reasons name columns, and this model takes images; heat maps show where those are novel"
    )]
    NoColumns,

    /// A model or networks of your own failed.
    #[error("{0}")]
    Own(AnyError),

    /// A file holds a model that this way of loading cannot build.
    #[error("{} holds the model {name:?}; `Detector::load` opens gpnd's models, `load_with_networks` one with your own networks, and `load_own` your own model", path.display())]
    OtherModel { path: PathBuf, name: String },

    /// The detector has no ONNX form.
    #[error("this model cannot be exported: {0}")]
    NotExportable(&'static str),

    /// No group of near-duplicates can be spared for calibration.
    #[error(
        "the groups of {origin} are too few or too large: none can be spared to calibrate on; add other parts or lots, or give separate calibration data"
    )]
    TooFewGroups { origin: String },

    /// A log has too few rows for its window.
    #[error(
        "{origin} is too short for a window of {window}: it has {found} rows, and needs {needed}"
    )]
    LogTooShort {
        origin: String,
        window: usize,
        needed: usize,
        found: usize,
    },

    /// A log is too short to set a threshold by false events.
    #[error("{rate} false alarms needs a normal log of {needed}, but this one covers {found}")]
    TooShortForRate {
        rate: String,
        needed: String,
        found: String,
    },

    /// Events were asked of a model that has none.
    #[error(
        "only a model of a log has events and a live state; one from an earlier release must be fitted again for them"
    )]
    NoEvents,

    /// The settings or the data rule a backbone out.
    #[error("cannot use a backbone: {0}")]
    UnsuitableBackbone(&'static str),

    /// A backbone is neither a name nor a folder.
    #[error("there is no backbone {}: give auto, none, dinov2-small, dinov2-base, resnet18 or a folder of weights", .0.display())]
    UnknownBackbone(PathBuf),

    /// The weights that a model was fitted with are neither in their folder nor on the hub.
    #[error("the model needs the backbone that was in {} (SHA-256 {checksum}); give the folder that has it now as the backbone", folder.display())]
    BackboneMissing { checksum: String, folder: PathBuf },

    /// The calibration data is not separate from the training data.
    #[error(
        "about {known} of the {samples} samples of {origin} are training samples or near-duplicates of them, which score too low; calibration needs other samples"
    )]
    SharedSamples {
        origin: String,
        known: usize,
        samples: usize,
    },

    /// A calibration would leave the model catching much less than before.
    #[error(
        "calibrating on {origin} would move the threshold from {old:.4} to {new:.4}, and only faults many times larger would be caught. Check its units, lens and lighting. If the change is normal, update the model or fit again; to calibrate anyway, force it"
    )]
    WouldGoBlind { origin: String, old: f64, new: f64 },

    /// The calibration data of a fit scores far above its training data.
    #[error(
        "most of {origin} is far from the training samples, so a threshold from it would catch little. Check its units, lens and lighting. If the change is normal, fit on it too"
    )]
    UnlikeTraining { origin: String },

    /// A sample is a single number, so there is no manifold to learn.
    #[error("{origin} has only one value in a sample; at least two are needed")]
    OneValue { origin: String },

    /// There is no variation to learn.
    #[error("the training samples are all identical, so every score would be the same")]
    Identical,

    /// The model overflowed on one sample. The others can still be scored.
    #[error("sample {id} has no finite score: the model overflows on it")]
    Overflow { id: String },

    /// The observer asked to stop.
    #[error("fitting was stopped at iteration {iteration}")]
    Stopped { iteration: usize },

    /// The operating system refused a file operation.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: std::io::Error,
    },

    /// A file is something else than was asked for.
    #[error("{} is not a gpnd {kind} file", path.display())]
    Foreign { path: PathBuf, kind: &'static str },

    /// A file is truncated or was altered.
    #[error("{} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },

    /// A later release wrote the file.
    #[error("{} has format version {found}, which is newer than this release reads ({supported}); upgrade gpnd", path.display())]
    NewerFormat {
        path: PathBuf,
        found: u64,
        supported: u64,
    },

    /// A checkpoint belongs to another run.
    #[error("cannot resume from {}: it was made with other {difference}", path.display())]
    OtherRun { path: PathBuf, difference: String },

    #[error(transparent)]
    Data(#[from] gpnd_data::Error),
    #[error(transparent)]
    Backbone(#[from] gpnd_backbone::Error),
    #[error(transparent)]
    Calibrate(gpnd_calibrate::Error),
    #[error(transparent)]
    Density(#[from] gpnd_density::Error),
    #[error(transparent)]
    Manifold(gpnd_manifold::Error),
    #[cfg(feature = "onnx")]
    #[error(transparent)]
    Onnx(gpnd_onnx::Error),
    #[error(transparent)]
    Photo(gpnd_photo::Error),
    #[error(transparent)]
    Robust(gpnd_robust::Error),
    #[error(transparent)]
    Metrics(#[from] gpnd_metrics::Error),
    #[error(transparent)]
    Kernels(#[from] gpnd_kernels::Error),
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}

/// What an [`Error`] is about, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is out of range, or does not apply.
    Setting,
    /// The data as a whole cannot be used.
    Data,
    /// One sample cannot be used. The others still can.
    Sample,
    /// The operating system refused a file.
    Io,
    /// A model or checkpoint file is damaged, too new or of another kind.
    File,
    /// A backbone's weights cannot be had or used.
    Backbone,
    /// The model cannot do what was asked.
    Unsupported,
    /// The observer stopped the fit.
    Stopped,
    /// Training, arithmetic or the device failed.
    Computation,
}

impl From<gpnd_calibrate::Error> for Error {
    fn from(error: gpnd_calibrate::Error) -> Self {
        match error {
            gpnd_calibrate::Error::Identical => Self::Identical,
            gpnd_calibrate::Error::Overflow { id } => Self::Overflow { id },
            gpnd_calibrate::Error::Data(error) => Self::Data(error),
            error => Self::Calibrate(error),
        }
    }
}

impl From<AnyError> for Error {
    /// An error of the library gets its type back after a trait has passed it on.
    fn from(mut error: AnyError) -> Self {
        macro_rules! restore {
            ($($known:ty),*) => {$(
                error = match error.downcast::<$known>() {
                    Ok(known) => return (*known).into(),
                    Err(other) => other,
                };
            )*};
        }
        restore!(
            Self,
            gpnd_data::Error,
            gpnd_calibrate::Error,
            gpnd_density::Error,
            gpnd_manifold::Error,
            gpnd_photo::Error
        );
        Self::Own(error)
    }
}

impl From<gpnd_manifold::Error> for Error {
    fn from(error: gpnd_manifold::Error) -> Self {
        match error {
            gpnd_manifold::Error::NotDifferentiable => Self::NotDifferentiable,
            error => Self::Manifold(error),
        }
    }
}

impl From<gpnd_photo::Error> for Error {
    /// An error is the same variant whichever crate passed it on.
    fn from(error: gpnd_photo::Error) -> Self {
        match error {
            gpnd_photo::Error::Identical => Self::Identical,
            gpnd_photo::Error::Data(error) => Self::Data(error),
            gpnd_photo::Error::Backbone(error) => Self::Backbone(error),
            error => Self::Photo(error),
        }
    }
}

impl From<gpnd_robust::Error> for Error {
    /// Divergence is the same error whichever crate ran the loop.
    fn from(error: gpnd_robust::Error) -> Self {
        match error {
            gpnd_robust::Error::Manifold(error) => Self::Manifold(error),
            error => Self::Robust(error),
        }
    }
}

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        use Error::*;
        use {
            gpnd_calibrate::Error as Calibration, gpnd_data::Error as Reading,
            gpnd_manifold::Error as Networks, gpnd_photo::Error as Patches,
        };
        match self {
            InvalidSetting { .. }
            | UnusedSetting { .. }
            | UnsuitableBackbone(_)
            | UnknownBackbone(_)
            | Data(Reading::Invalid { .. })
            | Manifold(Networks::InvalidSetting { .. })
            | Robust(gpnd_robust::Error::InvalidSetting { .. })
            | Calibrate(Calibration::InvalidRate { .. } | Calibration::RateTooSmall { .. }) => {
                ErrorKind::Setting
            }
            Overflow { .. } | Data(Reading::Sample { .. }) => ErrorKind::Sample,
            Io { .. } | Data(Reading::Io { .. }) | Photo(Patches::Cache { .. }) => ErrorKind::Io,
            Data(_)
            | TooFewSamples { .. }
            | TooFewToLearn { .. }
            | TooFewOfClass { .. }
            | TooFewGroups { .. }
            | LabelsNeeded { .. }
            | ForeignClass { .. }
            | SeveralClasses { .. }
            | LogTooShort { .. }
            | TooShortForRate { .. }
            | SharedSamples { .. }
            | WouldGoBlind { .. }
            | UnlikeTraining { .. }
            | OneValue { .. }
            | Identical => ErrorKind::Data,
            Foreign { .. }
            | Damaged { .. }
            | NewerFormat { .. }
            | OtherRun { .. }
            | OtherModel { .. }
            | Photo(Patches::NotACache(_)) => ErrorKind::File,
            Backbone(_) | BackboneMissing { .. } => ErrorKind::Backbone,
            NotDifferentiable
            | NoColumns
            | NoDecoder(_)
            | NoEvents
            | NotExportable(_)
            | Manifold(Networks::OwnNetworks(_))
            | Photo(Patches::NotUpdatable | Patches::Full) => ErrorKind::Unsupported,
            Stopped { .. } => ErrorKind::Stopped,
            _ => ErrorKind::Computation,
        }
    }

    /// Whether only one sample is at fault, so that a stream of verdicts goes on after it.
    pub fn concerns_one_sample(&self) -> bool {
        self.kind() == ErrorKind::Sample
    }

    pub(crate) fn unused(name: &'static str, subject: impl Into<String>) -> Self {
        Self::UnusedSetting {
            name,
            subject: subject.into(),
        }
    }

    /// Makes an [`Error::Io`] of the failure to `action` a file.
    pub fn io(action: &'static str, path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.to_owned(),
            cause,
        }
    }

    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged {
            path: path.to_owned(),
            reason: reason.to_string(),
        }
    }
}
