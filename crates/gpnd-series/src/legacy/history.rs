//! The last rows of a log, and the sample that they make.

use std::collections::VecDeque;

use super::log::{Column, Log};
use crate::{log_ratio, mean, root_mean_square};
use gpnd_data::{Cell, Result, Sample};

/// Forms a [`Log`]'s samples one row at a time. It holds no more rows than the window has.
#[derive(Clone, Debug)]
pub struct History {
    log: Log,
    /// Since the last gap, newest first. NaN is a missing value.
    rows: VecDeque<Vec<f64>>,
    time: Option<f64>,
}

impl History {
    /// With no row yet.
    pub fn new(log: &Log) -> Self {
        Self {
            log: log.clone(),
            rows: VecDeque::new(),
            time: None,
        }
    }

    /// Takes the next `row`, in the order of [`Log::columns`], and gives the cells of its sample.
    /// `time` is in the units of [`Dataset::times`](gpnd_data::Dataset::times). Without one, the row
    /// follows the last with no gap.
    ///
    /// # Errors
    /// If the row does not suit the log. It is then not remembered.
    pub fn push<'a>(&mut self, time: Option<f64>, row: Sample<'a>) -> Result<Vec<Cell<'a>>> {
        let columns = self.log.columns();
        columns.apply(row, &mut vec![0.0; columns.shape().len()])?;
        let cells = match row {
            Sample::Values(values) => values.iter().map(|&it| Cell::Number(it.into())).collect(),
            Sample::Cells(cells) => cells.to_vec(),
            _ => Vec::new(),
        };
        Ok(self.advance(time, &cells))
    }

    /// There is a cell for each column.
    pub(crate) fn advance<'a>(&mut self, time: Option<f64>, cells: &[Cell<'a>]) -> Vec<Cell<'a>> {
        let time = time.filter(|time| time.is_finite());
        let step = time.zip(self.time).map(|(time, last)| time - last);
        if step.is_some_and(|step| self.log.is_gap(step)) {
            self.rows.clear();
        }
        self.time = time.or(self.time);
        // A change needs the row before, even in a window of one.
        self.rows.truncate(self.log.window().max(2) - 1);
        let number = |cell: &Cell| match *cell {
            Cell::Number(value) => value,
            _ => f64::NAN,
        };
        self.rows.push_front(cells.iter().map(number).collect());

        let mut sample = Vec::with_capacity(3 * cells.len());
        for (at, (&cell, column)) in cells.iter().zip(self.log.treatments()).enumerate() {
            match column {
                None => sample.push(cell),
                Some(column) => {
                    let count = if self.log.window() > 1 { 3 } else { 1 };
                    sample.extend(&self.features(at, column).map(Cell::Number)[..count]);
                }
            }
        }
        sample
    }

    /// The reading or its change, the mean of that over the window, and the roughness.
    fn features(&self, at: usize, column: &Column) -> [f64; 3] {
        let readings = || self.rows.iter().map(|row| row[at]);
        let changes = || {
            readings()
                .zip(readings().skip(1))
                .map(|(new, old)| new - old)
        };
        let [latest, level] = match column.is_non_stationary {
            true => [changes().next().unwrap_or(f64::NAN), mean(changes())],
            false => [self.rows[0][at], mean(readings())],
        };
        // Over fewer rows they would vary more than the model has learned, so they count as missing.
        if 4 * readings().filter(|value| !value.is_nan()).count() < 3 * self.log.window() {
            return [latest, f64::NAN, f64::NAN];
        }
        let roughness = log_ratio(root_mean_square(changes()), column.usual_change);
        [latest, level, roughness]
    }
}
