//! The Adam optimiser, in one pass over a flat parameter tensor.

use crate::cpu::part_len;
use crate::cpu::simd::{Isa, with_simd};
use crate::device::{gpu_of, zeros};
use crate::gpu::Arg::{Float, In, Int, Out};
use crate::gpu::Blocks;
use crate::{Error, Result, slices, to_device};
use candle_core::{Tensor, Var};
use rayon::prelude::*;

/// The gradient of a flat parameter tensor. Backward passes add to it, and [`Adam`] clears it.
#[derive(Debug)]
pub struct Gradient(pub(crate) Tensor);

impl Gradient {
    /// A zero gradient for `parameters`, on their device.
    ///
    /// # Errors
    /// If the device has no room.
    pub fn zeros_like(parameters: &Tensor) -> Result<Self> {
        zeros(parameters.elem_count(), parameters.device()).map(Self)
    }

    /// A copy of the values, in the parameters' order.
    ///
    /// # Errors
    /// If the device fails.
    pub fn values(&self) -> Result<Vec<f32>> {
        slices::fetch(&self.0)
    }
}

/// Adam without weight decay: Kingma and Ba, "Adam: A Method for Stochastic Optimization".
#[derive(Debug)]
pub struct Adam {
    betas: [f32; 2],
    moments: Tensor,
}

const EPSILON: f32 = 1e-8;

impl Adam {
    /// An optimiser for `parameters`, whose two moments decay at `betas`, each in `[0, 1)`.
    ///
    /// # Errors
    /// If the device has no room.
    pub fn new(parameters: &Tensor, betas: [f32; 2]) -> Result<Self> {
        Ok(Self {
            betas,
            moments: zeros((2, parameters.elem_count()), parameters.device())?,
        })
    }

    /// A copy of the two moments on the CPU, as `(2, parameters)`, for a checkpoint.
    ///
    /// # Errors
    /// If the device fails.
    pub fn moments(&self) -> Result<Tensor> {
        slices::tensor(slices::fetch(&self.moments)?, self.moments.dims())
    }

    /// Returns to the state that had these [`Self::moments`].
    ///
    /// # Errors
    /// If `moments` has another shape or type.
    pub fn restore(&mut self, moments: &Tensor) -> Result<()> {
        Error::check_shape("Adam's moments", self.moments.dims(), moments.dims())?;
        self.moments = to_device(
            &slices::tensor(slices::fetch(moments)?, moments.dims())?,
            self.moments.device(),
        )?;
        Ok(())
    }

    /// Updates `parameters` in place and sets `gradient` to zero. `rate_and_step` holds the
    /// learning rate and this step's number, from 1. It is a tensor so that a
    /// [replayed](crate::Replay) step can vary it.
    ///
    /// # Errors
    /// If the lengths differ, or the tensors are not all `f32` on one device.
    pub fn step(
        &mut self,
        parameters: &Var,
        gradient: &mut Gradient,
        rate_and_step: &Tensor,
    ) -> Result<()> {
        let count = self.moments.dim(1)?;
        Error::check_shape("the parameters", &[count], &[parameters.elem_count()])?;
        Error::check_shape("the gradient", &[count], gradient.0.dims())?;
        Error::check_shape(
            "the learning rate and step number",
            &[2],
            rate_and_step.dims(),
        )?;
        if let Some(gpu) = gpu_of([
            parameters.as_tensor(),
            &gradient.0,
            &self.moments,
            rate_and_step,
        ])? {
            let [beta1, beta2] = self.betas.map(Float);
            let args = [
                In(rate_and_step),
                beta1,
                beta2,
                Float(EPSILON),
                Out(parameters),
                Out(&gradient.0),
                Out(&self.moments),
                Int(count),
            ];
            return gpu.launch("adam", Blocks::for_values(count), &args);
        }
        let rate_and_step = slices::fetch(rate_and_step)?;
        let [mean_bias, square_bias] = self
            .betas
            .map(|beta| 1.0 - f64::from(beta).powi(rate_and_step[1] as i32));
        let step = Step {
            betas: self.betas,
            rate: rate_and_step[0] / mean_bias as f32,
            unbias: square_bias.recip() as f32,
        };
        let (isa, part) = (Isa::best(), part_len(count, 16));
        slices::write(parameters, |parameters| {
            slices::write(&gradient.0, |gradient| {
                slices::write(&self.moments, |moments| {
                    let (mean, square) = moments.split_at_mut(count);
                    let [a, b, c, d] = [parameters, gradient, mean, square]
                        .map(|values| values.par_chunks_mut(part));
                    (a, b, c, d).into_par_iter().for_each(
                        |(parameters, gradient, mean, square)| {
                            with_simd!(isa, step.apply(parameters, gradient, mean, square))
                        },
                    );
                })
            })
        })??
    }
}

#[derive(Clone, Copy)]
struct Step {
    betas: [f32; 2],
    rate: f32,
    unbias: f32,
}

impl Step {
    #[inline(always)]
    fn apply(
        self,
        parameters: &mut [f32],
        gradient: &mut [f32],
        mean: &mut [f32],
        square: &mut [f32],
    ) {
        // A dead unit's moments decay into subnormal numbers, which are slow on many processors.
        let flush = |value: f32| if value.abs() < 1e-30 { 0.0 } else { value };
        let [beta1, beta2] = self.betas;
        for (((parameter, gradient), mean), square) in
            parameters.iter_mut().zip(gradient).zip(mean).zip(square)
        {
            let gradient = std::mem::take(gradient);
            *mean = flush(beta1 * *mean + (1.0 - beta1) * gradient);
            *square = flush(beta2 * *square + (1.0 - beta2) * gradient * gradient);
            *parameter -= self.rate * *mean / ((*square * self.unbias).sqrt() + EPSILON);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;
    use candle_nn::{AdamW, Optimizer, ParamsAdamW};

    on_every_device! {
        fn steps_match_candles_optimiser(device) {
            let start = noise_tensor(&[40_001], 1);
            let [ours, stock] = [on(device, &start), start.copy().unwrap()].map(|start| Var::from_tensor(&start).unwrap());
            let settings = ParamsAdamW { lr: 0.01, beta1: 0.5, beta2: 0.999, eps: 1e-8, weight_decay: 0.0 };
            let mut reference = AdamW::new(vec![stock.clone()], settings).unwrap();
            let mut adam = Adam::new(&ours, [0.5, 0.999]).unwrap();
            for step in 1..=10 {
                let slope = noise_tensor(ours.dims(), step + 1);
                reference.backward_step(&stock.mul(&slope).unwrap().sum_all().unwrap()).unwrap();
                let mut gradient = Gradient(on(device, &slope));
                adam.step(&ours, &mut gradient, &tensor(device, &[0.01, step as f32])).unwrap();
                assert!(gradient.values().unwrap().iter().all(|&value| value == 0.0));
            }
            assert_tensors_close(&ours, &stock, 1e-5, "parameters");
        }
    }
}
