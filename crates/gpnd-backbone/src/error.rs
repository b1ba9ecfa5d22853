use crate::Pretrained;
use std::fmt::Display;
use std::path::PathBuf;

/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why weights could not be loaded, or an image could not be used. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// A name is not one of [`Pretrained::ALL`].
    #[error("there is no backbone {0:?}; the backbones are {known}", known = listed(&Pretrained::ALL))]
    UnknownName(String),

    /// The weights are not in the cache, and could not be downloaded.
    #[error(
        "cannot get the weights of {model}: {reason}. To work offline, download {} on another machine, and either give its folder as the backbone or save it as {}",
        model.url(crate::hub::DEFAULT_ENDPOINT),
        cached.display()
    )]
    Unavailable {
        model: Pretrained,
        reason: String,
        cached: PathBuf,
    },

    /// The observer stopped a download.
    #[error("the download was stopped")]
    Stopped,

    /// A file of weights cannot be read.
    #[error("cannot read the backbone's weights from {}: {cause}", path.display())]
    Io {
        path: PathBuf,
        cause: std::io::Error,
    },

    /// A file is damaged, or holds another kind of network.
    #[error("cannot use {origin} as a backbone's weights: {reason}")]
    InvalidWeights { origin: String, reason: String },

    /// The weights are not the ones that were asked for.
    #[error(
        "wrong backbone: {origin} has the SHA-256 checksum {found}, but the weights needed have {expected}"
    )]
    WrongChecksum {
        origin: String,
        expected: String,
        found: String,
    },

    /// An image has a shape or values that the network cannot take.
    #[error("the backbone cannot take an image of {width} x {height} x {channels}: {rule}")]
    InvalidImage {
        height: usize,
        width: usize,
        channels: usize,
        rule: String,
    },

    #[error(transparent)]
    Kernels(#[from] gpnd_kernels::Error),
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}

/// `a, b and c`, for a message.
pub(crate) fn listed(items: &[impl Display]) -> String {
    let names: Vec<_> = items.iter().map(ToString::to_string).collect();
    match &names[..] {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}
