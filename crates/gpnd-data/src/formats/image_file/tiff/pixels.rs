//! How a TIFF page stores a pixel, and the conversion of its rows to an image.

use image::{DynamicImage, ImageBuffer, Pixel};
use tiff::decoder::Decoder;
use tiff::tags::Tag;

use super::colours::Colours;
use super::directory::View;
use crate::element::Number;
use crate::formats::image_file::{Decoding, Depth};

/// The band that follows a pixel's colours.
#[derive(Clone, Copy, PartialEq)]
enum Extra {
    None,
    Alpha,
    /// Alpha that the colours have already been multiplied by.
    Premultiplied,
    /// A fourth band that only rounds a pixel's size up, provided that it never varies.
    Padding,
}

pub(super) struct PixelFormat {
    pub colours: Colours,
    extra: Extra,
    /// The type of a sample, once unpacked.
    number: Number,
    bits: u8,
    /// The value that stands for no reading.
    no_data: Option<f32>,
}

impl PixelFormat {
    /// `photometric` and `bits` are those tags' values, which `decoder` has not been shown.
    pub fn read(decoder: &mut Decoder<View>, photometric: u64, bits: u8) -> Decoding<Self> {
        let mut list = |tag| decoder.find_tag_unsigned_vec::<u16>(tag);
        let mut first = |tag| list(tag).map(|list| list?.first().copied());
        let bands = usize::from(first(Tag::SamplesPerPixel)?.unwrap_or(1));
        let number = number(first(Tag::SampleFormat)?.unwrap_or(1), bits, bands)?;
        let extra = first(Tag::ExtraSamples)?;
        if bits < 8 && first(Tag::FillOrder)? == Some(2) {
            return Err("the TIFF file's bits are in reverse order, which cannot be read".into());
        }

        let colours = match (Colours::read(decoder, photometric, bits)?, number) {
            (colours, Number::U8) | (colours @ (Colours::Grey | Colours::Rgb), _) => colours,
            (colours @ (Colours::Negative | Colours::Palette(_) | Colours::Cmyk), Number::U16) => {
                colours
            }
            // Floats and wide integers have no white level to invert against.
            (Colours::Negative, _) => Colours::Grey,
            _ => {
                let reason = "samples can be read only as grey or RGB";
                return Err(format!("the TIFF file's {bits}-bit {reason}").into());
            }
        };
        let extra = match (bands.checked_sub(colours.bands()), extra) {
            (Some(0), _) => Extra::None,
            (Some(1), Some(1)) => Extra::Premultiplied,
            (Some(1), Some(2)) => Extra::Alpha,
            (Some(1), None) if colours == Colours::Rgb => Extra::Alpha,
            (Some(1), Some(0)) if colours == Colours::Rgb => Extra::Padding,
            _ => return Err(too_many_bands(bands)),
        };
        let no_data = decoder.get_tag_ascii_string(Tag::GdalNodata).ok();
        Ok(Self {
            colours,
            extra,
            number,
            bits,
            no_data: no_data.and_then(|text| text.trim().parse().ok()),
        })
    }

    pub fn depth(&self) -> Depth {
        match self.number {
            Number::U8 => Depth::Bits8,
            Number::U16 => Depth::Bits16,
            _ => Depth::Float,
        }
    }

    /// The memory that a pixel takes as stored and as converted, together.
    pub fn bytes(&self) -> usize {
        let converted = match self.depth() {
            Depth::Float => 4 * (3 + usize::from(self.has_alpha())),
            _ => self.channels() * self.number.size(),
        };
        self.bands() * self.number.size() + converted
    }

    /// The bytes in a stored row of `width` pixels.
    pub fn row_len(&self, width: u32) -> usize {
        (width as usize * self.bands() * usize::from(self.bits)).div_ceil(8)
    }

    fn bands(&self) -> usize {
        self.colours.bands() + usize::from(self.extra != Extra::None)
    }

    fn has_alpha(&self) -> bool {
        matches!(self.extra, Extra::Alpha | Extra::Premultiplied)
    }

    /// Of the converted image. There is no type of image for grey floats.
    fn channels(&self) -> usize {
        let is_grey = self.colours.is_grey() && self.depth() != Depth::Float;
        usize::from(self.has_alpha()) + if is_grey { 1 } else { 3 }
    }

    /// The greatest sample of a picture, and opaque alpha.
    fn white(&self) -> f32 {
        match self.number {
            Number::F16 | Number::F32 | Number::F64 => 1.0,
            Number::I8 | Number::I16 | Number::I32 | Number::I64 => {
                2f32.powi(i32::from(self.bits) - 1) - 1.0
            }
            _ => 2f32.powi(self.bits.into()) - 1.0,
        }
    }

