//! The shape of one sample.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::limits::{self, MAX_PIXELS, MAX_SAMPLES, MAX_SIDE, MAX_VECTOR_LEN};
use crate::{Error, Result};

/// The shape of one sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// An image, whose values lie in height, width, channel order.
    Image {
        /// Values per pixel.
        channels: usize,
        /// Rows of pixels.
        height: usize,
        /// Pixels per row.
        width: usize,
    },
    /// A vector of features.
    Vector {
        /// The number of features.
        len: usize,
    },
}

impl Shape {
    /// The number of values in a sample.
    pub fn len(&self) -> usize {
        match *self {
            Self::Image {
                channels,
                height,
                width,
            } => channels.saturating_mul(height).saturating_mul(width),
            Self::Vector { len } => len,
        }
    }

    /// Whether a sample has no values. This is never so for a shape that this crate returns.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `[channels, height, width]` or `[len]`.
    pub fn dims(&self) -> Vec<usize> {
        match *self {
            Self::Image {
                channels,
                height,
                width,
            } => vec![channels, height, width],
            Self::Vector { len } => vec![len],
        }
    }

    /// Splits an array's dimensions into the number of samples and their shape.
    pub(crate) fn of_array(origin: &str, dims: &[usize]) -> Result<(usize, Self)> {
        let refuse = |rule: &str| Error::Dimensions {
            origin: origin.into(),
            dims: dims.into(),
            rule: rule.into(),
        };
        let shape = match *dims {
            [_, len] => Self::Vector { len },
            [_, height, width] => Self::Image {
                channels: 1,
                height,
                width,
            },
            [_, 1 | 3, (5..), (5..)] => {
                return Err(refuse(
                    "images must be (N, H, W, C), and these look channels-first: transpose the axes to (0, 2, 3, 1)",
                ));
            }
            [_, height, width, channels] => Self::Image {
                channels,
                height,
                width,
            },
            _ => {
                return Err(refuse(
                    "samples must be (N, D) vectors, or (N, H, W) or (N, H, W, C) images",
                ));
            }
        };
        if shape.is_empty() {
            return Err(refuse("a sample needs at least one value"));
        }
        shape.check_limit(origin)?;
        limits::check(origin, "samples", dims[0] as u128, MAX_SAMPLES)?;
        Ok((dims[0], shape))
    }

    pub(crate) fn check_limit(&self, origin: &str) -> Result<()> {
        let limit = match *self {
            Self::Image { height, width, .. } => {
                limits::check(
                    origin,
                    "pixels along one side",
                    height.max(width) as u128,
                    MAX_SIDE,
                )?;
                MAX_PIXELS
            }
            Self::Vector { .. } => MAX_VECTOR_LEN,
        };
        limits::check(
            origin,
            "values per sample",
            limits::product(&self.dims()),
            limit,
        )
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Image {
                channels: 1,
                height,
                width,
            } => write!(f, "{height} x {width} grey images"),
            Self::Image {
                channels,
                height,
                width,
            } => write!(f, "{height} x {width} images with {channels} channels"),
            Self::Vector { len } => write!(f, "vectors of length {len}"),
        }
    }
}
