//! Arrays `(N, T, C)` that hold `N` windows of `T` readings from `C` sensors.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{NO_TIME, log_ratio, mean, number_column, root_mean_square};
use gpnd_data::{Cell, Dataset, Error, Result, Sample, Shape, limits};
use gpnd_density::quantile;

/// A window's course is its means over this many equal parts.
const PARTS: usize = 8;
/// The windows that are looked at, to tell sensors from pictures and to learn their usual sizes.
const LOOKED_AT: usize = 200;
/// A wider array is taken for pictures.
const MOST_CHANNELS: usize = 63;

/// How a window of sensor readings makes a sample.
///
/// Each channel gives its means over eight equal parts, its roughness (the logarithm of how much it
/// changes from reading to reading) and the like measure of its spread. So each is judged on its own scale.
///
/// [Sequences](Dataset::as_sequences) are always windows, even where they could be pictures:
///
/// ```
/// use gpnd_series::Windows;
///
/// let bytes: Vec<u8> = (0..960).map(|index| (index * index % 251) as u8).collect();
/// let array = gpnd_data::Dataset::from_vec(bytes, [40, 8, 3])?;
/// assert!(Windows::find(&array, None, None)?.is_none());
/// let windows = Windows::find(&array.as_sequences()?, None, None)?.unwrap();
/// assert_eq!(windows.samples(&array)?.columns().len(), 30);
/// # Ok::<(), gpnd_data::Error>(())
/// ```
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
    /// The windows that `data` holds, if any. An array with three axes holds windows, and not grey pictures, if it
    /// is not of bytes and its last axis is too short for a picture, or has unalike neighbours, or spans
    /// very different scales. A `window` of `T` says that it does, and a `time` of `none` that it does not.
    ///
    /// # Errors
    /// If the `window` is another, or the file cannot be read.
    pub fn find(data: &Dataset, time: Option<&str>, window: Option<usize>) -> Result<Option<Self>> {
        let shape = data.as_sequences().ok().and_then(|data| data.array_shape());
        let Some(Shape::Sequence {
            readings: len,
            sensors: channels,
        }) = shape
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
        let is_refused = time.is_some_and(|time| time.eq_ignore_ascii_case(NO_TIME));
        let is_asked = window.is_some() || !data.holds_images();
        if !is_asked && (is_refused || data.holds_bytes() || channels > MOST_CHANNELS) {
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
        let steps = Vec::from_iter(steps.into_iter().map(|it| quantile(it, 0.5)));
        let across = unevenness(usual.iter().map(|it| it[0]));
        let has_scales = across.is_finite() && across > 10.0 * unevenness(steps.iter().copied());
        if !is_asked && !is_narrow && !has_scales && 3 * unalike.count() < channels {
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
        let [readings, sensors] = self.dims();
        Shape::Sequence { readings, sensors }
    }

    fn wrong_shape(&self, origin: &str) -> Error {
        let (shape, [len, channels]) = (self.shape(), self.dims());
        let reason = format!("the model takes {shape}, as an array (N, {len}, {channels})");
        Error::format(origin.as_ref(), reason)
    }

    /// A row for each window of `data`.
    ///
    /// # Errors
    /// If it has another shape.
    pub fn samples(&self, data: &Dataset) -> Result<Dataset> {
        let data = (data.as_sequences().ok())
            .filter(|sequences| sequences.array_shape() == Some(self.shape()))
            .ok_or_else(|| self.wrong_shape(data.origin()))?;
        let windows = self.clone();
        let columns = self
            .derived_columns()
            .map(|(name, what)| number_column(format!("{name} ({what})")));
        Ok(data.derive(columns.collect(), move || {
            let windows = windows.clone();
            move |batch, index| Ok(windows.features(&batch.array_values(index)).collect())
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
            Sample::Values(values) if values.len() == self.shape().len() => {
                let values: Vec<f64> = values.iter().map(|&value| value.into()).collect();
                Ok(self.features(&values).collect())
            }
            _ => Err(self.wrong_shape("the sample")),
        }
    }

    fn features(&self, values: &[f64]) -> impl Iterator<Item = Cell<'static>> + use<> {
        let ([len, channels], mut features) = (self.dims(), Vec::new());
        let parts = len.min(PARTS);
        for (at, usual) in self.0.usual.iter().enumerate() {
            let readings = channel(values, channels, at);
            let parts =
                (0..parts).map(|part| &readings[part * len / parts..(part + 1) * len / parts]);
            features.extend(parts.map(|part| mean(part.iter().copied())));
            let sizes = sizes(&readings).into_iter().zip(usual);
            features.extend(sizes.map(|(size, &usual)| log_ratio(size, usual)));
        }
        features.into_iter().map(Cell::Number)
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
        if !(1..=limits::MAX_PIXELS).contains(&values) || !are_positive {
            let rule = "a length or a usual size is out of range";
            return Err(Error::invalid("windows", rule));
        }
        Ok(Self(stored.into()))
    }
}

impl From<Windows> for Stored {
    fn from(windows: Windows) -> Self {
        Arc::unwrap_or_clone(windows.0)
    }
}
