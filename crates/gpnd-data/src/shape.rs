//! The shape of one sample.

use std::fmt;

use serde::{Deserialize, Serialize};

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
    /// A window of sensor readings, whose values lie in time, sensor order. See
    /// [`Dataset::as_sequences`](crate::Dataset::as_sequences).
    Sequence {
        /// Steps in time.
        readings: usize,
        /// Values per step.
        sensors: usize,
    },
}

impl Shape {
    /// A [`Shape::Image`].
    pub fn image(channels: usize, height: usize, width: usize) -> Self {
        Self::Image {
            channels,
            height,
            width,
        }
    }

    /// The number of values in a sample.
    pub fn len(&self) -> usize {
        match *self {
            Self::Image {
                channels,
                height,
                width,
            } => channels.saturating_mul(height).saturating_mul(width),
            Self::Vector { len } => len,
            Self::Sequence { readings, sensors } => readings.saturating_mul(sensors),
        }
    }

    /// Whether a sample has no values. This is never so for a shape that this crate returns.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `[channels, height, width]`, `[len]` or `[readings, sensors]`.
    pub fn dims(&self) -> Vec<usize> {
        match *self {
            Self::Image {
                channels,
                height,
                width,
            } => vec![channels, height, width],
            Self::Vector { len } => vec![len],
            Self::Sequence { readings, sensors } => vec![readings, sensors],
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Image {
                channels,
                height,
                width,
            } => match channels {
                1 => write!(f, "{width} x {height} grey images"),
                _ => write!(f, "{width} x {height} images with {channels} channels"),
            },
            Self::Vector { len } => write!(f, "vectors of length {len}"),
            Self::Sequence { readings, sensors } => {
                write!(f, "windows of {readings} readings from {sensors} sensors")
            }
        }
    }
}
