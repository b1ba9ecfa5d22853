//! The distance to the nearest of several linear manifolds.

mod clusters;
mod fit;
mod matrix;

pub use fit::ManifoldOptions;
use gpnd_density::{Result, check};
use matrix::squared_norm;
pub(crate) use matrix::{centred, mean, mean_square, principal_axes, products};

/// Points that are measured at a time, which bounds the memory used.
pub(crate) const POINT_BLOCK: usize = 512;
/// With [`LinearManifolds::MAX_VALUE`], this keeps every sum of squares finite.
const MAX_PARAMETER: f64 = 1e15;

/// The arrays of [`LinearManifolds`], for a file to store. Matrices are row-major, and each row has
/// the dimension's length.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct ManifoldArrays {
    /// Subtracted from a point first. One row.
    pub origin: Vec<f32>,

    /// A row for each manifold.
    pub centres: Vec<f32>,
    /// Equally many rows for each manifold: orthogonal, and each shorter than 1.
    pub directions: Vec<f32>,
}

impl ManifoldArrays {
    /// The arrays with their fields' names.
    pub fn named(&self) -> [(&'static str, &[f32]); 3] {
        [
            ("origin", &self.origin),
            ("centres", &self.centres),
            ("directions", &self.directions),
        ]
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
#[derive(Debug, Clone, PartialEq)]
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

        let rank = arrays.directions.len() / arrays.centres.len();
        let expected = rank * arrays.centres.len();
        check::length("directions", arrays.directions.len(), expected)?;

        let mut centre_codes = Vec::new();
        for (index, direction) in arrays.directions.chunks_exact(dim).enumerate() {
            let squared = squared_norm(direction);
            check::within("a direction's squared length", squared, 0.0..=1.001)?;
            let pairs = direction.iter().zip(&arrays.centres[index / rank * dim..]);
            let code: f64 = pairs.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
            centre_codes.push(code as f32);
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
        arrays.centres.extend(centred(point, &arrays.origin));
        Self::new(arrays)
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
        let nearest = self.nearest(points)?.into_iter();
        Ok(nearest.map(|(_, distance)| distance).collect())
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
            let points = centred(points, &self.arrays.origin);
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
                let distance = squared.max(0.0).sqrt().min(f32::MAX.into());
                nearest.push((manifold, distance as f32));
            }
        }
        Ok(nearest)
    }
}

/// Checks that `points` are at least the `fewest` rows of `dim`, within [`LinearManifolds`]' limits.
fn check_points(points: &[f32], dim: usize, fewest: usize) -> Result<()> {
    let dims = 1.0..=LinearManifolds::MAX_DIM as f64;
    check::within("the dimension", dim as f64, dims)?;
    check_rows("the points", points, dim, LinearManifolds::MAX_VALUE.into())?;
    check::at_least("points", points.len() / dim, fewest)
}

/// Checks that `values` are whole rows of `dim > 0`, and no larger than `limit`.
fn check_rows(name: &'static str, values: &[f32], dim: usize, limit: f64) -> Result<()> {
    check::rows(values.len(), dim)?;
    // A pass with no early exit vectorises.
    let is_small = |all: bool, value: &f32| all & (value.abs() <= limit as f32);
    if values.iter().fold(true, is_small) {
        return Ok(());
    }
    check::finite(name, values)?;
    let mut values = values.iter();
    values.try_for_each(|&value| check::within(name, value.into(), -limit..=limit))
}
