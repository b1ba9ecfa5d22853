//! The method's pieces for an encoder and a decoder of your own.

use crate::Result;
use crate::random::unit_directions;
use candle_core::{Device, Tensor};
use rand::Rng;

/// The step of the central differences, for `f32` and codes of about unit scale.
const STEP: f64 = 1e-2;

/// An autoencoder in candle operations. Codes are `(N, latent)`, and samples `(N, ...)`.
///
/// Candle has no dependable second derivatives, so Jacobians are central differences. Each sample
/// must be treated alone: batch normalisation has to use its running statistics here.
pub trait Manifold {
    /// The encoder `g`.
    fn encode(&self, samples: &Tensor) -> candle_core::Result<Tensor>;

    /// The decoder `f`, with any final squashing.
    fn decode(&self, codes: &Tensor) -> candle_core::Result<Tensor>;

    /// `J_f u` for each code and its direction `u`, as `(N, sample size)`.
    ///
    /// # Errors
    /// The decoder's.
    fn push(&self, codes: &Tensor, directions: &Tensor) -> Result<Tensor> {
        let moved = |step: f64| {
            self.decode(&(codes + (directions * step)?)?)?
                .flatten_from(1)
        };
        Ok(((moved(STEP)? - moved(-STEP)?)? / (2.0 * STEP))?)
    }

    /// The decoder's Jacobian at each code, as `(N, latent, sample size)`. Each is what
    /// [`Tangent::of`](gpnd_density::Tangent::of) takes.
    ///
    /// # Errors
    /// The decoder's.
    fn jacobians(&self, codes: &Tensor) -> Result<Tensor> {
        let (count, latent) = codes.dims2()?;
        let axes = Tensor::eye(latent, codes.dtype(), codes.device())?.repeat((count, 1))?;
        let repeated = codes
            .unsqueeze(1)?
            .repeat((1, latent, 1))?
            .reshape(((), latent))?;
        Ok(self.push(&repeated, &axes)?.reshape((count, latent, ()))?)
    }

    /// The isometry loss (4.30), `E[(|J_f u| - 1)^2]` over random unit vectors `u`, in candle's graph.
    /// Its gradient reaches the encoder through the `codes`, so do not detach them.
    ///
    /// # Errors
    /// The decoder's.
    fn isometry_loss(&self, codes: &Tensor, rng: &mut impl Rng) -> Result<Tensor>
    where
        Self: Sized,
    {
        let (count, latent) = codes.dims2()?;
        let directions = Tensor::from_vec(
            unit_directions(count, latent, rng),
            (count, latent),
            &Device::Cpu,
        )?;
        let pushed = self.push(
            codes,
            &directions
                .to_dtype(codes.dtype())?
                .to_device(codes.device())?,
        )?;
        // The root has no finite gradient at zero.
        Ok(((pushed.sqr()?.sum(1)? + 1e-12)?.sqrt()? - 1.0)?
            .sqr()?
            .mean_all()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{SeedableRng, rngs::ChaCha8Rng};

    /// `z` goes to `radius * (cos z0, sin z0, z1)`.
    struct Cylinder(f64);

    impl Manifold for Cylinder {
        fn encode(&self, _: &Tensor) -> candle_core::Result<Tensor> {
            candle_core::bail!("only the decoder is tested")
        }

        fn decode(&self, codes: &Tensor) -> candle_core::Result<Tensor> {
            let (angles, heights) = (codes.narrow(1, 0, 1)?, codes.narrow(1, 1, 1)?);
            Tensor::cat(&[angles.cos()?, angles.sin()?, heights], 1)? * self.0
        }
    }

    #[test]
    fn a_cylinder_has_its_known_jacobian_and_distance_from_an_isometry() -> Result<()> {
        let codes = Tensor::new(&[[0f32, 5.0], [1.0, -2.0]], &Device::Cpu)?;
        let expected = [
            0.0,
            1.0,
            0.0,
            0.0,
            0.0,
            1.0,
            -1f32.sin(),
            1f32.cos(),
            0.0,
            0.0,
            0.0,
            1.0,
        ];
        let found = Cylinder(1.0)
            .jacobians(&codes)?
            .flatten_all()?
            .to_vec1::<f32>()?;
        assert!(
            found
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() < 1e-4),
            "{found:?}"
        );
        for (radius, loss) in [(1.0, 0.0), (3.0, 4.0)] {
            assert!(
                (Cylinder(radius)
                    .isometry_loss(&codes, &mut ChaCha8Rng::seed_from_u64(0))?
                    .to_scalar::<f32>()?
                    - loss)
                    .abs()
                    < 1e-3
            );
        }
        Ok(())
    }
}
