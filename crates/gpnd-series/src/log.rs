//! A normal log in memory, machine by machine.

use crate::clock::{Clock, is_dated, is_newest_first, reading_order};
use crate::columns::{Columns, Reader};
use crate::excursions::excursions;
use crate::find::{FEWEST_ROWS, Layout, Settings};
use crate::readings::{Readings, Role, Row};
use gpnd_data::{Dataset, Error, Fault, RawRows, Result, category_key, gross_outliers};

/// The values that are held. Of a longer log, some stretches are.
const MOST_VALUES: usize = 20_000_000;
const STRETCHES: usize = 20;
/// Without times, rows this far apart in their file have a gap between them.
const LONGEST_SKIP: usize = 16;
/// The window is the longest of these that a machine's rows hold five times.
const WINDOWS: [usize; 4] = [256, 64, 16, 4];
const FEWEST_WINDOWS: usize = 5;

/// Normal readings in time, ready for a [`SeriesModel`](crate::SeriesModel) to learn from or calibrate on.
#[derive(Debug)]
pub struct Log {
    pub(crate) columns: Columns,
    /// By the machines' numbers.
    pub(crate) machines: Vec<Readings>,
    pub(crate) window: Option<usize>,
    /// The table, with its counters as numbers and its machines as a category.
    pub data: Dataset,
    /// Whether it was read from its end.
    pub is_newest_first: bool,
    /// The rows that cannot be read or hold a gross outlier, each with the reason.
    pub left_out: Vec<(usize, Error)>,
    /// The rows that were left out since they lie far beyond the rest, in ascending order.
    pub outliers: Vec<usize>,
    /// How many rows were passed over, since a log is held only up to 20 million values.
    pub passed_over: usize,
}

impl Log {
    /// The log that `normal` is, if any.
    ///
    /// A table of 30 rows or more is one if its times are in order, either way round, and some column depends
    /// on its last value. Without times, a quarter of its columns must plainly do so. The `settings` can make
    /// any table or array of vectors a log.
    ///
    /// # Errors
    /// If a setting does not suit the data, a log's times cannot be read or are in no order, or many rows cannot be read.
    pub fn find(normal: &Dataset, settings: &Settings) -> Result<Option<Self>> {
        let Some(Layout {
            data,
            clock,
            times,
            by,
        }) = Layout::find(normal, settings)?
        else {
            return Ok(None);
        };
        let reader = Reader::new(RawRows::of_fitted_columns(&data)?, &data, clock.as_ref())?;
        let held = held_rows(&times, reader.raw.len);
        let mut unreadable = Vec::new();
        visit(
            &data,
            &reader,
            &times,
            &held,
            &mut unreadable,
            |_, _, _, _| {},
        )?;
        let readable = held.iter().copied().filter(|row| {
            unreadable
                .binary_search_by_key(row, |(row, _)| *row)
                .is_err()
        });
        let mut readable: Vec<usize> = readable.collect();
        readable.sort_unstable();
        let columns = Columns::fit(
            &data.select(&readable)?,
            clock,
            by.as_deref(),
            settings.given,
        )?;
        Self::read(data, columns, &times, settings.window).map(Some)
    }

    /// Adds to the `columns` each machine and each category's value that they lack.
    pub(crate) fn read(
        data: Dataset,
        mut columns: Columns,
        times: &[f64],
        window: Option<usize>,
    ) -> Result<Self> {
        let reader = Reader::new(
            columns.preprocessing.raw_rows(&data)?,
            &data,
            columns.clock_of(&data),
        )?;
        let (width, held) = (reader.raw.len, held_rows(times, reader.raw.len));
        if columns.by().is_none() && columns.parts.machines.is_empty() {
            columns.add_machine("");
        }
        let mut machines = vec![Readings::default(); columns.parts.machines.len()];
        if let [only] = &mut machines[..] {
            only.values.reserve_exact(held.len() * width);
        }
        // The number of gaps in the file so far, and that at each machine's last row.
        let (mut gaps, mut gaps_at, mut before, mut left_out) = (0, Vec::new(), None, Vec::new());
        visit(
            &data,
            &reader,
            times,
            &held,
            &mut left_out,
            |batch, at, index, values| {
                let text = |column| reader.raw.text(batch, at, column).unwrap_or_default();
                let by = columns.by();
                let machine = columns
                    .encode(values, text)
                    .unwrap_or_else(|| columns.add_machine(&by.map(text).unwrap_or_default()));
                for column in (0..width).filter(|&column| Some(column) != by) {
                    if columns.is_unknown(column, values[column]) {
                        columns
                            .parts
                            .accepted
                            .insert((column, category_key(&text(column))));
                    }
                }
                let skip = before
                    .replace(batch.row(at))
                    .map_or(0, |before: usize| before.abs_diff(batch.row(at)));
                gaps += usize::from(skip > LONGEST_SKIP && times[index].is_nan());
                machines.resize(columns.parts.machines.len(), Readings::default());
                gaps_at.resize(machines.len(), 0);
                let follows = std::mem::replace(&mut gaps_at[machine], gaps) == gaps;
                machines[machine].push(
                    index,
                    Row {
                        time: times[index],
                        values,
                        follows,
                    },
                );
            },
        )?;

        let is_number: Vec<bool> = columns
            .parts
            .roles
            .iter()
            .map(|role| matches!(role, Role::Judged | Role::Given))
            .collect();
        for readings in &mut machines {
            let found = gross_outliers(&readings.values, &is_number);
            left_out.extend(found.iter().map(|&(row, column)| {
                let fault = Fault::OutlyingValue {
                    at: reader.raw.place(column),
                    value: readings.row(row).values[column],
                };
                (
                    readings.indices[row],
                    data.sample_error(readings.indices[row], fault),
                )
            }));
            readings.leave_out(&found.iter().map(|&(row, _)| row).collect::<Vec<_>>());
        }
        left_out.sort_by_key(|&(index, _)| index);
        Ok(Self {
            columns,
            machines,
            window,
            is_newest_first: is_newest_first(times),
            left_out,
            outliers: Vec::new(),
            passed_over: data.len() - held.len(),
            data,
        })
    }

