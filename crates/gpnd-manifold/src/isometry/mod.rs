//! The isometry and pseudo-inverse losses (4.30 and 4.31), without second derivatives.
//!
//! `J_f u` is a forward pass of the tangent `u`. For `|u^T J_g|`, a backward pass gives the unit
//! vector `v` along `J_g^T u`; with `v` held fixed, `u^T (J_g v)` has the same value and gradient.
//! Both use the running statistics: those of the batch would couple the samples' Jacobians.

pub(crate) mod finite_differences;

use crate::random::unit_directions;
use crate::{Autoencoder, Result, Samples};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Gradient, Loss, Mode, Pass, ops, to_device};
use rand::Rng;
use serde::{Deserialize, Serialize};

/// Samples of each batch at which the Jacobians are probed. More change little.
pub(crate) const ISOMETRY_SAMPLES: usize = 16;

/// The factor `c` in `J_f^T J_f = c^2 I`. The score needs only that it is constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IsometryScale {
    /// 1, as in the dissertation. It conflicts with a unit prior unless the data has unit spread.
    Unit,
    /// Each batch's mean stretch.
    Free,
}

gpnd_density::named_values!(IsometryScale: Unit, Free);

/// How much the decoder stretches latent directions: `|J_f u|` over random unit vectors `u`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// The mean, which is 1 for an isometry.
    pub mean: f64,
    /// The standard deviation over the mean, which is 0 for an isometry of any scale.
    pub spread: f64,
}

/// The Jacobian-vector products `J_f u` at a batch of codes.
struct Jvp {
    primal: Pass,
    tangent: Pass,
    samples: Tensor,
    /// After the output activation.
    tangents: Tensor,
    units: Tensor,
    lengths: Tensor,
}

impl Autoencoder {
    /// Measures the decoder's stretch in 128 random directions, at the codes of the first samples.
    ///
    /// # Errors
    /// If there are no samples, or they have another size.
    pub fn stretch(&self, samples: &dyn Samples, rng: &mut impl Rng) -> Result<Stretch> {
        let indices: Vec<usize> = (0..samples.count()).cycle().take(128).collect();
        let codes =
            self.encoder
                .infer(&samples.gather(&indices, self.input(), self.device())?)?;
        let directions = Tensor::from_vec(
            unit_directions(indices.len(), self.latent(), rng),
            codes.shape(),
            &Device::Cpu,
        )?;
        let lengths = self
            .decoder_jvp(&codes, &to_device(&directions, self.device())?)?
            .lengths
            .to_vec1::<f32>()?;
        let mean = lengths.iter().sum::<f32>() / lengths.len() as f32;
        let variance = lengths
            .iter()
            .map(|length| (length - mean).powi(2))
            .sum::<f32>()
            / lengths.len() as f32;
        Ok(Stretch {
            mean: mean.into(),
            spread: (variance.sqrt() / mean.max(f32::MIN_POSITIVE)).into(),
        })
    }

    fn decoder_jvp(&self, codes: &Tensor, directions: &Tensor) -> Result<Jvp> {
        let primal = self.decoder.forward(codes, Mode::Eval)?;
        let tangent = primal.tangent(directions)?;
        let samples = self.domain.squashed(primal.output())?;
        let tangents = self.domain.times_slope(&samples, tangent.output())?;
        let [units, lengths] = ops::unit_rows(&tangents)?;
        Ok(Jvp {
            primal,
            tangent,
            samples,
            tangents,
            units,
            lengths,
        })
    }

    /// Adds the gradient of `weight * E[(|J_f u| / c - 1)^2]` at the `encoded` samples. Returns the
    /// expectation, and `c` unless it is 1.
    pub(crate) fn isometry_loss(
        &self,
        (encoded, directions): (&Pass, &Tensor),
        scale: IsometryScale,
        weight: f32,
        [encoder_gradient, decoder_gradient]: [&mut Gradient; 2],
    ) -> Result<(Tensor, Option<Tensor>)> {
        let Jvp {
            primal,
            tangent,
            samples,
            tangents,
            units,
            lengths,
        } = self.decoder_jvp(encoded.output(), directions)?;
        let scale = (scale == IsometryScale::Free)
            .then(|| ops::mean(&lengths))
            .transpose()?;
        let loss = Loss::length_error(&lengths, scale.as_ref(), -1, weight)?;
        let tangent_gradient = ops::scale_rows(&units, &loss.gradient)?;
        tangent.parameter_gradient(
            &self.domain.times_slope(&samples, &tangent_gradient)?,
            decoder_gradient,
        )?;
        if let Some(sigmoid) = self.domain.sigmoid() {
            let code_gradient = primal.backward(
                &sigmoid.slope_gradient(&samples, &tangents, &tangent_gradient)?,
                decoder_gradient,
            )?;
            // This cancels a pull on the codes' scale that reaches them through the decoder's
            // running statistics. With the codes held fixed, that pull makes them grow without end.
            encoded.parameter_gradient(&code_gradient, encoder_gradient)?;
        }
        Ok((loss.value, scale))
    }

    /// Adds the gradient of `weight * E[(c |u^T J_g| - 1)^2]`, and returns the expectation.
    pub(crate) fn pseudo_inverse_loss(
        (encoded, directions): (&Pass, &Tensor),
        scale: Option<&Tensor>,
        weight: f32,
        gradient: &mut Gradient,
    ) -> Result<Tensor> {
        let [units, lengths] = ops::unit_rows(&encoded.input_gradient(directions)?)?;
        let loss = Loss::length_error(&lengths, scale, 1, weight)?;
        encoded
            .tangent(&units)?
            .parameter_gradient(&ops::scale_rows(directions, &loss.gradient)?, gradient)?;
        Ok(loss.value)
    }
}

#[cfg(test)]
mod tests;
