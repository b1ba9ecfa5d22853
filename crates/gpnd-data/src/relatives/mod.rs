//! Finds relatives: copies of a row, or shots and frames of one part.
//!
//! Relatives are a cluster that lies far from all other samples, in comparison with the steps
//! between its own members. That needs no scale, and holds for any number of them in any order.
//! Three kinds of cluster are not relatives, since new samples will fall into them too:
//!
//! - those that chance makes, among samples that vary in only a few ways;
//! - those that discrete columns make;
//! - modes, such as product variants.

mod chance;
mod dendrogram;
mod disjoint_sets;
mod frames;
mod modes;
mod spanning_tree;

use chance::{Marginals, intrinsic_dimension};
use dendrogram::{Cluster, Dendrogram, ROUNDING};
use disjoint_sets::DisjointSets;
use modes::Modes;
use spanning_tree::spanning_tree;

use crate::sketch::Sketches;

/// The least [gap](Cluster::gap) around relatives.
const LEAST_GAP: f64 = 1.3;
/// Chance leaves a gap around one pair in this many, at most.
const RARITY: f64 = 100.0;
/// A cluster is the work of discrete columns if they explain this share of it.
const EXPLAINED: f64 = 0.01;
/// Groups that spare less than this share of the samples cannot move the false-alarm rate.
const NEGLIGIBLE: f64 = 0.03;
/// Fewer distinct rows than this may all stand equally often by design.
const FEWEST_PASTED: usize = 20;
/// Rows of whole numbers that come back this often, on average, are recipes or states.
const RECIPE_COPIES: usize = 10;

/// What [`Screened::relatives`](crate::Screened::relatives) finds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relatives {
    /// Samples' indices. One without relatives is a group of one.
    pub groups: Vec<Vec<usize>>,
    /// The number of large clusters that were taken for modes, and not for parts, since they are few.
    pub modes: usize,
}

pub(crate) fn find(sketches: &Sketches) -> Relatives {
    let count = sketches.len();
    let singles = |modes| Relatives {
        groups: DisjointSets::new(count).into_sets(),
        modes,
    };
    if count < 2 {
        return singles(0);
    }
    let tree = spanning_tree(sketches);
    let dendrogram = Dendrogram::new(&tree);
    let mut groups = DisjointSets::new(count);
    let (clusters, modes) = isolated_clusters(sketches, &dendrogram);
    for cluster in clusters {
        for pair in dendrogram.members(cluster).windows(2) {
            groups.join([pair[0], pair[1]]);
        }
    }
    frames::join_runs(sketches, &tree, &mut groups);
    // Each of these is a large part of a fit's peak memory.
    drop((tree, dendrogram));
    let groups = groups.into_sets();
    // Even a small set may have a pair or two by chance.
    let negligible = ((NEGLIGIBLE * count as f64) as usize).max((count / 10).min(2));
    if count - groups.len() <= negligible {
        drop(groups);
        return singles(modes);
    }
    Relatives { groups, modes }
}

/// Also gives the number of modes.
fn isolated_clusters<'a>(
    sketches: &'a Sketches,
    dendrogram: &'a Dendrogram,
) -> (Vec<&'a Cluster>, usize) {
    let marginals = Marginals::new(sketches);
    let modes = Modes {
        sketches,
        dendrogram,
    };
    let repeats_are_ordinary = repeats_are_ordinary(&modes, &marginals);
    let in_dimension = |dimension: f64| {
        modes.divide(|cluster| {
            if cluster.is_exact() {
                return !repeats_are_ordinary || modes.is_long_run(cluster);
            }
            // Each further member within so small a share of the empty ball is as rare again.
            let exponent = dimension * (cluster.len - 1).min(2) as f64;
            cluster.gap() >= LEAST_GAP.max(RARITY.powf(exponent.recip()))
                && (modes.is_long_run(cluster)
                    || marginals.explained_share(dendrogram.members(cluster)) < EXPLAINED)
        })
    };
    // Relatives would distort the dimension, so it comes from one sample of each possible group.
    let (possible, _) = in_dimension(f64::INFINITY);
    let unrelated = possible
        .iter()
        .map(|cluster| dendrogram.members(cluster)[0]);
    in_dimension(intrinsic_dimension(sketches, &Vec::from_iter(unrelated)))
}

/// Whether the data is discrete, so that independent samples are often equal. One answer holds for
/// all: to count only the rare values once would make the tails look lighter than they are.
fn repeats_are_ordinary(modes: &Modes, marginals: &Marginals) -> bool {
    let Modes {
        sketches,
        dendrogram,
    } = modes;
    let distinct = dendrogram.divide(dendrogram.whole(), Cluster::is_exact);
    let repeated = Vec::from_iter(distinct.iter().filter(|cluster| cluster.len > 1));
    if is_pasted(&distinct) {
        return false;
    }
    let scattered = repeated
        .iter()
        .filter(|cluster| modes.is_scattered(cluster));
    if sketches.are_whole
        && sketches.len() >= RECIPE_COPIES * distinct.len()
        && 2 * scattered.count() > distinct.len()
    {
        return true;
    }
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

/// Whether a table of mostly different rows stands several times over.
fn is_pasted(distinct: &[&Cluster]) -> bool {
    let copies = distinct
        .iter()
        .map(|cluster| cluster.len)
        .min()
        .unwrap_or(1);
    let once_each = distinct.iter().filter(|cluster| cluster.len == copies);
    copies > 1
        && distinct.len() >= FEWEST_PASTED
        && 2 * once_each.count() > distinct.len()
        && distinct.iter().all(|cluster| cluster.len % copies == 0)
}

/// A short distance between samples of different `groups`: a tenth of the groups have another
/// group this near. `None` if all samples are equal.
pub(crate) fn spacing(sketches: &Sketches, groups: &[Vec<usize>]) -> Option<f32> {
    let unrelated = sketches.select(&Vec::from_iter(groups.iter().map(|group| group[0])));
    let mut tree = spanning_tree(&unrelated);
    tree.retain(|edge| edge.length > ROUNDING);
    tree.get(tree.len() / 10).map(|edge| edge.length)
}
