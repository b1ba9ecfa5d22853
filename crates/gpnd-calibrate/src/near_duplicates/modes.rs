//! Tells the parts that were sampled many times from modes, such as product variants. Both are
//! clusters, but new samples will fall only into the modes.

use super::chance::intrinsic_dimension;
use super::dendrogram::{Cluster, Dendrogram};
use gpnd_data::Sketches;
use std::collections::HashMap;

/// Fewer clusters of images than this are modes.
const FEWEST_PHOTOGRAPHED_PARTS: usize = 12;
/// Tables have more modes, since they often hold many products or machines.
const FEWEST_MEASURED_PARTS: usize = 40;
/// But this many are parts, if the samples in each differ by noise alone.
const FEWEST_STILL_PARTS: usize = 5;
/// Images differ by noise alone if their intrinsic dimension is above this.
const NOISE_DIMENSION: f64 = 30.0;
/// Rows do if they vary by less than this share of the columns' standard deviation.
const NOISE_SPREAD: f32 = 0.02;
/// Rows that come back this often, all through a table, are a mode...
const RECURRENCES: usize = 30;
/// ...if they vary by this share.
const MODE_SPREAD: f32 = 0.06;

pub(super) struct Modes<'a> {
    pub sketches: &'a Sketches,
    pub dendrogram: &'a Dendrogram,
    /// The rows that have each combination of categories.
    category_sizes: HashMap<u64, usize>,
}

impl<'a> Modes<'a> {
    pub fn new(sketches: &'a Sketches, dendrogram: &'a Dendrogram) -> Self {
        let mut category_sizes = HashMap::new();
        sketches
            .categories
            .iter()
            .for_each(|&hash| *category_sizes.entry(hash).or_default() += 1);
        Self {
            sketches,
            dendrogram,
            category_sizes,
        }
    }

    /// Divides the samples into the largest clusters that are `isolated` and are not modes. Also
    /// returns how many were taken for modes because they are few.
    pub fn divide(&self, isolated: impl Fn(&Cluster) -> bool) -> (Vec<&'a Cluster>, usize) {
        let isolated = |cluster: &Cluster| {
            isolated(cluster) && !self.recurs(cluster) && !self.is_product(cluster)
        };
        let dendrogram = self.dendrogram;
        let is_made_of_groups = |cluster: &Cluster| {
            let inside = dendrogram.divide(cluster, isolated);
            10 * inside.iter().filter(|part| part.len == 1).count() < cluster.len
        };
        let clusters = dendrogram.divide(dendrogram.whole(), |cluster| {
            isolated(cluster) && !(self.is_large(cluster) && is_made_of_groups(cluster))
        });
        if self.are_parts(&clusters) {
            return (clusters, 0);
        }
        // A frozen camera or sensor makes one long run, amid samples that vary.
        let others = clusters.iter().filter(|cluster| !self.is_large(cluster));
        let others_vary = others.count() >= FEWEST_PHOTOGRAPHED_PARTS.max(self.sketches.len() / 10);
        let is_frozen = |cluster: &Cluster| {
            // So do the photographs of one product among those of another, but each shows a new part.
            self.is_long_run(cluster) && (!self.sketches.are_thumbnails || self.is_noise(cluster))
        };
        let is_mode =
            |cluster: &Cluster| self.is_large(cluster) && !(others_vary && is_frozen(cluster));
        let rest = dendrogram.divide(dendrogram.whole(), |cluster| {
            isolated(cluster) && !is_mode(cluster)
        });
        let modes = clusters.into_iter().filter(|cluster| is_mode(cluster));
        (rest, modes.count())
    }

    /// Whether it has a thirtieth of the samples, and they follow each other in the data.
    pub fn is_long_run(&self, cluster: &Cluster) -> bool {
        cluster.len > (self.sketches.len() / 30).max(6) && self.extent(cluster) == cluster.len
    }

    /// Whether its members are spread over half of the data.
    pub fn is_scattered(&self, cluster: &Cluster) -> bool {
        2 * self.extent(cluster) >= self.sketches.len()
    }

    /// Whether there are so many `clusters` that a new sample is likely to start another.
    fn are_parts(&self, clusters: &[&Cluster]) -> bool {
        // Chance makes pairs and triples.
        let clusters = clusters.iter().filter(|cluster| cluster.len > 3);
        let still = clusters.clone().filter(|cluster| self.is_still(cluster));
        clusters.count() >= self.fewest_parts() || still.count() >= FEWEST_STILL_PARTS
    }

    fn fewest_parts(&self) -> usize {
        if self.sketches.are_thumbnails {
            FEWEST_PHOTOGRAPHED_PARTS
        } else {
            FEWEST_MEASURED_PARTS
        }
    }

    /// Whether its members differ by noise alone.
    fn is_still(&self, cluster: &Cluster) -> bool {
        if !self.sketches.are_thumbnails {
            return !self.sketches.are_whole && self.spread(cluster) < NOISE_SPREAD;
        }
        // A few drawings that keep coming back are modes, however alike.
        !self.is_scattered(cluster) && self.is_noise(cluster)
    }

    /// Whether its images are one, or that with noise.
    fn is_noise(&self, cluster: &Cluster) -> bool {
        let members = self.dendrogram.members(cluster);
        cluster.is_exact() || intrinsic_dimension(self.sketches, members) > NOISE_DIMENSION
    }

    /// Whether it holds most rows of some categories' values. New rows either join it, or are novel by their category.
    fn is_product(&self, cluster: &Cluster) -> bool {
        let (categories, members) = (&self.sketches.categories, self.dendrogram.members(cluster));
        let Some(first) = categories
            .get(members[0])
            .filter(|_| cluster.len > 2 && !cluster.is_exact())
        else {
            return false;
        };
        2 * members
            .iter()
            .filter(|&&member| categories[member] == *first)
            .count()
            > self.category_sizes[first].max(4)
    }

    fn recurs(&self, cluster: &Cluster) -> bool {
        !self.sketches.are_thumbnails
            && cluster.len >= RECURRENCES
            && self.is_scattered(cluster)
            && self.spread(cluster) > MODE_SPREAD
    }

    /// The standard deviation `s` of a column within it, from `E|a - b|^2 = 2 dim s^2` over pairs.
    fn spread(&self, cluster: &Cluster) -> f32 {
        let members = self.dendrogram.members(cluster);
        let pairs = members.iter().zip(&members[cluster.len / 2..]);
        let squares: f32 = pairs
            .map(|(&a, &b)| self.sketches.squared_distance(a, b))
            .sum();
        (squares / (cluster.len * self.sketches.dim) as f32).sqrt()
    }

    /// Whether it has two fifths of the samples that each of the fewest parts would have.
    fn is_large(&self, cluster: &Cluster) -> bool {
        cluster.len > (2 * self.sketches.len() / (5 * self.fewest_parts())).max(6)
    }

    /// The number of samples from its first member to its last.
    fn extent(&self, cluster: &Cluster) -> usize {
        let members = self.dendrogram.members(cluster);
        let last = members.iter().max().unwrap_or(&0);
        last + 1 - members.iter().min().unwrap_or(last)
    }
}
