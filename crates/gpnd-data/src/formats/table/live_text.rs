//! A table whose lines come one at a time, so that none can be looked at twice.

use std::collections::HashMap;
use std::sync::Arc;

use super::cell::{DecimalMark, is_missing, is_number, is_status_word};
use super::header::Header;
use super::sheet::{Sheet, trim};
use super::{Row, Table, Value, same_heading};
use crate::{ColumnKind, ColumnUse, Fault};

/// In the order in which they are tried, since the comma is also a decimal mark.
const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];

/// How the lines are laid out. Only a header changes that, so one odd line cannot spoil those after it.
#[derive(Debug)]
pub(crate) struct LiveText {
    /// The names of the columns that the model takes, if they have any.
    wanted: Vec<String>,
    /// All columns of the fitted table, and the positions of the model's own among them.
    fitted: Vec<ColumnUse>,
    taken: Vec<usize>,
    /// Those of the last header, or else of the fitted table.
    names: Vec<String>,
    /// That of the last header.
    header_separator: Option<char>,
    /// That of the last line.
    separator: char,
    /// The first that a cell proves.
    decimal_mark: Option<DecimalMark>,
    has_samples: bool,
}

impl LiveText {
    /// For a model that takes so many columns.
    pub fn new(wanted: &[String], width: usize, fitted: &[ColumnUse]) -> Self {
        let mut fitted = fitted.to_vec();
        let positions: HashMap<_, _> = fitted
            .iter()
            .zip(0..)
            .map(|(column, at)| (&column.name, at))
            .collect();
        let mut taken: Vec<usize> = match wanted {
            [] => (0..fitted.len())
                .filter(|&at| fitted[at].kind.is_fitted())
                .collect(),
            _ => wanted
                .iter()
                .filter_map(|name| positions.get(name).copied())
                .collect(),
        };
        // An array, or an old model, has no account of its columns.
        if taken.len() != width {
            let name = |at: usize| wanted.get(at).cloned().unwrap_or(format!("#{}", at + 1));
            fitted = (0..width)
                .map(|at| ColumnUse::new(name(at), ColumnKind::Number))
                .collect();
            taken = (0..width).collect();
        }
        let names = fitted.iter().map(|column| column.name.clone()).collect();
        Self {
            wanted: wanted.to_vec(),
            fitted,
            taken,
            names,
            header_separator: None,
            separator: ',',
            decimal_mark: None,
            has_samples: false,
        }
    }

    /// The cells of a `line` of separated values, or of a JSON object.
    pub fn split(&mut self, line: &str) -> Row {
        if line.trim_start().starts_with('{') {
            self.separator = ',';
            return self
                .read_object(line)
                .unwrap_or_else(|reason| Row::faulty(Fault::Line { reason }));
        }
        let found = self
            .header_separator
            .into_iter()
            .chain(SEPARATORS)
            .find(|&separator| line.contains(separator));
        let is_one_cell = self.names.len() == 1 && self.header_separator.is_some();
        self.separator = if is_one_cell {
            '\n'
        } else {
            found.unwrap_or(' ')
        };
        let (mut row, separator) = (
            Row::with_capacity(0, self.names.len(), line.len()),
            self.separator,
        );
        let mut push = |cell: &str| {
            if separator != ' ' || !cell.is_empty() {
                row.push(Value::Text(trim(cell)));
            }
        };
        if line.contains('"') {
            let mut reader = csv::ReaderBuilder::new()
                .delimiter(separator as u8)
                .has_headers(false)
                .from_reader(line.as_bytes());
            reader
                .records()
                .flatten()
                .for_each(|record| record.iter().for_each(&mut push));
        } else {
            line.split(separator).for_each(push);
        }
        row
    }

    /// A key that the object lacks is a missing value.
    fn read_object(&self, line: &str) -> Result<Row, String> {
        let object: HashMap<String, serde_json::Value> =
            serde_json::from_str(line).map_err(|error| format!("it is no JSON object: {error}"))?;
        let names = &self.names;
        let mut row = Row::with_capacity(0, names.len(), line.len());
        for name in names {
            let similar = || {
                object
                    .iter()
                    .filter(|(key, _)| same_heading(Some(key), Some(name)))
                    .min_by_key(|(key, _)| *key)
                    .map(|(_, value)| value)
            };
            match object.get(name).or_else(similar) {
                None | Some(serde_json::Value::Null) => row.push(Value::EMPTY),
                Some(serde_json::Value::String(text)) => row.push(Value::Text(trim(text))),
                Some(other) => row.push(Value::Text(&other.to_string())),
            }
        }
        if row.width() == 0 {
            return Err("it has a value for none of the model's columns".into());
        }
        Ok(row)
    }

