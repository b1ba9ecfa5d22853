//! Trains an encoder and a decoder of your own, with candle's automatic differentiation.

use crate::batches::Batches;
use crate::discriminator::grid_of;
use crate::isometry::{ISOMETRY_SAMPLES, finite_differences};
use crate::random::{Stream, input_noise, normal};
use crate::{Discriminator, Error, Losses, Manifold, Result, Settings};
use candle_core::{DType, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use rand::Rng;

/// The [`Blueprint::width`](crate::Blueprint::width) of `Dx`.
const DISCRIMINATOR_WIDTH: usize = 32;

/// Trains the `variables` of `manifold` on `f32` `samples` of shape `(N, D)` or `(N, H, W, C)`, on
/// their device. Returns each epoch's mean losses over its updates of the autoencoder.
///
/// It follows the [`Settings`] as a [`Trainer`](crate::Trainer) does: batches, Adam and its
/// schedule, input noise, the isometry and pseudo-inverse losses, `Dz` and `Dx`. The differences:
///
/// - Reconstruction is always by squared error, since the decoder's logits are hidden.
/// - The Jacobians are central differences.
/// - The variables start from the values that they have. `seed` fixes all other random numbers,
///   and `initial_deviation` is only for the discriminators.
///
/// ```
/// use candle_core::{Device, Tensor, Var};
/// use gpnd_manifold::{Manifold, Settings, train_manifold};
///
/// struct Line(Var);
///
/// impl Manifold for Line {
///     fn encode(&self, samples: &Tensor) -> candle_core::Result<Tensor> {
///         samples.matmul(&self.0.t()?)
///     }
///
///     fn decode(&self, codes: &Tensor) -> candle_core::Result<Tensor> {
///         codes.matmul(&self.0)
///     }
/// }
///
/// let samples = Tensor::new(&[[0.6f32, 0.8], [-1.2, -1.6], [1.8, 2.4]], &Device::Cpu)?;
/// let line = Line(Var::new(&[[0.7f32, 0.5]], &Device::Cpu)?);
/// let losses = train_manifold(&line, vec![line.0.clone()], &samples, &Settings::plain(500), 0)?;
/// assert!(losses[499].reconstruction < 1e-3);
/// # Ok::<(), gpnd_manifold::Error>(())
/// ```
///
/// # Errors
/// [`Error::Unsupported`] for the critic, OLE and the classifier. It also fails if a setting is
/// outside its range, the samples or the networks' outputs have another shape, the loss depends on
/// none of the variables, or training diverges.
pub fn train_manifold(
    manifold: &impl Manifold,
    variables: Vec<Var>,
    samples: &Tensor,
    settings: &Settings,
    seed: u64,
) -> Result<Vec<Losses>> {
    check_settings(settings)?;
    let count = check_samples(samples)?;
    let samples = samples.detach().contiguous()?;
    let mut training = Training::new(manifold, variables, &samples, settings, seed)?;
    let (mut order, batches) = (Batches::new(seed), settings.batches_per_epoch(count));
    let (mut history, mut mean) = (Vec::new(), Losses::default());
    for epoch in 0..settings.epochs {
        let mut updates = 0;
        for index in 0..batches {
            let indices = order.indices(count, batches, epoch, index);
            let indices = Tensor::from_iter(indices.iter().map(|&i| i as i64), samples.device())?;
            let iteration = epoch * batches + index;
            let updates_autoencoder = iteration.is_multiple_of(settings.adversary_only + 1);
            let losses = training.step(
                &samples.index_select(&indices, 0)?,
                settings.learning_rate_at(iteration, count),
                updates_autoencoder,
                &mut Stream::Iteration(iteration).open(seed),
            )?;
            let losses = losses.read(iteration + 1)?;
            // The other iterations leave most losses out.
            if updates_autoencoder {
                updates += 1;
                mean = mean.toward(&losses, 1.0 / f64::from(updates));
            }
        }
        history.push(mean);
    }
    Ok(history)
}

fn check_settings(settings: &Settings) -> Result<()> {
    settings.validate()?;
    let unsupported = [
        ("critic", settings.critic),
        ("critic_attack_radius", settings.critic_attack_radius > 0.0),
        ("orthogonality_weight", settings.weights.orthogonality > 0.0),
        (
            "classification_weight",
            settings.weights.classification > 0.0,
        ),
        ("label_smoothing", settings.label_smoothing > 0.0),
    ];
    match unsupported.into_iter().find(|&(_, is_on)| is_on) {
        Some((name, _)) => Err(Error::Unsupported(name)),
        None => Ok(()),
    }
}

/// Returns the number of samples.
fn check_samples(samples: &Tensor) -> Result<usize> {
    grid_of(samples.dims().get(1..).unwrap_or_default())?;
    match samples.dim(0)? {
        count @ 0..2 => Err(Error::TooFewSamples(count)),
        _ if samples.dtype() != DType::F32 || samples.elem_count() == 0 => Err(
            Error::InvalidInput("each sample must hold one or more f32 values"),
        ),
        count => Ok(count),
    }
}

/// Runs two samples through both networks, to check their shapes. Returns the length of a code.
fn check_networks(manifold: &impl Manifold, variables: &[Var], samples: &Tensor) -> Result<usize> {
    let batch = samples.narrow(0, 0, 2)?;
    let codes = manifold.encode(&batch)?;
    let &[2, latent @ 1..=usize::MAX] = codes.dims() else {
        return Err(Error::Mismatched(
            "the encoder must give codes of shape (N, latent)",
        ));
    };
    let decoded = manifold.decode(&codes)?;
    if decoded.dims() != batch.dims() {
        return Err(Error::Mismatched(
            "the decoder must give samples of the shape that the encoder takes",
        ));
    }
    let gradients = decoded.sum_all()?.backward()?;
    if !variables.iter().any(|it| gradients.get(it).is_some()) {
        return Err(Error::InvalidInput(
            "the networks' output depends on none of the variables to train",
        ));
    }
    Ok(latent)
}

/// The networks and their optimisers.
struct Training<'a, M> {
    manifold: &'a M,
    settings: &'a Settings,
    latent: usize,
    optimiser: AdamW,
    dz: Option<Discriminator>,
    /// With the decoder's second optimiser, which a joint update leaves idle.
    dx: Option<(Discriminator, AdamW)>,
}

