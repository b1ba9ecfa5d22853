//! Files that are written all at once, and the container of models and checkpoints.

mod atomic;
pub(crate) mod container;

pub use atomic::AtomicFile;
pub(crate) use atomic::move_aside;

/// The version of the model format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u64 = 3;
