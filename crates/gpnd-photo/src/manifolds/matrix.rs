//! The linear algebra of the manifolds, on this thread. Matrices are flat, with rows of `dim`.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par, Side};

use gpnd_density::{Error, Result};

/// Rows whose products are summed in `f32`, before they are added in `f64`.
const ROW_BLOCK: usize = 1024;

fn view(values: &[f32], dim: usize) -> MatRef<'_, f32> {
    MatRef::from_row_major_slice(values, values.len() / dim, dim)
}

fn multiply(left: MatRef<f32>, right: MatRef<f32>) -> Vec<f32> {
    let mut values = vec![0.0; left.nrows() * right.ncols()];
    let result = MatMut::from_row_major_slice_mut(&mut values, left.nrows(), right.ncols());
    matmul(result, Accum::Replace, left, right, 1.0, Par::Seq);
    values
}

/// The dot product of each of `points` with each of `rows`.
pub(crate) fn products(points: &[f32], rows: &[f32], dim: usize) -> Vec<f32> {
    multiply(view(points, dim), view(rows, dim).transpose())
}

/// The eigenvalues of the mean of `row row^T`, falling and not negative, with their eigenvectors.
/// For centred rows, these are the principal components.
pub(crate) fn principal_axes(rows: &[f32], dim: usize) -> Result<Vec<(f64, Vec<f64>)>> {
    super::check_points(rows, dim, 1)?;
    let count = (rows.len() / dim) as f64;
    let mut moments = vec![0.0; dim * dim];
    for rows in rows.chunks(ROW_BLOCK * dim).map(|rows| view(rows, dim)) {
        for (moment, sum) in moments.iter_mut().zip(multiply(rows.transpose(), rows)) {
            *moment += f64::from(sum) / count;
        }
    }
    let eigen = MatRef::from_row_major_slice(&moments, dim, dim).self_adjoint_eigen(Side::Lower);
    let eigen = eigen.map_err(|_| Error::NoConvergence)?;
    let pair = |index: usize| {
        let axis = eigen.U().col(index).iter().copied().collect();
        (eigen.S()[index].max(0.0), axis)
    };
    Ok((0..dim).rev().map(pair).collect())
}

/// The mean of at least one row.
pub(crate) fn mean(rows: &[f32], dim: usize) -> Vec<f32> {
    let mut sums = vec![0.0; dim];
    for row in rows.chunks_exact(dim) {
        for (sum, &value) in sums.iter_mut().zip(row) {
            *sum += f64::from(value);
        }
    }
    let count = (rows.len() / dim) as f64;
    sums.into_iter().map(|sum| (sum / count) as f32).collect()
}

/// Each row less the `centre`.
pub(crate) fn centred(rows: &[f32], centre: &[f32]) -> Vec<f32> {
    let mut result = Vec::with_capacity(rows.len());
    for row in rows.chunks_exact(centre.len()) {
        result.extend(row.iter().zip(centre).map(|(value, centre)| value - centre));
    }
    result
}

/// In separate sums, so that it vectorises.
pub(crate) fn squared_norm(values: &[f32]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for chunk in chunks {
        for (sum, &value) in sums.iter_mut().zip(chunk) {
            *sum += f64::from(value).powi(2);
        }
    }
    let rest = rest.iter().map(|&value| f64::from(value).powi(2));
    sums.into_iter().chain(rest).sum()
}

/// The first smallest value, after its index. If none is finite, that is infinity.
pub(super) fn smallest(values: impl Iterator<Item = f64>) -> (usize, f64) {
    let closer = |best: (_, f64), next: (_, f64)| {
        if next.1.is_finite() && next.1 < best.1 {
            next
        } else {
            best
        }
    };
    values.enumerate().fold((0, f64::INFINITY), closer)
}

pub(crate) fn mean_square(values: &[f32]) -> f64 {
    squared_norm(values) / values.len() as f64
}
