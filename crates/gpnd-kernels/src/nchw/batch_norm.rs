//! Batch normalisation with a fused activation.

use super::{channels_first, channels_last, grid_of, is_supported, on_gpu, storage};
use crate::cpu::in_pool;
use crate::cpu::norm::Statistics;
use crate::cpu::pool::Pool;
use crate::cpu::simd::Isa;
use crate::device::gpu_of;
use crate::gpu::conv::Finish;
use crate::record::{record, record_storage};
use crate::{Activation, Error, Result, slices};
use candle_core::{ModuleT, Tensor};

/// A faster [`candle_nn::BatchNorm`] for `(N, C, H, W)` tensors, with an activation fused in.
#[derive(Clone, Debug)]
pub struct BatchNorm {
    stock: candle_nn::BatchNorm,
    activation: Activation,
    /// The stock layer's `remove_mean`, which it does not tell.
    removes_mean: bool,
    pool: Pool,
}

impl BatchNorm {
    /// Takes the same variables from `variables` as [`candle_nn::batch_norm()`] does.
    ///
    /// # Errors
    /// As the stock function, and if a leaky slope is not between 0 and 1.
    pub fn new(
        channels: usize,
        config: impl Into<candle_nn::BatchNormConfig>,
        activation: Activation,
        variables: candle_nn::VarBuilder,
    ) -> candle_core::Result<Self> {
        activation
            .check()
            .map_err(|rule| Error::InvalidLayer { index: 0, rule })?;
        let config = config.into();
        let stock = candle_nn::batch_norm(channels, config, variables)?;
        Ok(Self {
            stock,
            activation,
            removes_mean: config.remove_mean,
            pool: Pool::default(),
        })
    }

    fn statistics(
        &self,
        isa: Isa,
        values: &[f32],
        channels: usize,
        train: bool,
    ) -> Result<Statistics> {
        let running = [self.stock.running_mean(), self.stock.running_var()];
        let (mut mean, mut variance) = (running[0].to_vec1()?, running[1].to_vec1()?);
        let epsilon = self.stock.eps() as f32;
        if !train {
            return Ok(Statistics::fixed(&mean, &variance, epsilon));
        }
        let statistics = Statistics::of_batch(isa, values, channels, epsilon);
        statistics.update(
            &mut mean,
            &mut variance,
            values.len() / channels,
            self.stock.momentum() as f32,
        );
        slices::write(running[0], |values| values.copy_from_slice(&mean))?;
        slices::write(running[1], |values| values.copy_from_slice(&variance))?;
        Ok(statistics)
    }

    fn fused(&self, input: &Tensor, scale: &Tensor, shift: &Tensor, train: bool) -> Result<Tensor> {
        Error::check_shape("the input's channel axis", scale.dims(), &[input.dim(1)?])?;
        let all = [
            shift,
            scale,
            self.stock.running_mean(),
            self.stock.running_var(),
        ];
        let Some(gpu) = gpu_of(all.into_iter().chain([input]))? else {
            return in_pool(|| self.on_cpu(input, scale, shift, train));
        };
        let [bias, factor, mean, variance] = all.map(|tensor| Some(tensor.detach()));
        let (slope, epsilon) = (self.activation.slope(), self.stock.eps() as f32);
        let finish = Finish {
            bias,
            scale: factor,
            mean,
            variance,
            gates: None,
            slope,
            epsilon,
        };
        let (result, backward) = on_gpu::normalise(
            gpu,
            input,
            finish,
            train.then_some(self.stock.momentum() as f32),
        )?;
        record([input, scale, shift], &result, backward)
    }

    fn on_cpu(
        &self,
        input: &Tensor,
        scale: &Tensor,
        shift: &Tensor,
        train: bool,
    ) -> Result<Tensor> {
        let (isa, grid, slope) = (Isa::best(), grid_of(input)?, self.activation.slope());
        let (pool, scales) = (self.pool.clone(), scale.to_vec1()?);
        let inputs = channels_last(input, &pool)?;
        let statistics = self.statistics(isa, &inputs, grid.channels, train)?;
        let mut outputs = pool.take(inputs.len());
        statistics
            .affine(isa, &scales, &shift.to_vec1()?, slope)
            .map(&inputs, &mut outputs);

        let values = channels_first(&outputs, grid);
        record_storage(
            [input, scale, shift],
            storage(values),
            input.dims(),
            move |[input, ..], upstream| {
                in_pool(|| {
                    let mut gradient = channels_last(upstream, &pool)?;
                    let of = statistics.backward(
                        isa,
                        &mut gradient,
                        (&outputs, slope),
                        &inputs,
                        &scales,
                        None,
                    );
                    Ok([
                        Some(slices::tensor(
                            channels_first(&gradient, grid),
                            input.dims(),
                        )?),
                        Some(slices::tensor(of.scale, &[grid.channels])?),
                        Some(slices::tensor(of.shift, &[grid.channels])?),
                    ])
                })
            },
        )
    }
}

impl ModuleT for BatchNorm {
    fn forward_t(&self, input: &Tensor, train: bool) -> candle_core::Result<Tensor> {
        let suits = is_supported(input) && input.rank() == 4 && input.elem_count() > 0;
        match self.stock.weight_and_bias() {
            Some((scale, shift)) if suits && self.removes_mean => {
                Ok(self.fused(input, scale, shift, train)?)
            }
            _ => {
                let normalised = self.stock.forward_t(input, train)?;
                candle_nn::ops::leaky_relu(&normalised, self.activation.slope().into())
            }
        }
    }
}
