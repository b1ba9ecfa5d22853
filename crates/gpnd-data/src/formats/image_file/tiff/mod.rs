//! TIFF files, as scanners and depth, thermal and industrial cameras write them.

mod chunks;
mod colours;
mod directory;
mod pages;
mod pixels;

use std::fs::File;
use std::io::{BufReader, Seek};

use image::DynamicImage;
use image::metadata::Orientation;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::Tag;

use self::chunks::Chunks;
use self::directory::{Directory, View};
use self::pixels::PixelFormat;
use super::{Decoding, ImageHeader, promises};

const BLACK_IS_ZERO: u32 = 1;
const JPEG: u16 = 7;

/// A file of one page that can be read.
pub(super) struct Tiff {
    decoder: Decoder<View>,
    size: (u32, u32),
    format: PixelFormat,
    chunks: Chunks,
    pub orientation: Orientation,
}

impl Tiff {
    pub fn open(file: BufReader<File>) -> Decoding<Self> {
        let (mut view, first) = View::open(file)?;
        let page = pages::only_page(&mut view, first)?;
        let side = |tag| u32::try_from(page.number(tag).unwrap_or(0));
        let size = (side(Tag::ImageWidth)?, side(Tag::ImageLength)?);
        promises::check_size(size)?;
        let photometric = page.number(Tag::PhotometricInterpretation);
        let photometric = photometric.ok_or("the TIFF file does not say what its colours are")?;

        view.start_at(&page);
        view.set(&page, Tag::PhotometricInterpretation, BLACK_IS_ZERO);
        let packed_bits = show_rows_as_stored(&mut view, &page)?;
        view.rewind()?;
        let mut decoder = Decoder::new(view)?;
        pages::check_no_others(&mut decoder)?;

        let bits = packed_bits.unwrap_or(decoder.colortype()?.bit_depth());
        let format = PixelFormat::read(&mut decoder, photometric, bits)?;
        let chunks = Chunks::find(&mut decoder, size)?;
        let orientation = page.number(Tag::Orientation);
        let orientation =
            orientation.and_then(|code| Orientation::from_exif(code.try_into().ok()?));
        Ok(Self {
            // `Chunks` has held every length against the file's own.
            decoder: decoder.with_limits(Limits::unlimited()),
            size,
            format,
            chunks,
            orientation: orientation.unwrap_or(Orientation::NoTransforms),
        })
    }

    pub fn header(&self) -> ImageHeader {
        ImageHeader {
            height: self.size.1 as usize,
            width: self.size.0 as usize,
            has_colour: !self.format.colours.is_grey(),
            depth: self.format.depth(),
        }
    }

    pub fn decode(mut self) -> Decoding<DynamicImage> {
        let pixels = u64::from(self.size.0) * u64::from(self.size.1);
        let chunk = self.decoder.image_chunk_buffer_layout(0)?.len;
        let bytes = pixels * self.format.bytes() as u64;
        promises::check_memory(self.size, bytes.max(chunk as u64))?;
        let row_len = self.format.row_len(self.size.0);
        let rows = self.chunks.read(&mut self.decoder, row_len)?;
        self.format.to_image(rows, self.size)
    }
}

/// Widens the page to whole tiles, since the LZW decoder can fail on a part of one. Rows of 9 to 15
/// bits a pixel become wider rows of bytes, and then this gives those bits.
fn show_rows_as_stored(view: &mut View, page: &Directory) -> Decoding<Option<u8>> {
    let width = page.number(Tag::ImageWidth).unwrap_or(0);
    let tile_width = page.number(Tag::TileWidth).unwrap_or(0);
    let width = width.checked_next_multiple_of(tile_width).unwrap_or(width);
    let Some(bits @ 9..16) = page.number(Tag::BitsPerSample) else {
        view.set(page, Tag::ImageWidth, width.try_into()?);
        return Ok(None);
    };
    if page.number(Tag::Predictor).unwrap_or(1) != 1
        || page.number(Tag::Compression) == Some(JPEG.into())
        || !tile_width.is_multiple_of(8)
    {
        let reason = "TIFF files with JPEG, a predictor or odd tiles cannot be read";
        return Err(format!("{bits}-bit {reason}").into());
    }
    view.set(page, Tag::BitsPerSample, 8);
    for (tag, pixels) in [(Tag::ImageWidth, width), (Tag::TileWidth, tile_width)] {
        let bytes = pixels.saturating_mul(bits).div_ceil(8);
        view.set(page, tag, bytes.try_into()?);
    }
    Ok(Some(bits as u8))
}
