//! Fits the manifolds of whole images.

use crate::Result;
use crate::{LinearManifolds, ManifoldOptions};
use rand::Rng;

/// Images are few beside their dimension, so only strong directions are trusted.
const OPTIONS: ManifoldOptions = ManifoldOptions {
    clusters: 16,
    rank: 64,
    ridge: 8.0,
};
/// Unlabelled images get a manifold for each so many.
const IMAGES_PER_CLUSTER: usize = 250;
/// Many classes share this many directions, so that the model stays small.
const DIRECTIONS: usize = 1024;

/// From images' `directions`, with the class of each or of none. Also gives each manifold's class.
pub(super) fn fit(
    directions: &[&[f32]],
    classes: &[usize],
    rng: &mut impl Rng,
) -> Result<(LinearManifolds, Vec<usize>)> {
    let (rows, dim, mut options) = (directions.concat(), directions[0].len(), OPTIONS);
    if classes.is_empty() {
        options.clusters = (directions.len() / IMAGES_PER_CLUSTER).clamp(1, options.clusters);
        return Ok((LinearManifolds::fit(&rows, dim, &options, rng)?, Vec::new()));
    }
    let mut distinct = classes.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    options.rank = options.rank.min(DIRECTIONS / distinct.len());
    let manifolds = LinearManifolds::fit_classes(&rows, dim, classes, &options)?;
    Ok((manifolds, distinct))
}
