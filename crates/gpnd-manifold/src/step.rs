//! One training iteration: the four alternating updates of section 4.3.6.

use crate::adversary::Discriminator;
use crate::isometry::unit_directions;
use crate::learner::Learner;
use crate::random::{prior, with_noise};
use crate::samples::values;
use crate::{Autoencoder, Blueprint, Losses, Result, Settings};
use candle_core::{Device, Tensor, Var};
use gpnd_kernels::Mode;
use rand::Rng;

/// Samples of each batch at which the Jacobians are probed. More change little.
const ISOMETRY_SAMPLES: usize = 16;

/// A loss of your own, in candle operations. It takes the batch `(N, H, W, C)`, its codes
/// `(N, 1, 1, latent)` and the decoder's outputs before squashing, and gives an `f32` scalar.
pub type LossTerm =
    Box<dyn Fn(&Tensor, &Tensor, &Tensor) -> candle_core::Result<Tensor> + Send + Sync>;

/// The autoencoder and its adversaries, with their optimisers.
pub(crate) struct Players {
    pub autoencoder: Autoencoder,
    pub terms: Vec<LossTerm>,
    encoder: Learner,
    decoder: Learner,
    latent_discriminator: Option<Discriminator>,
    /// With a second optimiser for the decoder, since the two losses' gradients differ in scale.
    sample_discriminator: Option<(Discriminator, Learner)>,
}

impl Players {
    pub(crate) fn new(
        blueprint: &Blueprint,
        settings: &Settings,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let mut learner = |architecture| Learner::random(architecture, settings, rng);
        let (encoder, decoder) = (
            learner(blueprint.encoder()?)?,
            learner(blueprint.decoder()?)?,
        );
        let mut players = Self {
            autoencoder: Autoencoder::new(
                encoder.network.clone(),
                decoder.network.clone(),
                blueprint.domain,
            )?,
            terms: Vec::new(),
            encoder,
            decoder,
            latent_discriminator: None,
            sample_discriminator: None,
        };
        if settings.weights.latent_adversary > 0.0 {
            players.latent_discriminator =
                Some(Discriminator(learner(blueprint.latent_discriminator()?)?));
        }
        if settings.weights.sample_adversary > 0.0 {
            let generator = Learner::new(players.decoder.network.clone(), settings.betas);
            players.sample_discriminator = Some((
                Discriminator(learner(blueprint.sample_discriminator()?)?),
                generator,
            ));
        }
        Ok(players)
    }

    /// Each learner, with its name in a checkpoint. All take one step an iteration.
    pub(crate) fn learners(&mut self) -> Vec<(&'static str, &mut Learner)> {
        let mut learners = vec![
            ("encoder", &mut self.encoder),
            ("decoder", &mut self.decoder),
        ];
        if let Some(discriminator) = &mut self.latent_discriminator {
            learners.push(("latent_discriminator", &mut discriminator.0));
        }
        if let Some((discriminator, generator)) = &mut self.sample_discriminator {
            learners.extend([
                ("sample_discriminator", &mut discriminator.0),
                ("generator", generator),
            ]);
        }
        learners
    }

