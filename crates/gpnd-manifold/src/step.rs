//! One training iteration: the four alternating updates of section 4.3.6, with OAAE's two losses.

use crate::adversary::{SampleGan, generator_loss, update_discriminator};
use crate::draws::{DeviceDraws, Draws, Item};
use crate::isometry::ISOMETRY_SAMPLES;
use crate::learner::Learner;
use crate::losses::Losses;
use crate::ole::ole_with_gradient;
use crate::random::{normal, unit_directions};
use crate::{Autoencoder, Blueprint, Result, Settings};
use candle_core::{Device, Tensor, Var};
use gpnd_kernels::{Gradient, Grid, Loss, Mode, Pass, Target, ops};
use rand::Rng;

/// A loss of your own, in candle operations. It takes the batch `(N, H, W, C)`, its codes
/// `(N, 1, 1, latent)` and the decoder's outputs before squashing, and gives an `f32` scalar.
pub type LossTerm =
    Box<dyn Fn(&Tensor, &Tensor, &Tensor) -> candle_core::Result<Tensor> + Send + Sync>;

/// A loss on samples that it makes itself, as the robust prior of section 4.4 is.
pub trait Prior: Send + Sync {
    /// The random numbers for a batch of `samples`. Their count may depend only on `samples`.
    fn draw(&self, samples: usize, rng: &mut dyn Rng) -> Vec<f32>;

    /// Adds to the encoder's and the decoder's gradient, by passes in [`Mode::Eval`]. Returns the
    /// loss, and the samples that `Dx` and `Dz` see in place of `batch`. A GPU
    /// [replays](gpnd_kernels::Replay::run) this, so it may only use the operations of `gpnd_kernels`.
    fn apply(
        &self,
        autoencoder: &Autoencoder,
        batch: &Tensor,
        draws: &Tensor,
        gradients: [&mut Gradient; 2],
    ) -> Result<(Tensor, Tensor)>;
}

/// The autoencoder and its adversaries, with their optimisers.
pub(crate) struct AdversarialAutoencoder {
    pub autoencoder: Autoencoder,
    pub terms: Vec<LossTerm>,
    pub prior: Option<Box<dyn Prior>>,
    pub classifier: Option<Learner>,
    encoder: Learner,
    decoder: Learner,
    latent_discriminator: Option<Learner>,
    sample_gan: Option<SampleGan>,
    classes: usize,
}

/// Runs both in parallel on the CPU. For a GPU it runs them in turn: the CUDA graph overlaps them.
pub(crate) fn join<A: Send, B: Send>(
    device: &Device,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if device.is_cpu() {
        rayon::join(a, b)
    } else {
        (a(), b())
    }
}

impl AdversarialAutoencoder {
    pub(crate) fn new(
        blueprint: &Blueprint,
        settings: &Settings,
        device: &Device,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let weights = settings.weights;
        let mut learner = |architecture| Learner::random(architecture, settings, device, rng);
        let (encoder, decoder) = (
            learner(blueprint.encoder()?)?,
            learner(blueprint.decoder()?)?,
        );
        let latent_discriminator = (weights.latent_adversary > 0.0)
            .then(|| learner(blueprint.latent_discriminator()?))
            .transpose()?;
        let sample_gan = (weights.sample_adversary > 0.0).then(|| -> Result<_> {
            Ok(SampleGan {
                discriminator: learner(blueprint.sample_discriminator()?)?,
                generator: (!settings.joint_update)
                    .then(|| Learner::new(decoder.network.clone(), settings.betas))
                    .transpose()?,
                domain: blueprint.domain,
            })
        });
        Ok(Self {
            sample_gan: sample_gan.transpose()?,
            classifier: (weights.classification > 0.0)
                .then(|| learner(blueprint.classifier()?))
                .transpose()?,
            latent_discriminator,
            autoencoder: Autoencoder::new(
                encoder.network.clone(),
                decoder.network.clone(),
                blueprint.domain,
            )?,
            terms: Vec::new(),
            prior: None,
            encoder,
            decoder,
            classes: blueprint.classes,
        })
    }

    /// Each learner, with its name in a checkpoint.
    pub(crate) fn learners(&mut self) -> Vec<(&'static str, &mut Learner)> {
        let mut learners = vec![
            ("encoder", &mut self.encoder),
            ("decoder", &mut self.decoder),
        ];
        learners.extend(
            self.classifier
                .as_mut()
                .map(|learner| ("classifier", learner)),
        );
        learners.extend(
            self.latent_discriminator
                .as_mut()
                .map(|learner| ("latent_discriminator", learner)),
        );
        if let Some(gan) = &mut self.sample_gan {
            learners.push(("sample_discriminator", &mut gan.discriminator));
            learners.extend(gan.generator.as_mut().map(|learner| ("generator", learner)));
        }
        learners
    }

