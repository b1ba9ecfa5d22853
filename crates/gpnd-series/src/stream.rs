//! Scores a log's rows in the order of time: those of a table, or one at a time as they arrive.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::clock::reading_order;
use crate::columns::Reader;
use crate::events::{Event, Tracker};
use crate::model::follow;
use crate::readings::{Role, Row};
use crate::regime::Track;
use crate::{Detail, Finding, SeriesModel, Suspect, Symptom, Terms};
use gpnd_data::{Batch, Batches, Cell, Dataset, Error, Fault, Result};

/// The cells that are read at a time.
const BATCH_CELLS: usize = 1 << 17;

/// A row with its score.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scored {
    /// What the model makes of it.
    pub finding: Finding,
    /// Its time, or NaN.
    pub time: f64,
    /// Its machine's number, if the model knows that.
    pub machine: Option<usize>,
    /// A bit for each column that it lacks. Columns 64 apart share one.
    pub missing: u64,
}

/// What a stream remembers of each machine. It takes constant memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// By the machines' numbers, one for each regime.
    tracks: BTreeMap<usize, Vec<Track>>,
    events: Tracker,
    rows: u64,
}

/// A row that is ready for the model.
struct Encoded {
    time: f64,
    values: Vec<f64>,
    machine: Option<usize>,
    /// A machine or category that was never seen, with its column.
    unknown: Option<(usize, String)>,
    is_wanted: bool,
}

impl SeriesModel {
    /// Scores each row of `data`, after those before it in its file, whichever are selected.
    ///
    /// # Errors
    /// If the data lacks a column, or none of its times can be read.
    pub fn stream(&self, data: &Dataset, detail: Detail) -> Result<Stream> {
        Stream::new(Arc::new(self.clone()), data, detail, None)
    }

    /// Scores the next row, which has a cell for each of the [columns](Self::columns). Also gives the
    /// event that it ends, if any: a run of scores above the `threshold`.
    ///
    /// # Errors
    /// If the row does not suit the model. It is then not remembered.
    pub fn score_next(
        &self,
        memory: &mut Memory,
        time: Option<f64>,
        cells: &[Cell],
        detail: Detail,
        threshold: f64,
    ) -> Result<(Scored, Option<Event>)> {
        let roles = self
            .columns
            .parts
            .roles
            .iter()
            .chain(std::iter::repeat(&Role::Machine));
        let cells: Vec<Cell> = cells
            .iter()
            .zip(roles)
            .map(|(&cell, role)| match (cell, role) {
                (Cell::Text(text), Role::Judged | Role::Given)
                    if gpnd_data::is_status_word(text) =>
                {
                    Cell::Missing
                }
                _ => cell,
            })
            .collect();
        let values = self.columns.preprocessing.raw_cells(&cells)?;
        let time = time.filter(|time| time.is_finite()).unwrap_or(f64::NAN);
        let row = self.encode(
            time,
            values,
            |column| cells[column].to_string().trim().to_owned(),
            true,
        );
        let scored = self
            .follow(memory, &[&row], detail.max(Detail::Suspects))
            .remove(0);
        let event = memory.events.observe(self, memory.rows, &scored, threshold);
        memory.rows += 1;
        Ok((scored, event))
    }

    fn encode<T: AsRef<str>>(
        &self,
        time: f64,
        mut values: Vec<f64>,
        text: impl Fn(usize) -> T,
        is_wanted: bool,
    ) -> Encoded {
        let machine = self
            .columns
            .encode(&mut values, &text)
            .filter(|&machine| !self.learned.machines[machine].is_empty());
        let unknown =
            (0..values.len()).find(|&column| self.columns.is_unknown(column, values[column]));
        let unknown = self.columns.by().filter(|_| machine.is_none()).or(unknown);
        Encoded {
            time,
            values,
            machine,
            unknown: unknown.map(|column| (column, text(column).as_ref().to_owned())),
            is_wanted,
        }
    }

    /// Gives a result for each row that is wanted.
    fn follow(&self, memory: &mut Memory, rows: &[&Encoded], detail: Detail) -> Vec<Scored> {
        let mut by_machine = BTreeMap::<usize, Vec<_>>::new();
        for row in rows {
            let entry = row
                .machine
                .map(|machine| by_machine.entry(machine).or_default());
            entry.into_iter().for_each(|rows| {
                rows.push((
                    Row {
                        time: row.time,
                        values: &row.values,
                        follows: true,
                    },
                    row.is_wanted,
                ))
            });
        }
        let mut work: Vec<_> = by_machine
            .into_iter()
            .map(|(machine, rows)| {
                (
                    machine,
                    rows,
                    memory.tracks.remove(&machine).unwrap_or_default(),
                )
            })
            .collect();
        let judge = |(machine, rows, tracks): &mut (usize, Vec<_>, Vec<Track>)| {
            (
                *machine,
                follow(&self.learned.machines[*machine], tracks, rows, detail).into_iter(),
            )
        };
        let mut findings: BTreeMap<_, _> = if work.len() > 1 {
            work.par_iter_mut().map(judge).collect()
        } else {
            work.iter_mut().map(judge).collect()
        };
        memory.tracks.extend(
            work.into_iter()
                .map(|(machine, _, tracks)| (machine, tracks)),
        );
        let scored = rows.iter().filter(|row| row.is_wanted).map(|row| {
            let finding = row
                .machine
                .and_then(|machine| findings.get_mut(&machine)?.next());
            let missing = row.values.iter().zip(0..).fold(0, |bits, (value, at)| {
                bits | u64::from(value.is_nan()).rotate_left(at)
            });
            Scored {
                finding: self.complete(
                    finding.unwrap_or(Finding::new(Terms::default())),
                    row,
                    detail,
                ),
                time: row.time,
                machine: row.machine,
                missing,
            }
        });
        scored.collect()
    }

