//! The images that a backbone takes.

use crate::{Error, Family, Result};
use candle_core::{DType, Tensor};
use gpnd_kernels::Grid;

/// ImageNet's mean of each colour, which a network's input has subtracted.
pub const COLOUR_MEANS: [f32; 3] = [0.485, 0.456, 0.406];
/// ImageNet's standard deviation of each colour, which that is then divided by.
pub const COLOUR_DEVIATIONS: [f32; 3] = [0.229, 0.224, 0.225];

/// The most patches in an image: 1,792 px a side for DINOv2, and 1,024 px for ResNet. Attention's
/// time grows with their square.
pub const MAX_PATCHES: usize = 128 * 128;
/// Values may stray from `[0, 1]`, as a stretched image's do, but not so far that sums overflow.
const MAX_VALUE: f32 = 1e6;

/// Checks an image's shape, and returns its rows and columns of patches.
pub(crate) fn patch_counts(family: Family, grid: Grid) -> Result<[usize; 2]> {
    let cell = family.cell();
    let counts = [grid.height / cell, grid.width / cell];
    let rule = if !matches!(grid.channels, 1 | 3) {
        "it must have 1 or 3 channels".into()
    } else if counts.contains(&0) || counts.map(|count| count * cell) != [grid.height, grid.width] {
        format!("its sides must be multiples of {cell}")
    } else if counts[0].saturating_mul(counts[1]) > MAX_PATCHES {
        format!("it must have at most {} pixels", MAX_PATCHES * cell * cell)
    } else {
        return Ok(counts);
    };
    Err(invalid(grid, rule))
}

/// Checks that a network can see just these `cells` of an image.
pub(crate) fn check_choice(family: Family, grid: Grid, cells: &[usize]) -> Result<()> {
    let [rows, columns] = patch_counts(family, grid)?;
    let rule = if !family.is_transformer() {
        "only a transformer can leave cells out"
    } else if !(1..=rows * columns).contains(&cells.len())
        || cells.iter().any(|&cell| cell >= rows * columns)
    {
        "the chosen cells must be some of its own"
    } else {
        return Ok(());
    };
    Err(invalid(grid, rule.into()))
}

/// Checks that `image` has the values of `grid`.
pub(crate) fn check_values(image: &[f32], grid: Grid) -> Result<()> {
    if image.len() != grid.size() {
        let rule = format!("it needs {} values, but has {}", grid.size(), image.len());
        return Err(invalid(grid, rule));
    }
    let is_bounded = |value: &f32| value.abs() <= MAX_VALUE;
    // With no early exit, the test vectorises.
    if image
        .iter()
        .fold(true, |all, value| all & is_bounded(value))
    {
        return Ok(());
    }
    let value = image
        .iter()
        .find(|value| !is_bounded(value))
        .unwrap_or(&f32::NAN);
    Err(invalid(
        grid,
        format!("it holds {value}, but values should lie from 0 to 1"),
    ))
}

/// Writes grey or RGB `pixels` as standardised `colours`.
pub(crate) fn standardise(pixels: &[f32], colours: &mut [f32]) {
    let channels = 3 * pixels.len() / colours.len();
    for (pixel, colour) in pixels
        .chunks_exact(channels)
        .zip(colours.as_chunks_mut::<3>().0)
    {
        let value =
            |c: usize| (pixel[c.min(channels - 1)] - COLOUR_MEANS[c]) / COLOUR_DEVIATIONS[c];
        *colour = [value(0), value(1), value(2)];
    }
}

/// A channels-last batch as standardised `[N, 3, H, W]` colours.
pub(crate) fn standardised_planes(images: &Tensor) -> Result<Tensor> {
    let [mean, deviation] =
        [COLOUR_MEANS, COLOUR_DEVIATIONS].map(|values| Tensor::new(&values, images.device()));
    let colours = images.to_dtype(DType::F32)?.broadcast_sub(&mean?)?;
    let colours = colours.broadcast_div(&deviation?)?;
    Ok(colours.permute((0, 3, 1, 2))?.contiguous()?)
}

pub(crate) fn invalid(grid: Grid, rule: String) -> Error {
    Error::InvalidImage {
        height: grid.height,
        width: grid.width,
        channels: grid.channels,
        rule,
    }
}
