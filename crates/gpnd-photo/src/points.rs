//! Searches among points. Matrices are flat, with a row for each point.

use crate::Result;
use gpnd_kernels::Precision;
use gpnd_kernels::frozen::{Linear, Workspace};
use rayon::prelude::*;

/// Rows that one thread takes at a time, so that their products stay in cache.
pub(crate) const BLOCK: usize = 96;
/// Points that those are compared with at a time, likewise.
const SLAB: usize = 512;
/// As a share of a query's squared length, several times what 16 bits can change a closeness by.
const ROUNDING: f32 = 1e-4;
/// The farthest points that are compared with each other in one round of [`farthest`].
const SHORTLIST: usize = 512;

/// A point's index, and its squared distance.
pub(crate) type Neighbour = (usize, f32);

/// At least one point, packed for finding the nearest. Products in 16 bits rule most of them out,
/// and the rest are measured in `f32`, so the result is the same on any processor.
#[derive(Debug)]
pub(crate) struct Points {
    pub rows: Vec<f32>,
    dim: usize,
    /// Each gives `x . p - |p|^2 / 2` for some points `p`, which is highest for the nearest.
    slabs: Vec<Linear>,
    workspace: Workspace,
}

impl Points {
    pub fn new(rows: Vec<f32>, dim: usize) -> Result<Self> {
        let slabs = rows.chunks(SLAB * dim).map(|rows| {
            let bias = Vec::from_iter(rows.chunks(dim).map(|row| -0.5 * squared_length(row)));
            Linear::with_precision(rows, &bias, Precision::Int16)
        });
        Ok(Self {
            slabs: slabs.collect::<Result<_, _>>()?,
            rows,
            dim,
            workspace: Workspace::default(),
        })
    }

    pub fn len(&self) -> usize {
        self.rows.len() / self.dim
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.rows[index * self.dim..][..self.dim]
    }

    /// What `convert` makes of each query and up to `count` of the points, nearest first.
    pub fn search<T: Send>(
        &self,
        queries: &[f32],
        count: usize,
        convert: impl Fn(&[f32], &[Neighbour]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let blocks = queries.par_chunks(BLOCK * self.dim).map(|block| {
            let queries = block.chunks(self.dim);
            let mut all = Vec::from_iter(queries.clone().map(|query| Shortlist::new(query, count)));
            for (slab, first) in self.slabs.iter().zip((0..).step_by(SLAB)) {
                let closeness = slab.forward(block, &self.workspace)?;
                let rows = closeness.chunks(closeness.len() / all.len());
                for (shortlist, row) in all.iter_mut().zip(rows) {
                    shortlist.consider(first, row);
                }
            }
            let found = queries.zip(all).map(|(query, shortlist)| {
                let measured = |index| (index, squared_distance(query, self.row(index)));
                let mut near = Vec::from_iter(shortlist.indices().map(measured));
                near.sort_by(|a, b| a.1.total_cmp(&b.1));
                convert(query, &near[..count.min(near.len())])
            });
            Ok(Vec::from_iter(found))
        });
        let blocks = blocks.collect::<Result<Vec<_>>>()?;
        Ok(blocks.into_iter().flatten().collect())
    }

    /// Each query's nearest point.
    pub fn nearest(&self, queries: &[f32]) -> Result<Vec<Neighbour>> {
        self.search(queries, 1, |_, near| near[0])
    }
}

/// The points that may be among a query's nearest, by their rounded closeness.
struct Shortlist {
    /// As many of the highest so far as points are wanted, highest first.
    highest: Vec<f32>,
    margin: f32,
    candidates: Vec<(usize, f32)>,
}

impl Shortlist {
    fn new(query: &[f32], count: usize) -> Self {
        Self {
            highest: vec![f32::NEG_INFINITY; count],
            margin: ROUNDING * squared_length(query),
            candidates: Vec::new(),
        }
    }

    /// No point whose closeness is below this can be wanted. Nothing is below NaN.
    fn floor(&self) -> f32 {
        self.highest[self.highest.len() - 1] - self.margin
    }

    /// Takes the `closeness` of the points from `first` on.
    fn consider(&mut self, first: usize, closeness: &[f32]) {
        const LANES: usize = 32;
        let mut floor = self.floor();
        for (first, chunk) in (first..).step_by(LANES).zip(closeness.chunks(LANES)) {
            // Most chunks have no candidate, and a test with no early exit vectorises.
            if chunk.iter().fold(true, |all, &it| all & (it < floor)) {
                continue;
            }
            for (index, &value) in (first..).zip(chunk) {
                if value < floor {
                    continue;
                }
                self.candidates.push((index, value));
                let place = self.highest.partition_point(|&it| it >= value);
                self.highest.insert(place, value);
                self.highest.pop();
                floor = self.floor();
            }
        }
    }

