/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why photographs could not be learned or scored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no variation to learn.
    #[error("the training images are all identical, so every score would be the same")]
    Identical,
    /// An image cannot be read.
    #[error(transparent)]
    Data(#[from] gpnd_data::Error),
    /// An error from the backbone.
    #[error(transparent)]
    Backbone(#[from] gpnd_backbone::Error),
    /// An error from the manifolds.
    #[error(transparent)]
    Density(#[from] gpnd_density::Error),
    /// An error from candle.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}
