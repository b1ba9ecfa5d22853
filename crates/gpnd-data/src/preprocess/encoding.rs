//! How one column becomes values of a vector, and back.

use std::ops::Range;

use serde::Serialize;

use super::Categories;
use super::moments::constant_scale;
use crate::Cell;

/// Standardised values stop here, so that their squares stay finite in `f32`.
pub(super) const MAX_STANDARDISED: f64 = 1e6;

/// A column that a model takes.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EncodedColumn {
    /// Its heading, or else its position from one, such as `#3`.
    pub name: String,
    /// Its values in a preprocessed vector. All are NaN if the cell is missing.
    pub span: Range<usize>,
    /// The share of the fitted rows in which it was missing.
    pub missing_share: f64,
    /// What those values mean.
    #[serde(flatten)]
    pub encoding: Encoding,
}

/// What a column's values in a preprocessed vector mean.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Encoding {
    /// One value: `(number - centre) / scale`, limited to ±10⁶.
    Number {
        /// The mean at fitting.
        centre: f64,
        /// The standard deviation at fitting, or a small size for a constant.
        scale: f64,
    },
    /// One-hot, and perhaps a profile.
    Category(Categories),
}

impl EncodedColumn {
    /// This column's cell in a whole preprocessed `vector`, or in a model's estimate of one. A
    /// category is that of the greatest slot: its name, "a rare value" or "a new value".
    ///
    /// # Panics
    /// If `vector` ends before the [`span`](Self::span) does.
    pub fn decode(&self, vector: &[f32]) -> Cell<'_> {
        let slots = &vector[self.span.clone()];
        match &self.encoding {
            _ if slots[0].is_nan() => Cell::Missing,
            Encoding::Number { centre, scale } => {
                Cell::Number(centre + scale * f64::from(slots[0]))
            }
            Encoding::Category(categories) => {
                let (slots, profile) = slots.split_at(categories.slots());
                let greatest = (0..slots.len())
                    .rev()
                    .max_by(|&a, &b| slots[a].total_cmp(&slots[b]));
                let slot = greatest.unwrap_or(0);
                Cell::Text(match categories.common().get(slot) {
                    Some(name) => name,
                    None if slot + 1 < slots.len() => {
                        categories.nearest(profile).unwrap_or("a rare value")
                    }
                    None => "a new value",
                })
            }
        }
    }

    /// Whether rounding to `f32` would move it by over a thousandth of its standard deviation. A constant's scale allows for that.
    pub fn needs_f64(&self) -> bool {
        matches!(self.encoding, Encoding::Number { centre, scale } if centre.abs() > 3e4 * scale && scale != constant_scale(centre.abs()))
    }

    /// Writes its span of the `vector`. A number is `value` and a category is `text`. If `value` is
    /// NaN, either is missing.
    pub(super) fn encode<T: AsRef<str>>(
        &self,
        value: f64,
        text: impl Fn() -> T,
        vector: &mut [f32],
    ) {
        let slots = &mut vector[self.span.clone()];
        match &self.encoding {
            _ if value.is_nan() => slots.fill(f32::NAN),
            Encoding::Number { centre, scale } => {
                slots[0] =
                    ((value - centre) / scale).clamp(-MAX_STANDARDISED, MAX_STANDARDISED) as f32;
            }
            Encoding::Category(categories) => {
                let (text, (slots, profile)) = (text(), slots.split_at_mut(categories.slots()));
                if !profile.is_empty() {
                    profile.fill(f32::NAN);
                    profile
                        .iter_mut()
                        .zip(categories.profile(text.as_ref()))
                        .for_each(|(out, value)| *out = *value);
                }
                let slot = categories.slot(text.as_ref());
                slots.fill(0.0);
                slots[slot] = categories.scale(slot).recip() as f32;
            }
        }
    }

    /// The offset and scale of each of its values.
    pub(super) fn scaling(&self) -> impl Iterator<Item = (f64, f64)> {
        (0..self.span.len()).map(|slot| match &self.encoding {
            Encoding::Number { centre, scale } => (*centre, *scale),
            Encoding::Category(categories) => (0.0, categories.scale(slot)),
        })
    }
}

/// Puts 0 in the place of each missing value of a preprocessed vector: a number's mean, or no category.
pub fn fill_missing_values(vector: &mut [f32]) {
    for value in vector.iter_mut().filter(|value| value.is_nan()) {
        *value = 0.0;
    }
}
