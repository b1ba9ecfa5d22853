//! The model of a log: one or more regimes for each machine.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::columns::{Columns, Parts};
use crate::held_out::{HeldOut, outliers};
use crate::log::Log;
use crate::readings::{Readings, Role, Row};
use crate::regime::{Regime, Track};
use crate::{Detail, Finding};
use gpnd_calibrate::{AnyError, Assessed, Inputs, Model, Outputs};
use gpnd_data::{Dataset, Encoding, Error, Preprocessing, Result, hash};

/// Each regime takes as long to score with as the first.
const MOST_REGIMES: usize = 8;
/// A fleet of up to so many machines keeps as many normal windows of each as a single machine would.
const SMALL_FLEET: f64 = 4.0;
/// The rows in a run that is fingerprinted, and about how many such runs a regime has.
const PRINT_ROWS: usize = 16;
const PRINTS: usize = 1024;

/// Judges each row of a log by the rows before it. It predicts the row in several ways, as normal running
/// would have it, and scores the residuals under a density that is fitted on held-out stretches.
///
/// ```
/// use gpnd_data::{Cells, Dataset};
/// use gpnd_series::{Detail, Log, SeriesModel, Settings};
///
/// let table = |level: &dyn Fn(f64) -> f64| {
///     let seconds: Vec<f64> = (0..600).map(f64::from).collect();
///     let levels: Vec<f64> = seconds.iter().map(|&second| level(second)).collect();
///     Dataset::from_columns([("time", Cells::from(seconds)), ("level", levels.into())])
/// };
/// let mut log = Log::find(&table(&|second| (second / 3.0).sin())?, &Settings::default())?.unwrap();
/// let (model, held_out) = SeriesModel::fit(&mut log, true);
/// let threshold = held_out.calibration()?.threshold(0.05)?;
///
/// // The same levels, twice as fast.
/// let rows = model.stream(&table(&|second| (second / 1.5).sin())?, Detail::Score)?;
/// assert!(rows.skip(10).all(|row| row.is_ok_and(|row| row.finding.score > threshold)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct SeriesModel {
    pub(crate) columns: Columns,
    pub(crate) learned: Learned,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Learned {
    /// By the machines' numbers. One with too few rows has none, and counts as unknown.
    pub machines: Vec<Vec<Regime>>,
    /// The window that the user named, if any.
    window: Option<usize>,
    /// The score of an unknown machine or category. It is well above every normal one.
    pub unknown_score: f64,
    /// Whether a row may lack every reading.
    pub may_be_empty: bool,
    /// Hashes of some runs of the rows that were learned.
    prints: BTreeSet<u64>,
}

impl SeriesModel {
    /// Learns each machine that has [enough rows](Log::fewest_rows). If it `seeks_outliers`, events that score far
    /// beyond the rest are left out of the `log`, which is then learned again.
    pub fn fit(log: &mut Log, seeks_outliers: bool) -> (Self, HeldOut) {
        let empty = Self {
            columns: log.columns.clone(),
            learned: Learned {
                window: log.window,
                ..Learned::default()
            },
        };
        empty.learn(log, seeks_outliers)
    }

    /// Reads other `normal` rows by this model's columns.
    ///
    /// # Errors
    /// If they lack a column, or many cannot be read.
    pub fn read(&self, normal: &Dataset) -> Result<Log> {
        let data = normal.with_status_words();
        self.columns.preprocessing.raw_rows(&data)?;
        Log::read(
            data,
            self.columns.clone(),
            &self.columns.times(normal)?,
            self.learned.window,
        )
    }

    /// The same model, for which each machine's rows in the `log` are one more way of running normally. A
    /// row gets the score of the regime that it suits best, so no score rises.
    ///
    /// # Errors
    /// If a machine has eight regimes already, or the log has no reading of one of its columns.
    pub fn updated(&self, log: &mut Log) -> Result<Self> {
        let is_full = |(regimes, readings): (&Vec<Regime>, &Readings)| {
            regimes.len() >= MOST_REGIMES && readings.len() > 0
        };
        if self.learned.machines.iter().zip(&log.machines).any(is_full) {
            return Err(Error::invalid(
                "update",
                format!(
                    "the model has had {} already; fit it again",
                    MOST_REGIMES - 1
                ),
            ));
        }
        for (regimes, readings) in self
            .learned
            .machines
            .iter()
            .zip(&log.machines)
            .filter(|(_, readings)| readings.len() > 0)
        {
            let mut judged = regimes
                .iter()
                .flat_map(Regime::judged_columns)
                .filter(|(_, scale, _)| scale.is_finite());
            if let Some((column, ..)) =
                judged.find(|&(column, ..)| readings.column(column).all(f64::is_nan))
            {
                let rule = format!(
                    "column {:?} has no reading in {}, so any would then pass; fit again without it",
                    self.columns.name(column),
                    log.data.origin()
                );
                return Err(Error::invalid("update", rule));
            }
        }
        let (mut model, _) = Self {
            columns: log.columns.clone(),
            learned: self.learned.clone(),
        }
        .learn(log, false);
        model.learned.unknown_score = self.learned.unknown_score;
        Ok(model)
    }

