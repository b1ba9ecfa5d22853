//! What is usual at each time of day, or of the week.

use serde::{Deserialize, Serialize};

use crate::clock::{DAY, is_dated};

/// A profile needs so many days or weeks, so that the others can predict one that is held out.
const FEWEST_CYCLES: f64 = 3.0;
const MOST_BINS_A_DAY: usize = 1440;
/// A wide log gets longer bins, to stay within this many means.
const MOST_MEANS: usize = 1 << 18;

/// A day or a week, cut into equal bins.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Cycle {
    bins_a_day: usize,
    pub days: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Season {
    pub cycle: Cycle,
    /// Each bin's mean of each channel.
    means: Vec<f32>,
}

/// Sums over some rows.
#[derive(Clone)]
pub(super) struct Tally {
    counts: Vec<f64>,
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Cycle {
    /// The longest that the log covers several times, if any.
    pub fn of(times: &[f64], step: f64, channels: usize) -> Option<Self> {
        let dated = times.iter().filter(|&&time| is_dated(time));
        let mut days: Vec<i64> = dated.map(|time| (time / DAY).floor() as i64).collect();
        days.sort_unstable();
        days.dedup();
        // The first and the last day may be partial.
        let covers = |length: usize| {
            days.len() as f64 > FEWEST_CYCLES * length as f64 && 4.0 * step < length as f64 * DAY
        };
        let days = [7, 1].into_iter().find(|&length| covers(length))?;
        let finest = MOST_BINS_A_DAY.min(MOST_MEANS / days / channels) as f64;
        let steps = (DAY / step).round().max(1.0);
        Some(Self {
            bins_a_day: (steps / (steps / finest).ceil()).round() as usize,
            days,
        })
    }

    fn len(self) -> usize {
        self.bins_a_day * self.days
    }

    fn bin(self, time: f64) -> Option<usize> {
        let bin = (time / DAY * self.bins_a_day as f64)
            .round()
            .rem_euclid(self.len() as f64);
        is_dated(time).then_some((bin as usize).min(self.len() - 1))
    }
}

impl Tally {
    pub fn new(cycle: Cycle, channels: usize) -> Self {
        Self {
            counts: vec![0.0; cycle.len()],
            sums: vec![0.0; cycle.len() * channels],
            squares: vec![0.0; channels],
        }
    }

    pub fn add(&mut self, cycle: Cycle, time: f64, values: impl Iterator<Item = f64>) {
        let Some(bin) = cycle.bin(time) else {
            return;
        };
        self.counts[bin] += 1.0;
        let sums = &mut self.sums[bin * self.squares.len()..];
        for ((sum, square), value) in sums.iter_mut().zip(&mut self.squares).zip(values) {
            *sum += value;
            *square += value * value;
        }
    }
}

impl Season {
    /// From the `parts` of a log. The day's profile is shrunk toward the mean, and the week's toward the
    /// day's, by the share of its variance that noise explains. So a channel without one gets a flat line.
    pub fn fit<'a>(
        cycle: Cycle,
        channels: usize,
        parts: impl Iterator<Item = &'a Tally> + Clone,
    ) -> Self {
        let total = |pick: &dyn Fn(&Tally) -> f64| parts.clone().map(pick).sum::<f64>();
        let counts: Vec<f64> = (0..cycle.len())
            .map(|bin| total(&|part| part.counts[bin]))
            .collect();
        let rows: f64 = counts.iter().sum();
        let mut means = vec![0.0; cycle.len() * channels];
        for channel in 0..channels {
            let sums: Vec<f64> = (0..cycle.len())
                .map(|bin| total(&|part| part.sums[bin * channels + channel]))
                .collect();
            let squares = total(&|part| part.squares[channel]);
            let (mut profile, mut explained, mut freedom) = (vec![0.0; cycle.len()], 0.0, 0.0);
            for period in [1, cycle.bins_a_day, cycle.len()] {
                let pooled =
                    |values: &[f64], bin: usize| values[bin..].iter().step_by(period).sum::<f64>();
                let bins: Vec<[f64; 2]> = (0..period)
                    .map(|bin| [pooled(&counts, bin), pooled(&sums, bin)])
                    .collect();
                let filled = bins.iter().filter(|[count, _]| *count > 0.0);
                let (between, used) = (
                    filled
                        .clone()
                        .map(|[count, sum]| sum * sum / count)
                        .sum::<f64>(),
                    filled.count() as f64,
                );
                let noise = (squares - between) / (rows - used);
                // NaN, where there is no variance to divide, becomes 0.
                let trust = 1.0 - (noise * (used - freedom) / (between - explained)).min(1.0);
                let trust = trust.min(1.0);
                for (mean, [count, sum]) in profile
                    .iter_mut()
                    .zip(bins.iter().cycle())
                    .filter(|(_, bin)| bin[0] > 0.0)
                {
                    *mean += trust * (sum / count - *mean);
                }
                (explained, freedom) = (between, used);
            }
            means[channel..]
                .iter_mut()
                .step_by(channels)
                .zip(profile)
                .for_each(|(mean, value)| *mean = value as f32);
        }
        Self { cycle, means }
    }

    pub fn is_sound(&self, channels: usize) -> bool {
        let Cycle { bins_a_day, days } = self.cycle;
        (1..=MOST_BINS_A_DAY).contains(&bins_a_day)
            && (1..=7).contains(&days)
            && self.means.len() == self.cycle.len() * channels
    }

    /// Each channel's usual value, if the `time` is a date.
    pub fn at(&self, time: f64) -> Option<&[f32]> {
        self.means
            .chunks_exact(self.means.len() / self.cycle.len())
            .nth(self.cycle.bin(time)?)
    }
}
