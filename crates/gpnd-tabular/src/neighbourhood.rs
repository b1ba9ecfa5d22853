//! A row's neighbours, and what they lead one to expect of it.

use std::ops::Range;

use crate::gaussian::Gaussian;
use crate::logarithm::{Logarithm, logged};
use crate::search::{Index, Neighbour, position};
use crate::{NeighbourModel, vectorised};

/// The most neighbours that a row is compared with.
const NEIGHBOURS: usize = 16;

/// Normal rows, ready to be searched.
#[derive(Clone, Debug)]
pub(crate) struct Neighbours {
    index: Index,
    dim: usize,
    searched: Vec<Logarithm>,
    given: Vec<usize>,
    /// The weight in the distance of each neighbour, nearest first.
    pub ranks: Vec<f64>,
}

pub(crate) struct Neighbourhood {
    /// The neighbours' indices, with weights that add up to 1.
    neighbours: Vec<(usize, f64)>,
    pub distance: f64,
}

impl Neighbours {
    pub fn new(rows: &[f32], dim: usize, logarithms: &[Logarithm], given: &[usize]) -> Self {
        let searched: Vec<_> = logarithms
            .iter()
            .copied()
            .filter(|logarithm| logarithm.is_searched)
            .collect();
        // One more is searched for, and a row of the fit cannot be its own.
        let count = NEIGHBOURS.min((rows.len() / dim - 1) / 2).max(1);
        let ranks = (1..=count).map(|rank| 1.0 / (rank as f64 * (rank as f64).sqrt()));
        let total: f64 = ranks.clone().sum();
        let positions = positions(rows, dim, &searched);
        let position = |number: usize| positions[number * dim..][..dim].iter().copied();
        Self {
            index: Index::new((0..rows.len() / dim).collect(), dim, position),
            dim,
            searched,
            given: given.to_vec(),
            ranks: ranks.map(|weight| weight / total).collect(),
        }
    }

    /// Those of each of the `rows`, among the normal rows that `admits(row, normal)`.
    pub fn around(
        &self,
        rows: &[f32],
        admits: impl Fn(usize, usize) -> bool,
    ) -> Vec<Neighbourhood> {
        self.among(
            &self.index,
            &positions(rows, self.dim, &self.searched),
            admits,
        )
    }

    /// Those of a `row` without each of these `spans` of its inputs in turn.
    pub fn around_without(&self, row: &[f32], spans: &[Range<usize>]) -> Vec<Neighbourhood> {
        let position = positions(row, self.dim, &self.searched);
        let index = self.index.narrowed(&position, spans, self.ranks.len() + 1);
        self.among(&index, &without_each(&position, spans), |_, _| true)
    }

    /// A neighbour weighs as much as it is nearer than the first that is left out, so the mean does not jump when
    /// one takes another's place.
    fn among(
        &self,
        index: &Index,
        positions: &[f32],
        admits: impl Fn(usize, usize) -> bool,
    ) -> Vec<Neighbourhood> {
        let found = index.nearest(positions, self.ranks.len() + 1, admits);
        let neighbourhood = |(row, found): (&[f32], Vec<Neighbour>)| {
            let edge = found.last().map_or(0.0, |last| last.1) + NeighbourModel::LEAST_WEIGHT;
            let found = &found[..self.ranks.len()];
            let total: f64 = found.iter().map(|(_, distance)| edge - distance).sum();
            let judged = found
                .iter()
                .map(|&(index, distance)| self.without_given(row, index, distance));
            Neighbourhood {
                neighbours: found
                    .iter()
                    .map(|&(index, distance)| (index, (edge - distance) / total))
                    .collect(),
                distance: judged
                    .zip(&self.ranks)
                    .map(|(distance, rank)| distance * rank)
                    .sum(),
            }
        };
        positions
            .chunks_exact(self.dim)
            .zip(found)
            .map(neighbourhood)
            .collect()
    }

    /// The given inputs choose the neighbours, but add nothing to the distance from them.
    fn without_given(&self, position: &[f32], index: usize, distance: f64) -> f64 {
        if self.given.is_empty() {
            return distance;
        }
        let gaps = position
            .iter()
            .zip(self.index.reference(index))
            .enumerate()
            .filter(|(input, _)| !self.given.contains(input));
        let squares = gaps.map(|(_, (&value, other))| f64::from(value - other).powi(2));
        (squares.filter(|square| !square.is_nan()).sum::<f64>() / present(position)).sqrt()
    }
}

/// Where the `rows` lie in the search.
fn positions(rows: &[f32], dim: usize, searched: &[Logarithm]) -> Vec<f32> {
    logged(rows, dim, searched)
        .into_iter()
        .map(position)
        .collect()
}

/// Copies of a `row`, end to end, each of which lacks one of the `spans`.
pub(crate) fn without_each(row: &[f32], spans: &[Range<usize>]) -> Vec<f32> {
    let mut rows = row.repeat(spans.len());
    for (row, span) in rows.chunks_exact_mut(row.len()).zip(spans) {
        row[span.clone()].fill(f32::NAN);
    }
    rows
}

/// The number of values that a `row` has, and at least 1.
pub(crate) fn present(row: &[f32]) -> f64 {
    row.iter().filter(|value| !value.is_nan()).count().max(1) as f64
}

impl Neighbourhood {
    /// The `row` less the mean of its neighbours among the `rows`, where a missing value counts as zero.
    pub fn gaps(&self, row: &[f32], rows: &[f32]) -> Vec<f64> {
        // Differences come first, so that a row among its copies has no residual at all.
        let known: Vec<f64> = row
            .iter()
            .map(|&value| if value.is_nan() { 0.0 } else { value.into() })
            .collect();
        let mut gaps = vec![0.0f64; row.len()];
        vectorised(
            #[inline(always)]
            || {
                for &(index, weight) in &self.neighbours {
                    let others = &rows[index * row.len()..];
                    for ((gap, value), &other) in gaps.iter_mut().zip(&known).zip(others) {
                        *gap += weight * (value - f64::from(other));
                    }
                }
            },
        );
        gaps
    }

    /// Those gaps, with each missing value's imputed by the `density`. Also gives the neighbours' mean, or for a
    /// missing value the likeliest one.
    pub fn residual(
        &self,
        row: &[f32],
        rows: &[f32],
        density: &[Gaussian],
    ) -> (Vec<f64>, Vec<f32>) {
        let gaps = self.gaps(row, rows);
        let mut residual: Vec<f64> = gaps
            .iter()
            .zip(row)
            .map(|(&gap, value)| if value.is_nan() { f64::NAN } else { gap })
            .collect();
        density
            .iter()
            .for_each(|block| block.complete(&mut residual));
        let own = |at: usize| {
            if row[at].is_nan() {
                residual[at]
            } else {
                row[at].into()
            }
        };
        let expected = (0..row.len())
            .map(|at| (own(at) - gaps[at]) as f32)
            .collect();
        (residual, expected)
    }

    /// The distance, relative to the neighbours' distances from their own neighbours.
    pub fn isolation(&self, radii: &[f32]) -> f64 {
        self.distance
            / self
                .neighbours
                .iter()
                .map(|&(index, weight)| weight * f64::from(radii[index]))
                .sum::<f64>()
    }
}
