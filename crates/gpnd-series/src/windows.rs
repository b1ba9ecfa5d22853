//! Arrays `(N, T, C)` that hold `N` windows of `T` readings from `C` sensors.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Series, log_ratio, mean, number_column, root_mean_square};
use gpnd_data::{Cell, Dataset, Error, Result, Row, Sample, Shape, limits};
use gpnd_density::quantile;

/// A window's course is its means over this many equal parts.
const PARTS: usize = 8;
/// The windows that are looked at, to tell sensors from pictures and to learn their usual sizes.
const LOOKED_AT: usize = 200;
/// A wider array is taken for pictures.
const MOST_CHANNELS: usize = 63;

/// How a window of sensor readings makes a sample.
///
/// Each channel gives its means over eight equal parts, its roughness as in a [`Log`](crate::Log),
/// and the like measure of its spread. So each is judged on its own scale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Windows(Arc<Stored>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    len: usize,
    /// For each channel, its usual [`sizes`].
    usual: Vec<[f64; 2]>,
}

impl Windows {
    /// As [`Series::find`] describes.
    pub(crate) fn find(
        data: &Dataset,
        time: Option<&str>,
        window: Option<usize>,
    ) -> Result<Option<Self>> {
        let Some(Shape::Image {
            channels: 1,
            height: len,
            width: channels,
        }) = data.array_shape()
        else {
            return Ok(None);
        };
        if let Some(window) = window.filter(|&window| window != len) {
            let rule = format!(
                "it is {window}, but those of {} are {len} long",
                data.origin()
            );
            return Err(Error::invalid("window", rule));
        }
        let is_refused = time.is_some_and(|time| time.eq_ignore_ascii_case(Series::NO_TIME));
        if window.is_none() && (is_refused || data.holds_bytes() || channels > MOST_CHANNELS) {
            return Ok(None);
        }

        // For each channel, its two sizes in each window, and its distance from the mean of its neighbours.
        let mut found = vec![Vec::new(); channels];
        // For each step in time, its size in each window.
        let mut steps = vec![Vec::new(); len.saturating_sub(1)];
        let some = Vec::from_iter((0..data.len()).step_by(data.len().div_ceil(LOOKED_AT).max(1)));
        for batch in data.select(&some)?.batches(16) {
            let batch = batch?;
            for values in (0..batch.len()).map(|index| batch.array_values(index)) {
                let pairs = values.chunks(channels).zip(values.chunks(channels).skip(1));
                for (step, (old, new)) in steps.iter_mut().zip(pairs) {
                    step.push(root_mean_square(old.iter().zip(new).map(|(a, b)| a - b)));
                }
                for (at, found) in found.iter_mut().enumerate() {
                    let [roughness, spread] = sizes(&channel(&values, channels, at));
                    let rows = values
                        .chunks(channels)
                        .filter(|_| 0 < at && at + 1 < channels);
                    let bends = rows.map(|row| row[at] - row[at - 1].midpoint(row[at + 1]));
                    found.push([roughness, spread, root_mean_square(bends)]);
                }
            }
        }
        let medians = |found: &Vec<[f64; 3]>| {
            [0, 1, 2].map(|at| quantile(found.iter().map(|it| it[at]), 0.5))
        };
        let usual = Vec::from_iter(found.iter().map(medians));
        // A picture is about as smooth across as it is down.
        let unalike = usual.iter().filter(|it| it[2] > 4.0 * it[0]);
        let is_narrow =
            len >= PARTS && (channels < PARTS || (channels <= 16 && len >= 3 * channels));
        // A picture is also about as uneven down as it is across, unless its margins are blank.
        let steps = Vec::from_iter(steps.into_iter().map(|it| quantile(it.into_iter(), 0.5)));
        let across = unevenness(usual.iter().map(|it| it[0]));
        let has_scales = across.is_finite() && across > 10.0 * unevenness(steps.iter().copied());
        if window.is_none() && !is_narrow && !has_scales && 3 * unalike.count() < channels {
            return Ok(None);
        }
        let unit = |size: f64| if size.is_normal() { size } else { 1.0 };
        let usual = usual.iter().map(|it| [unit(it[0]), unit(it[1])]).collect();
        Self::try_from(Stored { len, usual }).map(Some)
    }

