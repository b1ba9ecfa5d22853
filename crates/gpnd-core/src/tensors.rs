//! Samples from candle.

use crate::Result;
use candle_core::{DType, Tensor};
use gpnd_data::Dataset;

/// Copies a tensor of `(N, D)` vectors, `(N, H, W)` grey images or `(N, C, H, W)` images.
///
/// # Errors
/// If it has another rank, or an axis other than the first is empty.
pub fn dataset_from_tensor(tensor: &Tensor) -> Result<Dataset> {
    let tensor = match tensor.rank() {
        4 => tensor.detach().permute((0, 2, 3, 1))?,
        _ => tensor.detach(),
    };
    let (values, dims) = (tensor.flatten_all()?, tensor.dims());
    Ok(match tensor.dtype() {
        DType::U8 => Dataset::from_vec(values.to_vec1::<u8>()?, dims)?,
        DType::F32 => Dataset::from_vec(values.to_vec1::<f32>()?, dims)?,
        _ => Dataset::from_vec(values.to_dtype(DType::F64)?.to_vec1::<f64>()?, dims)?,
    })
}
