//! Which samples go into each batch.

use crate::random::Stream;
use rand::seq::SliceRandom;

/// Shuffles the samples anew for each epoch, by the seed and the epoch's number alone.
#[derive(Default)]
pub(crate) struct Batches {
    seed: u64,
    epoch: usize,
    order: Vec<usize>,
}

impl Batches {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    /// The samples of batch `index`, when `epoch` deals `samples` into `batches`.
    pub(crate) fn indices(
        &mut self,
        samples: usize,
        batches: usize,
        epoch: usize,
        index: usize,
    ) -> &[usize] {
        if self.epoch != epoch || self.order.len() != samples {
            (self.epoch, self.order) = (epoch, (0..samples).collect());
            self.order
                .shuffle(&mut Stream::Epoch(epoch).open(self.seed));
        }
        &self.order[index * samples / batches..(index + 1) * samples / batches]
    }
}
