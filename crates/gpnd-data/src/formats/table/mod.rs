//! Tables, as spreadsheets and scripts save them.

pub(crate) mod cell;
mod contents;
mod derived;
mod header;
mod headings;
mod label_file;
mod memory;
mod numeric_header;
#[cfg(feature = "parquet")]
mod parquet_file;
#[cfg(feature = "parquet")]
mod parquet_value;
mod quotes;
mod sheet;
mod survey;
mod text;
mod time;
mod trend;
#[cfg(feature = "xlsx")]
mod workbook;

use std::path::{Path, PathBuf};

use csv::StringRecord;

use self::cell::DecimalMark;
pub(crate) use self::derived::derived;
use self::header::Header;
use self::headings::Answer;
pub(crate) use self::headings::{fault_flag, same_heading};
pub(super) use self::label_file::open_labels;
pub(crate) use self::memory::InMemory;
pub use self::sheet::Row;
pub(crate) use self::sheet::{Rows, Sheet};
use self::survey::Survey;
use self::time::Order;
use crate::formats::source::{Source, Storage};
use crate::labels::{Column, MAX_ID_COLUMNS};
use crate::{ColumnKind, ColumnUse, Error, Fault, Labels, Result, limits};

pub(crate) struct Table {
    /// What messages call it, if it is in memory.
    pub path: PathBuf,
    sheet: Box<dyn Sheet>,
    decimal_mark: DecimalMark,
    /// Whether the points in cells such as `1.005` may as well separate thousands.
    mark_is_assumed: bool,
    header: Header,
    len: usize,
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
pub(super) fn open_sheet(path: &Path, name: Option<&str>) -> Result<Box<dyn Sheet>> {
    Ok(match super::extension(path).as_str() {
        "csv" | "tsv" | "txt" => Box::new(text::open(path)?),
        #[cfg(feature = "parquet")]
        "parquet" | "pq" => Box::new(parquet_file::open(path)?),
        #[cfg(feature = "xlsx")]
        "xlsx" | "xlsm" => Box::new(workbook::open(path, name)?),
        _ => {
            let reason = "this build reads only text tables; turn on the feature parquet or xlsx";
            return Err(Error::format(path, reason));
        }
    })
}

pub(crate) fn open(path: &Path, sheet: Box<dyn Sheet>) -> Result<Source> {
    let header = match sheet.has_schema() {
        true => Header::of_schema(&sheet.first_rows()?),
        false => Header::find(path, &sheet.first_rows()?)?,
    };
    let mut answers = answer_columns(path, &header)?;
    let mut survey = Survey::new(&*sheet, header.width);
    for row in sheet.rows()?.skip(header.rows) {
        let row = row?;
        for (_, column, cells) in &mut answers {
            cells.push_field(row.cell(*column));
        }
        survey.add(row);
        limits::check(
            path.display(),
            "rows",
            survey.len as u128,
            limits::MAX_SAMPLES,
        )?;
    }
    survey.refuse_totals(path)?;

    let heading = |column: usize| header.names.as_ref().map(|names| names[column].as_str());
    let kinds = Vec::from_iter((0..header.width).map(|at| survey.kind(at, heading(at))));
    let is_numeric = |&at: &usize| matches!(kinds[at], ColumnKind::Number | ColumnKind::Counter);
    let (decimal_mark, mark_is_assumed) = match sheet.has_points() {
        false => survey.decimal_mark(&Vec::from_iter((0..header.width).filter(is_numeric))),
        true => (DecimalMark::Point, false),
    };
    let mut notes = sheet.notes();
    if mark_is_assumed && sheet.separator() == Some(b'\t') {
        notes.push("the points in numbers such as 1.005 are taken as decimal points".into());
    }
    let labels = (answers.iter()).find(|(_, column, _)| kinds[*column] == ColumnKind::Answer);
    Ok(Source {
        origin: path.display().to_string(),
        len: survey.len,
        labels: labels.map(|(answer, column, cells)| {
            (Labels::new(cells).with_normal_flag(answer.normal_flag()))
                .in_column(heading(*column).unwrap_or_default())
        }),
        notes,
        storage: Storage::Table(Table {
            path: path.into(),
            sheet,
            decimal_mark,
            mark_is_assumed,
            header,
            len: survey.len,
            kinds,
            plain_kinds: survey.columns.iter().map(|it| it.plain_kind()).collect(),
            row_bytes: survey.longest_row_bytes + 128,
        }),
    })
}

/// The columns that may hold the labels, the likeliest first, each with room for its cells.
fn answer_columns(path: &Path, header: &Header) -> Result<Vec<(Answer, usize, StringRecord)>> {
    let names = header.names.iter().flatten().enumerate();
    let mut answers = Vec::from_iter(
        names.filter_map(|(at, name)| Some((headings::answer(name)?, at, StringRecord::new()))),
    );
    answers.sort_by_key(|&(answer, column, _)| (answer, column));
    answers.truncate(MAX_ID_COLUMNS);
    if let Some((Answer::Class, ..)) = answers.get(1) {
        let reason = "more than one column is named label or class; keep one";
        return Err(Error::format(path, reason));
    }
    Ok(answers)
}

impl Table {
    pub fn has_names(&self) -> bool {
        self.header.names.is_some()
    }