    pub(crate) fn step(
        &mut self,
        batch: &Tensor,
        settings: &Settings,
        rate: f32,
        rng: &mut impl Rng,
    ) -> Result<Losses> {
        let mut losses = Losses::default();
        let weights = settings.weights;
        let input = &with_noise(batch, settings.input_noise, rng)?;
        let encoded = self.encoder.network.forward(input, Mode::TRAIN)?;
        let codes = encoded.output();
        self.update_sample_adversaries(batch, weights.sample_adversary, rate, rng, &mut losses)?;

        let decoded = self.decoder.network.forward(codes, Mode::TRAIN)?;
        let loss = self.autoencoder.domain.reconstruction_loss(
            decoded.output(),
            batch,
            weights.reconstruction,
        )?;
        losses.reconstruction = loss.value;
        let mut of_outputs = loss.gradient;
        let mut of_codes = codes.zeros_like()?;
        for term in &self.terms {
            let (codes, outputs) = (
                Var::from_tensor(codes)?,
                Var::from_tensor(decoded.output())?,
            );
            let value = term(batch, &codes, &outputs)?;
            losses.added += f64::from(value.to_scalar::<f32>()?);
            let gradients = value.backward()?;
            for (sum, variable) in [(&mut of_codes, codes), (&mut of_outputs, outputs)] {
                if let Some(gradient) = gradients.get(&variable) {
                    *sum = sum.add(&gradient.detach())?;
                }
            }
        }
        of_codes = (of_codes + decoded.backward(&of_outputs, &mut self.decoder.gradient)?)?;

        if let Some(discriminator) = &mut self.latent_discriminator {
            let real = prior(
                self.decoder.network.architecture().input(),
                codes.dim(0)?,
                rng,
            )?;
            losses.latent_discriminator = discriminator.learn(&real, codes, rate)?;
            let loss = discriminator.judge(codes, weights.latent_adversary)?;
            losses.encoder = loss.value;
            of_codes = (of_codes + loss.gradient)?;
        }
        encoded.parameter_gradient(&of_codes, &mut self.encoder.gradient)?;
        if weights.isometry > 0.0 {
            losses.isometry = self.add_isometry_gradients(input, codes, settings, rng)?;
        }
        self.encoder.step(rate)?;
        self.decoder.step(rate)?;
        Ok(losses)
    }

    /// Updates `Dx`, then the decoder against it.
    fn update_sample_adversaries(
        &mut self,
        batch: &Tensor,
        weight: f32,
        rate: f32,
        rng: &mut impl Rng,
        losses: &mut Losses,
    ) -> Result<()> {
        let Some((discriminator, generator)) = &mut self.sample_discriminator else {
            return Ok(());
        };
        let domain = self.autoencoder.domain;
        let codes = prior(generator.network.architecture().input(), batch.dim(0)?, rng)?;
        let decoded = generator.network.forward(&codes, Mode::TRAIN)?;
        let samples = domain.squashed(decoded.output())?;
        let made = Tensor::from_slice(&samples, batch.shape(), &Device::Cpu)?;
        losses.sample_discriminator = discriminator.learn(batch, &made, rate)?;

        let loss = discriminator.judge(&made, weight)?;
        losses.decoder = loss.value;
        let mut of_outputs = values(&loss.gradient)?;
        for (gradient, sample) in of_outputs.iter_mut().zip(samples) {
            *gradient *= domain.slope(sample);
        }
        let of_outputs = Tensor::from_vec(of_outputs, batch.shape(), &Device::Cpu)?;
        decoded.parameter_gradient(&of_outputs, &mut generator.gradient)?;
        generator.step(rate)
    }

    fn add_isometry_gradients(
        &mut self,
        input: &Tensor,
        codes: &Tensor,
        settings: &Settings,
        rng: &mut impl Rng,
    ) -> Result<f64> {
        let count = ISOMETRY_SAMPLES.min(codes.dim(0)?);
        let (input, codes) = (input.narrow(0, 0, count)?, codes.narrow(0, 0, count)?);
        let weight = settings.weights.reconstruction * settings.weights.isometry;
        let (pushed, pulled) = (unit_directions(&codes, rng)?, unit_directions(&codes, rng)?);
        let autoencoder = &self.autoencoder;
        let (isometry, scale) = autoencoder.isometry_loss(
            (&codes, &pushed),
            settings.isometry_scale,
            weight,
            &mut self.decoder.gradient,
        )?;
        let pseudo_inverse = autoencoder.pseudo_inverse_loss(
            (&input, &pulled),
            scale,
            weight,
            &mut self.encoder.gradient,
        )?;
        Ok(f64::from(isometry + pseudo_inverse))
    }
}
