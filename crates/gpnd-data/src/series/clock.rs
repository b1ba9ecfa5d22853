//! A log's column of times.

use serde::{Deserialize, Serialize};

use super::quantile;
use crate::{ColumnKind, Dataset, Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Clock {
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
        notes: &mut Vec<String>,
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
        let origin = rows.origin();
        match (&best, reversed, candidates.first()) {
        (None, _, Some(name)) if is_asked => {
            let rule = format!(
                "column {name:?} of {origin} does not hold times in order; sort the rows, oldest first, or give the time as none"
            );
            return Err(Error::invalid("time", rule));
        }
        (None, Some(name), _) => notes.push(format!(
            "Column {name:?} of {origin} runs backwards. If this is a log, sort it oldest first."
        )),
        _ => {}
    }
        Ok(best)
    }
}

impl Dataset {
    /// Whether it is a table with a time column that is in order, oldest first.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn is_in_time_order(&self) -> Result<bool> {
        Ok(Clock::choose(self, &self.time_columns(), false, &mut Vec::new())?.is_some())
    }

    pub(super) fn time_columns(&self) -> Vec<String> {
        let times = self
            .columns()
            .iter()
            .filter(|it| it.kind == ColumnKind::Time);
        times.map(|column| column.name.clone()).collect()
    }
}
