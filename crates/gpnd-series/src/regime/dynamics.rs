//! Predicts a row from those before it, by ridge regression.

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, MatRef, Side};
use serde::{Deserialize, Serialize};

use super::kernels::product;
use super::track::{Summed, Track};

/// The inputs are each channel's means over these stretches: so many rows back, and so many rows long.
const LAGS: [(usize, usize); 5] = [(0, 1), (1, 1), (2, 2), (4, 4), (8, 8)];
pub(super) const LONGEST_LAG: usize = 16;
/// A wide log has fewer lags, to stay within this many inputs.
const MOST_INPUTS: usize = 1536;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Dynamics {
    channels: usize,
    /// A row for each input, of which the last is the constant 1.
    weights: Vec<f32>,
    /// That of the innovations, by which missing values are imputed.
    precision: Vec<f64>,
}

/// The sums of products of some rows' inputs and values.
#[derive(Clone)]
pub(super) struct Products {
    channels: usize,
    sums: Mat<f64>,
    /// Rows that are yet to be added, which is quicker for many at once.
    waiting: Vec<f64>,
}

fn input_count(channels: usize) -> usize {
    channels * (MOST_INPUTS / channels).clamp(1, LAGS.len()) + 1
}

/// Those for the row after the one `at` a place.
fn inputs(track: &Track, at: usize, channels: usize) -> impl Iterator<Item = f64> {
    let lags = LAGS.iter().take((input_count(channels) - 1) / channels);
    lags.flat_map(move |&(back, rows)| track.means(Summed::Value, at - back, rows))
        .chain([1.0])
}

impl Products {
    pub fn new(channels: usize) -> Self {
        let width = input_count(channels) + channels;
        Self {
            channels,
            sums: Mat::zeros(width, width),
            waiting: Vec::new(),
        }
    }

    pub fn add(&mut self, track: &Track, at: usize) {
        self.waiting
            .extend(inputs(track, at - 1, self.channels).chain(track.means(Summed::Value, at, 1)));
        if self.waiting.len() >= 1024 * self.sums.nrows() {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        let width = self.sums.nrows();
        let waiting = std::mem::take(&mut self.waiting);
        let rows = MatRef::from_row_major_slice(&waiting, waiting.len() / width, width);
        self.sums += rows.transpose() * rows;
    }
}

impl Dynamics {
    /// Expects each channel to stay as it is.
    pub fn still(channels: usize) -> Self {
        let identity =
            |rows: usize| (0..rows * channels).map(move |at| at / channels == at % channels);
        Self {
            channels,
            weights: identity(input_count(channels)).map(f32::from).collect(),
            precision: identity(channels).map(f64::from).collect(),
        }
    }

    /// From the `parts` of a log, of which there is at least one.
    pub fn fit<'a>(channels: usize, parts: impl Iterator<Item = &'a Products>) -> Self {
        let inputs = input_count(channels);
        let sums = parts.fold(
            Mat::zeros(inputs + channels, inputs + channels),
            |sums, part| sums + &part.sums,
        );
        let rows = sums[(inputs - 1, inputs - 1)].max(1.0);
        let (gram, shared, _, squares) = sums.split_at(inputs, inputs);
        let ridge = 1e-3 * rows + 0.05 * inputs as f64;
        let Ok(factor) = (gram + ridge * Mat::<f64>::identity(inputs, inputs)).llt(Side::Lower)
        else {
            return Self::still(channels);
        };
        let weights = factor.solve(shared);
        let floor = 1e-4 * Mat::<f64>::identity(channels, channels);
        let covariance =
            (squares - shared.transpose() * &weights - ridge * weights.transpose() * &weights)
                / rows
                + floor;
        let Ok(factor) = covariance.llt(Side::Lower) else {
            return Self::still(channels);
        };
        Self {
            channels,
            weights: by_rows(weights.as_ref())
                .map(|weight| weight as f32)
                .collect(),
            precision: by_rows(factor.inverse().as_ref()).collect(),
        }
    }

    pub fn is_sound(&self, channels: usize) -> bool {
        self.channels == channels
            && self.weights.len() == input_count(channels) * channels
            && self.precision.len() == channels * channels
    }

    /// The row after the one `at` a place.
    pub fn predict(&self, track: &Track, at: usize) -> Vec<f32> {
        let mut values = Vec::with_capacity(input_count(self.channels));
        inputs(track, at, self.channels).for_each(|input| values.push(input as f32));
        let mut predicted = vec![0.0; self.channels];
        product(&values, &self.weights, &mut predicted);
        predicted
    }

    /// Gives each missing one of a row's `innovations` its likeliest value.
    pub fn complete(&self, innovations: &mut [f64]) {
        gpnd_density::matrix::complete(&self.precision, innovations);
    }

    /// How the innovations (rows) move with a lasting shift of each channel (columns).
    pub fn response(&self) -> Mat<f64> {
        let count = self.channels;
        Mat::from_fn(count, count, |output, input| {
            let lags = self.weights[..self.weights.len() - count].chunks(count * count);
            f64::from(output == input)
                - lags
                    .map(|lag| f64::from(lag[input * count + output]))
                    .sum::<f64>()
        })
    }
}

pub(super) fn by_rows(matrix: MatRef<'_, f64>) -> impl Iterator<Item = f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied())
}
