use std::path::PathBuf;

/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why photographs could not be learned or scored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no variation to learn.
    #[error("the training images are all identical, so every score would be the same")]
    Identical,
    /// These values are not finite, or are too many or too few.
    #[error("{0} has the wrong length, or an impossible value")]
    Misshapen(&'static str),
    /// The scores of held-out photographs were not those of the [reference](crate::Photographs::reference).
    #[error("the backbone's rounding moves the scores too far; fit with more bits")]
    Rounding,
    /// The model has no memory bank of patches to add to, or tells classes apart.
    #[error(
        "this model cannot be updated: only one with patch features and no classes, fitted by this release, can be; fit again with all the photographs"
    )]
    NotUpdatable,
    /// Updates have used up the model's room.
    #[error(
        "the model has no room for these photographs, which differ too much from those that it was fitted on; fit again"
    )]
    Full,
    /// A file is not a [`FeatureCache`](crate::FeatureCache)'s.
    #[error("{} is not a cache of features", .0.display())]
    NotACache(PathBuf),
    /// The operating system refused a cache's file.
    #[error("cannot keep the images' features in {}: {cause}", path.display())]
    Cache {
        /// The file, or the folder of a temporary one.
        path: PathBuf,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// An image cannot be read.
    #[error(transparent)]
    Data(#[from] gpnd_data::Error),
    /// An error from the backbone.
    #[error(transparent)]
    Backbone(#[from] gpnd_backbone::Error),
    /// An error from the manifolds.
    #[error(transparent)]
    Density(#[from] gpnd_density::Error),
    /// An error from a matrix product.
    #[error(transparent)]
    Kernels(#[from] gpnd_kernels::Error),
    /// An error from candle.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}

impl Error {
    /// The number of rows of `dim` in `values`, which must be at least one and no part of one.
    pub(crate) fn check_rows(name: &'static str, values: &[f32], dim: usize) -> Result<usize> {
        match !values.is_empty() && values.len().is_multiple_of(dim) {
            true => Ok(values.len() / dim),
            false => Err(Self::Misshapen(name)),
        }
    }
}
