//! Images of distances, temperatures and the like: their range, and the pixels that have no reading.

use image::DynamicImage;
use serde::{Deserialize, Serialize};

use super::pixel_range::{PixelRange, usual_range};
use crate::Fault;
use crate::element::Number;

/// No instrument measures this much. Cameras write the greatest float for "nothing".
const HUGE: f32 = 1e30;
/// Gaps become black, so black is set this share of the readings' span below the least of them.
const ROOM_FOR_GAPS: f32 = 0.125;
/// The value of a pixel with no reading, if the training images had no such pixels.
const UNEXPECTED_GAP: f32 = -1.0;
/// Readings that span less than this share of 0 to 1, or of 0 to 255, get a range of their own.
const LEAST_PICTURE_SHARE: f32 = 0.25;
/// Up to this share of an image may be out of range, as a hot spot is. More suggests a wrong unit.
const MOST_FAR_SHARE: f32 = 0.2;

/// Present if training images had pixels with no reading. Those are black.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Gaps {
    /// What the camera writes there besides NaN, such as 0 or -9999.
    markers: Vec<f32>,
}

/// The two least and the two greatest distinct readings of some images, outermost first.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    least: [f32; 2],
    greatest: [f32; 2],
    has_gaps: bool,
}

impl Extremes {
    const NONE: Self = Self {
        least: [f32::INFINITY; 2],
        greatest: [f32::NEG_INFINITY; 2],
        has_gaps: false,
    };

    /// `None` for an image of 8 or 16 bits.
    pub fn of(image: &DynamicImage) -> Option<Self> {
        let (values, pixel_len) = match image {
            DynamicImage::ImageRgb32F(image) => (image.as_raw(), 3),
            DynamicImage::ImageRgba32F(image) => (image.as_raw(), 4),
            _ => return None,
        };
        let colours = values.chunks_exact(pixel_len).flat_map(|pixel| &pixel[..3]);
        Some(colours.copied().fold(Self::NONE, Self::with))
    }

    fn with(mut self, value: f32) -> Self {
        if !is_reading(value) {
            self.has_gaps = true;
            return self;
        }
        let ([least, next], [greatest, previous]) = (self.least, self.greatest);
        if value < next && value != least {
            self.least = [least.min(value), least.max(value)];
        }
        if value > previous && value != greatest {
            self.greatest = [greatest.max(value), greatest.min(value)];
        }
        self
    }

    fn values(&self) -> impl Iterator<Item = f32> + use<> {
        let values = self.least.into_iter().chain(self.greatest);
        values.filter(|value| value.is_finite())
    }

    /// The least and greatest reading that is not a marker, if there is one.
    fn without(&self, markers: &[f32]) -> Option<(f32, f32)> {
        let values = || self.values().filter(|value| !markers.contains(value));
        values().reduce(f32::min).zip(values().reduce(f32::max))
    }
}

/// The range of the training images, and how they show gaps.
pub(super) fn fit(images: &[Extremes]) -> (PixelRange, Option<Gaps>) {
    let all = images.iter().flat_map(Extremes::values);
    let all = all.fold(Extremes::NONE, Extremes::with);
    // A marker lies further from the readings than they do from each other.
    let inner_span = all.greatest[1] - all.least[1];
    let markers: Vec<f32> = [all.least, all.greatest]
        .into_iter()
        .filter(|[end, next]| inner_span > 0.0 && (end - next).abs() > inner_span)
        .map(|[end, _]| end)
        .collect();

    let (low, high) = usual_range(images.iter().filter_map(|image| image.without(&markers)));
    if markers.is_empty() && !images.iter().any(|image| image.has_gaps) {
        let is_sliver = |white: f32| low < high && high - low < LEAST_PICTURE_SHARE * white;
        let range = match PixelRange::spanning(low, high) {
            PixelRange::Unit if is_sliver(1.0) => PixelRange::Other { low, high },
            PixelRange::Byte if is_sliver(255.0) => PixelRange::Other { low, high },
            range => range,
        };
        return (range, None);
    }
    let span = if low < high { high - low } else { 1.0 };
    let low = (low - ROOM_FOR_GAPS * span).min(low.next_down());
    (PixelRange::Other { low, high }, Some(Gaps { markers }))
}

/// Brings readings to black at 0 and white at 1. With `has_alpha`, every fourth value is alpha.
pub(super) fn scale(
    range: PixelRange,
    gaps: Option<&Gaps>,
    values: &mut [f32],
    has_alpha: bool,
) -> Result<(), Fault> {
    let markers = gaps.map_or(&[][..], |gaps| &gaps.markers);
    let is_gap = |value: f32| !is_reading(value) || markers.contains(&value);
    let is_alpha = |index: usize| has_alpha && index % 4 == 3;
    let readings = || {
        let colours = values.iter().enumerate().filter(|&(at, _)| !is_alpha(at));
        colours
            .map(|(_, &value)| value)
            .filter(|&value| !is_gap(value))
    };
    let widen = |(min, max): (f32, f32), value| (min.min(value), max.max(value));
    let (min, max) = readings().fold((f32::INFINITY, f32::NEG_INFINITY), widen);
    let wrong_range = || Fault::PixelRange {
        min,
        max,
        fitted: range.to_string(),
    };
    let has_fractions = || readings().any(|value| value.fract() != 0.0);
    let (black, white) = range
        .black_and_white(Number::F32, min, max, has_fractions)
        .ok_or_else(wrong_range)?;

    let (gap, tolerated) = (gaps.map_or(UNEXPECTED_GAP, |_| 0.0), range.tolerated());
    let (mut count, mut far) = (0, 0);
    for (index, value) in values.iter_mut().enumerate() {
        *value = if is_alpha(index) {
            if *value > 0.0 { value.min(1.0) } else { 0.0 }
        } else if is_gap(*value) {
            gap
        } else {
            let scaled = (*value - black) / (white - black);
            count += 1;
            far += usize::from(!tolerated.contains(&scaled));
            scaled.clamp(*tolerated.start(), *tolerated.end())
        };
    }
    if far as f32 > MOST_FAR_SHARE * count as f32 {
        return Err(wrong_range());
    }
    Ok(())
}

fn is_reading(value: f32) -> bool {
    value.abs() < HUGE
}
