//! Tells a log from a table, and finds its times and its machines.

mod dependence;
mod machines;

use self::machines::Codes;
use crate::clock::{Clock, is_in_order, reading_order, rises_and_falls, time_columns};
use crate::{NO_TIME, check_window};
use gpnd_data::{ColumnKind, ColumnUse, Dataset, Error, RawRows, Result, limits};

/// Fewer rows cannot show that they depend on each other.
pub(crate) const FEWEST_ROWS: usize = 30;
/// The cells that are looked at, so that a long table is not read to learn that it is no log.
const HEAD_CELLS: usize = 1 << 19;

/// What the user says of a log. Each `None` is found from the data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings<'a> {
    /// Whether the data is a log in any case. A `time` or a `window` says so too.
    pub is_log: bool,
    /// The column of times, or `none` if the order of the rows means nothing.
    pub time: Option<&'a str>,
    /// The most rows that are compared with normal ones at once.
    pub window: Option<usize>,
    /// The column that names each row's machine or tag, or `none`.
    pub by: Option<&'a str>,
    /// Columns that help to predict the others, and are never blamed.
    pub given: &'a [String],
}

/// How a table is a log.
pub(crate) struct Layout {
    /// The table, with its counters as numbers and its machines as a category.
    pub data: Dataset,
    pub clock: Option<Clock>,
    /// One for each row, which is NaN if it has none.
    pub times: Vec<f64>,
    pub by: Option<String>,
}

/// A table's first rows.
struct Head {
    rows: Dataset,
    /// Each column of numbers. NaN is a missing value.
    numbers: Vec<Vec<f64>>,
    /// The columns with few enough values.
    may_name_machines: Vec<String>,
}

impl Settings<'_> {
    fn named_time(&self) -> Option<&str> {
        self.time.filter(|name| !name.eq_ignore_ascii_case(NO_TIME))
    }

    /// Whether they ask for a log.
    pub fn ask_for_log(&self) -> bool {
        self.is_log || self.named_time().is_some() || self.window.is_some()
    }
}

