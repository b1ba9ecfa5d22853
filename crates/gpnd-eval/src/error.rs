use std::path::PathBuf;

/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a detector could not be judged or shown. Each message is complete by itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// The labels do not tell which samples are normal.
    #[error("{origin} has the classes {classes}; say which of them are normal")]
    NormalClassesNeeded { origin: String, classes: String },

    /// Pictures were asked of a model of vectors.
    #[error("heat maps need a model of images, but this one takes vectors")]
    NotImages,

    /// Heat was asked of a model that looks at whole images only.
    #[error("heat maps need patch features, but this model has only those of whole images")]
    NoPatches,

    /// Writing heat maps would mix them into the images that they show.
    #[error("cannot write heat maps to {}: it is inside the data's own folder", .0.display())]
    InsideData(PathBuf),

    #[error(transparent)]
    Core(#[from] gpnd_core::Error),
    #[error(transparent)]
    Data(#[from] gpnd_core::data::Error),
    #[error(transparent)]
    Metrics(#[from] gpnd_core::metrics::Error),
    #[error(transparent)]
    Image(#[from] gpnd_core::data::image::ImageError),
}
