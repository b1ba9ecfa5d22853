/// The result of a measure that may be undefined.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a measure is undefined.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Scores or predictions do not pair up with the labels.
    #[error("there are {values} values and {labels} labels, but each value needs one label")]
    LengthMismatch {
        /// The number of scores or predictions.
        values: usize,
        /// The number of labels.
        labels: usize,
    },
    /// A score is NaN or infinite.
    #[error("score {index} is {value}, but must be finite")]
    NonFiniteScore {
        /// Its position.
        index: usize,
        /// The score.
        value: f64,
    },
    /// One class, or both, has no samples.
    #[error(
        "there are {normal} normal and {novel} novel samples, but the measure needs at least one of each"
    )]
    MissingClass {
        /// The number of normal samples.
        normal: usize,
        /// The number of novel samples.
        novel: usize,
    },
    /// No sample belongs to a known class.
    #[error("none of the {samples} samples is of a known class, but open-set F1 needs one")]
    NoKnownSamples {
        /// The number of samples.
        samples: usize,
    },
    /// An argument is NaN or outside its range.
    #[error("{name} is {value}, but must be {rule}")]
    OutOfRange {
        /// The argument.
        name: &'static str,
        /// Its value.
        value: f64,
        /// What is allowed.
        rule: &'static str,
    },
}

pub(crate) fn require(
    holds: bool,
    name: &'static str,
    value: f64,
    rule: &'static str,
) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::OutOfRange { name, value, rule })
    }
}

pub(crate) fn require_paired(values: usize, labels: usize) -> Result<()> {
    if values == labels {
        Ok(())
    } else {
        Err(Error::LengthMismatch { values, labels })
    }
}
