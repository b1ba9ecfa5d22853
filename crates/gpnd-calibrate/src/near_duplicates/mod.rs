//! Finds near-duplicates: copies of a row, or shots and frames of one part.
//!
//! Near-duplicates are a cluster that lies far from all other samples, in comparison with the steps
//! between its own members. That needs no scale, and holds for any number of them in any order.
//! Three kinds of cluster are not near-duplicates, since new samples will fall into them too:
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

use gpnd_data::{Dataset, Screened, Sketches};

/// The least [gap](Cluster::gap) around near-duplicates.
const LEAST_GAP: f64 = 1.3;
/// A cluster is the work of chance if independent samples would form it this often.
const CHANCE: f64 = 0.01;
/// Grouping that lowers the count of samples by no more than this share is ignored, since it adds
/// at most about that share of false alarms.
const NEGLIGIBLE: f64 = 0.03;
/// Rows of whole numbers that come back this often, on average, are recipes or states.
const RECIPE_COPIES: usize = 10;

/// What [`near_duplicates`] finds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NearDuplicates {
    /// Samples' indices. One without near-duplicates is a group of one.
    pub groups: Vec<Vec<usize>>,
    /// The number of large clusters that were taken for modes, and not for parts, since they are few.
    pub modes: usize,
}

/// The indices of the `samples` in groups that a split must keep together: those that the user named,
/// or else [`near_duplicates`]. A sample that screening leaves out is a group of one.
///
/// # Errors
/// As [`Dataset::screen`].
pub fn groups(samples: &Dataset) -> crate::Result<Vec<Vec<usize>>> {
    if let Some(named) = samples.named_groups() {
        return Ok(named);
    }
    let screened = samples.screen(None)?;
    let mut groups = find(screened.sketches()).groups;
    for index in groups.iter_mut().flatten() {
        *index = screened.indices()[*index];
    }
    groups.extend(screened.left_out().iter().map(|&(index, _)| vec![index]));
    Ok(groups)
}

/// Divides `members`, which index [`Screened::samples`], into groups of near-duplicates, in any number
/// and order. The time is near-linear.
///
/// # Panics
/// If a member is beyond the samples.
pub fn near_duplicates(screened: &Screened, members: &[usize]) -> NearDuplicates {
    let sketches = screened.sketches();
    if members.iter().copied().eq(0..sketches.len()) {
        // A copy of all the sketches would be a large part of a fit's memory.
        return find(sketches);
    }
    let mut found = find(&sketches.select(members));
    for index in found.groups.iter_mut().flatten() {
        *index = members[*index];
    }
    found
}

fn find(sketches: &Sketches) -> NearDuplicates {
    let count = sketches.len();
    let singles = || DisjointSets::new(count).into_sets();
    if count < 2 {
        return NearDuplicates {
            groups: singles(),
            modes: 0,
        };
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
    let mut groups = groups.into_sets();
    // Even a small set may have a pair or two by chance.
    let negligible = ((NEGLIGIBLE * count as f64) as usize).max((count / 10).min(2));
    if count - groups.len() <= negligible {
        drop(groups);
        groups = singles();
    }
    NearDuplicates { groups, modes }
}

/// Returns the clusters of near-duplicates and the single samples, and the number of modes.
fn isolated_clusters<'a>(
    sketches: &'a Sketches,
    dendrogram: &'a Dendrogram,
) -> (Vec<&'a Cluster>, usize) {
    let marginals = Marginals::new(sketches);
    let modes = Modes::new(sketches, dendrogram);
    let repeats_are_ordinary = repeats_are_ordinary(&modes, &marginals);
    let in_dimension = |dimension: f64| {
        modes.divide(|cluster| {
            if cluster.is_exact() {
                return !repeats_are_ordinary || modes.is_long_run(cluster);
            }
            // Where the density is locally uniform in D dimensions, a member of a ball lies in one
            // that is `gap` times narrower with probability gap^-D. So chance leaves such a gap around
            // m samples with probability gap^(-D (m - 1)). That holds only nearby, so m is at most 3.
            let exponent = dimension * (cluster.len - 1).min(2) as f64;
            cluster.gap() >= LEAST_GAP.max(CHANCE.powf(-exponent.recip()))
                && (modes.is_long_run(cluster)
                    || marginals.explained_share(dendrogram.members(cluster)) < CHANCE)
        })
    };
    // Near-duplicates would distort the dimension, so it comes from one sample of each possible group.
    let (possible, _) = in_dimension(f64::INFINITY);
    let first_member = |cluster: &Cluster| dendrogram.members(cluster)[0];
    let unrelated: Vec<_> = possible.into_iter().map(first_member).collect();
    in_dimension(intrinsic_dimension(sketches, &unrelated))
}

/// Whether the data is discrete, so that independent samples are often equal. One answer holds for
/// all: to count only the rare values once would make the tails look lighter than they are.
fn repeats_are_ordinary(modes: &Modes, marginals: &Marginals) -> bool {
    let Modes {
        sketches,
        dendrogram,
        ..
    } = modes;
    let distinct = dendrogram.divide(dendrogram.whole(), Cluster::is_exact);
    // In a table that was pasted k times over, every row's count is a multiple of k.
    let counts = || distinct.iter().map(|cluster| cluster.len);
    let copies = counts().min().unwrap_or(1);
    if copies > 1 && counts().all(|count| count % copies == 0) {
        return false;
    }
    let scattered = distinct
        .iter()
        .filter(|cluster| cluster.len > 1 && modes.is_scattered(cluster));
    let are_recipes = sketches.are_whole && sketches.len() >= RECIPE_COPIES * distinct.len();
    if are_recipes && 2 * scattered.count() > distinct.len() {
        return true;
    }
    let repeated = counts().filter(|&count| count > 1).count();
    // Correlated columns coincide more often than independent ones, but leave most rows single.
    let is_sparse = 2 * repeated < distinct.len();
    let enough = if is_sparse { CHANCE.powi(2) } else { CHANCE };
    let explained = distinct.iter().filter(|cluster| {
        cluster.len > 1 && marginals.explained_share(dendrogram.members(cluster)) >= enough
    });
    2 * explained.count() > repeated
}

/// A short distance between samples of different `groups`: a tenth of the groups have another
/// group this near. `None` if all samples are equal.
pub(crate) fn spacing(sketches: &Sketches, groups: &[Vec<usize>]) -> Option<f32> {
    let firsts: Vec<_> = groups.iter().map(|group| group[0]).collect();
    let mut tree = spanning_tree(&sketches.select(&firsts));
    tree.retain(|edge| edge.length > ROUNDING);
    tree.get(tree.len() / 10).map(|edge| edge.length)
}
