//! A camera's buffer, borrowed as an image.

use std::fmt;

use image::{DynamicImage, ImageBuffer, Luma, Pixel, Rgb, Rgba};

use crate::{Error, Result, dimensions};

/// The layout of one pixel of a [`Frame`].
///
/// Alpha is opacity, as in an image file: a pixel with an alpha of 0 is white, unless all have that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PixelFormat {
    /// One byte of brightness.
    Grey8,
    /// Two bytes of brightness, little-endian.
    Grey16,
    /// A byte each of red, green and blue.
    Rgb8,
    /// A byte each of blue, green and red, as in OpenCV.
    Bgr8,
    /// A byte each of red, green, blue and alpha.
    Rgba8,
    /// A byte each of blue, green, red and alpha.
    Bgra8,
    /// A byte each of red, green and blue, and one of padding.
    Rgbx8,
    /// A byte each of blue, green and red, and one of padding.
    Bgrx8,
}

impl PixelFormat {
    /// The size of one pixel.
    pub fn bytes_per_pixel(self) -> usize {
        match self {
            Self::Grey8 => 1,
            Self::Grey16 => 2,
            Self::Rgb8 | Self::Bgr8 => 3,
            Self::Rgba8 | Self::Bgra8 | Self::Rgbx8 | Self::Bgrx8 => 4,
        }
    }
}

/// An image in a borrowed buffer, top row first. Rows may end in padding.
///
/// ```
/// use gpnd_data::{Frame, PixelFormat};
///
/// // Two rows of three pixels, each padded to four bytes.
/// let buffer = [10, 20, 30, 0, 40, 50, 60, 0];
/// let frame = Frame::new(&buffer, 3, 2, 4, PixelFormat::Grey8)?;
/// assert_eq!(frame.to_image().as_bytes(), [10, 20, 30, 40, 50, 60]);
/// # Ok::<(), gpnd_data::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    bytes: &'a [u8],
    width: usize,
    height: usize,
    stride: usize,
    format: PixelFormat,
}

impl<'a> Frame<'a> {
    /// `width` and `height` are in pixels. `stride` is the number of bytes from the start of one row
    /// to the start of the next. The last row needs no padding, so a frame can be a crop of another.
    ///
    /// # Errors
    /// If the frame is empty or beyond the [`limits`](crate::limits), the stride is shorter than a
    /// row, or `bytes` ends before the last pixel.
    pub fn new(
        bytes: &'a [u8],
        width: usize,
        height: usize,
        stride: usize,
        format: PixelFormat,
    ) -> Result<Self> {
        if width == 0 || height == 0 {
            let rule = format!("it is {width} x {height} pixels, but must be at least 1 x 1");
            return Err(Error::invalid("frame", rule));
        }
        dimensions::check_image("the frame", height, width)?;
        let row = width * format.bytes_per_pixel();
        if stride < row {
            let rule = format!(
                "the stride is {stride} bytes, but a row of {width} {format:?} pixels takes {row}"
            );
            return Err(Error::invalid("frame", rule));
        }
        let needed = (height as u128 - 1) * stride as u128 + row as u128;
        if (bytes.len() as u128) < needed {
            let rule = format!(
                "the buffer has {} bytes, but {height} rows with a stride of {stride} take {needed}",
                bytes.len()
            );
            return Err(Error::invalid("frame", rule));
        }
        Ok(Self {
            bytes,
            width,
            height,
            stride,
            format,
        })
    }

    /// Copies the pixels, for example to collect training images for
    /// [`Dataset::from_images`](crate::Dataset::from_images).
    pub fn to_image(&self) -> DynamicImage {
        match self.format {
            PixelFormat::Grey8 => self.convert(Luma::<u8>).into(),
            PixelFormat::Grey16 => self.convert(|b| Luma([u16::from_le_bytes(b)])).into(),
            PixelFormat::Rgb8 => self.convert(Rgb::<u8>).into(),
            PixelFormat::Bgr8 => self.convert(|[b, g, r]| Rgb([r, g, b])).into(),
            PixelFormat::Rgba8 => self.convert(Rgba::<u8>).into(),
            PixelFormat::Bgra8 => self.convert(|[b, g, r, a]| Rgba([r, g, b, a])).into(),
            PixelFormat::Rgbx8 => self.convert(|[r, g, b, _]| Rgb([r, g, b])).into(),
            PixelFormat::Bgrx8 => self.convert(|[b, g, r, _]| Rgb([r, g, b])).into(),
        }
    }

    pub(crate) fn size(&self) -> [usize; 2] {
        [self.height, self.width]
    }

    fn convert<const SIZE: usize, P: Pixel>(
        &self,
        pixel: impl Fn([u8; SIZE]) -> P,
    ) -> ImageBuffer<P, Vec<P::Subpixel>> {
        let mut image = ImageBuffer::new(self.width as u32, self.height as u32);
        for (out, row) in image.rows_mut().zip(self.bytes.chunks(self.stride)) {
            for (out, &bytes) in out.zip(row.as_chunks().0) {
                *out = pixel(bytes);
            }
        }
        image
    }
}

impl fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("width", &self.width)
            .field("height", &self.height)
            .field("stride", &self.stride)
            .field("format", &self.format)
            .finish_non_exhaustive()
    }
}
