//! The scores of a normal log, by a model that has not seen them.

use crate::events::{EventCounts, LULL};
use crate::readings::Readings;
use crate::regime::Regime;
use gpnd_calibrate::{Calibration, outlier_fence};
use gpnd_density::quantile;

/// A calibration keeps so many quantiles at most.
const MOST_SCORES: usize = 100_000;
/// More high scores than this share are a kind of normal running.
const MOST_OUTLYING: f64 = 0.1;
/// High scores that come again and again, as bursts of traffic do, are part of normal running. So an event
/// is an outlier only if it holds at least one in so many of them.
const MOST_EVENTS: usize = 5;

/// Each machine's held-out scores, in the order of time.
#[derive(Debug, Default)]
pub struct HeldOut {
    machines: Vec<Vec<f64>>,
    /// The time that their rows cover, without gaps.
    duration: f64,
    /// The row and the score of each event's peak, with those that were left out.
    pub(crate) peaks: Vec<(usize, f64)>,
}

impl HeldOut {
    pub(crate) fn add(&mut self, readings: &Readings, regime: &Regime, scores: Vec<f64>) {
        let steps = readings
            .times
            .windows(2)
            .filter_map(|pair| regime.elapsed(pair[0], pair[1]));
        self.duration += steps.sum::<f64>();
        self.add_peaks(readings, &scores, 0..scores.len());
        self.machines.push(scores);
    }

    /// Adds those of the `rows` that score highest within a lull on either side.
    pub(crate) fn add_peaks(
        &mut self,
        readings: &Readings,
        scores: &[f64],
        rows: impl Iterator<Item = usize>,
    ) {
        let is_peak = |&row: &usize| {
            scores[row.saturating_sub(LULL)..row]
                .iter()
                .all(|&other| other < scores[row])
                && scores[row..]
                    .iter()
                    .take(LULL + 1)
                    .all(|&other| other <= scores[row])
        };
        self.peaks.extend(
            rows.filter(is_peak)
                .map(|row| (readings.indices[row], scores[row])),
        );
    }

    /// All scores.
    pub fn scores(&self) -> impl Iterator<Item = f64> {
        self.machines.iter().flatten().copied()
    }

    /// Each row counts once, so any rate down to one in the log's length can be chosen.
    ///
    /// # Errors
    /// If there is no score.
    pub fn calibration(&self) -> gpnd_calibrate::Result<Calibration> {
        let mut scores: Vec<f64> = self.scores().collect();
        scores.sort_unstable_by(|a, b| b.total_cmp(a));
        let step = scores.len().div_ceil(MOST_SCORES).max(1);
        Calibration::new(scores.into_iter().step_by(step).collect())
    }

    /// How many false events each threshold gives, in the time that the machines ran side by side.
    pub fn event_counts(&self) -> EventCounts {
        EventCounts::new(
            &self.machines,
            self.duration / self.machines.len().max(1) as f64,
        )
    }

    /// The rows and scores of the `count` highest peaks, highest first.
    pub fn suspects(&self, count: usize) -> Vec<(usize, f64)> {
        let mut peaks = self.peaks.clone();
        peaks.sort_by(|a, b| b.1.total_cmp(&a.1));
        peaks.truncate(count);
        peaks
    }

    /// How many rows of a machine are worth one independent score. A fault raises some in any log.
    pub fn memory(&self) -> usize {
        let of_machine = |scores: &Vec<f64>| {
            let median = quantile(scores.iter().copied(), 0.5);
            let is_high: Vec<bool> = scores.iter().map(|&score| score > median).collect();
            gpnd_metrics::autocorrelation_time(&is_high)
        };
        quantile(self.machines.iter().map(of_machine), 0.5)
            .max((LULL / 2) as f64)
            .round() as usize
    }
}

/// The rows of the few events whose `scores` are far beyond the rest, in ascending order.
pub(crate) fn outliers(scores: &[f64]) -> Vec<usize> {
    let fence = outlier_fence(scores.to_vec(), MOST_OUTLYING);
    let beyond: Vec<usize> = (0..scores.len())
        .filter(|&row| scores[row] > fence)
        .collect();
    let events = beyond
        .chunk_by(|a, b| b - a <= LULL)
        .filter(|event| MOST_EVENTS * event.len() >= beyond.len());
    events
        .flat_map(|event| event[0]..=event[event.len() - 1])
        .collect()
}
