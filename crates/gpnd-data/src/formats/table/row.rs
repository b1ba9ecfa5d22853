//! One row of a table, with each cell in the type that its source gave it.

use std::borrow::Cow;
use std::ops::Range;

use chrono::NaiveDateTime;

use super::cell;
use crate::{Cell, Fault};

/// How a number is written when its cell is shown.
pub(crate) type Notation = fn(f64) -> String;

/// The content of a cell.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    /// Trimmed. It may spell a number, a time or a missing value.
    Text(&'a str),
    /// NaN is a missing value.
    Number(f64, Notation),
    /// In UTC.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    Timestamp(NaiveDateTime),
}

impl<'a> Value<'a> {
    pub const EMPTY: Self = Self::Text("");

    pub fn number(value: f64) -> Self {
        Self::Number(value, |value| Cell::Number(value).to_string())
    }

    /// As a CSV file would have it.
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Number(value, notation) => notation(value).into(),
            Self::Timestamp(time) => time.to_string().into(),
        }
    }

    pub fn is_empty(self) -> bool {
        matches!(self, Self::Text(""))
    }

    pub fn is_missing(self) -> bool {
        match self {
            Self::Text(text) => cell::is_missing(text),
            Self::Number(value, _) => value.is_nan(),
            Self::Timestamp(_) => false,
        }
    }
}

impl<'a> From<Cell<'a>> for Value<'a> {
    fn from(cell: Cell<'a>) -> Self {
        match cell {
            Cell::Number(value) if !value.is_nan() => Self::number(value),
            Cell::Text(text) => Self::Text(text),
            _ => Self::EMPTY,
        }
    }
}

#[derive(Clone)]
enum Stored {
    /// A part of the row's text.
    Text(Range<usize>),
    Typed(Value<'static>),
}

/// The cells of one row of a table, for [`Dataset::derive`](crate::Dataset::derive).
#[derive(Clone, Default)]
pub struct Row {
    /// The line on which it ends, from one. With a schema, the names are line zero.
    pub(crate) line: u64,
    /// Why a computed or streamed row has no cells.
    pub(crate) fault: Option<Box<Fault>>,
    /// The rows of only separators that were passed over just before it.
    pub(crate) empty_rows_before: u32,
    cells: Vec<Stored>,
    /// The text cells one after the other, so that they share an allocation.
    text: String,
}

impl Row {
    pub(crate) fn with_capacity(line: u64, cells: usize, text_bytes: usize) -> Self {
        Self {
            line,
            fault: None,
            empty_rows_before: 0,
            cells: Vec::with_capacity(cells),
            text: String::with_capacity(text_bytes),
        }
    }

    /// With room for so many `cells`, which are [parts](Self::push_part) of this `text`.
    pub(crate) fn with_text(line: u64, cells: usize, text: &str) -> Self {
        Self {
            text: text.into(),
            ..Self::with_capacity(line, cells, 0)
        }
    }

    /// Adds a cell that is a slice of the `text` that the row was made [with](Self::with_text).
    pub(crate) fn push_part(&mut self, text: &str, part: &str) {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        self.cells.push(Stored::Text(start..start + part.len()));
    }

    /// One that has no cells, for this reason.
    pub(crate) fn faulty(fault: Fault) -> Self {
        Self {
            fault: Some(fault.into()),
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, value: Value) {
        self.cells.push(match value {
            Value::Text(text) => {
                self.text.push_str(text);
                Stored::Text(self.text.len() - text.len()..self.text.len())
            }
            Value::Number(value, notation) => Stored::Typed(Value::Number(value, notation)),
            Value::Timestamp(time) => Stored::Typed(Value::Timestamp(time)),
        });
    }

    /// The number of cells, filled or not.
    pub(crate) fn len(&self) -> usize {
        self.cells.len()
    }

    /// The number of cells up to the last that is filled.
    pub(crate) fn width(&self) -> usize {
        let last = (0..self.len()).rfind(|&column| !self.value(column).is_empty());
        last.map_or(0, |column| column + 1)
    }

    /// A cell beyond the row's end is empty.
    #[inline]
    pub(crate) fn value(&self, column: usize) -> Value<'_> {
        match self.cells.get(column) {
            Some(Stored::Text(span)) => Value::Text(&self.text[span.clone()]),
            Some(Stored::Typed(value)) => *value,
            None => Value::EMPTY,
        }
    }

    pub(crate) fn text(&self, column: usize) -> Cow<'_, str> {
        self.value(column).text()
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        (0..self.len()).map(|column| self.text(column))
    }

    pub(crate) fn filled(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.texts().filter(|text| !text.is_empty())
    }

    pub(crate) fn has_number(&self) -> bool {
        (0..self.len()).any(|column| cell::number(self.value(column)).is_some())
    }

    /// How many lines of a text file its cells fill.
    pub(crate) fn line_count(&self) -> usize {
        self.texts().collect::<String>().lines().count()
    }

    /// The bytes in its longest cell.
    pub(crate) fn longest_cell(&self) -> usize {
        let lengths = self.cells.iter().map(|cell| {
            if let Stored::Text(span) = cell {
                span.len()
            } else {
                0
            }
        });
        lengths.max().unwrap_or(0)
    }

    /// The memory that its cells take.
    pub(crate) fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.cells[..])
    }
}

impl<'a> FromIterator<Cell<'a>> for Row {
    fn from_iter<I: IntoIterator<Item = Cell<'a>>>(cells: I) -> Self {
        let cells = cells.into_iter();
        let mut row = Self::with_capacity(0, cells.size_hint().0, 0);
        cells.for_each(|cell| row.push(cell.into()));
        row
    }
}
