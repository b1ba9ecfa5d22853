//! Why a row scores as it does, in the user's own columns and units.

use crate::record::Record;
use gpnd_calibrate::Blame;
use gpnd_data::{Cell, EncodedColumn, Encoding};
use gpnd_series::{Suspect, Symptom};
use serde::Serialize;
use std::fmt;

const MOST_REASONS: usize = 3;
/// A column with less than this share of the first one's weight is not worth naming.
const LEAST_SHARE: f64 = 1.0 / 3.0;

/// A column that is to blame for a row's score. It displays as `heat = 35.1 (expected 20.3)`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// Its name, or else its position from one, such as `#3`.
    pub column: String,
    /// Its cell as the table has it, or `None` if that is missing.
    pub value: Option<String>,
    /// What the row's other columns lead the model to expect.
    pub expected: String,
    /// How much lower the score is without it. With networks, the square of its residual.
    pub weight: f64,
    /// In a log, what is wrong with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symptom: Option<Symptom>,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{} = {value}", self.column)?,
            None => write!(f, "{} is missing", self.column)?,
        }
        write!(f, " (expected {})", self.expected)?;
        match self.symptom {
            Some(symptom @ (Symptom::Stuck | Symptom::Erratic)) => write!(f, ", {symptom}"),
            _ => Ok(()),
        }
    }
}

/// The reasons worth naming among the `blames` of a preprocessed `row`. `text` gives a column's cell, if
/// the row is a table's.
pub(crate) fn of_row<T: AsRef<str>>(
    record: &Record,
    row: &[f32],
    blames: &[Blame],
    text: impl Fn(usize) -> Option<T>,
) -> Vec<Reason> {
    let Some((first, others)) = blames.split_first() else {
        return Vec::new();
    };
    let least = (LEAST_SHARE * first.weight).max(0.0);
    let others = others.iter().take_while(|blame| blame.weight > least);
    let limit = record.preprocessing.scaling().limit;
    let reason = |blame: &Blame| {
        let column = record.preprocessing.encoding().get(blame.column)?;
        let is_computed = record.series.as_ref().is_some_and(|series| {
            series
                .log()
                .is_none_or(|log| log.looks_back().nth(blame.column) == Some(true))
        });
        let value = match (text(blame.column), row[column.span.start]) {
            (_, value) if value.is_nan() => None,
            // A computed number has more digits than anyone wants.
            (Some(_), _) if is_computed => Some(shown(column, row, 3)),
            (Some(text), _) => Some(text.as_ref().trim().to_owned()),
            (_, value) if f64::from(value.abs()) >= limit => {
                Some(format!("beyond {}", shown(column, row, 0)))
            }
            _ => Some(shown(column, row, 4)),
        };
        (blame.expected.len() == row.len()).then(|| Reason {
            column: column.name.clone(),
            value,
            expected: shown(column, &blame.expected, 2),
            weight: blame.weight,
            symptom: None,
        })
    };
    // A cell that is as expected is no reason, though the score may fall without it.
    let mut reasons: Vec<Reason> = [first]
        .into_iter()
        .chain(others)
        .filter_map(reason)
        .collect();
    let is_unexpected = |reason: &Reason| reason.value.as_ref() != Some(&reason.expected);
    if reasons.iter().any(is_unexpected) {
        reasons.retain(is_unexpected);
    } else {
        reasons.truncate(1);
    }
    reasons
        .into_iter()
        // Grossly wrong cells share the blame equally, and are all named.
        .take(
            MOST_REASONS.max(
                blames
                    .iter()
                    .take_while(|blame| blame.weight == first.weight && blame.weight > 0.0)
                    .count(),
            ),
        )
        .collect()
}

/// The reasons worth naming among the `suspects` of a log's row.
pub(crate) fn of_suspects(columns: &[EncodedColumn], suspects: &[Suspect]) -> Vec<Reason> {
    let least = suspects
        .first()
        .map_or(0.0, |first| LEAST_SHARE * first.weight);
    let reason = |suspect: &Suspect| Reason {
        column: suspect.title(&columns[suspect.column].name),
        value: suspect
            .name
            .clone()
            .or((!suspect.value.is_nan()).then(|| suspect.value.to_string())),
        expected: match suspect.symptom {
            Symptom::New => "a known one".into(),
            _ => suspect.rounded_expectation().to_string(),
        },
        weight: suspect.weight,
        symptom: Some(suspect.symptom),
    };
    suspects
        .iter()
        .take(MOST_REASONS)
        .filter(|suspect| suspect.weight >= least)
        .map(reason)
        .collect()
}

/// The `column`'s cell in a `vector`. A number has so many `digits` below its standard deviation's first.
fn shown(column: &EncodedColumn, vector: &[f32], digits: i32) -> String {
    match (column.decode(vector), &column.encoding) {
        (Cell::Number(value), Encoding::Number { scale, .. }) => {
            let decimals = (digits - scale.log10().floor() as i32).max(0) as usize;
            let rounded = format!("{value:.decimals$}").parse().unwrap_or(value);
            // Adding zero turns -0 into 0.
            (rounded + 0.0).to_string()
        }
        (cell, _) => cell.to_string(),
    }
}
