//! The first partition of the samples, by greedy k-means++ (Arthur and Vassilvitskii,
//! "k-means++: The Advantages of Careful Seeding").

use rand::{Rng, RngExt, distr::weighted::WeightedIndex};

/// Keeping the best of several draws makes it rare to miss a cluster.
const DRAWS_PER_SEED: usize = 4;

/// The index of each sample's nearest seed, and the number of seeds.
pub(super) fn partition(
    samples: &[f64],
    dim: usize,
    max_seeds: usize,
    rng: &mut impl Rng,
) -> (Vec<usize>, usize) {
    let distances_to = |seed: usize| {
        let seed = &samples[seed * dim..][..dim];
        samples.chunks_exact(dim).map(move |sample| {
            sample
                .iter()
                .zip(seed)
                .map(|(a, b)| (a - b).powi(2))
                .sum::<f64>()
        })
    };
    let mut labels = vec![0; samples.len() / dim];
    let mut nearest: Vec<f64> = distances_to(rng.random_range(0..labels.len())).collect();
    for label in 1..max_seeds {
        // All weights are zero once every distinct sample is a seed.
        let Ok(by_distance) = WeightedIndex::new(&nearest) else {
            return (labels, label);
        };
        let (mut least_total, mut best) = (f64::INFINITY, Vec::new());
        for _ in 0..DRAWS_PER_SEED {
            let distances: Vec<f64> = distances_to(rng.sample(&by_distance))
                .zip(&nearest)
                .map(|(new, &old)| new.min(old))
                .collect();
            let total = distances.iter().sum();
            if total < least_total {
                (least_total, best) = (total, distances);
            }
        }
        for ((slot, new), old) in labels.iter_mut().zip(&best).zip(&nearest) {
            if new < old {
                *slot = label;
            }
        }
        nearest = best;
    }
    (labels, max_seeds)
}