    fn learn(mut self, log: &mut Log, seeks_outliers: bool) -> (Self, HeldOut) {
        let share = (SMALL_FLEET / log.machines.len() as f64).min(1.0);
        let fit = |log: &Log, machines: &[usize]| -> Vec<(Regime, Vec<f64>)> {
            let readings = machines.par_iter().map(|&machine| &log.machines[machine]);
            readings
                .map(|readings| {
                    Regime::fit(
                        readings,
                        &log.columns.parts.roles,
                        log.window(readings.len()),
                        share,
                    )
                })
                .collect()
        };
        let machines: Vec<usize> = (0..log.machines.len())
            .filter(|&machine| log.machines[machine].len() >= log.fewest_rows())
            .collect();
        let mut held_out = HeldOut::default();
        self.learned.machines.resize(log.machines.len(), Vec::new());
        for (&machine, (mut regime, mut scores)) in machines.iter().zip(fit(log, &machines)) {
            let outliers = if seeks_outliers {
                outliers(&scores)
            } else {
                Vec::new()
            };
            let peaks = held_out.peaks.len();
            held_out.add_peaks(&log.machines[machine], &scores, outliers.iter().copied());
            if log.leave_out(machine, &outliers) {
                (regime, scores) = fit(log, &[machine]).remove(0);
            } else {
                held_out.peaks.truncate(peaks);
            }
            let readings = &log.machines[machine];
            let empty = (0..readings.len())
                .filter(|&row| self.is_empty(readings.row(row).values))
                .count();
            self.learned.may_be_empty |= empty > 2;
            self.learned.prints.extend(chosen_prints(readings));
            held_out.add(readings, &regime, scores);
            self.learned.machines[machine].push(regime);
        }
        self.learned.unknown_score = 3.0 * held_out.scores().fold(1.0, f64::max);
        (self, held_out)
    }

    /// The scores of a `log` that it has not learned, to calibrate on. Outliers are left out as in a fit.
    pub fn held_out(&self, log: &mut Log, seeks_outliers: bool) -> HeldOut {
        let mut held_out = HeldOut::default();
        for (machine, regimes) in self
            .learned
            .machines
            .iter()
            .enumerate()
            .filter(|(_, regimes)| !regimes.is_empty())
        {
            let score = |readings: &Readings| -> Vec<f64> {
                let rows: Vec<_> = (0..readings.len())
                    .map(|row| (readings.row(row), true))
                    .collect();
                follow(regimes, &mut Vec::new(), &rows, Detail::Score)
                    .iter()
                    .map(|finding| finding.score)
                    .collect()
            };
            let mut scores = score(&log.machines[machine]);
            if seeks_outliers && log.leave_out(machine, &outliers(&scores)) {
                scores = score(&log.machines[machine]);
            }
            if !scores.is_empty() {
                held_out.add(&log.machines[machine], &regimes[0], scores);
            }
        }
        held_out
    }

    /// About how many rows of the `log` it has learned.
    pub fn known_rows(&self, log: &Log) -> usize {
        let known = |readings: &Readings| {
            let matches = prints(readings)
                .enumerate()
                .filter(|(_, print)| self.learned.prints.contains(print));
            let rows: Vec<usize> = matches.map(|(row, _)| row).collect();
            rows.last().map_or(0, |last| last - rows[0] + PRINT_ROWS)
        };
        log.machines.iter().map(known).sum()
    }

    pub(crate) fn is_empty(&self, values: &[f64]) -> bool {
        values
            .iter()
            .zip(&self.columns.parts.roles)
            .all(|(value, &role)| value.is_nan() || role != Role::Judged)
    }

    /// The columns that it takes from a table.
    pub fn columns(&self) -> &Preprocessing {
        &self.columns.preprocessing
    }

    /// The name of the column of times, if there is one.
    pub fn time_column(&self) -> Option<&str> {
        self.columns
            .parts
            .clock
            .as_ref()
            .map(|clock| clock.column.as_str())
    }

    /// Whether its times are dates, so that it knows how long a week is.
    pub fn is_dated(&self) -> bool {
        self.columns
            .parts
            .clock
            .as_ref()
            .is_some_and(|clock| clock.is_dated)
    }

    /// The name of the column that tells its machines apart, if there is one.
    pub fn by(&self) -> Option<&str> {
        Some(self.columns.name(self.columns.by()?))
    }

