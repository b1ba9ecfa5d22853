//! Sizes beyond which input is refused, before anything is allocated for it.

use std::fmt::Display;

use crate::{Error, Result};

/// Samples in one dataset.
pub const MAX_SAMPLES: usize = u32::MAX as usize;

/// Pixels in one image file, and values in one image of an array.
pub const MAX_PIXELS: usize = 1 << 27;

/// The height or width of an image.
pub const MAX_SIDE: usize = 1 << 17;

/// Values in one vector, and columns in a table.
pub const MAX_VECTOR_LEN: usize = 1 << 20;

/// Bytes in one row of a text table.
pub const MAX_ROW_BYTES: usize = 32 << 20;

/// Bytes in one cell of a table.
pub const MAX_CELL_BYTES: usize = 1 << 20;

/// Bytes that a fit may need to compare vectors with each other: 4 for each of up to 128 columns and 128 more, for each row.
pub const MAX_SCREENING_BYTES: usize = 2 << 30;

/// Different values in a column of categories.
pub const MAX_CATEGORIES: usize = 10_000;

/// Rows in the window of a log.
pub const MAX_WINDOW: usize = 1000;

/// Columns in a log, where each value of a category counts as one.
pub const MAX_LOG_COLUMNS: usize = 1024;

/// Bytes in an `.xlsx` workbook when it is unpacked, and in the cells of the sheet that is read.
pub const MAX_WORKBOOK_BYTES: usize = 256 << 20;

/// Bytes in the header of a `.npy` array, and in one of its text values.
pub const MAX_HEADER_BYTES: usize = 1 << 16;

/// Bytes of array or table data in one [`Batch`](crate::Batch), unless one sample is larger.
pub const MAX_BATCH_BYTES: usize = 64 << 20;

pub(crate) fn check(
    origin: impl Display,
    quantity: &'static str,
    value: impl TryInto<u128>,
    limit: usize,
) -> Result<()> {
    let value = value.try_into().unwrap_or(u128::MAX);
    if value <= limit as u128 {
        return Ok(());
    }
    Err(Error::Limit {
        origin: origin.to_string(),
        quantity,
        value,
        limit,
    })
}

/// The number of values in an array, saturating so that it can be held against a limit.
pub(crate) fn product(dims: &[usize]) -> u128 {
    dims.iter()
        .fold(1, |product, &dim| product.saturating_mul(dim as u128))
}
