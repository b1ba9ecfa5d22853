//! Tables that are computed from other samples as they are read.

use crate::element::Number;
use crate::formats::source::{Source, Storage};
use crate::formats::table::{self, Row};
use crate::{Batch, ColumnUse, Dataset, Fault};

impl Dataset {
    /// Whether [`Self::derive`] gave it.
    pub fn is_derived(&self) -> bool {
        matches!(&self.source.storage, Storage::Table(table) if table.is_derived)
    }

    /// All samples of its file or array, whichever are selected, without labels or groups.
    pub fn unselected(&self) -> Self {
        let mut all = self.clone();
        (all.selection, all.labels, all.groups) = (None, None, None);
        all
    }

    /// A table of `columns`, with the same selection, ids and labels. Each pass over it calls `start`,
    /// and has the result compute a row from each [unselected](Self::unselected) sample in turn.
    /// A fault fails that sample alone.
    pub fn derive<F>(
        &self,
        columns: Vec<ColumnUse>,
        start: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: FnMut(&Batch, usize) -> Result<Row, Fault> + Send + 'static,
    {
        let all = self.unselected();
        let rows = move || -> table::Rows {
            let mut row_of = start();
            Box::new(all.map_samples(256, move |batch, index| {
                let (mut row, fault) = match row_of(batch, index) {
                    Ok(row) => (row, None),
                    Err(fault) => (Row::default(), Some(fault.into())),
                };
                (row.line, row.fault) = (batch.line(index).unwrap_or(0), fault);
                row
            }))
        };
        let mut derived = self.clone();
        let storage = Storage::Table(table::derived(&self.source, &columns, rows));
        derived.source = Source::new(self.origin(), self.source.len, storage).into();
        (derived.columns, derived.held) = (columns.into(), Default::default());
        derived
    }

    /// Whether it is an array of `u8`.
    pub fn holds_bytes(&self) -> bool {
        matches!(self.source.storage, Storage::Array { number, .. } if number == Number::U8)
    }
}
