//! Images for people to look at.

use std::borrow::Cow;

use image::{ColorType, DynamicImage, RgbImage};

use super::Steps;
use super::planes::Size;
use crate::{Error, Preprocessing, Result};

impl Preprocessing {
    /// An image at its own size, with the black and white that the model sees. That makes depth
    /// maps and dim 16-bit images viewable.
    ///
    /// # Errors
    /// If the model takes vectors, or pixels of another range.
    pub fn viewable(&self, image: DynamicImage) -> Result<RgbImage> {
        let Steps::Images(steps) = &self.0 else {
            return Err(Error::invalid("image", "the model takes vectors"));
        };
        let is_plain = matches!(image.color(), ColorType::L8 | ColorType::Rgb8);
        let (width, height) = (image.width(), image.height());
        if (is_plain && steps.window.is_none()) || width == 0 || height == 0 {
            return Ok(image.into_rgb8());
        }
        let size = Size::of(&image);
        let mut values = vec![0.0; 3 * size.pixels()];
        steps
            .convert_image(Cow::Owned(image), size, &mut values)
            .map_err(|fault| Error::invalid("image", fault.to_string()))?;
        let bytes = values.iter().map(|value| (value * 255.0).round() as u8);
        let image = RgbImage::from_raw(width, height, bytes.collect());
        Ok(image.expect("each pixel has three values"))
    }
}
