//! Alarms as events, which is what people are paged for.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::clock::is_dated;
use crate::{Scored, SeriesModel, Suspect, Symptom};
use gpnd_data::{printable, time_text};

/// An event ends once so many rows in a row of its machine are below the threshold.
pub const LULL: usize = 16;
/// A column with less than this share of the first one's blame is not worth naming.
const LEAST_SHARE: f64 = 1.0 / 3.0;
const MOST_CAUSES: usize = 3;
/// The highest events that are counted. Nobody is paged more often.
const MOST_COUNTED: usize = 2000;

/// Novel rows of one machine, with less than a [`LULL`] between them. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The machine's name, in a fleet.
    pub machine: Option<String>,
    /// Its first novel row.
    pub start: Instant,
    /// Its last novel row.
    pub end: Instant,
    /// The row with the highest score.
    pub peak: Instant,
    /// That score.
    pub score: f64,
    /// How many of its rows are novel.
    pub rows: u64,
    /// One to three columns, the most to blame first.
    pub causes: Vec<Cause>,
}

/// A row and its time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Instant {
    /// Its position in its file or stream, from 0.
    pub row: u64,
    /// In seconds or the column's own unit. In JSON a date is text, in UTC if the log gave a zone.
    #[serde(serialize_with = "write_time")]
    pub time: Option<f64>,
}

/// A column that is to blame for an event.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// Its name, with `(rise)` for a counter.
    pub column: String,
    /// What was wrong with it in most of the event.
    pub symptom: Symptom,
    /// Its reading, or a counter's rate, where it was most to blame for that.
    pub value: Option<f64>,
    /// What was expected there.
    pub expected: Option<f64>,
    /// The name of a machine or a category that was never seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// The events that are under way, by machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tracker(BTreeMap<Option<usize>, Open>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Open {
    /// The row and time of its start, its end and its peak.
    instants: [(u64, f64); 3],
    score: f64,
    rows: u64,
    quiet_rows: usize,
    /// For each column and symptom, the sum of its blame, and the row with the most.
    blames: BTreeMap<(usize, Symptom), (f64, Suspect)>,
}

impl Tracker {
    /// Takes the next `row`, and gives the event that it ends, if any.
    pub fn observe(
        &mut self,
        model: &SeriesModel,
        row: u64,
        scored: &Scored,
        threshold: f64,
    ) -> Option<Event> {
        let (score, now) = (scored.finding.score, (row, scored.time));
        if score <= threshold {
            let open = self.0.get_mut(&scored.machine)?;
            open.quiet_rows += 1;
            let has_ended = open.quiet_rows >= LULL;
            return has_ended
                .then(|| self.0.remove(&scored.machine))
                .flatten()
                .map(|open| open.event(model, scored.machine));
        }
        let open = self.0.entry(scored.machine).or_insert(Open {
            instants: [now; 3],
            score,
            rows: 0,
            quiet_rows: 0,
            blames: BTreeMap::new(),
        });
        (open.instants[1], open.rows, open.quiet_rows) = (now, open.rows.saturating_add(1), 0);
        if score > open.score {
            (open.instants[2], open.score) = (now, score);
        }
        for suspect in &scored.finding.suspects {
            let (sum, worst) = open
                .blames
                .entry((suspect.column, suspect.symptom))
                .or_insert_with(|| (0.0, suspect.clone()));
            // Squares, so that a spike's long faint echo does not outweigh it.
            *sum += suspect.weight.powi(2);
            if suspect.weight > worst.weight {
                *worst = suspect.clone();
            }
        }
        None
    }

    pub fn open(&self, model: &SeriesModel) -> Vec<Event> {
        self.0
            .iter()
            .map(|(&machine, open)| open.event(model, machine))
            .collect()
    }

    pub fn suits(&self, model: &SeriesModel) -> bool {
        let parts = &model.columns.parts;
        self.0.iter().all(|(machine, open)| {
            machine.is_none_or(|machine| machine < parts.machines.len())
                && open.quiet_rows < LULL
                && open
                    .blames
                    .keys()
                    .all(|&(column, _)| column < parts.roles.len())
        })
    }
}

