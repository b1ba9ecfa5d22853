//! Readings in time, turned into the rows of a table that any model of vectors can take.

mod clock;
mod excursions;
mod history;
mod interleaving;
mod log;
mod persistence;
mod windows;

use serde::{Deserialize, Serialize};

pub use self::clock::is_in_time_order;
pub use self::history::History;
pub use self::log::Log;
pub use self::windows::Windows;
use gpnd_data::{
    Cell, ColumnKind, ColumnUse, Dataset, Error, Preprocessing, Result, Sample, Screened, limits,
};

/// How samples are formed from readings in time.
///
/// ```
/// use gpnd_data::{Cells, Dataset};
/// use gpnd_series::Series;
///
/// let seconds = Vec::from_iter((0..200).map(f64::from));
/// let level = Vec::from_iter(seconds.iter().map(|second| (second / 3.0).sin()));
/// let table = Dataset::from_columns([("time", Cells::from(seconds)), ("level", level.into())])?;
///
/// let found = Series::find(&table, None, None)?;
/// let samples = found.series.unwrap().samples(&table)?;
/// let names = Vec::from_iter(samples.columns().iter().map(|column| &column.name));
/// assert_eq!(names, ["level", "level (mean)", "level (roughness)"]);
/// # Ok::<(), gpnd_data::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Series {
    /// A sample is a table's row, with the rows just before it.
    Log(Log),
    /// A sample is one window of an `(N, T, C)` array.
    Windows(Windows),
}

/// What [`Series::find`] makes of normal data.
#[derive(Debug)]
#[non_exhaustive]
pub struct Found {
    /// The series that the data is, if any.
    pub series: Option<Series>,
    /// The series' samples, or else the data's own.
    pub screened: Screened,
    /// What the user should check.
    pub doubts: Vec<Doubt>,
}

/// A sign that a table is not the log that it was taken for, or is one after all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// This time column runs backwards, so the table was not taken for a log.
    NewestFirst(String),
    /// The values of this column take turns, and each has its own course in time.
    SeveralMachines(String),
}

impl Series {
    /// The `time` which says that the order of the readings means nothing.
    pub const NO_TIME: &str = "none";

    /// The series that `normal` data is, if any, and its [screened](Dataset::screen) samples.
    ///
    /// A table is a log if it has a time column that is in order, its rows depend on those before, and
    /// it has no named groups. `time` names that column, or is `none`. Naming one, or giving a `window`,
    /// makes it a log in any case. An array with three axes holds windows, and not grey pictures, if it is
    /// not of bytes and its last axis is too short for a picture, or has unalike neighbours, or spans
    /// very different scales. A `window` of `T` says that it does, and a `time` of `none` that it does not.
    ///
    /// # Errors
    /// As [`Dataset::screen`], and if the window is out of range, or a log is asked for and its times
    /// are not in order.
    pub fn find(normal: &Dataset, time: Option<&str>, window: Option<usize>) -> Result<Found> {
        let mut doubts = Vec::new();
        let (series, screened) = if let Some(windows) = Windows::find(normal, time, window)? {
            let screened = windows.samples(normal)?.screen(None)?;
            (Some(Self::Windows(windows)), screened)
        } else {
            let mut screened = normal.screen(None)?;
            let log = Log::find(&screened, time, window, &mut doubts)?;
            if let Some(log) = &log {
                screened = log.normal_samples(normal, &screened)?.screen(None)?;
            }
            (log.map(Self::Log), screened)
        };
        Ok(Found {
            series,
            screened,
            doubts,
        })
    }

    /// The screened samples of other `normal` data, for a `model` of them.
    ///
    /// # Errors
    /// As [`Self::samples`] and [`Dataset::screen`].
    pub fn screen(&self, normal: &Dataset, model: Option<&Preprocessing>) -> Result<Screened> {
        let samples = match self {
            Self::Log(log) if !normal.is_derived() => {
                log.normal_samples(normal, &normal.screen(Some(log.columns()))?)?
            }
            _ => self.samples(normal)?,
        };
        samples.screen(model)
    }

    /// The samples of `data`, in its order and with its ids and labels. They are formed as they are
    /// read. A log's row follows those before it in the file, whichever are selected. Samples that
    /// are formed already stay as they are.
    ///
    /// # Errors
    /// If the data does not have the columns or the shape of the fitted data.
    pub fn samples(&self, data: &Dataset) -> Result<Dataset> {
        match self {
            _ if data.is_derived() => Ok(data.clone()),
            Self::Log(log) => log.samples(data, None),
            Self::Windows(windows) => windows.samples(data),
        }
    }

    /// The log, if it is one.
    pub fn log(&self) -> Option<&Log> {
        match self {
            Self::Log(log) => Some(log),
            Self::Windows(_) => None,
        }
    }

    /// For each column of a sample, the name of the table's column or the channel that it comes from.
    pub fn origins(&self) -> Vec<String> {
        match self {
            Self::Log(log) => log.derived_columns().map(|it| it.0.into()).collect(),
            Self::Windows(windows) => windows.derived_columns().map(|it| it.0).collect(),
        }
    }

    /// For each column of a sample, whether it moves one for one with a lasting shift of its
    /// [origin](Self::origins), or with a jump of a non-stationary one.
    pub fn follows_level(&self) -> Vec<bool> {
        match self {
            Self::Log(log) => log
                .derived_columns()
                .map(|(_, suffix, _)| matches!(suffix, "" | " (mean)" | " (change)"))
                .collect(),
            Self::Windows(windows) => windows
                .derived_columns()
                .map(|(_, what)| what.starts_with("part"))
                .collect(),
        }
    }

    /// The cells that [`Self::samples`] gives for data with only this one `sample`.
    ///
    /// # Errors
    /// If the sample does not suit the fitted data.
    pub fn cells<'a>(&self, sample: Sample<'a>) -> Result<Vec<Cell<'a>>> {
        match self {
            Self::Log(log) => History::new(log).push(None, sample),
            Self::Windows(windows) => windows.cells(sample),
        }
    }
}

fn check_window(window: usize) -> Result<()> {
    if (1..=limits::MAX_WINDOW).contains(&window) {
        return Ok(());
    }
    let rule = format!(
        "it is {window}, but must be from 1 to {}",
        limits::MAX_WINDOW
    );
    Err(Error::invalid("window", rule))
}

/// The logarithm of a size in units of its `usual` one. It stops short of minus infinity, but a size
/// of zero still lies far out.
fn log_ratio(size: f64, usual: f64) -> f64 {
    (0.1 + size / usual).ln() - 1.1f64.ln()
}

/// Of those that are not NaN.
fn root_mean_square(values: impl Iterator<Item = f64>) -> f64 {
    mean(values.map(|value| value * value)).sqrt()
}

/// Of those that are not NaN.
fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values = values.filter(|value| !value.is_nan());
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

fn number_column(name: String) -> ColumnUse {
    ColumnUse::new(name, ColumnKind::Number)
}
