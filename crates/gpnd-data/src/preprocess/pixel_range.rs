//! Which values mean black and white, and whether a sample is on that scale.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::element::{Number, convert};
use crate::{Dataset, Error, Fault, Result};

/// Training values that peak below this are not taken for dark 0-255 pictures.
const MIN_BYTE_PEAK: f32 = 32.0;
/// A training image that reaches this many spans beyond nearly all others does not set the range.
const OUTLIER_SPANS: f32 = 10.0;

/// The scale of the pixels that a model was fitted on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum PixelRange {
    /// 8-bit images, whose type gives the scale.
    Bits8,
    /// 16-bit images.
    Bits16,
    /// Other numbers, from 0 to 1.
    Unit,
    /// Other numbers, from 0 to 255.
    Byte,
    /// Any other range, mapped linearly.
    Other { low: f32, high: f32 },
}

impl PixelRange {
    /// The range of an array of images with `len` values each. A few bad images do not count: they
    /// are refused when they are read.
    pub fn fit(dataset: &Dataset, number: Number, len: usize) -> Result<Self> {
        match number {
            Number::U8 | Number::Bool => return Ok(Self::Bits8),
            Number::U16 => return Ok(Self::Bits16),
            _ => {}
        }
        let (mut values, mut any_unit, mut ranges) = (vec![0.0; len], false, Vec::new());
        for batch in dataset.batches(256) {
            let batch = batch?;
            for index in 0..batch.len() {
                number.to_f32(batch.bytes(index), &mut values);
                if let Ok((min, max)) = extremes(&values) {
                    any_unit |= looks_like_unit(min, max, || has_fractions(&values));
                    ranges.push((batch.row(index), min, max));
                }
            }
        }
        let (low, high) = usual_range(ranges.iter().map(|&(_, min, max)| (min, max)));
        if any_unit && high - low >= MIN_BYTE_PEAK {
            let widest = if high > -low { high } else { low };
            if let Some(&(row, min, max)) = ranges.iter().find(|it| [it.1, it.2].contains(&widest))
            {
                let fault = Fault::MixedRanges { min, max };
                return Err(dataset.source.sample_error(row, None, fault));
            }
        }
        Ok(Self::spanning(low, high))
    }

    /// The range of training values from `low` to `high`.
    pub fn spanning(low: f32, high: f32) -> Self {
        if low >= 0.0 && high <= 1.0 {
            Self::Unit
        } else if low >= 0.0 && (MIN_BYTE_PEAK..=255.0).contains(&high) {
            Self::Byte
        } else if low < high {
            Self::Other { low, high }
        } else {
            Self::Other {
                low: low.min(0.0),
                high: high.max(0.0),
            }
        }
    }

    pub fn validate(self) -> Result<()> {
        match self {
            Self::Other { low, high } if !(low < high && (high - low).is_finite()) => {
                let rule = format!("{low} to {high} must have a finite, positive width");
                Err(Error::invalid("pixel range", rule))
            }
            _ => Ok(()),
        }
    }

    /// Converts the values of an array's image, with black at 0 and white at 1.
    pub fn scale(self, number: Number, bytes: &[u8], out: &mut [f32]) -> Result<(), Fault> {
        if number == Number::U8 && !matches!(self, Self::Other { .. }) {
            convert(bytes, out, |[byte]| f32::from(byte) / 255.0);
            return Ok(());
        }
        number.to_f32(bytes, out);
        let (min, max) = extremes(out)?;
        let wrong_range = || Fault::PixelRange {
            min,
            max,
            fitted: match (self, number) {
                (Self::Bits8 | Self::Byte | Self::Unit, Number::U16) => {
                    "another type; store 8-bit values as uint8, not uint16".into()
                }
                _ => self.to_string(),
            },
        };
        let (low, high) = self
            .black_and_white(number, min, max, || has_fractions(out))
            .ok_or_else(wrong_range)?;
        let span = high - low;
        let tolerated = self.tolerated();
        if !tolerated.contains(&((min - low) / span)) || !tolerated.contains(&((max - low) / span))
        {
            return Err(wrong_range());
        }
        if (low, high) != (0.0, 1.0) {
            out.iter_mut()
                .for_each(|value| *value = (*value - low) / span);
        }
        Ok(())
    }

    /// How far values may stray from black at 0 and white at 1. A range that was only observed says
    /// less about what is possible than a conventional one.
    pub fn tolerated(self) -> RangeInclusive<f32> {
        match self {
            Self::Other { .. } => -10.0..=11.0,
            _ => -0.75..=2.0,
        }
    }

