//! Two measures of an image's residual that see defects better than its length does.

use super::{per_row, rows_of_pair};
use crate::gpu::Arg::{Float, Int};
use crate::{Grid, Result};
use candle_core::Tensor;

/// Added to an image's variance, so that a blank one has a contrast to divide by.
pub const LEAST_VARIANCE: f32 = 0.005;

/// `[coarse, peak]` of the residual `image - nearest`, each divided by the image's standard deviation.
///
/// `coarse` is its squared length at a quarter of the resolution, where fine texture and misplaced
/// edges cancel. `peak` is the greatest local mean of its square: a small defect.
///
/// # Panics
/// If a slice is shorter than `grid`, or that is empty.
pub fn residual_profile(image: &[f32], nearest: &[f32], grid: Grid) -> [f32; 2] {
    let mut residual: Vec<f32> = image.iter().zip(nearest).map(|(a, b)| a - b).collect();
    let (half, half_grid) = halve(&residual, grid);
    let coarse = sum(&halve(&half, half_grid).0, |value| value * value);
    residual.iter_mut().for_each(|value| *value *= *value);
    let local = halve(&residual, grid).0;
    let peak = local
        .chunks_exact(grid.channels)
        .map(|pixel| pixel.iter().sum())
        .fold(0.0, f32::max);
    let contrast = contrast(image);
    [coarse / contrast, peak / contrast]
}

/// The [`residual_profile`] of each of the `(N, H, W, C)` images, as `(N, 2)`.
pub fn residual_profiles(images: &Tensor, nearest: &Tensor) -> Result<Tensor> {
    let (rows, (_, height, width, channels)) = (rows_of_pair(images, nearest)?.0, images.dims4()?);
    let constants = [
        Int(height),
        Int(width),
        Int(channels),
        Float(LEAST_VARIANCE),
    ];
    let [profiles] = per_row(
        "residual_profile",
        [images, nearest],
        &constants,
        [&[rows, 2]],
        |[image, nearest], [profile]| {
            profile.copy_from_slice(&residual_profile(
                image,
                nearest,
                Grid {
                    height,
                    width,
                    channels,
                },
            ));
        },
    )?;
    Ok(profiles)
}

/// A brighter or more varied image has larger residuals without being more novel.
fn contrast(image: &[f32]) -> f32 {
    let mean = sum(image, |value| value) / image.len() as f32;
    (sum(image, |value| (value - mean) * (value - mean)) / image.len() as f32 + LEAST_VARIANCE)
        .sqrt()
}

/// In lanes, which the compiler can vectorise.
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (blocks, rest) = values.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for block in blocks {
        sums = std::array::from_fn(|lane| sums[lane] + term(block[lane]));
    }
    sums.into_iter()
        .chain(rest.iter().map(|&value| term(value)))
        .sum()
}

/// Smooths with `[1, 3, 3, 1] / 8` along both axes, with zeros outside, and keeps every other pixel.
fn halve(image: &[f32], grid: Grid) -> (Vec<f32>, Grid) {
    // The loops are several times faster for a channel count that the compiler knows.
    match grid.channels {
        1 => halve_inlined(
            image,
            Grid {
                channels: 1,
                ..grid
            },
        ),
        3 => halve_inlined(
            image,
            Grid {
                channels: 3,
                ..grid
            },
        ),
        _ => halve_inlined(image, grid),
    }
}

#[inline(always)]
fn halve_inlined(image: &[f32], grid: Grid) -> (Vec<f32>, Grid) {
    let Grid {
        height,
        width,
        channels,
    } = grid;
    let half = Grid {
        height: height.div_ceil(2),
        width: width.div_ceil(2),
        channels,
    };
    let smooth = |a: f32, b: f32, c: f32, d: f32| 0.125 * (a + d) + 0.375 * (b + c);
    let row_len = width * channels;
    let mut scratch = vec![0.0; 2 * row_len + 3 * channels];
    let (zeros, padded) = scratch.split_at_mut(row_len);

    let mut result = vec![0.0; half.size()];
    for (y, target) in result.chunks_exact_mut(half.width * channels).enumerate() {
        let [a, b, c, d] = [0, 1, 2, 3].map(|tap| match (2 * y + tap).checked_sub(1) {
            Some(row) if row < height => &image[row * row_len..][..row_len],
            _ => &*zeros,
        });
        for (i, value) in padded[channels..][..row_len].iter_mut().enumerate() {
            *value = smooth(a[i], b[i], c[i], d[i]);
        }
        for (x, pixel) in target.chunks_exact_mut(channels).enumerate() {
            let window = &padded[2 * x * channels..][..4 * channels];
            for (i, value) in pixel.iter_mut().enumerate() {
                *value = smooth(
                    window[i],
                    window[channels + i],
                    window[2 * channels + i],
                    window[3 * channels + i],
                );
            }
        }
    }
    (result, half)
}

#[cfg(test)]
mod tests {
    use super::*;
    use candle_core::{Device, Tensor};

    #[test]
    fn halving_is_a_strided_convolution() -> candle_core::Result<()> {
        let taps = Tensor::new(&[[0.125f32, 0.375, 0.375, 0.125]], &Device::Cpu)?;
        let kernel = taps.t()?.matmul(&taps)?.reshape((1, 1, 4, 4))?;
        for (height, width, channels) in [(6, 8, 1), (5, 7, 3), (1, 2, 2)] {
            let image: Vec<f32> = (0..height * width * channels)
                .map(|i| (i as f32).sin())
                .collect();
            let planes = Tensor::from_slice(&image, (height, width, channels, 1), &Device::Cpu)?
                .permute((2, 3, 0, 1))?;
            let padded = planes.pad_with_zeros(2, 1, 2)?.pad_with_zeros(3, 1, 2)?;
            let expected: Vec<f32> = padded
                .conv2d(&kernel, 0, 2, 1, 1)?
                .permute((2, 3, 0, 1))?
                .flatten_all()?
                .to_vec1()?;
            let actual = halve(
                &image,
                Grid {
                    height,
                    width,
                    channels,
                },
            )
            .0;
            assert_eq!(actual.len(), expected.len());
            assert!(
                actual
                    .iter()
                    .zip(expected)
                    .all(|(actual, expected)| (actual - expected).abs() < 1e-6)
            );
        }
        Ok(())
    }
}
