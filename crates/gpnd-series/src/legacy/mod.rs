//! The logs of format version 2, which were tables with a mean and a roughness for each column.

mod history;
mod log;

pub use self::history::History;
pub use self::log::Log;
