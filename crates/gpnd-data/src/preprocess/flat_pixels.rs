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
            values
                .iter()
                .any(|value| value.fract() != 0.0)
                .then_some(Self::Unit)
        } else {
            let bright = values.iter().filter(|&&value| value > 32.0).count();
            (bright >= values.len().div_ceil(50).max(4)).then_some(Self::Byte)
        }
    }

    pub fn check(self, values: &[f64]) -> Result<(), Fault> {
        if Self::of(values).is_none_or(|found| found == self) {
            return Ok(());
        }
        let extreme = |pick: fn(f64, f64) -> f64| {
            values.iter().copied().reduce(pick).unwrap_or_default() as f32
        };
        let fitted = if self == Self::Unit {
            "0 to 1"
        } else {
            "0 to 255"
        }
        .into();
        Err(Fault::PixelRange {
            min: extreme(f64::min),
            max: extreme(f64::max),
            fitted,
        })
    }
}
