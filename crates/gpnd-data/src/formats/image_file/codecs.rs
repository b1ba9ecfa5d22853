//! Hands a file to the decoder of its format, once its header has proved believable.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};

use super::tiff::Tiff;
use super::{Decoding, ImageHeader, jpeg, promises};

/// The most memory for text and colour profiles, which may be compressed.
const MAX_METADATA_BYTES: u64 = 128 << 20;

pub(super) fn header(path: &Path) -> Decoding<ImageHeader> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let (decoder, orientation) = open(path)?;
    let mut header = match decoder {
        Decoder::Tiff(tiff) => tiff.header(),
        Decoder::Other(decoder, _) => ImageHeader::new(decoder.dimensions(), decoder.color_type()),
    };
    if let Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH = orientation {
        (header.height, header.width) = (header.width, header.height);
    }
    Ok(header)
}

pub(super) fn decode(path: &Path) -> Decoding<DynamicImage> {
    let (decoder, orientation) = open(path)?;
    let mut image = match decoder {
        Decoder::Tiff(tiff) => tiff.decode()?,
        Decoder::Other(decoder, format) => {
            if format == ImageFormat::Jpeg {
                jpeg::check_whole(&fs::read(path)?)?;
            }
            promises::check_memory(decoder.dimensions(), decoder.total_bytes())?;
            DynamicImage::from_decoder(decoder)?
        }
    };
    image.apply_orientation(orientation);
    Ok(image)
}

enum Decoder {
    Tiff(Box<Tiff>),
    Other(Box<dyn ImageDecoder>, ImageFormat),
}

fn open(path: &Path) -> Decoding<(Decoder, Orientation)> {
    let mut file = BufReader::new(File::open(path)?);
    if let [b'I', b'I', ..] | [b'M', b'M', ..] = file.fill_buf()? {
        let tiff = Tiff::open(file)?;
        let orientation = tiff.orientation;
        return Ok((Decoder::Tiff(Box::new(tiff)), orientation));
    }
    let mut reader = ImageReader::new(file).with_guessed_format()?;
    let format = reader
        .format()
        .ok_or("it is not a PNG, JPEG, TIFF, BMP or WebP file")?;
    let mut memory = Limits::default();
    memory.max_alloc = Some(MAX_METADATA_BYTES);
    reader.limits(memory);
    let mut decoder = reader.into_decoder()?;
    promises::check_size(decoder.dimensions())?;
    promises::check_file(path, format, decoder.dimensions())?;
    let orientation = decoder.orientation()?;
    Ok((Decoder::Other(Box::new(decoder), format), orientation))
}
