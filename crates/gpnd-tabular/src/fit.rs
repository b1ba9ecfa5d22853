//! Learns what is usual, by comparing each normal row with the others.

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use crate::context::{allowance, logarithms_of};
use crate::gaussian::{Gaussian, block_width, widest_block};
use crate::logarithm::{Logarithm, logged};
use crate::neighbourhood::{Neighbourhood, Neighbours, present};
use crate::{Context, MAX_VALUE, NeighbourModel, NeighbourParts, bounded, excess};
use gpnd_density::matrix::dot;
use gpnd_density::{Rank, Result, check, quantile_by};

/// Rounds of expectation maximisation that impute the rows' missing values.
const IMPUTATION_ROUNDS: usize = 8;
/// Fewer rows do not show how a column is skewed.
const FEWEST_FOR_LOGARITHMS: usize = 50;
/// At their ninth deciles, the residual on logarithmic scales counts so many times the plain one.
const LOGGED_LEAD: f64 = 1.5;
/// The distance counts this share of either other measure.
const DISTANCE_SHARE: f64 = 0.7;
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
        Self::fit_mixed(rows, dim, groups, &Context::default())
    }

    /// As [`Self::fit`], where the `context` says what the inputs stand for.
    ///
    /// # Errors
    /// As [`Self::fit`].
    pub fn fit_mixed(
        rows: &[f32],
        dim: usize,
        groups: Option<&[usize]>,
        context: &Context,
    ) -> Result<Self> {
        let count = check::rows(rows.len(), dim)?;
        check::at_least("rows", count, 2)?;
        let groups = groups.map_or_else(|| Vec::from_iter(0..count), Vec::from);
        check::length("the groups", groups.len(), count)?;
        let (known, width) = (bounded(rows), block_width(count, dim));
        let columns: Vec<Column> = (0..dim)
            .map(|input| Column::new(&known, dim, input))
            .collect();
        // Long rows are pixels or embeddings, whose zero means little.
        let zeros = context
            .zeros
            .iter()
            .zip(&columns)
            .enumerate()
            .filter(|_| count >= FEWEST_FOR_LOGARITHMS && dim <= widest_block());
        let logarithms: Vec<_> = zeros
            .filter_map(|(input, (zero, column))| Logarithm::fit(input, &column.values, (*zero)?))
            .collect();
        let search = |filled: &[f32]| {
            neighbourhoods(
                &known,
                &Neighbours::new(filled, dim, &logarithms, &context.given),
                &groups,
            )
        };

        let or_mean =
            |(&value, column): (&f32, &Column)| if value.is_nan() { column.mean } else { value };
        let mut filled: Vec<f32> = known
            .iter()
            .zip(columns.iter().cycle())
            .map(or_mean)
            .collect();
        let mut around = search(&filled);
        let (mut density, mut unknown, mut residuals) =
            (Vec::new(), vec![0.0; dim], vec![vec![0.0; dim]; count]);
        if columns.iter().any(|column| column.values.len() < count) {
            for _ in 0..IMPUTATION_ROUNDS {
                impute(&known, &mut filled, &mut residuals, &around, &density);
                density = Gaussian::fit(&residuals, &unknown, &Context::default(), width);
                let variances = density.iter().flat_map(Gaussian::conditional_variances);
                let shares = columns
                    .iter()
                    .map(|column| 1.0 - column.values.len() as f64 / count as f64);
                unknown = variances
                    .zip(shares)
                    .map(|(variance, share)| variance * share)
                    .collect();
            }
            around = search(&filled);
        }
        impute(&known, &mut filled, &mut residuals, &around, &density);
        let density = Gaussian::fit(&residuals, &unknown, context, width);
        let (logged_density, logged_residuals) =
            fit_logged(&known, &filled, &around, &logarithms, context);

        // Without the addition, copies would make any row beside them infinitely isolated.
        let least_radius = 0.1 * usual(around.iter().map(|around| around.distance));
        let radii: Vec<f32> = around
            .iter()
            .map(|around| (around.distance + least_radius) as f32)
            .collect();
        let lengths = |density: &[Gaussian], residuals: &[Vec<f64>]| -> Vec<f64> {
            let length = |(residual, row): (&Vec<f64>, &[f32])| {
                let squares = density
                    .iter()
                    .map(|block| as_if_unseen(block.squared_length(residual), count));
                (squares.sum::<f64>() / present(row)).sqrt()
            };
            residuals
                .par_iter()
                .zip(known.par_chunks(dim))
                .map(length)
                .collect()
        };
        let [plain, on_logs] = [
            lengths(&density, &residuals),
            lengths(&logged_density, &logged_residuals),
        ];
        let high = |lengths: &[f64]| {
            quantile_by(Rank::Lower, lengths.iter().copied(), 0.9).max(LEAST_USUAL)
        };
        let exchange = if on_logs.is_empty() {
            0.0
        } else {
            LOGGED_LEAD * high(&plain) / high(&on_logs)
        };
        let measure = |(at, around): (usize, &Neighbourhood)| {
            [
                around.distance,
                around.isolation(&radii),
                plain[at].max(on_logs.get(at).map_or(0.0, |length| exchange * length)),
            ]
        };
        let mut measures: Vec<[f64; 3]> = around.iter().enumerate().map(measure).collect();
        let first = weights(&measures);
        let scores: Vec<f64> = measures
            .iter()
            .map(|measures| dot(measures, &first))
            .collect();
        let allowances = context.allowances(&known, &logarithms_of(&scores));
        for (measures, row) in measures.iter_mut().zip(known.chunks_exact(dim)) {
            let allowance = allowance(&allowances, row);
            *measures = measures.map(|measure| measure / allowance);
        }
        let weights = weights(&measures);

        let mut tails: Vec<f64> = columns.iter().map(Column::tail).collect();
        // A category's values are not measurements, so they have no tail either.
        let unmeasured = context
            .categories
            .iter()
            .flat_map(Range::clone)
            .chain(context.given.iter().copied());
        unmeasured.for_each(|input| tails[input] = MAX_VALUE.into());
        let excesses: Vec<f64> = known
            .chunks_exact(dim)
            .map(|row| libm::log1p(excess(row, &tails)))
            .collect();
        let tail_allowances = context.allowances(&known, &excesses);
        let excesses = known
            .chunks_exact(dim)
            .map(|row| excess(row, &tails) / allowance(&tail_allowances, row));
        let whitening = |density: Vec<Gaussian>| {
            density
                .into_iter()
                .flat_map(|block| block.whitening)
                .collect()
        };
        Self::new(NeighbourParts {
            rows: filled,
            radii,
            whitening: whitening(density),
            weights,
            usual_excess: quantile_by(Rank::Lower, excesses, 0.85).max(1.0),
            tails,
            missing_costs: (0..dim)
                .map(|input| {
                    if context.given.contains(&input) {
                        0.0
                    } else {
                        columns[input].missing_cost(count)
                    }
                })
                .collect(),
            block_width: width,
            logarithms,
            logged_whitening: whitening(logged_density),
            logged_weight: exchange * weights[2],
            given: context.given.clone(),
            allowances,
            tail_allowances,
        })
    }
}

