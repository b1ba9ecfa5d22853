//! Stretches images that use only a sliver of their scale, such as 12-bit data in 16-bit files.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::images::ImageSteps;
use crate::Dataset;

/// Images that span more of their scale than this are left as they are.
const WIDEST: f32 = 0.25;
/// A 16-bit step is wider than this, so anything narrower is rounding.
const NARROWEST: f32 = 1e-5;

/// The part of the scale from black (0) to white (1) that the training images use.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Window {
    pub(super) low: f32,
    pub(super) high: f32,
}

impl Window {
    fn new(low: f32, high: f32) -> Self {
        Self { low, high }
    }

    /// Stops as soon as the images span too much, which is usually in the first batch. Samples
    /// that cannot be read are reported when they are loaded.
    pub(super) fn fit(dataset: &Dataset, steps: &ImageSteps) -> Option<Self> {
        let nothing = Self::new(f32::MAX, f32::MIN);
        let mut window = nothing;
        for batch in dataset.batches(4 * rayon::current_num_threads()) {
            let batch = batch.ok()?;
            let of_sample = |index| {
                let mut values = vec![0.0; steps.shape().len()];
                steps.apply(&batch, index, &mut values).ok()?;
                let points = values.into_iter().map(|value| Self::new(value, value));
                points.reduce(Self::union)
            };
            let samples = (0..batch.len()).into_par_iter().filter_map(of_sample);
            window = window.union(samples.reduce(|| nothing, Self::union));
            if window.high - window.low > WIDEST {
                return None;
            }
        }
        window.is_valid().then_some(window)
    }

    /// Maps the window to 0 to 1, without clipping.
    pub fn stretch(self, values: &mut [f32]) {
        let width = self.high - self.low;
        values
            .iter_mut()
            .for_each(|value| *value = (*value - self.low) / width);
    }

    pub(super) fn is_valid(self) -> bool {
        (NARROWEST..=WIDEST).contains(&(self.high - self.low))
    }

    fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }
}
