//! A manifold's tangent space at one point, from its Jacobian.

use crate::matrix::{add_scaled, dot};
use crate::{Result, Svd, check};

/// The singular values of a Jacobian, and the space that it spans.
///
/// A Jacobian is given as `n` vectors of the sample space: the columns of a decoder's, or the rows
/// of an encoder's. Along the manifold, the log density is `log p(z) - log_volume` for a decoder
/// and `log p(z) + log_volume` for an encoder, whose singular values are the reciprocals.
///
/// ```
/// use gpnd_density::Tangent;
///
/// // A plane in space, stretched by 2 and by 3.
/// let jacobian = [2.0, 0.0, 0.0, /**/ 0.0, 3.0, 0.0];
/// let tangent = Tangent::of(&jacobian, 3)?;
/// assert!((tangent.log_volume() - 6f64.ln()).abs() < 1e-12);
/// let off = tangent.orthogonal_part(&jacobian, &[1.0, 1.0, 5.0])?;
/// assert!(off[0].abs() < 1e-12 && off[2] == 5.0);
/// # Ok::<(), gpnd_density::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Tangent {
    singular_values: Vec<f64>,
    /// For each singular value, its unit vector in the latent space.
    directions: Vec<f64>,
}

impl Tangent {
    /// A singular value below this share of the largest is `f32` rounding, and counts as zero.
    pub const RANK_TOLERANCE: f64 = 1e-5;

    /// Decomposes a Jacobian whose vectors have `size` values each.
    ///
    /// # Errors
    /// It is empty, does not divide into vectors, or is not finite.
    pub fn of(jacobian: &[f64], size: usize) -> Result<Self> {
        check::rows(jacobian.len(), size)?;
        Self::from_gram(&gram(jacobian, size))
    }

    /// The same from the products of every pair of the Jacobian's vectors, row-major. The
    /// decomposition is then only `n` x `n`, however large a sample is.
    ///
    /// # Errors
    /// `gram` is empty, not square or not finite.
    pub fn from_gram(gram: &[f64]) -> Result<Self> {
        let dim = gram.len().isqrt();
        check::length("the Gram matrix", gram.len(), dim * dim)?;
        let svd = Svd::of(gram, dim)?;
        Ok(Self {
            singular_values: svd.values.iter().map(|value| value.sqrt()).collect(),
            directions: svd.right,
        })
    }

    /// The Jacobian's singular values, largest first.
    pub fn singular_values(&self) -> &[f64] {
        &self.singular_values
    }

    /// The tangent space's dimension.
    pub fn rank(&self) -> usize {
        self.singular_values
            .partition_point(|&value| value > self.floor())
    }

    /// `log det S`. A singular value that counts as zero is raised to the tolerance, so that this
    /// is finite at any rank.
    pub fn log_volume(&self) -> f64 {
        self.singular_values
            .iter()
            .map(|value| value.max(self.floor()).ln())
            .sum()
    }

    /// The squared length of a vector's part in the tangent space, given its `products` with each
    /// of the Jacobian's vectors.
    ///
    /// # Errors
    /// There is not one product for each vector.
    pub fn squared_length_along(&self, products: &[f64]) -> Result<f64> {
        check::length("the products", products.len(), self.singular_values.len())?;
        Ok(self
            .axes()
            .map(|(value, direction)| (dot(direction, products) / value).powi(2))
            .sum())
    }

    /// An orthonormal basis of the tangent space: [`Self::rank`] vectors, one after another.
    /// `jacobian` is the one that was decomposed.
    ///
    /// # Errors
    /// It has another number of vectors.
    pub fn basis(&self, jacobian: &[f64]) -> Result<Vec<f64>> {
        let size = check::rows(jacobian.len(), self.singular_values.len())?;
        check::at_least("dimensions", size, 1)?;
        let mut basis = vec![0.0; self.rank() * size];
        for (unit, (value, direction)) in basis.chunks_mut(size).zip(self.axes()) {
            for (share, vector) in direction.iter().zip(jacobian.chunks(size)) {
                add_scaled(unit, share / value, vector);
            }
        }
        Ok(basis)
    }

    /// What is left of `residual` without its part in the tangent space.
    ///
    /// # Errors
    /// `jacobian` is not of this dimension and the residual's size.
    pub fn orthogonal_part(&self, jacobian: &[f64], residual: &[f64]) -> Result<Vec<f64>> {
        check::length(
            "the Jacobian",
            jacobian.len(),
            residual.len() * self.singular_values.len(),
        )?;
        let mut rest = residual.to_vec();
        for unit in self.basis(jacobian)?.chunks(residual.len()) {
            add_scaled(&mut rest, -dot(unit, residual), unit);
        }
        Ok(rest)
    }

    fn floor(&self) -> f64 {
        (Self::RANK_TOLERANCE * self.singular_values[0]).max(1e-30)
    }

    fn axes(&self) -> impl Iterator<Item = (f64, &[f64])> {
        let directions = self.directions.chunks(self.singular_values.len());
        self.singular_values
            .iter()
            .copied()
            .zip(directions)
            .take(self.rank())
    }
}

/// The product of every pair of `vectors`, which have `size` values each, as a row-major matrix.
///
/// # Panics
/// If `size` is zero.
#[inline(always)]
pub fn gram(vectors: &[f64], size: usize) -> Vec<f64> {
    let count = vectors.len() / size;
    let mut products = vec![0.0; count * count];
    for (i, a) in vectors.chunks_exact(size).enumerate() {
        for (j, b) in vectors.chunks_exact(size).enumerate().take(i + 1) {
            products[i * count + j] = dot(a, b);
            products[j * count + i] = products[i * count + j];
        }
    }
    products
}
