//! How large one view's residuals are in normal running.

use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef, Side};
use serde::{Deserialize, Serialize};

use super::dynamics::by_rows;
use super::kernels::product;
use super::predictor::Residuals;
use super::view::{Kind, View};
use gpnd_density::quantile;

/// Sizes are measured against this quantile of held-out ones.
const HIGH: f64 = 0.99;
/// That quantile of a Gaussian's magnitude, in standard deviations.
const HIGH_DEVIATIONS: f64 = 2.576;
/// Added to each unit, so that a channel which never departs does not have an infinite size when it does.
const LEAST_UNIT: f64 = 0.005;
/// Held-out lengths fall short of 1 where the gains allow for levels that were not seen, which must not be undone.
const LEAST_LENGTH: f64 = 0.7;
/// Steps count as uneven if their logarithms vary by more than this.
const EVEN: f64 = 0.1;

/// Turns a residual into a size for each judged channel, whose length is 1 at the 99% quantile.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Density {
    /// A row for each channel and a column for each judged one. Shapes have none.
    whitening: Vec<f32>,
    /// Each size grows with this power of the time between rows. There are none if that is even.
    pace_powers: Vec<f32>,
    /// What each whitened residual is multiplied by.
    gains: Vec<f32>,
    /// The median length, which stands for that of a row that cannot be judged.
    pub usual: f32,
    /// The squared length that nearly every normal row has, which says nothing.
    least: f32,
}

impl Density {
    /// From each fold's `held_out` residuals, in a log of so many `rows`: a density for each fold from the
    /// others, and then one from all. `unseen` is the covariance that levels which the log has yet to show will add.
    pub fn fit(
        view: View,
        held_out: &[&Residuals],
        judged: usize,
        rows: usize,
        unseen: &Mat<f64>,
    ) -> Vec<Self> {
        let (width, folds) = (unseen.nrows(), held_out.len());
        let residuals = |fold: usize| {
            held_out[fold]
                .chunks_exact(width + 1)
                .filter(|row| !row[0].is_nan())
        };
        let others = |fold: usize| (0..folds).filter(move |&other| other != fold);
        let mut densities = vec![
            Self {
                whitening: Vec::new(),
                pace_powers: Vec::new(),
                gains: vec![1.0; judged],
                usual: 0.0,
                least: 0.0
            };
            folds + 1
        ];
        let mut unseen_variances: Vec<f64> = (0..judged).map(|at| unseen[(at, at)]).collect();
        if view.kind.is_linear() {
            // More as the independent residuals become few beside the channels.
            // A profile errs in ways that its residuals do not show.
            let least = if matches!(view.kind, Kind::Season | Kind::SeasonChange) {
                0.1
            } else {
                0.01
            };
            let shrinkage = least + 0.5 * (width * view.rows) as f64 / rows as f64;
            let sums: Vec<_> = (0..folds)
                .map(|fold| (products(residuals(fold), width), residuals(fold).count()))
                .collect();
            for (fold, density) in densities.iter_mut().enumerate() {
                let (sum, count) = others(fold)
                    .fold((Mat::zeros(width, width), 0), |(sum, count), other| {
                        (sum + &sums[other].0, count + sums[other].1)
                    });
                let whitening = whitening(
                    (sum / count.max(1) as f64).as_ref(),
                    unseen,
                    judged,
                    shrinkage,
                );
                if fold == folds {
                    let covariance = whitening.transpose() * unseen * &whitening;
                    unseen_variances = (0..judged)
                        .map(|channel| covariance[(channel, channel)].max(0.0))
                        .collect();
                }
                density.whitening = by_rows(whitening.as_ref())
                    .map(|entry| entry as f32)
                    .collect();
            }
        }

        // A whitening flatters the residuals that it was fitted on, so each fold's sizes come from the others'.
        let all_sizes = |densities: &[Self]| -> Vec<Vec<f32>> {
            let of_fold = |fold: usize| {
                let mut sizes = vec![0.0; residuals(fold).count() * judged];
                residuals(fold)
                    .zip(sizes.chunks_exact_mut(judged))
                    .for_each(|(row, sizes)| densities[fold].sizes(row, sizes));
                sizes
            };
            (0..folds).map(of_fold).collect()
        };
        let mut sizes = all_sizes(&densities);
        let paces: Vec<f64> = (0..folds)
            .flat_map(residuals)
            .map(|row| f64::from(row[width]).ln())
            .collect();
        if let Some(powers) = pace_powers(&paces, &sizes, judged) {
            densities
                .iter_mut()
                .for_each(|density| density.pace_powers.clone_from(&powers));
            sizes = all_sizes(&densities);
        }
        for (fold, density) in densities.iter_mut().enumerate() {
            density.scale(
                others(fold).flat_map(|other| sizes[other].chunks_exact(judged)),
                &unseen_variances,
            );
        }
        densities
    }