    /// Adds what needs no regime: the exact readings, and the term for what is unknown.
    fn complete(&self, mut finding: Finding, row: &Encoded, detail: Detail) -> Finding {
        for suspect in &mut finding.suspects {
            let reading = row.values[suspect.column];
            if !suspect.is_rate || reading.is_nan() {
                suspect.value = reading;
            }
            if self.is_empty(&row.values) {
                suspect.symptom = Symptom::Missing;
            }
        }
        if row.unknown.is_some() || (!self.learned.may_be_empty && self.is_empty(&row.values)) {
            finding.terms.unknown = (self.learned.unknown_score - finding.score).max(0.0);
            finding.score += finding.terms.unknown;
        }
        if let Some((column, name)) = row.unknown.clone().filter(|_| detail > Detail::Score) {
            finding.suspects.insert(
                0,
                Suspect::new_value(column, name, self.learned.unknown_score),
            );
        }
        finding
    }
}

impl Memory {
    /// The events that have not ended yet.
    pub fn open_events(&self, model: &SeriesModel) -> Vec<Event> {
        self.events.open(model)
    }

    /// What [`Self::from_bytes`] takes.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self)
            .expect("numbers, strings and collections of known length can be written")
    }

    /// The memory of a stream that this `model` scored, or one that it was updated from.
    ///
    /// # Errors
    /// If the bytes are damaged, or do not suit the model.
    pub fn from_bytes(bytes: &[u8], model: &SeriesModel) -> Result<Self> {
        let suits = |(&machine, tracks): (&usize, &Vec<Track>)| {
            let regimes = model
                .learned
                .machines
                .get(machine)
                .filter(|regimes| regimes.len() >= tracks.len());
            regimes.is_some_and(|regimes| {
                regimes
                    .iter()
                    .zip(tracks)
                    .all(|(regime, track)| regime.suits(track))
            })
        };
        let memory = postcard::from_bytes::<Self>(bytes).ok();
        let memory =
            memory.filter(|memory| memory.tracks.iter().all(suits) && memory.events.suits(model));
        memory
            .ok_or_else(|| Error::invalid("state", "it is damaged, or was saved by another model"))
    }
}

/// The iterator of [`SeriesModel::stream`]. It holds each row's time, and the results of a log that is
/// newest first. An error that is not one row's ends it.
#[derive(Debug)]
pub struct Stream {
    model: Arc<SeriesModel>,
    detail: Detail,
    threshold: Option<f64>,
    reader: Reader,
    times: Vec<f64>,
    batches: Batches,
    /// For each result that is still owed: its row's place in time, and its own in the results. The next is last.
    wanted: Vec<(usize, usize)>,
    memory: Memory,
    /// The results from number `given` on, some of which may not be there yet.
    ready: VecDeque<Option<Result<Scored>>>,
    given: usize,
    events: Vec<Event>,
    /// The rows of earlier parts, if this is a part of a live stream.
    first_row: Option<u64>,
    rows: u64,
    rows_after_gaps: u64,
    high_rows: u64,
}

impl Stream {
    /// As [`SeriesModel::stream`]. With a `threshold` it also finds the [events](Self::events) of the selected rows.
    ///
    /// # Errors
    /// As [`SeriesModel::stream`].
    pub fn new(
        model: Arc<SeriesModel>,
        data: &Dataset,
        detail: Detail,
        threshold: Option<f64>,
    ) -> Result<Self> {
        Self::start(model, data, detail, threshold, None)
    }

    /// As [`Self::new`], for rows that follow those in the `memory`, and that more will follow. They are taken in
    /// their own order. [`Self::into_memory`] gives it back. After an error it stays where it is, and counts the rows.
    ///
    /// # Errors
    /// As [`SeriesModel::stream`].
    pub fn resume(
        model: Arc<SeriesModel>,
        data: &Dataset,
        detail: Detail,
        threshold: f64,
        memory: &mut Memory,
    ) -> Result<Self> {
        let first_row = memory.rows;
        memory.rows += data.unselected().len() as u64;
        let stream = Self::start(model, data, detail, Some(threshold), Some(first_row))?;
        Ok(Self {
            memory: std::mem::take(memory),
            ..stream
        })
    }

