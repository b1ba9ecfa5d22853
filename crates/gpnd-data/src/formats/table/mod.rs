//! Tables, as spreadsheets and scripts save them.
//!
//! Each format gives a [`Sheet`] of typed cells, and only cells that hold text are parsed. One
//! survey then decides what the columns hold, so that the format cannot change a score.

pub(crate) mod cell;
mod contents;
mod derived;
mod header;
mod headings;
mod label_file;
mod live_text;
mod numeric_header;
#[cfg(feature = "parquet")]
mod parquet_file;
#[cfg(feature = "parquet")]
mod parquet_metadata;
#[cfg(feature = "parquet")]
mod parquet_value;
mod parts;
mod quotes;
mod row;
mod sheet;
mod survey;
mod text;
mod time;
mod trend;
#[cfg(feature = "xlsx")]
mod workbook;

use std::iter;
use std::path::{Path, PathBuf};

use csv::StringRecord;

use self::cell::DecimalMark;
use self::contents::Contents;
pub(crate) use self::derived::derived;
use self::header::Header;
use self::headings::LabelHeading;
pub(crate) use self::headings::{hints_at_verdicts, marks_under, same_heading};
pub(super) use self::label_file::open_labels;
pub(crate) use self::live_text::LiveText;
pub(super) use self::parts::open_parts;
pub use self::row::Row;
pub(crate) use self::row::Value;
pub(crate) use self::sheet::{Rows, Sheet};
use self::survey::Survey;
pub use self::{cell::is_status_word, headings::names_row_numbers, time::time_text};
use crate::ahead::{Parts, read_ahead};
use crate::formats::source::{Source, Storage};
use crate::labels::{Column, MAX_ID_COLUMNS};
use crate::{ColumnKind, ColumnUse, Error, Fault, Labels, Result, limits};

/// The survey is handed rows of about this much memory at a time.
const PART_BYTES: usize = 1 << 20;

pub(crate) struct Table {
    /// What messages call it, if it is in memory.
    pub path: PathBuf,
    sheet: Sheet,
    /// Whether its rows are lines that a user can look up.
    pub has_lines: bool,
    /// Whether its rows are computed from other data.
    pub is_derived: bool,
    decimal_mark: DecimalMark,
    /// Whether the points in cells such as `1.005` may as well separate thousands.
    mark_is_assumed: bool,
    header: Header,
    len: usize,
    /// The id of its first row, which is not 0 in a later part of a stream.
    pub first_id: usize,
    kinds: Vec<ColumnKind>,
    /// How each column is read if the user asks for it.
    pub plain_kinds: Vec<ColumnKind>,
    /// An upper bound on the memory of one [`Row`].
    pub row_bytes: usize,
}

/// Where the reading of a table stands.
pub(crate) struct Cursor {
    rows: Rows,
    position: usize,
}

/// `name` chooses among a workbook's sheets.
#[cfg_attr(not(feature = "xlsx"), expect(unused_variables))]
pub(super) fn open_sheet(path: &Path, name: Option<&str>) -> Result<Sheet> {
    let sheet = match format_of(path).as_str() {
        "csv" | "tsv" | "txt" => text::open(path),
        #[cfg(feature = "parquet")]
        "parquet" | "pq" => parquet_file::open(path),
        #[cfg(feature = "xlsx")]
        "xlsx" | "xlsm" => workbook::open(path, name),
        _ => {
            let reason = "this build reads only text tables; turn on the feature parquet or xlsx";
            Err(Error::format(path, reason))
        }
    };
    sheet.map(|mut sheet| {
        sheet.files = vec![path.into()];
        sheet
    })
}

pub(super) fn has_table_extension(path: &Path) -> bool {
    ["csv", "tsv", "txt", "parquet", "pq", "xlsx", "xlsm"].contains(&&*format_of(path))
}

/// The extension, which for packed text is the one before `.gz`.
fn format_of(path: &Path) -> String {
    match super::extension(path) {
        outer if outer == "gz" => Some(super::extension(&path.with_extension("")))
            .filter(|inner| ["csv", "tsv", "txt"].contains(&&**inner))
            .unwrap_or(outer),
        outer => outer,
    }
}

