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
/// Twins are looked for only where close pairs are at least this much closer than chance gives.
const BEYOND_CHANCE: f32 = 0.7;

/// An image's distances to its closest others, itself among them, with their indices.
type Neighbours = [(f32, usize); 2 * UNRELATED_NEIGHBOUR + 1];

impl Dataset {
    /// The samples' indices in groups of near-duplicates, such as the shots of one part. Vectors,
    /// and images without twins, are each a group of one.
    ///
    /// Two images are twins if, brightness and contrast aside, they are much closer to each other
    /// than either is to its tenth neighbour. So up to ten shots of a thing are found, among runs
    /// of up to 8,192 consecutive images, provided that a quarter of a run's images have a twin.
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
    if thumbnails.len() <= 2 * UNRELATED_NEIGHBOUR {
        return Vec::new();
    }
    let nearest = neighbours(thumbnails);
    if !has_twins(&nearest) {
        return Vec::new();
    }
    let reach = |index: usize| TWIN_SHARE * nearest[index][UNRELATED_NEIGHBOUR].0;
    let pairs = (0..nearest.len())
        .flat_map(|index| nearest[index].map(|(distance, other)| (distance, [index, other])));
    pairs
        .filter(|&(distance, [a, b])| a < b && distance < reach(a).min(reach(b)))
        .map(|(_, pair)| pair)
        .collect()
}

fn neighbours(thumbnails: &[[f32; THUMBNAIL_LEN]]) -> Vec<Neighbours> {
    const LAST: usize = 2 * UNRELATED_NEIGHBOUR;
    let all = ArrayView2::from(thumbnails);
    let nearest = thumbnails.par_chunks(128).flat_map_iter(|some| {
        let correlations = ArrayView2::from(some).dot(&all.t());
        let rows = correlations.axis_iter(Axis(0)).map(|row| {
            let mut closest: Neighbours = [(f32::MAX, 0); _];
            for (other, correlation) in row.iter().enumerate() {
                // The floor is rounding. It also keeps a pattern that recurs often from being a group.
                let squared = (2.0 - 2.0 * correlation).max(2e-5);
                if squared < closest[LAST].0 {
                    let place = closest.partition_point(|neighbour| neighbour.0 <= squared);
                    closest.copy_within(place..LAST, place + 1);
                    closest[place] = (squared, other);
                }
            }
            closest.map(|(squared, other)| (squared.sqrt(), other))
        });
        rows.collect::<Vec<_>>()
    });
    nearest.collect()
}

/// Images that vary in only a few ways form close pairs by chance, and splitting those by group
/// would make calibration images look stranger than new ones.
///
/// For independent samples of dimension `D`, the tenth neighbour is at `2^(-1/D)` of the
/// twentieth's distance, and a quarter of the first ones are within `35^(-1/D)` of the tenth's.
fn has_twins(nearest: &[Neighbours]) -> bool {
    let ratio = |near: usize, far: usize, quantile: f32| {
        let mut ratios: Vec<f32> = nearest
            .iter()
            .map(|neighbours| neighbours[near].0 / neighbours[far].0)
            .collect();
        ratios.sort_by(f32::total_cmp);
        ratios[(quantile * ratios.len() as f32) as usize]
    };
    let by_chance = ratio(UNRELATED_NEIGHBOUR, 2 * UNRELATED_NEIGHBOUR, 0.5).powf(35f32.log2());
    ratio(1, UNRELATED_NEIGHBOUR, 0.25) < BEYOND_CHANCE * by_chance
}

fn merge(groups: &mut [Vec<usize>], group_of: &mut [usize], a: usize, b: usize) {
    let kept = group_of[a];
    let moved = std::mem::take(&mut groups[group_of[b]]);
    moved.iter().for_each(|&index| group_of[index] = kept);
    groups[kept].extend(moved);
}
