//! The density of equation 4.44, with its threshold.

use crate::error::check;
use crate::projected::Projected;
use crate::{Result, RobustSettings};
use candle_core::Tensor;
use gpnd_density::{GeneralizedGaussian, LatentDensity, ResidualDensity};
use gpnd_manifold::{Autoencoder, Manifold, Samples};
use gpnd_metrics::{Class, Ranking};
use rand::Rng;
use serde::{Deserialize, Serialize};

const BINS: usize = 30;

/// The density `p(z) p(x_perp)` of one autoencoder, and the level `gamma` below which a sample is an outlier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Likelihood {
    /// The density of the codes.
    pub latent: LatentDensity,
    /// The density of the residuals.
    pub residual: ResidualDensity,
    /// `log gamma`.
    pub threshold: f64,
}

impl Likelihood {
    /// Fits both densities to `normal` samples. With labelled `outliers` the threshold is the one of
    /// the best F1, as in the dissertation, and otherwise that of the settings' false-alarm rate.
    ///
    /// # Errors
    /// If the samples are too few or of another size, or the networks overflow on them.
    pub fn fit(
        autoencoder: &Autoencoder,
        normal: &dyn Samples,
        outliers: Option<&dyn Samples>,
        settings: &RobustSettings,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let outliers = outliers.map(|outliers| Projected::by_autoencoder(autoencoder, outliers));
        let normal = Projected::by_autoencoder(autoencoder, normal)?;
        Self::fit_projected(&normal, outliers.transpose()?, settings, rng)
    }

    /// As [`Self::fit`], for networks of your own and `f32` samples in their layout.
    ///
    /// # Errors
    /// As [`Self::fit`], and those of the networks.
    pub fn fit_manifold(
        manifold: &impl Manifold,
        normal: &Tensor,
        outliers: Option<&Tensor>,
        settings: &RobustSettings,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let outliers = outliers.map(|outliers| Projected::by_manifold(manifold, outliers));
        let normal = Projected::by_manifold(manifold, normal)?;
        Self::fit_projected(&normal, outliers.transpose()?, settings, rng)
    }

    fn fit_projected(
        normal: &Projected,
        outliers: Option<Projected>,
        settings: &RobustSettings,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        settings.validate()?;
        check(
            "the number of normal samples",
            normal.radii.len() as f64,
            [2.0, f64::INFINITY],
        )?;
        let dim = normal.codes.len() / normal.radii.len();
        let latent = match settings.mixture {
            true => LatentDensity::fit_mixture(&normal.codes, dim, rng)?,
            false => LatentDensity::Independent(GeneralizedGaussian::fit(&normal.codes, dim)?),
        };
        let dimension = normal.sample_size.saturating_sub(dim).max(1) as f64;
        let fitted = Self {
            latent,
            residual: ResidualDensity::fit(&normal.radii, BINS, dimension)?,
            threshold: 0.0,
        };

        let mut scores = fitted.scores(normal)?;
        let count = scores.len();
        let highest_normal = match outliers {
            Some(outliers) => {
                scores.extend(fitted.scores(&outliers)?);
                let is_novel: Vec<bool> = (0..scores.len()).map(|index| index >= count).collect();
                Ranking::new(&scores, &is_novel)?
                    .best_f1(Class::Normal)
                    .threshold
            }
            None => {
                scores.sort_by(|a, b| b.total_cmp(a));
                scores[((settings.false_alarm_rate * count as f64) as usize).min(count - 1)]
            }
        };
        Ok(Self {
            threshold: -highest_normal,
            ..fitted
        })
    }

    /// The log density of a sample with this `code` and a residual of length `radius`.
    ///
    /// # Errors
    /// If the code has another length or is not finite.
    pub fn log_density(&self, code: &[f64], radius: f64) -> Result<f64> {
        Ok(self.latent.log_density(code)? + self.residual.log_density(radius))
    }

    /// `nu_0` of equation 4.62: the distance from the manifold at `code` beyond which every sample
    /// is an outlier. It is zero if the code alone makes one.
    ///
    /// # Errors
    /// As [`Self::log_density`].
    pub fn boundary(&self, code: &[f64]) -> Result<f64> {
        Ok(self
            .residual
            .boundary(self.threshold - self.latent.log_density(code)?))
    }

    fn scores(&self, Projected { codes, radii, .. }: &Projected) -> Result<Vec<f64>> {
        codes
            .chunks(self.latent.dim())
            .zip(radii)
            .map(|(code, &radius)| Ok(-self.log_density(code, radius)?))
            .collect()
    }
}