    /// `[T, C]`.
    pub fn dims(&self) -> [usize; 2] {
        [self.0.len, self.0.usual.len()]
    }

    fn shape(&self) -> Shape {
        let [height, width] = self.dims();
        Shape::Image {
            channels: 1,
            height,
            width,
        }
    }

    fn wrong_shape(&self, origin: &str) -> Error {
        let [len, channels] = self.dims();
        let reason = format!(
            "the model takes windows of {len} readings from {channels} sensors, as an array (N, {len}, {channels})"
        );
        Error::format(origin.as_ref(), reason)
    }

    pub(crate) fn samples(&self, data: &Dataset) -> Result<Dataset> {
        if data.array_shape() != Some(self.shape()) {
            return Err(self.wrong_shape(data.origin()));
        }
        let windows = self.clone();
        let columns = self
            .derived_columns()
            .map(|(name, what)| number_column(format!("{name} ({what})")));
        Ok(data.derive(columns.collect(), move || {
            let windows = windows.clone();
            move |batch, index| Ok(Row::from_iter(windows.features(&batch.array_values(index))))
        }))
    }

    /// For each column of a sample: its channel, and what it tells of that.
    pub(crate) fn derived_columns(&self) -> impl Iterator<Item = (String, String)> {
        let [len, channels] = self.dims();
        (1..=channels).flat_map(move |channel| {
            let parts = (1..=len.min(PARTS)).map(|part| format!("part {part}"));
            let all = parts.chain(["roughness", "spread"].map(String::from));
            all.map(move |what| (format!("#{channel}"), what))
        })
    }

    pub(crate) fn cells(&self, sample: Sample) -> Result<Vec<Cell<'static>>> {
        match sample {
            Sample::Values(values) if values.len() == self.shape().len() => Ok(self.features(
                &Vec::from_iter(values.iter().map(|&value| f64::from(value))),
            )),
            _ => Err(self.wrong_shape("the sample")),
        }
    }

    fn features(&self, values: &[f64]) -> Vec<Cell<'static>> {
        let ([len, channels], mut features) = (self.dims(), Vec::new());
        let parts = len.min(PARTS);
        for (at, usual) in self.0.usual.iter().enumerate() {
            let readings = channel(values, channels, at);
            let parts =
                (0..parts).map(|part| &readings[part * len / parts..(part + 1) * len / parts]);
            features.extend(parts.map(|part| mean(part.iter().copied())));
            features.extend(
                sizes(&readings)
                    .iter()
                    .zip(usual)
                    .map(|(&size, &usual)| log_ratio(size, usual)),
            );
        }
        features.into_iter().map(Cell::Number).collect()
    }
}

fn channel(values: &[f64], channels: usize, at: usize) -> Vec<f64> {
    values.iter().skip(at).step_by(channels).copied().collect()
}

/// The ninth decile over the first.
fn unevenness(sizes: impl Iterator<Item = f64> + Clone) -> f64 {
    quantile(sizes.clone(), 0.9) / quantile(sizes, 0.1)
}

/// The root mean square of the changes, and the standard deviation.
fn sizes(readings: &[f64]) -> [f64; 2] {
    let centre = mean(readings.iter().copied());
    [
        root_mean_square(readings.windows(2).map(|pair| pair[1] - pair[0])),
        root_mean_square(readings.iter().map(|value| value - centre)),
    ]
}

impl TryFrom<Stored> for Windows {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        let values = stored.len.saturating_mul(stored.usual.len());
        let are_positive = stored.usual.as_flattened().iter().all(|&size| size > 0.0);
        match (1..=limits::MAX_PIXELS).contains(&values) && are_positive {
            true => Ok(Self(stored.into())),
            false => Err(Error::invalid(
                "windows",
                "a length or a usual size is out of range",
            )),
        }
    }
}

impl From<Windows> for Stored {
    fn from(windows: Windows) -> Self {
        Arc::unwrap_or_clone(windows.0)
    }
}
