//! Named columns in memory.

use std::iter;
use std::sync::Arc;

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
            fault: None,
            cells: self.names.iter().collect(),
        };
        let columns = self.columns.clone();
        let rows = (0..columns.first().map_or(0, Cells::len)).map(move |row| {
            let cells = Vec::from_iter(columns.iter().map(|column| column.get(row)));
            Row::of_cells(row as u64 + 1, &cells)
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
