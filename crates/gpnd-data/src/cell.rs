//! The values of a table in memory.

use std::fmt;

/// One value of a row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    /// A measurement. NaN is missing.
    Number(f64),
    /// A category.
    Text(&'a str),
    /// No value.
    Missing,
}

impl fmt::Display for Cell<'_> {
    /// As a CSV file has it, so a missing value is empty.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(value) if !value.is_nan() => value.fmt(f),
            Self::Text(text) => f.write_str(text),
            _ => Ok(()),
        }
    }
}

impl Cell<'_> {
    /// The shortest decimal that reads back as `value`, as for [`Cells::from_f32`].
    pub fn from_f32(value: f32) -> Self {
        Self::Number(widen(value))
    }
}

impl From<f64> for Cell<'_> {
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

/// A whole column, for [`Dataset::from_columns`](crate::Dataset::from_columns).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Cells {
    /// NaN is missing.
    Numbers(Vec<f64>),
    /// Categories, identifiers or dates, even if they are digits. An empty one is missing.
    Text(Vec<String>),
    /// Read as the cells of a CSV file are, so they are numbers if most of them spell one.
    Untyped(Vec<String>),
}

impl Cells {
    /// Each value becomes its shortest decimal, as in a Parquet file: `0.1f32` is read as 0.1, and
    /// not as 0.10000000149. NaN is missing.
    pub fn from_f32(values: &[f32]) -> Self {
        Self::Numbers(values.iter().copied().map(widen).collect())
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Text(values) | Self::Untyped(values) => values.len(),
        }
    }

    pub(crate) fn get(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Numbers(values) => Cell::Number(values[row]),
            Self::Text(values) | Self::Untyped(values) => Cell::Text(values[row].trim()),
        }
    }
}

impl From<Vec<f64>> for Cells {
    fn from(values: Vec<f64>) -> Self {
        Self::Numbers(values)
    }
}

impl From<Vec<Option<f64>>> for Cells {
    fn from(values: Vec<Option<f64>>) -> Self {
        Self::Numbers(
            values
                .iter()
                .map(|value| value.unwrap_or(f64::NAN))
                .collect(),
        )
    }
}

impl From<Vec<String>> for Cells {
    fn from(values: Vec<String>) -> Self {
        Self::Text(values)
    }
}

impl From<Vec<&str>> for Cells {
    fn from(values: Vec<&str>) -> Self {
        Self::Text(values.into_iter().map(String::from).collect())
    }
}

/// The `f64` that is nearest to the shortest decimal which reads back as `value`.
pub(crate) fn widen(value: f32) -> f64 {
    /// Adding this rounds a smaller number to a whole one, since the sum has no bits for a fraction.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    const SCALES: [f64; 13] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12,
    ];
    // Below 2²⁴ and with up to 12 decimals, the product is exact and the division rounds once.
    if value.abs() < 16_777_216.0 {
        // Among decimals that lie further apart than floats do, only one can read back. So fewer need no trial.
        let fraction_bits = 150 - (value.abs().to_bits() >> 23) as usize;
        for scale in &SCALES[(3 * fraction_bits / 10).min(12)..] {
            let decimal = ((f64::from(value.abs()) * scale + ROUNDER) - ROUNDER) / scale;
            if decimal as f32 == value.abs() {
                return decimal.copysign(value.into());
            }
        }
    }
    ryu::Buffer::new().format(value).parse().unwrap_or(f64::NAN)
}
