//! Decodes one image file, upright.

#[cfg(feature = "codecs")]
mod codecs;
#[cfg(feature = "codecs")]
mod jpeg;
#[cfg(feature = "codecs")]
mod promises;
#[cfg(feature = "codecs")]
mod tiff;

use std::path::Path;

use image::{ColorType, DynamicImage};

use super::extension;
use crate::Fault;

const JPEG_EXTENSIONS: [&str; 4] = ["jpg", "jpeg", "jpe", "jfif"];
const OTHER_EXTENSIONS: [&str; 5] = ["png", "tif", "tiff", "bmp", "webp"];

/// The result of a step in decoding, whose error says what is wrong with the file.
type Decoding<T> = Result<T, Box<dyn std::error::Error>>;

pub(crate) fn has_image_extension(path: &Path) -> bool {
    has_jpeg_extension(path) || OTHER_EXTENSIONS.contains(&extension(path).as_str())
}

pub(crate) fn has_jpeg_extension(path: &Path) -> bool {
    JPEG_EXTENSIONS.contains(&extension(path).as_str())
}

/// What an image's values are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Bits8,
    Bits16,
    /// Numbers with no black or white of their own, such as distances. They decode to RGB floats,
    /// with NaN where there is no reading.
    Float,
}

/// What is known of an image without decoding its pixels.
#[derive(Clone, Copy)]
pub(crate) struct ImageHeader {
    pub height: usize,
    pub width: usize,
    pub has_colour: bool,
    pub depth: Depth,
}

impl ImageHeader {
    fn new((width, height): (u32, u32), colour: ColorType) -> Self {
        Self {
            height: height as usize,
            width: width as usize,
            has_colour: colour.has_color(),
            depth: match colour.bytes_per_pixel() / colour.channel_count() {
                1 => Depth::Bits8,
                2 => Depth::Bits16,
                _ => Depth::Float,
            },
        }
    }

    pub fn of(image: &DynamicImage) -> Self {
        Self::new((image.width(), image.height()), image.color())
    }

    pub fn read(path: &Path) -> Result<Self, Fault> {
        codecs::header(path).map_err(undecodable)
    }
}

pub(crate) fn decode(path: &Path) -> Result<DynamicImage, Fault> {
    codecs::decode(path).map_err(undecodable)
}

fn undecodable(reason: impl ToString) -> Fault {
    Fault::Undecodable {
        reason: reason.to_string().trim().into(),
    }
}

#[cfg(not(feature = "codecs"))]
mod codecs {
    pub use self::{absent as decode, absent as header};

    pub fn absent<T>(_: &std::path::Path) -> super::Decoding<T> {
        Err("this build lacks the `codecs` feature".into())
    }
}
