//! A memory bank of normal points, as in PatchCore: a coreset, which leaves none of the others far away.

use crate::points::{Neighbour, Points, farthest, select, squared_length};
use crate::search::TensorPoints;
use crate::whitening::Projection;
use crate::{Error, Result};
use candle_core::Device;
use gpnd_kernels::frozen::vectorised;
use std::sync::Arc;

/// A point's place on the manifold is a weighted mean of its k nearest neighbours (kNN) in the
/// coreset. Its distance is the Mahalanobis length of the residual, under the covariance of normal ones.
///
/// An [update](crate::PhotoModel::update) adds points. A point's distance is then the lesser of that
/// and its distance to the nearest added one, where that counts as at least [`Self::usual`].
#[derive(Clone, Debug)]
pub struct MemoryBank {
    whitening: Arc<Projection>,
    coreset: Arc<Points>,
    added: Option<Arc<Points>>,
    pub(crate) usual: f32,
    pub(crate) spread: f32,
    /// Copies of the coreset and the added points, if a GPU searches them.
    on_gpu: Option<(TensorPoints, Option<TensorPoints>)>,
}

impl MemoryBank {
    /// The k of the search. Weights fall linearly with the squared distance, to zero at
    /// the last of them, so a distance does not jump when the neighbours change.
    pub const NEIGHBOURS: usize = 9;
    /// Added to each weight, for when all neighbours are equally far.
    pub const LEAST_WEIGHT: f32 = 1e-3;
    /// The most points that updates can add.
    pub const MOST_ADDED: usize = 8192;

    /// The points are whitened already.
    pub(crate) fn new(
        whitening: Projection,
        coreset: Vec<f32>,
        added: Vec<f32>,
        usual: f32,
    ) -> Result<Self> {
        let dim = whitening.outputs();
        let points = |rows: Vec<f32>| {
            Error::check_rows("a memory bank's points", &rows, dim)?;
            Points::new(rows, dim).map(Arc::new)
        };
        Ok(Self {
            whitening: whitening.into(),
            coreset: points(coreset)?,
            added: (!added.is_empty()).then(|| points(added)).transpose()?,
            usual,
            spread: 0.0,
            on_gpu: None,
        })
    }

    pub(crate) fn move_to(&mut self, device: &Device) -> Result<()> {
        self.on_gpu = (!device.is_cpu())
            .then(|| self.copies(device))
            .transpose()?;
        Ok(())
    }

    fn copies(&self, device: &Device) -> Result<(TensorPoints, Option<TensorPoints>)> {
        let copy = |rows| TensorPoints::new(rows, self.whitening.outputs(), device);
        let added = self.added.is_some().then(|| copy(self.added()));
        Ok((copy(self.coreset())?, added.transpose()?))
    }

    /// The map into the space where distances are Euclidean.
    pub fn whitening(&self) -> &Projection {
        &self.whitening
    }

    /// The points that the fit chose, whitened, row by row.
    pub fn coreset(&self) -> &[f32] {
        &self.coreset.rows
    }

    /// The points that updates have added, likewise.
    pub fn added(&self) -> &[f32] {
        self.added.as_ref().map_or(&[], |added| &added.rows)
    }

    /// The distance that decides the score of a typical normal photograph.
    pub fn usual(&self) -> f32 {
        self.usual
    }

    /// How far the logarithm of that distance rises from there to the 80% quantile of normal photographs.
    /// It is 0 in a model of format version 2.
    pub fn spread(&self) -> f32 {
        self.spread
    }

    pub(crate) fn distances(&self, points: &[f32]) -> Result<Vec<f32>> {
        self.of_whitened(&self.whitening.apply(points)?)
    }

    /// Adds just enough of `points` that none is farther than is usual.
    pub(crate) fn add(&mut self, points: &[f32]) -> Result<()> {
        let (points, dim) = (self.whitening.apply(points)?, self.whitening.outputs());
        let gaps = self.of_whitened(&points)?.into_iter().map(|it| it * it);
        let room = Self::MOST_ADDED.saturating_sub(self.added().len() / dim);
        let chosen = farthest(&points, gaps.collect(), room + 1, self.usual * self.usual)?;
        if chosen.len() > room {
            return Err(Error::Full);
        }
        if !chosen.is_empty() {
            let rows = [self.added(), &select(&points, dim, &chosen)].concat();
            if let Some((coreset, added)) = &mut self.on_gpu {
                *added = Some(TensorPoints::new(&rows, dim, coreset.device())?);
            }
            self.added = Some(Points::new(rows, dim)?.into());
        }
        Ok(())
    }

