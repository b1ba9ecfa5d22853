//! A table whose lines come one at a time, so that none can be looked at twice.

use std::collections::HashMap;
use std::sync::Arc;

use super::cell::DecimalMark;
use super::header::Header;
use super::sheet::{Sheet, trim};
use super::{Row, Table, Value, same_heading};
use crate::{ColumnKind, ColumnUse, Fault};

/// In the order in which they are tried, since the comma is also a decimal mark.
const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];

/// How the lines are laid out, as far as they have shown it.
#[derive(Debug)]
pub(crate) struct LiveText {
    /// The columns that the model takes, if they have names, and their number.
    wanted: Vec<String>,
    width: usize,
    /// All those of the fitted table.
    fitted: Vec<ColumnUse>,
    separator: Option<char>,
    /// The columns, from a header or else from the fitted table.
    names: Option<Vec<String>>,
    /// The first that a cell proves.
    decimal_mark: Option<DecimalMark>,
}

impl LiveText {
    pub fn new(wanted: &[String], width: usize, fitted: &[ColumnUse]) -> Self {
        Self {
            wanted: wanted.to_vec(),
            width,
            fitted: fitted.to_vec(),
            separator: None,
            names: None,
            decimal_mark: None,
        }
    }

    /// The cells of a `line` of separated values, or of a JSON object.
    pub fn split(&mut self, line: &str) -> Row {
        if line.starts_with('{') {
            return self
                .read_object(line)
                .unwrap_or_else(|reason| Row::faulty(Fault::Line { reason }));
        }
        if self.names.is_none() {
            let found = SEPARATORS
                .into_iter()
                .find(|&separator| line.contains(separator));
            self.separator = found.or((self.width > 1).then_some(' '));
        }
        let (mut row, separator) = (
            Row::with_capacity(0, self.width, line.len()),
            self.separator.unwrap_or('\n'),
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
    fn read_object(&mut self, line: &str) -> Result<Row, String> {
        let object: HashMap<String, serde_json::Value> =
            serde_json::from_str(line).map_err(|error| format!("it is no JSON object: {error}"))?;
        let names = self.names.get_or_insert_with(|| {
            self.fitted
                .iter()
                .map(|column| column.name.clone())
                .collect()
        });
        self.decimal_mark = Some(DecimalMark::Point);
        let mut row = Row::with_capacity(0, names.len(), line.len());
        for name in names.iter() {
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

    /// The first header may lack a column, which is then an error. A later one comes with a new file.
    pub fn is_header(&self, row: &Row) -> bool {
        if let Some(names) = &self.names {
            let holds = |name: &String| row.texts().any(|cell| cell.eq_ignore_ascii_case(name));
            return row.texts().eq(names.iter().map(String::as_str))
                || (!self.wanted.is_empty() && self.wanted.iter().all(holds));
        }
        let holds = |name: &String| {
            row.texts()
                .any(|cell| same_heading(Some(&cell), Some(name)))
        };
        if self.wanted.is_empty() {
            return !row.has_number()
                && row.len() >= self.width
                && self
                    .fitted
                    .iter()
                    .all(|column| column.kind != ColumnKind::Category);
        }
        self.wanted.iter().all(holds)
            || (!row.has_number() && self.separator != Some(' ') && self.wanted.iter().any(holds))
    }

    pub fn set_header(&mut self, row: &Row) {
        self.names = Some(row.texts().map(String::from).collect());
    }

    /// Learns what it can from a `row` that is no header. Gives `None` for a title or an empty row.
    pub fn accept(&mut self, row: Row) -> Option<Row> {
        if row.fault.is_some() {
            return Some(row);
        }
        if self.names.is_none() {
            let all: Vec<String> = self
                .fitted
                .iter()
                .map(|column| column.name.clone())
                .collect();
            let numbered = (1..=self.width)
                .map(|number| format!("#{number}"))
                .collect();
            self.names = [all, self.wanted.clone(), numbered]
                .into_iter()
                .find(|names| names.len() == row.len());
        }
        let is_title = || {
            row.width() == 1
                || (self.separator == Some(' ')
                    && row.texts().any(|cell| cell.contains(char::is_alphabetic)))
        };
        if row.width() == 0 || (self.names.is_none() && is_title()) {
            return None;
        }
        if self.names.is_none() {
            let reason = format!(
                "it has {} cells, and there was no header; send the header first, or rows as in the fitted table",
                row.len()
            );
            return Some(Row::faulty(Fault::Line { reason }));
        }
        self.decimal_mark = self.decimal_mark.or_else(|| match self.separator {
            Some(',') => Some(DecimalMark::Point),
            _ => row.texts().find_map(|cell| DecimalMark::shown_by(&cell)),
        });
        Some(row)
    }

    /// The `rows`, of which the first has this id.
    pub fn table(&self, origin: &str, rows: Vec<Row>, first_id: usize) -> Table {
        let mut names = self.names.clone().unwrap_or_else(|| self.wanted.clone());
        if self.names.is_none() {
            names.resize(self.width, String::new());
        }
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
