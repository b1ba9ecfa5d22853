//! A log's column of times.

use serde::{Deserialize, Serialize};

use crate::Doubt;
use gpnd_data::{ColumnKind, Dataset, Error, Result};
use gpnd_density::quantile;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Clock {
    pub column: String,
    /// A longer step is a gap.
    pub longest_step: f64,
}

impl Clock {
    pub fn is_gap(&self, step: f64) -> bool {
        step < 0.0 || step > self.longest_step
    }

    /// Of the `candidates` that are in order, the finest, with the step after each row.
    pub fn choose(
        rows: &Dataset,
        candidates: &[String],
        is_asked: bool,
        doubts: &mut Vec<Doubt>,
    ) -> Result<Option<(Clock, Vec<f64>)>> {
        let (mut best, mut most_rises, mut reversed) = (None, 0, None);
        for name in candidates {
            let steps = Vec::from_iter(rows.times(name)?.windows(2).map(|pair| pair[1] - pair[0]));
            let rises = || steps.iter().copied().filter(|&step| step > 0.0);
            let (count, falls) = (
                rises().count(),
                steps.iter().filter(|&&step| step < 0.0).count(),
            );
            // Clocks are put back, and pass midnight.
            if count > most_rises && 20 * falls <= count {
                let longest_step = (3.0 * quantile(rises(), 0.9)).min(f64::MAX);
                (best, most_rises) = (
                    Some((
                        Clock {
                            column: name.clone(),
                            longest_step,
                        },
                        steps,
                    )),
                    count,
                );
            } else if 20 * count < falls {
                reversed = Some(name);
            }
        }
        match (&best, reversed, candidates.first()) {
            (None, _, Some(name)) if is_asked => {
                let rule = format!(
                    "column {name:?} of {} does not hold times in order; sort the rows, oldest first, or give the time as none",
                    rows.origin()
                );
                return Err(Error::invalid("time", rule));
            }
            (None, Some(name), _) => doubts.push(Doubt::NewestFirst(name.clone())),
            _ => {}
        }
        Ok(best)
    }
}

/// Whether `rows` are a table with a time column that is in order, oldest first.
///
/// # Errors
/// If the file cannot be read.
pub fn is_in_time_order(rows: &Dataset) -> Result<bool> {
    Ok(Clock::choose(rows, &time_columns(rows), false, &mut Vec::new())?.is_some())
}

pub(crate) fn time_columns(rows: &Dataset) -> Vec<String> {
    let times = rows
        .columns()
        .iter()
        .filter(|column| column.kind == ColumnKind::Time);
    times.map(|column| column.name.clone()).collect()
}
