//! Checks that dimensions describe samples.

use crate::limits::{self, MAX_PIXELS, MAX_SAMPLES, MAX_SIDE, MAX_VECTOR_LEN};
use crate::{Error, Result, Shape};

/// Splits an array's dimensions into the number of samples and their shape.
pub(crate) fn split(origin: &str, dims: &[usize]) -> Result<(usize, Shape)> {
    let refuse = |rule: &str| Error::Dimensions {
        origin: origin.into(),
        dims: dims.into(),
        rule: rule.into(),
    };
    let shape = match *dims {
        [_, len] => Shape::Vector { len },
        [_, height, width] => Shape::image(1, height, width),
        [_, 1 | 3, (5..), (5..)] => {
            return Err(refuse(
                "images must be (N, H, W, C), and these look channels-first: transpose the axes to (0, 2, 3, 1)",
            ));
        }
        [_, height, width, channels] => Shape::image(channels, height, width),
        _ => {
            return Err(refuse(
                "samples must be (N, D) vectors, or (N, H, W) or (N, H, W, C) images",
            ));
        }
    };
    if shape.is_empty() {
        return Err(refuse("a sample needs at least one value"));
    }
    check_limits(origin, shape)?;
    limits::check(origin, "samples", dims[0], MAX_SAMPLES)?;
    Ok((dims[0], shape))
}

/// Refuses a sample that is larger than the [`limits`] allow.
pub(crate) fn check_limits(origin: &str, shape: Shape) -> Result<()> {
    let limit = match shape {
        Shape::Image { height, width, .. } => {
            limits::check(origin, "pixels along one side", height.max(width), MAX_SIDE)?;
            MAX_PIXELS
        }
        Shape::Vector { .. } => MAX_VECTOR_LEN,
        Shape::Sequence { .. } => MAX_PIXELS,
    };
    let values = limits::product(&shape.dims());
    limits::check(origin, "values per sample", values, limit)
}

/// Refuses an image that is empty or too large.
pub(crate) fn check_image(origin: &str, height: usize, width: usize) -> Result<()> {
    split(origin, &[1, height, width]).map(drop)
}
