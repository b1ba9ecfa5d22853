//! The other columns of a table of labels, which may hold the samples' ids.

use std::collections::HashSet;
use std::path::PathBuf;

use csv::StringRecord;

/// How many columns of one table are considered as ids.
pub(crate) const MAX_ID_COLUMNS: usize = 8;

/// A table of labels, without the labels themselves.
#[derive(Debug)]
pub(crate) struct LabelTable {
    pub path: PathBuf,
    /// The heading of the labels' column.
    pub heading: Option<String>,
    /// The other columns, the likeliest ids first.
    pub columns: Vec<Column>,
}

/// What a column holds, from the best id to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Id,
    Time,
    Text,
    /// The rows' own numbers, as pandas adds them.
    Counter,
    Number,
}

#[derive(Debug)]
pub(crate) struct Column {
    /// From zero.
    pub position: usize,
    /// `None` in a table without a header.
    pub heading: Option<String>,
    pub role: Role,
    pub cells: StringRecord,
}

impl Column {
    /// What messages call it.
    pub fn name(&self) -> String {
        match self.heading.as_deref() {
            None | Some("") => format!("#{}", self.position + 1),
            Some(heading) => format!("{heading:?}"),
        }
    }

    /// Whether it is meant to name the rows. A `machine_id` with three values is not, nor are remarks.
    pub fn names_rows(&self) -> bool {
        let is_code = |cell: &str| cell.contains(char::is_numeric) && !cell.contains(' ');
        (self.role == Role::Id || self.cells.iter().all(is_code)) && self.could_name_rows()
    }

    pub fn could_name_rows(&self) -> bool {
        let distinct = || HashSet::<&str>::from_iter(&self.cells).len();
        matches!(self.role, Role::Id | Role::Text) && 2 * distinct() > self.cells.len()
    }

    pub fn whole_numbers(&self) -> Option<Vec<usize>> {
        let number = |cell: &str| cell.strip_suffix(".0").unwrap_or(cell).parse().ok();
        self.cells.iter().map(number).collect()
    }

    pub fn counts_up(&self) -> bool {
        self.whole_numbers()
            .is_some_and(|numbers| numbers.is_sorted_by(|a, b| b.checked_sub(*a) == Some(1)))
    }
}