impl<'a, M: Manifold> Training<'a, M> {
    fn new(
        manifold: &'a M,
        variables: Vec<Var>,
        samples: &Tensor,
        settings: &'a Settings,
        seed: u64,
    ) -> Result<Self> {
        let latent = check_networks(manifold, &variables, samples)?;
        let (dims, device) = (&samples.dims()[1..], samples.device());
        let adam = ParamsAdamW {
            beta1: settings.betas[0].into(),
            beta2: settings.betas[1].into(),
            weight_decay: 0.0,
            ..ParamsAdamW::default()
        };
        let (mut dz, mut dx, rng) = (None, None, &mut Stream::Weights.open(seed));
        if settings.weights.latent_adversary > 0.0 {
            dz = Some(Discriminator::for_codes(latent, settings, device, rng)?);
        }
        if settings.weights.sample_adversary > 0.0 {
            dx = Some((
                Discriminator::for_samples(dims, DISCRIMINATOR_WIDTH, settings, device, rng)?,
                AdamW::new(variables.clone(), adam.clone())?,
            ));
        }
        Ok(Self {
            manifold,
            settings,
            latent,
            optimiser: AdamW::new(variables, adam)?,
            dz,
            dx,
        })
    }

    /// The updates of section 4.3.6: `Dx`, the decoder against it, `Dz`, and the autoencoder.
    fn step(
        &mut self,
        batch: &Tensor,
        rate: f32,
        updates_autoencoder: bool,
        rng: &mut impl Rng,
    ) -> Result<Losses<Option<Tensor>>> {
        let (manifold, settings, weights) = (self.manifold, self.settings, self.settings.weights);
        let (count, device) = (batch.dim(0)?, batch.device());
        let mut losses = Losses::default();
        let input = match input_noise(settings, count, batch.elem_count() / count, rng) {
            Some(noise) => (batch + Tensor::from_vec(noise, batch.shape(), device)?)?,
            None => batch.clone(),
        };
        let mut draw_prior = || {
            let values = (0..count * self.latent).map(|_| normal(rng));
            Tensor::from_iter(values, device)?.reshape((count, self.latent))
        };

        let mut against_dx = None;
        if let Some((dx, optimiser)) = &mut self.dx {
            let fake = manifold.decode(&draw_prior()?)?;
            losses.sample_discriminator = Some(dx.update(batch, &fake, rate)?);
            if updates_autoencoder {
                let loss = losses.decoder.insert(dx.generator_loss(&fake)?);
                let weighted = loss.affine(weights.sample_adversary.into(), 0.0)?;
                if settings.joint_update {
                    against_dx = Some(weighted);
                } else {
                    optimiser.set_learning_rate(rate.into());
                    optimiser.backward_step(&weighted)?;
                }
            }
        }
        let codes = manifold.encode(&input)?;
        if let Some(dz) = &mut self.dz {
            losses.latent_discriminator = Some(dz.update(&draw_prior()?, &codes, rate)?);
        }
        if !updates_autoencoder {
            return Ok(losses);
        }

        let reconstruction = (manifold.decode(&codes)? - batch)?.sqr()?.mean_all()?;
        let mut total = reconstruction.affine(weights.reconstruction.into(), 0.0)?;
        losses.reconstruction = Some(reconstruction);
        if let Some(loss) = against_dx {
            total = (total + loss)?;
        }
        if let Some(dz) = &self.dz {
            let loss = losses.encoder.insert(dz.generator_loss(&codes)?);
            total = (total + loss.affine(weights.latent_adversary.into(), 0.0)?)?;
        }
        if weights.isometry > 0.0 {
            let first = |rows: &Tensor| rows.narrow(0, 0, ISOMETRY_SAMPLES.min(count));
            let (input, codes, scale) = (first(&input)?, first(&codes)?, settings.isometry_scale);
            let loss = finite_differences::losses(manifold, &input, &codes, scale, rng)?;
            let weight = weights.reconstruction * weights.isometry;
            total = (total + losses.isometry.insert(loss).affine(weight.into(), 0.0)?)?;
        }
        self.optimiser.set_learning_rate(rate.into());
        self.optimiser.backward_step(&total)?;
        Ok(losses)
    }
}
