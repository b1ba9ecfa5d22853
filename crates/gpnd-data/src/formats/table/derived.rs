//! A table that is computed from other data as it is read.

use super::Table;
use super::cell::DecimalMark;
use super::header::Header;
use super::sheet::{Rows, Sheet};
use crate::formats::source::{Source, Storage};
use crate::{ColumnUse, Result};

struct Derived<F> {
    rows: F,
    has_lines: bool,
}

impl<F: Fn() -> Rows + Send + Sync> Sheet for Derived<F> {
    fn rows(&self) -> Result<Rows> {
        Ok((self.rows)())
    }

    fn has_schema(&self) -> bool {
        !self.has_lines
    }

    fn is_derived(&self) -> bool {
        true
    }
}

/// `rows` gives one row for each of the `source`'s, with a cell for each of the `columns`.
pub(crate) fn derived(
    source: &Source,
    columns: &[ColumnUse],
    rows: impl Fn() -> Rows + Send + Sync + 'static,
) -> Table {
    let has_lines = matches!(&source.storage, Storage::Table(table) if table.has_lines());
    let kinds = Vec::from_iter(columns.iter().map(|column| column.kind));
    Table {
        path: (source.files().first().cloned()).unwrap_or(source.origin.as_str().into()),
        sheet: Box::new(Derived { rows, has_lines }),
        decimal_mark: DecimalMark::Point,
        mark_is_assumed: false,
        header: Header {
            names: Some(columns.iter().map(|column| column.name.clone()).collect()),
            rows: 0,
            width: columns.len(),
        },
        len: source.len,
        plain_kinds: kinds.clone(),
        kinds,
        row_bytes: source.sample_bytes() + 32 * columns.len(),
    }
}

impl Table {
    pub fn is_derived(&self) -> bool {
        self.sheet.is_derived()
    }
}
