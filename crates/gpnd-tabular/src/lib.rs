//! Novelty detection in tables by k nearest neighbours (kNN): the manifold is a set of normal rows.

mod blame;
mod fit;
mod gaussian;
mod model;
mod one_hot;
mod search;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::blame::blame_by_residual;
use self::gaussian::Gaussian;
pub use self::model::NeighbourLearner;
use self::search::{Index, Neighbour};
use gpnd_density::{Result, check};

/// The most neighbours that a row is compared with.
const NEIGHBOURS: usize = 16;
/// Values are cut off here, as preprocessing does.
const MAX_VALUE: f32 = 1e6;

/// Scores a standardised vector against its nearest normal rows. Nothing is trained.
///
/// A weighted mean of those rows is what the vector is expected to be, and the rest is its residual.
/// The [terms](NeighbourScore) of the score measure the distance to the rows, and the residual
/// under the covariance of normal residuals. A mean of rows keeps every linear relation among their
/// inputs, so a breach of one is a residual that never occurs.
///
/// NaN is a missing value. A vector is judged on the values that it has.
///
/// ```
/// use gpnd_tabular::NeighbourModel;
///
/// // Two parts and their total.
/// let bill = |i: u16| [f32::from(i).sin(), f32::from(3 * i).cos()];
/// let rows = Vec::from_iter((0..500).map(bill).flat_map(|[a, b]| [a, b, a + b]));
/// let model = NeighbourModel::fit(&rows, 3, None)?;
///
/// let scores = model.score(&[0.3, 0.2, 0.5, 0.3, 0.2, 0.55, 0.3, 0.2, f32::NAN])?;
/// assert!(scores[1].total() > 3.0 * scores[0].total());
/// assert!((scores[2].expected[2] - 0.5).abs() < 0.01);
/// # Ok::<(), gpnd_density::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NeighbourModel {
    parts: NeighbourParts,
    index: Index,
    residuals: Vec<Gaussian>,
}

/// All that a [`NeighbourModel`] has learned. Serialising leaves out the three large arrays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NeighbourParts {
    /// The normal rows, end to end, with their missing values imputed.
    #[serde(skip)]
    pub rows: Vec<f32>,
    /// How far each of those is from its own neighbours.
    #[serde(skip)]
    pub radii: Vec<f32>,
    /// For each of the [blocks](NeighbourModel::blocks), the lower triangular matrix that whitens it.
    #[serde(skip)]
    pub whitening: Vec<f64>,
    /// Of the distance, the isolation and the residual.
    pub weights: [f64; 3],
    /// For each input, the magnitude beyond which a value is in its tail.
    pub tails: Vec<f64>,
    /// The sum of squares beyond the `tails` that lifts a score to one half.
    pub usual_excess: f64,
    /// What a missing value in each input adds to the score.
    #[serde(rename = "hole_costs")]
    pub missing_costs: Vec<f64>,
}

/// The terms of a score. On the rows of the fit, the first three add up to about 1 or less in 19 of 20.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NeighbourScore {
    /// The distance to the nearest normal rows.
    pub distance: f64,
    /// That distance, relative to those rows' distances to their own neighbours.
    pub isolation: f64,
    /// The Mahalanobis length of the residual.
    pub residual: f64,
    /// What lifts those three toward 1 if values are far out in their tails. Faults among the normal
    /// rows vouch for others like them, and this keeps such rows high in the ranking.
    pub tail: f64,
    /// The cost of the least usual missing value. Among the [terms](Self::terms) it is `hole`.
    pub missing: f64,
    /// The neighbours' mean. For a missing value it is the likeliest one, given the residual of the others.
    pub expected: Vec<f32>,
}

impl NeighbourScore {
    /// The terms, by name.
    pub fn terms(&self) -> [(&'static str, f64); 5] {
        [
            ("distance", self.distance),
            ("isolation", self.isolation),
            ("residual", self.residual),
            ("tail", self.tail),
            ("hole", self.missing),
        ]
    }

    /// The score. Higher is more novel.
    pub fn total(&self) -> f64 {
        self.terms().iter().map(|(_, value)| value).sum()
    }
}

impl NeighbourModel {
    /// Rows that are best scored in one call, which reads the model's rows once.
    pub const BATCH: usize = 32;

