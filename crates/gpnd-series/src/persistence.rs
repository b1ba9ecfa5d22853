//! How much a column's readings have in common with those before them.

use crate::mean;
use gpnd_density::quantile;

/// A log is cut into this many blocks, whose means show its slow movements.
const BLOCKS: usize = 20;
const SHORTEST_BLOCK: usize = 5;

/// A column's readings in order, less their mean. The outermost hundredths are pulled in, so that
/// no few rows decide. NaN is missing.
pub(crate) struct Persistence {
    values: Vec<f64>,
    variance: f64,
    block_len: usize,
    block_means: Vec<f64>,
}

impl Persistence {
    pub fn new(readings: &[f64]) -> Self {
        let [low, high] = [0.01, 0.99].map(|share| quantile(readings.iter().copied(), share));
        let pull_in = |&value: &f64| match value.is_nan() {
            true => value,
            false => value.clamp(low, high) - low,
        };
        let centre = mean(readings.iter().map(pull_in));
        let values = Vec::from_iter(readings.iter().map(|value| pull_in(value) - centre));
        let block_len = (values.len() / BLOCKS).max(SHORTEST_BLOCK);
        let blocks = values.chunks_exact(block_len);
        Self {
            variance: covariance(&values, 0),
            block_means: blocks.map(|block| mean(block.iter().copied())).collect(),
            block_len,
            values,
        }
    }

    /// Whether each reading is correlated with the one before, by more than chance.
    pub fn is_dependent(&self) -> bool {
        let pairs = self
            .values
            .windows(2)
            .filter(|pair| !(pair[0] + pair[1]).is_nan());
        let least = (4.0 / (pairs.count() as f64).sqrt()).max(0.1);
        covariance(&self.values, 1).abs() > least * self.variance
    }

    /// Whether most of its variance is in movements that are too slow for the log to have shown their
    /// range. A column that steps between levels, and comes back to them, has shown it.
    pub fn is_non_stationary(&self) -> bool {
        let [slow, lasting] = [0, 1].map(|lag| covariance(&self.block_means, lag));
        let is_slow = slow > 0.65 * self.variance || lasting > 0.35 * self.variance;

        let moves = self
            .block_means
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).abs());
        let is_stepped = quantile(moves, 0.5) < 0.15 * slow.sqrt();
        let (earlier, later) = self.values.split_at(self.values.len() / 2);
        let [low, high] = [0.0, 1.0].map(|share| quantile(earlier.iter().copied(), share));
        let outside = later.iter().filter(|&&value| value < low || value > high);
        is_slow && !(is_stepped && 10 * outside.count() < later.len())
    }

    /// The rows that are worth one independent reading: the integrated autocorrelation time, by the
    /// method of batch means. It is NaN for a constant.
    pub fn memory(&self) -> f64 {
        self.block_len as f64 * covariance(&self.block_means, 0) / self.variance
    }
}

/// Of centred `values`, with those `lag` places before.
fn covariance(values: &[f64], lag: usize) -> f64 {
    mean(
        values
            .iter()
            .zip(values.iter().skip(lag))
            .map(|(a, b)| a * b),
    )
}
