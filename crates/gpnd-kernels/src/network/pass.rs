//! Forward passes of values and of tangents, which keep what the backward pass needs.

use super::architecture::Stage;
use super::{NORM_EPSILON, Network};
use crate::cpu::channels::{Affine, gate};
use crate::cpu::conv::{Conv, Finish};
use crate::cpu::in_pool;
use crate::cpu::norm::Statistics;
use crate::cpu::pool::Buffer;
use crate::{Error, Result, slices};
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
#[derive(Clone)]
pub struct Pass {
    pub(super) network: Network,
    pub(super) trace: Arc<Trace>,
    /// For a pass of tangents, the pass of values that it is the derivative of.
    pub(super) primal: Option<Arc<Trace>>,
    output: Tensor,
}

pub(super) struct Trace {
    pub samples: usize,
    pub input: Buffer,
    pub steps: Vec<Step>,
}

pub(super) struct Step {
    /// What a normalised layer used, and its values before normalisation.
    pub normalised: Option<(Statistics, Buffer)>,
    pub output: Buffer,
}

impl Network {
    /// Runs a batch of shape `(N, H, W, C)`, outside candle's graph.
    ///
    /// # Errors
    /// If the batch is empty, has another shape, or is not `f32` on the CPU.
    pub fn forward(&self, input: &Tensor, mode: Mode) -> Result<Pass> {
        let samples = input.dims().first().map_or(1, |&samples| samples.max(1));
        let mut running = slices::read(&self.statistics, <[f32]>::to_vec)?;
        let trace = self.trace(input, samples, |_, stage, source, parameters| {
            self.step(stage, source, parameters, &mut running, mode)
        })?;
        if mode != Mode::Eval {
            slices::write(&self.statistics, |statistics| {
                statistics.copy_from_slice(&running)
            })?;
        }
        Pass::new(self, trace, None)
    }

    fn trace(
        &self,
        input: &Tensor,
        samples: usize,
        mut step: impl FnMut(usize, &Stage, &[f32], &[f32]) -> Step + Send,
    ) -> Result<Trace> {
        Error::check_shape(
            "the input",
            &self.architecture.input().batch(samples),
            input.dims(),
        )?;
        let input = slices::read(input, |input| self.pool.copy(input))?;
        let mut steps: Vec<Step> = Vec::new();
        slices::read(&self.parameters, |parameters| {
            in_pool(|| {
                for (index, stage) in self.architecture.stages().iter().enumerate() {
                    let source = steps.last().map_or(&input, |step| &step.output);
                    steps.push(step(index, stage, source, parameters));
                }
            })
        })?;
        Ok(Trace {
            samples,
            input,
            steps,
        })
    }

    fn linear(&self, stage: &Stage, source: &[f32], parameters: &[f32], finish: Finish) -> Buffer {
        let samples = source.len() / stage.geometry.ends(stage.direction).0.size();
        let weights = &parameters[stage.weights.clone()];
        Conv::for_batch(stage.geometry, self.isa, samples).forward(
            stage.direction,
            weights,
            source,
            finish,
            &self.pool,
        )
    }

    fn step(
        &self,
        stage: &Stage,
        source: &[f32],
        parameters: &[f32],
        running: &mut [f32],
        mode: Mode,
    ) -> Step {
        let bias = &parameters[stage.bias.clone()];
        let Some(norm) = &stage.norm else {
            let affine = Affine::bias(self.isa, bias, stage.slope);
            let output = self.linear(stage, source, parameters, &|values| affine.apply(values));
            return Step {
                normalised: None,
                output,
            };
        };
        let linear = self.linear(stage, source, parameters, &|_| {});
        let (mean, variance) = running[norm.mean.start..norm.variance.end].split_at_mut(bias.len());
        let statistics = match mode {
            Mode::Eval => Statistics::fixed(mean, variance, NORM_EPSILON),
            Mode::Train { momentum } => {
                let statistics = Statistics::of_batch(self.isa, &linear, bias.len(), NORM_EPSILON);
                statistics.update(mean, variance, linear.len() / bias.len(), momentum);
                statistics
            }
        };
        let mut output = self.pool.take(linear.len());
        let scale = &parameters[norm.scale.clone()];
        statistics
            .affine(self.isa, scale, bias, stage.slope)
            .map(&linear, &mut output);
        Step {
            normalised: Some((statistics, linear)),
            output,
        }
    }

    /// The derivative of [`Self::step`] at `primal`: no bias, no mean, and the primal's gates.
    fn tangent_step(
        &self,
        stage: &Stage,
        source: &[f32],
        parameters: &[f32],
        primal: &Step,
    ) -> Step {
        let zeros = vec![0.0; stage.bias.len()];
        let linear = self.linear(stage, source, parameters, &|_| {});
        let mut step = match (&stage.norm, &primal.normalised) {
            (Some(norm), Some((statistics, _))) => {
                let statistics = Statistics::fixed(&zeros, &statistics.variance, NORM_EPSILON);
                let mut output = self.pool.take(linear.len());
                let scale = &parameters[norm.scale.clone()];
                statistics
                    .affine(self.isa, scale, &zeros, 1.0)
                    .map(&linear, &mut output);
                Step {
                    normalised: Some((statistics, linear)),
                    output,
                }
            }
            _ => Step {
                normalised: None,
                output: linear,
            },
        };
        gate(
            self.isa,
            &mut step.output,
            (&primal.output, stage.slope),
            (&primal.output, &zeros),
        );
        step
    }
}

impl Pass {
    fn new(network: &Network, trace: Trace, primal: Option<Arc<Trace>>) -> Result<Self> {
        let values = trace.steps.last().map_or(&trace.input, |step| &step.output);
        let output = slices::tensor(
            values.to_vec(),
            &network.architecture.output().batch(trace.samples),
        )?;
        Ok(Self {
            network: network.clone(),
            trace: Arc::new(trace),
            primal,
            output,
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
    ///
    /// # Errors
    /// If `direction` has another shape, or is not `f32` on the CPU.
    pub fn tangent(&self, direction: &Tensor) -> Result<Self> {
        let (network, primal) = (&self.network, self.primal.as_ref().unwrap_or(&self.trace));
        let trace = network.trace(
            direction,
            primal.samples,
            |index, stage, source, parameters| {
                network.tangent_step(stage, source, parameters, &primal.steps[index])
            },
        )?;
        Self::new(network, trace, Some(primal.clone()))
    }
}
