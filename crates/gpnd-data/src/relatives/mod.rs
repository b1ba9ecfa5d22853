//! Finds relatives: copies of a row, or shots and frames of one part.
//!
//! Relatives are a cluster that lies far from all other samples, in comparison with the steps
//! between its own members. That needs no scale, and holds for any number of them in any order.
//! Three kinds of cluster are not relatives, since new samples will fall into them too:
//!
//! - those that chance makes, among samples that vary in only a few ways;
//! - those that discrete columns make;
//! - modes, such as product variants, which are few and large.

mod chance;
mod dendrogram;
mod disjoint_sets;
mod spanning_tree;

use chance::{Marginals, intrinsic_dimension};
use dendrogram::{Cluster, Dendrogram, ROUNDING};
use disjoint_sets::DisjointSets;
use spanning_tree::{Edge, spanning_tree};

use crate::screening::Sketches;

/// The least [gap](Cluster::gap) around relatives.
const LEAST_GAP: f64 = 1.3;
/// Chance leaves a gap around one pair in this many, at most.
const RARITY: f64 = 100.0;
/// A cluster is the work of discrete columns if they explain this share of it.
const EXPLAINED: f64 = 0.01;
/// Fewer clusters than this, by effective number, are modes.
const FEWEST_PARTS: f64 = 12.0;
/// Groups that spare less than this share of the samples cannot move the false-alarm rate.
const NEGLIGIBLE: f64 = 0.03;
/// Shorter sketches may resemble the next one merely because the table is sorted.
const SHORTEST_FRAME: usize = 32;

/// The samples' indices in groups of relatives. A sample without any is a group of one.
pub(crate) fn find(sketches: &Sketches) -> Vec<Vec<usize>> {
    let count = sketches.len();
    let singles = || DisjointSets::new(count).into_sets();
    if count < 2 {
        return singles();
    }
    let tree = spanning_tree(sketches);
    let dendrogram = Dendrogram::new(&tree);
    let mut groups = DisjointSets::new(count);
    for cluster in isolated_clusters(sketches, &dendrogram) {
        for pair in dendrogram.members(cluster).windows(2) {
            groups.join([pair[0], pair[1]]);
        }
    }
    if sketches.dim >= SHORTEST_FRAME {
        join_consecutive_frames(&tree, &mut groups);
    }
    let groups = groups.into_sets();
    if groups.len() as f64 > (1.0 - NEGLIGIBLE) * count as f64 {
        return singles();
    }
    groups
}

fn isolated_clusters<'a>(sketches: &Sketches, dendrogram: &'a Dendrogram) -> Vec<&'a Cluster> {
    let marginals = Marginals::new(sketches);
    let repeats_are_ordinary = repeats_are_ordinary(dendrogram, &marginals);
    let in_dimension = |dimension: f64| {
        without_modes(dendrogram, |cluster| {
            if cluster.is_exact() {
                return !repeats_are_ordinary || is_long_run(dendrogram, cluster);
            }
            // Each further member within so small a share of the empty ball is as rare again.
            let exponent = dimension * (cluster.len - 1).min(2) as f64;
            cluster.gap() >= LEAST_GAP.max(RARITY.powf(exponent.recip()))
                && (is_long_run(dendrogram, cluster)
                    || marginals.explained_share(dendrogram.members(cluster)) < EXPLAINED)
        })
    };
    // Relatives would distort the dimension, so it comes from one sample of each possible group.
    let possible = in_dimension(f64::INFINITY);
    let unrelated = possible
        .iter()
        .map(|cluster| dendrogram.members(cluster)[0]);
    in_dimension(intrinsic_dimension(sketches, &Vec::from_iter(unrelated)))
}