    /// The random numbers that [`Self::step`] needs, except for the input noise.
    pub(crate) fn draw(
        &self,
        samples: usize,
        settings: &Settings,
        rng: &mut impl Rng,
        draws: &mut Draws,
    ) {
        let latent = Grid::vector(self.autoencoder.latent());
        for (item, wanted) in [
            (Item::CodesToDecode, self.sample_gan.is_some()),
            (Item::RealCodes, self.latent_discriminator.is_some()),
        ] {
            if wanted {
                draws.push(
                    item,
                    &latent.batch(samples),
                    (0..samples * latent.size()).map(|_| normal(rng)),
                );
            }
        }
        if settings.weights.isometry > 0.0 {
            let count = ISOMETRY_SAMPLES.min(samples);
            for item in [Item::DecoderDirections, Item::EncoderDirections] {
                draws.push(
                    item,
                    &latent.batch(count),
                    unit_directions(count, latent.size(), rng),
                );
            }
        }
        if let Some(prior) = &self.prior {
            let values = prior.draw(samples, rng);
            draws.push(Item::PriorDraws, &[values.len()], values);
        }
    }

    /// `input` is the `batch` with its noise.
    pub(crate) fn step(
        &mut self,
        batch: &Tensor,
        input: &Tensor,
        drawn: DeviceDraws,
        settings: &Settings,
    ) -> Result<Losses<Option<Tensor>>> {
        let (weights, mut losses) = (settings.weights, Losses::default());
        let adversary_step = drawn.get(Item::AdversaryRateAndStep)?;
        let autoencoder_step = drawn.find(Item::AutoencoderRateAndStep)?;
        let mut inliers = None;
        if let (Some(prior), Some(_)) = (&self.prior, &autoencoder_step) {
            let gradients = [&mut self.encoder.gradient, &mut self.decoder.gradient];
            let (loss, synthetic) = prior.apply(
                &self.autoencoder,
                batch,
                &drawn.get(Item::PriorDraws)?,
                gradients,
            )?;
            (losses.prior, inliers) = (Some(loss), Some(synthetic));
        }

        // Dx with the decoder and Dz with the encoder share no network, so they run in parallel.
        let (sample_side, latent_side) = join(
            batch.device(),
            || match &mut self.sample_gan {
                Some(gan) => gan.update(
                    &mut self.decoder,
                    [
                        inliers.as_ref().unwrap_or(batch),
                        &drawn.get(Item::CodesToDecode)?,
                    ],
                    weights.sample_adversary,
                    &adversary_step,
                    autoencoder_step.as_ref(),
                ),
                None => Ok([None, None]),
            },
            || -> Result<_> {
                let encoder = &self.encoder.network;
                let encoded = encoder.forward(input, Mode::TRAIN)?;
                let Some(dz) = &mut self.latent_discriminator else {
                    return Ok((encoded, None, None));
                };
                let encoded_inliers = inliers
                    .as_ref()
                    .map(|inliers| encoder.forward(inliers, Mode::Train { momentum: 0.0 }))
                    .transpose()?;
                let real = drawn.get(Item::RealCodes)?;
                let fake = encoded_inliers.as_ref().unwrap_or(&encoded).output();
                losses.latent_discriminator =
                    Some(update_discriminator(dz, &real, fake, &adversary_step)?);
                let encoder_loss = autoencoder_step
                    .is_some()
                    .then(|| generator_loss(&dz.network, fake, weights.latent_adversary))
                    .transpose()?;
                Ok((encoded, encoded_inliers, encoder_loss))
            },
        );
        [losses.sample_discriminator, losses.decoder] = sample_side?;
        let (encoded, encoded_inliers, encoder_loss) = latent_side?;
        let Some(autoencoder_step) = autoencoder_step else {
            return Ok(losses);
        };

        if weights.isometry > 0.0 {
            losses.isometry = Some(self.add_isometry_gradients(input, drawn, settings)?);
        }
        let mut code_gradients = Vec::new();
        if let (Some(loss), None) = (&encoder_loss, &encoded_inliers) {
            code_gradients.push(loss.gradient.clone());
        }
        self.add_class_losses(
            encoded.output(),
            drawn,
            settings,
            &mut code_gradients,
            &mut losses,
        )?;
        self.reconstruct(batch, encoded, settings, code_gradients, &mut losses)?;
        if let (Some(loss), Some(pass)) = (&encoder_loss, &encoded_inliers) {
            pass.parameter_gradient(&loss.gradient, &mut self.encoder.gradient)?;
        }
        losses.encoder = encoder_loss.map(|loss| loss.value);
        [&mut self.encoder, &mut self.decoder]
            .into_iter()
            .chain(&mut self.classifier)
            .try_for_each(|learner| learner.step(&autoencoder_step))?;
        Ok(losses)
    }

