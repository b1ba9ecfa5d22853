//! Random samples.

use gpnd_data::Dataset;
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
}

pub fn dataset(samples: &[Vec<f32>]) -> Dataset {
    let dims = match samples[0].len() {
        len if len == SIDE * SIDE => vec![samples.len(), SIDE, SIDE],
        len => vec![samples.len(), len],
    };
    Dataset::from_vec(samples.concat(), dims).unwrap()
}
