//! Whole-image features that several fits share.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Remembers whole-image features, so that fits on overlapping images run the backbone once on each.
///
/// Clones share their contents. It grows by about 2 kB with each new image that those fits, or their
/// detectors, see. Models with patch features do not use it.
#[derive(Clone, Debug, Default)]
pub struct FeatureCache(Arc<Mutex<HashMap<u64, Vec<f32>>>>);

impl FeatureCache {
    /// `source` is all else that the features depend on.
    pub(crate) fn key(source: impl Hash, image: &[f32]) -> u64 {
        let mut hasher = DefaultHasher::new();
        (source, bytemuck::cast_slice::<_, u8>(image)).hash(&mut hasher);
        hasher.finish()
    }

    pub(crate) fn entries(&self) -> MutexGuard<'_, HashMap<u64, Vec<f32>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
