//! Fits a manifold to each cluster or class.

use rand::Rng;

use super::clusters::{k_means, members};
use super::matrix::{centred, mean, mean_square, principal_axes};
use super::{LinearManifolds, ManifoldArrays, check_points};
use crate::whitening::LEAST_VARIANCE;
use gpnd_density::{Result, check};

/// The shape of [`LinearManifolds`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ManifoldOptions {
    /// Manifolds to divide unlabelled points among, from 1 to 1,024. Empty ones are dropped.
    pub clusters: usize,
    /// Directions of each manifold. More than the dimension means all.
    pub rank: usize,
    /// The variance assumed in every direction, on top of a manifold's own, as a multiple of the
    /// mean variance within clusters. From 1e-3 to 1e3.
    pub ridge: f64,
}

impl LinearManifolds {
    /// Divides the row-major `points` by k-means, and fits a manifold to each cluster.
    ///
    /// # Errors
    /// There are fewer than two points, they do not divide into rows of `dim`, a value is NaN or
    /// beyond [`Self::MAX_VALUE`], or `dim` or an option is out of range.
    pub fn fit(
        points: &[f32],
        dim: usize,
        options: &ManifoldOptions,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        validate(points, dim, options)?;
        let clusters = k_means(points, dim, options.clusters, rng);
        Self::fit_classes(points, dim, &clusters, options)
    }

    /// Fits a manifold to each class that has a point, in the order of the classes' numbers.
    ///
    /// # Errors
    /// As [`Self::fit`], and if there is not one class for each point.
    pub fn fit_classes(
        points: &[f32],
        dim: usize,
        classes: &[usize],
        options: &ManifoldOptions,
    ) -> Result<Self> {
        validate(points, dim, options)?;
        check::length("the classes", classes.len(), points.len() / dim)?;
        let origin = mean(points, dim);
        let (mut centres, mut sizes) = (Vec::new(), Vec::new());
        let mut deviations = Vec::with_capacity(points.len());
        for rows in members(points, dim, classes) {
            let centre = mean(&rows, dim);
            deviations.extend(centred(&rows, &centre));
            centres.extend(centred(&centre, &origin));
            sizes.push(rows.len());
        }

        let ridge = options.ridge * mean_square(&deviations).max(LEAST_VARIANCE);
        let (mut directions, mut start) = (Vec::new(), 0);
        for size in sizes {
            let axes = principal_axes(&deviations[start..][..size], dim)?;
            for (variance, axis) in axes.into_iter().take(options.rank) {
                directions.extend(scaled(axis, (variance / (variance + ridge)).sqrt()));
            }
            start += size;
        }
        Self::new(ManifoldArrays {
            origin,

            centres,
            directions,
        })
    }
}

fn validate(points: &[f32], dim: usize, options: &ManifoldOptions) -> Result<()> {
    check::within("clusters", options.clusters as f64, 1.0..=1024.0)?;
    check::within("ridge", options.ridge, 1e-3..=1e3)?;
    check_points(points, dim, 2)
}

fn scaled(axis: Vec<f64>, factor: f64) -> impl Iterator<Item = f32> {
    axis.into_iter().map(move |value| (value * factor) as f32)
}
