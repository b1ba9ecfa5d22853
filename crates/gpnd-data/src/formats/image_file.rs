//! Decodes one image file, upright.

use std::error::Error;
use std::fs;
use std::path::Path;

use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};

use super::extension;
use crate::Fault;
use crate::limits::{self, MAX_PIXELS, MAX_SIDE};

const EXTENSIONS: [&str; 9] = [
    "png", "jpg", "jpeg", "jpe", "jfif", "tif", "tiff", "bmp", "webp",
];

pub(crate) fn has_image_extension(path: &Path) -> bool {
    EXTENSIONS.contains(&extension(path).as_str())
}

/// What is known of an image without decoding its pixels.
#[derive(Clone, Copy)]
pub(crate) struct ImageHeader {
    pub height: usize,
    pub width: usize,
    pub colour: ColorType,
}

impl ImageHeader {
    pub fn of(image: &DynamicImage) -> Self {
        Self {
            height: image.height() as usize,
            width: image.width() as usize,
            colour: image.color(),
        }
    }

    pub fn read(path: &Path) -> Result<Self, Fault> {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        let (decoder, orientation, _) = open(path).map_err(undecodable)?;
        let (width, height) = match (decoder.dimensions(), orientation) {
            ((width, height), Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) => {
                (height, width)
            }
            (size, _) => size,
        };
        Ok(Self {
            height: height as usize,
            width: width as usize,
            colour: decoder.color_type(),
        })
    }
}

pub(crate) fn decode(path: &Path) -> Result<DynamicImage, Fault> {
    let (decoder, orientation, format) = open(path).map_err(undecodable)?;
    if format == Some(ImageFormat::Jpeg) && !is_whole_jpeg(&fs::read(path).map_err(undecodable)?) {
        return Err(undecodable("the JPEG file is truncated"));
    }
    let mut image = DynamicImage::from_decoder(decoder).map_err(undecodable)?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn undecodable(reason: impl ToString) -> Fault {
    Fault::Undecodable {
        reason: reason.to_string().trim().into(),
    }
}

fn open(
    path: &Path,
) -> Result<(impl ImageDecoder, Orientation, Option<ImageFormat>), Box<dyn Error>> {
    if !cfg!(feature = "codecs") {
        return Err("this build lacks the `codecs` feature".into());
    }
    let mut reader = ImageReader::open(path)?.with_guessed_format()?;
    let mut memory = Limits::default();
    memory.max_alloc = Some(16 * MAX_PIXELS as u64);
    reader.limits(memory);
    let format = reader.format();
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let pixels = u128::from(width) * u128::from(height);
    if pixels == 0 {
        return Err("it has no pixels".into());
    }
    limits::check("it", "pixels", pixels, MAX_PIXELS)?;
    limits::check(
        "it",
        "pixels along one side",
        width.max(height).into(),
        MAX_SIDE,
    )?;
    let orientation = decoder.orientation()?;
    Ok((decoder, orientation, format))
}

/// The decoder fills the missing part of a cut-off JPEG with grey, which would pass for a novelty.
fn is_whole_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    // Step over the segments before the scan, since a thumbnail there has an end marker too.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker @ 0..=0xfe, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        rest = rest
            .get(2 + usize::from(u16::from_be_bytes([high, low]))..)
            .unwrap_or_default();
    }
    rest.windows(2).rev().any(|pair| pair == END_OF_IMAGE)
}
