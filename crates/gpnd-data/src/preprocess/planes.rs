//! Converts and resizes images one channel at a time, so that every kind of image takes one path.

use std::cell::RefCell;

use bytemuck::{cast_slice, cast_slice_mut};
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::F32;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::DynamicImage;
use serde::{Deserialize, Serialize};

use crate::Shape;
use crate::element::{from_byte, from_word};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Size {
    pub height: usize,
    pub width: usize,
}

impl Size {
    pub fn new(height: usize, width: usize) -> Self {
        Self { height, width }
    }

    pub fn of(image: &DynamicImage) -> Self {
        Self::new(image.height() as usize, image.width() as usize)
    }

    pub fn with_channels(self, channels: usize) -> Shape {
        Shape::image(channels, self.height, self.width)
    }

    pub fn pixels(self) -> usize {
        self.height * self.width
    }

    /// How far the logarithms of the two aspect ratios are apart.
    pub fn stretch_to(self, other: Self) -> f64 {
        let aspect = |size: Self| size.width as f64 / size.height as f64;
        (aspect(self) / aspect(other)).ln().abs()
    }
}

/// How planes are resized. Either is antialiased when shrinking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Filter {
    #[default]
    Bilinear,
    /// Pillow's, but limited to the plane's own range of values.
    Bicubic,
}

impl Filter {
    pub fn is_bilinear(&self) -> bool {
        *self == Self::Bilinear
    }
}

/// Fills `out`, channels last, from planes of size `from` that `plane` gives for each channel.
pub(super) fn assemble(
    from: Size,
    to: Size,
    filter: Filter,
    out: &mut [f32],
    plane: impl Fn(usize) -> Vec<f32>,
) {
    let channels = out.len() / to.pixels();
    for channel in 0..channels {
        let plane = if from == to {
            plane(channel)
        } else {
            resize(&plane(channel), from, to, filter)
        };
        if channels == 1 {
            return out.copy_from_slice(&plane);
        }
        out.chunks_exact_mut(channels)
            .zip(plane)
            .for_each(|(pixel, value)| pixel[channel] = value);
    }
}

/// Converts a decoded image to grey or colour, as the length of `out` asks, and to size `to`.
/// Floats must already run from black at 0 to white at 1.
pub(super) fn from_image(image: &DynamicImage, to: Size, filter: Filter, out: &mut [f32]) {
    let from = Size::of(image);
    let colour = image.color();
    let pixel_len = usize::from(colour.channel_count());
    let bytes = &image.as_bytes()[..from.pixels() * usize::from(colour.bytes_per_pixel())];
    let as_grey = out.len() == to.pixels();

    assemble(from, to, filter, out, |channel| {
        match colour.bytes_per_pixel() / colour.channel_count() {
            1 => plane(bytes, pixel_len, channel, as_grey, from_byte),
            2 => plane(cast_slice(bytes), pixel_len, channel, as_grey, from_word),
            _ => plane(cast_slice(bytes), pixel_len, channel, as_grey, |value| {
                value
            }),
        }
    });
}

/// One channel, or the brightness, of grey or RGB pixels with optional alpha, as seen on white.
fn plane<T: Copy>(
    values: &[T],
    pixel_len: usize,
    channel: usize,
    as_grey: bool,
    unit: impl Fn(T) -> f32,
) -> Vec<f32> {
    let pixels = || values.chunks_exact(pixel_len);
    let mut plane: Vec<f32> = match pixel_len {
        // Apart, so that it vectorises.
        1 => values.iter().map(|&value| unit(value)).collect(),
        2 => pixels().map(|pixel| unit(pixel[0])).collect(),
        _ if as_grey => pixels()
            .map(|pixel| brightness(unit(pixel[0]), unit(pixel[1]), unit(pixel[2])))
            .collect(),
        _ => pixels().map(|pixel| unit(pixel[channel])).collect(),
    };
    // An alpha that is 0 everywhere is a camera's padding.
    if pixel_len.is_multiple_of(2) && pixels().any(|pixel| unit(pixel[pixel_len - 1]) != 0.0) {
        for (value, pixel) in plane.iter_mut().zip(pixels()) {
            let alpha = unit(pixel[pixel_len - 1]);
            *value = *value * alpha + (1.0 - alpha);
        }
    }
    plane
}

/// Rec. 601 luma, as in Pillow and OpenCV, arranged so that a grey pixel keeps its exact value.
fn brightness(red: f32, green: f32, blue: f32) -> f32 {
    green + 0.299 * (red - green) + 0.114 * (blue - green)
}

/// The `[from, to]` matrix that resizes a line, but for its limits and rounding.
pub(super) fn line_matrix(from: usize, to: usize, filter: Filter) -> Vec<f32> {
    let impulses: Vec<_> = (0..from * from)
        .map(|at| f32::from(at % (from + 1) == 0))
        .collect();
    convolve(
        &impulses,
        Size::new(from, from),
        Size::new(from, to),
        filter,
    )
}

fn convolve(plane: &[f32], from: Size, to: Size, filter: Filter) -> Vec<f32> {
    thread_local!(static RESIZER: RefCell<Resizer> = RefCell::default());
    const SIZED: &str = "planes have their stated, non-zero sizes";
    let mut resized = vec![0.0f32; to.pixels()];
    let source =
        TypedImageRef::<F32>::from_buffer(from.width as u32, from.height as u32, cast_slice(plane));
    let target = TypedImage::<F32>::from_buffer(
        to.width as u32,
        to.height as u32,
        cast_slice_mut(&mut resized),
    );
    let (source, mut target) = (source.expect(SIZED), target.expect(SIZED));
    let kernel = match filter {
        Filter::Bilinear => FilterType::Bilinear,
        Filter::Bicubic => FilterType::CatmullRom,
    };
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(kernel));
    RESIZER
        .with_borrow_mut(|resizer| resizer.resize_typed(&source, &mut target, &options))
        .expect(SIZED);
    resized
}

/// Resizes without overshooting.
fn resize(plane: &[f32], from: Size, to: Size, filter: Filter) -> Vec<f32> {
    let mut resized = convolve(plane, from, to, filter);
    let [low, high] = match filter {
        Filter::Bilinear => [f32::NEG_INFINITY, f32::INFINITY],
        Filter::Bicubic => range(plane),
    };
    for value in &mut resized {
        let limited = if *value < low {
            low
        } else if *value > high {
            high
        } else {
            *value
        };
        // Steps of 1/65535 halve a training set's memory, and hide rounding that differs between processors.
        *value = nearest_whole(limited * 65535.0) / 65535.0;
    }
    resized
}

/// The least and the largest value, sought in lanes so that it vectorises.
fn range(values: &[f32]) -> [f32; 2] {
    let (mut lows, mut highs) = ([f32::MAX; 64], [f32::MIN; 64]);
    for chunk in values.chunks(lows.len()) {
        for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(chunk) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
        }
    }
    [
        lows.into_iter().fold(f32::MAX, f32::min),
        highs.into_iter().fold(f32::MIN, f32::max),
    ]
}

/// Rounds a value below 2²² in size, without the library call that `round` is on older processors.
fn nearest_whole(value: f32) -> f32 {
    const NO_FRACTION_BITS: f32 = (3 << 22) as f32;
    (value + NO_FRACTION_BITS) - NO_FRACTION_BITS
}