    fn of_whitened(&self, points: &[f32]) -> Result<Vec<f32>> {
        let (to_coreset, to_added) = match &self.on_gpu {
            Some((coreset, added)) => (
                coreset.squared_residuals(points, Self::NEIGHBOURS)?,
                added.as_ref().map(|it| it.squared_residuals(points, 1)),
            ),
            None => (
                self.squared_residuals(points)?,
                (self.added.as_ref())
                    .map(|added| Ok(added.nearest(points)?.iter().map(|it| it.1).collect())),
            ),
        };
        let mut distances = Vec::from_iter(to_coreset.into_iter().map(f32::sqrt));
        let to_added = to_added.transpose()?.unwrap_or_default();
        for (distance, squared) in distances.iter_mut().zip(to_added) {
            *distance = distance.min(squared.sqrt().max(self.usual));
        }
        Ok(distances)
    }

    fn squared_residuals(&self, points: &[f32]) -> Result<Vec<f32>> {
        (self.coreset).search(points, Self::NEIGHBOURS, |point, near| {
            vectorised(
                #[inline(always)]
                || squared_length(&Self::residual(&self.coreset, point, near)),
            )
        })
    }

    /// A `point` less the weighted mean of those of the `coreset` that are `near`, nearest first.
    #[inline(always)]
    pub(crate) fn residual(coreset: &Points, point: &[f32], near: &[Neighbour]) -> Vec<f32> {
        let last = near[near.len() - 1].1;
        let weight = |squared: f32| (last - squared) / 2.0 + Self::LEAST_WEIGHT;
        let total: f32 = near.iter().map(|&(_, squared)| weight(squared)).sum();
        let mut residual = point.to_vec();
        for &(index, squared) in near {
            let share = weight(squared) / total;
            let pairs = residual.iter_mut().zip(coreset.row(index));
            pairs.for_each(|(value, neighbour)| *value -= share * neighbour);
        }
        residual
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    /// Before and after an update, with fewer points than neighbours, and with several blocks.
    fn assert_search_matches_the_hosts(device: &Device) -> Result<()> {
        const DIM: usize = 12;
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut points = |count: usize, spread: f32| {
            Vec::from_iter((0..count * DIM).map(|_| rng.random_range(-spread..spread)))
        };
        for (count, queries) in [(1, 5), (4, 1), (60, 2100), (1100, 30)] {
            let identity = (0..DIM * DIM).map(|at| f32::from(at % (DIM + 1) == 0));
            let whitening = Projection::new(vec![0.0; DIM], identity.collect())?;
            // Each point twice, so that there are ties.
            let mut host =
                MemoryBank::new(whitening, points(count, 1.0).repeat(2), Vec::new(), 2.5)?;
            let mut other = host.clone();
            other.on_gpu = Some(host.copies(device)?);
            let learned = points(6, 4.0);
            let queries = [points(queries, 2.0), learned.clone()].concat();
            for _ in 0..2 {
                let (found, expected) = (other.distances(&queries)?, host.distances(&queries)?);
                assert_eq!(found.len(), expected.len());
                for (found, expected) in found.into_iter().zip(expected) {
                    let error = (found - expected).abs();
                    assert!(error <= 1e-4 * expected, "{found} is not {expected}");
                }
                host.add(&learned)?;
                other.add(&learned)?;
                assert!(!host.added().is_empty() && host.added() == other.added());
            }
        }
        Ok(())
    }

    #[test]
    fn the_search_in_candles_operations_matches_the_hosts() -> Result<()> {
        assert_search_matches_the_hosts(&Device::Cpu)
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn beside_candles_kernels_the_search_matches_the_hosts_on_cuda() -> Result<()> {
        assert_search_matches_the_hosts(&gpnd_kernels::open_device("cuda:0")?)
    }
}
