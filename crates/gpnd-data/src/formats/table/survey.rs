//! One pass over a table's data, to learn what its columns hold.

use std::path::Path;

use super::cell::{self, DecimalMark};
use super::headings::{is_id_name, is_label_name, is_lot_name};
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
    /// The least size of the cells such as `1.005`, read as decimals.
    least_doubtful: Option<f64>,
    /// The greatest size of the cells without a mark.
    greatest_whole: f64,
}

#[derive(Default)]
pub(super) struct Survey {
    pub len: usize,
    pub longest_row_bytes: usize,
    columns: Vec<Contents>,
    count_broken: bool,
    pub last: Row,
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
            let size = mark.map_or_else(|| cell::number(text).map(f64::abs), |_| None);
            column.quantities +=
                usize::from(mark.is_some() || size.is_some() || cell::is_quantity(text));
            match size {
                Some(size) if cell::may_be_thousands(text, '.') => {
                    column.least_doubtful = Some(size.min(column.least_doubtful.unwrap_or(size)));
                }
                Some(size) => column.greatest_whole = size.max(column.greatest_whole),
                None => {}
            }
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
            Some(name) if is_lot_name(name) => Some("identifiers"),
            _ if filled == 0 && self.len > 0 => Some("nothing"),
            _ if 2 * quantities < filled => Some("text"),
            _ => None,
        }
    }

    /// The decimal mark of the `features`, and whether it is only assumed: they have cells such as
    /// `1.005`, and none that settles what the point is for.
    pub fn decimal_mark(&self, features: &[usize]) -> (DecimalMark, bool) {
        let any = |test: fn(&Contents) -> bool| features.iter().any(|&at| test(&self.columns[at]));
        // In a column that goes from 990 to 1.005, the point separates thousands.
        let jumps = |column: &Contents| {
            (column.least_doubtful).is_some_and(|least| column.greatest_whole >= 10.0 * least)
        };
        if any(|column| column.decimal_points) {
            (DecimalMark::Point, false)
        } else if any(|column| column.decimal_commas) {
            (DecimalMark::Comma, false)
        } else if any(jumps) {
            (DecimalMark::Unknown, false)
        } else {
            (
                DecimalMark::Point,
                any(|column| column.least_doubtful.is_some()),
            )
        }
    }
}

/// Refuses a last row that is not a sample.
pub(super) fn refuse_totals(path: &Path, last: &Row) -> Result<()> {
    let first = last.filled().next().unwrap_or_default();
    let first = first.trim_end_matches(':').to_lowercase();
    if ["total", "totals", "grand total", "sum", "mean", "average"].contains(&first.as_str()) {
        let reason = format!(
            "line {} is a {first:?} row, not a sample; remove it",
            last.line
        );
        return Err(Error::format(path, reason));
    }
    Ok(())
}
