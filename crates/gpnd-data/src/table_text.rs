//! A table's cells as text or as times, whether or not a model takes them.

use crate::formats::source::Storage;
use crate::formats::table::Table;
use crate::{Batch, Dataset, Error, Fault, Result};

/// How to read `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum DateOrder {
    /// As 1 February.
    DayFirst,
    /// As 2 January.
    MonthFirst,
}

impl Dataset {
    /// For each sample in turn, its cells in the columns with these `names`. An error ends it.
    ///
    /// # Errors
    /// If the data is no table, or lacks a column.
    pub fn cells<S: AsRef<str>>(
        &self,
        names: &[S],
    ) -> Result<impl Iterator<Item = Result<Vec<String>>> + use<S>> {
        self.table()?;
        let positions = self.positions(names)?;
        Ok(self.map_samples(1024, move |batch, index| {
            let row = batch.table_row(index);
            positions.iter().map(|&at| row.text(at).into()).collect()
        }))
    }

    /// Each sample's time in the column `name`, in seconds, or NaN where it has none.
    ///
    /// Dates count from 1970, and so do timestamps in any unit from seconds to nanoseconds. Clock
    /// times count from midnight, and other numbers stay as they are. `01/02/2024` is read in the
    /// order that suits more of the column, or else in the one that makes the dates lie closer.
    ///
    /// ```
    /// use gpnd_data::{Cells, Dataset};
    ///
    /// let when = Cells::from(vec!["1970-01-02", "2 Jan 1970 1:00 AM"]);
    /// assert_eq!(Dataset::from_columns([("when", when)])?.times("when")?, [86400.0, 90000.0]);
    /// # Ok::<(), gpnd_data::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Self::cells`], and if the file cannot be read.
    pub fn times(&self, name: &str) -> Result<Vec<f64>> {
        Ok(self.times_as(name, None)?.0)
    }

    /// As [`Self::times`], but in the `known` order where both suit as much of the column. Also gives the order
    /// that it took, or the known one if that made no difference.
    ///
    /// # Errors
    /// As [`Self::times`].
    pub fn times_as(
        &self,
        name: &str,
        known: Option<DateOrder>,
    ) -> Result<(Vec<f64>, Option<DateOrder>)> {
        let (table, mut day_first, mut month_first) = (self.table()?, Vec::new(), Vec::new());
        let column = self.positions(&[name])?[0];
        let seconds = |batch: &Batch, index| table.seconds(batch.table_row(index).value(column));
        for seconds in self.map_samples(1024, seconds) {
            let [by_day, by_month] = seconds?;
            day_first.push(by_day);
            month_first.push(by_month);
        }
        let misfit = |times: &[f64]| {
            let extreme = |pick: fn(f64, f64) -> f64| times.iter().copied().fold(f64::NAN, pick);
            let unread = times.iter().filter(|time| time.is_nan()).count();
            (unread, extreme(f64::max) - extreme(f64::min))
        };
        let (by_day, by_month) = (misfit(&day_first), misfit(&month_first));
        let order = match known {
            _ if by_day == by_month || (by_day.0 == by_month.0 && known.is_some()) => known,
            _ if by_month < by_day => Some(DateOrder::MonthFirst),
            _ => Some(DateOrder::DayFirst),
        };
        Ok((
            if order == Some(DateOrder::MonthFirst) {
                month_first
            } else {
                day_first
            },
            order,
        ))
    }

    /// The error for the sample at `index`, which has a `fault`.
    pub fn sample_error(&self, index: usize, fault: Fault) -> Error {
        self.source.sample_error(self.row(index), None, fault)
    }

    fn table(&self) -> Result<&Table> {
        match &self.source.storage {
            Storage::Table(table) => Ok(table),
            _ => Err(Error::invalid(
                "column",
                format!("{} is not a table", self.origin()),
            )),
        }
    }
}
