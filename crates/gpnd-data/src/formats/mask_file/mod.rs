//! Mask files: how they are named, what their pixels mean, and how to tell them from photographs.

pub(crate) mod levels;
pub(crate) mod names;
pub(super) mod strays;
