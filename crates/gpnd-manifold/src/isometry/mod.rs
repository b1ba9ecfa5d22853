//! The isometry and pseudo-inverse losses (4.30 and 4.31), without second derivatives.
//!
//! `J_f u` is a forward pass of the tangent `u`. For `|u^T J_g|`, a backward pass gives the unit
//! vector `v` along `J_g^T u`; with `v` held fixed, `u^T (J_g v)` has the same value and gradient.
//! Both use the running statistics: those of the batch would couple the samples' Jacobians.

use crate::random::normal;
use crate::samples::{gather, values};
use crate::{Autoencoder, Result, Samples};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Gradient, Mode, Pass};
use rand::Rng;
use serde::{Deserialize, Serialize};

/// The factor `c` in `J_f^T J_f = c^2 I`. The score needs only that it is constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IsometryScale {
    /// 1, as in the dissertation. It conflicts with a unit prior unless the data has unit spread.
    Unit,
    /// Each batch's mean stretch.
    Free,
}

/// How much the decoder stretches latent directions: `|J_f u|` over random unit vectors `u`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// The mean, which is 1 for an isometry.
    pub mean: f64,
    /// The standard deviation over the mean, which is 0 for an isometry of any scale.
    pub spread: f64,
}

/// `J_f u` at a batch of codes.
struct Pushed {
    primal: Pass,
    tangent: Pass,
    samples: Vec<f32>,
    /// After the squashing.
    tangents: Vec<f32>,
    lengths: Vec<f32>,
}

impl Autoencoder {
    /// Measures the decoder's stretch in 128 random directions, at the codes of the first samples.
    ///
    /// # Errors
    /// If there are no samples, or they have another size.
    pub fn stretch(
        &self,
        samples: &(impl Samples + ?Sized),
        rng: &mut impl Rng,
    ) -> Result<Stretch> {
        let indices: Vec<usize> = (0..samples.count()).cycle().take(128).collect();
        let encoded = self
            .encoder
            .forward(&gather(samples, &indices, self.input())?, Mode::Eval)?;
        let directions = unit_directions(encoded.output(), rng)?;
        let lengths = self.push(encoded.output(), &directions)?.lengths;
        let average = mean(lengths.iter().copied());
        let variance = mean(lengths.iter().map(|length| (length - average).powi(2)));
        let spread = variance.sqrt() / average.max(f32::MIN_POSITIVE);
        Ok(Stretch {
            mean: average.into(),
            spread: spread.into(),
        })
    }

    fn push(&self, codes: &Tensor, directions: &Tensor) -> Result<Pushed> {
        let primal = self.decoder.forward(codes, Mode::Eval)?;
        let tangent = primal.tangent(directions)?;
        let samples = self.domain.squashed(primal.output())?;
        let mut tangents = values(tangent.output())?;
        for (tangent, &sample) in tangents.iter_mut().zip(&samples) {
            *tangent *= self.domain.slope(sample);
        }
        let lengths = tangents.chunks(self.input().size()).map(length).collect();
        Ok(Pushed {
            primal,
            tangent,
            samples,
            tangents,
            lengths,
        })
    }

    /// Adds the gradient of `weight * E[(|J_f u| / c - 1)^2]`. Returns the expectation and `c`.
    pub(crate) fn isometry_loss(
        &self,
        (codes, directions): (&Tensor, &Tensor),
        scale: IsometryScale,
        weight: f32,
        gradient: &mut Gradient,
    ) -> Result<(f32, f32)> {
        let Pushed {
            primal,
            tangent,
            samples,
            tangents,
            lengths,
        } = self.push(codes, directions)?;
        let scale = match scale {
            IsometryScale::Unit => 1.0,
            IsometryScale::Free => mean(lengths.iter().copied()).max(SHORTEST),
        };
        let size = self.input().size();
        let (mut of_tangent, mut of_primal) = (vec![0.0; samples.len()], vec![0.0; samples.len()]);
        for (index, &length) in lengths.iter().enumerate() {
            let of_length = 2.0 * weight * (length / scale - 1.0) / (scale * lengths.len() as f32);
            let factor = of_length / length.max(SHORTEST);
            for i in index * size..(index + 1) * size {
                of_tangent[i] = factor * tangents[i] * self.domain.slope(samples[i]);
                of_primal[i] = factor * tangents[i] * tangents[i] * self.domain.bend(samples[i]);
            }
        }
        for (pass, outer) in [(tangent, of_tangent), (primal, of_primal)] {
            pass.parameter_gradient(&like(pass.output(), outer)?, gradient)?;
        }
        Ok((
            mean(lengths.iter().map(|length| (length / scale - 1.0).powi(2))),
            scale,
        ))
    }

    /// Adds the gradient of `weight * E[(c |u^T J_g| - 1)^2]`, and returns the expectation.
    pub(crate) fn pseudo_inverse_loss(
        &self,
        (batch, directions): (&Tensor, &Tensor),
        scale: f32,
        weight: f32,
        gradient: &mut Gradient,
    ) -> Result<f32> {
        let primal = self.encoder.forward(batch, Mode::Eval)?;
        let mut pulled = values(&primal.input_gradient(directions)?)?;
        let lengths: Vec<f32> = pulled
            .chunks_mut(self.input().size())
            .map(normalise)
            .collect();
        let tangent = primal.tangent(&like(batch, pulled)?)?;

        let mut outer = values(directions)?;
        for (direction, length) in outer.chunks_mut(self.latent()).zip(&lengths) {
            let of_length = 2.0 * weight * (scale * length - 1.0) * scale / lengths.len() as f32;
            direction.iter_mut().for_each(|value| *value *= of_length);
        }
        tangent.parameter_gradient(&like(directions, outer)?, gradient)?;
        Ok(mean(
            lengths.iter().map(|length| (scale * length - 1.0).powi(2)),
        ))
    }
}

/// Guards a division by the length of a vector that may be zero.
const SHORTEST: f32 = 1e-12;

/// For each of `codes`, a direction drawn uniformly from the unit sphere.
pub(crate) fn unit_directions(codes: &Tensor, rng: &mut impl Rng) -> Result<Tensor> {
    let mut directions: Vec<f32> = (0..codes.elem_count()).map(|_| normal(rng)).collect();
    for direction in directions.chunks_mut(codes.dim(3)?) {
        normalise(direction);
    }
    like(codes, directions)
}

fn length(vector: &[f32]) -> f32 {
    vector.iter().map(|value| value * value).sum::<f32>().sqrt()
}

/// Returns the former length.
fn normalise(vector: &mut [f32]) -> f32 {
    let length = length(vector);
    vector
        .iter_mut()
        .for_each(|value| *value /= length.max(SHORTEST));
    length
}

fn mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len() as f32;
    values.sum::<f32>() / count
}

fn like(model: &Tensor, values: Vec<f32>) -> Result<Tensor> {
    Ok(Tensor::from_vec(values, model.shape(), &Device::Cpu)?)
}

#[cfg(test)]
mod tests;
