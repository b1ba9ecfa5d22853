//! Learns what is usual, by comparing each normal row with the others.

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use crate::gaussian::Gaussian;
use crate::search::Index;
use crate::{
    MAX_VALUE, NeighbourModel, NeighbourParts, Neighbourhood, bounded, excess, neighbour_count,
    rank_weights,
};
use gpnd_density::{Rank, Result, check, quantile_by};

/// Rounds of expectation maximisation that impute the rows' missing values.
const IMPUTATION_ROUNDS: usize = 8;
/// No measure is taken to be usually smaller, as it would be where all rows have copies.
const LEAST_USUAL: f64 = 1e-4;
/// In standard deviations.
const TAIL: f64 = 2.0;
/// Missing values that are more common than this cost nothing.
const COMMON_MISSING_SHARE: f64 = 0.02;
/// The cost of each factor of e by which a missing value is rarer.
const MISSING_COST: f64 = 0.4;

impl NeighbourModel {
    /// Fits on standardised `rows` of `dim` values, and keeps them all: give at most
    /// [`Self::capacity`]. `groups` has a number for each row. Rows with the same number are near-duplicates,
    /// and are not taken for each other's neighbours, since a new row will have none.
    ///
    /// # Errors
    /// If there are fewer than two whole rows, or not as many `groups` as rows.
    pub fn fit(rows: &[f32], dim: usize, groups: Option<&[usize]>) -> Result<Self> {
        Self::fit_mixed(rows, dim, groups, &[])
    }

    /// As [`Self::fit`], where each of the `categories` is the span of one column's one-hot slots.
    ///
    /// # Errors
    /// As [`Self::fit`].
    pub fn fit_mixed(
        rows: &[f32],
        dim: usize,
        groups: Option<&[usize]>,
        categories: &[Range<usize>],
    ) -> Result<Self> {
        let count = check::rows(rows.len(), dim)?;
        check::at_least("rows", count, 2)?;
        let groups = groups.map_or_else(|| Vec::from_iter(0..count), Vec::from);
        check::length("the groups", groups.len(), count)?;
        let given = bounded(rows);
        let columns = Vec::from_iter((0..dim).map(|input| Column::new(&given, dim, input)));

        let or_mean = |(&value, column): (&f32, &Column)| match value.is_nan() {
            true => column.mean,
            false => value,
        };
        let mut filled = Vec::from_iter(given.iter().zip(columns.iter().cycle()).map(or_mean));
        let mut around = neighbourhoods(&given, &filled, dim, &groups);
        let (mut density, mut unknown) = (Vec::new(), vec![0.0; dim]);
        if columns.iter().any(|column| column.missing > 0) {
            for _ in 0..IMPUTATION_ROUNDS {
                let residuals = fill(&given, &mut filled, &around, &density);
                density = Gaussian::fit(&residuals, &unknown, &[]);
                let variances = density.iter().flat_map(Gaussian::conditional_variances);
                let share = columns.iter().map(|it| it.missing as f64 / count as f64);
                unknown = variances.zip(share).map(|(a, b)| a * b).collect();
            }
            around = neighbourhoods(&given, &filled, dim, &groups);
        }
        let residuals = fill(&given, &mut filled, &around, &density);
        let density = Gaussian::fit(&residuals, &unknown, categories);

        // Without the addition, copies would make any row beside them infinitely isolated.
        let least_radius = 0.1 * usual(around.iter().map(|it| it.distance));
        let radii = Vec::from_iter(around.iter().map(|it| (it.distance + least_radius) as f32));
        let measure = |(at, row): (usize, &[f32])| {
            let unseen =
                |block: &Gaussian| as_if_unseen(block.squared_length(&residuals[at]), count);
            around[at].measures(row, &radii, density.iter().map(unseen).sum())
        };
        let measures: Vec<_> = (given.par_chunks(dim).enumerate().map(measure)).collect();

        let tails = Vec::from_iter(columns.iter().map(Column::tail));
        let excesses = given.chunks_exact(dim).map(|row| excess(row, &tails));
        Self::new(NeighbourParts {
            rows: filled,
            radii,
            whitening: density.into_iter().flat_map(|it| it.whitening).collect(),
            weights: weights(&measures),
            usual_excess: quantile_by(Rank::Lower, excesses, 0.85).max(1.0),
            tails,
            missing_costs: columns.iter().map(|it| it.missing_cost(count)).collect(),
        })
    }
}