impl Layout {
    /// As [`Log::find`](crate::Log::find) describes.
    pub fn find(normal: &Dataset, settings: &Settings) -> Result<Option<Self>> {
        settings.window.map_or(Ok(()), check_window)?;
        let is_asked = settings.ask_for_log();
        let is_candidate = normal.array_shape().is_none()
            && settings.time.is_none()
            && normal.len() >= FEWEST_ROWS
            && normal.named_groups().is_none()
            && normal.columns().len() <= limits::MAX_LOG_COLUMNS;
        if normal.holds_images() || normal.is_empty() || !(is_asked || is_candidate) {
            return Ok(None);
        }
        let mut data = normal.with_status_words();
        if let Some(name) = settings.named_time() {
            data = data.with_kind(name, ColumnKind::Time)?;
        }
        let data = with_meters(data)?;
        let head = Head::read(&data)?;
        let find_machines = |rows: &Dataset, times: &[f64]| match settings.by {
            Some(name) if name.eq_ignore_ascii_case("none") => Ok(None),
            Some(name) => Ok(Some(
                rows.columns()[rows.positions(&[name])?[0]].name.clone(),
            )),
            None => machines::find(rows, &head, times, &reading_order(times)),
        };
        // Each machine's first rows, oldest first.
        let series = |times: &[f64]| -> Result<Vec<Vec<usize>>> {
            let by = find_machines(&head.rows, times)?;
            let codes = Codes::read(&head.rows, by.as_slice())?
                .pop()
                .filter(|codes| codes.count > 0);
            let order = reading_order(times);
            Ok(codes.map_or(vec![order.clone()], |codes| codes.rows(&order)))
        };

        let candidates: Vec<&str> = match settings.time {
            None => time_columns(&data).collect(),
            Some(_) => settings.named_time().into_iter().collect(),
        };
        let mut clocks = Vec::new();
        for name in &candidates {
            clocks.push(Clock::fit(&head.rows, name)?);
        }
        clocks.extend(Clock::joined(&clocks));
        // Of the columns that are in order, the finest.
        let (mut best, mut most_rises, mut unread) = (None, 0, None);
        for (clock, times) in clocks {
            let machines = series(&times)?;
            let steps = machines
                .iter()
                .map(|rows| rises_and_falls(rows.iter().map(|&row| times[row])));
            let [rises, falls] = steps.fold([0; 2], |sums, counts| {
                [sums[0] + counts[0], sums[1] + counts[1]]
            });
            if is_in_order([rises, falls]) && rises > most_rises {
                (best, most_rises) = (Some((clock, machines)), rises);
            } else if times.iter().all(|time| time.is_nan()) {
                unread = Some(clock);
            }
        }
        let (clock, machines) = match (best, unread) {
            (Some((clock, machines)), _) => (Some(clock), machines),
            (None, None) if is_asked && !candidates.is_empty() => {
                let rule = format!(
                    "column {:?} of {} does not hold times in order; sort the rows, or give the time as none",
                    candidates[0],
                    data.origin()
                );
                return Err(Error::invalid("time", rule));
            }
            (None, unread) => (unread, series(&vec![f64::NAN; head.rows.len()])?),
        };
        // Records that share their dates may be sorted by anything within a day.
        let has_times = 2 * most_rises >= head.rows.len() || (most_rises == 0 && clock.is_some());
        if !is_asked
            && (!head.depends(&machines, has_times) || (!has_times && head.is_sorted_by_name()?))
        {
            return Ok(None);
        }
        let mut clock = clock;
        let times = clock
            .as_mut()
            .map_or(Ok(vec![f64::NAN; data.len()]), |clock| clock.settle(&data))?;
        let by = find_machines(&data, &times)?;
        let data = by.as_ref().map_or(Ok(data.clone()), |name| {
            data.with_kind(name, ColumnKind::Category)
        })?;
        Ok(Some(Self {
            data,
            clock,
            times,
            by,
        }))
    }
}

/// Whether [`Log::find`](crate::Log::find) would take `normal` for a log by default.
pub fn is_log(normal: &Dataset) -> bool {
    matches!(Layout::find(normal, &Settings::default()), Ok(Some(_)))
}

/// The `readings` that are present in each machine's rows.
fn series_of(readings: &[f64], machines: &[Vec<usize>]) -> Vec<Vec<f64>> {
    let present = |rows: &Vec<usize>| {
        rows.iter()
            .map(|&row| readings[row])
            .filter(|value| !value.is_nan())
            .collect()
    };
    machines.iter().map(present).collect()
}

fn first_rows(data: &Dataset, count: usize) -> Result<Dataset> {
    data.select(&(0..data.len().min(count)).collect::<Vec<_>>())
}

/// A meter's running total is a measurement, but a row's number is none.
fn with_meters(mut data: Dataset) -> Result<Dataset> {
    for column in data
        .columns()
        .to_vec()
        .iter()
        .filter(|column| column.kind == ColumnKind::Counter)
    {
        let totals = first_rows(&data, 1000)?.times(&column.name)?;
        let steps: Vec<f64> = totals
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).abs())
            .collect();
        let usual = gpnd_density::quantile(steps.iter().copied(), 0.5);
        let even = steps
            .iter()
            .filter(|&&step| (step - usual).abs() <= 1e-6 * usual)
            .count();
        if 10 * even < 9 * steps.len() && !gpnd_data::names_row_numbers(&column.name) {
            data = data.with_kind(&column.name, ColumnKind::Number)?;
        }
    }
    Ok(data)
}

