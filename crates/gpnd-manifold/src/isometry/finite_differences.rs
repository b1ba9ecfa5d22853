//! The same two losses for any [`Manifold`], by central differences in candle's graph.

use crate::random::unit_directions;
use crate::{IsometryScale, Manifold, Result};
use candle_core::{Tensor, Var};
use gpnd_kernels::{Loss, ops};
use rand::Rng;

/// The length of the step between samples, for `f32` values of about unit scale.
const STEP: f64 = 1e-2;

/// `E[(|J_f u| / c - 1)^2] + E[(c |u^T J_g| - 1)^2]`, at a `batch` and its `codes`. The gradient flows
/// through the codes too: held fixed, they can grow until the decoder ignores them.
pub(crate) fn losses(
    manifold: &impl Manifold,
    batch: &Tensor,
    codes: &Tensor,
    scale: IsometryScale,
    rng: &mut impl Rng,
) -> Result<Tensor> {
    let (count, latent) = codes.dims2()?;
    let mut directions = || {
        let values = unit_directions(count, latent, rng);
        Tensor::from_vec(values, (count, latent), codes.device())
    };
    let tangents = manifold.push(codes, &directions()?)?;
    // The root has no finite gradient at zero.
    let decoder_lengths = (tangents.sqr()?.sum(1)? + 1e-12)?.sqrt()?;
    let encoder_lengths = encoder_lengths(manifold, batch, &directions()?)?;

    let scale = (scale == IsometryScale::Free)
        .then(|| ops::mean(&decoder_lengths))
        .transpose()?;
    let error = |lengths: &Tensor, power| {
        Loss::length_error(lengths, scale.as_ref(), power, 1.0)?.tracked(lengths)
    };
    Ok((error(&decoder_lengths, -1)? + error(&encoder_lengths, 1)?)?)
}

/// `|u^T J_g|` for each sample and its direction `u`, computed as `u^T (J_g v)`.
fn encoder_lengths(
    manifold: &impl Manifold,
    batch: &Tensor,
    directions: &Tensor,
) -> Result<Tensor> {
    let along = |samples: &Tensor| (manifold.encode(samples)? * directions)?.sum(1);
    let batch = Var::from_tensor(&batch.detach())?;
    let gradient = along(&batch)?.sum_all()?.backward()?.remove(&batch);
    let [units, _] = ops::unit_rows(&gradient.map_or_else(|| batch.zeros_like(), Ok)?)?;
    let moved = |step: f64| along(&(batch.as_detached_tensor() + (&units * step)?)?);
    Ok(((moved(STEP)? - moved(-STEP)?)? / (2.0 * STEP))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use candle_core::Device;
    use rand::{SeedableRng, rngs::ChaCha8Rng};

    /// The encoder multiplies by the first variable, and the decoder by the second.
    struct Scaling([Var; 2]);

    impl Manifold for Scaling {
        fn encode(&self, samples: &Tensor) -> candle_core::Result<Tensor> {
            samples.broadcast_mul(&self.0[0])
        }

        fn decode(&self, codes: &Tensor) -> candle_core::Result<Tensor> {
            codes.broadcast_mul(&self.0[1])
        }
    }

    #[test]
    fn a_scaling_has_its_known_losses_and_gradients() -> Result<()> {
        let scaling = Scaling([Var::new(2f32, &Device::Cpu)?, Var::new(3f32, &Device::Cpu)?]);
        let batch = Tensor::new(&[[0.1f32, -0.2], [0.3, 0.0]], &Device::Cpu)?;
        let (codes, mut rng) = (scaling.encode(&batch)?, ChaCha8Rng::seed_from_u64(0));
        // (f / c - 1)^2 + (c g - 1)^2 and its derivatives by g = 2 and f = 3, for c = 1 and c = 3.
        for (scale, expected) in [
            (IsometryScale::Unit, [5.0, 2.0, 4.0]),
            (IsometryScale::Free, [25.0, 30.0, 0.0]),
        ] {
            let loss = losses(&scaling, &batch, &codes, scale, &mut rng)?;
            let gradients = loss.backward()?;
            let [encoder, decoder] = scaling.0.each_ref().map(|it| gradients.get(it).unwrap());
            for (found, expected) in [&loss, encoder, decoder].into_iter().zip(expected) {
                let found = found.to_scalar::<f32>()?;
                assert!((found - expected).abs() < 0.01, "{found} is not {expected}");
            }
        }
        Ok(())
    }

    /// `z = g x` and `f(z) = sin(f z)`, whose stretch depends on the code.
    struct Wave([Var; 2]);

    impl Manifold for Wave {
        fn encode(&self, samples: &Tensor) -> candle_core::Result<Tensor> {
            samples.broadcast_mul(&self.0[0])
        }

        fn decode(&self, codes: &Tensor) -> candle_core::Result<Tensor> {
            codes.broadcast_mul(&self.0[1])?.sin()
        }
    }

    #[test]
    fn the_gradients_are_the_central_differences_of_the_losses() -> Result<()> {
        let batch = Tensor::new(&[[0.4f32, -0.2], [0.3, 0.5], [-0.6, 0.1]], &Device::Cpu)?;
        for decoder_alone in [false, true] {
            let loss_at = |[g, f]: [f32; 2]| -> Result<_> {
                let wave = Wave([Var::new(g, &Device::Cpu)?, Var::new(f, &Device::Cpu)?]);
                let (codes, mut rng) = (wave.encode(&batch)?, ChaCha8Rng::seed_from_u64(0));
                let loss = if decoder_alone {
                    wave.isometry_loss(&codes, &mut rng)?
                } else {
                    losses(&wave, &batch, &codes, IsometryScale::Unit, &mut rng)?
                };
                Ok((loss, wave))
            };
            let (weights, step) = ([0.8, 2.0], 0.02);
            let (loss, wave) = loss_at(weights)?;
            let gradients = loss.backward()?;
            for (index, variable) in wave.0.iter().enumerate() {
                let moved = |by: f32| -> Result<f32> {
                    let mut weights = weights;
                    weights[index] += by;
                    Ok(loss_at(weights)?.0.to_scalar()?)
                };
                let expected = (moved(step)? - moved(-step)?) / (2.0 * step);
                let found = gradients
                    .get(variable)
                    .map_or(Ok(0.0), Tensor::to_scalar::<f32>)?;
                assert!((found - expected).abs() < 0.01, "{found} is not {expected}");
            }
        }
        Ok(())
    }
}
