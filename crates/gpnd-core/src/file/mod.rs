//! Models on disk.

mod atomic;
pub(crate) mod container;
mod legacy;
mod model;

pub use atomic::AtomicFile;
pub(crate) use atomic::move_aside;

/// The version of the model format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u64 = 3;
