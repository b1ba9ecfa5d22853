//! A table that is computed from other data as it is read.

use super::Table;
use super::cell::DecimalMark;
use super::header::Header;
use super::sheet::{Rows, Sheet};
use crate::ColumnUse;
use crate::formats::source::{Source, Storage};

/// `rows` gives one row for each of the `source`'s, with a cell for each of the `columns`.
pub(crate) fn derived(
    source: &Source,
    columns: &[ColumnUse],
    rows: impl Fn() -> Rows + Send + Sync + 'static,
) -> Table {
    let kinds: Vec<_> = columns.iter().map(|column| column.kind).collect();
    let mut sheet = Sheet::new(move || Ok(rows()));
    sheet.files = source.files().to_vec();
    Table {
        path: source.origin.as_str().into(),
        sheet,
        has_lines: matches!(&source.storage, Storage::Table(table) if table.has_lines),
        is_derived: true,
        decimal_mark: DecimalMark::Point,
        mark_is_assumed: false,
        header: Header {
            names: Some(columns.iter().map(|column| column.name.clone()).collect()),
            rows: 0,
            width: columns.len(),
        },
        len: source.len,
        first_id: 0,
        plain_kinds: kinds.clone(),
        kinds,
        row_bytes: source.sample_bytes() + 32 * columns.len(),
    }
}
