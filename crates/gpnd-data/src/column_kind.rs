//! What is made of each column of a table.

use serde::{Deserialize, Serialize};

/// What a column holds. Only numbers and categories are fitted on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnKind {
    /// Measurements.
    Number,
    /// Values that come again, such as a machine's name.
    Category,
    /// Dates, clock times or timestamps.
    Time,
    /// Numbers that rise or fall steadily from row to row.
    Counter,
    /// Names of rows or lots, which later rows will not share.
    Identifier,
    /// Notes and comments.
    Remarks,
    /// Whether a row is normal, or its class.
    #[serde(rename = "answer")]
    Label,
    /// The [groups](crate::Dataset::with_groups) of the rows.
    Group,
    /// No value in any row.
    Empty,
    /// Left out by the user.
    Ignored,
}

impl ColumnKind {
    /// Whether a model takes such a column.
    pub fn is_fitted(self) -> bool {
        matches!(self, Self::Number | Self::Category)
    }

    /// What such columns hold, in a word or two.
    pub fn contents(self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::Category => "categories",
            Self::Time => "times",
            Self::Counter => "counters",
            Self::Identifier => "identifiers",
            Self::Remarks => "remarks",
            Self::Label => "labels",
            Self::Group => "groups",
            Self::Empty => "nothing",
            Self::Ignored => "ignored values",
        }
    }
}

/// A column, and what is made of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ColumnUse {
    /// Its heading, or else its position from one, such as `#3`.
    pub name: String,
    /// What it holds.
    pub kind: ColumnKind,
}

impl ColumnUse {
    /// A column called `name` that holds a `kind` of value.
    pub fn new(name: String, kind: ColumnKind) -> Self {
        Self { name, kind }
    }
}
