//! One pass over a table's data, to learn what its columns hold.

use std::path::Path;

use super::cell::{self, DecimalMark};
use super::header::{is_id_name, is_label_name};
use super::rows::Row;
use crate::{Error, Result};

/// With fewer rows, a first column that counts up by one may be a measurement.
const MIN_COUNTED_ROWS: usize = 10;

#[derive(Clone, Copy, Default)]
struct Contents {
    filled: usize,
    quantities: usize,
    decimal_points: bool,
    decimal_commas: bool,
}

#[derive(Default)]
pub(super) struct Survey {
    pub len: usize,
    pub longest_row_bytes: usize,
    columns: Vec<Contents>,
    count_broken: bool,
    last: Row,
}

impl Survey {
    pub fn new(width: usize) -> Self {
        Self {
            columns: vec![Contents::default(); width],
            ..Self::default()
        }
    }

    pub fn add(&mut self, row: Row) {
        for (column, text) in self
            .columns
            .iter_mut()
            .zip(&row.cells)
            .filter(|(_, text)| !cell::is_missing(text))
        {
            let mark = DecimalMark::shown_by(text);
            column.filled += 1;
            column.quantities += usize::from(mark.is_some() || cell::is_quantity(text));
            column.decimal_points |= mark == Some(DecimalMark::Point);
            column.decimal_commas |= mark == Some(DecimalMark::Comma);
        }
        let counter = |row: &Row| row.cell(0).parse::<u32>().ok().map(u64::from);
        self.count_broken |=
            self.len > 0 && counter(&self.last).is_none_or(|last| counter(&row) != Some(last + 1));
        self.longest_row_bytes = self
            .longest_row_bytes
            .max(row.cells.as_slice().len() + row.cells.len() * size_of::<usize>());
        self.len += 1;
        self.last = row;
    }

    pub fn is_blank(&self, column: usize) -> bool {
        self.columns[column].filled == 0
    }

    /// Why a column is not a feature, if it is not. `name` is `None` without a header.
    pub fn reason_to_skip(&self, column: usize, name: Option<&str>) -> Option<&'static str> {
        let Contents {
            filled, quantities, ..
        } = self.columns[column];
        let counts_rows =
            !self.count_broken && self.len >= MIN_COUNTED_ROWS && self.columns.len() > 2;
        match name {
            Some(name) if is_label_name(name) => Some("labels"),
            Some(name) if is_id_name(name) || (column == 0 && (name.is_empty() || counts_rows)) => {
                Some("identifiers")
            }
            _ if filled == 0 && self.len > 0 => Some("nothing"),
            _ if 2 * quantities < filled => Some("text"),
            _ => None,
        }
    }

    pub fn decimal_mark(&self) -> DecimalMark {
        let numeric = || {
            self.columns
                .iter()
                .filter(|column| 2 * column.quantities >= column.filled)
        };
        let only_commas = numeric().any(|column| column.decimal_commas)
            && !numeric().any(|column| column.decimal_points);
        if only_commas {
            DecimalMark::Comma
        } else {
            DecimalMark::Point
        }
    }

    /// Refuses a last row that is not a sample.
    pub fn check_ending(&self, path: &Path, separator: u8) -> Result<()> {
        let first = self
            .last
            .filled()
            .next()
            .unwrap_or_default()
            .trim_end_matches(':')
            .to_lowercase();
        if ["total", "totals", "grand total", "sum", "mean", "average"].contains(&first.as_str()) {
            return Err(Error::format(
                path,
                format!(
                    "line {} is a {first:?} row, not a sample; remove it",
                    self.last.line
                ),
            ));
        }
        let swallowed_rows = |cell: &&str| {
            cell.lines()
                .skip(1)
                .any(|line| line.matches(char::from(separator)).count() + 1 >= self.columns.len())
        };
        match self
            .last
            .filled()
            .find(swallowed_rows)
            .and_then(|cell| cell.lines().next())
        {
            Some(start) => Err(Error::format(
                path,
                format!("the quote before {start:?} is never closed"),
            )),
            None => Ok(()),
        }
    }
}
