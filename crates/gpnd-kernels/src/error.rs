/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A layer is invalid, or does not fit the one before it.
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
    /// A stored tensor is absent or holds invalid values.
    #[error("tensor {name} {fault}")]
    InvalidTensor {
        /// The tensor's name.
        name: String,
        /// What is wrong with it.
        fault: &'static str,
    },
    /// A tensor has no first axis, or no values.
    #[error("a tensor of shape {0:?} has no rows of values")]
    NoRows(Vec<usize>),
    /// A tensor is not `f32`, or not on the same device as the others.
    #[error("these kernels take f32 tensors that are all on the CPU or all on one CUDA device")]
    UnsupportedTensor,
    /// A device's name is not understood.
    #[error("there is no device called {0:?}: a device is cpu or cuda:N")]
    UnknownDevice(String),
    /// A GPU was asked of a build that has no CUDA code.
    #[error("this build cannot use a GPU: build it with the cuda feature")]
    NoCudaFeature,
    /// The GPU is missing or unsuitable.
    #[error("cuda:{ordinal} is not available: {reason}")]
    NoGpu {
        /// The GPU's number.
        ordinal: usize,
        /// What the driver said, or what the GPU lacks.
        reason: String,
    },
    /// An allocation failed.
    #[error(
        "the GPU is out of memory; free some, or use fewer samples or a lower size, width or batch size"
    )]
    OutOfGpuMemory,
    /// A size is beyond the kernels' 32-bit indices.
    #[error("{0} values are too many for one GPU operation, which takes fewer than 2^31")]
    TooLargeForGpu(usize),
    /// The driver refused a call, or a kernel failed.
    #[error("CUDA failed: {0}")]
    Cuda(String),
    /// An error from a decomposition.
    #[error(transparent)]
    Density(#[from] gpnd_density::Error),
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
