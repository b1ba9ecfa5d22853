//! The manifold of normal points, as a few of them that leave none of the others far away.

use crate::points::{Points, farthest, highest, select, squared_length};
use crate::whitening::Projection;
use crate::{Error, Result};
use std::sync::Arc;

/// A point's place on the manifold is a weighted mean of its nearest members. Its distance is the
/// Mahalanobis length of what is left over, under the covariance of normal points' residuals.
///
/// An [update](crate::PhotoModel::update) adds points. A point's distance is then the lesser of that
/// and its distance to the nearest added one, where that counts as at least [`Self::usual`].
#[derive(Clone, Debug)]
pub struct Cover {
    whitening: Arc<Projection>,
    members: Arc<Points>,
    added: Option<Arc<Points>>,
    pub(crate) usual: f32,
}

impl Cover {
    /// The members that are looked at. Weights fall linearly with the squared distance, to zero at
    /// the last of them, so a distance does not jump when the neighbours change.
    pub const NEIGHBOURS: usize = 9;
    /// Added to each weight, for when all neighbours are equally far.
    pub const LEAST_WEIGHT: f32 = 1e-3;
    /// The most points that updates can add.
    pub const MOST_ADDED: usize = 8192;

    /// The points are whitened already.
    pub(crate) fn new(
        whitening: Projection,
        members: Vec<f32>,
        added: Vec<f32>,
        usual: f32,
    ) -> Result<Self> {
        let dim = whitening.outputs();
        let points = |rows: Vec<f32>| {
            Error::check_rows("a cover's points", &rows, dim)?;
            Points::new(rows, dim).map(Arc::new)
        };
        Ok(Self {
            whitening: whitening.into(),
            members: points(members)?,
            added: (!added.is_empty()).then(|| points(added)).transpose()?,
            usual,
        })
    }

    /// The map into the space where distances are Euclidean.
    pub fn whitening(&self) -> &Projection {
        &self.whitening
    }

    /// The points that were chosen at fitting, whitened, row by row.
    pub fn members(&self) -> &[f32] {
        &self.members.rows
    }

    /// The points that updates have added, likewise.
    pub fn added(&self) -> &[f32] {
        self.added.as_ref().map_or(&[], |added| &added.rows)
    }

    /// The distance that decides the score of a typical normal photograph.
    pub fn usual(&self) -> f32 {
        self.usual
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
            self.added = Some(Points::new(rows, dim)?.into());
        }
        Ok(())
    }

    fn of_whitened(&self, points: &[f32]) -> Result<Vec<f32>> {
        let mut distances = self.members.map(points, |point, closeness| {
            let near = highest(closeness, Self::NEIGHBOURS);
            let weight = |index: usize| {
                closeness[index] - closeness[near[near.len() - 1]] + Self::LEAST_WEIGHT
            };
            let total: f32 = near.iter().map(|&index| weight(index)).sum();
            let mut residual = point.to_vec();
            for &index in &near {
                let share = weight(index) / total;
                let pairs = residual.iter_mut().zip(self.members.row(index));
                pairs.for_each(|(value, member)| *value -= share * member);
            }
            squared_length(&residual).sqrt()
        })?;
        if let Some(added) = &self.added {
            for (distance, (_, squared)) in distances.iter_mut().zip(added.nearest(points)?) {
                *distance = distance.min(squared.sqrt().max(self.usual));
            }
        }
        Ok(distances)
    }
}
