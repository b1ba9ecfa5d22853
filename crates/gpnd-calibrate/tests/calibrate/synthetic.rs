//! Random samples, and copies of them.

use gpnd_data::Dataset;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

/// The side of a picture. A sample of this many values squared is one.
pub const SIDE: usize = 16;

pub type Samples = Vec<Vec<f32>>;

pub struct Random(ChaCha8Rng);

impl Random {
    pub fn new() -> Self {
        Self(ChaCha8Rng::seed_from_u64(1))
    }

    /// Independent values from 0 to 1.
    pub fn samples(&mut self, count: usize, len: usize) -> Samples {
        let sample = |_| (0..len).map(|_| self.0.random()).collect();
        (0..count).map(sample).collect()
    }

    /// Whole numbers below `levels`.
    pub fn discrete(&mut self, count: usize, len: usize, levels: f32) -> Samples {
        let mut samples = self.samples(count, len);
        for value in samples.iter_mut().flatten() {
            *value = (*value * levels).floor();
        }
        samples
    }

    /// A run of `copies` of each original, with up to `noise` added to each value.
    pub fn runs(&mut self, originals: &[Vec<f32>], copies: usize, noise: f32) -> Samples {
        let runs = originals
            .iter()
            .flat_map(|original| std::iter::repeat_n(original.clone(), copies));
        let mut samples: Samples = runs.collect();
        for value in samples.iter_mut().flatten() {
            *value += noise * self.0.random::<f32>();
        }
        samples
    }

    pub fn order(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..count).collect();
        order.shuffle(&mut self.0);
        order
    }
}

pub fn dataset(samples: &[Vec<f32>]) -> Dataset {
    let dims = match samples[0].len() {
        len if len == SIDE * SIDE => vec![samples.len(), SIDE, SIDE],
        len => vec![samples.len(), len],
    };
    Dataset::from_vec(samples.concat(), dims).unwrap()
}
