//! A first partition of samples, by greedy k-means++ (Arthur and Vassilvitskii,
//! "k-means++: The Advantages of Careful Seeding").

use rand::{Rng, RngExt, distr::weighted::WeightedIndex};

/// The index of each sample's nearest seed, and the number of seeds. Each seed is the best of
/// `draws`: with several it is rare to miss a cluster.
pub fn partition<T: Copy + Into<f64>>(
    samples: &[T],
    dim: usize,
    max_seeds: usize,
    draws: usize,
    rng: &mut impl Rng,
) -> (Vec<usize>, usize) {
    let distances_to = |seed: usize| {
        let seed = &samples[seed * dim..][..dim];
        samples.chunks_exact(dim).map(move |sample| {
            let differences = sample.iter().zip(seed).map(|(&a, &b)| a.into() - b.into());
            differences
                .map(|difference| difference.powi(2))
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
        for _ in 0..draws {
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
