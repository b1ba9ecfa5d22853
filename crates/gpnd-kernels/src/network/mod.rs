//! A list of layers with its weights, run as one operation.

mod architecture;
mod backward;
mod jacobian;
mod on_cpu;
mod on_gpu;
mod pass;
mod plan;
mod reference;
mod storage;
#[cfg(test)]
mod tests;

pub use architecture::{Activation, Architecture, Layer, Map};
pub use jacobian::Jacobian;
pub use pass::{Mode, Pass};
pub use plan::Plan;

use crate::cpu::pool::Pool;
use crate::cpu::simd::Isa;
use crate::record::record;
use crate::{Gradient, Precision, Result, slices, to_device};
use candle_core::{Device, ModuleT, Tensor, Var};
use std::sync::Arc;

/// Added to a variance before batch normalisation divides by its root.
const NORM_EPSILON: f32 = 1e-5;

/// A trainable network on channels-last `(N, H, W, C)` tensors of `f32`, on the CPU or a GPU.
///
/// As a [`ModuleT`] it is one node of candle's graph. [`Network::forward`] gives the same pass
/// with explicit gradients, which saves candle's copies. Clones share their weights.
#[derive(Clone, Debug)]
pub struct Network {
    architecture: Arc<Architecture>,
    parameters: Var,
    /// Each normalised layer's running means, then its running variances.
    statistics: Tensor,
    isa: Isa,
    precision: Precision,
    pool: Pool,
}

impl Network {
    /// A network on the CPU whose weights are drawn by `weight`, which is told how many inputs feed each of
    /// that layer's outputs. Biases start at zero and scales at one.
    ///
    /// # Errors
    /// Only if candle cannot make a tensor.
    pub fn new(architecture: Architecture, mut weight: impl FnMut(usize) -> f32) -> Result<Self> {
        let mut parameters = vec![0.0; architecture.parameter_count()];
        let mut statistics = vec![0.0; architecture.statistic_count()];
        for stage in architecture.stages() {
            parameters[stage.weights.clone()].fill_with(|| weight(stage.fan_in()));
            if let Some(norm) = &stage.norm {
                parameters[norm.scale.clone()].fill(1.0);
                statistics[norm.variance.clone()].fill(1.0);
            }
        }
        Self::from_values(architecture, parameters, statistics)
    }

    fn from_values(
        architecture: Architecture,
        parameters: Vec<f32>,
        statistics: Vec<f32>,
    ) -> Result<Self> {
        let device = Device::Cpu;
        Ok(Self {
            parameters: Var::from_vec(parameters, architecture.parameter_count(), &device)?,
            statistics: slices::tensor(statistics, &[architecture.statistic_count()])?,
            architecture: Arc::new(architecture),
            isa: Isa::best(),
            precision: Precision::F32,
            pool: Pool::default(),
        })
    }

    /// The same network, whose passes and [frozen](Self::freeze) copies multiply in `precision`.
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// A copy on `device`, with weights of its own.
    ///
    /// # Errors
    /// If the device has no room.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let moved = |tensor: &Tensor| {
            to_device(
                &slices::tensor(slices::fetch(tensor)?, tensor.dims())?,
                device,
            )
        };
        let (parameters, statistics) = (
            Var::from_tensor(&moved(&self.parameters)?)?,
            moved(&self.statistics)?,
        );
        device.synchronize()?;
        Ok(Self {
            parameters,
            statistics,
            architecture: self.architecture.clone(),
            isa: self.isa,
            precision: self.precision,
            pool: Pool::default(),
        })
    }

    /// Where the weights are.
    pub fn device(&self) -> &Device {
        self.parameters.device()
    }

    /// The layers.
    pub fn architecture(&self) -> &Architecture {
        &self.architecture
    }

    /// Frees the buffers that passes leave behind for the next ones.
    pub fn release_working_memory(&self) {
        self.pool.clear();
    }

    /// Every trainable value, as one flat variable for an optimiser.
    pub fn parameters(&self) -> &Var {
        &self.parameters
    }
}

impl ModuleT for Network {
    fn forward_t(&self, input: &Tensor, train: bool) -> candle_core::Result<Tensor> {
        let pass = self.forward(input, if train { Mode::TRAIN } else { Mode::Eval })?;
        let output = pass.output().clone();
        let inputs = [input, self.parameters.as_tensor(), &self.statistics];
        let recorded = record(inputs, &output, move |[input, parameters, _], upstream| {
            let mut gradient = Gradient::zeros_like(parameters)?;
            let of_input = if input.track_op() {
                Some(pass.backward(upstream, &mut gradient)?)
            } else {
                pass.parameter_gradient(upstream, &mut gradient)?;
                None
            };
            Ok([of_input, Some(gradient.0), None])
        });
        Ok(recorded?)
    }
}
