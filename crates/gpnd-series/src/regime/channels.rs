//! One machine's readings as standardised channels.

use serde::{Deserialize, Serialize};

use crate::readings::{Readings, Role};
use gpnd_density::quantile;

/// Standardised values stop here, so that their squares stay finite in `f32`.
const MAX_VALUE: f64 = 1e6;
/// A step that is so many times the ninth decile of steps is a gap.
const GAP: f64 = 3.0;
/// A counter rises so many times for each time that it is reset, and at least this often.
const RISES_PER_RESET: usize = 50;

/// The channels that are judged, and then those that only help to predict them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Channels {
    pub all: Vec<Channel>,
    pub judged: usize,
    /// The median time from row to row, if the log has times.
    pub usual_step: Option<f64>,
    longest_step: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Channel {
    pub column: usize,
    pub source: Source,
    pub centre: f64,
    pub scale: f64,
    /// The mean size of its standardised change from row to row.
    pub usual_change: f64,
    /// A constant has no scale, so whatever else it reads is 1 away.
    pub is_constant: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Source {
    Level,
    /// A counter's rise in a usual step.
    Rate,
    /// Whether a category has the value in this slot.
    Slot(usize),
}

impl Channels {
    pub fn fit(readings: &Readings, roles: &[Role]) -> Self {
        let steps = readings.times.windows(2).map(|pair| pair[1] - pair[0]);
        let steps = steps.filter(|&step| step > 0.0);
        let mut channels = Self {
            all: Vec::new(),
            judged: roles.iter().filter(|&&role| role == Role::Judged).count(),
            usual_step: Some(quantile(steps.clone(), 0.5)).filter(|step| step.is_finite()),
            longest_step: GAP * quantile(steps, 0.9),
        };
        let mut columns: Vec<usize> = (0..roles.len()).collect();
        columns.sort_by_key(|&column| roles[column] != Role::Judged);
        for column in columns {
            let values: Vec<f64> = readings.column(column).collect();
            let sources = match roles[column] {
                Role::Machine => Vec::new(),
                Role::Category { slots, .. } => (0..slots).map(Source::Slot).collect(),
                _ if is_counter(&values) => vec![Source::Rate],
                _ => vec![Source::Level],
            };
            for source in sources {
                let measured = (0..values.len()).map(|row| {
                    let before = row.saturating_sub(1);
                    let step = channels.step(readings.times[before], readings.times[row]);
                    source.measure(
                        values[row],
                        values[before],
                        step.filter(|_| readings.follows[row]),
                    )
                });
                let channel = Channel::fit(column, source, measured);
                channels.all.push(channel);
            }
        }
        channels
    }

    /// The time from one row to the next in usual steps, or `None` across a gap. Without times it is 1.
    pub fn step(&self, before: f64, time: f64) -> Option<f64> {
        match (time - before, self.usual_step) {
            (step, Some(_)) if step < 0.0 || step > self.longest_step => None,
            (step, Some(usual)) if step > 0.0 => Some(step / usual),
            _ => Some(1.0),
        }
    }
}

impl Source {
    /// `step` is `None` if the row follows no other. NaN is a missing value.
    pub fn measure(self, reading: f64, before: f64, step: Option<f64>) -> f64 {
        match (self, step) {
            (Self::Level, _) => reading,
            // A fall most of the way to zero is a reset, and any other is a fault.
            (Self::Rate, Some(step)) if reading >= before.min(0.25 * before) => {
                (reading - before) / step
            }
            (Self::Slot(slot), _) if !reading.is_nan() => f64::from(reading == slot as f64),
            _ => f64::NAN,
        }
    }
}

impl Channel {
    fn fit(column: usize, source: Source, values: impl Iterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
        let (first, count) = (
            values.first().copied().unwrap_or(0.0),
            values.len().max(1) as f64,
        );
        let centre = first + values.iter().map(|value| value - first).sum::<f64>() / count;
        let deviation = (values
            .iter()
            .map(|value| (value - centre).powi(2))
            .sum::<f64>()
            / count)
            .sqrt();
        let is_constant = deviation <= 1e-15 * centre.abs();
        let scale = match source {
            // A rare value would otherwise lie further from the others than any reading does.
            Source::Slot(_) => 0.5,
            _ if values.is_empty() => f64::INFINITY,
            // Large enough that rounding to `f32` is no change.
            _ if is_constant => (1e-4 * centre.abs()).max(1e-9),
            _ => deviation,
        };
        let usual_change = values
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).abs())
            .sum::<f64>()
            / count
            / scale;
        Self {
            column,
            source,
            centre,
            scale,
            usual_change,
            is_constant,
        }
    }

    pub fn standardise(&self, value: f64) -> f64 {
        let limit = if self.is_constant { 1.0 } else { MAX_VALUE };
        ((value - self.centre) / self.scale).clamp(-limit, limit)
    }
}

/// Whether the values are a running total. A setting that is raised now and then is none.
fn is_counter(values: &[f64]) -> bool {
    let present = values.iter().filter(|value| !value.is_nan());
    let pairs = || present.clone().zip(present.clone().skip(1));
    let rises = pairs().filter(|(before, after)| after > before).count();
    let falls = pairs().filter(|(before, after)| after < before).count();
    rises >= RISES_PER_RESET * falls && rises >= (values.len() / 20).max(20)
}
