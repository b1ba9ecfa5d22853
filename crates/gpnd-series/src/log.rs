//! Tables whose rows follow each other in time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::clock::{Clock, time_columns};
use crate::excursions::excursions;
use crate::interleaving::machine_column;
use crate::persistence::Persistence;
use crate::{Doubt, History, Series, check_window, number_column, root_mean_square};
use gpnd_data::{
    Cell, ColumnKind, ColumnUse, Dataset, Encoding, Error, ImageSize, Preprocessing, Result,
    Screened,
};
use gpnd_density::quantile;

/// Enough rows to average out most of a sensor's noise, and few enough to forget a fault soon.
const USUAL_WINDOW: usize = 6;
/// Fewer rows cannot show that they depend on each other, and are too few to split by time.
const FEWEST_ROWS: usize = 30;
/// Values held at once, as columns are looked at.
const VALUES_HELD: usize = 1 << 23;

/// How a table's row and those just before it make a sample.
///
/// Each column of numbers gives its reading, the mean over the window, and the roughness: the
/// logarithm of how much it changes from row to row, which is 0 as usual and -2.4 when it is stuck. A
/// non-stationary column gives its change in place of its reading, or its distance from the fitted
/// levels if it is far beyond those. Categories and constants stay as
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
    /// The least and the greatest reading of a non-stationary column. Format version 2 lacks them.
    pub levels: Option<[f64; 2]>,
}

impl Log {
    /// As [`Series::find`] describes.
    pub(crate) fn find(
        normal: &Screened,
        time: Option<&str>,
        window: Option<usize>,
        doubts: &mut Vec<Doubt>,
    ) -> Result<Option<Self>> {
        window.map_or(Ok(()), check_window)?;
        let mut rows = normal.samples().clone();
        let Some(mut columns) = normal.scaling().cloned() else {
            return Ok(None);
        };
        let named = time.filter(|name| !name.eq_ignore_ascii_case(Series::NO_TIME));
        let is_asked = named.is_some() || window.is_some();
        let candidates = match time {
            None if !is_asked && (rows.len() < FEWEST_ROWS || rows.named_groups().is_some()) => {
                Vec::new()
            }
            None => time_columns(&rows),
            Some(_) => Vec::from_iter(named.map(String::from)),
        };
        let timed = Clock::choose(&rows, &candidates, is_asked, doubts)?;
        if timed.is_none() && !is_asked {
            return Ok(None);
        }
        if let Some(name) = named {
            rows = rows.ignore_columns(&[name])?;
            columns = Preprocessing::fit(&rows, ImageSize::AtMost(1))?;
        }
        if let Some(name) = machine_column(&rows, &columns)? {
            doubts.push(Doubt::SeveralMachines(name.to_owned()));
        }
        let (clock, steps) = timed.unzip();
        let is_gap = |after: usize| {
            let timed = clock.as_ref().zip(steps.as_ref());
            timed.is_some_and(|(clock, steps)| clock.is_gap(steps[after]))
        };

        let window = window.unwrap_or(USUAL_WINDOW);
        let (mut treatments, mut memory, mut is_dependent) = (Vec::new(), window as f64, false);
        for_each_column(&rows, &columns, |readings| {
            let changes = Vec::from_iter(readings.windows(2).enumerate().map(|(at, pair)| {
                if is_gap(at) {
                    f64::NAN
                } else {
                    pair[1] - pair[0]
                }
            }));
            let (levels, usual_change) = (
                Persistence::new(readings),
                root_mean_square(changes.iter().copied()),
            );
            let is_non_stationary = readings.len() >= FEWEST_ROWS && levels.is_non_stationary();
            is_dependent |= levels.is_dependent();
            let judged = if is_non_stationary {
                Persistence::new(&changes)
            } else {
                levels
            };
            memory = memory.max(judged.memory());
            treatments.push(usual_change.is_normal().then_some(
                Column {
                    is_non_stationary,
                    usual_change,
                    levels:
                        is_non_stationary.then(|| {
                            [0.0, 1.0].map(|share| quantile(readings.iter().copied(), share))
                        }),
                },
            ));
        })?;
        if !(is_dependent || is_asked) {
            return Ok(None);
        }
        let log = Self::try_from(Stored {
            columns,
            treatments,
            clock,
            window,
            memory: memory.round() as usize,
        })?;
        Ok(Some(log))
    }

    /// The indices of the rows of `data` in which some column is far from its usual range, in one or two stretches only,
    /// as in a start-up or a shutdown. They are in ascending order, and at most a third of the rows.
    ///
    /// # Errors
    /// If many rows cannot be read.
    pub fn excursions(&self, data: &Dataset) -> Result<Vec<usize>> {
        let screened = data.screen(None)?;
        let mut is_away = vec![false; screened.indices().len()];
        for_each_column(screened.samples(), self.columns(), |readings| {
            for stretch in excursions(readings, self.window().max(USUAL_WINDOW)) {
                is_away[stretch].fill(true);
            }
        })?;
        let rows = screened.indices().iter().zip(is_away);
        let mut away: Vec<usize> = rows
            .filter_map(|(&row, is_away)| is_away.then_some(row))
            .collect();
        if 3 * away.len() > data.len() {
            away.clear();
        }
        Ok(away)
    }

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

    /// The names of the columns that are judged by their changes.
    pub fn non_stationary(&self) -> Vec<String> {
        let all = self.columns().encoding().iter().zip(self.treatments());
        let non_stationary =
            all.filter(|(_, it)| it.as_ref().is_some_and(|it| it.is_non_stationary));
        non_stationary
            .map(|(column, _)| column.name.clone())
            .collect()
    }

    /// For each column of a sample, whether it needs earlier rows, and so is missing after a gap.
    pub fn looks_back(&self) -> impl Iterator<Item = bool> {
        self.derived_columns()
            .map(|(_, suffix, _)| !suffix.is_empty())
    }

    /// For each column of a sample, whether a normal row may lack it: if it looks back, or is a
    /// category, of which a model of the earlier rows may not know the later values.
    pub fn may_be_missing(&self) -> impl Iterator<Item = bool> {
        self.derived_columns().map(|(_, suffix, encoding)| {
            !suffix.is_empty() || matches!(encoding, Encoding::Category(_))
        })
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
            .is_some_and(|clock| clock.is_gap(step))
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

/// Shows `visit` the values of each of the `columns` in turn. A category's are all alike.
fn for_each_column(
    rows: &Dataset,
    columns: &Preprocessing,
    mut visit: impl FnMut(&[f64]),
) -> Result<()> {
    let raw = columns.raw_rows(rows)?;
    let at_once = (VALUES_HELD / rows.len().max(1)).max(1);
    for first in (0..raw.len).step_by(at_once) {
        let mut held = vec![Vec::with_capacity(rows.len()); at_once.min(raw.len - first)];
        raw.for_each(rows, |batch, index, values| {
            let values = values.map_err(|fault| batch.sample_error(index, fault))?;
            (held.iter_mut().zip(&values[first..])).for_each(|(held, &value)| held.push(value));
            Ok(())
        })?;
        held.iter().for_each(|readings| visit(readings));
    }
    Ok(())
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
