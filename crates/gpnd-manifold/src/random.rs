//! Random numbers, all from the caller's seed: candle's own generator cannot be seeded.

use crate::Result;
use crate::samples::values;
use candle_core::{Device, Tensor};
use gpnd_kernels::Grid;
use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// Independent streams, so that a step's draws depend only on the seed and the step's number.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Weights,
    Epoch(usize),
    Iteration(usize),
}

impl Stream {
    pub(crate) fn open(self, seed: u64) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(match self {
            Self::Weights => 1,
            Self::Epoch(epoch) => 2 + 2 * epoch as u64,
            Self::Iteration(iteration) => 3 + 2 * iteration as u64,
        });
        rng
    }
}

pub(crate) fn normal(rng: &mut impl Rng) -> f32 {
    rng.sample(StandardNormal)
}

/// `batch` with Gaussian noise, whose deviation is drawn for each sample from zero to `most`.
pub(crate) fn with_noise(batch: &Tensor, most: f32, rng: &mut impl Rng) -> Result<Tensor> {
    if most == 0.0 {
        return Ok(batch.clone());
    }
    let mut noisy = values(batch)?;
    for sample in noisy.chunks_mut(batch.dims().iter().skip(1).product::<usize>().max(1)) {
        let deviation = most * rng.random::<f32>();
        sample
            .iter_mut()
            .for_each(|value| *value += deviation * normal(rng));
    }
    Ok(Tensor::from_vec(noisy, batch.shape(), &Device::Cpu)?)
}

/// A batch of samples from the latent prior, `N(0, I)`.
pub(crate) fn prior(grid: Grid, samples: usize, rng: &mut impl Rng) -> Result<Tensor> {
    let values = (0..samples * grid.size()).map(|_| normal(rng)).collect();
    Ok(Tensor::from_vec(
        values,
        &grid.batch(samples),
        &Device::Cpu,
    )?)
}
