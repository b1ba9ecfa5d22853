//! One pass over a normal log, which gathers all that a predictor is made from, fold by fold.

use std::ops::Range;

use faer::Mat;

use super::channels::Channels;
use super::dynamics::{Dynamics, Products};
use super::season::{Cycle, Tally};
use super::track::{Summed, Track};
use super::view::{Kind, View};
use crate::readings::Readings;
use gpnd_data::hash;
use gpnd_density::quantile;

/// The regression gains nothing from more rows than this.
const MOST_REGRESSED: usize = 50_000;
/// A log is cut into this many blocks, whose means show its slow movements.
const BLOCKS: usize = 20;
/// A random walk may stray so many times its step from block to block, in a few times the length of the log.
const REACH: f64 = 12.0;

pub(super) struct Evidence {
    pub folds: Vec<Range<usize>>,
    pub products: Vec<Products>,
    pub seasons: Option<(Cycle, Vec<Tally>)>,
    /// For each view that searches, some normal windows.
    pub windows: Vec<Windows>,
    /// For each channel, the longest run of one reading, and of missing ones.
    pub longest_runs: Vec<[u32; 2]>,
    /// Each block's sum of each channel.
    block_sums: Mat<f64>,
}

#[derive(Default)]
pub(super) struct Windows {
    /// The row at which each ends.
    pub ends: Vec<usize>,
    /// Each one's state, or its shapes channel by channel.
    pub values: Vec<f32>,
}

impl Evidence {
    /// `filler` imputes missing values. Each view keeps about `wanted` windows.
    pub fn gather(
        readings: &Readings,
        channels: &Channels,
        views: &[View],
        cycle: Option<Cycle>,
        filler: &Dynamics,
        wanted: impl Fn(View) -> usize,
    ) -> Self {
        let (rows, width) = (readings.len(), channels.all.len());
        let count = super::FOLDS;
        let mut evidence = Self {
            folds: (0..count)
                .map(|fold| fold * rows / count..(fold + 1) * rows / count)
                .collect(),
            products: vec![Products::new(width); count],
            seasons: cycle.map(|cycle| (cycle, vec![Tally::new(cycle, width); count])),
            windows: views.iter().map(|_| Windows::default()).collect(),
            longest_runs: vec![[0; 2]; channels.judged],
            block_sums: Mat::zeros(BLOCKS, width),
        };
        let window = views.iter().map(|view| view.rows).max().unwrap_or(1);
        let mut track = Track::new(width);
        for (fold, range) in evidence.folds.clone().into_iter().enumerate() {
            for row in range {
                track.forget(window);
                let moment = track.advance(readings.row(row), channels, filler, None);
                let values = || track.means(Summed::Value, moment.at, 1);
                if moment.age > 1 && is_drawn(row, MOST_REGRESSED, rows) {
                    evidence.products[fold].add(&track, moment.at);
                }
                if let Some((cycle, tallies)) = &mut evidence.seasons {
                    tallies[fold].add(*cycle, readings.times[row], values());
                }
                for (&view, windows) in views.iter().zip(&mut evidence.windows) {
                    match view.kind {
                        _ if !is_drawn(row, wanted(view), rows) => continue,
                        Kind::State => windows.values.extend(values().map(|value| value as f32)),
                        Kind::Shape if moment.age >= view.rows => {
                            (0..channels.judged).for_each(|channel| {
                                view.shape(&track, channel, moment.at, &mut windows.values)
                            });
                        }
                        _ => continue,
                    }
                    windows.ends.push(row);
                }
                for (longest, &(reading, run)) in evidence.longest_runs.iter_mut().zip(track.runs())
                {
                    let longest = &mut longest[usize::from(reading.is_nan())];
                    *longest = run.max(*longest);
                }
                let sums = evidence.block_sums.row_mut(row * BLOCKS / rows);
                sums.iter_mut()
                    .zip(values())
                    .for_each(|(sum, value)| *sum += value);
            }
            evidence.products[fold].flush();
        }
        evidence
    }

    /// The covariance of the levels that the log has yet to show. A channel whose block means stay near
    /// those before them, and yet keep moving, will go further than it has gone. Channels that have
    /// moved together will go on so.
    pub fn unseen_levels(&self) -> Mat<f64> {
        let rows = self.folds[self.folds.len() - 1].end;
        let block_len = |block: usize| {
            (((block + 1) * rows).div_ceil(BLOCKS) - (block * rows).div_ceil(BLOCKS)).max(1) as f64
        };
        let mut moves = Mat::zeros(BLOCKS - 1, self.block_sums.ncols());
        for (channel, sums) in self.block_sums.col_iter().enumerate() {
            let means: Vec<f64> = sums
                .iter()
                .enumerate()
                .map(|(block, sum)| sum / block_len(block))
                .collect();
            let steps = || means.windows(2).map(|pair| pair[1] - pair[0]);
            // The channel has variance 1, so this is the share of it that lasts from block to block.
            let lasting = crate::mean(means.windows(2).map(|pair| pair[0] * pair[1]));
            // This is 0.67 for a random walk, and small for a channel that steps between a few levels.
            let steadiness =
                quantile(steps().map(f64::abs), 0.5) / crate::root_mean_square(steps());
            let weight = REACH * ramp(lasting, 0.1..0.4) * ramp(steadiness, 0.15..0.4);
            moves
                .col_mut(channel)
                .iter_mut()
                .zip(steps())
                .for_each(|(entry, step)| *entry = weight * step);
        }
        moves.transpose() * &moves / (BLOCKS - 1) as f64
    }
}

/// Rises from 0 to 1 over the `range`. NaN gives 0.
fn ramp(value: f64, range: Range<f64>) -> f64 {
    if value > range.start {
        ((value - range.start) / (range.end - range.start)).min(1.0)
    } else {
        0.0
    }
}

/// Draws about `wanted` of so many `rows`: one from each equal stretch, at no fixed place, which a period could match.
pub(super) fn is_drawn(row: usize, wanted: usize, rows: usize) -> bool {
    let stretch = (rows as f64 / wanted as f64).max(1.0);
    let number = (row as f64 / stretch).floor();
    let [first, end] = [number, number + 1.0].map(|number| (number * stretch).ceil() as usize);
    row == first + hash::mix(number as u64) as usize % (end - first).max(1)
}