    fn indices(self) -> impl Iterator<Item = usize> {
        let (floor, all) = (self.floor(), self.candidates.into_iter());
        all.filter_map(move |(index, value)| if value < floor { None } else { Some(index) })
    }
}

/// Chooses points one by one, each time that farthest from all chosen before: the greedy k-centre
/// coreset of Gonzalez (1985). It stops at `count`, or when none is beyond the squared `reach`.
/// `gaps` are the squared distances to any points that were chosen earlier.
pub(crate) fn farthest(
    points: &[f32],
    mut gaps: Vec<f32>,
    count: usize,
    reach: f32,
) -> Result<Vec<usize>> {
    let (dim, mut chosen) = (points.len() / gaps.len().max(1), Vec::new());
    while chosen.len() < count && !gaps.is_empty() {
        // No point outside the shortlist can be the farthest while one in it is beyond `floor`. So
        // many are chosen for each pass over all points, and that pass is a matrix product.
        let mut order = Vec::from_iter(0..gaps.len());
        let last = SHORTLIST.min(gaps.len()) - 1;
        order.select_nth_unstable_by(last, |&a, &b| gaps[b].total_cmp(&gaps[a]).then(a.cmp(&b)));
        let floor = gaps[order[last]];
        let mut shortlist = order[..=last].to_vec();
        shortlist.sort_unstable();

        let (before, row) = (chosen.len(), |at: usize| &points[at * dim..][..dim]);
        while chosen.len() < count {
            let next = shortlist
                .iter()
                .max_by(|&&a, &&b| gaps[a].total_cmp(&gaps[b]));
            let Some(&next) = next.filter(|&&at| gaps[at] >= floor && gaps[at] > reach) else {
                break;
            };
            chosen.push(next);
            shortlist.retain(|&at| {
                gaps[at] = gaps[at].min(squared_distance(row(at), row(next)));
                gaps[at] >= floor
            });
        }
        if chosen.len() == before {
            break;
        }
        let nearest = Points::new(select(points, dim, &chosen[before..]), dim)?.nearest(points)?;
        for (gap, (_, squared)) in gaps.iter_mut().zip(nearest) {
            *gap = gap.min(squared);
        }
    }
    Ok(chosen)
}

pub(crate) fn select(rows: &[f32], dim: usize, indices: &[usize]) -> Vec<f32> {
    let chosen = indices.iter().map(|index| &rows[index * dim..][..dim]);
    Vec::from_iter(chosen).concat()
}

pub(crate) fn squared_length(values: &[f32]) -> f32 {
    sum_of_squares(values, values, |value, _| value)
}

pub(crate) fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    sum_of_squares(a, b, |a, b| a - b)
}

/// In separate sums, so that it vectorises.
fn sum_of_squares(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            sums[lane] += term(a[lane], b[lane]).powi(2);
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b).powi(2));
    sums.into_iter().chain(rest).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    #[test]
    fn each_chosen_point_is_the_farthest_from_those_before() -> Result<()> {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let points = Vec::from_iter((0..3 * 2000).map(|_| rng.random::<f32>()));
        let chosen = farthest(&points, vec![f32::INFINITY; 2000], 900, 0.0)?;
        assert_eq!(chosen.len(), 900);
        let mut gaps = vec![f32::INFINITY; 2000];
        for index in chosen {
            assert!(gaps[index] >= 0.999 * gaps.iter().copied().fold(0.0, f32::max));
            for (gap, point) in gaps.iter_mut().zip(points.chunks(3)) {
                let squares = (0..3).map(|axis| (point[axis] - points[3 * index + axis]).powi(2));
                *gap = gap.min(squares.sum());
            }
        }
        Ok(())
    }

    #[test]
    fn the_search_finds_what_sorting_all_distances_does() -> Result<()> {
        let (mut rng, dim) = (ChaCha8Rng::seed_from_u64(0), 48);
        // Far from the origin, where rounding to 16 bits reorders the nearest.
        let mut draw =
            |count: usize| Vec::from_iter((0..count * dim).map(|_| 20.0 + rng.random::<f32>()));
        for len in [1, 5, 2 * SLAB + 7] {
            let (points, queries) = (Points::new(draw(len), dim)?, draw(100));
            let found = points.search(&queries, 9, |_, near| near.to_vec())?;
            for (query, found) in queries.chunks(dim).zip(found) {
                let all = (0..len).map(|at| (at, squared_distance(query, points.row(at))));
                let mut all = Vec::from_iter(all);
                all.sort_by(|a, b| a.1.total_cmp(&b.1));
                assert_eq!(found, all[..len.min(9)]);
            }
        }
        Ok(())
    }

    #[test]
    fn the_choice_stops_at_copies_and_at_the_reach() -> Result<()> {
        let line = [0.0, 0.0, 0.4, 5.0, 5.0];
        let count = |reach| farthest(&line, vec![f32::INFINITY; 5], 9, reach).map(|it| it.len());
        assert_eq!([count(0.0)?, count(1.0)?], [3, 2]);
        Ok(())
    }
}
