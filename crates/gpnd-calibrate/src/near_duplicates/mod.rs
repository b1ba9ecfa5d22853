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
    let singles = |modes| NearDuplicates {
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
    NearDuplicates { groups, modes }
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
    // Near-duplicates would distort the dimension, so it comes from one sample of each possible group.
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
