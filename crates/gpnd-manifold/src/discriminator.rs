//! The discriminators `Dz` and `Dx`, for a training loop in candle operations.

use crate::adversary::{generator_loss, update_discriminator};
use crate::blueprint::latent_discriminator;
use crate::error::check;
use crate::learner::Learner;
use crate::{Blueprint, Domain, Error, Result, Settings};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Architecture, Grid, to_device};
use rand::Rng;

/// A network that tells real values from fake ones, with its own Adam optimiser.
///
/// Batches are `f32` on its device, as `(N, D)` or `(N, H, W, C)`. In each iteration,
/// [update](Self::update) it, and add its [`generator_loss`](Self::generator_loss) to your own loss.
///
/// ```
/// use candle_core::{Device, Tensor};
/// use gpnd_manifold::{Discriminator, Settings};
/// use rand::{SeedableRng, rngs::ChaCha8Rng};
///
/// let mut rng = ChaCha8Rng::seed_from_u64(0);
/// let mut dz = Discriminator::for_codes(1, &Settings::paper(), &Device::Cpu, &mut rng)?;
/// let real = Tensor::new(&[[-1f32], [0.0], [1.0]], &Device::Cpu)?;
/// let fake = (&real + 5.0)?;
/// for _ in 0..50 {
///     dz.update(&real, &fake, 0.002)?;
/// }
/// assert!(dz.generator_loss(&fake)?.to_scalar::<f32>()? > 1.0);
/// # Ok::<(), gpnd_manifold::Error>(())
/// ```
pub struct Discriminator {
    learner: Learner,
    /// `[D]` or `[H, W, C]`.
    sample_dims: Vec<usize>,
    updates: usize,
}

impl Discriminator {
    /// `Dz`, for `(N, latent)` codes. Its real values are draws from the prior, and its fake ones
    /// are the encoder's codes. Of the settings it reads `betas` and `initial_deviation`.
    ///
    /// # Errors
    /// If `latent` is not from 1 to 1024, a setting is outside its range, or the device fails.
    pub fn for_codes(
        latent: usize,
        settings: &Settings,
        device: &Device,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        Self::new(
            latent_discriminator(latent)?,
            &[latent],
            settings,
            device,
            rng,
        )
    }

    /// `Dx`, for samples whose `dims` are `[D]` or `[H, W, C]`. Its real values are samples, and its
    /// fake ones are decoded draws from the prior. `width` is a [`Blueprint::width`].
    ///
    /// # Errors
    /// If `dims` is neither, a size or a setting is outside its range, or the device fails.
    pub fn for_samples(
        dims: &[usize],
        width: usize,
        settings: &Settings,
        device: &Device,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let blueprint = Blueprint::new(grid_of(dims)?, Domain::Real, width, 1);
        Self::new(
            blueprint.sample_discriminator()?,
            dims,
            settings,
            device,
            rng,
        )
    }

    fn new(
        architecture: Architecture,
        sample_dims: &[usize],
        settings: &Settings,
        device: &Device,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        settings.validate()?;
        Ok(Self {
            learner: Learner::random(architecture, settings, device, rng)?,
            sample_dims: sample_dims.to_vec(),
            updates: 0,
        })
    }

    /// Takes one step of Adam on `-log D(real) - log(1 - D(fake))`, and returns that loss. No
    /// gradient reaches the network that made `fake`.
    ///
    /// # Errors
    /// If a batch has another shape, type or device, or `learning_rate` is not from 0 to 1e6.
    pub fn update(&mut self, real: &Tensor, fake: &Tensor, learning_rate: f32) -> Result<Tensor> {
        check("learning_rate", learning_rate.into(), 0.0..=1e6)?;
        let (real, fake) = (self.network_input(real)?, self.network_input(fake)?);
        let rate_and_step = Tensor::new(&[learning_rate, (self.updates + 1) as f32], &Device::Cpu)?;
        let rate_and_step = to_device(&rate_and_step, real.device())?;
        let loss = update_discriminator(&mut self.learner, &real, &fake, &rate_and_step)?;
        self.updates += 1;
        Ok(loss)
    }

    /// The loss of the network that made `fake`, `-log D(fake)`, as a scalar in candle's graph.
    /// Unlike `log(1 - D(fake))`, its gradient does not vanish when the discriminator is winning.
    ///
    /// # Errors
    /// If the batch has another shape, type or device.
    pub fn generator_loss(&self, fake: &Tensor) -> Result<Tensor> {
        let fake = self.network_input(fake)?;
        Ok(generator_loss(&self.learner.network, &fake, 1.0)?.tracked(&fake)?)
    }

    fn network_input(&self, batch: &Tensor) -> Result<Tensor> {
        let count = batch.dim(0)?;
        let expected = [&[count], self.sample_dims.as_slice()].concat();
        if batch.dims() != expected {
            return Err(Error::Kernels(gpnd_kernels::Error::Shape {
                what: "the discriminator's batch".to_owned(),
                expected,
                found: batch.dims().to_vec(),
            }));
        }
        Ok(match self.sample_dims[..] {
            [size] => batch.reshape((count, 1, 1, size))?,
            _ => batch.contiguous()?,
        })
    }
}

/// The grid of one sample whose dimensions are `[D]` or `[H, W, C]`.
pub(crate) fn grid_of(dims: &[usize]) -> Result<Grid> {
    match *dims {
        [size] => Ok(Grid::vector(size)),
        [height, width, channels] => Ok(Grid {
            height,
            width,
            channels,
        }),
        _ => Err(Error::InvalidInput(
            "samples must have the shape (N, D) or (N, H, W, C)",
        )),
    }
}