impl Open {
    fn event(&self, model: &SeriesModel, machine: Option<usize>) -> Event {
        let blames: Vec<_> = self.blames.iter().collect();
        let causes = blames
            .chunk_by(|a, b| a.0.0 == b.0.0)
            .filter_map(|symptoms| {
                let total: f64 = symptoms.iter().map(|(_, (sum, _))| sum).sum();
                let (&(column, mut symptom), (sum, worst)) =
                    *symptoms.iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
                let opposite = match symptom {
                    Symptom::High => self.blames.get(&(column, Symptom::Low)),
                    Symptom::Low => self.blames.get(&(column, Symptom::High)),
                    _ => None,
                };
                // A spike comes back, so it is high and then low. What goes on doing that is an oscillation.
                if self.rows > 2 * LULL as u64
                    && opposite.is_some_and(|(other, worst_other)| {
                        *other > 0.5 * sum && *other > 8.0 * worst_other.weight.powi(2)
                    })
                {
                    symptom = Symptom::Erratic;
                }
                let known = |value: f64| Some(value).filter(|value| value.is_finite());
                let column = worst.title(model.columns.name(column));
                Some((
                    total.sqrt(),
                    Cause {
                        column,
                        symptom,
                        value: known(worst.value),
                        expected: known(worst.rounded_expectation()),
                        name: worst.name.clone(),
                    },
                ))
            });
        let mut causes: Vec<_> = causes.collect();
        causes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = causes.first().map_or(0.0, |first| LEAST_SHARE * first.0);
        let [start, end, peak] = self.instants.map(|(row, time)| Instant {
            row,
            time: Some(time).filter(|time| time.is_finite()),
        });
        Event {
            machine: machine
                .filter(|_| model.by().is_some())
                .map(|machine| model.columns.parts.machines[machine].clone()),
            start,
            end,
            peak,
            score: self.score,
            rows: self.rows,
            causes: causes
                .into_iter()
                .take(MOST_CAUSES)
                .filter(|(weight, _)| *weight >= least)
                .map(|(_, cause)| cause)
                .collect(),
        }
    }
}

fn write_time<S: serde::Serializer>(time: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match time.filter(|&time| is_dated(time)).and_then(time_text) {
        Some(date) => date.serialize(serializer),
        None => time.serialize(serializer),
    }
}

impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.time.filter(|&time| is_dated(time)).and_then(time_text) {
            Some(date) => f.write_str(&date),
            None => write!(f, "row {}", self.row),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {}", self.column, self.symptom)?;
        match (&self.name, self.value, self.expected, self.symptom) {
            (Some(name), ..) if !name.is_empty() => write!(f, " ({name})"),
            (_, Some(value), Some(expected), Symptom::High | Symptom::Low) => {
                write!(f, " ({value}, expected {expected})")
            }
            (_, Some(value), _, Symptom::Stuck) => write!(f, " at {value}"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let machine = self
            .machine
            .as_ref()
            .map_or(String::new(), |name| format!(" on {name}"));
        let causes: Vec<String> = self.causes.iter().map(Cause::to_string).collect();
        f.write_str(&printable(&format!(
            "{} to {}{machine}: {}",
            self.start,
            self.end,
            causes.join("; ")
        )))
    }
}

/// How many events a normal log has at each threshold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventCounts {
    /// No threshold from entry `k` up gives more than `k` events. They are in descending order.
    thresholds: Vec<f64>,
    /// The time that the log covers, without its gaps, in the unit of its times.
    pub duration: f64,
}

impl EventCounts {
    /// For each machine's `scores`, in the order of time.
    pub fn new(scores: &[Vec<f64>], duration: f64) -> Self {
        // A row starts an event at the thresholds from the highest score of the lull before it up to its own.
        let mut changes = Vec::new();
        for scores in scores {
            for (row, &score) in scores.iter().enumerate() {
                let before = scores[row.saturating_sub(LULL)..row]
                    .iter()
                    .copied()
                    .fold(f64::MIN, f64::max);
                if score > before {
                    changes.extend([(score, 1), (before, -1)]);
                }
            }
        }
        changes.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        // Lower down, events merge into a lasting alarm, which is no fewer alarms.
        let lowest = gpnd_density::quantile(scores.iter().flatten().copied(), 0.8);
        let (mut thresholds, mut events) = (Vec::new(), 0i64);
        for (threshold, change) in changes
            .into_iter()
            .take_while(|&(threshold, _)| threshold >= lowest)
        {
            events += change;
            if events > thresholds.len() as i64 && thresholds.len() < MOST_COUNTED {
                thresholds.push(threshold);
            }
        }
        Self {
            thresholds,
            duration,
        }
    }

    /// The least threshold for so many events in each unit of time, counting one more than the log has, as a
    /// conformal p-value does. It is `None` if the log is shorter than the time between two.
    pub fn threshold(&self, rate: f64) -> Option<f64> {
        let allowed = ((rate * self.duration) as usize).checked_sub(1)?;
        self.thresholds
            .get(allowed)
            .or(self.thresholds.last())
            .copied()
    }
}
