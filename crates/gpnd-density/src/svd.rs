//! The singular value decomposition: faer's, or LAPACK's under the `lapack` feature.

// A feature cannot remove a dependency, and a test compares the two.
#[cfg(feature = "lapack")]
use faer as _;

use crate::{Error, Result, check};

/// A thin decomposition `A = sum_k values[k] * left_k * right_k^T`.
#[derive(Debug, Clone, PartialEq)]
pub struct Svd {
    /// The `min(rows, columns)` singular values, largest first.
    pub values: Vec<f64>,
    /// Their left vectors, of `rows` values each, one after another.
    pub left: Vec<f64>,
    /// Their right vectors, of `columns` values each, one after another.
    pub right: Vec<f64>,
}

impl Svd {
    /// Decomposes a row-major `matrix` whose rows have `columns` values, on this thread.
    ///
    /// # Errors
    /// The matrix is empty, does not divide into rows, or is not finite.
    pub fn of(matrix: &[f64], columns: usize) -> Result<Self> {
        let rows = check::rows(matrix.len(), columns)?;
        check::at_least("rows", rows, 1)?;
        check::finite("the matrix", matrix)?;
        #[cfg(not(feature = "lapack"))]
        let svd = by_faer(matrix, rows, columns);
        #[cfg(feature = "lapack")]
        let svd = by_lapack(matrix, rows, columns);
        svd.ok_or(Error::NoConvergence)
    }
}

#[cfg(any(test, not(feature = "lapack")))]
fn by_faer(matrix: &[f64], rows: usize, columns: usize) -> Option<Svd> {
    let matrix = faer::MatRef::from_row_major_slice(matrix, rows, columns);
    let svd = matrix.thin_svd().ok()?;
    let vectors =
        |all: faer::MatRef<f64>| all.col_iter().flat_map(|one| one.iter()).copied().collect();
    Some(Svd {
        values: svd.S().column_vector().iter().copied().collect(),
        left: vectors(svd.U()),
        right: vectors(svd.V()),
    })
}

#[cfg(feature = "lapack")]
fn by_lapack(matrix: &[f64], rows: usize, columns: usize) -> Option<Svd> {
    use ndarray_linalg::{JobSvd, SVDDC};
    let matrix = ndarray::ArrayView2::from_shape((rows, columns), matrix).ok()?;
    let (left, values, right) = matrix.svddc(JobSvd::Some).ok()?;
    Some(Svd {
        values: values.to_vec(),
        left: left?.t().iter().copied().collect(),
        right: right?.iter().copied().collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tall, wide, single-row, rank-one and zero matrices, each with its number of columns.
    fn matrices() -> Vec<(Vec<f64>, usize)> {
        let waves = |len: usize| (0..len).map(|i| ((i * i) as f64).sin()).collect();
        let rank_one = (0..24)
            .map(|i| f64::from((i / 4 + 1) * (i % 4 + 2)))
            .collect();
        vec![
            (waves(60), 4),
            (waves(60), 20),
            (waves(7), 7),
            (waves(1089), 33),
            (rank_one, 4),
            (vec![0.0; 6], 3),
        ]
    }

    #[test]
    fn the_factors_rebuild_the_matrix() {
        for (matrix, columns) in matrices() {
            let (svd, rows) = (Svd::of(&matrix, columns).unwrap(), matrix.len() / columns);
            assert!(svd.values.is_sorted_by(|a, b| a >= b));
            for (at, expected) in matrix.iter().enumerate() {
                let terms = svd.values.iter().enumerate().map(|(k, value)| {
                    value
                        * svd.left[k * rows + at / columns]
                        * svd.right[k * columns + at % columns]
                });
                assert!((terms.sum::<f64>() - expected).abs() < 1e-12);
            }
        }
        assert!(Svd::of(&[1.0, f64::NAN], 2).is_err() && Svd::of(&[1.0; 3], 2).is_err());
    }

    #[cfg(feature = "lapack")]
    #[test]
    fn faer_and_lapack_agree() {
        for (matrix, columns) in matrices() {
            let [a, b] = [by_faer, by_lapack]
                .map(|svd| svd(&matrix, matrix.len() / columns, columns).unwrap());
            assert_eq!((a.left.len(), a.right.len()), (b.left.len(), b.right.len()));
            let directions = a.right.chunks(columns).zip(b.right.chunks(columns));
            for ((a, b), (u, v)) in a.values.iter().zip(&b.values).zip(directions) {
                assert!((a - b).abs() < 1e-12);
                let cosine: f64 = u.iter().zip(v).map(|(u, v)| u * v).sum();
                assert!(*a < 1e-9 || (cosine.abs() - 1.0).abs() < 1e-9);
            }
        }
    }
}