    fn heading(&self, column: usize) -> Option<&str> {
        (self.header.names.as_ref()).map(|names| names[column].as_str())
    }

    /// A column's name, or else its position from one.
    pub fn name(&self, column: usize) -> String {
        let name = self.heading(column).filter(|name| !name.is_empty());
        name.map_or_else(|| format!("#{}", column + 1), String::from)
    }

    pub fn columns(&self) -> impl Iterator<Item = ColumnUse> {
        self.kinds
            .iter()
            .enumerate()
            .map(|(column, &kind)| ColumnUse {
                name: self.name(column),
                kind,
            })
    }

    /// Whether its rows are lines that a user can look up.
    pub fn has_lines(&self) -> bool {
        !self.sheet.has_schema()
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
            .map(|position| Column {
                position,
                heading: self.heading(position).map(String::from),
                role: headings::role(self.heading(position), first.cell(position)),
                cells: Default::default(),
            })
            .filter(|column| is_shared(column) || self.kinds[column.position] != ColumnKind::Number)
            .collect();
        columns.sort_by_cached_key(|column| (!is_shared(column), column.role));
        columns.truncate(2 * MAX_ID_COLUMNS);
        for _ in 0..self.len {
            let row = rows.next().ok_or_else(|| self.has_shrunk())??;
            for column in &mut columns {
                column.cells.push_field(row.cell(column.position));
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
        let (found, expected) = (row.width(), self.header.width);
        match row.cells.len() < expected || found > expected {
            true => Err(Fault::RowLength { found, expected }),
            false => Ok(()),
        }
    }

    /// A finite number, or NaN for a missing one. `usual` is the column's mean, once that is known.
    pub fn number(&self, row: &Row, column: usize, usual: Option<f64>) -> Result<f64, Fault> {
        let text = row.cell(column);
        match self.decimal_mark.parse(text) {
            Some(value) if value.is_infinite() => Err(Fault::NotFinite {
                at: format!("column {:?}", self.name(column)),
                value,
            }),
            Some(value) if !self.means_thousands(text, value, usual) => Ok(value),
            _ if cell::is_missing(text) => Ok(f64::NAN),
            _ => Err(self.bad_cell(row, column, cell::broken_rule(text))),
        }
    }

    /// Whether a cell such as `1.005` is likely to mean 1005, though the file does not show it. The
    /// `usual` value tells. Without it, semicolons do: spreadsheets use those where the point
    /// separates thousands.
    fn means_thousands(&self, text: &str, value: f64, usual: Option<f64>) -> bool {
        let is_likely = || match usual {
            Some(usual) => (1000.0 * value - usual).abs() < (value - usual).abs(),
            None => self.sheet.separator() == Some(b';'),
        };
        self.mark_is_assumed && is_likely() && cell::may_be_thousands(text, '.')
    }

    /// A cell in seconds, with the day first and with the month first. NaN is no time.
    pub fn seconds(&self, text: &str) -> [f64; 2] {
        match self
            .decimal_mark
            .parse(text)
            .filter(|value| value.is_finite())
        {
            Some(value) => [value / time::epoch_unit(value).unwrap_or(1.0); 2],
            None => [Order::DayFirst, Order::MonthFirst]
                .map(|order| time::seconds(text, order).unwrap_or(f64::NAN)),
        }
    }

    pub fn bad_cell(&self, row: &Row, column: usize, rule: &'static str) -> Fault {
        cell::fault(&self.name(column), row.cell(column), rule)
    }
}