/// Whether the data is discrete, so that independent samples are often equal. One answer holds for
/// all: to count only the rare values once would make the tails look lighter than they are.
fn repeats_are_ordinary(dendrogram: &Dendrogram, marginals: &Marginals) -> bool {
    let distinct = dendrogram.divide(dendrogram.whole(), Cluster::is_exact);
    let repeated = Vec::from_iter(distinct.iter().filter(|cluster| cluster.len > 1));
    // Related columns coincide more often than independent ones, but leave most rows single.
    let enough = match 2 * repeated.len() < distinct.len() {
        true => EXPLAINED.powi(2),
        false => EXPLAINED,
    };
    let explained = repeated
        .iter()
        .filter(|cluster| marginals.explained_share(dendrogram.members(cluster)) >= enough);
    2 * explained.count() > repeated.len()
}

/// The largest clusters that are `isolated` and are not modes.
fn without_modes(dendrogram: &Dendrogram, isolated: impl Fn(&Cluster) -> bool) -> Vec<&Cluster> {
    let count = dendrogram.whole().len;
    let mut clusters = dendrogram.divide(dendrogram.whole(), &isolated);
    loop {
        let shares = clusters.iter().map(|it| it.len as f64 / count as f64);
        if shares.map(|share| share * share).sum::<f64>().recip() >= FEWEST_PARTS {
            return clusters;
        }
        let (large, small): (Vec<&Cluster>, Vec<_>) =
            clusters.iter().partition(|it| is_large(it, count));
        // A frozen camera or sensor makes one long run, amid samples that vary.
        let others_vary = small.len() as f64 >= FEWEST_PARTS
            && 10 * small.iter().map(|it| it.len).sum::<usize>() >= count;
        let (runs, modes): (Vec<&Cluster>, Vec<_>) = large
            .into_iter()
            .partition(|it| others_vary && is_long_run(dendrogram, it));
        if modes.is_empty() {
            return clusters;
        }
        let within_modes = modes.iter().flat_map(|it| dendrogram.divide(it, &isolated));
        clusters = small.into_iter().chain(runs).chain(within_modes).collect();
    }
}

fn is_large(cluster: &Cluster, count: usize) -> bool {
    cluster.len > (count / 30).max(6)
}

/// Whether it is large, and its members follow each other in the data.
fn is_long_run(dendrogram: &Dendrogram, cluster: &Cluster) -> bool {
    let members = || dendrogram.members(cluster).iter().copied();
    is_large(cluster, dendrogram.whole().len)
        && members().max() == members().min().map(|first| first + cluster.len - 1)
}

/// A moving part leaves no gap around its frames, but each frame's nearest neighbour is the next.
/// A video without cuts is divided into stretches.
fn join_consecutive_frames(tree: &[Edge], groups: &mut DisjointSets) {
    const STRETCHES: usize = 40;
    let mut steps = Vec::from_iter(tree.iter().filter(|edge| edge.length > ROUNDING));
    let (count, all) = (tree.len() + 1, steps.len());
    steps.retain(|edge| edge.ends[0].abs_diff(edge.ends[1]) == 1);
    // In random order there are two such steps, on average.
    if steps.len() < (all / 3).max(20) {
        return;
    }
    let stretch_len = (count / STRETCHES).max(10);
    steps.sort_unstable_by_key(|edge| edge.ends[0].min(edge.ends[1]));
    let (mut first, mut last) = (0, 0);
    for start in steps.iter().map(|edge| edge.ends[0].min(edge.ends[1])) {
        if start != last {
            first = start;
        }
        if start - first < stretch_len {
            groups.join([start, start + 1]);
            last = start + 1;
        }
    }
}

/// A short distance between samples of different `groups`: a tenth of the groups have another
/// group this near. `None` if all samples are equal.
pub(crate) fn spacing(sketches: &Sketches, groups: &[Vec<usize>]) -> Option<f32> {
    let unrelated = sketches.select(&Vec::from_iter(groups.iter().map(|group| group[0])));
    let mut tree = spanning_tree(&unrelated);
    tree.retain(|edge| edge.length > ROUNDING);
    tree.get(tree.len() / 10).map(|edge| edge.length)
}
