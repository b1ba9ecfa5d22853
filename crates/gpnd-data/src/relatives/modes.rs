//! Tells the parts that were sampled many times from modes, such as product variants. Both are
//! clusters, but new samples will fall only into the modes.

use super::chance::intrinsic_dimension;
use super::dendrogram::{Cluster, Dendrogram};
use crate::sketch::Sketches;

/// Fewer clusters than this are modes.
const FEWEST_PARTS: usize = 12;
/// Or than this, if the images in each differ by noise alone.
const FEWEST_STILL_PARTS: usize = 5;
/// Images that vary in this many ways differ by noise alone.
const NOISE_DIMENSION: f64 = 30.0;
/// Rows that come back this often, all through a table, are a mode...
const RECURRENCES: usize = 30;
/// ...if they vary by this share of the columns' standard deviation.
const LEAST_MODE_SPREAD: f32 = 0.025;

pub(super) struct Modes<'a> {
    pub sketches: &'a Sketches,
    pub dendrogram: &'a Dendrogram,
}

impl<'a> Modes<'a> {
    /// Divides the samples into the largest clusters that are `isolated` and are not modes.
    pub fn divide(&self, isolated: impl Fn(&Cluster) -> bool) -> Vec<&'a Cluster> {
        let isolated = |cluster: &Cluster| isolated(cluster) && !self.recurs(cluster);
        let dendrogram = self.dendrogram;
        let is_made_of_groups = |cluster: &Cluster| {
            let singles = dendrogram
                .divide(cluster, isolated)
                .into_iter()
                .filter(|it| it.len == 1);
            10 * singles.count() < cluster.len
        };
        let clusters = dendrogram.divide(dendrogram.whole(), |cluster| {
            isolated(cluster) && !(self.is_large(cluster) && is_made_of_groups(cluster))
        });
        if self.are_parts(&clusters) {
            return clusters;
        }
        // A frozen camera or sensor makes one long run, amid samples that vary.
        let others = clusters.iter().filter(|it| !self.is_large(it));
        let others_vary = others.count() >= FEWEST_PARTS.max(self.sketches.len() / 10);
        dendrogram.divide(dendrogram.whole(), |cluster| {
            isolated(cluster)
                && (!self.is_large(cluster) || (others_vary && self.is_long_run(cluster)))
        })
    }

    /// Whether it is large, and its members follow each other in the data.
    pub fn is_long_run(&self, cluster: &Cluster) -> bool {
        self.is_large(cluster) && self.extent(cluster) == cluster.len
    }

    fn are_parts(&self, clusters: &[&Cluster]) -> bool {
        // Chance makes pairs and triples.
        let clusters = Vec::from_iter(clusters.iter().filter(|it| it.len > 3));
        let is_still = |cluster: &Cluster| {
            let members = self.dendrogram.members(cluster);
            cluster.is_exact() || intrinsic_dimension(self.sketches, members) > NOISE_DIMENSION
        };
        clusters.len() >= FEWEST_PARTS
            || (self.sketches.are_thumbnails
                && clusters.iter().filter(|it| is_still(it)).count() >= FEWEST_STILL_PARTS)
    }

    fn recurs(&self, cluster: &Cluster) -> bool {
        if self.sketches.are_thumbnails
            || cluster.len < RECURRENCES
            || 2 * self.extent(cluster) < self.sketches.len()
        {
            return false;
        }
        let members = self.dendrogram.members(cluster);
        let pairs = members.iter().zip(&members[cluster.len / 2..]);
        let squares: f32 = pairs
            .map(|(&a, &b)| self.sketches.squared_distance(a, b))
            .sum();
        (squares / (cluster.len * self.sketches.dim) as f32).sqrt() > LEAST_MODE_SPREAD
    }

    fn is_large(&self, cluster: &Cluster) -> bool {
        cluster.len > (self.sketches.len() / 30).max(6)
    }

    /// The number of samples from its first member to its last.
    fn extent(&self, cluster: &Cluster) -> usize {
        let members = self.dendrogram.members(cluster);
        let last = members.iter().max().unwrap_or(&0);
        last + 1 - members.iter().min().unwrap_or(last)
    }
}
