//! Rows of cells, whatever holds them. Every value is text, so that all formats are read alike.

use std::collections::BTreeMap;
use std::fmt::Write;

use csv::StringRecord;

use crate::{Cell, Fault, Result};

/// How many rows decide the separator and the header.
pub(super) const SNIFFED_ROWS: usize = 64;

pub(crate) type Rows = Box<dyn Iterator<Item = Result<Row>> + Send>;

/// A text file, a worksheet, a Parquet file or columns in memory.
pub(crate) trait Sheet: Send + Sync {
    /// Starts again from the first row, which may be a title or a header.
    fn rows(&self) -> Result<Rows>;

    /// Whether its numbers are known to have a decimal point, whatever the cells show.
    fn has_points(&self) -> bool {
        self.has_schema()
    }

    /// The separator of a text file.
    fn separator(&self) -> Option<u8> {
        None
    }

    /// Whether the format itself names the columns. The first row then holds those names.
    fn has_schema(&self) -> bool {
        false
    }

    /// Whether a column is known to hold no numbers, though it may hold digits.
    fn holds_text(&self, _column: usize) -> bool {
        false
    }

    /// Whether its rows are computed from other data.
    fn is_derived(&self) -> bool {
        false
    }

    /// Sentences for the user on what is not read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    fn first_rows(&self) -> Result<Vec<Row>> {
        self.rows()?.take(SNIFFED_ROWS).collect()
    }
}

/// Trimmed cells.
#[derive(Clone, Default)]
pub struct Row {
    /// The line on which it ends, from one. With a schema, the names are line zero.
    pub(crate) line: u64,
    pub(crate) cells: StringRecord,
    /// Why a derived row has no cells.
    pub(crate) fault: Option<Box<Fault>>,
}

impl Row {
    /// A number is written so that it reads back exactly.
    pub fn of_cells(line: u64, values: &[Cell]) -> Self {
        let (mut cells, mut text) = (
            StringRecord::with_capacity(20 * values.len(), values.len()),
            String::new(),
        );
        for value in values {
            text.clear();
            write!(text, "{value}").expect("a string takes any text");
            cells.push_field(&text);
        }
        Self {
            line,
            cells,
            fault: None,
        }
    }

    /// A row that could not be computed.
    pub fn faulty(line: u64, fault: Fault) -> Self {
        Self {
            line,
            fault: Some(fault.into()),
            ..Self::default()
        }
    }

    pub(crate) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    /// The number of cells up to the last that is filled.
    pub(crate) fn width(&self) -> usize {
        let empty = self.cells.iter().rev().take_while(|cell| cell.is_empty());
        self.cells.len() - empty.count()
    }

    pub(crate) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }
}

pub(super) fn trim(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}'))
}

/// The commonest width; of several, the largest.
pub(super) fn commonest(widths: impl Iterator<Item = usize>) -> usize {
    let mut counts = BTreeMap::new();
    widths.for_each(|width| *counts.entry(width).or_insert(0) += 1);
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .map_or(0, |(width, _)| width)
}
