//! Takes samples through the frozen networks, a group to each thread.

use crate::Result;
use gpnd_kernels::Grid;
use gpnd_manifold::{FrozenCritic, Projector, Trained};
use rayon::prelude::*;

/// The networks, ready to score.
#[derive(Debug)]
pub(crate) struct Frozen {
    pub projector: Projector,
    critic: Option<FrozenCritic>,
}

impl Frozen {
    pub(crate) fn new(trained: &Trained) -> Result<Self> {
        let critic = trained
            .critic
            .as_ref()
            .map(|critic| critic.freeze())
            .transpose()?;
        Ok(Self {
            projector: trained.autoencoder.freeze()?,
            critic,
        })
    }
}

/// One sample, split by the manifold.
#[derive(Clone, Copy)]
pub(crate) struct Projection<'a> {
    pub sample: &'a [f32],
    pub code: &'a [f32],
    /// The point of the manifold that the code stands for.
    pub nearest: &'a [f32],
    pub grid: Grid,
    /// The critic's log odds, or zero if there is none.
    pub warp_odds: f64,
}

/// Calls `read` and then `measure` with each index below `count`, and gives the results in order.
/// A sample that cannot be read fails alone.
pub(crate) fn project<T: Send>(
    frozen: &Frozen,
    count: usize,
    read: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
    measure: impl Fn(usize, Projection) -> Result<T> + Sync,
) -> Result<Vec<Result<T>>> {
    let Frozen { projector, critic } = frozen;
    let grid = projector.input();
    let (size, latent) = (grid.size(), projector.latent());
    let run = |indices: std::ops::Range<usize>| {
        let mut values = vec![0.0; indices.len() * (2 * size + latent)];
        let (samples, rest) = values.split_at_mut(indices.len() * size);
        let (nearest, codes) = rest.split_at_mut(indices.len() * size);
        let reads: Vec<_> = indices
            .clone()
            .zip(samples.chunks_mut(size))
            .map(|(index, sample)| read(index, sample))
            .collect();
        projector.project(samples, codes, nearest)?;
        let odds = critic
            .as_ref()
            .map_or(Ok(vec![0.0; indices.len()]), |critic| {
                critic.log_odds(samples)
            })?;

        let projections = samples
            .chunks(size)
            .zip(codes.chunks(latent))
            .zip(nearest.chunks(size));
        let results = indices.zip(reads).zip(projections.zip(odds)).map(
            |((index, read), (((sample, code), nearest), warp_odds))| {
                read.and_then(|()| {
                    measure(
                        index,
                        Projection {
                            sample,
                            code,
                            nearest,
                            grid,
                            warp_odds,
                        },
                    )
                })
            },
        );
        Ok(results.collect())
    };

    if count <= 1 {
        return run(0..count);
    }
    // Equal groups, in a number that the threads can share evenly.
    let groups = count.div_ceil(projector.group_size());
    let groups = groups
        .next_multiple_of(rayon::current_num_threads())
        .min(count.div_ceil(2));
    let all = (0..groups)
        .into_par_iter()
        .with_max_len(1)
        .map(|group| run(group * count / groups..(group + 1) * count / groups));
    Ok(all
        .collect::<Result<Vec<Vec<_>>>>()?
        .into_iter()
        .flatten()
        .collect())
}
