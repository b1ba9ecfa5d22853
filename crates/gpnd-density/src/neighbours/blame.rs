//! Which columns of a row are to blame for its score.

use std::ops::Range;

use super::NeighbourModel;
use crate::{Result, check};

/// A wider row's columns are not all tried, but only so many by each of two cheap signs.
const SUSPECTS: usize = 8;

/// One column's part in a score.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Blame {
    /// The column's position among those that were given.
    pub column: usize,
    /// How much lower the score is without the column. For a hole, its cost.
    pub weight: f64,
    /// The row, with what the other columns lead one to expect in this one.
    pub expected: Vec<f32>,
}

impl NeighbourModel {
    /// Scores `row` without each of its `columns` in turn, and gives them from the most to the least
    /// to blame. A column is a run of inputs. Of more than 16, only the likeliest are given.
    ///
    /// # Errors
    /// If `row` is not one row long, or a column is empty or beyond it.
    pub fn blame(&self, row: &[f32], columns: &[Range<usize>]) -> Result<Vec<Blame>> {
        check::length("the row", row.len(), self.dim())?;
        for column in columns {
            check::at_least("inputs in a column", column.len(), 1)?;
            check::at_least("inputs", row.len(), column.end)?;
        }
        let whole = self.score(row)?.remove(0);
        let suspects = self.suspects(row, &whole.expected, columns);
        let mut rows = row.repeat(suspects.len());
        for (row, &column) in rows.chunks_exact_mut(row.len()).zip(&suspects) {
            row[columns[column].clone()].fill(f32::NAN);
        }
        let mut blames = Vec::new();
        for (column, without) in suspects.into_iter().zip(self.score(&rows)?) {
            let (span, mut expected) = (columns[column].clone(), row.to_vec());
            expected[span.clone()].copy_from_slice(&without.expected[span.clone()]);
            let weight = match row[span.start].is_nan() {
                true => self.parts.hole_costs[span.start],
                false => (whole.total() - whole.hole) - (without.total() - without.hole),
            };
            blames.push(Blame {
                column,
                weight,
                expected,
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
        for ((gap, value), &cost) in residual.iter_mut().zip(row).zip(&self.parts.hole_costs) {
            if value.is_nan() {
                // An unusual hole is a suspect whatever the others show.
                *gap = cost * 1e6;
            }
        }
        let mut suspects = Vec::new();
        for signs in [&residual, &surprises] {
            let size = |span: &Range<usize>| signs[span.clone()].iter().map(|it| it * it).sum();
            let mut ranked: Vec<(usize, f64)> = columns.iter().map(size).enumerate().collect();
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
            suspects.extend(ranked[..SUSPECTS].iter().map(|it| it.0));
        }
        suspects.sort_unstable();
        suspects.dedup();
        suspects
    }
}
