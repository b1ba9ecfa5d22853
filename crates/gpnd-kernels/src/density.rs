//! The densities of [`gpnd_density`] as differentiable operations, on either device.
//!
//! The CPU runs that crate's own `f64` code, and the CUDA kernels read the same parameters.

use crate::device::gpu_of;
use crate::gpu::Arg::{self, Double, Fields, In, Int, Out};
use crate::gpu::Blocks;
use crate::ops::{per_row, rows_of, rows_of_pair};
use crate::{Error, Loss, Result, slices, squared_distance, to_device};
use candle_core::{DType, Device, Tensor};
use gpnd_density::{LatentDensity, ResidualDensity, log_sphere_area};

/// The density of latent codes, on a device.
#[derive(Clone, Debug)]
pub struct Latent {
    density: LatentDensity,
    parameters: Tensor,
}

impl Latent {
    /// Copies the parameters to `device`.
    ///
    /// # Errors
    /// If the device fails.
    pub fn new(density: &LatentDensity, device: &Device) -> Result<Self> {
        let parameters = match density {
            LatentDensity::Independent(it) => [
                &[it.log_peak()],
                it.locations(),
                it.log_scales(),
                it.shapes(),
            ]
            .concat(),
            LatentDensity::Mixture(mixture) => {
                let dim = mixture.dim();
                let components = mixture.components().iter().flat_map(|it| {
                    let transposed =
                        (0..dim * dim).map(move |at| it.whitening()[at % dim * dim + at / dim]);
                    [it.log_peak()]
                        .into_iter()
                        .chain(it.mean().iter().copied())
                        .chain(transposed)
                });
                components.collect()
            }
        };
        Ok(Self {
            density: density.clone(),
            parameters: to_device(&Tensor::new(parameters, &Device::Cpu)?, device)?,
        })
    }

    /// The density's parameters and reference form.
    pub fn density(&self) -> &LatentDensity {
        &self.density
    }

    /// The log density of each row of `codes`. It is not finite for a code that is not.
    ///
    /// # Errors
    /// If the rows are not of the density's dimension, or not `f32` on its device.
    pub fn log_density(&self, codes: &Tensor) -> Result<Tensor> {
        Ok(self.evaluate(codes, false)?.0)
    }

    /// The same with its gradient.
    ///
    /// # Errors
    /// As [`Self::log_density`].
    pub fn differentiate(&self, codes: &Tensor) -> Result<Loss> {
        let (value, gradient) = self.evaluate(codes, true)?;
        Ok(Loss {
            value,
            gradient: gradient.ok_or(Error::UnsupportedTensor)?,
        })
    }

    fn evaluate(&self, codes: &Tensor, with_gradient: bool) -> Result<(Tensor, Option<Tensor>)> {
        let (rows, dim) = rows_of(codes)?;
        Error::check_shape("a code", &[self.density.dim()], &[dim])?;
        let Some(gpu) = gpu_of([codes])? else {
            let wide: Vec<f64> = slices::fetch(codes)?.into_iter().map(f64::from).collect();
            let values = wide
                .chunks(dim)
                .map(|code| self.density.log_density(code).unwrap_or(f64::NAN) as f32);
            let slopes = wide.chunks(dim).flat_map(|code| {
                self.density
                    .gradient(code)
                    .unwrap_or_else(|_| vec![f64::NAN; dim])
            });
            let gradient = with_gradient
                .then(|| slices::tensor(slopes.map(|slope| slope as f32).collect(), codes.dims()));
            return Ok((
                slices::tensor(values.collect(), &[rows])?,
                gradient.transpose()?,
            ));
        };
        let (values, gradient) = (
            gpu.empty(rows)?,
            with_gradient
                .then(|| gpu.empty(codes.shape()))
                .transpose()?,
        );
        let (inputs, outputs) = (
            [In(codes), In(&self.parameters)],
            [Out(&values), Arg::maybe_out(gradient.as_ref())],
        );
        match &self.density {
            LatentDensity::Independent(_) => gpu.launch(
                "independent_density",
                Blocks::for_rows(rows),
                &[&inputs[..], &[Int(dim)], &outputs].concat(),
            )?,
            LatentDensity::Mixture(mixture) => {
                let count = mixture.components().len();
                let scratch = gpu.allocate((rows, count, dim + 1).into(), DType::F64)?;
                let args = [
                    &inputs[..],
                    &[Int(count), Int(dim), Out(&scratch)],
                    &outputs,
                ]
                .concat();
                gpu.launch("mixture_density", Blocks::for_rows(rows), &args)?;
            }
        }
        Ok((values, gradient))
    }
}

