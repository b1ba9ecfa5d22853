//! Moves feature maps from one grid to another.

use candle_core::{Result, Tensor};
use gpnd_kernels::Grid;

/// For each new position along an axis, the old positions that it sums, with their weights.
#[derive(Debug)]
pub struct Axis(Vec<Vec<(usize, f32)>>);

impl Axis {
    /// PyTorch's bicubic interpolation, without `align_corners` or antialiasing.
    pub fn bicubic(from: usize, to: usize) -> Self {
        const A: f64 = -0.75;
        let kernel = |x: f64| match x.abs() {
            x @ ..=1.0 => ((A + 2.0) * x - (A + 3.0)) * x * x + 1.0,
            x => ((x - 5.0) * x + 8.0) * x * A - 4.0 * A,
        };
        let taps = |index: usize| {
            let centre = (index as f64 + 0.5) * from as f64 / to as f64 - 0.5;
            let near = [-1.0, 0.0, 1.0, 2.0].map(|step| centre.floor() + step);
            Vec::from(near.map(|at| ((at as usize).min(from - 1), kernel(at - centre) as f32)))
        };
        Self((0..to).map(taps).collect())
    }

    /// Averages `from` positions, `stride` pixels apart, around the middles of `to` cells of `cell`
    /// pixels. Weights fall linearly, to zero at one cell or one stride, whichever is longer.
    ///
    /// A strided, padded convolution centres its output `i` on pixel `i * stride`, not on the middle
    /// of the pixels that it stands for. Plain upsampling would shift a heat map by half a stride.
    pub fn tent(from: usize, stride: usize, to: usize, cell: usize) -> Self {
        let taps = |index: usize| {
            let centre = (index * cell) as f32 + (cell - 1) as f32 / 2.0;
            let weight = |unit| cell.max(stride) as f32 - ((unit * stride) as f32 - centre).abs();
            let taps = (0..from)
                .map(|unit| (unit, weight(unit)))
                .filter(|tap| tap.1 > 0.0);
            let total: f32 = taps.clone().map(|tap| tap.1).sum();
            taps.map(|(unit, weight)| (unit, weight / total)).collect()
        };
        Self((0..to).map(taps).collect())
    }

    /// Resamples the middle axis of `[outer][from][inner]` values.
    fn apply(&self, values: &[f32], from: usize, inner: usize) -> Vec<f32> {
        let mut result = vec![0.0; values.len() / from * self.0.len()];
        let blocks = result.chunks_exact_mut(self.0.len() * inner);
        for (block, values) in blocks.zip(values.chunks_exact(from * inner)) {
            for (sums, taps) in block.chunks_exact_mut(inner).zip(&self.0) {
                for &(at, weight) in taps {
                    for (sum, value) in sums.iter_mut().zip(&values[at * inner..]) {
                        *sum += weight * value;
                    }
                }
            }
        }
        result
    }

    /// The `[from, to]` matrix that resamples a row of `from` values.
    pub fn matrix(&self, from: usize) -> Vec<f32> {
        let to = self.0.len();
        let mut matrix = vec![0.0; from * to];
        for (index, taps) in self.0.iter().enumerate() {
            taps.iter()
                .for_each(|&(at, weight)| matrix[at * to + index] += weight);
        }
        matrix
    }

    /// Resamples the last axis of `planes`, and swaps it with the one before.
    fn apply_to_planes(&self, planes: &Tensor) -> Result<Tensor> {
        let (images, channels, lines, from) = planes.dims4()?;
        let to = self.0.len();
        let matrix = Tensor::from_vec(self.matrix(from), (from, to), planes.device())?;
        let product = planes.reshape(((), from))?.matmul(&matrix)?;
        product.reshape((images, channels, lines, to))?.t()
    }
}

/// Resamples one channels-last map.
pub(crate) fn resample(values: &[f32], grid: Grid, [rows, columns]: &[Axis; 2]) -> Vec<f32> {
    let values = rows.apply(values, grid.height, grid.width * grid.channels);
    columns.apply(&values, grid.width, grid.channels)
}

/// Resamples `[N, C, H, W]` maps.
pub(crate) fn resample_planes(planes: &Tensor, [rows, columns]: &[Axis; 2]) -> Result<Tensor> {
    rows.apply_to_planes(&columns.apply_to_planes(planes)?)
}