    /// What it remembers of the rows so far.
    pub fn into_memory(self) -> Memory {
        self.memory
    }

    fn start(
        model: Arc<SeriesModel>,
        data: &Dataset,
        detail: Detail,
        threshold: Option<f64>,
        first_row: Option<u64>,
    ) -> Result<Self> {
        let all = data.unselected().with_status_words();
        let reader = Reader::new(
            model.columns.preprocessing.raw_rows(&all)?,
            &all,
            model.columns.clock_of(&all),
        )?;
        let times = model.columns.times(&all)?;
        let mut order = if first_row.is_some() {
            (0..times.len()).collect()
        } else {
            reading_order(&times)
        };
        // Either order is its own inverse.
        let mut wanted: Vec<_> = (0..data.len())
            .map(|index| (order[data.row(index)], index))
            .collect();
        wanted.sort_unstable_by(|a, b| b.cmp(a));
        order.truncate(wanted.first().map_or(0, |last| last.0 + 1));
        let batches = all
            .select(&order)?
            .batches((BATCH_CELLS / reader.raw.len).max(1));
        Ok(Self {
            detail: detail.max(if threshold.is_some() {
                Detail::Suspects
            } else {
                Detail::Score
            }),
            model,
            threshold,
            reader,
            times,
            batches,
            wanted,
            memory: Memory::default(),
            ready: VecDeque::new(),
            given: 0,
            events: Vec::new(),
            first_row,
            rows: 0,
            rows_after_gaps: 0,
            high_rows: 0,
        })
    }

    /// Takes the events that have ended so far. After the last row, all have.
    pub fn events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// The rows that the model compares at once, if the table has fewer.
    pub fn unfilled_window(&self) -> Option<usize> {
        Some(self.model.window()).filter(|&window| self.times.len() < window)
    }

    /// Whether most rows so far came after a gap, as they do if they are in no order, or far sparser than the fitted ones.
    pub fn is_mostly_gaps(&self) -> bool {
        self.rows > 10 && 2 * self.rows_after_gaps > self.rows
    }

    /// Whether most rows so far scored high under a model without times, as they do if they are in no order.
    pub fn may_be_shuffled(&self) -> bool {
        self.model.time_column().is_none() && self.rows > 10 && 2 * self.high_rows > self.rows
    }

    fn score_batch(&mut self, batch: &Batch) {
        let count = self
            .wanted
            .iter()
            .rev()
            .take_while(|&&(place, _)| place < batch.start() + batch.len())
            .count();
        let mut wanted = self.wanted.split_off(self.wanted.len() - count);
        wanted.reverse();
        let Self {
            model,
            reader,
            times,
            memory,
            ..
        } = self;
        let read = |at: usize| -> Result<Encoded, Fault> {
            let (time, mut values) = (times[batch.row(at)], vec![0.0; reader.raw.len]);
            reader.read(batch, at, time, &mut values)?;
            let is_wanted = wanted
                .binary_search_by_key(&(batch.start() + at), |&(place, _)| place)
                .is_ok();
            Ok(model.encode(
                time,
                values,
                |column| reader.raw.text(batch, at, column).unwrap_or_default(),
                is_wanted,
            ))
        };
        let rows: Vec<_> = (0..batch.len())
            .into_par_iter()
            .with_min_len(64)
            .map(read)
            .collect();
        let readable: Vec<_> = rows.iter().flatten().collect();
        let mut scored = model.follow(memory, &readable, self.detail);
        scored.reverse();

        for repeats in wanted.chunk_by(|a, b| a.0 == b.0) {
            let at = repeats[0].0 - batch.start();
            let result = rows[at].as_ref().map(|_| {
                scored
                    .pop()
                    .expect("each wanted row that was read is scored")
            });
            if let Ok(scored) = &result {
                self.rows += 1;
                self.rows_after_gaps += u64::from(scored.finding.is_after_gap);
                self.high_rows += u64::from(scored.finding.score > 1.0);
                let observe = |threshold| {
                    self.memory.events.observe(
                        &self.model,
                        self.first_row.unwrap_or(0) + batch.row(at) as u64,
                        scored,
                        threshold,
                    )
                };
                self.events.extend(self.threshold.and_then(observe));
            }
            for &(_, index) in repeats {
                let slot = index - self.given;
                self.ready
                    .resize_with(self.ready.len().max(slot + 1), || None);
                self.ready[slot] = Some(
                    result
                        .clone()
                        .map_err(|fault| batch.sample_error(at, fault.clone())),
                );
            }
        }
        if self.wanted.is_empty() && self.first_row.is_none() {
            self.events.extend(self.memory.open_events(&self.model));
        }
    }
}

impl Iterator for Stream {
    type Item = Result<Scored>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.front().is_none_or(Option::is_none) {
            match self.batches.next()? {
                Ok(batch) => self.score_batch(&batch),
                Err(error) => return Some(Err(error)),
            }
        }
        self.given += 1;
        self.ready.pop_front()?
    }
}
