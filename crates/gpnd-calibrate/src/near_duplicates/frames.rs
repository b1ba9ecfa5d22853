//! Runs of frames or readings. A part that moves or shakes leaves no gap around its frames, but each
//! frame's nearest neighbour is close to it in the data's order.

use super::dendrogram::ROUNDING;
use super::disjoint_sets::DisjointSets;
use super::spanning_tree::Edge;
use gpnd_data::Sketches;
use std::collections::HashSet;

/// A video without cuts is divided into this many stretches, as far as their length allows.
const STRETCHES: usize = 40;
const SHORTEST_STRETCH: usize = 10;
const LONGEST_STRETCH: usize = 200;
/// To sort by one of more columns than this brings no neighbours together.
const MOST_SORTED_COLUMNS: usize = 32;

/// Joins the samples between neighbours in `tree`, if most neighbours are close in the order.
pub(super) fn join_runs(sketches: &Sketches, tree: &[Edge], groups: &mut DisjointSets) {
    let count = tree.len() + 1;
    // In random order, neighbours are this close with probability 2 reach / count, about 1 in 25.
    let reach = (count / sorted_categories(sketches).max(1) / 50).clamp(1, 50);
    let mut steps: Vec<_> = tree.iter().filter(|edge| edge.length > ROUNDING).collect();
    let all = steps.len();
    steps.retain(|edge| edge.ends[0].abs_diff(edge.ends[1]) <= reach);
    // Chance may put a few neighbours in order, but not enough for two stretches.
    if steps.len() < (all / 2).max(2 * SHORTEST_STRETCH) || is_sorted(sketches) {
        return;
    }
    let mut farthest_from = vec![0; count];
    for Edge { ends: [a, b], .. } in steps {
        farthest_from[*a.min(b)] = farthest_from[*a.min(b)].max(*a.max(b));
    }
    let stretch_len = (count / STRETCHES).clamp(SHORTEST_STRETCH, LONGEST_STRETCH);
    let (mut first, mut last) = (0, 0);
    for (index, farthest) in farthest_from.into_iter().enumerate() {
        if index > last || index - first == stretch_len {
            first = index;
        }
        groups.join([first, index]);
        last = last.max(farthest);
    }
}

/// The number of values of the categories, if the rows are sorted by them, which also brings neighbours together.
fn sorted_categories(sketches: &Sketches) -> usize {
    let runs = sketches.categories.chunk_by(|a, b| a == b).count();
    if sketches.categories.iter().collect::<HashSet<_>>().len() == runs {
        runs
    } else {
        0
    }
}

/// Whether it is a narrow table in which some column nearly always moves the same way.
fn is_sorted(sketches: &Sketches) -> bool {
    let is_sorted_by = |column: usize| {
        let steps =
            (1..sketches.len()).map(|at| sketches.get(at)[column] - sketches.get(at - 1)[column]);
        let ups = steps.clone().filter(|&step| step > 0.0).count();
        let downs = steps.filter(|&step| step < 0.0).count();
        ups.max(downs) > 9 * ups.min(downs) + 1
    };
    sketches.dim <= MOST_SORTED_COLUMNS && (0..sketches.dim).any(is_sorted_by)
}
