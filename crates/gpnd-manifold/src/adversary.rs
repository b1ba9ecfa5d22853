//! The adversarial losses with explicit gradients, in operations that a GPU can replay.

use crate::learner::Learner;
use crate::{Domain, Result};
use candle_core::Tensor;
use gpnd_kernels::{Loss, Mode, Network, Sigmoid, Target, ops};

/// One update that minimises `-log D(real) - log(1 - D(fake))`, which it returns.
pub(crate) fn update_discriminator(
    discriminator: &mut Learner,
    real: &Tensor,
    fake: &Tensor,
    rate_and_step: &Tensor,
) -> Result<Tensor> {
    let mut backpropagate = |batch, label| -> Result<Tensor> {
        let pass = discriminator.network.forward(batch, Mode::TRAIN)?;
        let loss = Sigmoid::LOGISTIC.cross_entropy(pass.output(), Target::All(label), 1.0)?;
        pass.parameter_gradient(&loss.gradient, &mut discriminator.gradient)?;
        Ok(loss.value)
    };
    let loss = ops::add_scaled(&backpropagate(real, 1.0)?, 1.0, &backpropagate(fake, 0.0)?)?;
    discriminator.step(rate_and_step)?;
    Ok(loss)
}

/// `-log D(fake)`, with its gradient with respect to `fake`.
pub(crate) fn generator_loss(discriminator: &Network, fake: &Tensor, weight: f32) -> Result<Loss> {
    let pass = discriminator.forward(fake, Mode::TRAIN)?;
    let loss = Sigmoid::LOGISTIC.cross_entropy(pass.output(), Target::All(1.0), weight)?;
    Ok(Loss {
        gradient: pass.input_gradient(&loss.gradient)?,
        ..loss
    })
}

/// `Dx` and the decoder as a GAN.
pub(crate) struct SampleGan {
    pub discriminator: Learner,
    /// The decoder with a second optimiser, since this loss's gradients have a scale of their own.
    /// `None` for a [joint update](crate::Settings::joint_update).
    pub generator: Option<Learner>,
    pub domain: Domain,
}

impl SampleGan {
    /// Updates `Dx` on `real` and the decoded `codes`. With a `generator_step`, it then updates the
    /// generator, or without one adds to the `decoder`'s gradient. Returns the two losses in that order.
    pub(crate) fn update(
        &mut self,
        decoder: &mut Learner,
        [real, codes]: [&Tensor; 2],
        weight: f32,
        discriminator_step: &Tensor,
        generator_step: Option<&Tensor>,
    ) -> Result<[Option<Tensor>; 2]> {
        // The isometry losses use the running statistics, so those must stay real codes' own.
        let decoded = decoder
            .network
            .forward(codes, Mode::Train { momentum: 0.0 })?;
        let fake = self.domain.squashed(decoded.output())?;
        let discriminator_loss =
            update_discriminator(&mut self.discriminator, real, &fake, discriminator_step)?;
        let Some(generator_step) = generator_step else {
            return Ok([Some(discriminator_loss), None]);
        };
        let loss = generator_loss(&self.discriminator.network, &fake, weight)?;
        let gradient = self.domain.times_slope(&fake, &loss.gradient)?;
        match &mut self.generator {
            Some(generator) => {
                decoded.parameter_gradient(&gradient, &mut generator.gradient)?;
                generator.step(generator_step)?;
            }
            None => decoded.parameter_gradient(&gradient, &mut decoder.gradient)?,
        }
        Ok([Some(discriminator_loss), Some(loss.value)])
    }
}