    /// A header may lack a column, which is then an error.
    pub fn is_header(&self, row: &Row) -> bool {
        if self.wanted.is_empty() {
            return self.takes_only_numbers()
                && row.len() >= self.taken.len()
                && !row.has_number()
                && !self.has_samples
                && !row.texts().any(|cell| is_missing(&cell));
        }
        // Names may be numbers, such as wavelengths.
        if row.has_number() {
            return self
                .wanted
                .iter()
                .all(|name| row.texts().any(|cell| cell.eq_ignore_ascii_case(name)));
        }
        let holds = |name: &String| {
            row.texts()
                .any(|cell| same_heading(Some(&cell), Some(name)))
        };
        if self.separator == ' ' || row.width() == 1 {
            self.wanted.iter().all(holds)
        } else {
            self.wanted.iter().any(holds)
        }
    }

    fn takes_only_numbers(&self) -> bool {
        self.fitted
            .iter()
            .all(|column| column.kind != ColumnKind::Category)
    }

    /// For the last line.
    pub fn set_header(&mut self, row: &Row) {
        self.names = row.texts().map(String::from).collect();
        self.header_separator = Some(self.separator);
    }

    /// Words above the table, where the model takes numbers.
    fn is_title(&self, row: &Row) -> bool {
        let words = || {
            row.texts()
                .filter(|cell| is_status_word(cell) && !is_missing(cell) && !is_number(cell))
                .count()
        };
        !self.has_samples
            && self.header_separator.is_none()
            && self
                .fitted
                .iter()
                .any(|column| column.kind == ColumnKind::Number)
            && (row.width() == 1 || self.separator == ' ')
            && words() > row.texts().filter(|cell| is_number(cell)).count()
    }

    /// The `row` of the last line, which is no header, with a cell for each column. Gives `None` for a title or an empty row.
    pub fn accept(&mut self, row: Row) -> Option<Row> {
        if row.fault.is_some() {
            return Some(row);
        }
        if row.width() == 0 || self.is_title(&row) {
            return None;
        }
        self.has_samples = true;
        if row.len() > 1
            && self
                .header_separator
                .is_some_and(|own| own != self.separator)
        {
            return Some(Row::faulty(Fault::Line {
                reason: "it lacks the header's separator".into(),
            }));
        }
        let is_narrow = self.header_separator.is_none()
            && row.len() == self.taken.len()
            && row.len() != self.names.len();
        if is_narrow || row.len() == self.names.len() {
            self.decimal_mark = self.decimal_mark.or_else(|| match self.separator {
                ',' => Some(DecimalMark::Point),
                _ => row.texts().find_map(|cell| DecimalMark::shown_by(&cell)),
            });
        }
        if !is_narrow {
            return Some(row);
        }
        let mut cells = vec![Value::EMPTY; self.names.len()];
        self.taken
            .iter()
            .enumerate()
            .for_each(|(column, &at)| cells[at] = row.value(column));
        let mut wide = Row::with_capacity(0, cells.len(), 0);
        cells.into_iter().for_each(|cell| wide.push(cell));
        Some(wide)
    }

    /// The `rows`, of which the first has this id.
    pub fn table(&self, origin: &str, rows: Vec<Row>, first_id: usize) -> Table {
        let names = self.names.clone();
        let kinds: HashMap<_, _> = self
            .fitted
            .iter()
            .map(|column| (&column.name, column.kind))
            .collect();
        let kinds: Vec<_> = names
            .iter()
            .map(|name| kinds.get(name).copied().unwrap_or(ColumnKind::Number))
            .collect();
        let (len, row_bytes) = (
            rows.len(),
            rows.iter().map(Row::bytes).max().unwrap_or(0) + 128,
        );
        let rows: Arc<[Row]> = rows.into();
        let sheet = Sheet::new(move || {
            let rows = rows.clone();
            Ok(Box::new((0..len).map(move |at| Ok(rows[at].clone()))))
        });
        Table {
            path: origin.into(),
            sheet,
            has_lines: true,
            is_derived: false,
            decimal_mark: self.decimal_mark.unwrap_or(DecimalMark::Point),
            mark_is_assumed: self.decimal_mark.is_none(),
            header: Header {
                width: names.len(),
                names: (!self.wanted.is_empty()).then_some(names),
                rows: 0,
            },
            len,
            first_id,
            plain_kinds: kinds.clone(),
            kinds,
            row_bytes,
        }
    }
}
