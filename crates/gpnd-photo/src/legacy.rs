//! What only model files of format versions 1 and 2 need. No fit gives it.

use crate::manifolds::{POINT_BLOCK, centred, mean, products};
use crate::{Error, LinearManifolds, ManifoldArrays, PhotoModel, Pooling, Result};

/// In format version 2, the score has this times the logarithm of the layout's distance added.
pub const LAYOUT_WEIGHT: f64 = 0.2;

/// That term, for a `distance` that is at least the usual one.
pub fn layout_term(distance: f64) -> f64 {
    LAYOUT_WEIGHT * distance.max(PhotoModel::LEAST_DISTANCE).ln()
}

/// Linear manifolds through normal patches, each less its image's mean, and then whitened.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Planes {
    /// Subtracted from a patch before it is whitened.
    pub origin: Vec<f32>,
    /// A square matrix, with a row for each output.
    pub whitening: Vec<f32>,
    /// The manifolds, in the whitened space.
    pub manifolds: LinearManifolds,
}

impl Planes {
    pub(crate) fn new(mut arrays: ManifoldArrays, whitening: Vec<f32>) -> Result<Self> {
        let dim = arrays.origin.len();
        if whitening.len() != dim * dim {
            return Err(Error::Misshapen("the patches' whitening"));
        }
        Ok(Self {
            origin: std::mem::replace(&mut arrays.origin, vec![0.0; dim]),
            whitening,
            manifolds: LinearManifolds::new(arrays)?,
        })
    }

    /// The worst 1% of an image's `cells` count, unsmoothed.
    pub(crate) fn pooling(cells: usize) -> Pooling {
        Pooling {
            blur: 0.75,
            scores_blurred: false,
            worst: ((0.01 * cells as f64).round() as usize).max(1),
        }
    }

    /// The distance of each of one image's `patches`, which have the length `dim`.
    pub(crate) fn distances(&self, patches: &[f32], dim: usize) -> Result<Vec<f32>> {
        if dim != self.origin.len() {
            return Err(Error::Misshapen("the patches' features"));
        }
        let patches = centred(&centred(patches, &mean(patches, dim)), &self.origin);
        let whiten = |block| products(block, &self.whitening, dim);
        let whitened: Vec<_> = patches.chunks(POINT_BLOCK * dim).flat_map(whiten).collect();
        Ok(self.manifolds.distances(&whitened)?)
    }
}
