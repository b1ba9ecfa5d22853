//! What the model makes of one row.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How much is asked of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// The score and its terms.
    Score,
    /// Also the columns that are most to blame.
    Suspects,
    /// Also what was expected of every other column that is judged.
    Everything,
}

/// A row's score, and what it is made of.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The sum of the terms. It is below 1 for about 19 normal rows in 20.
    pub score: f64,
    /// Its parts.
    pub terms: Terms,
    /// Columns, the most to blame first, if they were asked for.
    pub suspects: Vec<Suspect>,
    /// Whether the row follows no other, and so is judged less keenly.
    pub is_after_gap: bool,
}

/// The parts of a score.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Terms {
    /// For departing from what the rows before predict.
    pub dynamics: f64,
    /// For a column's course that is unlike any normal one.
    pub shape: f64,
    /// For readings that do not normally come together.
    pub state: f64,
    /// For departing from what is usual at that time of day or week.
    pub season: f64,
    /// For a reading that has been the same, or missing, for too long.
    pub run: f64,
    /// For a machine or a category that was never seen, or a row with no reading.
    pub unknown: f64,
}

/// One column's part in a score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Suspect {
    /// Its position among the model's columns.
    pub column: usize,
    /// Its share of the score.
    pub weight: f64,
    /// What is wrong with it.
    pub symptom: Symptom,
    /// Whether it is a counter, which is judged by its rise in a usual step.
    pub is_rate: bool,
    /// Its reading, or that rise. It is NaN if it is missing, and for a category.
    pub value: f64,
    /// The name of a machine or a category that was never seen.
    pub name: Option<String>,
    /// The value that the model expected.
    pub expected: f64,
    /// How far from that 99 normal readings in 100 lie.
    pub tolerance: f64,
}

/// What is wrong with a column, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Symptom {
    /// Above what was expected.
    High,
    /// Below what was expected.
    Low,
    /// Its course is unlike any normal one, as with noise or an oscillation.
    Erratic,
    /// It has not changed for longer than it normally does.
    Stuck,
    /// It has had no reading for longer than normal.
    Missing,
    /// A machine or a category that was never seen.
    New,
}

impl Finding {
    pub(crate) const MOST_SUSPECTS: usize = 3;

    pub(crate) fn new(terms: Terms) -> Self {
        Self {
            score: terms.named().iter().map(|(_, term)| term).sum(),
            terms,
            suspects: Vec::new(),
            is_after_gap: false,
        }
    }
}

impl Suspect {
    pub(crate) fn new_value(column: usize, name: String, weight: f64) -> Self {
        let [value, expected, tolerance] = [f64::NAN; 3];
        Self {
            column,
            weight,
            symptom: Symptom::New,
            is_rate: false,
            value,
            name: Some(name),
            expected,
            tolerance,
        }
    }

    /// What to call it, given its column's `name`.
    pub fn title(&self, name: &str) -> String {
        format!("{name}{}", if self.is_rate { " (rise)" } else { "" })
    }

    /// What was expected, without the digits that its tolerance makes meaningless.
    pub fn rounded_expectation(&self) -> f64 {
        rounded(self.expected, self.tolerance)
    }
}

/// To two digits of the `tolerance`.
pub(crate) fn rounded(value: f64, tolerance: f64) -> f64 {
    let decimals = (1.0 - tolerance.log10().floor()).clamp(0.0, 20.0) as usize;
    // Adding zero turns -0 into 0.
    format!("{value:.decimals$}").parse().unwrap_or(value) + 0.0
}

impl Terms {
    /// Each with its name.
    pub fn named(&self) -> [(&'static str, f64); 6] {
        [
            ("dynamics", self.dynamics),
            ("shape", self.shape),
            ("state", self.state),
            ("season", self.season),
            ("run", self.run),
            ("unknown", self.unknown),
        ]
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
