//! The single-linkage hierarchy of clusters.

use super::disjoint_sets::DisjointSets;
use super::spanning_tree::Edge;

/// Sketches closer than this differ only by rounding.
pub(super) const ROUNDING: f32 = 1e-5;

/// One sample, or two clusters that an edge joins.
#[derive(Clone, Copy)]
pub(super) struct Cluster {
    pub len: usize,
    /// The longest step that is needed to reach every member from any other.
    inner: f32,
    /// The distance to the nearest sample outside.
    outer: f32,
    start: usize,
    halves: Option<[usize; 2]>,
}

impl Cluster {
    /// How many times farther it is from all else than its members are from each other.
    pub fn gap(&self) -> f64 {
        f64::from(self.outer / self.inner)
    }

    /// Whether it is all the occurrences of one sample.
    pub fn is_exact(&self) -> bool {
        self.inner == ROUNDING && self.outer > ROUNDING
    }
}

pub(super) struct Dendrogram {
    /// The single samples first, and the whole set last.
    clusters: Vec<Cluster>,
    /// The samples, with those of each cluster side by side.
    order: Vec<usize>,
}

impl Dendrogram {
    /// `tree` spans at least one sample, shortest edge first.
    pub fn new(tree: &[Edge]) -> Self {
        let count = tree.len() + 1;
        let single = Cluster {
            len: 1,
            inner: ROUNDING,
            outer: ROUNDING,
            start: 0,
            halves: None,
        };
        let mut clusters = vec![single; count];
        let mut sets = DisjointSets::new(count);
        let mut cluster_of_root: Vec<_> = (0..count).collect();
        for edge in tree {
            let halves = edge.ends.map(|end| cluster_of_root[sets.root(end)]);
            let length = edge.length.max(ROUNDING);
            for half in halves {
                clusters[half].outer = length;
            }
            sets.join(edge.ends);
            cluster_of_root[sets.root(edge.ends[0])] = clusters.len();
            clusters.push(Cluster {
                len: halves.iter().map(|&half| clusters[half].len).sum(),
                inner: length,
                outer: length,
                start: 0,
                halves: Some(halves),
            });
        }
        let mut order = vec![0; count];
        for index in (0..clusters.len()).rev() {
            let Cluster { start, halves, .. } = clusters[index];
            match halves {
                Some([first, second]) => {
                    clusters[first].start = start;
                    clusters[second].start = start + clusters[first].len;
                }
                None => order[start] = index,
            }
        }
        Self { clusters, order }
    }

    pub fn whole(&self) -> &Cluster {
        &self.clusters[self.clusters.len() - 1]
    }

    pub fn members(&self, cluster: &Cluster) -> &[usize] {
        &self.order[cluster.start..][..cluster.len]
    }

    /// Divides `cluster` into the largest smaller ones that `keep` accepts, and single samples.
    pub fn divide(&self, cluster: &Cluster, keep: impl Fn(&Cluster) -> bool) -> Vec<&Cluster> {
        let mut open: Vec<_> = cluster.halves.into_iter().flatten().collect();
        let mut kept = Vec::new();
        while let Some(index) = open.pop() {
            let cluster = &self.clusters[index];
            match cluster.halves {
                Some(halves) if !keep(cluster) => open.extend(halves),
                _ => kept.push(cluster),
            }
        }
        kept
    }
}
