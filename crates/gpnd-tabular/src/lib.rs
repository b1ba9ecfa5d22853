//! Novelty detection in tables by k nearest neighbours (kNN): the manifold is a set of normal rows.

mod blame;
mod context;
mod fit;
mod gaussian;
mod logarithm;
mod model;
mod neighbourhood;
mod one_hot;
mod search;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::blame::blame_by_residual;
pub use self::context::Context;
use self::gaussian::Gaussian;
pub use self::logarithm::Logarithm;
use self::logarithm::logged;
pub use self::model::NeighbourLearner;
use self::neighbourhood::{Neighbourhood, Neighbours, present, without_each};
use gpnd_density::{Result, check};

/// Values are cut off here, as preprocessing does.
const MAX_VALUE: f32 = 1e6;

/// Scores a standardised vector against its nearest normal rows. Nothing is trained.
///
/// A weighted mean of those rows is what the vector is expected to be, and the rest is its residual.
/// The [terms](NeighbourScore) of the score measure the distance to the rows, and the residual
/// under the covariance of normal residuals. A mean of rows keeps every linear relation among their
/// inputs, so a breach of one is a residual that never occurs. The mean of their [logarithms](Logarithm)
/// does the same for products and powers.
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
    neighbours: Neighbours,
    residuals: Vec<Gaussian>,
    /// The rows on the logarithmic scales, and the density of the residuals there, if there is one.
    logged_rows: Vec<f32>,
    logged_residuals: Vec<Gaussian>,
    /// Each input's least and greatest normal value.
    ranges: Vec<[f32; 2]>,
}

/// All that a [`NeighbourModel`] has learned. Serialising leaves out the large arrays.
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
    /// The most inputs in a block.
    #[serde(default = "gaussian::widest_block")]
    pub block_width: usize,
    /// The inputs that have a logarithmic scale.
    #[serde(default)]
    pub logarithms: Vec<Logarithm>,
    /// As `whitening`, for the residual on those scales. It may be empty.
    #[serde(skip)]
    pub logged_whitening: Vec<f64>,
    /// The weight of that residual.
    #[serde(default)]
    pub logged_weight: f64,
    /// The inputs that help to predict the others, and are never blamed.
    #[serde(default)]
    pub given: Vec<usize>,
    /// The score's first three terms are divided by the exponential of these times the row, within ±10. It may be empty.
    #[serde(default)]
    pub allowances: Vec<f64>,
    /// The same for the sum of squares beyond the `tails`.
    #[serde(default)]
    pub tail_allowances: Vec<f64>,
}

