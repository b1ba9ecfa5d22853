//! How closely independent samples lie together by chance.

use rayon::prelude::*;

use super::dendrogram::ROUNDING;
use gpnd_data::Sketches;

/// The most values that are kept to estimate the columns' distributions.
const VALUES_HELD: usize = 1 << 22;

/// The distribution of each column of the sketches.
pub(super) struct Marginals<'a> {
    sketches: &'a Sketches,
    sorted: Vec<Vec<f32>>,
}

impl<'a> Marginals<'a> {
    pub fn new(sketches: &'a Sketches) -> Self {
        let step = (sketches.len() * sketches.dim).div_ceil(VALUES_HELD);
        let sorted = (0..sketches.dim).into_par_iter().map(|column| {
            let rows = (0..sketches.len()).step_by(step);
            let mut values: Vec<f32> = rows.map(|row| sketches.get(row)[column]).collect();
            values.sort_unstable_by(f32::total_cmp);
            values
        });
        Self {
            sketches,
            sorted: sorted.collect(),
        }
    }

    /// The count that independent columns would put in the bounding box of `m` `members`, over `m`:
    /// `N / m * product_j P(low_j <= x_j <= high_j)`. It is near 1 for the rows of one category, and
    /// near 0 for copies of a measurement.
    pub fn explained_share(&self, members: &[usize]) -> f64 {
        let mut share = self.sketches.len() as f64 / members.len() as f64;
        for (column, sorted) in self.sorted.iter().enumerate() {
            let values = members.iter().map(|&row| self.sketches.get(row)[column]);
            let (low, high) = values.fold((f32::MAX, f32::MIN), |(low, high), value| {
                (low.min(value), high.max(value))
            });
            let inside = sorted.partition_point(|&value| value <= high)
                - sorted.partition_point(|&value| value < low);
            share *= inside.max(1) as f64 / sorted.len() as f64;
            if share < 1e-12 {
                return 0.0;
            }
        }
        share
    }
}

/// The intrinsic dimension `D` of the `unrelated` samples, at least 1. Where the density is locally
/// uniform, a ball that holds four times as many samples is `4^(1/D)` times as wide.
pub(super) fn intrinsic_dimension(sketches: &Sketches, unrelated: &[usize]) -> f64 {
    let thinned = |most: usize| unrelated.iter().step_by(unrelated.len().div_ceil(most));
    let near = (unrelated.len() / 12).clamp(1, 4);
    let widening = |&centre: &usize| {
        let distances = thinned(4096).map(|&other| sketches.squared_distance(centre, other).sqrt());
        let mut distances: Vec<f32> = distances.filter(|&distance| distance > ROUNDING).collect();
        distances.sort_unstable_by(f32::total_cmp);
        let ratio = distances.get(4 * near - 1)? / distances[near - 1];
        Some(f64::from(ratio))
    };
    let mut widenings: Vec<f64> = thinned(128).filter_map(widening).collect();
    widenings.sort_unstable_by(f64::total_cmp);
    let median = widenings.get(widenings.len() / 2);
    median.map_or(1.0, |widening| 4f64.log(widening.max(1.01)).max(1.0))
}
