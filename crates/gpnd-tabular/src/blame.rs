//! Which columns of a row are to blame for its score.

use std::ops::Range;

use crate::{NeighbourModel, NeighbourScore};
use gpnd_calibrate::Blame;
use gpnd_density::{Result, check};

/// A wider row's columns are not all tried, but only so many by each of two cheap signs.
const SUSPECTS: usize = 8;
/// A value that is so many times its normal range beyond that range is grossly wrong.
const GROSS: f32 = 2.0;
const MOST_GROSS: usize = 30;

/// Ranks the `columns` of a `row` by their squared distance from its `reconstruction`, for a model
/// that cannot score a row without one of them. A missing value has no distance.
///
/// # Errors
/// If the two differ in length, or a column is empty or beyond them.
pub fn blame_by_residual(
    row: &[f32],
    reconstruction: &[f32],
    columns: &[Range<usize>],
) -> Result<Vec<Blame>> {
    check_columns(row, reconstruction.len(), columns)?;
    let square = |at: usize| f64::from(row[at] - reconstruction[at]).powi(2).max(0.0);
    let ranked = ranked(columns, square).into_iter().take(2 * SUSPECTS);
    let blame = |(column, weight)| Blame {
        column,
        weight,
        expected: reconstruction.to_vec(),
    };
    Ok(ranked.map(blame).collect())
}

impl NeighbourModel {
    /// Scores `row` without each of its `columns` in turn, and gives them from the most to the least
    /// to blame. A column is a run of inputs. Of more than 16, only the likeliest are given. If several
    /// are grossly wrong, those are given, with equal weights.
    ///
    /// # Errors
    /// If `row` is not one row long, or a column is empty or beyond it.
    pub fn blame(&self, row: &[f32], columns: &[Range<usize>]) -> Result<Vec<Blame>> {
        check_columns(row, self.dim(), columns)?;
        self.blame_scored(row, &self.score(row)?[0], columns)
    }

    /// As [`Self::blame`], given the `whole` row's score.
    pub(crate) fn blame_scored(
        &self,
        row: &[f32],
        whole: &NeighbourScore,
        columns: &[Range<usize>],
    ) -> Result<Vec<Blame>> {
        let is_judged = |column: &usize| !self.parts.given.contains(&columns[*column].start);
        let is_gross = |at: usize| {
            let [low, high] = self.ranges[at];
            (row[at] - row[at].clamp(low, high)).abs() > GROSS * (high - low).max(1.0)
        };
        let gross: Vec<usize> = (0..columns.len())
            .filter(is_judged)
            .filter(|&column| columns[column].clone().any(is_gross))
            .collect();
        // Without any one of several such columns, the others would still decide the score and what is expected.
        if gross.len() > 1 {
            let mut rest = row.to_vec();
            gross
                .iter()
                .for_each(|&column| rest[columns[column].clone()].fill(f32::NAN));
            let without = self.score(&rest)?.remove(0);
            let weight = ((whole.total() - whole.missing) - (without.total() - without.missing))
                / gross.len() as f64;
            let blame = |column| Blame {
                column,
                weight,
                expected: without.expected.clone(),
            };
            return Ok(gross.into_iter().take(MOST_GROSS).map(blame).collect());
        }
        let mut suspects = self.suspects(row, &whole.expected, columns);
        suspects.retain(is_judged);
        let spans: Vec<_> = suspects
            .iter()
            .map(|&column| columns[column].clone())
            .collect();
        let mut blames = Vec::new();
        for (column, without) in suspects.into_iter().zip(self.score_without(row, &spans)) {
            let first = columns[column].start;
            let weight = match row[first].is_nan() {
                true => self.parts.missing_costs[first],
                false => (whole.total() - whole.missing) - (without.total() - without.missing),
            };
            blames.push(Blame {
                column,
                weight,
                expected: without.expected,
            });
        }
        blames.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        Ok(blames)
    }

    /// The columns furthest from their neighbours', and those that the others predict worst.
    fn suspects(&self, row: &[f32], expected: &[f32], columns: &[Range<usize>]) -> Vec<usize> {
        if columns.len() <= 2 * SUSPECTS {
            return Vec::from_iter(0..columns.len());
        }
        let gaps = row.iter().zip(expected).map(|(&a, &b)| f64::from(a - b));
        let mut residual = Vec::from_iter(gaps);
        (self.residuals.iter()).for_each(|block| block.complete(&mut residual));
        let blocks = self.residuals.iter();
        let surprises = Vec::from_iter(blocks.flat_map(|block| block.surprises(&residual)));
        for ((gap, value), &cost) in residual.iter_mut().zip(row).zip(&self.parts.missing_costs) {
            if value.is_nan() {
                // An unusual missing value is a suspect whatever the others show.
                *gap = cost * 1e6;
            }
        }
        let mut suspects = Vec::new();
        for signs in [&residual, &surprises] {
            let ranked = ranked(columns, |at| signs[at].powi(2));
            suspects.extend(ranked[..SUSPECTS].iter().map(|it| it.0));
        }
        suspects.sort_unstable();
        suspects.dedup();
        suspects
    }
}

fn check_columns(row: &[f32], dim: usize, columns: &[Range<usize>]) -> Result<()> {
    check::length("the row", row.len(), dim)?;
    columns.iter().try_for_each(|column| {
        check::at_least("inputs in a column", column.len(), 1)?;
        check::at_least("inputs", dim, column.end)
    })
}

/// Each column's position with the sum of its inputs' `size`, the greatest first.
fn ranked(columns: &[Range<usize>], size: impl Fn(usize) -> f64) -> Vec<(usize, f64)> {
    let sums = columns.iter().map(|span| span.clone().map(&size).sum());
    let mut ranked: Vec<(usize, f64)> = sums.enumerate().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}
