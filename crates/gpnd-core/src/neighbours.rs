//! Runs the default model of vectors on all threads.

use crate::Result;
use gpnd_density::{NeighbourModel, NeighbourScore};
use rayon::prelude::*;

/// Has `load` write each sample below `count`, and gives what `finish` makes of it and its score.
/// One that cannot be loaded fails alone.
pub(crate) fn score<T: Send>(
    model: &NeighbourModel,
    count: usize,
    load: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
    finish: impl Fn(&[f32], NeighbourScore) -> T + Sync,
) -> Result<Vec<Result<T>>> {
    let (dim, batch) = (model.dim(), NeighbourModel::BATCH);
    let score_batch = |first: usize| -> Result<Vec<_>> {
        let mut rows = vec![0.0; batch.min(count - first) * dim];
        let places = rows.chunks_exact_mut(dim).zip(first..);
        let loaded = Vec::from_iter(places.map(|(row, index)| load(index, row)));
        let scored = rows.chunks_exact(dim).zip(model.score(&rows)?).zip(loaded);
        let finish = |((row, score), loaded): (_, Result<()>)| loaded.map(|()| finish(row, score));
        Ok(scored.map(finish).collect())
    };
    // A few samples are not worth waking other threads for.
    if count <= batch {
        return score_batch(0);
    }
    let batches = (0..count).into_par_iter().step_by(batch).map(score_batch);
    let batches = batches.collect::<Result<Vec<_>>>()?;
    Ok(batches.into_iter().flatten().collect())
}
