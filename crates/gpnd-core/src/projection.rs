//! Takes samples through the frozen networks, a group to each thread.

use crate::Result;
use gpnd_kernels::Grid;
use gpnd_manifold::{FrozenCritic, Projector, Trained};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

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
    let run = |indices: Range<usize>| {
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
    let threads = rayon::current_num_threads();
    let groups = groups(count, projector.group_size(), threads);
    let all = share(groups.len(), threads, |index| run(groups[index].clone()));
    Ok(all
        .collect::<Result<Vec<Vec<_>>>>()?
        .into_iter()
        .flatten()
        .collect())
}

/// Groups of `size` that shrink toward the end, so that the threads finish together.
fn groups(count: usize, size: usize, threads: usize) -> Vec<Range<usize>> {
    let least = if threads == 1 {
        size
    } else {
        size.div_ceil(3).min(count.div_ceil(threads))
    };
    let next = |start: usize| {
        let len = ((count - start) / (threads + 1)).clamp(least, size);
        (start < count).then(|| start..count.min(start + len))
    };
    std::iter::successors(next(0), |group| next(group.end)).collect()
}

/// Runs each task below `tasks`, and gives the results in order. The caller is one of the
/// `threads`: a parallel iterator would put it to sleep, and waking threads is slow beside a task.
fn share<T: Send>(
    tasks: usize,
    threads: usize,
    run: impl Fn(usize) -> T + Sync,
) -> impl Iterator<Item = T> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work = || {
        let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&task| task < tasks);
        let mut done = mine.map(|task| (task, run(task))).collect();
        results
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .append(&mut done);
    };
    rayon::in_place_scope(|scope| {
        for _ in 1..threads.min(tasks) {
            scope.spawn(|_| work());
        }
        work();
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_unstable_by_key(|(task, _)| *task);
    results.into_iter().map(|(_, result)| result)
}
