//! The rows of a table, whatever holds them.

use std::collections::BTreeMap;
use std::iter;
use std::path::PathBuf;
use std::sync::Arc;

use super::Row;
use crate::{Cell, Cells, Result};

/// How many rows decide the separator and the header.
pub(super) const SNIFFED_ROWS: usize = 64;

pub(crate) type Rows = Box<dyn Iterator<Item = Result<Row>> + Send>;

/// A text file, a worksheet, a Parquet file, columns in memory or computed rows.
pub(crate) struct Sheet {
    start: Box<dyn Fn() -> Result<Rows> + Send + Sync>,
    /// Whether the format itself names the columns. The first row then holds those names.
    pub has_schema: bool,
    /// Whether numbers that are stored as text are known to have a decimal point.
    pub has_points: bool,
    /// The separator of a text file.
    pub separator: Option<u8>,
    /// For each column, whether it is known to hold no numbers, though it may hold digits.
    pub holds_text: Vec<bool>,
    /// The columns that only name the rows, as the index of pandas does.
    pub row_names: Vec<String>,
    /// The files that it is read from.
    pub files: Vec<PathBuf>,
    /// Sentences for the user on what is not read.
    pub notes: Vec<String>,
}

impl Sheet {
    /// `start` begins a pass over the rows.
    pub fn new(start: impl Fn() -> Result<Rows> + Send + Sync + 'static) -> Self {
        Self {
            start: Box::new(start),
            has_schema: false,
            has_points: false,
            separator: None,
            holds_text: Vec::new(),
            row_names: Vec::new(),
            files: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// `start` begins a pass over the rows below the `names`.
    pub fn with_schema(
        names: &[impl AsRef<str>],
        start: impl Fn() -> Result<Rows> + Send + Sync + 'static,
    ) -> Self {
        let header: Row = names.iter().map(|name| Cell::Text(name.as_ref())).collect();
        Self {
            has_schema: true,
            has_points: true,
            ..Self::new(move || Ok(Box::new(iter::once(Ok(header.clone())).chain(start()?))))
        }
    }

    /// There are as many names as columns, and those have one length.
    pub fn in_memory(names: &[String], columns: Arc<[Cells]>) -> Self {
        let is_text = |column: &Cells| matches!(column, Cells::Text(_));
        Self {
            holds_text: columns.iter().map(is_text).collect(),
            ..Self::with_schema(names, move || {
                let (len, columns) = (columns.first().map_or(0, Cells::len), columns.clone());
                Ok(Box::new((0..len).map(move |index| {
                    let mut row: Row = columns.iter().map(|column| column.get(index)).collect();
                    row.line = index as u64 + 1;
                    Ok(row)
                })))
            })
        }
    }

    /// Starts again from the first row, which may be a title or a header.
    pub fn rows(&self) -> Result<Rows> {
        (self.start)()
    }

    pub fn first_rows(&self) -> Result<Vec<Row>> {
        self.rows()?.take(SNIFFED_ROWS).collect()
    }
}

#[inline]
pub(super) fn trim(cell: &str) -> &str {
    if matches!(cell.as_bytes(), [b'!'..=b'~', .., b'!'..=b'~']) {
        return cell;
    }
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
