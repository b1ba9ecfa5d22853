//! Frames and rows, as C passes them.

use crate::boundary::{Result, one, slice, text};
use gpnd_core::data::{Cell, Frame, PixelFormat};
use std::ffi::c_char;

/// The bytes of a pixel, in their order. An X is not used, and 16 bits are little-endian.
#[repr(C)]
#[expect(missing_docs, reason = "the names say it")]
pub enum GpndPixelFormat {
    Grey8,
    Grey16,
    Rgb8,
    Bgr8,
    Rgba8,
    Bgra8,
    Rgbx8,
    Bgrx8,
}

/// A camera's frame, of any size.
#[repr(C)]
pub struct GpndFrame {
    /// The top row comes first.
    pub pixels: *const u8,
    /// The bytes in that buffer.
    pub len: usize,
    /// In pixels.
    pub width: usize,
    /// In pixels.
    pub height: usize,
    /// The bytes from the start of one row to that of the next.
    pub stride: usize,
    /// A GpndPixelFormat.
    pub format: u32,
}

/// One cell of a row.
#[repr(C)]
pub struct GpndCell {
    /// NAN if it is missing.
    pub number: f64,
    /// A category's value, or NULL for a number.
    pub text: *const c_char,
}

pub(crate) unsafe fn frame<'a>(frame: *const GpndFrame) -> Result<Frame<'a>> {
    use PixelFormat::{Bgr8, Bgra8, Bgrx8, Grey8, Grey16, Rgb8, Rgba8, Rgbx8};
    // SAFETY: the caller's pointers are null or valid.
    let (frame, pixels) = unsafe {
        let frame = one("frame", frame)?;
        (frame, slice("pixels", frame.pixels, frame.len)?)
    };
    // It is a plain number, since any other value in an enum would be undefined behaviour.
    let format = [Grey8, Grey16, Rgb8, Bgr8, Rgba8, Bgra8, Rgbx8, Bgrx8]
        .get(frame.format as usize)
        .ok_or("format is no GpndPixelFormat")?;
    Ok(Frame::new(
        pixels,
        frame.width,
        frame.height,
        frame.stride,
        *format,
    )?)
}

pub(crate) unsafe fn row<'a>(cells: *const GpndCell, count: usize) -> Result<Vec<Cell<'a>>> {
    let cell = |cell: &GpndCell| match cell.text.is_null() {
        true if cell.number.is_nan() => Ok(Cell::Missing),
        true => Ok(Cell::Number(cell.number)),
        // SAFETY: the caller's text is valid.
        false => unsafe { text("a cell", cell.text) }.map(Cell::Text),
    };
    // SAFETY: the caller has so many cells there.
    unsafe { slice("cells", cells, count) }?
        .iter()
        .map(cell)
        .collect()
}