    /// Images of 8 or 16 bits have a scale of their own, which a model of some other range cannot use.
    pub fn accepts_pictures(self) -> bool {
        !matches!(self, Self::Other { .. })
    }

    /// The scale that one sample is on, or `None` if it looks like another than the model's.
    ///
    /// Fractions tell a 0-1 picture from a very dark 0-255 one, whose values are whole.
    pub fn black_and_white(
        self,
        number: Number,
        min: f32,
        max: f32,
        has_fractions: impl Fn() -> bool,
    ) -> Option<(f32, f32)> {
        let looks_like_unit = || looks_like_unit(min, max, &has_fractions);
        let white = match (self, number) {
            (Self::Other { high, .. }, Number::U8) if high > 255.0 => return None,
            (Self::Other { low, high }, _) if high - low >= MIN_BYTE_PEAK && looks_like_unit() => {
                return None;
            }
            (Self::Other { low, high }, _) => return Some((low, high)),
            (_, Number::Bool) => 1.0,
            (Self::Bits16, Number::U16) => 65535.0,
            // 8-bit values in a 16-bit array would all read as black.
            (_, Number::U16) if max > 0.0 && max <= 255.0 => return None,
            (_, Number::U16) => 65535.0,
            (Self::Unit, _) => 1.0,
            (Self::Byte, _) if looks_like_unit() => return None,
            (Self::Byte, _) => 255.0,
            _ if number.is_float() && (max <= 1.0 || (max <= 2.0 && has_fractions())) => 1.0,
            (Self::Bits8, _) => 255.0,
            (Self::Bits16, _) if max > 0.0 && max <= 255.0 => return None,
            (Self::Bits16, _) => 65535.0,
        };
        Some((0.0, white))
    }
}

impl fmt::Display for PixelRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bits8 | Self::Byte => f.write_str("0 to 255"),
            Self::Bits16 => f.write_str("0 to 65535"),
            Self::Unit => f.write_str("0 to 1"),
            Self::Other { low, high } => write!(f, "{low} to {high}"),
        }
    }
}

/// The range that covers each image's own range, leaving out extreme outliers.
pub(super) fn usual_range(images: impl Iterator<Item = (f32, f32)>) -> (f32, f32) {
    let (mut lows, mut highs): (Vec<_>, Vec<_>) = images.unzip();
    lows.sort_by(f32::total_cmp);
    highs.sort_by(|a, b| b.total_cmp(a));
    let count = lows.len();
    let few = count.div_ceil(20).min(count.saturating_sub(1) / 2);
    let (Some(&low), Some(&high)) = (lows.get(few), highs.get(few)) else {
        return (0.0, 1.0);
    };
    let reach = OUTLIER_SPANS * (high - low);
    let outermost = |ends: Vec<f32>, usual: f32| {
        let is_inlier = |end: &f32| reach <= 0.0 || (end - usual).abs() <= reach;
        ends.into_iter().find(is_inlier).unwrap_or(usual)
    };
    (outermost(lows, low), outermost(highs, high))
}

fn has_fractions(values: &[f32]) -> bool {
    values.iter().any(|value| value.fract() != 0.0)
}

fn looks_like_unit(min: f32, max: f32, has_fractions: impl Fn() -> bool) -> bool {
    min >= 0.0 && max <= 1.0 && has_fractions()
}

/// The least and greatest value, if all are finite.
fn extremes(values: &[f32]) -> Result<(f32, f32), Fault> {
    // Separate lanes and plain comparisons let the compiler use vector instructions.
    const LANES: usize = 8;
    let mut min = [f32::INFINITY; LANES];
    let mut max = [f32::NEG_INFINITY; LANES];
    let mut poison = [0.0; LANES];
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut last = [values[0]; LANES];
    last[..rest.len()].copy_from_slice(rest);
    let mut add = |chunk: &[f32; LANES]| {
        for (lane, &value) in chunk.iter().enumerate() {
            min[lane] = if min[lane] < value { min[lane] } else { value };
            max[lane] = if max[lane] > value { max[lane] } else { value };
            poison[lane] += value * 0.0; // NaN unless the value is finite.
        }
    };
    chunks.iter().for_each(&mut add);
    add(&last);
    if poison.iter().any(|lane| lane.is_nan())
        && let Some(index) = values.iter().position(|value| !value.is_finite())
    {
        return Err(Fault::NotFinite {
            at: format!("value {index}"),
            value: values[index].into(),
        });
    }
    Ok((
        min.into_iter().fold(f32::INFINITY, f32::min),
        max.into_iter().fold(f32::NEG_INFINITY, f32::max),
    ))
}