/// Those of the `known` rows, among the rows of other groups.
fn neighbourhoods(known: &[f32], neighbours: &Neighbours, groups: &[usize]) -> Vec<Neighbourhood> {
    let mut sizes = HashMap::<usize, usize>::new();
    (groups.iter()).for_each(|&group| *sizes.entry(group).or_default() += 1);
    // A group that is nearly everything has only its own rows to turn to.
    let has_others: Vec<bool> = groups
        .iter()
        .map(|group| groups.len() - sizes[group] > neighbours.ranks.len())
        .collect();
    let batches = known
        .par_chunks(NeighbourModel::BATCH * (known.len() / groups.len()))
        .enumerate();
    let search = |(batch, rows): (usize, &[f32])| {
        neighbours.around(rows, |number, other| {
            let row = batch * NeighbourModel::BATCH + number;
            other != row && (groups[other] != groups[row] || !has_others[row])
        })
    };
    batches.flat_map_iter(search).collect()
}

/// Brings the `residuals` of the `known` rows up to date, and writes what is then expected for each missing value to `filled`.
fn impute(
    known: &[f32],
    filled: &mut [f32],
    residuals: &mut [Vec<f64>],
    around: &[Neighbourhood],
    density: &[Gaussian],
) {
    let (dim, before) = (known.len() / around.len(), filled.to_vec());
    let rows = known
        .par_chunks(dim)
        .zip(filled.par_chunks_mut(dim))
        .zip(residuals)
        .zip(around);
    rows.for_each(|(((row, filled), residual), around)| {
        let gaps = around.gaps(row, &before);
        (0..dim)
            .filter(|&at| !row[at].is_nan())
            .for_each(|at| residual[at] = gaps[at]);
        density.iter().for_each(|block| block.refine(residual, row));
        for at in (0..dim).filter(|&at| row[at].is_nan()) {
            filled[at] = ((residual[at] - gaps[at]) as f32).clamp(-MAX_VALUE, MAX_VALUE);
        }
    });
}