pub(crate) fn open(path: &Path, sheet: Sheet) -> Result<Source> {
    let header = Header::of(path, &sheet)?;
    let mut candidates = label_columns(path, &header)?;
    let (mut survey, mut empty_rows) = (Survey::new(&sheet, &header), 0);
    for part in in_parts(sheet.rows()?.skip(header.rows))? {
        let part = part?;
        for row in part.iter() {
            for (_, column, cells) in &mut candidates {
                cells.push_field(&row.text(*column));
            }
            limits::check(
                path.display(),
                "bytes in one cell",
                row.longest_cell(),
                limits::MAX_CELL_BYTES,
            )?;
            empty_rows += u64::from(row.empty_rows_before) * u64::from(survey.len > 0);
            survey.add(row);
            limits::check(path.display(), "rows", survey.len, limits::MAX_SAMPLES)?;
        }
        survey.last = part.last().cloned().unwrap_or_default();
    }
    survey.refuse_totals(path)?;

    let kind = |column| match survey.kind(column, header.heading(column)) {
        kind if kind.is_fitted() && sheet.row_names.contains(&header.name(column)) => {
            ColumnKind::Identifier
        }
        kind => kind,
    };
    let kinds: Vec<_> = (0..header.width).map(kind).collect();
    let (decimal_mark, mark_is_assumed) = if sheet.has_points {
        (DecimalMark::Point, false)
    } else {
        survey.decimal_mark(&kinds)
    };
    let mut notes = sheet.notes.clone();
    if empty_rows > 0 {
        notes.push(format!(
            "passed over {empty_rows} empty rows, so a row's id counts only the others"
        ));
    }
    if mark_is_assumed && sheet.separator == Some(b'\t') {
        notes.push("the points in numbers such as 1.005 are taken as decimal points".into());
    }
    let labels = (candidates.iter()).find(|(_, column, _)| kinds[*column] == ColumnKind::Label);
    Ok(Source {
        origin: path.display().to_string(),
        len: survey.len,
        labels: labels.map(|(heading, column, cells)| {
            let mut labels = Labels::new(cells);
            labels.marks = heading.marks();
            labels.column = header.heading(*column).map(Into::into);
            labels
        }),
        notes,
        storage: Storage::Table(Table {
            path: path.into(),
            has_lines: !sheet.has_schema,
            is_derived: false,
            sheet,
            decimal_mark,
            mark_is_assumed,
            header,
            len: survey.len,
            first_id: 0,
            kinds,
            plain_kinds: survey.columns.iter().map(Contents::plain_kind).collect(),
            row_bytes: survey.longest_row_bytes + 128,
        }),
    })
}

/// Some of the `rows` at a time, and at least one.
fn in_parts(
    mut rows: impl Iterator<Item = Result<Row>> + Send + 'static,
) -> Result<Parts<Vec<Row>>> {
    let mut read = move || -> Result<Vec<Row>> {
        let (mut part, mut bytes) = (Vec::new(), 0);
        while bytes < PART_BYTES
            && let Some(row) = rows.next()
        {
            let row = row?;
            bytes += row.bytes();
            part.push(row);
        }
        Ok(part)
    };
    let first = read()?;
    let are_many = first.iter().map(Row::bytes).sum::<usize>() >= PART_BYTES;
    let parts = iter::once(Ok(first)).chain(iter::repeat_with(read));
    Ok(read_ahead(
        parts.take_while(|part| !part.as_ref().is_ok_and(Vec::is_empty)),
        are_many,
    ))
}

/// The columns that may hold the labels, the likeliest first, each with room for its cells.
fn label_columns(path: &Path, header: &Header) -> Result<Vec<(LabelHeading, usize, StringRecord)>> {
    let mut candidates: Vec<_> = (header.names.iter().flatten().enumerate())
        .filter_map(|(at, name)| Some((headings::label_heading(name)?, at, StringRecord::new())))
        .collect();
    candidates.sort_by_key(|&(heading, column, _)| (heading, column));
    candidates.truncate(MAX_ID_COLUMNS);
    if let Some((LabelHeading::Class, ..)) = candidates.get(1) {
        let reason = "more than one column is named label or class; keep one";
        return Err(Error::format(path, reason));
    }
    Ok(candidates)
}

impl Table {
    pub fn has_names(&self) -> bool {
        self.header.names.is_some()
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.sheet.files
    }

    pub fn columns(&self) -> impl Iterator<Item = ColumnUse> {
        (0..self.header.width)
            .map(|column| ColumnUse::new(self.header.name(column), self.kinds[column]))
    }

