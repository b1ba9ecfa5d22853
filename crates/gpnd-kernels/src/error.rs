/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A list of layers describes no network.
    #[error("layer {index} is invalid: {rule}")]
    InvalidLayer {
        /// The layer's position, from zero.
        index: usize,
        /// The rule that it breaks.
        rule: &'static str,
    },
    /// A tensor or slice has the wrong dimensions.
    #[error("{what} has shape {found:?}, but must have shape {expected:?}")]
    Shape {
        /// The argument's role or name.
        what: String,
        /// The dimensions that it needs.
        expected: Vec<usize>,
        /// The dimensions that it has.
        found: Vec<usize>,
    },
    /// A stored tensor is absent or holds values that no network can have.
    #[error("tensor {name} {fault}")]
    InvalidTensor {
        /// The tensor's name.
        name: String,
        /// What is wrong with it.
        fault: &'static str,
    },
    /// A tensor is not `f32`, or not on the CPU.
    #[error("these kernels take f32 tensors on the CPU")]
    NotCpuF32,
    /// An error from candle.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}

impl Error {
    pub(crate) fn check_shape(what: &str, expected: &[usize], found: &[usize]) -> Result<()> {
        if expected == found {
            return Ok(());
        }
        Err(Self::Shape {
            what: what.to_owned(),
            expected: expected.to_vec(),
            found: found.to_vec(),
        })
    }
}

impl From<Error> for candle_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Candle(error) => error,
            error => Self::wrap(error),
        }
    }
}