/// The density of residuals, on a device.
#[derive(Clone, Debug)]
pub struct Residual {
    density: ResidualDensity,
    log_heights: Tensor,
}

impl Residual {
    /// Copies the parameters to `device`.
    ///
    /// # Errors
    /// If the device fails.
    pub fn new(density: &ResidualDensity, device: &Device) -> Result<Self> {
        let log_heights = Tensor::from_iter(density.histogram().log_heights(), &Device::Cpu)?;
        Ok(Self {
            density: density.clone(),
            log_heights: to_device(&log_heights, device)?,
        })
    }

    /// The density's parameters and reference form.
    pub fn density(&self) -> &ResidualDensity {
        &self.density
    }

    /// The log density of each row of `samples - nearest`, fused with its norm. The gradient is with
    /// respect to `samples`; that with respect to `nearest` is its negative.
    ///
    /// # Errors
    /// If the shapes differ, or the tensors are not `f32` on the density's device.
    pub fn differentiate(&self, samples: &Tensor, nearest: &Tensor) -> Result<Loss> {
        let (rows, size) = rows_of_pair(samples, nearest)?;
        let constants = [Fields(&self.fields()), Int(size)];
        let [value, gradient] = per_row(
            "residual_density",
            [samples, nearest],
            &constants,
            [&[rows], samples.dims()],
            |[sample, nearest], [value, gradient]| {
                let radius = squared_distance(sample, nearest).sqrt();
                value[0] = self.density.log_density(radius) as f32;
                along_residual(
                    sample,
                    nearest,
                    radius,
                    self.density.slope(radius),
                    gradient,
                );
            },
        )?;
        Ok(Loss { value, gradient })
    }

    /// Rescales each residual `sample - nearest` to the signed length `a * boundary + b`, where
    /// `(a, b)` is that row of `placements`, and adds it to `nearest` again. The boundary is the
    /// length at which the residual's log density plus the row's `latent` one equals `threshold`.
    /// Returns the moved samples and the boundaries.
    ///
    /// # Errors
    /// If the shapes do not fit together, or the tensors are not `f32` on the density's device.
    pub fn rescale_residuals(
        &self,
        [samples, nearest]: [&Tensor; 2],
        latent: &Tensor,
        threshold: f64,
        placements: &Tensor,
    ) -> Result<[Tensor; 2]> {
        let (rows, size) = rows_of_pair(samples, nearest)?;
        Error::check_shape("the latent log densities", &[rows], latent.dims())?;
        Error::check_shape("the placements", &[rows, 2], placements.dims())?;
        let (inputs, constants) = (
            [samples, nearest, latent, placements],
            [Fields(&self.fields()), Double(threshold), Int(size)],
        );
        per_row(
            "synthesise",
            inputs,
            &constants,
            [samples.dims(), &[rows]],
            |[sample, nearest, latent, placement], [moved, own]| {
                let boundary = self.density.boundary(threshold - f64::from(latent[0]));
                own[0] = boundary as f32;
                let distance = f64::from(placement[0]) * boundary + f64::from(placement[1]);
                along_residual(
                    sample,
                    nearest,
                    squared_distance(sample, nearest).sqrt(),
                    distance,
                    moved,
                );
                moved
                    .iter_mut()
                    .zip(nearest)
                    .for_each(|(moved, nearest)| *moved += nearest);
            },
        )
    }

    /// As `Radial` in `density.cu`.
    fn fields(&self) -> [Arg<'_>; 8] {
        let (histogram, dimension) = (self.density.histogram(), self.density.dimension());
        [
            In(&self.log_heights),
            Double(histogram.first_centre()),
            Double(histogram.bin_width()),
            Double(histogram.tail_length()),
            Double(dimension),
            Double(self.density.min_radius()),
            Double(log_sphere_area(dimension, 1.0)),
            Int(self.log_heights.elem_count()),
        ]
    }
}

