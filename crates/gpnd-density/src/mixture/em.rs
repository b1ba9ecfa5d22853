//! Expectation-maximisation. Responsibilities are a flat matrix with a row per sample.

use rand::{Rng, seq::index};

use super::{Component, MixtureOptions, softmax};
use crate::k_means::partition;
use crate::matrix::{add_scaled, dot, whitening};
use crate::{MIN_SCALE, Result};

/// The first means are each the best of this many.
const DRAWS_PER_SEED: usize = 4;

/// The iterations over all samples that follow a warm-up on a subset.
const FINAL_ITERATIONS: usize = 3;
/// Smaller responsibilities count as zero, which spares most of the covariance work.
const MIN_RESPONSIBILITY: f64 = 1e-6;
/// Samples that are whitened side by side. Their sums fit in vector registers.
const WHITENING_BLOCK: usize = 16;
/// Samples that are added to a scatter matrix at once.
const SCATTER_BLOCK: usize = 64;

pub(super) fn fit(
    samples: &[f64],
    dim: usize,
    options: &MixtureOptions,
    rng: &mut impl Rng,
) -> Result<Vec<Component>> {
    let count = samples.len() / dim;
    let overall = Moments::new(samples, dim, std::iter::repeat(1.0));
    let trace: f64 = overall.scatter.iter().step_by(dim + 1).sum();
    let mean_variance = (trace / samples.len() as f64).max(MIN_SCALE * MIN_SCALE);
    let all = Em {
        samples,
        dim,
        options,
        mean_variance,
    };
    if count <= options.warm_up_samples {
        return all.iterate(all.start(rng)?, options.max_iterations);
    }
    let subset: Vec<f64> = index::sample(rng, count, options.warm_up_samples)
        .into_iter()
        .flat_map(|row| &samples[row * dim..][..dim])
        .copied()
        .collect();
    let warm_up = Em {
        samples: &subset,
        ..all
    };
    let last = FINAL_ITERATIONS.min(options.max_iterations);
    let rough = warm_up.iterate(warm_up.start(rng)?, options.max_iterations - last)?;
    all.iterate(rough, last)
}

struct Em<'a> {
    samples: &'a [f64],
    dim: usize,
    options: &'a MixtureOptions,
    mean_variance: f64,
}

impl Em<'_> {
    fn start(&self, rng: &mut impl Rng) -> Result<Vec<Component>> {
        let most = self.options.components;
        let (labels, seeds) = partition(self.samples, self.dim, most, DRAWS_PER_SEED, rng);
        self.maximize(seeds, |seed| {
            labels.iter().map(move |&label| f64::from(label == seed))
        })
    }

    fn iterate(&self, mut components: Vec<Component>, iterations: usize) -> Result<Vec<Component>> {
        let mut previous = f64::NEG_INFINITY;
        for _ in 0..iterations {
            let width = components.len();
            let mut shares = self.log_terms(&components);
            let total: f64 = shares.chunks_exact_mut(width).map(softmax).sum();
            let likelihood = total / (shares.len() / width) as f64;
            components = self.maximize(width, |column| {
                shares[column..].iter().step_by(width).copied()
            })?;
            if (likelihood - previous).abs() < self.options.tolerance {
                break;
            }
            previous = likelihood;
        }
        Ok(components)
    }

    /// Each component's log term at each sample. The ridge bounds these, so they need no guard.
    fn log_terms(&self, components: &[Component]) -> Vec<f64> {
        let (dim, width) = (self.dim, components.len());
        let mut terms = vec![0.0; self.samples.len() / dim * width];
        let mut block = vec![[0.0; WHITENING_BLOCK]; dim];
        let mut offsets = block.clone();
        let blocks = self.samples.chunks(WHITENING_BLOCK * dim);
        for (samples, terms) in blocks.zip(terms.chunks_mut(WHITENING_BLOCK * width)) {
            for (lane, sample) in samples.chunks_exact(dim).enumerate() {
                for (axis, &value) in block.iter_mut().zip(sample) {
                    axis[lane] = value;
                }
            }
            for (column, component) in components.iter().enumerate() {
                for ((offsets, values), mean) in
                    offsets.iter_mut().zip(&block).zip(component.mean())
                {
                    *offsets = values.map(|value| value - mean);
                }
                let distances = squared_distances(component.whitening(), &offsets);
                for (row, distance) in terms.chunks_exact_mut(width).zip(distances) {
                    row[column] = component.log_peak() - distance / 2.0;
                }
            }
        }
        terms
    }

    /// The components that best explain the samples, given each one's responsibilities.
    fn maximize<I: Iterator<Item = f64>>(
        &self,
        width: usize,
        shares: impl Fn(usize) -> I,
    ) -> Result<Vec<Component>> {
        let (dim, prior) = (self.dim, self.options.prior_samples);
        let groups: Vec<_> = (0..width)
            .map(|column| Moments::new(self.samples, dim, shares(column)))
            .filter(|group| group.weight > 0.0)
            .collect();
        let total: f64 = groups.iter().map(|group| group.weight).sum();

        // One imagined round sample keeps the pool wide when the groups are single points.
        let mut pooled = vec![0.0; dim * dim];
        (0..dim).for_each(|axis| pooled[axis * dim + axis] = self.mean_variance);
        for group in &groups {
            add_scaled(&mut pooled, 1.0, &group.scatter);
        }
        let pooled_weight = (total - groups.len() as f64).max(0.0) + 1.0;

        let ridge = self.options.ridge * self.mean_variance;
        let component = |group: Moments| {
            let shrink = |(own, pooled): (&f64, &f64)| {
                (own + prior * pooled / pooled_weight) / (group.weight + prior)
            };
            let covariance: Vec<f64> = group.scatter.iter().zip(&pooled).map(shrink).collect();
            let log_weight = (group.weight / total).ln();
            Component::new(log_weight, group.mean, whitening(&covariance, dim, ridge))
        };
        groups.into_iter().map(component).collect()
    }
}

