//! Where training reads its samples.

use crate::{Error, Result};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Grid, to_device};

/// A GPU picks samples by `f32` indices, which are exact up to here.
const MAX_ON_GPU: usize = 1 << 24;

/// Samples of one size, channels-last, that can be read in any order.
pub trait Samples: Sync {
    /// The number of samples.
    fn count(&self) -> usize;
    /// The number of values in each.
    fn size(&self) -> usize;
    /// Copies sample `index`, which is below [`Self::count`], into `target`, of [`Self::size`].
    fn copy(&self, index: usize, target: &mut [f32]);
    /// Its class, counted from zero.
    fn class(&self, _index: usize) -> usize {
        0
    }

    /// The samples at `indices`, as an `(N, H, W, C)` tensor on `device`.
    ///
    /// # Errors
    /// If `grid` has another size than a sample, or the device has no room.
    fn gather(&self, indices: &[usize], grid: Grid, device: &Device) -> Result<Tensor> {
        if self.size() != grid.size() {
            return Err(Error::SampleSize {
                expected: grid.size(),
                found: self.size(),
            });
        }
        let mut values = vec![0.0; indices.len() * grid.size()];
        for (&index, target) in indices.iter().zip(values.chunks_mut(grid.size())) {
            self.copy(index, target);
        }
        Ok(to_device(
            &Tensor::from_vec(values, &grid.batch(indices.len()), &Device::Cpu)?,
            device,
        )?)
    }
}

impl<const SIZE: usize> Samples for Vec<[f32; SIZE]> {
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

/// Each sample with its class.
impl<const SIZE: usize> Samples for Vec<([f32; SIZE], usize)> {
    fn count(&self) -> usize {
        self.len()
    }

    fn size(&self) -> usize {
        SIZE
    }

    fn copy(&self, index: usize, target: &mut [f32]) {
        target.copy_from_slice(&self[index].0);
    }

    fn class(&self, index: usize) -> usize {
        self[index].1
    }
}

/// Samples that are ready for a [`Trainer`](crate::Trainer). For a GPU, they are all on it.
pub struct TrainingData<'a> {
    pub(crate) samples: &'a dyn Samples,
    pub(crate) on_gpu: Option<Tensor>,
}

impl<'a> TrainingData<'a> {
    pub(crate) fn new(samples: &'a dyn Samples, grid: Grid, device: &Device) -> Result<Self> {
        let count = samples.count();
        if count < 2 {
            return Err(Error::TooFewSamples(count));
        }
        let on_gpu = (!device.is_cpu()).then(|| {
            crate::error::check(
                "the number of samples on a GPU",
                count as f64,
                2.0..=MAX_ON_GPU as f64,
            )?;
            samples.gather(&Vec::from_iter(0..count), grid, device)
        });
        Ok(Self {
            samples,
            on_gpu: on_gpu.transpose()?,
        })
    }

    /// The samples.
    pub fn samples(&self) -> &'a dyn Samples {
        self.samples
    }
}
