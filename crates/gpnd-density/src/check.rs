//! The limits on samples and parameters that keep every later calculation finite.

use std::ops::RangeInclusive;

use crate::{Error, Result};

/// The largest magnitude that a fit accepts. It covers every `f32`.
pub const MAX_SAMPLE: f64 = 1e50;
/// The least spread that a fit assumes, which decides the density of constant data.
pub const MIN_SCALE: f64 = 1e-9;

/// Small enough to square and sum, and to subtract from `f64::MAX`, without overflow.
pub(crate) const MAX_PARAMETER: f64 = 1e100;
pub(crate) const PARAMETER: RangeInclusive<f64> = -MAX_PARAMETER..=MAX_PARAMETER;
pub(crate) const POSITIVE_PARAMETER: RangeInclusive<f64> = 1.0 / MAX_PARAMETER..=MAX_PARAMETER;
/// Roughly the logarithms of `POSITIVE_PARAMETER`.
pub(crate) const LOG_PARAMETER: RangeInclusive<f64> = -230.0..=230.0;

pub fn within(name: &'static str, value: f64, range: RangeInclusive<f64>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    Err(Error::OutOfRange {
        name,
        value,
        min,
        max,
    })
}

pub fn all_within(name: &'static str, values: &[f64], range: RangeInclusive<f64>) -> Result<()> {
    finite(name, values)?;
    values
        .iter()
        .try_for_each(|&value| within(name, value, range.clone()))
}

pub fn finite<T: Copy + Into<f64>>(name: &'static str, values: &[T]) -> Result<()> {
    match values.iter().position(|&value| !value.into().is_finite()) {
        Some(index) => Err(Error::NotFinite {
            name,
            index,
            value: values[index].into(),
        }),
        None => Ok(()),
    }
}

pub fn at_least(name: &'static str, found: usize, needed: usize) -> Result<()> {
    if found < needed {
        return Err(Error::TooFew {
            name,
            found,
            needed,
        });
    }
    Ok(())
}

pub fn length(name: &'static str, found: usize, expected: usize) -> Result<()> {
    if found != expected {
        return Err(Error::WrongLength {
            name,
            found,
            expected,
        });
    }
    Ok(())
}

/// The number of rows of `dim` values in `len` values.
pub fn rows(len: usize, dim: usize) -> Result<usize> {
    at_least("dimensions", dim, 1)?;
    if !len.is_multiple_of(dim) {
        return Err(Error::Ragged { len, dim });
    }
    Ok(len / dim)
}

pub(crate) fn samples(samples: &[f64], dim: usize) -> Result<()> {
    at_least("samples", rows(samples.len(), dim)?, 2)?;
    all_within("samples", samples, -MAX_SAMPLE..=MAX_SAMPLE)
}

pub(crate) fn point(point: &[f64], dim: usize) -> Result<()> {
    length("the point", point.len(), dim)?;
    finite("the point", point)
}