/// The terms of a score. On the rows of the fit, the first three add up to about 1 or less in 19 of 20.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NeighbourScore {
    /// The distance to the nearest normal rows.
    pub distance: f64,
    /// That distance, relative to those rows' distances to their own neighbours.
    pub isolation: f64,
    /// The Mahalanobis length of the residual, or of that on logarithmic scales if it is greater.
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

    /// The most rows of `dim` values to fit on: 5,000, or as many as fit in 32 MiB, but at least 1,024 up to 256 MiB.
    /// The time to score grows with their number, and the time to fit with its square.
    pub fn capacity(dim: usize) -> usize {
        ((1 << 23) / dim.max(1))
            .clamp(1024, 5000)
            .min((1 << 26) / dim.max(1))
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
        check::within(
            "the block width",
            parts.block_width as f64,
            1.0..=gaussian::widest_block() as f64,
        )?;
        check::within("the logged weight", parts.logged_weight, 0.0..=1e12)?;
        for allowances in [&parts.allowances, &parts.tail_allowances]
            .into_iter()
            .filter(|all| !all.is_empty())
        {
            check::all_within("the allowances", allowances, -1e12..=1e12)?;
            check::length("the allowances", allowances.len(), dim)?;
        }
        let sound = parts
            .logarithms
            .iter()
            .filter(|logarithm| logarithm.is_sound(dim));
        check::length(
            "the sound logarithms",
            sound.count(),
            parts.logarithms.len(),
        )?;
        parts
            .given
            .iter()
            .try_for_each(|&input| check::at_least("inputs", dim, input.saturating_add(1)))?;
        let density = |whitening| Gaussian::from_whitening(whitening, dim, parts.block_width);
        let (logged_rows, logged_residuals) = match &parts.logged_whitening[..] {
            [] => Default::default(),
            whitening => (
                logged(&parts.rows, dim, &parts.logarithms),
                density(whitening)?,
            ),
        };
        let mut ranges = vec![[f32::MAX, f32::MIN]; dim];
        for row in parts.rows.chunks_exact(dim) {
            ranges
                .iter_mut()
                .zip(row)
                .for_each(|([low, high], &value)| {
                    (*low, *high) = (low.min(value), high.max(value))
                });
        }
        Ok(Self {
            residuals: density(&parts.whitening)?,
            neighbours: Neighbours::new(&parts.rows, dim, &parts.logarithms, &parts.given),
            logged_rows,
            logged_residuals,
            ranges,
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

    /// The same for the residual on logarithmic scales, if the model has one.
    pub fn logged_blocks(&self) -> impl Iterator<Item = (Range<usize>, &[f64])> {
        (self.logged_residuals.iter()).map(|block| (block.span.clone(), &block.whitening[..]))
    }

    /// The weight in the distance of each neighbour, nearest first.
    pub fn rank_weights(&self) -> Vec<f64> {
        self.neighbours.ranks.clone()
    }

    /// Scores each of the `rows`, which lie end to end. A score does not depend on the other rows.
    ///
    /// # Errors
    /// If the values do not make whole rows.
    pub fn score(&self, rows: &[f32]) -> Result<Vec<NeighbourScore>> {
        check::rows(rows.len(), self.dim())?;
        let rows = bounded(rows);
        let around = self.neighbours.around(&rows, |_, _| true);
        Ok(self.judge_all(&rows, &self.logged(&rows), &around))
    }

    /// The scores of a `row` without each of these `spans` of its inputs in turn.
    fn score_without(&self, row: &[f32], spans: &[Range<usize>]) -> Vec<NeighbourScore> {
        let row = bounded(row);
        let [rows, logged] = [&row, &self.logged(&row)].map(|row| without_each(row, spans));
        self.judge_all(&rows, &logged, &self.neighbours.around_without(&row, spans))
    }

    /// The `rows` on the scales of the logged residual, if there is one.
    fn logged(&self, rows: &[f32]) -> Vec<f32> {
        let logarithms = self.parts.logarithms.iter();
        logged(
            rows,
            self.dim(),
            logarithms.filter(|_| !self.logged_residuals.is_empty()),
        )
    }

    fn judge_all(
        &self,
        rows: &[f32],
        logged: &[f32],
        around: &[Neighbourhood],
    ) -> Vec<NeighbourScore> {
        let rows = rows
            .chunks_exact(self.dim())
            .zip(logged.chunks_exact(self.dim()));
        rows.zip(around)
            .map(|((row, logged), around)| self.judge(row, logged, around))
            .collect()
    }

    fn judge(&self, row: &[f32], logged_row: &[f32], around: &Neighbourhood) -> NeighbourScore {
        let parts = &self.parts;
        let length = |density: &[Gaussian], residual: &[f64]| {
            (density
                .iter()
                .map(|block| block.squared_length(residual))
                .sum::<f64>()
                / present(row))
            .sqrt()
        };
        let (residual, mut expected) = around.residual(row, &parts.rows, &self.residuals);
        let mut residual = parts.weights[2] * length(&self.residuals, &residual);
        if !self.logged_residuals.is_empty() {
            let (gaps, estimates) =
                around.residual(logged_row, &self.logged_rows, &self.logged_residuals);
            residual = residual.max(parts.logged_weight * length(&self.logged_residuals, &gaps));
            // A missing value is imputed on the scale that is surer of it.
            for logarithm in parts
                .logarithms
                .iter()
                .filter(|logarithm| row[logarithm.input].is_nan())
            {
                let [value, slope] = logarithm.invert(estimates[logarithm.input]);
                let [plain, logged] = [&self.residuals, &self.logged_residuals]
                    .map(|density| Gaussian::deviation(density, logarithm.input));
                if f64::from(slope) * logged < plain {
                    expected[logarithm.input] = value;
                }
            }
        }
        let allowance = context::allowance(&parts.allowances, row);
        let terms = [
            parts.weights[0] * around.distance,
            parts.weights[1] * around.isolation(&parts.radii),
            residual,
        ];
        let [distance, isolation, residual] = terms.map(|term| term / allowance);

        let odds = (excess(row, &parts.tails)
            / context::allowance(&parts.tail_allowances, row)
            / parts.usual_excess)
            .powi(2);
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

/// Runs `work` with the processor's widest vectors, if it and all that it calls are inlined. No result changes.
fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

fn bounded(rows: &[f32]) -> Vec<f32> {
    Vec::from_iter(rows.iter().map(|value| value.clamp(-MAX_VALUE, MAX_VALUE)))
}

/// The sum of squares of the parts of the values that are in their `tails`. A missing one has none.
fn excess(row: &[f32], tails: &[f64]) -> f64 {
    let beyond = |(&value, tail): (&f32, &f64)| (f64::from(value).abs() - tail).max(0.0).powi(2);
    row.iter().zip(tails).map(beyond).sum()
}