    pub fn to_image(&self, rows: Vec<u8>, size: (u32, u32)) -> Decoding<DynamicImage> {
        use DynamicImage::*;
        let is_plain = matches!(self.colours, Colours::Grey | Colours::Rgb)
            && matches!(self.extra, Extra::None | Extra::Alpha);
        let white = self.white();
        let to_byte = |value: f32, _| (value * 255.0 / white + 0.5) as u8;
        let to_word = |value: f32, _| (value * (65535.0 / white) + 0.5) as u16;
        let to_reading = |value, is_alpha| match is_alpha {
            true => value / white,
            false if Some(value) == self.no_data => f32::NAN,
            false => value,
        };
        Ok(match self.depth() {
            Depth::Bits8 => {
                let values = match self.bits {
                    8 if is_plain => rows,
                    _ => self.convert(&rows, size, to_byte)?,
                };
                match self.channels() {
                    1 => ImageLuma8(buffer(size, values)),
                    2 => ImageLumaA8(buffer(size, values)),
                    3 => ImageRgb8(buffer(size, values)),
                    _ => ImageRgba8(buffer(size, values)),
                }
            }
            Depth::Bits16 => {
                let values = match self.bits {
                    16 if is_plain => bytemuck::pod_collect_to_vec(&rows),
                    _ => self.convert(&rows, size, to_word)?,
                };
                match self.channels() {
                    1 => ImageLuma16(buffer(size, values)),
                    2 => ImageLumaA16(buffer(size, values)),
                    3 => ImageRgb16(buffer(size, values)),
                    _ => ImageRgba16(buffer(size, values)),
                }
            }
            Depth::Float => {
                let values = self.convert(&rows, size, to_reading)?;
                match self.channels() {
                    3 => ImageRgb32F(buffer(size, values)),
                    _ => ImageRgba32F(buffer(size, values)),
                }
            }
        })
    }

    /// The image's values, with straight alpha. `store` is told whether a value is alpha.
    fn convert<T>(
        &self,
        rows: &[u8],
        (width, height): (u32, u32),
        store: impl Fn(f32, bool) -> T,
    ) -> Decoding<Vec<T>> {
        let (bands, channels, white) = (self.bands(), self.channels(), self.white());
        let colour_channels = channels - usize::from(self.has_alpha());
        let mut samples = vec![0.0; width as usize * bands];
        let mut values = Vec::with_capacity(width as usize * height as usize * channels);
        let mut padding = None;
        for row in rows.chunks_exact(rows.len() / height as usize) {
            self.unpack(row, &mut samples);
            for pixel in samples.chunks_exact(bands) {
                let (mut colour, last) = (self.colours.to_rgb(pixel, white), pixel[bands - 1]);
                match self.extra {
                    Extra::Premultiplied if last > 0.0 => {
                        colour = colour.map(|value| value * white / last);
                    }
                    Extra::Padding if *padding.get_or_insert(last) != last => {
                        return Err(too_many_bands(bands));
                    }
                    _ => {}
                }
                let colour = colour.into_iter().take(colour_channels);
                values.extend(colour.map(|value| store(value, false)));
                values.extend(self.has_alpha().then(|| store(last, true)));
            }
        }
        Ok(values)
    }

    fn unpack(&self, row: &[u8], samples: &mut [f32]) {
        if self.bits.is_multiple_of(8) {
            return self.number.to_f32(row, samples);
        }
        let bits = usize::from(self.bits);
        for (index, sample) in samples.iter_mut().enumerate() {
            let start = index * bits;
            let byte = |offset| row.get(start / 8 + offset).copied().unwrap_or(0);
            let word = u32::from_be_bytes([0, 1, 2, 3].map(byte));
            *sample = (word << (start % 8) >> (32 - bits)) as f32;
        }
    }
}

fn number(format: u16, bits: u8, bands: usize) -> Decoding<Number> {
    Ok(match (format, bits, bands) {
        (1, 8, _) | (1, 1..8, 1) => Number::U8,
        (1, 16, _) | (1, 9..16, 1) => Number::U16,
        (1, 32, _) => Number::U32,
        (1, 64, _) => Number::U64,
        (2, 8, _) => Number::I8,
        (2, 16, _) => Number::I16,
        (2, 32, _) => Number::I32,
        (2, 64, _) => Number::I64,
        (3, 16, _) => Number::F16,
        (3, 32, _) => Number::F32,
        (3, 64, _) => Number::F64,
        _ => {
            let kind = match format {
                1 | 2 => "integers",
                3 => "floats",
                5 | 6 => "complex numbers",
                _ => "values of no stated type",
            };
            let reason = format!("{bits}-bit {kind}, {bands} to a pixel, cannot be read");
            return Err(format!("the TIFF file's {reason}").into());
        }
    })
}

fn buffer<P: Pixel>(
    (width, height): (u32, u32),
    values: Vec<P::Subpixel>,
) -> ImageBuffer<P, Vec<P::Subpixel>> {
    ImageBuffer::from_raw(width, height, values).expect("every row has been converted")
}

fn too_many_bands(bands: usize) -> Box<dyn std::error::Error> {
    format!(
        "it has {bands} bands that are not grey or colour with alpha; save each in a file of its own, \
         or all images as one .npy array"
    )
    .into()
}
