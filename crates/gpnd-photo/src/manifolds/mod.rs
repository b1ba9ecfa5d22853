//! The distance to the nearest of several linear manifolds.

mod clusters;
mod fit;
mod matrix;

use serde::{Deserialize, Serialize};

pub use fit::ManifoldOptions;
use gpnd_density::{Error, Result, check};
pub(crate) use matrix::{centred, mean, mean_square};
use matrix::{products, squared_norm};

/// Points that are measured at a time, which bounds the memory used.
const POINT_BLOCK: usize = 512;
/// With [`LinearManifolds::MAX_VALUE`], this keeps every sum of squares finite.
const MAX_PARAMETER: f64 = 1e15;

/// The arrays of [`LinearManifolds`], for a file to store. Matrices are row-major, and each row has
/// the dimension's length.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ManifoldArrays {
    /// Subtracted from a point first. One row.
    pub origin: Vec<f32>,
    /// Applied next: a square matrix, or empty for none. The other arrays are in its output space.
    pub whitening: Vec<f32>,
    /// A row for each manifold.
    pub centres: Vec<f32>,
    /// Equally many rows for each manifold: orthogonal, and each shorter than 1.
    pub directions: Vec<f32>,
}

impl ManifoldArrays {
    /// The arrays with their fields' names.
    pub fn named(&self) -> [(&'static str, &[f32]); 4] {
        [
            ("origin", &self.origin),
            ("whitening", &self.whitening),
            ("centres", &self.centres),
            ("directions", &self.directions),
        ]
    }

    /// The reverse of [`Self::named`].
    ///
    /// # Errors
    /// The first that `array` returns.
    pub fn from_named<E>(
        mut array: impl FnMut(&'static str) -> Result<Vec<f32>, E>,
    ) -> Result<Self, E> {
        Ok(Self {
            origin: array("origin")?,
            whitening: array("whitening")?,
            centres: array("centres")?,
            directions: array("directions")?,
        })
    }
}

/// Normal points as a few flat, Gaussian clouds: a mixture of probabilistic PCA models (Tipping and
/// Bishop, 1999) with hard assignments. Its size does not depend on the number of points.
///
/// With `y` a point less a manifold's centre, the squared distance is `|y|^2 - sum_j (v_j . y)^2`
/// over its directions `v_j`. That is the residual off the manifold, plus the Mahalanobis distance
/// of the code on it. The nearest manifold counts.
///
/// ```
/// use gpnd_photo::{LinearManifolds, ManifoldOptions};
/// use rand::{SeedableRng, rngs::ChaCha8Rng};
///
/// let line: Vec<f32> = (0..100u8).flat_map(|i| [f32::from(i); 2]).collect();
/// let options = ManifoldOptions { clusters: 1, rank: 1, ridge: 0.01 };
/// let model = LinearManifolds::fit(&line, 2, &options, &mut ChaCha8Rng::seed_from_u64(0))?;
///
/// let distances = model.distances(&[90.0, 90.0, 40.0, 60.0])?;
/// assert!(distances[0] < 5.0 && distances[1] > 14.0);
/// # Ok::<(), gpnd_density::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ManifoldArrays", into = "ManifoldArrays")]
pub struct LinearManifolds {
    arrays: ManifoldArrays,
    /// `|centre|^2` for each manifold.
    centre_norms: Vec<f64>,
    /// `direction . centre` for each direction.
    centre_codes: Vec<f32>,
}

impl LinearManifolds {
    /// The largest dimension.
    pub const MAX_DIM: usize = 4096;
    /// The largest magnitude of a point's values.
    pub const MAX_VALUE: f32 = 1e12;

    /// Builds the model from stored arrays.
    ///
    /// # Errors
    /// Their lengths do not agree, a value is not finite or is huge, or a direction is too long.
    pub fn new(arrays: ManifoldArrays) -> Result<Self> {
        let dim = arrays.origin.len();
        check::within("the dimension", dim as f64, 1.0..=Self::MAX_DIM as f64)?;
        for (name, values) in arrays.named() {
            check_rows(name, values, dim, MAX_PARAMETER)?;
        }
        check::at_least("centres", arrays.centres.len(), dim)?;
        if !arrays.whitening.is_empty() {
            check::length("whitening", arrays.whitening.len(), dim * dim)?;
        }
        let rank = arrays.directions.len() / arrays.centres.len();
        check::length(
            "directions",
            arrays.directions.len(),
            rank * arrays.centres.len(),
        )?;

        let mut centre_codes = Vec::new();
        for (index, direction) in arrays.directions.chunks_exact(dim).enumerate() {
            check::within(
                "a direction's squared length",
                squared_norm(direction),
                0.0..=1.001,
            )?;
            let centre = arrays.centres[index / rank * dim..].iter();
            let terms = direction
                .iter()
                .zip(centre)
                .map(|(&a, &b)| f64::from(a) * f64::from(b));
            centre_codes.push(terms.sum::<f64>() as f32);
        }
        Ok(Self {
            centre_norms: arrays.centres.chunks_exact(dim).map(squared_norm).collect(),
            centre_codes,
            arrays,
        })
    }

    /// The same manifolds, and one more that is just `point`. No point's distance rises.
    ///
    /// # Errors
    /// As [`Self::new`], which needs a `point` of [`Self::dim`] values.
    pub fn with_point(&self, point: &[f32]) -> Result<Self> {
        check::length("the point", point.len(), self.dim())?;
        let mut arrays = self.arrays.clone();
        let directions = arrays.directions.len() / self.count() * (self.count() + 1);
        arrays.directions.resize(directions, 0.0);
        arrays.centres.extend(self.whitened(point));
        Self::new(arrays)
    }

    fn whitened(&self, points: &[f32]) -> Vec<f32> {
        let points = centred(points, &self.arrays.origin);
        match self.arrays.whitening.is_empty() {
            true => points,
            false => products(&points, &self.arrays.whitening, self.dim()),
        }
    }

    /// What [`Self::new`] takes.
    pub fn arrays(&self) -> &ManifoldArrays {
        &self.arrays
    }

    /// The length of a point.
    pub fn dim(&self) -> usize {
        self.arrays.origin.len()
    }

    /// The number of manifolds.
    pub fn count(&self) -> usize {
        self.centre_norms.len()
    }

    /// The distance of each of the row-major `points`, computed on this thread. The last bits may
    /// depend on how many points are given together.
    ///
    /// # Errors
    /// The points do not divide into rows, or a value is NaN or beyond [`Self::MAX_VALUE`].
    pub fn distances(&self, points: &[f32]) -> Result<Vec<f32>> {
        Ok(self
            .nearest(points)?
            .into_iter()
            .map(|(_, distance)| distance)
            .collect())
    }

    /// As [`Self::distances`], each after the index of the nearest manifold.
    ///
    /// # Errors
    /// As [`Self::distances`].
    pub fn nearest(&self, points: &[f32]) -> Result<Vec<(usize, f32)>> {
        let (dim, count) = (self.dim(), self.count());
        check_rows("the points", points, dim, Self::MAX_VALUE.into())?;
        let rank = self.centre_codes.len() / count;
        let mut nearest = Vec::with_capacity(points.len() / dim);
        for points in points.chunks(POINT_BLOCK * dim) {
            let points = self.whitened(points);
            let toward_centres = products(&points, &self.arrays.centres, dim);
            let codes = products(&points, &self.arrays.directions, dim);
            for (index, point) in points.chunks_exact(dim).enumerate() {
                let norm = squared_norm(point);
                let squared = (0..count).map(|manifold| {
                    let at = index * count + manifold;
                    let centre_code = &self.centre_codes[manifold * rank..][..rank];
                    let code = codes[at * rank..].iter().zip(centre_code);
                    let along: f64 = code.map(|(a, b)| f64::from(a - b).powi(2)).sum();
                    norm - 2.0 * f64::from(toward_centres[at]) + self.centre_norms[manifold] - along
                });
                let (manifold, squared) = matrix::smallest(squared);
                nearest.push((
                    manifold,
                    squared.max(0.0).sqrt().min(f32::MAX.into()) as f32,
                ));
            }
        }
        Ok(nearest)
    }
}

impl TryFrom<ManifoldArrays> for LinearManifolds {
    type Error = Error;

    fn try_from(arrays: ManifoldArrays) -> Result<Self> {
        Self::new(arrays)
    }
}

impl From<LinearManifolds> for ManifoldArrays {
    fn from(manifolds: LinearManifolds) -> Self {
        manifolds.arrays
    }
}

/// The eigenvalues of the mean of `row row^T` over the `rows` of length `dim`, falling, each with its
/// eigenvector. For centred rows, these are the principal components.
///
/// # Errors
/// There is no row or a part of one, or `dim` or a value is beyond the limits of [`LinearManifolds`].
pub(crate) fn principal_axes(rows: &[f32], dim: usize) -> Result<Vec<(f64, Vec<f64>)>> {
    check_points(rows, dim, 1)?;
    matrix::principal_axes(rows, dim)
}

/// Checks that `points` are at least the `fewest` rows of `dim`, within [`LinearManifolds`]' limits.
fn check_points(points: &[f32], dim: usize, fewest: usize) -> Result<()> {
    check::within(
        "the dimension",
        dim as f64,
        1.0..=LinearManifolds::MAX_DIM as f64,
    )?;
    check_rows("the points", points, dim, LinearManifolds::MAX_VALUE.into())?;
    check::at_least("points", points.len() / dim, fewest)
}

/// Checks that `values` are whole rows of `dim > 0`, and no larger than `limit`.
pub(crate) fn check_rows(name: &'static str, values: &[f32], dim: usize, limit: f64) -> Result<()> {
    if !values.len().is_multiple_of(dim) {
        return Err(Error::Ragged {
            len: values.len(),
            dim,
        });
    }
    // A pass with no early exit vectorises.
    if values
        .iter()
        .fold(true, |all, value| all & (value.abs() <= limit as f32))
    {
        return Ok(());
    }
    check::finite(name, values)?;
    let mut values = values.iter();
    values.try_for_each(|&value| check::within(name, value.into(), -limit..=limit))
}
