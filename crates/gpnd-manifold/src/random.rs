//! Random numbers, all from the caller's seed: candle's own generator cannot be seeded.

use crate::Settings;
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

/// The noise to add to `count` samples of `size` values, if the settings ask for any.
pub(crate) fn input_noise(
    settings: &Settings,
    count: usize,
    size: usize,
    rng: &mut impl Rng,
) -> Option<Vec<f32>> {
    (settings.input_noise > 0.0).then(|| {
        let mut noise = Vec::with_capacity(count * size);
        for _ in 0..count {
            let share = if settings.fixed_noise {
                1.0
            } else {
                rng.random()
            };
            let deviation = settings.input_noise * share;
            noise.extend((0..size).map(|_| deviation * normal(rng)));
        }
        noise
    })
}

/// `count` vectors of `dim` values, drawn uniformly from the unit sphere.
pub(crate) fn unit_directions(count: usize, dim: usize, rng: &mut impl Rng) -> Vec<f32> {
    let mut directions: Vec<f32> = (0..count * dim).map(|_| normal(rng)).collect();
    for direction in directions.chunks_mut(dim.max(1)) {
        let length = direction
            .iter()
            .map(|value| value * value)
            .sum::<f32>()
            .sqrt();
        direction
            .iter_mut()
            .for_each(|value| *value /= length.max(f32::MIN_POSITIVE));
    }
    directions
}
