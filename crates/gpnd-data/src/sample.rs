//! One borrowed sample.

use image::DynamicImage;

use crate::{Cell, Frame};

/// One borrowed sample, for [`Preprocessing::apply`](crate::Preprocessing::apply).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Sample<'a> {
    /// A vector, in the order of the model's columns. Or an image in height, width, channel order,
    /// at the size of the training images or of the model's input. If those two sizes have the same
    /// number of pixels, it is taken to have the former.
    Values(&'a [f32]),
    /// A row of numbers and categories, in the order of the model's columns.
    Cells(&'a [Cell<'a>]),
    /// A decoded image of any size and colour type.
    Image(&'a DynamicImage),
    /// A camera frame of any size.
    Frame(Frame<'a>),
}

impl Sample<'_> {
    /// The rows and columns of an image or a frame.
    pub fn image_size(&self) -> Option<[usize; 2]> {
        match self {
            Self::Image(image) => Some([image.height(), image.width()].map(|side| side as usize)),
            Self::Frame(frame) => Some(frame.size()),
            _ => None,
        }
    }
}

impl<'a> From<&'a [f32]> for Sample<'a> {
    fn from(values: &'a [f32]) -> Self {
        Self::Values(values)
    }
}

impl<'a, const N: usize> From<&'a [f32; N]> for Sample<'a> {
    fn from(values: &'a [f32; N]) -> Self {
        Self::Values(values)
    }
}

impl<'a> From<&'a Vec<f32>> for Sample<'a> {
    fn from(values: &'a Vec<f32>) -> Self {
        Self::Values(values)
    }
}

impl<'a> From<&'a [Cell<'a>]> for Sample<'a> {
    fn from(cells: &'a [Cell<'a>]) -> Self {
        Self::Cells(cells)
    }
}

impl<'a, const N: usize> From<&'a [Cell<'a>; N]> for Sample<'a> {
    fn from(cells: &'a [Cell<'a>; N]) -> Self {
        Self::Cells(cells)
    }
}

impl<'a> From<&'a DynamicImage> for Sample<'a> {
    fn from(image: &'a DynamicImage) -> Self {
        Self::Image(image)
    }
}

impl<'a> From<Frame<'a>> for Sample<'a> {
    fn from(frame: Frame<'a>) -> Self {
        Self::Frame(frame)
    }
}
