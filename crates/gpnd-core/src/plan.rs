//! What a fit decides before it learns anything.

use crate::Features;
use gpnd_calibrate::Split;
use gpnd_data::{ColumnUse, listed, printable};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Every choice that a fit makes from its data and settings. [`Fit::prepare`](crate::Fit::prepare) makes
/// it once, and the model file keeps it. It displays as a line for each decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// What the data is taken for. `time`, `window` and `by` overrule it.
    pub input: Decision<Input>,
    /// What each column of a table holds. [`Dataset::keep_columns`](gpnd_data::Dataset::keep_columns) overrules it.
    pub columns: Vec<ColumnUse>,
    /// How many samples are used. Outliers are found only by learning, so a fit may lower this afterwards.
    pub samples: Decision<usize>,
    /// Which of them count as one. [`Dataset::with_groups`](gpnd_data::Dataset::with_groups) overrules it.
    pub groups: Decision<Grouping>,
    /// The model's name. `model` overrules it.
    pub model: Decision<String>,
    /// The pretrained network, if the model has one. `backbone` overrules it.
    pub backbone: Option<Decision<String>>,
    /// A backbone's features, if the model has one. `features` overrules it.
    pub features: Option<Decision<Features>>,
    /// Where the calibration scores come from. `cross_fit` overrules it.
    pub split: Decision<Division>,
    /// The rate at the time of the fit, unless labelled outliers set the threshold.
    pub false_alarm_rate: Option<Decision<f64>>,
}

/// A choice, and why it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision<T> {
    /// What was chosen.
    pub value: T,
    /// Whether the user chose it.
    pub is_given: bool,
    /// Why, in a few words.
    pub reason: String,
}

impl<T> Decision<T> {
    pub(crate) fn inferred(value: T, reason: impl Into<String>) -> Self {
        Self {
            value,
            is_given: false,
            reason: reason.into(),
        }
    }

    pub(crate) fn given(value: T) -> Self {
        Self {
            is_given: true,
            ..Self::inferred(value, "as given")
        }
    }

    pub(crate) fn given_if(self, is_given: bool) -> Self {
        if is_given {
            Self::given(self.value)
        } else {
            self
        }
    }
}

/// A kind of input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, displaydoc::Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each phrase shows what its fields mean")]
pub enum Input {
    /// images
    Images,
    /// independent rows
    Rows,
    /// a log, in windows of up to {window} rows
    Log {
        time: Option<String>,
        by: Option<String>,
        window: usize,
    },
    /// windows of {readings} readings from {sensors} sensors
    Windows { readings: usize, sensors: usize },
}

/// The independent groups of the samples, by their number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, displaydoc::Display)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grouping {
    /// {0} independent samples
    Singles(usize),
    /// {0} groups of near-duplicates
    NearDuplicates(usize),
    /// {0} stretches of time
    Stretches(usize),
    /// {0} named groups
    Named(usize),
}

/// How the samples are divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Division {
    /// The number of folds of a cross-fit, or 0 for a single split.
    pub folds: usize,
    /// How many samples serve each purpose.
    pub samples: Parts<usize>,
}

/// The three parts of the normal data. They are disjoint, unless the model was cross-fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parts<T> {
    /// Trains the networks and the latent density.
    pub training: T,
    /// Fits what depends on the size of residuals, which is too small on training samples.
    pub held_out: T,
    /// Gives the p-values, and nothing else.
    pub calibration: T,
}

impl Division {
    /// That of a `split`, whose own or other `groups` calibrate.
    pub(crate) fn new(split: &Split, groups: &[Vec<usize>]) -> Self {
        let count = |parts: &[Vec<usize>]| parts.iter().map(Vec::len).sum();
        let samples = Parts {
            training: split.training.len(),
            held_out: count(&split.folds),
            calibration: count(groups),
        };
        Self {
            folds: split.refits().len(),
            samples,
        }
    }
}

impl fmt::Display for Division {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parts {
            training,
            held_out,
            calibration,
        } = self.samples;
        match self.folds {
            0 => write!(
                f,
                "{training} training, {held_out} held-out and {calibration} calibration samples"
            ),
            folds => write!(f, "{training} samples, cross-fitted in {folds} folds"),
        }
    }
}

impl<T: fmt::Display> fmt::Display for Decision<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&format!("{} ({})", self.value, self.reason)))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Model        {}", self.model)?;
        if let Some((backbone, features)) = self.backbone.as_ref().zip(self.features.as_ref()) {
            writeln!(f, "Backbone     {backbone}\nFeatures     {features}")?;
        }
        writeln!(f, "Data         {}", self.input)?;
        let unused = self
            .columns
            .iter()
            .filter(|column| !column.kind.is_fitted());
        let unused: Vec<_> = unused
            .map(|column| format!("{} ({})", column.name, column.kind.contents()))
            .collect();
        if !unused.is_empty() {
            writeln!(f, "Not fitted   {}", listed(&unused))?;
        }
        writeln!(f, "Samples      {}", self.samples)?;
        writeln!(f, "Groups       {}", self.groups)?;
        if let Some(rate) = &self.false_alarm_rate {
            writeln!(f, "Rate         {rate}")?;
        }
        write!(f, "Split        {}", self.split)
    }
}
