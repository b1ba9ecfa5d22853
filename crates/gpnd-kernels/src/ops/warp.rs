//! Affine warps of images.

use super::per_row;
use crate::gpu::Arg::{In, Int};
use crate::ops::rows_of;
use crate::{Error, Grid, Result, to_device};
use candle_core::{Device, Tensor};

/// A choice of warps for one image size: bilinear, with the edge pixels continued outward.
#[derive(Clone, Debug)]
pub struct Warps {
    grid: Grid,
    /// For each warp and pixel, the offsets and the weights of the four pixels that it mixes.
    offsets: Vec<[u32; 4]>,
    weights: Vec<[f32; 4]>,
    /// The same on the device.
    tables: [Tensor; 2],
}

impl Warps {
    /// Each `[a, b, c, d, x, y]` reads position `(u, v)` from `(a u + b v + x, c u + d v + y)`,
    /// measured from the centre in fractions of the image's sides.
    pub fn new(matrices: &[[f32; 6]], grid: Grid, device: &Device) -> Result<Self> {
        let sources = |&matrix| (0..grid.pixels()).map(move |pixel| sources(matrix, grid, pixel));
        let (offsets, weights): (Vec<_>, Vec<_>) = matrices.iter().flat_map(sources).unzip();
        let tables = [
            Tensor::new(offsets.as_flattened(), &Device::Cpu)?,
            Tensor::new(weights.as_flattened(), &Device::Cpu)?,
        ];
        rows_of(&tables[0])?;
        Ok(Self {
            grid,
            offsets,
            weights,
            tables: [
                to_device(&tables[0], device)?,
                to_device(&tables[1], device)?,
            ],
        })
    }

    /// Warps image `i` of an `(N, H, W, C)` batch by the matrix at index `choices[i]`.
    pub fn apply(&self, images: &Tensor, choices: &Tensor) -> Result<Tensor> {
        Error::check_shape(
            "the images",
            &self.grid.batch(choices.dims1()?),
            images.dims(),
        )?;
        let (pixels, channels) = (self.grid.pixels(), self.grid.channels);
        let count = self.offsets.len() / pixels;
        let constants = [
            In(&self.tables[0]),
            In(&self.tables[1]),
            Int(count),
            Int(pixels),
            Int(channels),
        ];
        let [warped] = per_row(
            "warp_images",
            [images, choices],
            &constants,
            [images.dims()],
            |[image, choice], [warped]| {
                self.write((choice[0] as usize).min(count - 1), image, warped);
            },
        )?;
        Ok(warped)
    }

    /// Warps one `image` on the host.
    ///
    /// # Panics
    /// This and the following do if there is no such `choice`, or an image is too short.
    pub fn write(&self, choice: usize, image: &[f32], warped: &mut [f32]) {
        let ((offsets, weights), channels) = (self.taps(choice), self.grid.channels);
        for channel in 0..channels {
            let values = warped[channel..].iter_mut().step_by(channels);
            for (value, (offsets, weights)) in values.zip(offsets.iter().zip(weights)) {
                *value = (0..4)
                    .map(|i| weights[i] * image[offsets[i] as usize + channel])
                    .sum();
            }
        }
    }

    /// The gradient of some images, from the `gradient` of the same after one warp. The host computes it.
    pub fn input_gradient(&self, choice: usize, gradient: &Tensor) -> Result<Tensor> {
        let ((offsets, weights), size) = (self.taps(choice), self.grid.size());
        let after: Vec<f32> = to_device(gradient, &Device::Cpu)?
            .flatten_all()?
            .to_vec1()?;
        let mut before = vec![0.0; after.len()];
        for (before, after) in before.chunks_mut(size).zip(after.chunks(size)) {
            for (at, slope) in after.iter().enumerate() {
                let (pixel, channel) = (at / self.grid.channels, at % self.grid.channels);
                for (offset, weight) in offsets[pixel].into_iter().zip(weights[pixel]) {
                    before[offset as usize + channel] += weight * slope;
                }
            }
        }
        let before = Tensor::from_vec(before, gradient.shape(), &Device::Cpu)?;
        to_device(&before, gradient.device())
    }

    /// For each pixel of one warp, where the four pixels that it mixes start, and their weights.
    pub fn taps(&self, choice: usize) -> (&[[u32; 4]], &[[f32; 4]]) {
        let pixels = choice * self.grid.pixels()..(choice + 1) * self.grid.pixels();
        (&self.offsets[pixels.clone()], &self.weights[pixels])
    }
}

fn sources([a, b, c, d, x, y]: [f32; 6], grid: Grid, pixel: usize) -> ([u32; 4], [f32; 4]) {
    let centred = |index: usize, side: usize| (index as f32 + 0.5) / side as f32 - 0.5;
    let neighbours = |centred: f32, side: usize| {
        let at = ((centred + 0.5) * side as f32 - 0.5).clamp(0.0, (side - 1) as f32);
        [
            (at as usize, 1.0 - at.fract()),
            ((at as usize + 1).min(side - 1), at.fract()),
        ]
    };
    let (u, v) = (
        centred(pixel % grid.width, grid.width),
        centred(pixel / grid.width, grid.height),
    );
    let columns = neighbours(a * u + b * v + x, grid.width);
    let rows = neighbours(c * u + d * v + y, grid.height);
    let corners = [0, 1, 2, 3].map(|corner| (rows[corner / 2], columns[corner % 2]));
    (
        corners.map(|(row, column)| ((row.0 * grid.width + column.0) * grid.channels) as u32),
        corners.map(|(row, column)| row.1 * column.1),
    )
}
