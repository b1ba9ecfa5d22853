//! Brings images to one size, channel count and scale.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use image::DynamicImage;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Window;
use super::pixel_range::PixelRange;
use super::planes::{self, Filter, Size};
use super::readings::{self, Extremes, Gaps};
use super::{region_of_interest, wrong_shape};
use crate::element::Number;
use crate::formats::image_file::{self, Depth, ImageHeader};
use crate::formats::source::Storage;
use crate::{Batch, Dataset, Error, Fault, Result, Shape, dimensions};

/// The size that images are brought to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageSize {
    /// The commonest size in the data, shrunk with its aspect ratio if its longer side exceeds this.
    AtMost(usize),
    /// This height and width, whatever the aspect ratio.
    Square(usize),
    /// For a pretrained network that sees an image as square cells: the commonest size, scaled with
    /// its aspect ratio to an area within these bounds, in whole cells. Resizing is bicubic, as in
    /// the network's training.
    Cells {
        /// The side of a square with the least area.
        least: usize,
        /// The side of a square with the most.
        most: usize,
        /// Pixels along a cell.
        cell: usize,
    },
}

impl ImageSize {
    fn applied_to(self, original: Size) -> Size {
        let longer = original.height.max(original.width);
        match self {
            Self::Square(side) => Size::new(side, side),
            Self::Cells { least, most, cell } => {
                let side = (original.pixels() as f64).sqrt();
                let cells = side.max(least as f64).min(most as f64) / cell as f64;
                let aspect = (original.width as f64 / original.height as f64).sqrt();
                // A thin strip gets one row of cells, and no more cells than a square would.
                let aspect = aspect.max(cells.recip()).min(cells);
                let pixels = |cells: f64| (cells.round().max(1.0) as usize).saturating_mul(cell);
                Size::new(pixels(cells / aspect), pixels(cells * aspect))
            }
            Self::AtMost(limit) if longer <= limit => original,
            Self::AtMost(limit) => {
                let shrink = |side: usize| {
                    ((side as f64 * limit as f64 / longer as f64).round() as usize).max(1)
                };
                Size::new(shrink(original.height), shrink(original.width))
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ImageSteps {
    channels: usize,
    /// The commonest size at fitting.
    pub original: Size,
    pub size: Size,
    range: PixelRange,
    pub window: Option<Window>,
    #[serde(default, skip_serializing_if = "Filter::is_bilinear")]
    filter: Filter,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gaps: Option<Gaps>,
    /// The runs of pixels outside the region of interest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<Range<usize>>,
    /// Whether an image with another aspect ratio than the original is refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_aspect: bool,
}

impl ImageSteps {
    pub fn scaling(&self) -> super::Scaling {
        let [black, white] = match self.range {
            PixelRange::Bits8 | PixelRange::Bits16 | PixelRange::Unit => [0.0, 1.0],
            PixelRange::Byte => [0.0, 255.0],
            PixelRange::Other { low, high } => [low, high].map(f64::from),
        };
        let [low, high] = self.window.map_or([0.0, 1.0], |window| {
            [window.low, window.high].map(f64::from)
        });
        let span = white - black;
        super::Scaling {
            offsets: vec![black + low * span],
            scales: vec![(high - low) * span],
            limit: f32::MAX.into(),
        }
    }

    pub fn white_byte(&self) -> Option<f32> {
        match self.range {
            PixelRange::Bits8 | PixelRange::Unit => Some(1.0),
            PixelRange::Byte => Some(255.0),
            PixelRange::Bits16 | PixelRange::Other { .. } => None,
        }
    }

    pub fn resizing(&self) -> Option<[Vec<f32>; 2]> {
        let (from, to) = (self.original, self.size);
        let sides = [(from.height, to.height), (from.width, to.width)];
        (from != to).then(|| sides.map(|(from, to)| planes::line_matrix(from, to, self.filter)))
    }

    pub fn fit(dataset: &Dataset, size: ImageSize) -> Result<Self> {
        let (smallest, filter) = match size {
            ImageSize::AtMost(side) | ImageSize::Square(side) => (side, Filter::Bilinear),
            ImageSize::Cells { most, cell, .. } => (most.min(cell), Filter::Bicubic),
        };
        if smallest == 0 {
            let rule = "it is 0, but must be at least 1";
            return Err(Error::invalid("image size", rule));
        }
        let steps = |channels, original, range, gaps| Self {
            channels,
            original,
            size: size.applied_to(original),
            range,
            window: None,
            filter,
            gaps,
            ignored: Vec::new(),
            keeps_aspect: false,
        };
        let indices = (0..dataset.len()).into_par_iter();
        let rows = indices.clone().map(|index| dataset.row(index));
        let headers: Vec<_> = match &dataset.source.storage {
            &Storage::Array { shape, number, .. } => {
                let [channels, height, width] = shape.dims()[..] else {
                    unreachable!("`Preprocessing::fit` sends only images here");
                };
                let range = PixelRange::fit(dataset, number, shape.len())?;
                return Ok(steps(channels, Size { height, width }, range, None));
            }
            Storage::Images(images) => rows.map(|row| Ok(ImageHeader::of(&images[row]))).collect(),
            Storage::ImageFiles(paths) => rows.map(|row| ImageHeader::read(&paths[row])).collect(),
            Storage::Table(_) => unreachable!("`Preprocessing::fit` sends only images here"),
        };
        // A bad file is reported when it is read, so that the caller can go on without it.
        let readable = || headers.iter().flatten();
        let Some(original) = commonest_size(readable()) else {
            let fault = headers[0].clone().err().expect("no header is readable");
            return Err(dataset.source.sample_error(dataset.row(0), None, fault));
        };
        let has_colour = readable().any(|header| header.has_colour);
        let count = |depth| readable().filter(|header| header.depth == depth).count();
        let (range, gaps) = if 2 * count(Depth::Float) > readable().count() {
            let extremes = indices.filter_map(|index| Extremes::of(&dataset.image(index).ok()??));
            readings::fit(&extremes.collect::<Vec<_>>())
        } else if count(Depth::Bits16) > 0 {
            (PixelRange::Bits16, None)
        } else {
            (PixelRange::Bits8, None)
        };
        Ok(steps(if has_colour { 3 } else { 1 }, original, range, gaps))
    }

    pub fn validate(&self) -> Result<()> {
        if self.shape().is_empty() || self.original_shape().is_empty() {
            let rule = "image sizes and channels must be at least 1";
            return Err(Error::invalid("preprocessing", rule));
        }
        dimensions::check_limits("the model's input", self.shape())?;
        if self.window.is_some_and(|window| !window.is_valid()) {
            let rule = "it must be narrow, but not empty";
            return Err(Error::invalid("pixel window", rule));
        }
        let is_inside = |run: &Range<usize>| run.start < run.end && run.end <= self.size.pixels();
        if !self.ignored.iter().all(is_inside) {
            return Err(Error::invalid("mask", "it reaches beyond the image"));
        }
        self.range.validate()
    }

    pub fn shape(&self) -> Shape {
        self.size.with_channels(self.channels)
    }

    pub fn original_shape(&self) -> Shape {
        self.original.with_channels(self.channels)
    }

    /// The shapes that an array's images may have.
    pub fn array_shapes(&self) -> [Shape; 2] {
        [self.original_shape(), self.shape()]
    }

    /// Decoded images are grey or colour, so they cannot fill another number of channels.
    pub fn takes_decoded_images(&self) -> bool {
        matches!(self.channels, 1 | 3)
    }

    pub fn check(&self, dataset: &Dataset) -> Result<()> {
        match &dataset.source.storage {
            Storage::Array { shape, .. } if self.array_shapes().contains(shape) => Ok(()),
            Storage::ImageFiles(_) | Storage::Images(_) if self.takes_decoded_images() => {
                if self.range.accepts_pictures() || !holds_only_pictures(dataset) {
                    return Ok(());
                }
                let reason = format!(
                    "wrong pixel range: the model was fitted on values of {}, so it takes no 8-bit or 16-bit images",
                    self.range
                );
                Err(Error::format(dataset.origin().as_ref(), reason))
            }
            _ => Err(wrong_shape(dataset, self.original_shape())),
        }
    }

    pub fn apply(&self, batch: &Batch, index: usize, out: &mut [f32]) -> Result<(), Fault> {
        match &batch.dataset.source.storage {
            &Storage::Array { shape, number, .. } => {
                self.apply_to_array(shape, number, batch.bytes(index), out)
            }
            Storage::Images(images) => {
                self.apply_to_image(Cow::Borrowed(&images[batch.row(index)]), out)
            }
            Storage::ImageFiles(paths) => {
                let image = image_file::decode(&paths[batch.row(index)])?;
                self.apply_to_image(Cow::Owned(image), out)
            }
            Storage::Table(_) => unreachable!("`check` refuses tables"),
        }
    }

    /// `shape` is one of the [`array_shapes`](Self::array_shapes).
    pub fn apply_to_array(
        &self,
        shape: Shape,
        number: Number,
        bytes: &[u8],
        out: &mut [f32],
    ) -> Result<(), Fault> {
        if shape == self.shape() {
            self.scale(number, bytes, out)?;
        } else {
            let mut values = vec![0.0; shape.len()];
            self.scale(number, bytes, &mut values)?;
            let pixels = || values.chunks_exact(self.channels);
            let plane = |channel: usize| pixels().map(|pixel| pixel[channel]).collect();
            planes::assemble(self.original, self.size, self.filter, out, plane);
        }
        self.stretch(out);
        region_of_interest::blank(out, self.channels, &self.ignored);
        Ok(())
    }

    pub fn apply_to_image(&self, image: Cow<DynamicImage>, out: &mut [f32]) -> Result<(), Fault> {
        let found = Size::of(&image);
        if self.keeps_aspect && self.stretches(found) {
            let [found, fitted] = [found, self.original].map(|size| [size.width, size.height]);
            return Err(Fault::Aspect { found, fitted });
        }
        self.convert_image(image, self.size, out)?;
        region_of_interest::blank(out, self.channels, &self.ignored);
        Ok(())
    }

    /// Whether an image of this size has another aspect ratio than a camera's crops would.
    pub fn stretches(&self, size: Size) -> bool {
        size != self.size && size.stretch_to(self.original) > 0.1
    }

    fn stretch(&self, values: &mut [f32]) {
        if let Some(window) = self.window {
            window.stretch(values);
        }
    }

    /// An array may have gaps only if the training images had.
    fn scale(&self, number: Number, bytes: &[u8], out: &mut [f32]) -> Result<(), Fault> {
        if self.gaps.is_none() {
            return self.range.scale(number, bytes, out);
        }
        number.to_f32(bytes, out);
        readings::scale(self.range, self.gaps.as_ref(), out, false)
    }

    /// Fills `out` with an image at `size`, with the model's black at 0 and white at 1.
    pub fn convert_image(
        &self,
        mut image: Cow<DynamicImage>,
        size: Size,
        out: &mut [f32],
    ) -> Result<(), Fault> {
        let scale =
            |values, has_alpha| readings::scale(self.range, self.gaps.as_ref(), values, has_alpha);
        let not_floats = |max| Fault::PixelRange {
            min: 0.0,
            max,
            fitted: format!("floats or signed or wide integers of {}", self.range),
        };
        match ImageHeader::of(&image).depth {
            Depth::Float => match image.to_mut() {
                DynamicImage::ImageRgb32F(floats) => scale(floats, false)?,
                DynamicImage::ImageRgba32F(floats) => scale(floats, true)?,
                _ => {}
            },
            _ if self.range.accepts_pictures() => {}
            Depth::Bits8 => return Err(not_floats(255.0)),
            Depth::Bits16 => return Err(not_floats(65535.0)),
        }
        planes::from_image(&image, size, self.filter, out);
        self.stretch(out);
        Ok(())
    }
}

/// Crops may all differ in size, and then the one with the middle shape stands for them.
fn commonest_size<'a>(headers: impl Iterator<Item = &'a ImageHeader>) -> Option<Size> {
    let mut counts = BTreeMap::new();
    for &ImageHeader { height, width, .. } in headers {
        *counts.entry(Size { height, width }).or_insert(0usize) += 1;
    }
    let most = *counts.values().max()?;
    counts.retain(|_, count| *count == most);
    let mut sizes: Vec<_> = counts.into_keys().collect();
    sizes.sort_by(|a, b| (a.height * b.width).cmp(&(b.height * a.width)));
    Some(sizes[sizes.len() / 2])
}

/// Whether all the images that were opened, before any selection, have 8 or 16 bits.
fn holds_only_pictures(dataset: &Dataset) -> bool {
    let is_picture = |header: ImageHeader| header.depth != Depth::Float;
    match &dataset.source.storage {
        Storage::Images(images) => images.iter().map(ImageHeader::of).all(is_picture),
        Storage::ImageFiles(paths) => paths
            .iter()
            .all(|path| ImageHeader::read(path).is_ok_and(is_picture)),
        _ => false,
    }
}