    /// Added to each neighbour's weight, in case all are equally far.
    pub const LEAST_WEIGHT: f64 = 1e-6;

    /// The most rows of `dim` values to fit on: 5,000, or as many as fit in 32 MiB, but at least 1,024.
    /// The time to score grows with their number, and the time to fit with its square.
    pub fn capacity(dim: usize) -> usize {
        ((1 << 23) / dim.max(1)).clamp(1024, 5000)
    }

    /// A model from its [parts](Self::parts).
    ///
    /// # Errors
    /// If their lengths disagree, or a value is impossible.
    pub fn new(parts: NeighbourParts) -> Result<Self> {
        let dim = parts.tails.len();
        let count = check::rows(parts.rows.len(), dim)?;
        check::at_least("rows", count, 2)?;
        check::length("the radii", parts.radii.len(), count)?;
        let costs = &parts.missing_costs;
        check::length("the costs of missing values", costs.len(), dim)?;
        check::finite("the rows", &parts.rows)?;
        for &radius in &parts.radii {
            check::within("a radius", radius.into(), 1e-12..=1e12)?;
        }
        check::all_within("the weights", &parts.weights, 0.0..=1e12)?;
        check::all_within("the tails", &parts.tails, 0.0..=1e12)?;
        check::all_within("the costs of missing values", costs, 0.0..=1e12)?;
        check::within("the usual excess", parts.usual_excess, 1.0..=1e30)?;
        Ok(Self {
            residuals: Gaussian::from_whitening(&parts.whitening, dim)?,
            index: Index::new(&parts.rows, dim),
            parts,
        })
    }

    /// What it has learned.
    pub fn parts(&self) -> &NeighbourParts {
        &self.parts
    }

    /// The length of a row.
    pub fn dim(&self) -> usize {
        self.parts.tails.len()
    }

    /// The number of normal rows that it holds.
    pub fn rows(&self) -> usize {
        self.parts.radii.len()
    }

    /// The runs of at most 256 inputs within which residuals are correlated, each with its whitening.
    pub fn blocks(&self) -> impl Iterator<Item = (Range<usize>, &[f64])> {
        (self.residuals.iter()).map(|block| (block.span.clone(), &block.whitening[..]))
    }

    /// The weight in the distance of each neighbour, nearest first.
    pub fn rank_weights(&self) -> Vec<f64> {
        rank_weights(neighbour_count(self.rows()))
    }

    /// Scores each of the `rows`, which lie end to end. A score does not depend on the other rows.
    ///
    /// # Errors
    /// If the values do not make whole rows.
    pub fn score(&self, rows: &[f32]) -> Result<Vec<NeighbourScore>> {
        check::rows(rows.len(), self.dim())?;
        let (rows, ranks) = (bounded(rows), self.rank_weights());
        let found = self.index.nearest(&rows, ranks.len() + 1, |_, _| true);
        let pairs = rows.chunks_exact(self.dim()).zip(found);
        let score =
            |(row, found): (_, Vec<_>)| self.judge(row, &Neighbourhood::new(&found, &ranks));
        Ok(pairs.map(score).collect())
    }