    /// Reads the columns that may tell the rows apart: those with the heading of one of `others`,
    /// and those that are not measurements.
    pub fn id_columns(&self, others: &[Column]) -> Result<Vec<Column>> {
        let mut rows = self.sheet.rows()?.skip(self.header.rows).peekable();
        let first = rows.peek().and_then(|row| row.as_ref().ok().cloned());
        let first = first.unwrap_or_default();
        let is_shared = |column: &Column| {
            let heading = column.heading.as_deref();
            (others.iter()).any(|other| same_heading(heading, other.heading.as_deref()))
        };
        let mut columns: Vec<_> = (0..self.header.width)
            .map(|position| headings::column(position, self.header.heading(position), &first))
            .filter(|column| is_shared(column) || self.kinds[column.position] != ColumnKind::Number)
            .collect();
        columns.sort_by_cached_key(|column| (!is_shared(column), column.role));
        columns.truncate(2 * MAX_ID_COLUMNS);
        for _ in 0..self.len {
            let row = rows.next().ok_or_else(|| self.has_shrunk())??;
            for column in &mut columns {
                column.cells.push_field(&row.text(column.position));
            }
        }
        Ok(columns)
    }

    fn has_shrunk(&self) -> Error {
        Error::format(&self.path, "the file has lost rows since it was opened")
    }

    /// Reads rows, going on from where `open` stands if it can. `wanted` holds each sample's row in
    /// the table and its slot in the result, sorted by row.
    pub fn read(&self, open: &mut Option<Cursor>, wanted: &[(usize, usize)]) -> Result<Vec<Row>> {
        let mut found = vec![Row::default(); wanted.len()];
        for repeats in wanted.chunk_by(|a, b| a.0 == b.0) {
            let position = self.header.rows + repeats[0].0;
            let cursor = match open.take() {
                Some(cursor) if cursor.position <= position => open.insert(cursor),
                _ => open.insert(Cursor {
                    rows: self.sheet.rows()?,
                    position: 0,
                }),
            };
            let mut next = || cursor.rows.next().ok_or_else(|| self.has_shrunk())?;
            (cursor.position..position).try_for_each(|_| next().map(drop))?;
            let row = next()?;
            cursor.position = position + 1;
            for &(_, slot) in &repeats[1..] {
                found[slot] = row.clone();
            }
            found[repeats[0].1] = row;
        }
        Ok(found)
    }

    pub fn check_length(&self, row: &Row) -> Result<(), Fault> {
        if let Some(fault) = &row.fault {
            return Err(Fault::clone(fault));
        }
        self.header.check_length(row)
    }

    /// A finite number, or NaN for a missing one. `usual` is the column's mean, once that is known.
    pub fn number(&self, row: &Row, column: usize, usual: Option<f64>) -> Result<f64, Fault> {
        let value = row.value(column);
        let number = self.decimal_mark.read(value);
        match number.filter(|&number| !self.means_thousands(value, number, usual)) {
            Some(value) if value.is_infinite() => Err(Fault::NotFinite {
                at: format!("column {:?}", self.header.name(column)),
                value,
            }),
            Some(number) => Ok(number),
            None if value.is_missing() => Ok(f64::NAN),
            None => Err(self.bad_cell(row, column, cell::broken_rule(&value.text()))),
        }
    }

    /// Whether a cell such as `1.005` is likely to mean 1005, though the file does not show it. The
    /// `usual` value tells. Without it, semicolons do: spreadsheets use those where the point
    /// separates thousands.
    fn means_thousands(&self, cell: Value, value: f64, usual: Option<f64>) -> bool {
        let is_likely = || match usual {
            Some(usual) => (1000.0 * value - usual).abs() < (value - usual).abs(),
            None => self.sheet.separator == Some(b';'),
        };
        self.mark_is_assumed
            && is_likely()
            && matches!(cell, Value::Text(text) if cell::may_be_thousands(text, '.'))
    }

    /// A cell in seconds, with the day first and with the month first. NaN is no time.
    pub fn seconds(&self, value: Value) -> [f64; 2] {
        let number = self.decimal_mark.read(value);
        match number.filter(|number| number.is_finite()) {
            Some(number) => [time::of_number(number); 2],
            None => time::seconds(value).map(|seconds| seconds.unwrap_or(f64::NAN)),
        }
    }

    pub fn bad_cell(&self, row: &Row, column: usize, rule: &'static str) -> Fault {
        cell::fault(&self.header.name(column), &row.text(column), rule)
    }
}
