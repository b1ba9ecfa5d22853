/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why networks could not be built or trained.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error("{name} is {value}, but must be {rule}")]
    InvalidSetting {
        /// The setting's name.
        name: &'static str,
        /// Its value.
        value: f64,
        /// Its range.
        rule: String,
    },
    /// There are too few samples to make a batch.
    #[error("training needs at least 2 samples, but there are {0}")]
    TooFewSamples(usize),
    /// The samples do not have the size that the encoder takes.
    #[error("the samples have {found} values each, but the encoder takes {expected}")]
    SampleSize {
        /// The encoder's input size.
        expected: usize,
        /// The samples' size.
        found: usize,
    },
    /// A network's shapes do not suit its role.
    #[error("the networks do not fit together: {0}")]
    Mismatched(&'static str),
    /// The samples, labels or variables are unusable.
    #[error("{0}")]
    InvalidInput(&'static str),
    /// A setting needs the built-in networks.
    #[error("{0} is not supported with networks of your own; turn it off")]
    Unsupported(&'static str),
    /// A loss became NaN, infinite or absurdly large.
    #[error(
        "training diverged at iteration {iteration} (the {loss} loss is {value:.3e}); lower the learning rate"
    )]
    Diverged {
        /// The iteration, from one.
        iteration: usize,
        /// The loss that showed it.
        loss: &'static str,
        /// That loss's value.
        value: f64,
    },
    /// The networks cannot tell samples apart.
    #[error(
        "the model collapsed: it gives every sample the same constant reconstruction; lower the learning rate"
    )]
    Collapsed,
    /// A gradient was asked of a score that has none here.
    #[error(
        "a score with a Jacobian term, a backbone or networks of your own has no gradient here"
    )]
    NotDifferentiable,
    /// Something was asked that only the library's networks can do.
    #[error("networks of your own cannot {0}")]
    OwnNetworks(&'static str),
    /// An error from a density or a decomposition.
    #[error(transparent)]
    Density(#[from] gpnd_density::Error),
    /// An error from the kernels.
    #[error(transparent)]
    Kernels(#[from] gpnd_kernels::Error),
    /// An error from candle.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}

/// Refuses a `value` outside `range`, NaN included.
pub(crate) fn check(
    name: &'static str,
    value: f64,
    range: std::ops::RangeInclusive<f64>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let rule = format!("from {} to {}", range.start(), range.end());
    Err(Error::InvalidSetting { name, value, rule })
}
