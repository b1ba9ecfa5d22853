//! CSV and TSV files, as spreadsheets and scripts save them.

mod cell;
mod header;
mod label_file;
mod rows;
mod survey;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use self::cell::DecimalMark;
use self::header::{Header, is_label_name};
pub(super) use self::label_file::open_labels;
pub(crate) use self::rows::{Row, Rows};
use self::survey::Survey;
use crate::labels::fold;
use crate::source::{Source, Storage};
use crate::{Dataset, Error, Fault, Labels, Result};

pub(crate) struct Table {
    path: PathBuf,
    separator: u8,
    decimal_mark: DecimalMark,
    header: Header,
    /// The columns that hold measurements.
    pub features: Vec<usize>,
    /// An upper bound on the memory of one [`Row`].
    pub row_bytes: usize,
}

pub(super) fn open(path: &Path) -> Result<Dataset> {
    let (separator, first_rows) = rows::sniff(path)?;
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
    for row in Rows::open(path, separator)?.skip(header.rows) {
        let row = row?;
        labels.extend(
            label_columns
                .first()
                .map(|&column| row.cell(column).to_owned()),
        );
        survey.add(row);
    }
    survey.check_ending(path, separator)?;

    let mut table = Table {
        path: path.into(),
        separator,
        decimal_mark: survey.decimal_mark(),
        header,
        features: Vec::new(),
        row_bytes: survey.longest_row_bytes + 128,
    };
    let mut notes = Vec::new();
    for column in 0..table.header.width {
        match survey.reason_to_skip(
            column,
            table
                .header
                .names
                .as_ref()
                .map(|names| names[column].as_str()),
        ) {
            None => table.features.push(column),
            Some(_) if label_columns.contains(&column) => {}
            Some(contents) => notes.push(format!(
                "column {:?} holds {contents}, so it is not fitted on",
                table.name(column)
            )),
        }
    }
    let dataset = Dataset::new(Source {
        origin: path.display().to_string(),
        len: survey.len,
        storage: Storage::Table(table),
        notes,
    });
    match label_columns.first() {
        Some(&column) if !survey.is_blank(column) => dataset.with_labels(Labels::new(labels)),
        _ => Ok(dataset),
    }
}

impl Table {
    pub fn has_names(&self) -> bool {
        self.header.names.is_some()
    }

    /// A column's name, or else its position from one.
    pub fn name(&self, column: usize) -> String {
        let name = self
            .header
            .names
            .as_ref()
            .map(|names| &names[column])
            .filter(|name| !name.is_empty());
        name.cloned().unwrap_or_else(|| format!("#{}", column + 1))
    }

    /// The position of each named column.
    pub fn find_columns(&self, wanted: &[String]) -> Result<Vec<usize>> {
        let names: Vec<_> = (0..self.header.width)
            .map(|column| self.name(column))
            .collect();
        let mut by_folded_name = HashMap::<_, Vec<_>>::new();
        for (column, name) in names.iter().enumerate() {
            by_folded_name.entry(fold(name)).or_default().push(column);
        }
        let find = |name: &String| {
            let Some(similar) = by_folded_name.get(&fold(name)) else {
                let origin = self.path.display().to_string();
                return Err(Error::MissingColumn {
                    origin,
                    name: name.clone(),
                    found: names.clone(),
                });
            };
            // Letter case only counts where it tells columns apart, as with t and T.
            let exact: Vec<_> = similar
                .iter()
                .copied()
                .filter(|&column| names[column] == *name)
                .collect();
            match (&similar[..], &exact[..]) {
                (&[column], _) | (_, &[column]) => Ok(column),
                _ => Err(Error::format(
                    &self.path,
                    format!("more than one column is named {name:?}; rename one"),
                )),
            }
        };
        wanted.iter().map(find).collect()
    }

    /// Reads rows, going on from where `open` stands if it can. `wanted` holds each sample's row in
    /// the table and its slot in the result, sorted by row.
    pub fn read(&self, open: &mut Option<Rows>, wanted: &[(usize, usize)]) -> Result<Vec<Row>> {
        let mut found = vec![Row::default(); wanted.len()];
        for repeats in wanted.chunk_by(|a, b| a.0 == b.0) {
            let position = self.header.rows + repeats[0].0;
            let rows = match open.take() {
                Some(rows) if rows.position <= position => open.insert(rows),
                _ => open.insert(Rows::open(&self.path, self.separator)?),
            };
            let shrunk = || Error::format(&self.path, "the file has lost rows since it was opened");
            let row = rows.nth(position - rows.position).ok_or_else(shrunk)??;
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
                None => {
                    return Err(Fault::Cell {
                        column: self.name(column),
                        text: text.chars().take(60).collect(),
                        rule: cell::broken_rule(text),
                    });
                }
            };
        }
        Ok(())
    }
}