fn squared_distances(
    whitening: &[f64],
    offsets: &[[f64; WHITENING_BLOCK]],
) -> [f64; WHITENING_BLOCK] {
    let mut distances = [0.0; WHITENING_BLOCK];
    for (axis, row) in whitening.chunks_exact(offsets.len()).enumerate() {
        let mut whitened = [0.0; WHITENING_BLOCK];
        for (&entry, offsets) in row[..=axis].iter().zip(offsets) {
            whitened = std::array::from_fn(|lane| whitened[lane] + entry * offsets[lane]);
        }
        distances = std::array::from_fn(|lane| distances[lane] + whitened[lane] * whitened[lane]);
    }
    distances
}

/// The total weight, mean and scatter (lower triangle) of weighted samples.
struct Moments {
    weight: f64,
    mean: Vec<f64>,
    scatter: Vec<f64>,
}

impl Moments {
    fn new(samples: &[f64], dim: usize, weights: impl Iterator<Item = f64>) -> Self {
        let members: Vec<_> = samples
            .chunks_exact(dim)
            .zip(weights)
            .filter(|&(_, weight)| weight > MIN_RESPONSIBILITY)
            .collect();
        let weight: f64 = members.iter().map(|&(_, weight)| weight).sum();

        // Averaging offsets from one sample keeps a constant coordinate exact.
        let origin = &samples[..dim];
        let mut mean = vec![0.0; dim];
        for &(sample, own_weight) in &members {
            let share = own_weight / weight;
            for ((mean, value), origin) in mean.iter_mut().zip(sample).zip(origin) {
                *mean += share * (value - origin);
            }
        }
        add_scaled(&mut mean, 1.0, origin);

        let mut scatter = vec![0.0; dim * dim];
        let mut block = vec![[0.0; SCATTER_BLOCK]; dim];
        for members in members.chunks(SCATTER_BLOCK) {
            block.fill([0.0; SCATTER_BLOCK]);
            for (lane, &(sample, own_weight)) in members.iter().enumerate() {
                let root = own_weight.sqrt();
                for ((axis, value), mean) in block.iter_mut().zip(sample).zip(&mean) {
                    axis[lane] = root * (value - mean);
                }
            }
            for (axis, row) in scatter.chunks_exact_mut(dim).enumerate() {
                for (entry, other) in row.iter_mut().zip(&block[..=axis]) {
                    *entry += dot(&block[axis], other);
                }
            }
        }
        Self {
            weight,
            mean,
            scatter,
        }
    }
}
