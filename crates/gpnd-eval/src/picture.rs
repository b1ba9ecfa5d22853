//! Samples, reconstructions and heat as images.

use crate::{Error, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use gpnd_core::Explanation;
use gpnd_core::data::Shape;
use gpnd_core::data::image::codecs::jpeg::JpegEncoder;
use gpnd_core::data::image::imageops::{self, FilterType};
use gpnd_core::data::image::{DynamicImage, GrayImage, ImageFormat, Rgb, RgbImage};
use gpnd_core::photo::Region;
use std::ops::Range;

/// Heat at which the overlay starts to show, and at which it is brightest.
const HEAT_RANGE: [f32; 2] = [0.8, 2.4];
/// The defect must show through.
const MOST_OPACITY: f32 = 0.35;
const BOX_COLOUR: Rgb<u8> = Rgb([0, 220, 255]);
/// The most pixels along a panel.
const PANEL_SIDE: u32 = 800;

/// An image of channels-last `values` in `[0, 1]`. Unless there are three channels, it is grey.
///
/// # Errors
/// [`Error::NotImages`] unless `shape` is an image's, with as many values.
pub fn of_values(values: &[f32], shape: Shape) -> Result<RgbImage> {
    let (channels, height, width) = match shape {
        Shape::Image {
            channels,
            height,
            width,
        } if values.len() == shape.len() => (channels, height, width),
        _ => return Err(Error::NotImages),
    };
    Ok(RgbImage::from_fn(width as u32, height as u32, |x, y| {
        let colour = match values[(y as usize * width + x as usize) * channels..][..channels] {
            [red, green, blue] => [red, green, blue],
            ref others => [others.iter().sum::<f32>() / channels as f32; 3],
        };
        Rgb(colour.map(to_byte))
    }))
}

/// Paints an explanation's heat over `image`, which may have any size: normal regions stay as they
/// are, and others go from red to yellow. Each defect gets a box, and a wrong layout one
/// around the whole image.
///
/// # Errors
/// [`Error::NotImages`] unless `shape` is that of the explained image.
pub fn with_heat(mut image: RgbImage, explanation: &Explanation, shape: Shape) -> Result<RgbImage> {
    let Shape::Image { height, width, .. } = shape else {
        return Err(Error::NotImages);
    };
    let [cold, hot] = HEAT_RANGE;
    let level = |heat: &f32| to_byte((heat - cold) / (hot - cold));
    let levels = explanation.heat.iter().map(level).collect();
    let levels = GrayImage::from_raw(width as u32, height as u32, levels)
        .filter(|_| explanation.heat.len() == width * height)
        .ok_or(Error::NotImages)?;
    let levels = imageops::resize(&levels, image.width(), image.height(), FilterType::Triangle);
    for (pixel, level) in image.pixels_mut().zip(levels.pixels()) {
        let level = f32::from(level.0[0]) / 255.0;
        let colour = [1.0, (2.0 * level - 1.0).max(0.0), 0.0];
        let opacity = (1.5 * level).min(MOST_OPACITY);
        for (channel, colour) in pixel.0.iter_mut().zip(colour) {
            *channel = to_byte(f32::from(*channel) / 255.0 * (1.0 - opacity) + colour * opacity);
        }
    }
    let size = [image.height(), image.width()].map(|len| len as usize);
    let source_size = explanation.source_size.unwrap_or(size);
    for region in explanation
        .regions
        .iter()
        .chain(&explanation.layout_region())
    {
        draw_box(&mut image, region.resized(source_size, size));
    }
    Ok(image)
}

/// The line lies outside the region, where there is room, so that it hides none of it.
fn draw_box(image: &mut RgbImage, region: Region) {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let line = width.max(height).div_ceil(400);
    let [columns, rows] = [
        (region.x, region.width, width),
        (region.y, region.height, height),
    ]
    .map(|(start, len, most)| start.saturating_sub(line)..most.min(start + len + line));
    let is_edge = |at: usize, span: &Range<usize>| at < span.start + line || at + line >= span.end;
    for y in rows.clone() {
        for x in columns.clone() {
            if is_edge(x, &columns) || is_edge(y, &rows) {
                image.put_pixel(x as u32, y as u32, BOX_COLOUR);
            }
        }
    }
}

/// A sample, and its reconstruction and its heat where the model has them. A large one is shrunk.
///
/// # Errors
/// [`Error::NotImages`] unless `shape` is that of the explained image.
pub fn panels(explanation: &Explanation, shape: Shape) -> Result<Vec<(&'static str, RgbImage)>> {
    let mut sample = of_values(&explanation.sample, shape)?;
    if sample.width().max(sample.height()) > PANEL_SIDE {
        sample = DynamicImage::from(sample)
            .thumbnail(PANEL_SIDE, PANEL_SIDE)
            .into_rgb8();
    }
    let mut panels = vec![("sample", sample)];
    if !explanation.reconstruction.is_empty() {
        let reconstruction = of_values(&explanation.reconstruction, shape)?;
        panels.push(("reconstruction", reconstruction));
    }
    if !explanation.heat.is_empty() {
        let heat_map = with_heat(panels[0].1.clone(), explanation, shape)?;
        panels.push(("heat map", heat_map));
    }
    Ok(panels)
}

pub(crate) fn png(image: &RgbImage) -> Result<Vec<u8>> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}

/// For an `img` element. A photograph is a JPEG, which is a tenth of the size.
pub(crate) fn data_url(image: &RgbImage) -> Result<String> {
    if image.width().max(image.height()) <= 128 {
        return Ok(format!(
            "data:image/png;base64,{}",
            BASE64_STANDARD.encode(png(image)?)
        ));
    }
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, 88).encode_image(image)?;
    Ok(format!(
        "data:image/jpeg;base64,{}",
        BASE64_STANDARD.encode(bytes)
    ))
}

fn to_byte(value: f32) -> u8 {
    (value * 255.0).round() as u8
}
