//! One pass over a table's data, to learn what its columns hold.

use std::path::Path;

use super::Row;
use super::cell::DecimalMark;
use super::contents::{Contents, Marks};
use super::header::Header;
use super::sheet::Sheet;
use crate::{ColumnKind, Error, Result};

#[derive(Default)]
pub(super) struct Survey {
    pub len: usize,
    pub longest_row_bytes: usize,
    pub columns: Vec<Contents>,
    /// The last row so far.
    pub last: Row,
}

impl Survey {
    pub fn new(sheet: &Sheet, header: &Header) -> Self {
        let contents = |column| {
            Contents::new(
                sheet.holds_text.get(column) != Some(&true),
                header.heading(column),
            )
        };
        Self {
            columns: (0..header.width).map(contents).collect(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, row: &Row) {
        for (column, contents) in self.columns.iter_mut().enumerate().take(row.len()) {
            contents.add(self.len, row.value(column));
        }
        self.longest_row_bytes = self.longest_row_bytes.max(row.bytes());
        self.len += 1;
    }

    /// `name` is `None` without a header.
    pub fn kind(&self, column: usize, name: Option<&str>) -> ColumnKind {
        let contents = &self.columns[column];
        match name {
            _ if contents.filled == 0 && self.len > 0 => ColumnKind::Empty,
            Some("") if column == 0 => match contents.plain_kind() {
                ColumnKind::Time => ColumnKind::Time,
                _ => ColumnKind::Identifier,
            },
            // A model needs two values.
            Some(name) => contents.kind(name, self.columns.len() > 2),
            None => contents.unnamed_kind(),
        }
    }

    /// The decimal mark of the columns of numbers, and whether it is only assumed: they have cells
    /// such as `1.005`, and none that settles what the point is for.
    pub fn decimal_mark(&self, kinds: &[ColumnKind]) -> (DecimalMark, bool) {
        let any = |test: fn(Marks) -> bool| {
            self.columns.iter().zip(kinds).any(|(contents, kind)| {
                matches!(kind, ColumnKind::Number | ColumnKind::Counter) && test(contents.marks)
            })
        };
        // In a column that goes from 990 to 1.005, the point separates thousands.
        let jumps = |marks: Marks| {
            (marks.least_doubtful).is_some_and(|least| marks.greatest_whole >= 10.0 * least)
        };
        if any(|marks| marks.points) {
            (DecimalMark::Point, false)
        } else if any(|marks| marks.commas) {
            (DecimalMark::Comma, false)
        } else if any(jumps) {
            (DecimalMark::Unknown, false)
        } else {
            let is_assumed = any(|marks| marks.least_doubtful.is_some());
            (DecimalMark::Point, is_assumed)
        }
    }

    fn ends_with_means(&self) -> bool {
        let votes: Vec<bool> = self
            .columns
            .iter()
            .filter_map(|column| column.trend.ends_at_its_mean())
            .collect();
        self.len > 2 && 2 * votes.iter().filter(|&&is_mean| is_mean).count() > votes.len()
    }

    /// As [`refuse_totals`], but "average" may be a category, unless its row holds the means.
    pub fn refuse_totals(&self, path: &Path) -> Result<()> {
        let mut cells = self.last.texts().zip(&self.columns);
        match cells.find(|(text, _)| !text.is_empty()) {
            Some((text, column)) if column.repeats(&text) => Ok(()),
            Some((text, _))
                if ["mean", "average"].contains(&&*text.to_lowercase())
                    && !self.ends_with_means() =>
            {
                Ok(())
            }
            _ => refuse_totals(path, &self.last),
        }
    }
}

/// Refuses a last row that is not a sample.
pub(super) fn refuse_totals(path: &Path, last: &Row) -> Result<()> {
    let first = last.filled().next().unwrap_or_default();
    let first = first.trim_end_matches(':').to_lowercase();
    if ["total", "totals", "grand total", "sum", "mean", "average"].contains(&first.as_str()) {
        let fault = format!("is a {first:?} row, not a sample; remove it");
        return Err(Error::at_line(path, last.line, &fault));
    }
    Ok(())
}
