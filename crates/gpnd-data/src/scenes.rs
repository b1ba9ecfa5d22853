//! Tells pictures of whole scenes from those of objects on a plain ground, and from textures.

use ndarray::{Array3, Axis, s};

use crate::{Dataset, ImageSize, Preprocessing, Result};

const IMAGES_SEEN: usize = 256;
/// Smaller pictures have no room for a scene.
const SMALLEST_SIDE: usize = 16;
/// The least [`background`] ratio of scenes. It is under 0.2 for MNIST and Fashion-MNIST, and
/// over 0.6 for CIFAR-10.
const LEAST_BACKGROUND: f32 = 0.4;
/// At least this share of a scene's contrast is in a layout that the other pictures do not share.
const LEAST_LAYOUT: f32 = 0.35;
/// A layout is the mean of each of this many blocks along a side.
const BLOCKS: usize = 8;

impl Dataset {
    /// Whether the samples are pictures of scenes: nothing in them is a plain background, and they
    /// differ in their broad layout. Such pictures have too little in common, pixel by pixel, for a
    /// model of their pixels. The answer is `false` for vectors.
    ///
    /// # Errors
    /// If the dataset is empty or cannot be read. A single bad sample is passed over.
    pub fn shows_scenes(&self) -> Result<bool> {
        let Some(images) = self.grey_images()? else {
            return Ok(false);
        };
        // Bars that are the same in every picture are a frame, and not its background.
        let deviations = images.std_axis(Axis(0), 0.0);
        let [rows, columns] = [0, 1].map(|axis| {
            let lines = deviations.axis_iter(Axis(axis)).enumerate();
            Vec::from_iter(
                lines.filter_map(|(at, line)| line.iter().any(|&it| it > 1e-4).then_some(at)),
            )
        });
        if rows.len().min(columns.len()) < SMALLEST_SIDE {
            return Ok(false);
        }
        let images = images.select(Axis(1), &rows).select(Axis(2), &columns);
        Ok(background(&images) >= LEAST_BACKGROUND && layout(images) >= LEAST_LAYOUT)
    }

    /// Some of the images, spread over the dataset, at up to 64 px.
    fn grey_images(&self) -> Result<Option<Array3<f32>>> {
        if !self.holds_images() && !self.is_empty() {
            return Ok(None);
        }
        let step = self.len().div_ceil(IMAGES_SEEN).max(1);
        let some = self.select(&Vec::from_iter((0..self.len()).step_by(step)))?;
        let preprocessing = Preprocessing::fit(&some, ImageSize::AtMost(64))?;
        let shape = preprocessing.shape();
        let [channels, height, width] = shape.dims()[..] else {
            return Ok(None);
        };
        let (reader, mut image) = (preprocessing.reader(&some)?, vec![0.0; shape.len()]);
        let mut greys = Vec::new();
        for batch in some.batches(IMAGES_SEEN) {
            let batch = batch?;
            for index in 0..batch.len() {
                if reader.read(&batch, index, &mut image).is_ok() {
                    let pixels = image.chunks(channels);
                    greys.extend(pixels.map(|pixel| pixel.iter().sum::<f32>()));
                }
            }
        }
        let count = greys.len() / (height * width);
        Ok(Array3::from_shape_vec((count, height, width), greys)
            .ok()
            .filter(|_| count > 1))
    }
}

/// The 5th percentile of the pixels' standard deviations across pictures, over the 90th.
fn background(images: &Array3<f32>) -> f32 {
    let mut deviations = Vec::from_iter(images.std_axis(Axis(0), 0.0));
    deviations.sort_unstable_by(f32::total_cmp);
    deviations[deviations.len() / 20] / deviations[deviations.len() * 9 / 10]
}

/// The share of the variance within pictures that is in each one's own layout.
fn layout(mut images: Array3<f32>) -> f32 {
    for mut image in images.outer_iter_mut() {
        image -= image.mean().unwrap_or_default();
    }
    let (_, height, width) = images.dim();
    let span = |block: usize, side: usize| block * side / BLOCKS..(block + 1) * side / BLOCKS;
    let variances = (0..BLOCKS * BLOCKS).map(|block| {
        let (rows, columns) = (span(block / BLOCKS, height), span(block % BLOCKS, width));
        let block = images.slice(s![.., rows, columns]);
        let means = block.outer_iter().filter_map(|pixels| pixels.mean());
        ndarray::Array1::from_iter(means).var(0.0)
    });
    variances.sum::<f32>() / (BLOCKS * BLOCKS) as f32 / images.var(0.0)
}
