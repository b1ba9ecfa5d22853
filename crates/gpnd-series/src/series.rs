//! Readings in time that become the rows of a table, for any model of vectors.

use serde::{Deserialize, Serialize};

use crate::Windows;
use crate::legacy::{History, Log};
use gpnd_data::{Cell, Dataset, Preprocessing, Result, Sample, Screened};

/// How samples are formed from readings in time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Series {
    /// In a file of format version 2, a sample is a table's row with the rows just before it.
    Log(Log),
    /// A sample is one window of an `(N, T, C)` array.
    Windows(Windows),
}

impl Series {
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

    /// The log, if it is one of format version 2.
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
