//! What a threshold still catches, measured with synthetic faults on normal samples.

use std::fmt;

use gpnd_data::{Preprocessing, Shape, hash, printable};
use gpnd_density::{Rank, quantile_by};
use serde::{Deserialize, Serialize};

use crate::Load;

/// How much lighter or darker a spot is, as a share of the full range of brightness.
const SPOT_CONTRAST: f32 = 0.3;
/// The greatest of nine results is, on average, above nine in ten of all.
const FEWEST_PROBES: usize = 9;
const MOST_PROBES: usize = 99;

/// A fault that can be added to a preprocessed sample, in any size.
#[derive(Clone, Debug, PartialEq)]
pub enum SyntheticFault {
    /// Moves one column up or down, in its own units.
    Shift {
        /// The column's name.
        name: String,
        /// The preprocessed values that move, each with its unit. There is at least one.
        values: Vec<(usize, f64)>,
    },
    /// A square that is darker or lighter than what it covers, with a side in source pixels.
    Spot,
}

impl SyntheticFault {
    /// The range of sizes to search, as powers of two, and the number of times to halve it.
    fn search(&self, preprocessing: &Preprocessing) -> ([f64; 2], usize) {
        match (self, preprocessing.shape()) {
            (Self::Shift { values, .. }, _) => {
                ([-14.0, 10.0].map(|power| power + values[0].1.log2()), 7)
            }
            (_, shape) => {
                let side = shape.dims().into_iter().skip(1).min().unwrap_or(1) as f64;
                (
                    [(side / 128.0).max(0.5), side]
                        .map(|side| (side * shrinkage(preprocessing)).log2()),
                    4,
                )
            }
        }
    }

    /// Whether the `sample` has anything to add it to.
    fn applies_to(&self, sample: &[f32]) -> bool {
        !matches!(self, Self::Shift { values, .. } if sample[values[0].0].is_nan())
    }

    /// Each `probe` number gets its own sign or place.
    fn add(&self, size: f64, probe: usize, preprocessing: &Preprocessing, sample: &mut [f32]) {
        match (self, preprocessing.shape()) {
            (Self::Shift { values, .. }, _) => {
                let size = if probe.is_multiple_of(2) { size } else { -size };
                values
                    .iter()
                    .for_each(|&(at, unit)| sample[at] += (size / unit) as f32);
            }
            (
                _,
                Shape::Image {
                    channels,
                    height,
                    width,
                },
            ) => {
                let blanks = preprocessing.blanked_pixels();
                let is_judged =
                    |pixel: usize| blanks.as_ref().is_none_or(|blanks| blanks[pixel].is_none());
                let draw = |number: usize| {
                    let place = |axis: usize, side: usize| {
                        // Parts are seldom at the edge of a picture, but a mask may leave only that.
                        let spread = if number < 8 { 0.5 } else { 1.0 };
                        let uniform = hash::uniform((1000 * probe + 2 * number + axis) as u64);
                        ((0.5 + spread * (uniform - 0.5)) * side as f64) as usize
                    };
                    place(0, height) * width + place(1, width)
                };
                let centre = (0..500)
                    .map(draw)
                    .find(|&pixel| is_judged(pixel))
                    .unwrap_or(0);
                let side = ((size / shrinkage(preprocessing)).round() as usize).max(1);
                let span = |middle: usize, len: usize| {
                    let start = middle
                        .saturating_sub(side / 2)
                        .min(len.saturating_sub(side));
                    start..len.min(start + side)
                };
                let change = if sample[centre * channels] > 0.5 {
                    -SPOT_CONTRAST
                } else {
                    SPOT_CONTRAST
                };
                for row in span(centre / width, height) {
                    for pixel in span(centre % width, width)
                        .map(|column| row * width + column)
                        .filter(|&pixel| is_judged(pixel))
                    {
                        for value in &mut sample[pixel * channels..][..channels] {
                            *value = (*value + change).clamp(0.0, 1.0);
                        }
                    }
                }
            }
            _ => {}
        }
    }
}

/// Source pixels along one preprocessed pixel.
fn shrinkage(preprocessing: &Preprocessing) -> f64 {
    let pixels = |shape: Shape| shape.dims().iter().skip(1).product::<usize>() as f64;
    (pixels(preprocessing.source_shape()) / pixels(preprocessing.shape())).sqrt()
}

