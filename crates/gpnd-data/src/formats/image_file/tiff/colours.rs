//! What the bands of a TIFF page mean, and their conversion to grey or RGB.

use tiff::decoder::Decoder;
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::JPEG;
use super::directory::View;
use crate::formats::image_file::Decoding;

const LUMA_WEIGHTS: Tag = Tag::Unknown(529);
const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);

/// The meaning of a pixel's first bands.
#[derive(PartialEq)]
pub(super) enum Colours {
    Grey,
    /// Grey in which 0 is white.
    Negative,
    Rgb,
    Palette(Vec<[f32; 3]>),
    Cmyk,
    YCbCr {
        /// The shares of red, green and blue in Y.
        weights: [f32; 3],
        /// The codes of 0 and of the greatest value, for each band.
        codes: [f32; 6],
    },
}

impl Colours {
    /// `photometric` is that tag's value, which `decoder` has not been shown.
    pub fn read(decoder: &mut Decoder<View>, photometric: u64, bits: u8) -> Decoding<Self> {
        Ok(match photometric {
            0 => Self::Negative,
            1 | 4 => Self::Grey,
            2 => Self::Rgb,
            3 => Self::Palette(palette(decoder, bits)?),
            5 => Self::Cmyk,
            6 => Self::ycbcr(decoder)?,
            8..=10 => return Err(unreadable("CIELAB")),
            32803 | 34892 => return Err(unreadable("a sensor's raw values")),
            other => return Err(unreadable(&format!("of photometric type {other}"))),
        })
    }

    fn ycbcr(decoder: &mut Decoder<View>) -> Decoding<Self> {
        let (mut weights, mut codes) = ([0.299, 0.587, 0.114], [0., 255., 128., 255., 128., 255.]);
        // JPEG has its own definition, and its decoder fills in subsampled colour.
        if decoder.find_tag_unsigned(Tag::Compression)? != Some(JPEG) {
            if decoder.find_tag_unsigned_vec(Tag::ChromaSubsampling)? != Some(vec![1u16, 1]) {
                return Err(unreadable("subsampled YCbCr without JPEG compression"));
            }
            weights = fractions(decoder, LUMA_WEIGHTS).unwrap_or(weights);
            codes = fractions(decoder, REFERENCE_BLACK_WHITE).unwrap_or(codes);
        }
        Ok(Self::YCbCr { weights, codes })
    }

    pub fn bands(&self) -> usize {
        match self {
            Self::Grey | Self::Negative | Self::Palette(_) => 1,
            Self::Rgb | Self::YCbCr { .. } => 3,
            Self::Cmyk => 4,
        }
    }

    pub fn is_grey(&self) -> bool {
        match self {
            Self::Palette(colours) => colours.iter().all(|&[r, g, b]| r == g && g == b),
            _ => self.bands() == 1,
        }
    }

    /// A pixel's red, green and blue. They run from 0 to `white`, as its bands do.
    pub fn to_rgb(&self, pixel: &[f32], white: f32) -> [f32; 3] {
        match self {
            Self::Grey => [pixel[0]; 3],
            Self::Negative => [white - pixel[0]; 3],
            Self::Rgb => [pixel[0], pixel[1], pixel[2]],
            Self::Palette(colours) => colours[pixel[0] as usize].map(|share| share * white),
            Self::Cmyk => {
                [0, 1, 2].map(|ink| ((white - pixel[ink]) * (1.0 - pixel[3] / white)).floor())
            }
            &Self::YCbCr {
                weights: [r, g, b],
                codes,
            } => {
                let band = |band: usize, greatest: f32| {
                    let (low, high) = (codes[2 * band], codes[2 * band + 1]);
                    (pixel[band] - low) * greatest / (high - low)
                };
                let luma = band(0, 255.0);
                let red = luma + band(2, 127.0) * (2.0 - 2.0 * r);
                let blue = luma + band(1, 127.0) * (2.0 - 2.0 * b);
                [red, (luma - r * red - b * blue) / g, blue]
            }
        }
    }
}

/// Each index's colour, from 0 to 1.
fn palette(decoder: &mut Decoder<View>, bits: u8) -> Decoding<Vec<[f32; 3]>> {
    let values = decoder.find_tag_unsigned_vec::<u16>(Tag::ColorMap)?;
    let (values, len) = (values.unwrap_or_default(), 1 << bits.min(16));
    if values.len() < 3 * len {
        return Err("the TIFF file's palette lacks colours".into());
    }
    // Writers widen an 8-bit colour by 256, by 257 or, against the standard, not at all.
    let bits_in_use = values.iter().fold(0, |all, value| all | value);
    let white = match bits_in_use.to_be_bytes() {
        [0, _] => 255.0,
        [_, 0] => 65280.0,
        _ => 65535.0,
    };
    let stride = values.len() / 3;
    let colour = |index| [0, 1, 2].map(|band| f32::from(values[band * stride + index]) / white);
    Ok((0..len).map(colour).collect())
}

fn fractions<const N: usize>(decoder: &mut Decoder<View>, tag: Tag) -> Option<[f32; N]> {
    let Ok(Value::List(values)) = decoder.get_tag(tag) else {
        return None;
    };
    let values = values.into_iter().map(|value| match value {
        Value::Rational(above, below @ 1..) => Some(above as f32 / below as f32),
        _ => None,
    });
    values.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn unreadable(colours: &str) -> Box<dyn std::error::Error> {
    format!("the TIFF file's colours are {colours}, which cannot be read; save it as RGB").into()
}
