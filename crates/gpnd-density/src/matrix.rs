//! Small dense linear algebra. Square matrices are flat and row-major.

pub(crate) const LANES: usize = 4;

/// The dot product of equally long slices, in separate sums so that it vectorises.
#[inline(always)]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..LANES {
            sums[lane] += left[lane] * right[lane];
        }
    }
    let rest: f64 = left_rest.iter().zip(right_rest).map(|(a, b)| a * b).sum();
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest
}

/// The inverse Cholesky factor of `covariance + ridge * I`. Reads only the lower triangle.
pub fn whitening(covariance: &[f64], dim: usize, ridge: f64) -> Vec<f64> {
    let mut inverse = vec![0.0; dim * dim];
    let mut factor_row = vec![0.0; dim];
    for (axis, row) in covariance.chunks_exact(dim).enumerate() {
        let (done, rest) = inverse.split_at_mut(axis * dim);
        for (entry, earlier) in factor_row.iter_mut().zip(done.chunks_exact(dim)) {
            *entry = dot(&earlier[..axis], &row[..axis]);
        }
        // Only rounding can make the unexplained variance negative.
        let unexplained = (row[axis] - dot(&factor_row[..axis], &factor_row[..axis])).max(0.0);
        let reciprocal = (unexplained + ridge).sqrt().recip();
        rest[axis] = reciprocal;
        for (entry, earlier) in factor_row.iter().zip(done.chunks_exact(dim)) {
            add_scaled(&mut rest[..axis], -entry * reciprocal, earlier);
        }
    }
    inverse
}

/// Gives each NaN of `values` its mean given the others, under a Gaussian of mean zero with this `precision`.
pub fn complete(precision: &[f64], values: &mut [f64]) {
    let dim = values.len();
    let missing: Vec<usize> = (0..dim).filter(|&axis| values[axis].is_nan()).collect();
    if missing.is_empty() {
        return;
    }
    missing.iter().for_each(|&axis| values[axis] = 0.0);
    let rows = missing.iter().map(|&axis| &precision[axis * dim..][..dim]);
    let mut means: Vec<f64> = rows.clone().map(|row| -dot(row, values)).collect();
    let mut system = Vec::with_capacity(missing.len().pow(2));
    rows.for_each(|row| system.extend(missing.iter().map(|&axis| row[axis])));
    solve(&mut system, 1e-12, &mut means);
    missing
        .into_iter()
        .zip(means)
        .for_each(|(axis, mean)| values[axis] = mean);
}

/// Replaces `values` by `(matrix + ridge * I)⁻¹ values`, and the lower triangle of the symmetric `matrix` by its Cholesky factor.
pub fn solve(matrix: &mut [f64], ridge: f64, values: &mut [f64]) {
    let dim = values.len();
    for axis in 0..dim {
        let (done, rest) = matrix.split_at_mut(axis * dim);
        let row = &mut rest[..=axis];
        for (other, earlier) in done.chunks_exact(dim).enumerate() {
            row[other] = (row[other] - dot(&row[..other], &earlier[..other])) / earlier[other];
        }
        // Only rounding can make the unexplained variance negative.
        row[axis] = ((row[axis] - dot(&row[..axis], &row[..axis])).max(0.0) + ridge).sqrt();
        values[axis] = (values[axis] - dot(&row[..axis], &values[..axis])) / row[axis];
    }
    for (axis, row) in matrix.chunks_exact(dim.max(1)).enumerate().rev() {
        values[axis] /= row[axis];
        let (earlier, own) = values.split_at_mut(axis);
        add_scaled(earlier, -own[0], row);
    }
}

#[inline(always)]
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}
