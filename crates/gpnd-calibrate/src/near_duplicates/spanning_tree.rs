//! An approximate minimum spanning tree of the samples, in near-linear time.
//!
//! The samples are divided at random into small cells, several times over. The trees of all cells
//! overlap, and the shortest of their edges make one tree. Few samples are one cell, which is exact.

use rayon::prelude::*;

use super::disjoint_sets::DisjointSets;
use gpnd_data::Sketches;
use gpnd_data::hash::{mix, uniform};

/// Two close samples are parted by one division now and then, but seldom by all.
const DIVISIONS: u64 = 5;
/// Cells are as large as this many multiplications in a division allow.
const WORK: usize = 1 << 30;

/// Sketches that are copied before they are used, so that their cache misses overlap.
const GATHERED: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub ends: [usize; 2],
    pub length: f32,
}

/// One edge fewer than there are samples, shortest first.
pub(super) fn spanning_tree(sketches: &Sketches) -> Vec<Edge> {
    let count = sketches.len();
    let cell_len = (WORK / (count * sketches.dim).max(1)).clamp(64, 2048);
    let mut unjoined: Vec<_> = (0..count).collect();
    let mut edges = Vec::new();
    while unjoined.len() > 1 {
        let is_one_cell = unjoined.len() <= cell_len;
        let divisions = if is_one_cell { 1 } else { DIVISIONS };
        let mut joined = DisjointSets::new(0);
        for seed in 0..divisions {
            edges.extend(trees_of_cells(sketches, &mut unjoined, cell_len, seed));
            // To drop needless edges after each division gives the same tree in less memory.
            edges.par_sort_by(|a, b| a.length.total_cmp(&b.length));
            joined = DisjointSets::new(count);
            edges.retain(|edge| joined.join(edge.ends));
        }
        unjoined.retain(|&index| joined.root(index) == index);
    }
    edges
}

fn trees_of_cells(
    sketches: &Sketches,
    members: &mut [usize],
    cell_len: usize,
    seed: u64,
) -> Vec<Edge> {
    if members.len() <= cell_len {
        return exact_tree(sketches, members);
    }
    let seed = mix(seed);
    let pick = |draw: u64| sketches.get(members[mix(seed ^ draw) as usize % members.len()]);
    let direction: Vec<f32> = pick(1).iter().zip(pick(2)).map(|(a, b)| a - b).collect();
    let mut places = vec![(0.0, 0, 0); members.len()];
    let runs = places
        .par_chunks_mut(GATHERED)
        .zip(members.par_chunks(GATHERED));
    runs.for_each(|(places, members)| {
        let gathered = sketches.select(members);
        for (at, (place, &index)) in places.iter_mut().zip(members).enumerate() {
            let products = gathered.get(at).iter().zip(&direction);
            let along: f32 = products.map(|(a, b)| a * b).sum();
            // The hash orders equal samples differently in each division.
            *place = (along, mix(seed ^ index as u64), index);
        }
    });
    let middle = (members.len() as f64 * (0.35 + 0.3 * uniform(seed))) as usize;
    places.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    for (member, (.., index)) in members.iter_mut().zip(places) {
        *member = index;
    }
    let (near, far) = members.split_at_mut(middle);
    let (mut edges, more) = rayon::join(
        || trees_of_cells(sketches, near, cell_len, seed ^ 3),
        || trees_of_cells(sketches, far, cell_len, seed ^ 4),
    );
    edges.extend(more);
    edges
}

/// Prim's algorithm.
fn exact_tree(sketches: &Sketches, members: &[usize]) -> Vec<Edge> {
    let cell = sketches.select(members);
    // Each sample outside the tree, with its nearest inside and their squared distance.
    let mut outside: Vec<_> = (1..members.len()).map(|at| (at, 0, f32::MAX)).collect();
    let mut newest = 0;
    let mut edges = Vec::new();
    while !outside.is_empty() {
        let mut closest = (0, f32::MAX);
        for (position, (at, nearest, squared)) in outside.iter_mut().enumerate() {
            let to_newest = cell.squared_distance(*at, newest);
            if to_newest < *squared {
                (*nearest, *squared) = (newest, to_newest);
            }
            if *squared < closest.1 {
                closest = (position, *squared);
            }
        }
        let (at, nearest, squared) = outside.swap_remove(closest.0);
        edges.push(Edge {
            ends: [members[at], members[nearest]],
            length: squared.sqrt(),
        });
        newest = at;
    }
    edges
}
