//! The loss curves, at a bounded resolution.

use gpnd_manifold::{Losses, Progress};
use serde::{Deserialize, Serialize};

const POINTS: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct History {
    pub means: Vec<Losses>,
    /// Iterations in the last mean.
    count: usize,
}

impl History {
    pub(super) fn record(&mut self, progress: &Progress) {
        let point =
            (progress.iteration - 1) * POINTS.min(progress.iterations) / progress.iterations;
        match self.means.get_mut(point) {
            Some(mean) => {
                self.count += 1;
                *mean = mean.toward(&progress.losses, 1.0 / self.count as f64);
            }
            None => {
                self.count = 1;
                self.means.push(progress.losses);
            }
        }
    }
}
