//! Samples on either side of the boundary, and on the manifold.

use crate::{Likelihood, Result, RobustSettings};
use candle_core::{Device, Tensor};
use gpnd_density::LatentDensity;
use gpnd_kernels::density::{Latent, Residual};
use gpnd_kernels::{Grid, to_device};
use gpnd_manifold::{Autoencoder, Manifold};
use rand::{Rng, RngExt};
use rand_distr::Exp1;

/// Makes inliers and outliers by moving real samples along their residuals.
///
/// For a sample `x` with the projection `p = f(g(x))`, let `d` be the unit vector along `x - p`, and
/// `nu_0` the [boundary](Likelihood::boundary) at its code. With a random sign each:
///
/// ```text
/// inlier  = p +- (u nu_0 + radius) d      u is uniform from 0 to 1
/// outlier = p +- (nu_0 + e - radius) d    e is exponential, with mean 1 / rate
/// ```
#[derive(Clone, Debug)]
pub struct Synthesiser {
    pub(crate) latent: Latent,
    pub(crate) residual: Residual,
    pub(crate) threshold: f64,
    pub(crate) settings: RobustSettings,
}

/// What a [`Synthesiser`] makes of a batch. Pixels are not clipped, so they can leave `[0, 1]`.
#[derive(Clone, Debug)]
pub struct Synthetic {
    /// Equation 4.60: uniformly within the boundary, then pushed outward by the radius.
    pub inliers: Tensor,
    /// Equation 4.61: exponentially beyond the boundary, then pulled inward by the radius.
    pub outliers: Tensor,
    /// Each sample's [`Likelihood::boundary`].
    pub boundaries: Tensor,
}

impl Synthesiser {
    /// For networks on `device` that have this `likelihood`.
    ///
    /// # Errors
    /// If a setting is outside its range, or the device fails.
    pub fn new(
        likelihood: &Likelihood,
        settings: &RobustSettings,
        device: &Device,
    ) -> Result<Self> {
        settings.validate()?;
        Ok(Self {
            latent: Latent::new(&likelihood.latent, device)?,
            residual: Residual::new(&likelihood.residual, device)?,
            threshold: likelihood.threshold,
            settings: *settings,
        })
    }

    /// An inlier and an outlier for each sample of an `(N, H, W, C)` batch. A sample that lies on
    /// the manifold has no direction to move in, and stays.
    ///
    /// # Errors
    /// If the batch, the autoencoder and the likelihood differ in shape or device.
    pub fn synthesise(
        &self,
        autoencoder: &Autoencoder,
        batch: &Tensor,
        rng: &mut impl Rng,
    ) -> Result<Synthetic> {
        Ok(self.place(autoencoder, batch, &self.draw_for(batch, rng)?)?)
    }

    /// As [`Self::synthesise`], for networks of your own and a batch in their layout. The results
    /// are outside candle's graph.
    ///
    /// # Errors
    /// If the batch, the networks and the likelihood differ in shape or device.
    pub fn synthesise_around(
        &self,
        manifold: &impl Manifold,
        batch: &Tensor,
        rng: &mut impl Rng,
    ) -> Result<Synthetic> {
        let codes = manifold.encode(batch)?;
        let nearest = manifold.decode(&codes)?;
        Ok(self.place_projected(batch, [codes, nearest], &self.draw_for(batch, rng)?)?)
    }

    fn draw_for(&self, batch: &Tensor, rng: &mut impl Rng) -> Result<Tensor> {
        let draws = Tensor::new(self.draw(batch.dim(0)?, rng), &Device::Cpu)?;
        Ok(to_device(&draws, batch.device())?)
    }

    /// For each inlier and then each outlier, the `(a, b)` of its signed distance `a nu_0 + b`.
    pub(crate) fn draw(&self, samples: usize, rng: &mut (impl Rng + ?Sized)) -> Vec<f32> {
        let RobustSettings { radius, rate, .. } = self.settings;
        let placements = (0..2 * samples).flat_map(|index| {
            let side = if rng.random() { 1.0 } else { -1.0 };
            let placement = if index < samples {
                [rng.random(), radius]
            } else {
                [1.0, rng.sample::<f32, _>(Exp1) / rate - radius]
            };
            placement.map(|value| side * value)
        });
        placements.collect()
    }

    pub(crate) fn place(
        &self,
        autoencoder: &Autoencoder,
        batch: &Tensor,
        draws: &Tensor,
    ) -> gpnd_manifold::Result<Synthetic> {
        self.place_projected(batch, autoencoder.project(batch)?, draws)
    }

    fn place_projected(
        &self,
        batch: &Tensor,
        [codes, nearest]: [Tensor; 2],
        draws: &Tensor,
    ) -> gpnd_manifold::Result<Synthetic> {
        let (latent, placements) = (self.latent.log_density(&codes)?, draws.reshape((2, (), 2))?);
        let place = |placements| {
            self.residual
                .rescale_residuals([batch, &nearest], &latent, self.threshold, placements)
        };
        let (within, beyond) = (placements.get(0)?, placements.get(1)?);
        let ([inliers, boundaries], [outliers, _]) = (place(&within)?, place(&beyond)?);
        Ok(Synthetic {
            inliers,
            outliers,
            boundaries,
        })
    }
}

/// `count` new samples on the manifold, as `(N, H, W, C)`: the decoder at codes drawn from `latent`.
///
/// # Errors
/// If `count` is zero, or the density is not of the autoencoder's dimension.
pub fn generate(
    autoencoder: &Autoencoder,
    latent: &LatentDensity,
    count: usize,
    rng: &mut impl Rng,
) -> Result<Tensor> {
    let codes = (0..count)
        .flat_map(|_| latent.sample(rng))
        .map(|value| value as f32);
    let codes = Tensor::from_iter(codes, &Device::Cpu)?
        .reshape(&Grid::vector(latent.dim()).batch(count))?;
    Ok(autoencoder.decode(&to_device(&codes, autoencoder.device())?)?)
}
