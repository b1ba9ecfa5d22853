//! The recent past of one machine, from which its next rows are judged.

use serde::{Deserialize, Serialize};

use super::channels::Channels;
use super::dynamics::{Dynamics, LONGEST_LAG};
use super::season::Season;
use crate::readings::Row;

/// What is summed over rows, for each channel.
#[derive(Clone, Copy)]
pub(super) enum Summed {
    /// The standardised value, or what is expected in place of a missing one.
    Value,
    /// That less what the dynamics predict.
    Innovation,
    /// That less what is usual at its time of day and week.
    Seasonal,
    /// The size of its change from the row before, over the usual one.
    Change,
}

/// Running sums of the last rows, so that a mean over any stretch is one subtraction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Track {
    channels: usize,
    /// For each row: each kind of [`Summed`] for each channel, and then the time in usual steps.
    sums: Vec<f64>,
    time: f64,
    /// The rows since the last gap.
    age: usize,
    /// Each channel's last reading, and for how many rows before that it was the same.
    runs: Vec<(f64, u32)>,
}

/// A row's place in a [`Track`], until that forgets.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub at: usize,
    /// The rows since the last gap, itself included.
    pub age: usize,
    pub has_season: bool,
}

impl Track {
    pub(super) fn new(channels: usize) -> Self {
        Self {
            channels,
            sums: vec![0.0; 4 * channels + 1],
            time: f64::NAN,
            age: 0,
            runs: vec![(f64::INFINITY, 0); channels],
        }
    }

    /// Whether a state that was read from a file is one of so many `channels`, with the rows for a `window`.
    pub(super) fn is_sound(&self, channels: usize, window: usize) -> bool {
        let needed = if self.age == 0 {
            0
        } else {
            self.age.saturating_add(LONGEST_LAG).min(memory(window))
        };
        self.channels == channels
            && self.runs.len() == channels
            && self.sums.len().is_multiple_of(self.width())
            && self.len() > needed
    }

    fn width(&self) -> usize {
        4 * self.channels + 1
    }

    fn len(&self) -> usize {
        self.sums.len() / self.width()
    }

    pub(super) fn runs(&self) -> &[(f64, u32)] {
        &self.runs
    }

    /// The mean of each channel over the `rows` that end `at` a place.
    pub(super) fn means(&self, what: Summed, at: usize, rows: usize) -> impl Iterator<Item = f64> {
        let sums = |at: usize| {
            &self.sums[at * self.width() + what as usize * self.channels..][..self.channels]
        };
        let share = 1.0 / rows as f64;
        sums(at)
            .iter()
            .zip(sums(at - rows))
            .map(move |(last, first)| (last - first) * share)
    }

    /// Gives the sum of one channel's values up to so many steps of some `rows` after the place `start`.
    pub(super) fn totals(
        &self,
        channel: usize,
        start: usize,
        rows: usize,
    ) -> impl Fn(usize) -> f64 {
        let (sums, stride) = (
            &self.sums[start * self.width() + channel..],
            rows * self.width(),
        );
        move |steps| sums[steps * stride]
    }

    /// The mean step over the `rows` that end `at` a place, in usual steps.
    pub(super) fn pace(&self, at: usize, rows: usize) -> f64 {
        let elapsed = |at: usize| self.sums[(at + 1) * self.width() - 1];
        (elapsed(at) - elapsed(at - rows)) / rows as f64
    }

    pub(super) fn advance(
        &mut self,
        row: Row,
        channels: &Channels,
        dynamics: &Dynamics,
        season: Option<&Season>,
    ) -> Moment {
        let step = channels
            .step(self.time, row.time)
            .filter(|_| row.follows && self.age > 0);
        // A row without a time is taken to come a usual step later.
        self.time = if row.time.is_nan() {
            self.time + channels.usual_step.unwrap_or(0.0)
        } else {
            row.time
        };
        self.age = if step.is_some() {
            self.age.saturating_add(1)
        } else {
            1
        };

        let mut added = vec![0.0; self.width()];
        let (values, rest) = added.split_at_mut(self.channels);
        let (innovations, rest) = rest.split_at_mut(self.channels);
        let predicted = if step.is_some() {
            dynamics.predict(self, self.len() - 1)
        } else {
            vec![0.0; self.channels]
        };
        for (at, (channel, (before, run))) in channels.all.iter().zip(&mut self.runs).enumerate() {
            let reading = row.values[channel.column];
            values[at] = channel.standardise(channel.source.measure(reading, *before, step));
            // A prediction from imputed values alone is no yardstick.
            let is_back = before.is_nan() && *run > 0;
            innovations[at] = if is_back {
                f64::NAN
            } else {
                values[at] - f64::from(predicted[at])
            };
            let is_same = reading == *before || (reading.is_nan() && before.is_nan());
            (*before, *run) = (reading, if is_same { run.saturating_add(1) } else { 0 });
        }
        dynamics.complete(innovations);
        for at in 0..self.channels {
            if values[at].is_nan() {
                values[at] = (f64::from(predicted[at]) + innovations[at]).clamp(-1e6, 1e6);
            }
        }
        let usual = season.and_then(|season| season.at(row.time));
        for ((seasonal, value), usual) in
            rest.iter_mut().zip(&*values).zip(usual.unwrap_or_default())
        {
            *seasonal = value - f64::from(*usual);
        }
        let changes = &mut rest[self.channels..][..self.channels];
        changes.fill(1.0);
        if step.is_some() {
            let befores = self.means(Summed::Value, self.len() - 1, 1);
            for (at, (channel, before)) in channels.all.iter().zip(befores).enumerate() {
                // An imputed value changes less than a real one, which says nothing.
                if channel.usual_change > 0.0 && !self.runs[at].0.is_nan() {
                    changes[at] = (values[at] - before).abs() / channel.usual_change;
                }
            }
        }
        rest[2 * self.channels] = step.unwrap_or(1.0);

        // After a gap, the machine is taken to have stood where it is now.
        if step.is_none() {
            innovations.fill(0.0);
            (0..LONGEST_LAG).for_each(|_| self.add(&added));
        }
        self.add(&added);
        Moment {
            at: self.len() - 1,
            age: self.age,
            has_season: usual.is_some(),
        }
    }

    fn add(&mut self, row: &[f64]) {
        let last = self.sums.len() - row.len();
        self.sums.extend_from_within(last..);
        gpnd_density::matrix::add_scaled(&mut self.sums[last + row.len()..], 1.0, row);
    }

    /// Drops the rows that no `window` will reach again, once they are many. No earlier [`Moment`] holds after this.
    pub(super) fn forget(&mut self, window: usize) {
        let kept = memory(window) + 1;
        if self.len() > 2 * kept {
            self.sums.drain(..(self.len() - kept) * self.width());
        }
    }
}

/// The rows that a row may be judged with. A window's end is rounded down to a whole block, a sixteenth of it.
pub(super) fn memory(window: usize) -> usize {
    window + window / 8 + 2 * LONGEST_LAG
}
