//! Which model this is, and where it came from.

use std::sync::OnceLock;

/// The version of gpnd.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Debug)]
pub(crate) struct Provenance {
    /// The version that made the model. A file of format version 1 or 2 does not say.
    pub version: Option<String>,
    pub parent: Option<String>,
    /// The id and the threshold of the file that it was loaded from.
    pub file: Option<(String, f64)>,
    /// The id that its file would have, once that has been asked for.
    pub unsaved_id: OnceLock<Option<String>>,
}

impl Provenance {
    /// That of a model which is made now.
    pub fn new(parent: Option<&str>) -> Self {
        Self {
            version: Some(VERSION.into()),
            parent: parent.map(Into::into),
            file: None,
            unsaved_id: OnceLock::new(),
        }
    }

    /// What a file with this `threshold` records. One with another threshold is a child of the loaded one.
    pub fn saved(&self, threshold: f64) -> Self {
        match &self.file {
            Some((id, loaded)) if *loaded != threshold => Self::new(Some(id)),
            _ => self.clone(),
        }
    }
}
