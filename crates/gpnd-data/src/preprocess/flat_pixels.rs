//! Notices flattened images on another scale than a model of vectors was fitted on.

use serde::{Deserialize, Serialize};

use crate::Fault;

/// Shorter vectors are measurements, whose extreme values are novelties and not mistakes.
const MIN_PIXELS: usize = 64;

/// The scale that every training vector was on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FlatPixels {
    Unit,
    Byte,
}

impl FlatPixels {
    /// The scale that `values` look like, if any. Blank ones look like neither.
    pub fn of(values: &[f64]) -> Option<Self> {
        let all_within = |white: f64| values.iter().all(|value| (0.0..=white).contains(value));
        if values.len() < MIN_PIXELS || !all_within(255.0) {
            None
        } else if all_within(1.0) {
            let has_fractions = values.iter().any(|value| value.fract() != 0.0);
            has_fractions.then_some(Self::Unit)
        } else {
            let bright = values.iter().filter(|&&value| value > 32.0).count();
            (bright >= values.len().div_ceil(50).max(4)).then_some(Self::Byte)
        }
    }

    /// Whether `values` reach from dark to light, as pictures do and readings of 40 to 80 do not.
    pub fn is_spanned_by(self, values: &[f64]) -> bool {
        values.iter().any(|&value| value < 0.2 * self.white())
            && values.iter().any(|&value| value > 0.5 * self.white())
    }

    /// Refuses a picture on the other scale. Other extreme values are novelties, to be scored.
    pub fn check(self, values: &[f64]) -> Result<(), Fault> {
        let is_other_picture =
            |found: Self| found != self && found.is_spanned_by(values) && is_smooth(values);
        if !Self::of(values).is_some_and(is_other_picture) {
            return Ok(());
        }
        let extreme = |pick: fn(f64, f64) -> f64| {
            values.iter().copied().reduce(pick).unwrap_or_default() as f32
        };
        Err(Fault::PixelRange {
            min: extreme(f64::min),
            max: extreme(f64::max),
            fitted: format!("0 to {}", self.white()),
        })
    }

    fn white(self) -> f64 {
        if self == Self::Unit { 1.0 } else { 255.0 }
    }
}

/// Whether the columns could be pixels: unnamed, or named like `pixel0` or `1x1`.
pub(super) fn may_name_pixels(names: Option<&[String]>) -> bool {
    names.and_then(<[_]>::last).is_none_or(|name| {
        let letters = name
            .to_lowercase()
            .replace(|c: char| !c.is_alphabetic(), "");
        ["", "x", "px", "pix", "pixel"].contains(&letters.as_str())
    })
}

/// Whether neighbours correlate by more than a half, as grey or colour pixels do and noise does not.
fn is_smooth(values: &[f64]) -> bool {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let spread: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    [1, 3].into_iter().any(|channels| {
        let steps = values.iter().zip(&values[channels..]);
        steps.map(|(a, b)| (a - b).powi(2)).sum::<f64>() < spread
    })
}