    /// Sets the gains from some normal rows' `sizes`.
    fn scale<'a>(
        &mut self,
        sizes: impl Iterator<Item = &'a [f32]> + Clone,
        unseen_variances: &[f64],
    ) {
        for (channel, (gain, variance)) in self.gains.iter_mut().zip(unseen_variances).enumerate() {
            let seen = quantile(
                sizes.clone().map(|sizes| f64::from(sizes[channel].abs())),
                HIGH,
            )
            .max(0.0);
            *gain = (1.0 / (seen.hypot(HIGH_DEVIATIONS * variance.sqrt()) + LEAST_UNIT)) as f32;
        }
        let length = |sizes: &[f32]| {
            norm(
                sizes
                    .iter()
                    .zip(&self.gains)
                    .map(|(size, gain)| size * gain),
            )
        };
        let lengths: Vec<f64> = sizes.map(|sizes| length(sizes).into()).collect();
        let unit = quantile(lengths.iter().copied(), HIGH).max(LEAST_LENGTH) as f32;
        let least = quantile(lengths.iter().copied(), 0.05).max(0.0) as f32;
        let unit = (unit * unit - least * least).max(0.1 * unit * unit).sqrt();
        self.gains.iter_mut().for_each(|gain| *gain /= unit);
        self.least = (least / unit).powi(2);
        self.usual = self.length(&[quantile(lengths, 0.5).max(0.0) as f32 / unit]);
    }

    /// The length of a row's `sizes`, beyond what nearly every normal row has. With many channels that is
    /// most of it, and would hide a fault in one.
    pub fn length(&self, sizes: &[f32]) -> f32 {
        (norm(sizes.iter().copied()).powi(2) - self.least)
            .max(0.0)
            .sqrt()
    }

    pub fn is_sound(&self, width: usize, judged: usize, kind: Kind) -> bool {
        self.whitening.len() == usize::from(kind.is_linear()) * width * judged
            && [0, judged].contains(&self.pace_powers.len())
            && self.gains.len() == judged
    }

    /// Writes the signed size of each judged channel.
    pub fn sizes(&self, residual: &[f32], sizes: &mut [f32]) {
        if self.whitening.is_empty() {
            sizes.copy_from_slice(&residual[..sizes.len()]);
        } else {
            product(residual, &self.whitening, sizes);
        }
        sizes
            .iter_mut()
            .zip(&self.gains)
            .for_each(|(size, gain)| *size *= gain);
        let pace = residual[residual.len() - 1];
        sizes
            .iter_mut()
            .zip(&self.pace_powers)
            .for_each(|(size, power)| *size *= libm::powf(pace, -power));
    }

    /// How far a judged `channel`'s residual is from what the others' lead one to expect, and how far that
    /// usually goes.
    pub fn departure(&self, residual: &[f32], channel: usize) -> [f32; 2] {
        let judged = self.gains.len();
        let mut white = vec![0.0; judged];
        product(residual, &self.whitening, &mut white);
        let own = &self.whitening[channel * judged..][..judged];
        let dot = |other: &[f32]| own.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
        [
            dot(&white) / dot(own),
            HIGH_DEVIATIONS as f32 / dot(own).sqrt(),
        ]
    }
}

/// The 3-norm. The usual one would lose a fault in one channel among the noise of hundreds.
fn norm(sizes: impl Iterator<Item = f32>) -> f32 {
    libm::cbrt(sizes.map(|size| f64::from(size.abs()).powi(3)).sum()) as f32
}

fn products<'a>(residuals: impl Iterator<Item = &'a [f32]>, width: usize) -> Mat<f64> {
    let values: Vec<f64> = residuals
        .flat_map(|row| &row[..width])
        .map(|&value| value.into())
        .collect();
    let rows = MatRef::from_row_major_slice(&values, values.len() / width, width);
    rows.transpose() * rows
}

/// Takes from the `judged` channels what the others explain, and whitens the rest symmetrically (ZCA), so
/// that each result still stands for its own channel.
fn whitening(
    covariance: MatRef<f64>,
    unseen: &Mat<f64>,
    judged: usize,
    shrinkage: f64,
) -> Mat<f64> {
    let width = covariance.nrows();
    let deviations: Vec<f64> = (0..width)
        .map(|at| (covariance[(at, at)] + 1e-4).sqrt())
        .collect();
    let correlation = Mat::from_fn(width, width, |a, b| {
        let added = if a == b {
            1e-4 / deviations[a].powi(2) + shrinkage
        } else {
            0.0
        };
        (covariance[(a, b)] + unseen[(a, b)]) / (deviations[a] * deviations[b]) + added
    });
    let (own, _, shared, context) = correlation.split_at(judged, judged);
    let slopes = context
        .llt(Side::Lower)
        .map_or(Mat::zeros(width - judged, judged), |factor| {
            factor.solve(shared)
        });
    let rest = own - shared.transpose() * &slopes;
    let root =
        rest.self_adjoint_eigen(Side::Lower)
            .map_or(Mat::identity(judged, judged), |eigen| {
                let scaled = Mat::from_fn(judged, judged, |row, axis| {
                    eigen.U()[(row, axis)] / eigen.S()[axis].max(shrinkage).sqrt()
                });
                scaled * eigen.U().transpose()
            });
    let explained = slopes * &root;
    Mat::from_fn(width, judged, |channel, output| {
        let entry = if channel < judged {
            root[(channel, output)]
        } else {
            -explained[(channel - judged, output)]
        };
        entry / deviations[channel]
    })
}

/// The slope of each channel's log size on the `log_paces`, from 0 for noise over 0.5 for a random walk to 1 for a ramp.
fn pace_powers(log_paces: &[f64], sizes: &[Vec<f32>], judged: usize) -> Option<Vec<f32>> {
    let centre = crate::mean(log_paces.iter().copied());
    let offsets = || log_paces.iter().map(move |pace| pace - centre);
    let variance = crate::mean(offsets().map(|offset| offset * offset));
    if variance.is_nan() || variance < EVEN * EVEN {
        return None;
    }
    let power = |channel: usize| {
        let logs = sizes
            .iter()
            .flatten()
            .skip(channel)
            .step_by(judged)
            .map(|size| (f64::from(size.abs()) + LEAST_UNIT).ln());
        (crate::mean(logs.zip(offsets()).map(|(size, offset)| size * offset)) / variance)
            .clamp(0.0, 1.0) as f32
    };
    Some((0..judged).map(power).collect())
}
