//! CSV and TSV files, as spreadsheets and scripts save them.

mod cell;
mod header;
mod headings;
mod label_file;
mod numeric_header;
mod quotes;
mod rows;
mod survey;

use std::path::{Path, PathBuf};

use self::cell::DecimalMark;
use self::header::Header;
use self::headings::is_label_name;
pub(crate) use self::headings::same_heading;
pub(super) use self::label_file::open_labels;
use self::rows::Layout;
pub(crate) use self::rows::{Row, Rows};
use self::survey::Survey;
use crate::formats::source::{Source, Storage};
use crate::labels::{Column, MAX_ID_COLUMNS};
use crate::{Error, Fault, Labels, Result};

pub(crate) struct Table {
    pub path: PathBuf,
    layout: Layout,
    decimal_mark: DecimalMark,
    /// Whether the points in cells such as `1.005` may as well separate thousands.
    mark_is_assumed: bool,
    header: Header,
    len: usize,
    /// The columns that hold measurements.
    pub features: Vec<usize>,
    /// An upper bound on the memory of one [`Row`].
    pub row_bytes: usize,
}

pub(super) fn open(path: &Path) -> Result<Source> {
    let (layout, first_rows) = rows::sniff(path)?;
    let header = Header::find(path, &first_rows)?;
    let names = header.names.as_deref();
    let label_columns: Vec<_> = (0..header.width)
        .filter(|&column| names.is_some_and(|names| is_label_name(&names[column])))
        .collect();
    if label_columns.len() > 1 {
        return Err(Error::format(
            path,
            "more than one column is named label or class; keep one",
        ));
    }

    let mut survey = Survey::new(header.width);
    let mut labels = Vec::new();
    for row in Rows::open(path, layout)?.skip(header.rows) {
        let row = row?;
        labels.extend(
            label_columns
                .first()
                .map(|&column| row.cell(column).to_owned()),
        );
        survey.add(row);
    }
    survey::refuse_totals(path, &survey.last)?;

    let mut table = Table {
        path: path.into(),
        layout,
        decimal_mark: DecimalMark::Point,
        mark_is_assumed: false,
        header,
        len: survey.len,
        features: Vec::new(),
        row_bytes: survey.longest_row_bytes + 128,
    };
    let mut notes = Vec::new();
    for column in 0..table.header.width {
        match survey.reason_to_skip(column, table.heading(column)) {
            None => table.features.push(column),
            Some(_) if label_columns.contains(&column) => {}
            Some(contents) => notes.push(table.note_on_skipping(column, contents)),
        }
    }
    (table.decimal_mark, table.mark_is_assumed) = survey.decimal_mark(&table.features);
    if table.mark_is_assumed && layout.separator == b'\t' {
        notes.push("the points in numbers such as 1.005 are taken as decimal points".into());
    }
    let has_labels = label_columns.iter().any(|&column| !survey.is_blank(column));
    Ok(Source {
        origin: path.display().to_string(),
        len: survey.len,
        storage: Storage::Table(table),
        labels: has_labels.then(|| Labels::new(labels)),
        notes,
    })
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

    pub fn names(&self) -> Vec<String> {
        Vec::from_iter((0..self.header.width).map(|column| self.name(column)))
    }

    pub fn note_on_skipping(&self, column: usize, contents: &str) -> String {
        let name = self.name(column);
        format!("column {name:?} holds {contents}, so it is not fitted on")
    }

    pub fn feature_called(&self, heading: Option<&str>) -> Option<usize> {
        (self.features.iter().copied()).find(|&column| same_heading(self.heading(column), heading))
    }

    /// Reads the columns that may tell the rows apart: those with the heading of one of `others`,
    /// and those that are not measurements.
    pub fn id_columns(&self, others: &[Column]) -> Result<Vec<Column>> {
        let mut rows = Rows::open(&self.path, self.layout)?
            .skip(self.header.rows)
            .peekable();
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
            .filter(|column| {
                is_shared(column) || self.features.binary_search(&column.position).is_err()
            })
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
    pub fn read(&self, open: &mut Option<Rows>, wanted: &[(usize, usize)]) -> Result<Vec<Row>> {
        let mut found = vec![Row::default(); wanted.len()];
        for repeats in wanted.chunk_by(|a, b| a.0 == b.0) {
            let position = self.header.rows + repeats[0].0;
            let rows = match open.take() {
                Some(rows) if rows.position <= position => open.insert(rows),
                _ => open.insert(Rows::open(&self.path, self.layout)?),
            };
            let row = rows.nth(position - rows.position);
            let row = row.ok_or_else(|| self.has_shrunk())??;
            for &(_, slot) in &repeats[1..] {
                found[slot] = row.clone();
            }
            found[repeats[0].1] = row;
        }
        Ok(found)
    }

    /// Reads the finite numbers in `columns` of a row.
    pub fn parse(&self, row: &Row, columns: &[usize], out: &mut [f64]) -> Result<(), Fault> {
        let expected = self.header.width;
        if row.cells.len() < expected || row.width() > expected {
            return Err(Fault::RowLength {
                found: row.width(),
                expected,
            });
        }
        for (&column, out) in columns.iter().zip(out) {
            let text = row.cell(column);
            *out = match self.decimal_mark.parse(text) {
                Some(value) if value.is_finite() => value,
                Some(value) => {
                    return Err(Fault::NotFinite {
                        at: format!("column {:?}", self.name(column)),
                        value,
                    });
                }
                None => return Err(self.bad_cell(row, column)),
            };
        }
        Ok(())
    }

    /// Refuses a cell such as `1.005` that is likely to mean 1005, though the file does not show it.
    /// The `usual` values of the `columns` tell. Without them, semicolons do: spreadsheets use those
    /// where the point separates thousands.
    pub fn refuse_thousands(
        &self,
        row: &Row,
        columns: &[usize],
        usual: Option<&[f64]>,
    ) -> Result<(), Fault> {
        if !self.mark_is_assumed {
            return Ok(());
        }
        for (at, &column) in columns.iter().enumerate() {
            let text = row.cell(column);
            let is_likely = match (usual, cell::number(text)) {
                (Some(usual), Some(value)) => {
                    (1000.0 * value - usual[at]).abs() < (value - usual[at]).abs()
                }
                _ => self.layout.separator == b';',
            };
            if is_likely && cell::may_be_thousands(text, '.') {
                return Err(self.bad_cell(row, column));
            }
        }
        Ok(())
    }

    fn bad_cell(&self, row: &Row, column: usize) -> Fault {
        let text = row.cell(column);
        Fault::Cell {
            column: self.name(column),
            text: text.chars().take(60).collect(),
            rule: cell::broken_rule(text),
        }
    }
}
