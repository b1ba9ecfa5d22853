//! A machine's rows in memory.

use serde::{Deserialize, Serialize};

/// What a model does with a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Judged,
    /// A number that helps to predict, and is never blamed.
    Given,
    /// Its value is one of so many `slots`, or else new. It helps to predict.
    Category {
        slots: usize,
        may_be_new: bool,
    },
    /// It names the machine.
    Machine,
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    /// NaN if it has none.
    pub time: f64,
    /// A number or a category's slot for each column. NaN is a missing value.
    pub values: &'a [f64],
    /// False if rows before it were left out.
    pub follows: bool,
}

/// Rows in the order of time, field by field.
#[derive(Clone, Debug, Default)]
pub(crate) struct Readings {
    /// Each row's index in its dataset.
    pub indices: Vec<usize>,
    pub times: Vec<f64>,
    pub values: Vec<f64>,
    pub follows: Vec<bool>,
}

impl Readings {
    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn width(&self) -> usize {
        self.values.len() / self.len().max(1)
    }

    pub fn push(&mut self, index: usize, row: Row) {
        self.indices.push(index);
        self.times.push(row.time);
        self.values.extend(row.values);
        self.follows.push(row.follows);
    }

    pub fn row(&self, row: usize) -> Row<'_> {
        let width = self.width();
        Row {
            time: self.times[row],
            values: &self.values[row * width..][..width],
            follows: self.follows[row],
        }
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.values
            .iter()
            .skip(column)
            .step_by(self.width().max(1))
            .copied()
    }

    /// Drops the rows at these positions, which are in ascending order. More than one in a row leave a gap.
    pub fn leave_out(&mut self, rows: &[usize]) {
        let (width, mut kept, mut dropped) = (self.width(), 0, 0);
        for row in 0..self.len() {
            if rows.binary_search(&row).is_ok() {
                dropped += 1;
                continue;
            }
            (self.indices[kept], self.times[kept]) = (self.indices[row], self.times[row]);
            self.follows[kept] = self.follows[row] && dropped <= 1;
            self.values
                .copy_within(row * width..(row + 1) * width, kept * width);
            (kept, dropped) = (kept + 1, 0);
        }
        self.indices.truncate(kept);
        self.times.truncate(kept);
        self.follows.truncate(kept);
        self.values.truncate(kept * width);
    }
}
