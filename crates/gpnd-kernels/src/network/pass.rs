//! A forward pass, which keeps what its gradients and tangents need.

use super::Network;
use super::on_cpu::CpuTrace;
use super::on_gpu::GpuTrace;
use crate::device::gpu_of;
use crate::gpu::Gpu;
use crate::{Error, Gradient, Result};
use candle_core::Tensor;
use std::sync::Arc;

/// Which statistics batch normalisation uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// The batch's own.
    Train {
        /// How far, from 0 to 1, the running statistics then move toward them.
        momentum: f32,
    },
    /// The running ones, so that each sample is treated alone.
    Eval,
}

impl Mode {
    /// Training with the usual momentum, 0.1.
    pub const TRAIN: Self = Self::Train { momentum: 0.1 };
}

/// A finished forward pass. Take its gradients before the network's parameters change.
///
/// Each gradient method takes `upstream`, the gradient of some loss with respect to [`Pass::output`].
/// Every method fails if a shape is wrong, or a tensor is not `f32` on the network's device.
#[derive(Clone)]
pub struct Pass {
    network: Network,
    trace: Trace,
    output: Tensor,
    running_statistics_gradient: bool,
}

/// What a backward pass is to do.
#[derive(Clone, Copy)]
pub(super) struct Backward {
    pub to_input: bool,
    pub running_statistics_gradient: bool,
}

#[derive(Clone)]
enum Trace {
    Cpu(Arc<CpuTrace>),
    Gpu(Arc<GpuTrace>),
}

impl Network {
    /// Runs a batch of shape `(N, H, W, C)`, outside candle's graph.
    ///
    /// # Errors
    /// If the batch is empty, has another shape, or is not `f32` on the network's device.
    pub fn forward(&self, input: &Tensor, mode: Mode) -> Result<Pass> {
        let trace = match self.check_input(input)? {
            Some(gpu) => Trace::Gpu(self.forward_on(&gpu, input, mode)?.into()),
            None => Trace::Cpu(self.forward_on_cpu(input, mode)?.into()),
        };
        Pass::new(self, trace)
    }

    /// Only the output in [`Mode::Eval`]. On a GPU, as with a [`Plan`](super::Plan) on the CPU, a
    /// sample's output is the same to the last bit in any batch.
    ///
    /// # Errors
    /// As [`Self::forward`].
    pub fn infer(&self, input: &Tensor) -> Result<Tensor> {
        match self.check_input(input)? {
            Some(gpu) => Ok(self.infer_on(&gpu, input)?.output().clone()),
            None => Ok(self.forward(input, Mode::Eval)?.output),
        }
    }

    pub(super) fn check_input(&self, input: &Tensor) -> Result<Option<Gpu>> {
        let samples = input.dims().first().map_or(1, |&samples| samples.max(1));
        Error::check_shape(
            "the input",
            &self.architecture.input().batch(samples),
            input.dims(),
        )?;
        gpu_of([input, &self.parameters])
    }
}

impl Pass {
    fn new(network: &Network, trace: Trace) -> Result<Self> {
        let output = match &trace {
            Trace::Cpu(trace) => trace.output(network)?,
            Trace::Gpu(trace) => trace.output().clone(),
        };
        Ok(Self {
            network: network.clone(),
            trace,
            output,
            running_statistics_gradient: false,
        })
    }

    /// The result, of shape `(N, H, W, C)`.
    pub fn output(&self) -> &Tensor {
        &self.output
    }

    /// The product of each sample's Jacobian and its `direction`, which is shaped like the input.
    /// Normalisation statistics count as constants, as they are in [`Mode::Eval`].
    ///
    /// The new pass has gradients of its own, so a loss on the Jacobian can be trained without
    /// second derivatives.
    pub fn tangent(&self, direction: &Tensor) -> Result<Self> {
        let network = &self.network;
        Error::check_shape(
            "the direction",
            &network.architecture.input().batch(self.output.dim(0)?),
            direction.dims(),
        )?;
        gpu_of([direction, &self.output])?;
        let trace = match &self.trace {
            Trace::Cpu(trace) => Trace::Cpu(CpuTrace::tangent(trace, network, direction)?.into()),
            Trace::Gpu(trace) => Trace::Gpu(trace.tangent(network, direction)?.into()),
        };
        Self::new(network, trace)
    }

    /// Makes this [`Mode::Train`] pass also backpropagate through the running statistics, on behalf
    /// of earlier [`Mode::Eval`] passes, which treated them as constants. This batch's statistics
    /// stand in for the running ones. The [`Gradient`] must so far hold only those passes' sums.
    ///
    /// Without this, a loss in [`Mode::Eval`] mostly rescales the weights before a normalisation,
    /// which the running statistics soon undo.
    pub fn with_running_statistics_gradient(self) -> Self {
        Self {
            running_statistics_gradient: true,
            ..self
        }
    }

    /// Adds the parameters' gradient to `gradient`, and returns the input's.
    pub fn backward(&self, upstream: &Tensor, gradient: &mut Gradient) -> Result<Tensor> {
        self.propagate(upstream, Some(gradient), true)?
            .ok_or(Error::UnsupportedTensor)
    }

    /// Only adds the parameters' gradient to `gradient`.
    pub fn parameter_gradient(&self, upstream: &Tensor, gradient: &mut Gradient) -> Result<()> {
        self.propagate(upstream, Some(gradient), false).map(drop)
    }

    /// Only returns the input's gradient.
    pub fn input_gradient(&self, upstream: &Tensor) -> Result<Tensor> {
        self.propagate(upstream, None, true)?
            .ok_or(Error::UnsupportedTensor)
    }

    fn propagate(
        &self,
        upstream: &Tensor,
        gradient: Option<&mut Gradient>,
        to_input: bool,
    ) -> Result<Option<Tensor>> {
        Error::check_shape("the output's gradient", self.output.dims(), upstream.dims())?;
        if let Some(gradient) = &gradient {
            Error::check_shape(
                "the gradient",
                self.network.parameters.dims(),
                gradient.0.dims(),
            )?;
        }
        gpu_of(
            [upstream, &self.output]
                .into_iter()
                .chain(gradient.as_ref().map(|gradient| &gradient.0)),
        )?;
        let backward = Backward {
            to_input,
            running_statistics_gradient: self.running_statistics_gradient && gradient.is_some(),
        };
        match &self.trace {
            Trace::Cpu(trace) => trace.propagate(&self.network, upstream, gradient, backward),
            Trace::Gpu(trace) => trace.propagate(&self.network, upstream, gradient, backward),
        }
    }
}