/// Those of the `given` rows, among the `filled` ones of other groups.
fn neighbourhoods(
    given: &[f32],
    filled: &[f32],
    dim: usize,
    groups: &[usize],
) -> Vec<Neighbourhood> {
    let (index, count) = (Index::new(filled, dim), groups.len());
    let ranks = rank_weights(neighbour_count(count));
    let mut sizes = HashMap::<usize, usize>::new();
    (groups.iter()).for_each(|&group| *sizes.entry(group).or_default() += 1);
    // A group that is nearly everything has only its own rows to turn to.
    let has_others = Vec::from_iter(groups.iter().map(|it| count - sizes[it] > ranks.len()));
    let batches = given.par_chunks(NeighbourModel::BATCH * dim).enumerate();
    let search = |(batch, rows): (usize, &[f32])| {
        let admits = |number: usize, other: usize| {
            let row = batch * NeighbourModel::BATCH + number;
            other != row && (groups[other] != groups[row] || !has_others[row])
        };
        let found = index.nearest(rows, ranks.len() + 1, admits).into_iter();
        found.map(|found| Neighbourhood::new(&found, &ranks))
    };
    batches.flat_map_iter(search).collect()
}

/// Writes what is expected for each missing value of the `given` rows to `filled`. Returns their residuals.
fn fill(
    given: &[f32],
    filled: &mut [f32],
    around: &[Neighbourhood],
    density: &[Gaussian],
) -> Vec<Vec<f64>> {
    let (dim, mut expected) = (given.len() / around.len(), vec![0.0; given.len()]);
    let rows = given.par_chunks(dim).zip(expected.par_chunks_mut(dim));
    let residuals = (rows.zip(around))
        .map(|((row, expected), around)| around.residual(row, filled, density, expected))
        .collect();
    for ((filled, given), expected) in filled.iter_mut().zip(given).zip(expected) {
        if given.is_nan() {
            *filled = expected.clamp(-MAX_VALUE, MAX_VALUE);
        }
    }
    residuals
}

/// The squared length that one of `count` residuals would have, were it not in the covariance.
fn as_if_unseen(squared_length: f64, count: usize) -> f64 {
    squared_length / (1.0 - squared_length / count as f64).max(0.05)
}

/// Each measure counts equally, and the sum is 1 at its 95th percentile.
fn weights(measures: &[[f64; 3]]) -> [f64; 3] {
    let means = [0, 1, 2].map(|at| usual(measures.iter().map(|it| it[at])));
    let sum = |row: &[f64; 3]| row.iter().zip(means).map(|(it, mean)| it / mean).sum();
    let high = quantile_by(Rank::Lower, measures.iter().map(sum), 0.95).max(1.0);
    means.map(|mean| 1.0 / (mean * high))
}

fn usual(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.sum::<f64>() / count).max(LEAST_USUAL)
}

/// One input's values in all rows.
struct Column {
    missing: usize,
    mean: f32,
    is_flag: bool,
}

impl Column {
    fn new(rows: &[f32], dim: usize, input: usize) -> Self {
        let all = rows[input..].iter().step_by(dim);
        let mut values = Vec::from_iter(all.copied().filter(|value| !value.is_nan()));
        let (present, sum) = (values.len(), values.iter().sum::<f32>());
        values.sort_unstable_by(f32::total_cmp);
        values.dedup();
        Self {
            missing: rows.len() / dim - present,
            mean: sum / present.max(1) as f32,
            is_flag: values.len() <= 2,
        }
    }

    /// The rarer value of a flag is many standard deviations out, but no tail.
    fn tail(&self) -> f64 {
        if self.is_flag { MAX_VALUE.into() } else { TAIL }
    }

    fn missing_cost(&self, rows: usize) -> f64 {
        let chance = (self.missing as f64 + 0.5) / (rows as f64 + 1.0);
        MISSING_COST * libm::log(COMMON_MISSING_SHARE / chance).max(0.0)
    }
}