    fn judge(&self, row: &[f32], around: &Neighbourhood) -> NeighbourScore {
        let parts = &self.parts;
        let mut expected = vec![0.0; row.len()];
        let residual = around.residual(row, &parts.rows, &self.residuals, &mut expected);
        let blocks = self.residuals.iter();
        let squares = blocks.map(|block| block.squared_length(&residual)).sum();
        let measures = around.measures(row, &parts.radii, squares);
        let [distance, isolation, residual] = [0, 1, 2].map(|at| parts.weights[at] * measures[at]);

        let odds = (excess(row, &parts.tails) / parts.usual_excess).powi(2);
        let costs = row.iter().zip(&parts.missing_costs);
        let costs = costs.filter_map(|(value, &cost)| value.is_nan().then_some(cost));
        NeighbourScore {
            distance,
            isolation,
            residual,
            tail: (odds / (1.0 + odds) - (distance + isolation + residual)).max(0.0),
            missing: costs.fold(0.0, f64::max),
            expected,
        }
    }
}

fn bounded(rows: &[f32]) -> Vec<f32> {
    Vec::from_iter(rows.iter().map(|value| value.clamp(-MAX_VALUE, MAX_VALUE)))
}

/// One more is searched for, and a row of the fit cannot be its own.
fn neighbour_count(rows: usize) -> usize {
    NEIGHBOURS.min((rows - 1) / 2).max(1)
}

fn rank_weights(count: usize) -> Vec<f64> {
    let weights = (1..=count).map(|rank| 1.0 / (rank as f64 * (rank as f64).sqrt()));
    let total: f64 = weights.clone().sum();
    weights.map(|weight| weight / total).collect()
}

/// The sum of squares of the parts of the values that are in their `tails`. A missing one has none.
fn excess(row: &[f32], tails: &[f64]) -> f64 {
    let beyond = |(&value, tail): (&f32, &f64)| (f64::from(value).abs() - tail).max(0.0).powi(2);
    row.iter().zip(tails).map(beyond).sum()
}

/// A row's neighbours.
struct Neighbourhood {
    /// Their indices, with weights that add up to 1.
    neighbours: Vec<(usize, f64)>,
    distance: f64,
}

impl Neighbourhood {
    /// A neighbour weighs as much as it is nearer than the last that was `found`, so the mean does not
    /// jump when one takes another's place.
    fn new(found: &[Neighbour], ranks: &[f64]) -> Self {
        let edge = found.last().map_or(0.0, |last| last.1) + NeighbourModel::LEAST_WEIGHT;
        let found = &found[..ranks.len()];
        let total: f64 = found.iter().map(|neighbour| edge - neighbour.1).sum();
        let weighted = |&(index, distance): &Neighbour| (index, (edge - distance) / total);
        Self {
            neighbours: found.iter().map(weighted).collect(),
            distance: found.iter().zip(ranks).map(|(it, rank)| it.1 * rank).sum(),
        }
    }

    /// The `row` less the neighbours' mean, with each missing value imputed by the `density`, or else zero.
    fn residual(
        &self,
        row: &[f32],
        rows: &[f32],
        density: &[Gaussian],
        expected: &mut [f32],
    ) -> Vec<f64> {
        // Differences come first, so that a row among its copies has no residual at all.
        let known = |value: f32| if value.is_nan() { 0.0 } else { value.into() };
        let mut gaps = vec![0.0f64; row.len()];
        for &(index, weight) in &self.neighbours {
            let others = &rows[index * row.len()..];
            for ((gap, &value), &other) in gaps.iter_mut().zip(row).zip(others) {
                *gap += weight * (known(value) - f64::from(other));
            }
        }
        let missing = if density.is_empty() { 0.0 } else { f64::NAN };
        let own = |(&gap, value): (&f64, &f32)| if value.is_nan() { missing } else { gap };
        let mut residual = Vec::from_iter(gaps.iter().zip(row).map(own));
        (density.iter()).for_each(|block| block.complete(&mut residual));
        for (at, expected) in expected.iter_mut().enumerate() {
            *expected = match row[at].is_nan() {
                true => residual[at] - gaps[at],
                false => f64::from(row[at]) - gaps[at],
            } as f32;
        }
        residual
    }

    /// The distance, the isolation, and the residual's length for each value that the `row` has.
    fn measures(&self, row: &[f32], radii: &[f32], squared_length: f64) -> [f64; 3] {
        let neighbours = self.neighbours.iter();
        let radius: f64 = neighbours.map(|it| it.1 * f64::from(radii[it.0])).sum();
        let present = row.iter().filter(|value| !value.is_nan()).count().max(1);
        let residual = (squared_length / present as f64).sqrt();
        [self.distance, self.distance / radius, residual]
    }
}
