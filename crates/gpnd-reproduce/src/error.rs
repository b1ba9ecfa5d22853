/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an experiment could not be run. Each message is complete by itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// The data cannot be divided as a protocol says.
    #[error("this protocol needs {0}")]
    Unsuitable(String),

    /// A run of an experiment failed.
    #[error("{contender} failed on the task \"{task}\": {cause}")]
    Run {
        contender: String,
        task: String,
        cause: Box<Error>,
    },

    /// A name stands for no contender.
    #[error(
        "there is no contender called {0:?}: name a method (gpndi, gpnd, robust, oaae or open-set), one with -paper, -dinov2 or -pixels after it, neighbours, pca, no-isometry, one-discriminator or autoencoder"
    )]
    UnknownContender(String),

    /// A file holds something else than this experiment's results.
    #[error("cannot add to {}: {reason}; write the results elsewhere", path.display())]
    OtherResults {
        path: std::path::PathBuf,
        reason: String,
    },

    #[error(transparent)]
    Candle(#[from] gpnd_core::candle::Error),
    #[error(transparent)]
    Core(#[from] gpnd_core::Error),
    #[error(transparent)]
    Data(#[from] gpnd_core::data::Error),
    #[error(transparent)]
    Metrics(#[from] gpnd_core::metrics::Error),
}
