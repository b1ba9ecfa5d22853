//! Finds a table's header.

use std::path::Path;

use super::Row;
use super::cell::{is_missing, is_number, is_quantity};
use super::headings::{is_id_name, is_label_name};
use super::numeric_header::{RowKind, Signs};
use super::sheet::{Sheet, commonest};
use crate::{Error, Fault, Result};

pub(super) struct Header {
    /// The column names, unless the data starts at once.
    pub names: Option<Vec<String>>,
    /// The rows before the data: titles, then the names.
    pub rows: usize,
    pub width: usize,
}

impl Header {
    pub fn of(path: &Path, sheet: &Sheet) -> Result<Self> {
        if !sheet.has_schema {
            return Self::find(path, &sheet.first_rows()?);
        }
        let first = sheet.rows()?.next().transpose()?.unwrap_or_default();
        Ok(Self {
            names: Some(first.texts().map(String::from).collect()),
            rows: 1,
            width: first.len(),
        })
    }

    pub fn heading(&self, column: usize) -> Option<&str> {
        self.names.as_ref().map(|names| names[column].as_str())
    }

    /// A column's name, or else its position from one.
    pub fn name(&self, column: usize) -> String {
        let name = self.heading(column).filter(|name| !name.is_empty());
        name.map_or_else(|| format!("#{}", column + 1), String::from)
    }

    pub fn check_length(&self, row: &Row) -> Result<(), Fault> {
        let (found, expected) = (row.width(), self.width);
        if row.len() < expected || found > expected {
            return Err(Fault::RowLength { found, expected });
        }
        Ok(())
    }

    fn find(path: &Path, rows: &[Row]) -> Result<Self> {
        let refuse = |row: &Row, reason: &str| Err(Error::at_line(path, row.line, reason));
        // The later rows are the least likely to be titles.
        let body = &rows[rows.len() / 2..];
        let width = commonest(body.iter().map(Row::width));
        let titles = rows.iter().take_while(|row| is_title(row, width)).count();
        let Some(first) = rows.get(titles) else {
            return Ok(Self {
                names: None,
                rows: titles,
                width,
            });
        };
        let below = &rows[titles + 1..];

        let holds_numbers = |&column: &usize| {
            let cells = || body.iter().map(|row| row.text(column));
            let quantities = cells().filter(|cell| is_quantity(cell)).count();
            quantities > 0 && 2 * quantities >= cells().filter(|cell| !is_missing(cell)).count()
        };
        let numeric: Vec<_> = (0..width).filter(holds_numbers).collect();
        let words_in = |row: &Row| numeric.iter().filter(|&&at| is_word(&row.text(at))).count();
        let names_a_role = |column: usize| {
            let name = first.text(column);
            (is_label_name(&name) || is_id_name(&name))
                && below.iter().all(|row| row.text(column) != name)
        };
        let kind = Signs::of(first, below, &numeric).kind();
        let is_header = numeric.is_empty()
            || kind == RowKind::Names
            || 2 * words_in(first) > numeric.len()
            || (0..first.len()).any(names_a_role)
            || numbers_the_columns(first, below);

        if !is_header {
            if words_in(first) > 0 {
                let reason = "mixes words and numbers, so it is neither a header nor data; name every column";
                return refuse(first, reason);
            }
            if kind == RowKind::Unclear {
                let reason = "may be a header of numbers or a sample; start each name with a letter, or add a header above the sample";
                return refuse(first, reason);
            }
            if let Some(title) = rows[..titles].iter().rfind(|row| !is_comment(row)) {
                let reason = format!(
                    "fills {} of {width} columns and no header follows it; remove it or name every column",
                    title.width()
                );
                return refuse(title, &reason);
            }
            return Ok(Self {
                names: None,
                rows: titles,
                width: commonest(body.iter().map(Row::len)),
            });
        }
        let is_second_header = |(second, below): &(&Row, &[Row])| {
            let signs = Signs::of(second, below, &numeric);
            let only_words = words_in(second) > 0
                && !numeric
                    .iter()
                    .any(|&column| is_number(&second.text(column)));
            let only_dashes = second
                .filled()
                .all(|cell| ["-", "--", "–", "—"].contains(&&*cell));
            ((only_words || only_dashes) && numeric.len() > 1) || signs.is_surely_a_header()
        };
        if let Some((second, _)) = below.split_first().filter(is_second_header) {
            let reason = format!(
                "looks like a second header, below line {}; keep one row of column names",
                first.line
            );
            return refuse(second, &reason);
        }
        // NumPy writes its header as a comment.
        let names = first.texts().take(first.width());
        let names = names.map(|name| name.strip_prefix("# ").unwrap_or(&name).into());
        Ok(Self {
            names: Some(names.collect()),
            rows: titles + 1,
            width: first.width(),
        })
    }
}

/// Whether a cell could be a column's name, such as `flow` or `400nm`.
fn is_word(cell: &str) -> bool {
    !is_number(cell)
        && !is_missing(cell)
        && (cell.contains(char::is_alphabetic) || !is_quantity(cell))
}

fn is_comment(row: &Row) -> bool {
    row.text(0).starts_with('#') || row.text(0).starts_with("sep=")
}

fn is_title(row: &Row, width: usize) -> bool {
    let filled = row.filled().count();
    row.width() < width
        && (filled <= 2 || 2 * filled <= width)
        && !row.filled().next().is_some_and(|cell| is_quantity(&cell))
}

/// pandas names the columns of a bare array 0, 1, 2 and so on.
fn numbers_the_columns(row: &Row, below: &[Row]) -> bool {
    let has_index = row.text(0).is_empty();
    let names = row.texts().take(row.width()).skip(has_index.into());
    let counts = names
        .enumerate()
        .all(|(column, name)| name == column.to_string());
    let unlike_the_data = || {
        below
            .iter()
            .all(|row| row.filled().any(|cell| cell.contains(['.', ','])))
    };
    counts && row.width() > 1 && (has_index || row.width() > 4 || unlike_the_data())
}