/// The density of the residuals on the scales of the `logarithms`, and each row's residual there. Values were imputed on
/// other scales, so only complete rows are learned from. Both are empty if those are too few.
fn fit_logged(
    known: &[f32],
    filled: &[f32],
    around: &[Neighbourhood],
    logarithms: &[Logarithm],
    context: &Context,
) -> (Vec<Gaussian>, Vec<Vec<f64>>) {
    if logarithms.is_empty() {
        return Default::default();
    }
    let dim = known.len() / around.len();
    let [known, filled] = [known, filled].map(|rows| logged(rows, dim, logarithms));
    let rows = || known.par_chunks(dim).zip(around);
    let complete = rows().filter(|(row, _)| !row.iter().any(|value| value.is_nan()));
    let complete: Vec<_> = complete
        .map(|(row, around)| around.gaps(row, &filled))
        .collect();
    if complete.len() < FEWEST_FOR_LOGARITHMS.max(2 * dim) {
        return Default::default();
    }
    let density = Gaussian::fit(&complete, &vec![0.0; dim], context, widest_block());
    let residuals = rows()
        .map(|(row, around)| around.residual(row, &filled, &density).0)
        .collect();
    (density, residuals)
}

/// The squared length that one of `count` residuals would have, were it not in the covariance.
fn as_if_unseen(squared_length: f64, count: usize) -> f64 {
    squared_length / (1.0 - squared_length / count as f64).max(0.05)
}

/// The isolation and the residual count equally, and the sum is 1 at its 95th percentile.
fn weights(measures: &[[f64; 3]]) -> [f64; 3] {
    let means = [0, 1, 2].map(|at| usual(measures.iter().map(|it| it[at])));
    let means = [means[0] / DISTANCE_SHARE, means[1], means[2]];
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
    /// Those that are not missing.
    values: Vec<f32>,
    mean: f32,
    is_flag: bool,
}

impl Column {
    fn new(rows: &[f32], dim: usize, input: usize) -> Self {
        let all = rows[input..].iter().step_by(dim);
        let values: Vec<f32> = all.copied().filter(|value| !value.is_nan()).collect();
        let mut others = values.iter().filter(|&value| Some(value) != values.first());
        let second = others.next();
        Self {
            mean: values.iter().sum::<f32>() / values.len().max(1) as f32,
            is_flag: others.all(|value| Some(value) == second),
            values,
        }
    }

    /// The rarer value of a flag is many standard deviations out, but no tail.
    fn tail(&self) -> f64 {
        if self.is_flag { MAX_VALUE.into() } else { TAIL }
    }

    fn missing_cost(&self, rows: usize) -> f64 {
        let chance = ((rows - self.values.len()) as f64 + 0.5) / (rows as f64 + 1.0);
        MISSING_COST * libm::log(COMMON_MISSING_SHARE / chance).max(0.0)
    }
}
