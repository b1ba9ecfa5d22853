//! Where training reads its samples.

use crate::{Error, Result};
use candle_core::{Device, Tensor};
use gpnd_kernels::Grid;

/// Samples of one size, channels-last, that can be read in any order.
pub trait Samples: Sync {
    /// The number of samples.
    fn count(&self) -> usize;
    /// The number of values in each.
    fn size(&self) -> usize;
    /// Copies sample `index`, which is below [`Self::count`], into `target`, of [`Self::size`].
    fn copy(&self, index: usize, target: &mut [f32]);
}

impl<const SIZE: usize> Samples for [[f32; SIZE]] {
    fn count(&self) -> usize {
        self.len()
    }

    fn size(&self) -> usize {
        SIZE
    }

    fn copy(&self, index: usize, target: &mut [f32]) {
        target.copy_from_slice(&self[index]);
    }
}

pub(crate) fn gather(
    samples: &(impl Samples + ?Sized),
    indices: &[usize],
    grid: Grid,
) -> Result<Tensor> {
    if samples.size() != grid.size() {
        return Err(Error::SampleSize {
            expected: grid.size(),
            found: samples.size(),
        });
    }
    let mut values = vec![0.0; indices.len() * grid.size()];
    for (&index, target) in indices.iter().zip(values.chunks_mut(grid.size())) {
        samples.copy(index, target);
    }
    Ok(Tensor::from_vec(
        values,
        &grid.batch(indices.len()),
        &Device::Cpu,
    )?)
}

pub(crate) fn values(tensor: &Tensor) -> Result<Vec<f32>> {
    Ok(tensor.flatten_all()?.to_vec1()?)
}
