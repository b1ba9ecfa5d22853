//! Divides points among the manifolds.

use rand::Rng;

use super::matrix::{centred, mean, products, smallest, squared_norm};
use gpnd_density::k_means::partition;

/// The manifolds need only a fair division, not the best.
const ITERATIONS: usize = 8;

/// The cluster of each point, by k-means.
pub(super) fn k_means(points: &[f32], dim: usize, count: usize, rng: &mut impl Rng) -> Vec<usize> {
    let points = centred(points, &mean(points, dim));
    let mut clusters = partition(&points, dim, count, 1, rng).0;
    for _ in 1..ITERATIONS {
        let centres = members(&points, dim, &clusters).flat_map(|rows| mean(&rows, dim));
        let centres: Vec<_> = centres.collect();
        let norms: Vec<_> = centres.chunks_exact(dim).map(squared_norm).collect();
        let toward_centres = products(&points, &centres, dim);
        let nearest = |dots: &[f32]| {
            let pairs = norms.iter().zip(dots);
            smallest(pairs.map(|(norm, &dot)| norm - 2.0 * f64::from(dot))).0
        };
        clusters = toward_centres.chunks(norms.len()).map(nearest).collect();
    }
    clusters
}

/// A copy of the points of each cluster that has any, in the order of the clusters' numbers.
pub(super) fn members(
    points: &[f32],
    dim: usize,
    clusters: &[usize],
) -> impl Iterator<Item = Vec<f32>> {
    let mut used = clusters.to_vec();
    used.sort_unstable();
    used.dedup();
    used.into_iter().map(move |wanted| {
        let rows = points.chunks_exact(dim).zip(clusters);
        let rows = rows.filter_map(|(row, &cluster)| (cluster == wanted).then_some(row));
        rows.collect::<Vec<_>>().concat()
    })
}