    /// OLE and the classifier's cross-entropy.
    fn add_class_losses(
        &mut self,
        codes: &Tensor,
        drawn: DeviceDraws,
        settings: &Settings,
        code_gradients: &mut Vec<Tensor>,
        losses: &mut Losses<Option<Tensor>>,
    ) -> Result<()> {
        let (weights, classes) = (settings.weights, drawn.get(Item::Classes)?);
        if weights.orthogonality > 0.0 {
            let loss = ole_with_gradient(codes, &classes, self.classes, weights.orthogonality)?;
            code_gradients.push(loss.gradient);
            losses.orthogonality = Some(loss.value);
        }
        if let Some(classifier) = &mut self.classifier {
            let pass = classifier.network.forward(codes, Mode::TRAIN)?;
            let loss = Loss::softmax_cross_entropy(
                pass.output(),
                &classes,
                settings.label_smoothing,
                weights.classification,
            )?;
            code_gradients.push(pass.backward(&loss.gradient, &mut classifier.gradient)?);
            losses.classification = Some(loss.value);
        }
        Ok(())
    }

    /// Backpropagates the reconstruction loss, the added terms and `code_gradients`.
    fn reconstruct(
        &mut self,
        batch: &Tensor,
        encoded: Pass,
        settings: &Settings,
        mut code_gradients: Vec<Tensor>,
        losses: &mut Losses<Option<Tensor>>,
    ) -> Result<()> {
        let (domain, weight) = (self.autoencoder.domain, settings.weights.reconstruction);
        let used_running_statistics = settings.weights.isometry > 0.0 || self.prior.is_some();
        let [decoded, encoded] = [
            self.decoder
                .network
                .forward(encoded.output(), Mode::TRAIN)?,
            encoded,
        ]
        .map(|pass| {
            if used_running_statistics {
                pass.with_running_statistics_gradient()
            } else {
                pass
            }
        });
        let loss = if settings.squared_error {
            let nearest = domain.squashed(decoded.output())?;
            let loss = Loss::squared_error(&nearest, Target::Each(batch), weight)?;
            Loss {
                gradient: domain.times_slope(&nearest, &loss.gradient)?,
                ..loss
            }
        } else {
            domain.reconstruction_loss(decoded.output(), batch, weight)?
        };
        losses.reconstruction = Some(loss.value);
        let (mut output_gradients, mut added) = (vec![loss.gradient], Vec::new());
        for term in &self.terms {
            let (codes, outputs) = (
                Var::from_tensor(encoded.output())?,
                Var::from_tensor(decoded.output())?,
            );
            let value = term(batch, &codes, &outputs)?;
            let gradients = value.backward()?;
            code_gradients.extend(gradients.get(&codes).map(Tensor::detach));
            output_gradients.extend(gradients.get(&outputs).map(Tensor::detach));
            added.push(value.detach().reshape(())?);
        }
        losses.added = added
            .split_first()
            .map(|(first, rest)| sum(first, rest))
            .transpose()?;
        let through_decoder = decoded.backward(
            &sum(&output_gradients[0], &output_gradients[1..])?,
            &mut self.decoder.gradient,
        )?;
        Ok(encoded.parameter_gradient(
            &sum(&through_decoder, &code_gradients)?,
            &mut self.encoder.gradient,
        )?)
    }

    fn add_isometry_gradients(
        &mut self,
        input: &Tensor,
        drawn: DeviceDraws,
        settings: &Settings,
    ) -> Result<Tensor> {
        let (decoder_directions, encoder_directions) = (
            drawn.get(Item::DecoderDirections)?,
            drawn.get(Item::EncoderDirections)?,
        );
        let input = input.narrow(0, 0, decoder_directions.dim(0)?)?;
        let encoded = self.encoder.network.forward(&input, Mode::Eval)?;
        let (autoencoder, weight) = (
            &self.autoencoder,
            settings.weights.reconstruction * settings.weights.isometry,
        );
        let (isometry, scale) = autoencoder.isometry_loss(
            (&encoded, &decoder_directions),
            settings.isometry_scale,
            weight,
            [&mut self.encoder.gradient, &mut self.decoder.gradient],
        )?;
        let pseudo_inverse = Autoencoder::pseudo_inverse_loss(
            (&encoded, &encoder_directions),
            scale.as_ref(),
            weight,
            &mut self.encoder.gradient,
        )?;
        sum(&isometry, &[pseudo_inverse])
    }
}

fn sum(first: &Tensor, rest: &[Tensor]) -> Result<Tensor> {
    Ok(rest
        .iter()
        .try_fold(first.clone(), |sum, next| ops::add_scaled(&sum, 1.0, next))?)
}
