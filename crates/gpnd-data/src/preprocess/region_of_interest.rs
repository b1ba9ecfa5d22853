//! The part of each image that a model judges.

use std::ops::Range;
use std::path::Path;

use super::Steps;
use super::planes::{self, Filter, Size};
use crate::masks::read_marks;
use crate::{Error, Preprocessing, Result, dimensions};

/// What a model sees outside the region.
const BLANK: f32 = 0.5;

/// The pixels to judge, the same in every image. A model sees all others as plain grey.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegionOfInterest {
    name: String,
    size: Size,
    is_judged: Vec<bool>,
}

impl RegionOfInterest {
    /// Reads a mask that is black or transparent where nothing is to be judged.
    ///
    /// # Errors
    /// If the file cannot be decoded.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mask = read_marks(path.as_ref())?;
        Ok(Self {
            name: path.as_ref().display().to_string(),
            ..Self::new(mask.is_defective, mask.height, mask.width)?
        })
    }

    /// Takes `height` rows of `width` pixels.
    ///
    /// # Errors
    /// If there are not that many.
    pub fn new(is_judged: Vec<bool>, height: usize, width: usize) -> Result<Self> {
        let name = "the region of interest".to_owned();
        dimensions::check_image(&name, height, width)?;
        if is_judged.len() != height * width {
            let rule = format!("it has {} pixels, not {width} x {height}", is_judged.len());
            return Err(Error::invalid("mask", rule));
        }
        Ok(Self {
            name,
            size: Size { height, width },
            is_judged,
        })
    }

    /// The runs of pixels, at `size`, that take any of their value from outside the region.
    fn ignored(&self, size: Size) -> Vec<Range<usize>> {
        let mut shares = vec![0.0; size.pixels()];
        let plane = |_| Vec::from_iter(self.is_judged.iter().map(|&it| f32::from(it)));
        planes::assemble(self.size, size, Filter::Bilinear, &mut shares, plane);
        let mut runs = Vec::<Range<usize>>::new();
        for pixel in (0..shares.len()).filter(|&pixel| shares[pixel] < 0.999) {
            match runs.last_mut() {
                Some(run) if run.end == pixel => run.end += 1,
                _ => runs.push(pixel..pixel + 1),
            }
        }
        runs
    }
}

impl Preprocessing {
    /// Blanks each image outside `region`, which may have another scale than the images.
    ///
    /// # Errors
    /// If the samples are vectors, or `region` has another shape or leaves nothing to judge.
    pub fn with_region_of_interest(mut self, region: &RegionOfInterest) -> Result<Self> {
        let Steps::Images(steps) = &mut self.0 else {
            return Err(Error::invalid("mask", "the samples are not images"));
        };
        // A camera's crops may differ by a few pixels, so the shapes need only be alike.
        if region.size.stretch_to(steps.original) > 0.05 {
            let [mask, images] =
                [region.size, steps.original].map(|it| format!("{} x {}", it.width, it.height));
            let rule = format!(
                "{} is {mask} px, which is not the shape of the images, {images}",
                region.name
            );
            return Err(Error::invalid("mask", rule));
        }
        steps.ignored = region.ignored(steps.size);
        if steps.ignored.first() == Some(&(0..steps.size.pixels())) {
            let rule = format!(
                "{} leaves nothing to judge; it must be white where the images count",
                region.name
            );
            return Err(Error::invalid("mask", rule));
        }
        Ok(self)
    }

    /// The share of an image that is outside the region of interest, if there is one.
    pub fn masked_share(&self) -> Option<f64> {
        let steps = self.images().filter(|steps| !steps.ignored.is_empty())?;
        let ignored: usize = steps.ignored.iter().map(Range::len).sum();
        Some(ignored as f64 / steps.size.pixels() as f64)
    }

    /// For each pixel of a preprocessed image, the value that stands in for it if it is outside the
    /// region of interest. `None` if all pixels are judged.
    pub fn blanked_pixels(&self) -> Option<Vec<Option<f32>>> {
        let Steps::Images(steps) = &self.0 else {
            return None;
        };
        let mut pixels = (!steps.ignored.is_empty()).then(|| vec![None; steps.size.pixels()])?;
        for run in &steps.ignored {
            pixels[run.clone()].fill(Some(BLANK));
        }
        Some(pixels)
    }
}

pub(super) fn blank(image: &mut [f32], channels: usize, ignored: &[Range<usize>]) {
    for run in ignored {
        image[run.start * channels..run.end * channels].fill(BLANK);
    }
}
