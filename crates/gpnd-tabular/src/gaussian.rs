//! The Gaussian density of residuals, of which some inputs may be missing.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Context, one_hot, vectorised};
use gpnd_density::matrix::{self, add_scaled, dot, whitening};
use gpnd_density::{Result, check};

/// Inputs further apart count as independent, which keeps the cost linear in a row's length.
const WIDEST_BLOCK: usize = 256;
/// Added to each variance, as a share of their mean. It decides how exact a relation can be.
const RIDGE: f64 = 1e-4;
/// More is added as a block's width nears the number of rows.
const SHRINKAGE: f64 = 0.3;
const LEAST_VARIANCE: f64 = 1e-6;

/// Rows of a covariance that one thread sums, and that stay in its cache.
const BAND: usize = 16;

/// Steps of conjugate gradients in one round of imputation. They are exact for as many missing values.
const STEPS: usize = 8;

pub(crate) fn widest_block() -> usize {
    WIDEST_BLOCK
}

/// The width of blocks for so many `rows` of `dim` inputs. In long rows it is what the rows can show, which also
/// keeps the model about as large as they are.
pub(crate) fn block_width(rows: usize, dim: usize) -> usize {
    if dim > WIDEST_BLOCK {
        (rows / 4).clamp(1, WIDEST_BLOCK)
    } else {
        WIDEST_BLOCK
    }
}

/// Runs of about equally many inputs.
fn blocks(dim: usize, widest: usize) -> impl Iterator<Item = Range<usize>> {
    let width = dim.div_ceil(dim.div_ceil(widest));
    (0..dim)
        .step_by(width)
        .map(move |start| start..dim.min(start + width))
}

/// The density of one block.
#[derive(Clone, Debug)]
pub(crate) struct Gaussian {
    pub span: Range<usize>,
    /// The inverse Cholesky factor of the covariance.
    pub whitening: Vec<f64>,
    precision: Vec<f64>,
}

impl Gaussian {
    fn new(span: Range<usize>, whitening: Vec<f64>) -> Self {
        let width = span.len();
        let mut precision = vec![0.0; width * width];
        for (axis, row) in whitening.chunks_exact(width).enumerate() {
            // The matrix is triangular.
            for (target, &factor) in precision.chunks_exact_mut(width).zip(&row[..=axis]) {
                add_scaled(target, factor, &row[..=axis]);
            }
        }
        Self {
            span,
            whitening,
            precision,
        }
    }

    /// From the blocks' matrices, end to end.
    pub fn from_whitening(mut values: &[f64], dim: usize, widest: usize) -> Result<Vec<Self>> {
        let total = blocks(dim, widest).map(|span| span.len().pow(2)).sum();
        check::length("the whitening", values.len(), total)?;
        check::all_within("the whitening", values, -1e12..=1e12)?;
        let block = |span: Range<usize>| {
            let own;
            (own, values) = values.split_at(span.len().pow(2));
            Self::new(span, own.to_vec())
        };
        Ok(blocks(dim, widest).map(block).collect())
    }

    /// `unknown` is the variance of each input that the `residuals` lack, since they were imputed.
    pub fn fit(
        residuals: &[Vec<f64>],
        unknown: &[f64],
        context: &Context,
        widest: usize,
    ) -> Vec<Self> {
        let (count, dim) = (residuals.len() as f64, unknown.len());
        let block = |span: Range<usize>| {
            let width = span.len();
            let mut covariance = vec![0.0; width * width];
            let add_rows = |(band, rows): (usize, &mut [f64])| {
                vectorised(
                    #[inline(always)]
                    || {
                        for residual in residuals {
                            let residual = &residual[span.clone()];
                            for (axis, row) in (band * BAND..).zip(rows.chunks_exact_mut(width)) {
                                add_scaled(&mut row[..=axis], residual[axis] / count, residual);
                            }
                        }
                    },
                );
            };
            covariance
                .par_chunks_mut(BAND * width)
                .enumerate()
                .for_each(add_rows);
            let mut mean = 0.0;
            for (axis, unknown) in unknown[span.clone()].iter().enumerate() {
                covariance[axis * width + axis] += unknown;
                mean += covariance[axis * width + axis] / width as f64;
            }
            let share = RIDGE
                + SHRINKAGE * (dim.div_ceil(dim.div_ceil(WIDEST_BLOCK)) as f64 / count).powi(2);
            let ridge = share * mean.max(LEAST_VARIANCE);
            one_hot::widen(&mut covariance, span.clone(), ridge, context);
            Self::new(span, whitening(&covariance, width, ridge))
        };
        let spans = Vec::from_iter(blocks(dim, widest));
        spans.into_par_iter().map(block).collect()
    }