impl Head {
    fn read(data: &Dataset) -> Result<Self> {
        let rows = first_rows(
            data,
            (HEAD_CELLS / data.columns().len().max(1)).clamp(512, 8192),
        )?;
        let raw = RawRows::of_fitted_columns(&rows)?;
        let mut columns = vec![Vec::new(); raw.len];
        raw.for_each(&rows, |_, _, values| {
            for (at, column) in columns.iter_mut().enumerate() {
                column.push(values.as_ref().map_or(f64::NAN, |values| values[at]));
            }
            Ok(())
        })?;
        let (mut columns, mut numbers, mut named, mut numbered) =
            (columns.into_iter(), Vec::new(), Vec::new(), Vec::new());
        for column in rows
            .columns()
            .iter()
            .filter(|_| rows.array_shape().is_none())
        {
            let values = column.kind.is_fitted().then(|| columns.next()).flatten();
            match (column.kind, values) {
                (ColumnKind::Category | ColumnKind::Identifier, _) => {
                    named.push(column.name.clone())
                }
                (ColumnKind::Number, Some(values)) => {
                    if values.iter().all(|value| value.fract() == 0.0) {
                        numbered.push(column.name.clone());
                    }
                    numbers.push(values);
                }
                _ => {}
            }
        }
        Ok(Self {
            rows,
            numbers,
            may_name_machines: [named, numbered].concat(),
        })
    }

    /// Whether each value of some text fills one run of rows, as products do in a sorted table, and the rows within
    /// a run are independent.
    fn is_sorted_by_name(&self) -> Result<bool> {
        let is_text = |column: &&ColumnUse| {
            matches!(column.kind, ColumnKind::Category | ColumnKind::Identifier)
        };
        let names: Vec<String> = self
            .rows
            .columns()
            .iter()
            .filter(is_text)
            .map(|column| column.name.clone())
            .collect();
        let order = Vec::from_iter(0..self.rows.len());
        let is_sorted_by = |codes: &Codes| {
            (2..=order.len() / 4).contains(&codes.count) && codes.of_rows.is_sorted()
        };
        let is_independent = |codes: Codes| {
            let runs = codes.rows(&order);
            self.numbers
                .iter()
                .all(|readings| dependence::correlation(&series_of(readings, &runs)) <= 0.0)
        };
        Ok(Codes::read(&self.rows, &names)?
            .into_iter()
            .filter(is_sorted_by)
            .any(is_independent))
    }

    /// Whether the rows of the `machines` depend on those before. Without times, that must be plain in many columns.
    fn depends(&self, machines: &[Vec<usize>], has_times: bool) -> bool {
        let columns = self
            .numbers
            .iter()
            .map(|readings| series_of(readings, machines));
        if has_times {
            let is_constant = |series: Vec<Vec<f64>>| {
                series
                    .iter()
                    .all(|readings| readings.windows(2).all(|pair| pair[0] == pair[1]))
            };
            // As a table, one reading or constants would leave nothing to learn.
            return columns
                .clone()
                .any(|series| dependence::is_correlated(&series))
                || (!self.numbers.is_empty()
                    && (self
                        .rows
                        .columns()
                        .iter()
                        .filter(|column| column.kind.is_fitted())
                        .count()
                        == 1
                        || columns.clone().all(is_constant)));
        }
        // Whatever goes with the column that a table is sorted by seems to follow its last value too.
        if columns.clone().any(|series| dependence::is_sorted(&series)) {
            return false;
        }
        let votes: Vec<bool> = columns
            .clone()
            .filter_map(|series| dependence::plainly_follows(&series))
            .collect();
        // One reading alone, or with only flags beside it, makes a poor table and is likelier a log.
        if self
            .numbers
            .iter()
            .filter(|readings| !dependence::is_flag(readings))
            .count()
            <= 1
        {
            return columns
                .filter(|series| dependence::changes_often(series))
                .any(|series| dependence::is_correlated(&series));
        }
        4 * votes.iter().filter(|&&follows| follows).count() >= votes.len().max(1)
    }
}
