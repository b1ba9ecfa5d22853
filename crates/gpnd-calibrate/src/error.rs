/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of a [`Learner`](crate::Learner) or a [`Model`](crate::Model). `?` makes one of any other.
pub type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// Why scores could not be had or calibrated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// A false-alarm rate is NaN or outside (0, 1).
    #[error("the false-alarm rate is {rate}, but must be above 0 and below 1")]
    InvalidRate { rate: f64 },

    /// A false-alarm rate is below the smallest p-value that the calibration can give.
    #[error(
        "a false-alarm rate of {rate:?} needs at least {needed} calibration samples, but there are {found}"
    )]
    RateTooSmall {
        rate: f64,
        needed: usize,
        found: usize,
    },

    /// An argument or a stored value breaks this rule.
    #[error("{0}")]
    Invalid(&'static str),

    /// There is no variation to learn.
    #[error("the training samples are all identical, so every score would be the same")]
    Identical,

    /// The model overflowed on one sample. The others can still be scored.
    #[error("sample {id} has no finite score: the model overflows on it")]
    Overflow { id: String },

    #[error(transparent)]
    Data(#[from] gpnd_data::Error),
}

impl Error {
    pub(crate) fn unless(holds: bool, rule: &'static str) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(Self::Invalid(rule))
        }
    }
}
