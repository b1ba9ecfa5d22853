//! One training iteration: the four alternating updates of section 4.3.6.

use crate::adversary::{Discriminator, SampleContest};
use crate::isometry::unit_directions;
use crate::learner::Learner;
use crate::random::{prior, with_noise};
use crate::{Autoencoder, Blueprint, Losses, Result, Settings};
use candle_core::{Tensor, Var};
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
    sample_contest: Option<SampleContest>,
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
            sample_contest: None,
        };
        if settings.weights.latent_adversary > 0.0 {
            players.latent_discriminator =
                Some(Discriminator(learner(blueprint.latent_discriminator()?)?));
        }
        if settings.weights.sample_adversary > 0.0 {
            players.sample_contest = Some(SampleContest {
                discriminator: Discriminator(learner(blueprint.sample_discriminator()?)?),
                generator: Learner::new(players.decoder.network.clone(), settings.betas),
                domain: blueprint.domain,
            });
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
        if let Some(SampleContest {
            discriminator,
            generator,
            ..
        }) = &mut self.sample_contest
        {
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
        let weights = settings.weights;
        let input = &with_noise(batch, settings.input_noise, rng)?;
        let (latent, samples) = (self.decoder.network.architecture().input(), batch.dim(0)?);
        let (for_decoder, for_discriminator) =
            (prior(latent, samples, rng)?, prior(latent, samples, rng)?);

        // The two contests share no network, and each fills the other's pauses.
        let (sample_contest, latent_contest) = rayon::join(
            || match &mut self.sample_contest {
                Some(contest) => contest.play(batch, &for_decoder, weights.sample_adversary, rate),
                None => Ok([0.0; 2]),
            },
            || -> Result<_> {
                let encoded = self.encoder.network.forward(input, Mode::TRAIN)?;
                let played = self.latent_discriminator.as_mut().map(|discriminator| {
                    discriminator.play(
                        &for_discriminator,
                        encoded.output(),
                        weights.latent_adversary,
                        rate,
                    )
                });
                Ok((played.transpose()?, encoded))
            },
        );
        let ([sample_discriminator, decoder], (played, encoded)) =
            (sample_contest?, latent_contest?);
        let mut losses = Losses {
            sample_discriminator,
            decoder,
            ..Losses::default()
        };
        let codes = encoded.output();
        let mut of_codes = codes.zeros_like()?;
        if let Some((of_discriminator, of_encoder)) = played {
            (losses.latent_discriminator, losses.encoder) = (of_discriminator, of_encoder.value);
            of_codes = of_encoder.gradient;
        }

        let decoded = self.decoder.network.forward(codes, Mode::TRAIN)?;
        let loss = self.autoencoder.domain.reconstruction_loss(
            decoded.output(),
            batch,
            weights.reconstruction,
        )?;
        losses.reconstruction = loss.value;
        let mut of_outputs = loss.gradient;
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

        encoded.parameter_gradient(&of_codes, &mut self.encoder.gradient)?;
        if weights.isometry > 0.0 {
            losses.isometry = self.add_isometry_gradients(input, codes, settings, rng)?;
        }
        self.encoder.step(rate)?;
        self.decoder.step(rate)?;
        Ok(losses)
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