    fn precision_row(&self, axis: usize) -> &[f64] {
        &self.precision[axis * self.span.len()..][..self.span.len()]
    }

    /// Gives each NaN of this block its likeliest value, given the others. The whole then has the
    /// Mahalanobis length that those others have alone.
    pub fn complete(&self, residual: &mut [f64]) {
        matrix::complete(&self.precision, &mut residual[self.span.clone()]);
    }

    /// Moves the values of this block of a `residual` that the `row` lacks toward those that [`Self::complete`] gives.
    pub fn refine(&self, residual: &mut [f64], row: &[f32]) {
        let (residual, row) = (&mut residual[self.span.clone()], &row[self.span.clone()]);
        let missing: Vec<usize> = (0..row.len()).filter(|&axis| row[axis].is_nan()).collect();
        let mut gradient: Vec<f64> = missing
            .iter()
            .map(|&axis| -dot(self.precision_row(axis), residual))
            .collect();
        let mut system = Vec::with_capacity(missing.len().pow(2));
        for line in missing.iter().map(|&axis| self.precision_row(axis)) {
            system.extend(missing.iter().map(|&other| line[other]));
        }
        let (mut direction, mut bent) = (gradient.clone(), vec![0.0; missing.len()]);
        for _ in 0..STEPS.min(missing.len()) {
            vectorised(
                #[inline(always)]
                || {
                    for (bent, line) in bent.iter_mut().zip(system.chunks_exact(missing.len())) {
                        *bent = dot(line, &direction);
                    }
                },
            );
            let size = dot(&gradient, &gradient);
            let step = size / dot(&direction, &bent);
            if !step.is_normal() {
                break;
            }
            missing
                .iter()
                .zip(&direction)
                .for_each(|(&axis, along)| residual[axis] += step * along);
            add_scaled(&mut gradient, -step, &bent);
            let kept = dot(&gradient, &gradient) / size;
            direction
                .iter_mut()
                .zip(&gradient)
                .for_each(|(along, slope)| *along = slope + kept * *along);
        }
    }

    /// The standard deviation of an `input` under a `density`, given all the others.
    pub fn deviation(density: &[Self], input: usize) -> f64 {
        let block = density.iter().find(|block| block.span.contains(&input));
        block
            .and_then(|block| block.conditional_variances().nth(input - block.span.start))
            .map_or(f64::NAN, f64::sqrt)
    }

    /// The squared Mahalanobis length of this block of a complete residual.
    pub fn squared_length(&self, residual: &[f64]) -> f64 {
        let residual = &residual[self.span.clone()];
        let rows = self.whitening.chunks_exact(residual.len()).enumerate();
        rows.map(|(axis, row)| dot(&row[..=axis], &residual[..=axis]).powi(2))
            .sum()
    }

    /// How many standard deviations each input of this block is from what the others predict.
    pub fn surprises(&self, residual: &[f64]) -> impl Iterator<Item = f64> {
        let residual = &residual[self.span.clone()];
        (0..residual.len()).map(|axis| {
            let row = self.precision_row(axis);
            dot(row, residual) / row[axis].sqrt()
        })
    }

    /// The variance of each input of this block, given all the others.
    pub fn conditional_variances(&self) -> impl Iterator<Item = f64> {
        (0..self.span.len()).map(|axis| self.precision_row(axis)[axis].recip())
    }
}
