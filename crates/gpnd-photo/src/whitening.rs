//! The linear map under which normal residuals have variance 1 in every direction.

use crate::manifolds::{centred, principal_axes};
use crate::points::BLOCK;
use crate::{Error, Result};
use gpnd_kernels::frozen::Linear;
use rayon::prelude::*;

/// Keeps the map finite where all samples are alike.
pub(crate) const LEAST_VARIANCE: f64 = 1e-12;

/// Subtracts an origin from each point, and then multiplies it by a matrix.
#[derive(Debug)]
pub struct Projection {
    origin: Vec<f32>,
    matrix: Vec<f32>,
    packed: Linear,
}

impl Projection {
    /// `matrix` has a row for each output.
    pub(crate) fn new(origin: Vec<f32>, matrix: Vec<f32>) -> Result<Self> {
        let outputs = Error::check_rows("a projection", &matrix, origin.len())?;
        Ok(Self {
            packed: Linear::new(&matrix, &vec![0.0; outputs])?,
            origin,
            matrix,
        })
    }

    /// What is subtracted.
    pub fn origin(&self) -> &[f32] {
        &self.origin
    }

    /// A row for each output.
    pub fn matrix(&self) -> &[f32] {
        &self.matrix
    }

    /// The length of a result.
    pub fn outputs(&self) -> usize {
        self.matrix.len() / self.origin.len()
    }

    pub(crate) fn apply(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let (dim, outputs) = (self.origin.len(), self.outputs());
        let mut result = vec![0.0; Error::check_rows("the features", rows, dim)? * outputs];
        let blocks = rows.par_chunks(BLOCK * dim);
        (blocks.zip(result.par_chunks_mut(BLOCK * outputs)))
            .try_for_each(|(rows, sums)| self.packed.add_to(&centred(rows, &self.origin), sums))?;
        Ok(result)
    }
}

/// The matrix for `residuals` of length `dim`, with `ridge` added to the variance in each direction.
pub(crate) fn whitening(residuals: &[f32], dim: usize, ridge: f64) -> Result<Vec<f32>> {
    let axes = principal_axes(residuals, dim)?.into_iter();
    let rows = axes.flat_map(|(variance, axis)| {
        let scale = (variance + ridge.max(LEAST_VARIANCE)).sqrt().recip();
        axis.into_iter().map(move |value| (value * scale) as f32)
    });
    Ok(rows.collect())
}
