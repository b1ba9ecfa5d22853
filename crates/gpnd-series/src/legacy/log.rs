//! Tables whose rows follow each other in time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::History;
use crate::{check_window, number_column};
use gpnd_data::{
    Cell, ColumnKind, ColumnUse, Dataset, Encoding, Error, Preprocessing, Result, Screened,
};

/// How a table's row and those just before it make a sample.
///
/// Each column of numbers gives its reading, the mean over the window, and the roughness: the
/// logarithm of how much it changes from row to row, which is 0 as usual and -2.4 when it is stuck. A
/// non-stationary column gives its change in place of its reading. Categories and constants stay as
/// they are. What needs rows from before the start, or from before a gap, is missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Log(Arc<Stored>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    columns: Preprocessing,
    /// One for each of those, which is `None` if it stays as it is.
    treatments: Vec<Option<Column>>,
    clock: Option<Clock>,
    window: usize,
    memory: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Column {
    #[serde(rename = "wanders")]
    pub is_non_stationary: bool,
    /// The root mean square of its changes.
    pub usual_change: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Clock {
    column: String,
    /// A longer step is a gap.
    longest_step: f64,
}

impl Log {
    /// The table's columns that it takes, in the order that [`History::push`] wants.
    pub fn columns(&self) -> &Preprocessing {
        &self.0.columns
    }

    /// The name of the column of times, if there is one.
    pub fn time_column(&self) -> Option<&str> {
        self.0.clock.as_ref().map(|clock| clock.column.as_str())
    }

    /// The rows in a sample.
    pub fn window(&self) -> usize {
        self.0.window
    }

    /// How many rows apart two samples are about independent. It is at least the window.
    pub fn memory(&self) -> usize {
        self.0.memory
    }

    /// For each column of a sample, whether it needs earlier rows, and so is missing after a gap.
    pub fn looks_back(&self) -> impl Iterator<Item = bool> {
        self.derived_columns()
            .map(|(_, suffix, _)| !suffix.is_empty())
    }

    /// For each column of a sample: the table's column, what is added to its name, and its encoding.
    pub(crate) fn derived_columns(&self) -> impl Iterator<Item = (&str, &str, &Encoding)> {
        let all = self.columns().encoding().iter().zip(self.treatments());
        all.flat_map(|(column, treatment)| {
            let suffixes: &[&str] = match treatment {
                None => &[""],
                Some(it) if it.is_non_stationary => {
                    &[" (change)", " (mean change)", " (roughness)"]
                }
                Some(_) => &["", " (mean)", " (roughness)"],
            };
            let suffixes = suffixes.iter().take(if self.window() > 1 { 3 } else { 1 });
            suffixes.map(|&suffix| (column.name.as_str(), suffix, &column.encoding))
        })
    }

    pub(crate) fn treatments(&self) -> &[Option<Column>] {
        &self.0.treatments
    }

    pub(crate) fn is_gap(&self, step: f64) -> bool {
        self.0
            .clock
            .as_ref()
            .is_some_and(|clock| step < 0.0 || step > clock.longest_step)
    }

    /// The samples of normal `data`, which follow only its rows that were `screened`. So a glitch
    /// spoils no row but its own.
    pub(crate) fn normal_samples(&self, data: &Dataset, screened: &Screened) -> Result<Dataset> {
        let mut is_kept = vec![false; data.unselected().len()];
        for &index in screened.indices() {
            is_kept[data.row(index)] = true;
        }
        self.samples(data, Some(is_kept.into()))
    }

    /// `is_kept` tells for each row of the source whether later ones follow it.
    pub(crate) fn samples(&self, data: &Dataset, is_kept: Option<Arc<[bool]>>) -> Result<Dataset> {
        let (all, log) = (data.unselected(), self.clone());
        let raw = self.columns().raw_rows(&all)?;
        // Rows without their times follow each other with no gap.
        let name = self
            .time_column()
            .filter(|&name| all.array_shape().is_none() && all.positions(&[name]).is_ok());
        let times: Arc<[f64]> = name.map_or(Ok(Vec::new()), |name| all.times(name))?.into();
        let columns = self
            .derived_columns()
            .map(|(name, suffix, encoding)| match encoding {
                Encoding::Number { .. } => number_column(format!("{name}{suffix}")),
                Encoding::Category(_) => ColumnUse::new(name.into(), ColumnKind::Category),
            });
        let gaps = times
            .windows(2)
            .filter(|pair| self.is_gap(pair[1] - pair[0]))
            .count();
        let note = (2 * gaps > times.len()).then(|| {
            "most rows do not follow the one before as in the fitted log, so they are judged without it; check the order and the rate of the readings".to_owned()
        });
        let is_category: Vec<_> = (self.columns().encoding().iter())
            .map(|column| matches!(column.encoding, Encoding::Category(_)))
            .collect();
        Ok(data.with_notes(note).derive(columns.collect(), move || {
            let (raw, times, is_kept) = (raw.clone(), times.clone(), is_kept.clone());
            let (mut history, mut values) = (History::new(&log), vec![0.0; raw.len]);
            let is_category = is_category.clone();
            move |batch, index| {
                raw.read(batch, index, &mut values)?;
                let text =
                    |column: usize| is_category[column].then(|| raw.text(batch, index, column))?;
                let texts: Vec<_> = (0..raw.len).map(text).collect();
                let cells: Vec<_> = (texts.iter().zip(&values))
                    .map(|(text, &value)| text.as_deref().map_or(Cell::Number(value), Cell::Text))
                    .collect();
                let row = batch.row(index);
                let time = times.get(row).copied();
                let sample = if is_kept.as_ref().is_none_or(|is_kept| is_kept[row]) {
                    history.advance(time, &cells)
                } else {
                    history.clone().advance(time, &cells)
                };
                Ok(sample.into_iter().collect())
            }
        }))
    }
}

impl TryFrom<Stored> for Log {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        check_window(stored.window)?;
        let encoding = stored.columns.encoding();
        let is_sound = |(column, treatment): (&gpnd_data::EncodedColumn, &Option<Column>)| {
            treatment.as_ref().is_none_or(|it| {
                it.usual_change > 0.0 && matches!(column.encoding, Encoding::Number { .. })
            })
        };
        let is_valid = !encoding.is_empty()
            && encoding.len() == stored.treatments.len()
            && encoding.iter().zip(&stored.treatments).all(is_sound)
            && stored.memory >= stored.window
            && stored.clock.as_ref().is_none_or(|it| it.longest_step > 0.0);
        match is_valid {
            true => Ok(Self(stored.into())),
            false => Err(Error::invalid(
                "log",
                "its settings do not suit its columns",
            )),
        }
    }
}

impl From<Log> for Stored {
    fn from(log: Log) -> Self {
        Arc::unwrap_or_clone(log.0)
    }
}
