//! The Adam optimiser, in one pass over a flat parameter tensor.

use crate::cpu::part_len;
use crate::cpu::simd::{Isa, with_simd};
use crate::{Error, Result, slices};
use candle_core::{Tensor, Var};
use rayon::prelude::*;

/// The gradient of a flat parameter tensor. Backward passes add to it, and [`Adam`] clears it.
#[derive(Clone, Debug)]
pub struct Gradient(pub(crate) Vec<f32>);

impl Gradient {
    /// A zero gradient for `parameters`.
    pub fn zeros_like(parameters: &Tensor) -> Self {
        Self(vec![0.0; parameters.elem_count()])
    }

    /// The values, in the parameters' order.
    pub fn values(&self) -> &[f32] {
        &self.0
    }
}

/// Adam without weight decay: Kingma and Ba, "Adam: A Method for Stochastic Optimization".
#[derive(Clone, Debug)]
pub struct Adam {
    betas: [f32; 2],
    steps: i32,
    mean: Vec<f32>,
    square: Vec<f32>,
}

const EPSILON: f32 = 1e-8;

impl Adam {
    /// An optimiser for `parameters`, whose two moments decay at `betas`, each in `[0, 1)`.
    pub fn new(parameters: &Tensor, betas: [f32; 2]) -> Self {
        let zeros = vec![0.0; parameters.elem_count()];
        Self {
            betas,
            steps: 0,
            mean: zeros.clone(),
            square: zeros,
        }
    }

    /// A copy of the two moments, as `(2, parameters)`, for a checkpoint.
    ///
    /// # Errors
    /// Only if candle cannot make a tensor.
    pub fn moments(&self) -> Result<Tensor> {
        slices::tensor(
            [&self.mean[..], &self.square].concat(),
            &[2, self.mean.len()],
        )
    }

    /// Returns to the state that had these [`Self::moments`] after `steps` steps.
    ///
    /// # Errors
    /// If `moments` has another shape or type.
    pub fn restore(&mut self, moments: &Tensor, steps: usize) -> Result<()> {
        Error::check_shape("Adam's moments", &[2, self.mean.len()], moments.dims())?;
        self.steps = steps.try_into().unwrap_or(i32::MAX);
        slices::read(moments, |moments| {
            let (mean, square) = moments.split_at(self.mean.len());
            self.mean.copy_from_slice(mean);
            self.square.copy_from_slice(square);
        })
    }

    /// Updates `parameters` in place and sets `gradient` to zero.
    ///
    /// # Errors
    /// If the lengths differ, or `parameters` is not `f32` on the CPU.
    pub fn step(&mut self, parameters: &Var, gradient: &mut Gradient, rate: f32) -> Result<()> {
        Error::check_shape(
            "the parameters",
            &[self.mean.len()],
            &[parameters.elem_count()],
        )?;
        Error::check_shape("the gradient", &[self.mean.len()], &[gradient.0.len()])?;
        self.steps = self.steps.saturating_add(1);
        let [mean_bias, square_bias] = self
            .betas
            .map(|beta| 1.0 - f64::from(beta).powi(self.steps));
        let step = Step {
            betas: self.betas,
            rate: rate / mean_bias as f32,
            unbias: square_bias.recip() as f32,
        };
        let (isa, part) = (Isa::best(), part_len(self.mean.len(), 16));
        slices::write(parameters, |parameters| {
            let all = [
                parameters,
                &mut gradient.0,
                &mut self.mean,
                &mut self.square,
            ];
            let [a, b, c, d] = all.map(|values| values.par_chunks_mut(part));
            (a, b, c, d)
                .into_par_iter()
                .for_each(|(parameters, gradient, mean, square)| {
                    with_simd!(isa, step.apply(parameters, gradient, mean, square))
                });
        })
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

    #[test]
    fn steps_match_candles_optimiser() {
        let [ours, stock] =
            [(); 2].map(|()| Var::from_tensor(&noise_tensor(&[40_001], 1)).unwrap());
        let settings = ParamsAdamW {
            lr: 0.01,
            beta1: 0.5,
            beta2: 0.999,
            eps: 1e-8,
            weight_decay: 0.0,
        };
        let mut reference = AdamW::new(vec![stock.clone()], settings).unwrap();
        let mut adam = Adam::new(&ours, [0.5, 0.999]);
        for seed in 2..12 {
            let slope = noise_tensor(ours.dims(), seed);
            reference
                .backward_step(&stock.mul(&slope).unwrap().sum_all().unwrap())
                .unwrap();
            let mut gradient = Gradient(slope.to_vec1().unwrap());
            adam.step(&ours, &mut gradient, 0.01).unwrap();
            assert!(gradient.values().iter().all(|&value| value == 0.0));
        }
        assert_tensors_close(&ours, &stock, 1e-5, "parameters");
    }
}