/// Writes the residual, whose length is `radius`, stretched to `length`.
fn along_residual(sample: &[f32], nearest: &[f32], radius: f64, length: f64, target: &mut [f32]) {
    let factor = if radius > 0.0 {
        (length / radius) as f32
    } else {
        0.0
    };
    for (target, (a, b)) in target.iter_mut().zip(sample.iter().zip(nearest)) {
        *target = factor * (a - b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;
    use gpnd_density::GeneralizedGaussian;
    use rand::{SeedableRng, rngs::ChaCha8Rng};

    on_every_device! {
        fn latent_densities_match_their_reference(device) {
            for dim in [1, 5, 40] {
                let fitted = values(&noise_tensor(&[900 * dim], 1));
                let mixture = LatentDensity::fit_mixture(&fitted, dim, &mut ChaCha8Rng::seed_from_u64(0)).unwrap();
                let codes = noise_tensor(&[6, dim], 2).affine(3.0, 0.0).unwrap();
                for density in [LatentDensity::Independent(GeneralizedGaussian::fit(&fitted, dim).unwrap()), mixture] {
                    let latent = Latent::new(&density, device).unwrap();
                    let Loss { value, gradient } = latent.differentiate(&on(device, &codes)).unwrap();
                    for ((code, value), gradient) in values(&codes).chunks(dim).zip(values(&value)).zip(values(&gradient).chunks(dim)) {
                        assert_close(&[value], &[density.log_density(code).unwrap()], 1e-6, "value");
                        assert_close(gradient, &density.gradient(code).unwrap(), 1e-5, "gradient");
                    }
                    let [far, broken] = [3e38, f32::NAN].map(|value| {
                        values(&latent.log_density(&tensor(device, &vec![value; dim]).unsqueeze(0).unwrap()).unwrap())[0]
                    });
                    assert!(far.is_finite() && far < -1e30 && broken.is_nan());
                }
            }
        }

        fn residual_densities_and_rescaling_match_their_reference(device) {
            let radii: Vec<f64> = values(&noise_tensor(&[500], 1)).iter().map(|noise| 4.0 + noise).collect();
            let density = ResidualDensity::fit(&radii, 30, 20.0).unwrap();
            let residual = Residual::new(&density, device).unwrap();
            let (nearest, lengths) = (noise_tensor(&[5, 300], 2), [0.0f32, 1.0, 3.3, 4.7, 50.0]);
            let directions = crate::ops::unit_rows(&noise_tensor(&[5, 300], 3)).unwrap()[0].clone();
            let at = |lengths: &[f32]| (crate::ops::scale_rows(&directions, &tensor(&Device::Cpu, lengths)).unwrap() + &nearest).unwrap();
            let pair = [&on(device, &at(&lengths)), &on(device, &nearest)];

            let Loss { value, gradient } = residual.differentiate(pair[0], pair[1]).unwrap();
            assert_close(&values(&value), &lengths.map(|length| density.log_density(length.into())), 1e-6, "value");
            let slopes = lengths.map(|length| if length > 0.0 { density.slope(length.into()) as f32 } else { 0.0 });
            assert_tensors_close(&gradient, &(at(&slopes) - &nearest).unwrap(), 1e-4, "gradient");

            let latent = [0.0, -9.0, 3.0, 90.0, -1e4];
            let placements = tensor(device, &[[-0.5, -0.1]; 5].concat()).reshape((5, 2)).unwrap();
            let [moved, boundaries] = residual.rescale_residuals(pair, &tensor(device, &latent), -28.0, &placements).unwrap();
            let expected = latent.map(|latent| density.boundary(-28.0 - f64::from(latent)));
            assert!(expected[3] > 5.0 && expected[4] == 0.0);
            assert_close(&values(&boundaries), &expected, 1e-6, "boundary");
            let mut distances = expected.map(|boundary| -0.5 * boundary as f32 - 0.1);
            distances[0] = 0.0;
            assert_tensors_close(&moved, &at(&distances), 1e-5, "samples");
        }
    }
}
