//! A log's column of times.

use serde::{Deserialize, Serialize};

use gpnd_data::{ColumnKind, Dataset, DateOrder, Error, Fault, Result};

pub(crate) const DAY: f64 = 86_400.0;
/// One step in so many may go the wrong way, since clocks are put back, and pass midnight.
const STEPS_PER_SLIP: usize = 20;

/// Whether a time is a date, and not a clock time or a count of seconds. Those end three years after 1970.
pub(crate) fn is_dated(time: f64) -> bool {
    time.abs() > 1e8
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clock {
    pub column: String,
    pub is_dated: bool,
    /// The column of dates, if `column` has only the time of day.
    dates: Option<String>,
    /// How `01/02/2024` is read, if the log has shown that. One day alone would not.
    order: Option<DateOrder>,
}

impl Clock {
    /// The clock of a `column`, with its times.
    pub fn fit(data: &Dataset, column: &str) -> Result<(Self, Vec<f64>)> {
        let times = data.times(column)?;
        let dated = times.iter().filter(|&&time| is_dated(time)).count();
        let is_dated = 2 * dated > times.iter().filter(|time| !time.is_nan()).count();
        Ok((
            Self {
                column: column.to_owned(),
                is_dated,
                dates: None,
                order: None,
            },
            times,
        ))
    }

    /// That of a column of dates and one of times of day among the `clocks`, if there are both.
    pub fn joined(clocks: &[(Self, Vec<f64>)]) -> Option<(Self, Vec<f64>)> {
        let find = |suits: fn(f64) -> bool| {
            clocks.iter().find(|(_, times)| {
                times.iter().any(|&time| suits(time))
                    && times.iter().all(|&time| time.is_nan() || suits(time))
            })
        };
        let (dates, days) = find(|time| is_dated(time) && time % DAY == 0.0)?;
        let (clock, times) = find(|time| (0.0..DAY).contains(&time))?;
        let joined = Self {
            is_dated: true,
            dates: Some(dates.column.clone()),
            ..clock.clone()
        };
        Some((
            joined,
            days.iter()
                .zip(times)
                .map(|(day, time)| day + time)
                .collect(),
        ))
    }

    /// Its one or two columns.
    pub fn columns(&self) -> Vec<&String> {
        [&self.column].into_iter().chain(&self.dates).collect()
    }

    pub fn read(&self, data: &Dataset) -> Result<Vec<f64>> {
        self.clone().settle(data)
    }

    /// The time of each row of `data`, or NaN where it has none that suits. It remembers the order of day and month.
    ///
    /// # Errors
    /// If no cell suits, and one is filled.
    pub fn settle(&mut self, data: &Dataset) -> Result<Vec<f64>> {
        let mut times;
        (times, self.order) =
            data.times_as(self.dates.as_ref().unwrap_or(&self.column), self.order)?;
        if self.dates.is_some() {
            times
                .iter_mut()
                .zip(data.times(&self.column)?)
                .for_each(|(day, time)| *day += time);
        }
        times
            .iter_mut()
            .filter(|time| is_dated(**time) != self.is_dated)
            .for_each(|time| *time = f64::NAN);
        if times.iter().all(|time| time.is_nan()) {
            for (index, cells) in data.cells(&[&self.column])?.enumerate() {
                if let Some(text) = cells?.pop().filter(|text| !text.is_empty()) {
                    return Err(Error::format(
                        data.origin().as_ref(),
                        format!("in row {index}, {}", self.fault(&text)),
                    ));
                }
            }
        }
        Ok(times)
    }

    /// Why the `text` of a cell gives no time.
    pub fn fault(&self, text: &str) -> Fault {
        Fault::Cell {
            column: self.column.clone(),
            text: text.chars().take(60).collect(),
            rule: if self.is_dated || text.parse::<f64>().is_err() && !text.contains(':') {
                "which is not read as a date and time; write it like 2024-03-01 10:00:00"
            } else {
                "which is not read as a time of the kind that the log has; write it like its other times"
            },
        }
    }
}

/// How often the `times` rise and fall from one to the next.
pub(crate) fn rises_and_falls(times: impl Iterator<Item = f64>) -> [usize; 2] {
    let (mut counts, mut last) = ([0; 2], f64::NAN);
    for time in times.filter(|time| !time.is_nan()) {
        counts[0] += usize::from(time > last);
        counts[1] += usize::from(time < last);
        last = time;
    }
    counts
}

pub(crate) fn is_in_order([rises, falls]: [usize; 2]) -> bool {
    rises > 0 && STEPS_PER_SLIP * falls <= rises
}

pub(crate) fn is_newest_first(times: &[f64]) -> bool {
    let [rises, falls] = rises_and_falls(times.iter().copied());
    // Rows in no order are read as they stand.
    falls > 2 * rises
}

/// The rows of a table with these `times`, oldest first.
pub(crate) fn reading_order(times: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..times.len()).collect();
    if is_newest_first(times) {
        order.reverse();
    }
    order
}

/// Whether `rows` are a table with a time column that is in order, oldest first.
///
/// # Errors
/// If the file cannot be read.
pub fn is_in_time_order(rows: &Dataset) -> Result<bool> {
    for name in time_columns(rows) {
        if is_in_order(rises_and_falls(rows.times(name)?.into_iter())) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) fn time_columns(rows: &Dataset) -> impl Iterator<Item = &str> {
    let times = rows
        .columns()
        .iter()
        .filter(|column| column.kind == ColumnKind::Time);
    times.map(|column| column.name.as_str())
}
