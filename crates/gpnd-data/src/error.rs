//! What can go wrong between a file and a sample.

use std::path::{Path, PathBuf};

use crate::printable::path_text;
use crate::{Shape, printable};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to open, select or preprocess data.
///
/// An `origin` is the path that was opened, or "data in memory". Messages are complete, so they
/// have no separate `source`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// The operating system or a decompressor could not deliver a file's bytes.
    #[error("cannot read {}: {cause}", path_text(path))]
    Io {
        path: PathBuf,
        cause: std::io::Error,
    },

    /// A file or folder is damaged, ambiguous or of an unknown kind.
    #[error("{}: {}", path_text(path), printable(reason))]
    Format { path: PathBuf, reason: String },

    /// A size is beyond one of the [`limits`](crate::limits).
    #[error("{origin} has {value} {quantity}; the limit is {limit}")]
    Limit {
        origin: String,
        quantity: &'static str,
        value: u128,
        limit: usize,
    },

    /// An array's dimensions do not describe samples.
    #[error("{origin} has dimensions {dims:?}, but {rule}")]
    Dimensions {
        origin: String,
        dims: Vec<usize>,
        rule: String,
    },

    /// There is nothing to fit on.
    #[error("{origin} is empty: it holds no samples")]
    Empty { origin: String },

    /// A table has no normal row to fit on.
    #[error("{origin} marks every row as a fault, but normal rows are needed")]
    AllFaults { origin: String },

    /// Some classes seem to be faults, and nothing says which are normal.
    #[error("{origin} has the classes {}, and it is unclear which are normal; name those with --classes, or with `classes` in Python or `keep_classes` in Rust", listed(.classes))]
    UnclearClasses {
        origin: String,
        classes: Vec<String>,
    },

    /// The data is not of the kind or size that the model was fitted on.
    #[error("wrong shape: {origin} holds {found}, but the model takes {expected}")]
    WrongShape {
        origin: String,
        found: String,
        expected: Shape,
    },

    /// The data lacks a column that the model was fitted on.
    #[error("{origin} has no column {name:?}, which the model needs; its columns are {}", listed(.found))]
    MissingColumn {
        origin: String,
        name: String,
        found: Vec<String>,
    },

    /// The data lacks a column that was asked for.
    #[error("{origin} has no column {name:?}; its columns are {}", listed(.found))]
    UnknownColumn {
        origin: String,
        name: String,
        found: Vec<String>,
    },

    /// One sample cannot be used. The others still can.
    #[error("{place}: {fault}")]
    Sample { place: String, fault: Fault },

    /// So many samples are unreadable that the rest may not represent the data.
    #[error("{count} of the {samples} samples of {origin} cannot be read, and at most {allowed} may be left out:\n  {}", .first.join("\n  "))]
    ManyUnreadable {
        origin: String,
        count: usize,
        samples: usize,
        allowed: usize,
        first: Vec<String>,
    },

    /// Classes were asked for, but the data has no labels.
    #[error("{origin} has no labels to choose classes by")]
    NoLabels { origin: String },

    /// A sample's label is blank, so it is neither in nor out of a class.
    #[error("the label of sample {index} is blank")]
    BlankLabel { index: usize },

    /// No sample has the class that was asked for.
    #[error("there is no class {class:?}; the classes are {}", listed(.classes))]
    UnknownClass { class: String, classes: Vec<String> },

    /// There is not one label per sample.
    #[error("{origin} has {samples} samples, but there are {labels} labels")]
    LabelCount {
        origin: String,
        samples: usize,
        labels: usize,
    },

    /// There is not one group per sample.
    #[error("{origin} has {samples} samples, but groups are given for {groups}")]
    GroupCount {
        origin: String,
        samples: usize,
        groups: usize,
    },

    /// The samples do not fit in memory.
    #[error("not enough memory to hold {bytes} bytes of samples")]
    OutOfMemory { bytes: u128 },

    /// An argument or a stored setting breaks a rule.
    #[error("invalid {name}: {rule}")]
    Invalid { name: &'static str, rule: String },
}

/// Why a single sample cannot be used.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Fault {
    /// A value is NaN or infinite.
    #[error("{at} is {}; values must be finite", if .value.is_nan() { "NaN" } else { "infinite" })]
    NotFinite { at: String, value: f64 },

    /// A line of a [`Feed`](crate::Feed) is no sample.
    #[error("{reason}")]
    Line { reason: String },

    /// An image file is unreadable, damaged or too large.
    #[error("cannot decode the image: {reason}")]
    Undecodable { reason: String },

    /// The pixels are on another scale than those the model was fitted on.
    #[error(
        "wrong pixel range: the values span {min} to {max}, but the model was fitted on {fitted}; scale them the same way"
    )]
    PixelRange { min: f32, max: f32, fitted: String },

    /// An image would have to be stretched to the one shape that the model knows.
    #[error(
        "it is {} x {} px, but the model was fitted on images with the shape of {} x {}; crop or turn it to that shape",
        .found[0], .found[1], .fitted[0], .fitted[1]
    )]
    Aspect {
        found: [usize; 2],
        fitted: [usize; 2],
    },

    /// The training images are not all on one scale.
    #[error(
        "mixed pixel ranges: its values span {min} to {max}, while other samples lie within 0 to 1"
    )]
    MixedRanges { min: f32, max: f32 },

    /// A table cell cannot be read.
    #[error("column {column:?} holds {text:?}, {rule}")]
    Cell {
        column: String,
        text: String,
        rule: &'static str,
    },

    /// A value is so far from all others in its column that it is taken for a glitch.
    #[error("{at} holds {value}, a gross outlier")]
    OutlyingValue { at: String, value: f64 },

    /// An image's brightness or contrast is so far from all others' that it is taken for a glitch.
    #[error("its brightness or contrast is a gross outlier")]
    OutlyingExposure,

    /// A table row has too few or too many cells.
    #[error("the row has {found} cells, but the table has {expected} columns")]
    RowLength { found: usize, expected: usize },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| match cause.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::format(path, "the file is truncated"),
            _ => Self::Io {
                path: path.into(),
                cause,
            },
        }
    }

    /// An [`Error::Format`].
    pub fn format(path: &Path, reason: impl Into<String>) -> Self {
        Self::Format {
            path: path.into(),
            reason: reason.into(),
        }
    }

    pub(crate) fn at_line(path: &Path, line: u64, fault: &str) -> Self {
        Self::format(path, format!("line {line} {fault}"))
    }

    /// An [`Error::Invalid`].
    pub fn invalid(name: &'static str, rule: impl Into<String>) -> Self {
        Self::Invalid {
            name,
            rule: rule.into(),
        }
    }
}

/// Joins names for a message, leaving out the tail of a long list.
pub fn listed(names: &[String]) -> String {
    const SHOWN: usize = 30;
    printable(&match names.len() {
        0 => "none".into(),
        1..=SHOWN => names.join(", "),
        len => format!("{} and {} more", names[..SHOWN].join(", "), len - SHOWN),
    })
}
