//! Named columns in memory.

use std::fmt::Write;
use std::iter;
use std::sync::Arc;

use csv::StringRecord;

use super::sheet::{Row, Rows, Sheet};
use crate::{Cells, Result};

/// There are as many names as columns, and those have one length.
pub(crate) struct InMemory {
    pub names: Vec<String>,
    pub columns: Arc<[Cells]>,
}

impl Sheet for InMemory {
    fn rows(&self) -> Result<Rows> {
        let header = Row {
            line: 0,
            cells: self.names.iter().collect(),
        };
        let (columns, mut text) = (self.columns.clone(), String::new());
        let rows = (0..columns.first().map_or(0, Cells::len)).map(move |row| {
            let mut cells = StringRecord::with_capacity(20 * columns.len(), columns.len());
            for column in columns.iter() {
                text.clear();
                write!(text, "{}", column.get(row)).expect("a string takes any text");
                cells.push_field(&text);
            }
            let line = row as u64 + 1;
            Row { line, cells }
        });
        Ok(Box::new(iter::once(header).chain(rows).map(Ok)))
    }

    fn has_schema(&self) -> bool {
        true
    }

    fn holds_text(&self, column: usize) -> bool {
        matches!(self.columns[column], Cells::Text(_))
    }
}