    /// The names of the machines that it knows. A log of one has one, which is empty.
    pub fn machines(&self) -> impl Iterator<Item = &str> {
        let all = self
            .columns
            .parts
            .machines
            .iter()
            .zip(&self.learned.machines);
        all.filter(|(_, regimes)| !regimes.is_empty())
            .map(|(name, _)| name.as_str())
    }

    /// The most rows that it compares with normal ones at once.
    pub fn window(&self) -> usize {
        self.learned
            .window
            .unwrap_or_else(|| self.regimes().map(Regime::window).max().unwrap_or(1))
    }

    /// The days in the longest cycle that it knows: 7 for a week, 1 for a day, or 0.
    pub fn season_days(&self) -> usize {
        self.regimes().map(Regime::season_days).max().unwrap_or(0)
    }

    /// The names of the columns that it judges by their rate.
    pub fn counters(&self) -> Vec<String> {
        let columns = self.regimes().flat_map(Regime::judged_columns);
        let counters: BTreeSet<usize> = columns
            .filter_map(|(column, _, is_counter)| is_counter.then_some(column))
            .collect();
        counters
            .into_iter()
            .map(|column| self.columns.name(column).to_owned())
            .collect()
    }

    fn regimes(&self) -> impl Iterator<Item = &Regime> {
        self.learned.machines.iter().flatten()
    }

    /// Takes back what [`Model::to_bytes`] and [`Self::columns`] gave.
    ///
    /// # Errors
    /// If they are damaged, or do not belong together.
    pub fn from_bytes(bytes: &[u8], columns: &Preprocessing) -> Result<Self, AnyError> {
        let (parts, learned): (Parts, Learned) = postcard::from_bytes(bytes)?;
        let suits = |(role, column): (&Role, &gpnd_data::EncodedColumn)| {
            matches!(role, Role::Judged | Role::Given)
                == matches!(column.encoding, Encoding::Number { .. })
        };
        let is_sound = parts.roles.len() == columns.encoding().len()
            && parts.roles.iter().zip(columns.encoding()).all(suits)
            && parts.roles.contains(&Role::Judged)
            && parts.machines.len() == learned.machines.len()
            && !parts.machines.is_empty()
            && learned
                .window
                .is_none_or(|window| crate::check_window(window).is_ok())
            && learned
                .machines
                .iter()
                .flatten()
                .all(|regime| regime.is_sound(parts.roles.len()));
        if !is_sound {
            return Err("its model of a log does not suit its columns".into());
        }
        Ok(Self {
            columns: Columns::new(columns.clone(), parts),
            learned,
        })
    }
}

impl Model for SeriesModel {
    fn assess(&self, _: Inputs, _: Outputs) -> Assessed {
        Err("a log's rows are not independent samples; use `SeriesModel::stream`".into())
    }

    fn to_bytes(&self) -> Result<Vec<u8>, AnyError> {
        Ok(postcard::to_allocvec(&(
            &self.columns.parts,
            &self.learned,
        ))?)
    }
}

/// Judges the wanted ones of a machine's `rows`, each by the regime that it suits best.
pub(crate) fn follow(
    regimes: &[Regime],
    tracks: &mut Vec<Track>,
    rows: &[(Row, bool)],
    detail: Detail,
) -> Vec<Finding> {
    tracks.extend(regimes.iter().skip(tracks.len()).map(Regime::track));
    let each = regimes
        .iter()
        .zip(tracks)
        .map(|(regime, track)| regime.follow(track, rows, detail));
    let least = |(best, other): (Finding, Finding)| {
        if other.score < best.score {
            other
        } else {
            best
        }
    };
    each.reduce(|best, other| best.into_iter().zip(other).map(least).collect())
        .unwrap_or_default()
}

/// A hash of each run of rows.
fn prints(readings: &Readings) -> impl Iterator<Item = u64> {
    let of_row = |row: usize| {
        readings.row(row).values.iter().fold(0, |print, &value| {
            hash::mix(print ^ u64::from((value as f32).to_bits()))
        })
    };
    let rows: Vec<u64> = (0..readings.len()).map(of_row).collect();
    (PRINT_ROWS..=rows.len()).map(move |end| {
        rows[end - PRINT_ROWS..end]
            .iter()
            .fold(0, |print, row| hash::mix(print ^ row))
    })
}

/// Evenly spaced ones. A log that repeats itself has none, since a new stretch could match by chance.
fn chosen_prints(readings: &Readings) -> Vec<u64> {
    let mut counts = HashMap::<u64, u32>::new();
    prints(readings).for_each(|print| *counts.entry(print).or_default() += 1);
    if counts.len() + PRINT_ROWS < readings.len() * 99 / 100 {
        return Vec::new();
    }
    prints(readings)
        .step_by(readings.len().div_ceil(PRINTS).max(PRINT_ROWS))
        .filter(|print| counts[print] == 1)
        .collect()
}