/// The least fault of each kind that a threshold catches nine times in ten.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DetectionLimits {
    /// The threshold that they were measured at.
    pub threshold: f64,
    /// One for each column of numbers, or one for a spot.
    pub limits: Vec<Limit>,
}

/// One of the [`DetectionLimits`]. It displays as `flow: 2.4` or `a spot: 12 px`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limit {
    /// The column that was shifted, or `None` for a spot.
    pub column: Option<String>,
    /// In the column's own units, or the spot's side in source pixels. `None` if no size is caught so often.
    pub size: Option<f64>,
}

impl Limit {
    /// The `size` is rounded to two digits.
    pub fn new(column: Option<String>, size: Option<f64>) -> Self {
        Self {
            column,
            size: size.map(two_digits),
        }
    }
}

impl DetectionLimits {
    /// For a model that measures its own.
    pub fn new(threshold: f64, limits: Vec<Limit>) -> Self {
        Self { threshold, limits }
    }

    /// How many normal samples to measure so many `faults` on, and which of them, to score about `budget` samples in all.
    pub fn afford(faults: &mut Vec<SyntheticFault>, budget: usize) -> usize {
        let (step, mut at) = (
            faults
                .len()
                .div_ceil((budget / (7 * FEWEST_PROBES)).max(1))
                .max(1),
            0..,
        );
        faults.retain(|_| at.next().is_some_and(|at| at % step == 0));
        (budget / (7 * faults.len().max(1))).clamp(FEWEST_PROBES, MOST_PROBES)
    }

    /// Finds by bisection the least size at which each fault is caught on each of the preprocessed `probes`,
    /// and keeps the 90% quantile. `scores` has `load` write so many samples, and scores them.
    ///
    /// # Errors
    /// Those of `scores`.
    pub fn measure<E>(
        faults: &[SyntheticFault],
        probes: &[Vec<f32>],
        preprocessing: &Preprocessing,
        threshold: f64,
        mut scores: impl FnMut(usize, Load) -> Result<Vec<f64>, E>,
    ) -> Result<Self, E> {
        let mut limits = Vec::new();
        for fault in faults {
            let probes: Vec<_> = probes
                .iter()
                .filter(|probe| fault.applies_to(probe))
                .collect();
            let (range, steps) = fault.search(preprocessing);
            let mut brackets = vec![range; probes.len()];
            for _ in 0..steps {
                let middles: Vec<f64> = brackets
                    .iter()
                    .map(|[low, high]| low.midpoint(*high))
                    .collect();
                let scores = scores(probes.len(), &|probe, sample| {
                    sample.copy_from_slice(probes[probe]);
                    fault.add(middles[probe].exp2(), probe, preprocessing, sample);
                    Ok(())
                })?;
                for ((bracket, middle), score) in brackets.iter_mut().zip(middles).zip(scores) {
                    bracket[usize::from(score > threshold)] = middle;
                }
            }
            let power = quantile_by(
                Rank::Covering,
                brackets.iter().map(|bracket| bracket[1]),
                0.9,
            );
            let column = match fault {
                SyntheticFault::Shift { name, .. } => Some(name.clone()),
                SyntheticFault::Spot => None,
            };
            limits.push(Limit::new(column, (power < range[1]).then(|| power.exp2())));
        }
        Ok(Self { threshold, limits })
    }

    /// How many times larger its limits are than the `earlier` ones, in the median. It is NaN if no limit is in both.
    pub fn ratio_to(&self, earlier: &Self) -> f64 {
        let ratios = self.limits.iter().filter_map(|limit| {
            let before = earlier
                .limits
                .iter()
                .find(|other| other.column == limit.column)?
                .size?;
            Some(limit.size.unwrap_or(f64::INFINITY) / before)
        });
        gpnd_density::quantile(ratios, 0.5)
    }
}

/// The search is no finer than that.
fn two_digits(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.column.as_deref().map(printable), self.size) {
            (Some(column), Some(size)) => write!(f, "{column} off by {size}"),
            (Some(column), None) => write!(f, "no shift of {column}"),
            (None, Some(size)) => write!(
                f,
                "a spot of {} px that is 30% darker or lighter",
                size.ceil()
            ),
            (None, None) => f.write_str("no spot that is 30% darker or lighter"),
        }
    }
}
