//! Finds images that are shots of the same thing.

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use crate::{Dataset, ImageSize, Preprocessing, Result, Shape};

const THUMBNAIL_SIDE: usize = 16;
const THUMBNAIL_LEN: usize = THUMBNAIL_SIDE * THUMBNAIL_SIDE;
/// Images are compared within runs of at most this many, which keeps the time linear.
const LONGEST_RUN: usize = 8192;
/// The neighbour whose distance shows how closely unrelated images lie here.
const UNRELATED_NEIGHBOUR: usize = 10;
/// Twins are at most this share of that distance apart. No fixed distance would do: different
/// handwritten ones are closer together than two exposures of one machined part.
const TWIN_SHARE: f32 = 0.55;

impl Dataset {
    /// The samples' indices in groups of near-duplicates, such as the shots of one part. Most
    /// groups of ordinary data, and all groups of vectors, have one member.
    ///
    /// Two images are twins if, brightness and contrast aside, they are much closer to each other
    /// than either is to its tenth neighbour. So up to ten shots of a thing are found, among runs
    /// of up to 8,192 consecutive images.
    ///
    /// # Errors
    /// If the dataset is empty, or an image cannot be read.
    pub fn twin_groups(&self) -> Result<Vec<Vec<usize>>> {
        let mut groups: Vec<Vec<usize>> = (0..self.len()).map(|index| vec![index]).collect();
        if !self.holds_images() {
            return Ok(groups);
        }
        let preprocessing = Preprocessing::fit(self, ImageSize::Square(THUMBNAIL_SIDE))?;
        let (reader, shape) = (preprocessing.reader(self)?, preprocessing.shape());
        let run_len = self.len().div_ceil(self.len().div_ceil(LONGEST_RUN));
        let mut group_of: Vec<usize> = (0..self.len()).collect();
        let mut thumbnails = Vec::new();

        for batch in self.batches(run_len) {
            let batch = batch?;
            let read = (0..batch.len()).into_par_iter().map(|index| {
                let mut values = vec![0.0; shape.len()];
                reader
                    .read(&batch, index, &mut values)
                    .map(|()| thumbnail(&values, shape))
            });
            // Collected first, so that the error reported is always the same one.
            for (index, thumbnail) in (batch.start()..).zip(read.collect::<Vec<_>>()) {
                thumbnails.push(thumbnail?);
                if thumbnails.len() == run_len || index + 1 == self.len() {
                    let start = index + 1 - thumbnails.len();
                    for [a, b] in twin_pairs(&std::mem::take(&mut thumbnails)) {
                        merge(&mut groups, &mut group_of, start + a, start + b);
                    }
                }
            }
        }
        groups.retain(|group| !group.is_empty());
        Ok(groups)
    }
}

/// Grey, with mean zero and length one, or all zero for a blank image.
fn thumbnail(values: &[f32], shape: Shape) -> [f32; THUMBNAIL_LEN] {
    let channels = shape.len() / THUMBNAIL_LEN;
    let grey: [f32; THUMBNAIL_LEN] =
        std::array::from_fn(|pixel| values[pixel * channels..][..channels].iter().sum());
    let mean = grey.iter().sum::<f32>() / THUMBNAIL_LEN as f32;
    let length = grey
        .iter()
        .map(|value| (value - mean).powi(2))
        .sum::<f32>()
        .sqrt();
    grey.map(|value| {
        if length > 1e-4 {
            (value - mean) / length
        } else {
            0.0
        }
    })
}

fn twin_pairs(thumbnails: &[[f32; THUMBNAIL_LEN]]) -> Vec<[usize; 2]> {
    if thumbnails.len() <= UNRELATED_NEIGHBOUR {
        return Vec::new();
    }
    // Each image's closest others, itself among them, by half the squared distance.
    let all = ArrayView2::from(thumbnails);
    let nearest = thumbnails.par_chunks(128).flat_map_iter(|some| {
        let correlations = ArrayView2::from(some).dot(&all.t());
        let rows = correlations.axis_iter(Axis(0)).map(|row| {
            let mut closest = [(f32::MAX, 0); UNRELATED_NEIGHBOUR + 1];
            for (other, correlation) in row.iter().enumerate() {
                // The floor is rounding. It also keeps a pattern that recurs often from being a group.
                let distance = (1.0 - correlation).max(1e-5);
                if distance < closest[UNRELATED_NEIGHBOUR].0 {
                    closest[UNRELATED_NEIGHBOUR] = (distance, other);
                    closest.sort_by(|a, b| a.0.total_cmp(&b.0));
                }
            }
            closest
        });
        rows.collect::<Vec<_>>()
    });
    let nearest: Vec<_> = nearest.collect();
    let reach = |index: usize| TWIN_SHARE * TWIN_SHARE * nearest[index][UNRELATED_NEIGHBOUR].0;
    let pairs = (0..nearest.len())
        .flat_map(|index| nearest[index].map(|(distance, other)| (distance, [index, other])));
    pairs
        .filter(|&(distance, [a, b])| a < b && distance < reach(a).min(reach(b)))
        .map(|(_, pair)| pair)
        .collect()
}

fn merge(groups: &mut [Vec<usize>], group_of: &mut [usize], a: usize, b: usize) {
    let kept = group_of[a];
    let moved = std::mem::take(&mut groups[group_of[b]]);
    moved.iter().for_each(|&index| group_of[index] = kept);
    groups[kept].extend(moved);
}
