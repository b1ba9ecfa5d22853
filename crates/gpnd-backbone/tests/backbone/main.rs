//! The crate through its public API. Only the ignored tests need published weights.

mod features;
mod published;
mod reference;
mod refusals;
mod small;
