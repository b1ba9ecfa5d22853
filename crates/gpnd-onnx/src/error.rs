/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be written as a graph.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model has no ONNX form, for this reason.
    #[error("this model cannot be exported: {0}")]
    NotExportable(&'static str),
    /// A network's weights could not be read.
    #[error(transparent)]
    Kernels(#[from] gpnd_kernels::Error),
    /// A backbone's weights are misshapen.
    #[error(transparent)]
    Backbone(#[from] gpnd_backbone::Error),
    /// A heat map is too large.
    #[error(transparent)]
    Density(#[from] gpnd_density::Error),
    /// An error from candle.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}
