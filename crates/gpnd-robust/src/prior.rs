//! The robust priors, as a loss for the training loop.

use crate::{Objective, Synthesiser, Synthetic};
use candle_core::Tensor;
use gpnd_kernels::{Gradient, Loss, Mode, Side, ops};
use gpnd_manifold::{Autoencoder, Manifold, Prior, Result};
use rand::Rng;

/// How many inliers, and how many outliers, of each batch the [`Prior`] trains on.
const SAMPLES: usize = 32;
/// The training attack's one step, in radii. It is long because one step is weaker than many.
const ATTACK_STEP: f32 = 1.5;

/// Raises the density of synthetic inliers and lowers that of synthetic outliers. The samples and
/// the densities' parameters count as constants.
#[derive(Clone, Debug)]
pub struct RobustPrior(pub Synthesiser);

impl RobustPrior {
    /// The weighted prior of `synthetic` samples under networks of your own, as a scalar in candle's
    /// graph. Add it to the autoencoder's loss.
    ///
    /// # Errors
    /// If the samples, the networks and the likelihood differ in shape or device, or the settings
    /// have an `attack_weight`, which needs the built-in networks.
    pub fn loss(&self, manifold: &impl Manifold, synthetic: &Synthetic) -> crate::Result<Tensor> {
        if self.0.settings.attack_weight > 0.0 {
            return Err(gpnd_manifold::Error::Unsupported("attack_weight").into());
        }
        let Synthesiser {
            latent, residual, ..
        } = &self.0;
        let loss = |samples: &Tensor, side| -> crate::Result<Tensor> {
            let codes = manifold.encode(samples)?;
            let nearest = manifold.decode(&codes)?;
            let log_densities = (latent.differentiate(&codes)?.tracked(&codes)?
                + residual
                    .differentiate(&nearest, samples)?
                    .tracked(&nearest)?)?;
            Ok(self
                .violation(&log_densities, side, 1.0)?
                .tracked(&log_densities)?)
        };
        let inlier_loss = loss(&synthetic.inliers, Side::Above)?;
        let outlier_loss = loss(&synthetic.outliers, Side::Below)?;
        Ok(((inlier_loss + outlier_loss)? * f64::from(self.weight()))?)
    }

    /// The settings' weight, divided by the hypersphere's exponent.
    fn weight(&self) -> f32 {
        self.0.settings.weight / (self.0.residual.density().dimension() as f32 - 1.0).max(1.0)
    }

    /// The objective for `log_densities` that should be on `side` of the threshold.
    fn violation(&self, log_densities: &Tensor, side: Side, weight: f32) -> Result<Loss> {
        Ok(Loss::threshold_violation(
            log_densities,
            (side, self.0.threshold as f32),
            self.0.settings.objective == Objective::Hinge,
            weight,
        )?)
    }

    /// Backpropagates the objective for `samples` that should be on `side` of the threshold.
    fn add_density_gradients(
        &self,
        autoencoder: &Autoencoder,
        samples: &Tensor,
        side: Side,
        [encoder_gradient, decoder_gradient]: &mut [&mut Gradient; 2],
    ) -> Result<Tensor> {
        let (
            Synthesiser {
                latent, residual, ..
            },
            domain,
        ) = (&self.0, autoencoder.domain());
        // Synthetic samples would skew the batch statistics, and the densities were fitted in Eval.
        let encoded = autoencoder.encoder().forward(samples, Mode::Eval)?;
        let decoded = autoencoder
            .decoder()
            .forward(encoded.output(), Mode::Eval)?;
        let nearest = domain.squashed(decoded.output())?;
        let (latent_term, residual_term) = (
            latent.differentiate(encoded.output())?,
            residual.differentiate(&nearest, samples)?,
        );

        let log_densities = ops::add_scaled(&latent_term.value, 1.0, &residual_term.value)?;
        let loss = self.violation(&log_densities, side, self.weight())?;
        let output_gradient = domain.times_slope(
            &nearest,
            &ops::scale_rows(&residual_term.gradient, &loss.gradient)?,
        )?;
        let code_gradient = ops::add_scaled(
            &decoded.backward(&output_gradient, decoder_gradient)?,
            1.0,
            &ops::scale_rows(&latent_term.gradient, &loss.gradient)?,
        )?;
        encoded.parameter_gradient(&code_gradient, encoder_gradient)?;
        Ok(loss.value)
    }

    /// The synthetic samples move along residuals, as equation 4.58 assumes that an attack does. A
    /// real one mostly moves the code, so this takes one step of equation 4.42 against the code's
    /// density, and trains to reconstruct the clean sample.
    fn add_attack_gradients(
        &self,
        autoencoder: &Autoencoder,
        samples: &Tensor,
        [encoder_gradient, decoder_gradient]: [&mut Gradient; 2],
    ) -> Result<()> {
        let (encoder, settings) = (autoencoder.encoder(), &self.0.settings);
        let clean = encoder.forward(samples, Mode::Eval)?;
        let [ascent, _] = ops::unit_rows(
            &clean.input_gradient(&self.0.latent.differentiate(clean.output())?.gradient)?,
        )?;
        let attacked = encoder.forward(
            &ops::add_scaled(samples, -ATTACK_STEP * settings.radius, &ascent)?,
            Mode::Eval,
        )?;
        let decoded = autoencoder
            .decoder()
            .forward(attacked.output(), Mode::Eval)?;
        let loss = autoencoder.domain().reconstruction_loss(
            decoded.output(),
            samples,
            settings.attack_weight,
        )?;
        Ok(attacked.parameter_gradient(
            &decoded.backward(&loss.gradient, decoder_gradient)?,
            encoder_gradient,
        )?)
    }
}

impl Prior for RobustPrior {
    fn draw(&self, samples: usize, rng: &mut dyn Rng) -> Vec<f32> {
        self.0.draw(samples, rng)
    }

    fn apply(
        &self,
        autoencoder: &Autoencoder,
        batch: &Tensor,
        draws: &Tensor,
        mut gradients: [&mut Gradient; 2],
    ) -> Result<(Tensor, Tensor)> {
        let (synthetic, count) = (
            self.0.place(autoencoder, batch, draws)?,
            SAMPLES.min(batch.dim(0)?),
        );
        let inlier_loss = self.add_density_gradients(
            autoencoder,
            &synthetic.inliers.narrow(0, 0, count)?,
            Side::Above,
            &mut gradients,
        )?;
        let outlier_loss = self.add_density_gradients(
            autoencoder,
            &synthetic.outliers.narrow(0, 0, count)?,
            Side::Below,
            &mut gradients,
        )?;
        if self.0.settings.attack_weight > 0.0 {
            self.add_attack_gradients(autoencoder, &batch.narrow(0, 0, count)?, gradients)?;
        }
        Ok((
            ops::add_scaled(&inlier_loss, 1.0, &outlier_loss)?,
            synthetic.inliers,
        ))
    }
}
