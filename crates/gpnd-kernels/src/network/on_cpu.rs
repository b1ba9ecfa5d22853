//! Forward passes of values and of tangents, on the CPU.

use super::architecture::Stage;
use super::{Mode, NORM_EPSILON, Network};
use crate::cpu::channels::{Affine, gate};
use crate::cpu::conv::{Conv, Finish};
use crate::cpu::in_pool;
use crate::cpu::norm::Statistics;
use crate::cpu::pool::Buffer;
use crate::{Result, slices};
use candle_core::Tensor;
use std::sync::Arc;

/// What a forward pass keeps for the backward one.
pub(super) struct CpuTrace {
    pub samples: usize,
    pub input: Buffer,
    pub steps: Vec<Step>,
    /// For a pass of tangents, the pass of values that it is the derivative of.
    pub primal: Option<Arc<CpuTrace>>,
}

pub(super) struct Step {
    /// What a normalised layer used, and its values before normalisation.
    pub normalised: Option<(Statistics, Buffer)>,
    pub output: Buffer,
}

impl Network {
    pub(super) fn forward_on_cpu(&self, input: &Tensor, mode: Mode) -> Result<CpuTrace> {
        let mut running = slices::read(&self.statistics, <[f32]>::to_vec)?;
        let trace = self.trace(input, |_, stage, source, parameters| {
            self.step(stage, source, parameters, &mut running, mode)
        })?;
        if mode != Mode::Eval {
            slices::write(&self.statistics, |statistics| {
                statistics.copy_from_slice(&running)
            })?;
        }
        Ok(trace)
    }

    fn trace(
        &self,
        input: &Tensor,
        mut step: impl FnMut(usize, &Stage, &[f32], &[f32]) -> Step + Send,
    ) -> Result<CpuTrace> {
        let samples = input.dim(0)?;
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
        Ok(CpuTrace {
            samples,
            input,
            steps,
            primal: None,
        })
    }

    fn linear(&self, stage: &Stage, source: &[f32], parameters: &[f32], finish: Finish) -> Buffer {
        let samples = source.len() / stage.geometry.ends(stage.direction).0.size();
        let weights = &parameters[stage.weights.clone()];
        Conv::for_batch(stage.geometry, self.isa, self.precision, samples).forward(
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

impl CpuTrace {
    pub(super) fn output(&self, network: &Network) -> Result<Tensor> {
        let values = self.steps.last().map_or(&self.input, |step| &step.output);
        slices::tensor(
            values.to_vec(),
            &network.architecture.output().batch(self.samples),
        )
    }

    pub(super) fn tangent(self: &Arc<Self>, network: &Network, direction: &Tensor) -> Result<Self> {
        let primal = self.primal.as_ref().unwrap_or(self);
        let trace = network.trace(direction, |index, stage, source, parameters| {
            network.tangent_step(stage, source, parameters, &primal.steps[index])
        })?;
        Ok(Self {
            primal: Some(primal.clone()),
            ..trace
        })
    }
}