    /// The number of rows that it holds.
    pub fn rows(&self) -> usize {
        self.machines.iter().map(Readings::len).sum()
    }

    /// The name of the column of times, if there is one.
    pub fn time_column(&self) -> Option<&str> {
        self.columns
            .parts
            .clock
            .as_ref()
            .map(|clock: &Clock| clock.column.as_str())
    }

    /// The name of the column that tells its machines apart, if there is one.
    pub fn by(&self) -> Option<&str> {
        Some(self.columns.name(self.columns.by()?))
    }

    /// Each machine's name and number of rows.
    pub fn machines(&self) -> impl Iterator<Item = (&str, usize)> {
        self.columns
            .parts
            .machines
            .iter()
            .map(String::as_str)
            .zip(self.machines.iter().map(Readings::len))
    }

    /// Whether many rows of one machine share their times, as they would if it were several.
    pub fn shares_times(&self) -> bool {
        self.machines.iter().any(|readings| {
            let mut times: Vec<f64> = readings
                .times
                .iter()
                .copied()
                .filter(|&time| is_dated(time))
                .collect();
            times.sort_unstable_by(f64::total_cmp);
            4 * times.windows(2).filter(|pair| pair[0] == pair[1]).count() > readings.len()
        })
    }

    /// The rows that a machine needs to be learned.
    pub fn fewest_rows(&self) -> usize {
        self.window
            .map_or(FEWEST_ROWS, |window| FEWEST_WINDOWS * window.max(2))
    }

    /// The window of a machine with so many `rows`.
    pub fn window(&self, rows: usize) -> usize {
        let longest = WINDOWS
            .into_iter()
            .find(|window| FEWEST_WINDOWS * window <= rows);
        self.window.or(longest).unwrap_or(1)
    }

    /// Leaves out each machine's start-up, stop or shutdown: the rows in which some column is far from
    /// its usual range, in one or two stretches only, unless those are over a third of the rows.
    pub fn leave_out_excursions(&mut self) {
        for machine in 0..self.machines.len() {
            let readings = &self.machines[machine];
            let mut is_away = vec![false; readings.len()];
            for column in (0..readings.width())
                .filter(|&column| self.columns.parts.roles[column] == Role::Judged)
            {
                for stretch in excursions(&readings.column(column).collect::<Vec<_>>()) {
                    is_away[stretch].fill(true);
                }
            }
            let away: Vec<usize> = (0..is_away.len()).filter(|&row| is_away[row]).collect();
            self.leave_out(machine, &away);
        }
    }

    /// Drops a machine's `rows`, which are in ascending order, unless too few would stay. Returns true if it did.
    pub(crate) fn leave_out(&mut self, machine: usize, rows: &[usize]) -> bool {
        let fewest = self.fewest_rows();
        let readings = &mut self.machines[machine];
        if rows.is_empty()
            || 3 * rows.len() > readings.len()
            || readings.len() - rows.len() < fewest
        {
            return false;
        }
        self.outliers
            .extend(rows.iter().map(|&row| readings.indices[row]));
        self.outliers.sort_unstable();
        readings.leave_out(rows);
        true
    }
}

/// The rows to hold, oldest first: all, or some equal stretches that end with the last row.
fn held_rows(times: &[f64], width: usize) -> Vec<usize> {
    let (order, room) = (reading_order(times), MOST_VALUES / (width + 3) / STRETCHES);
    let stretches = order.rchunks(order.len().div_ceil(STRETCHES).max(1)).rev();
    stretches
        .flat_map(|stretch| &stretch[stretch.len().saturating_sub(room)..])
        .copied()
        .collect()
}

/// Shows each of the `rows` that can be read, with its place in its batch and its index. The others go to
/// `unreadable`, in ascending order.
fn visit(
    data: &Dataset,
    reader: &Reader,
    times: &[f64],
    rows: &[usize],
    unreadable: &mut Vec<(usize, Error)>,
    mut show: impl FnMut(&gpnd_data::Batch, usize, usize, &mut [f64]),
) -> Result<()> {
    let (data, mut values) = (data.select(rows)?, vec![0.0; reader.raw.len]);
    for batch in data.batches(1024) {
        let batch = batch?;
        for (at, &index) in rows[batch.start()..][..batch.len()].iter().enumerate() {
            match reader.read(&batch, at, times[index], &mut values) {
                Ok(()) => show(&batch, at, index, &mut values),
                Err(fault) => unreadable.push((index, batch.sample_error(at, fault))),
            }
        }
    }
    unreadable.sort_by_key(|&(index, _)| index);
    data.refuse_many(unreadable)
}
