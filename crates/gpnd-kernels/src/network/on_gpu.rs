//! A network's passes on a GPU.

use super::architecture::Stage;
use super::pass::Backward;
use super::{Mode, NORM_EPSILON, Network};
use crate::gpu::Gpu;
use crate::gpu::conv::Finish;
use crate::gpu::norm::Finished;
use crate::gpu::tiles::Rounding;
use crate::{Gradient, Result};
use candle_core::Tensor;
use std::ops::Range;

/// What a forward pass keeps for the backward one.
pub(super) struct GpuTrace {
    gpu: Gpu,
    input: Tensor,
    layers: Vec<Finished>,
}

fn part(all: &Tensor, place: &Range<usize>) -> Result<Tensor> {
    Ok(all.detach().narrow(0, place.start, place.len())?)
}

impl Network {
    /// A stage's last steps, with the running statistics.
    fn finish(&self, stage: &Stage) -> Result<Finish> {
        let norm = |all: &Tensor, place: Option<&Range<usize>>| {
            place.map(|place| part(all, place)).transpose()
        };
        Ok(Finish {
            bias: Some(part(&self.parameters, &stage.bias)?),
            scale: norm(
                &self.parameters,
                stage.norm.as_ref().map(|norm| &norm.scale),
            )?,
            mean: norm(&self.statistics, stage.norm.as_ref().map(|norm| &norm.mean))?,
            variance: norm(
                &self.statistics,
                stage.norm.as_ref().map(|norm| &norm.variance),
            )?,
            gates: None,
            slope: stage.slope,
            epsilon: NORM_EPSILON,
        })
    }

    fn send(
        &self,
        gpu: &Gpu,
        stage: &Stage,
        source: &Tensor,
        finish: &Finish,
        rounding: Rounding,
    ) -> Result<Tensor> {
        gpu.convolve(
            (stage.geometry, stage.direction),
            source,
            &part(&self.parameters, &stage.weights)?,
            finish,
            rounding,
        )
    }

    fn send_back(
        &self,
        gpu: &Gpu,
        stage: &Stage,
        upstream: &Tensor,
        finish: &Finish,
        rounding: Rounding,
    ) -> Result<Tensor> {
        gpu.convolve(
            (stage.geometry, stage.direction.reversed()),
            upstream,
            &part(&self.parameters, &stage.weights)?,
            finish,
            rounding,
        )
    }

    fn trace_on(
        &self,
        gpu: &Gpu,
        input: &Tensor,
        layer: impl Fn(usize, &Stage, &Tensor) -> Result<Finished>,
    ) -> Result<GpuTrace> {
        let (input, mut layers) = (input.detach().contiguous()?, Vec::<Finished>::new());
        for (index, stage) in self.architecture.stages().iter().enumerate() {
            layers.push(layer(
                index,
                stage,
                layers.last().map_or(&input, |before| &before.output),
            )?);
        }
        Ok(GpuTrace {
            gpu: gpu.clone(),
            input,
            layers,
        })
    }

    pub(super) fn forward_on(&self, gpu: &Gpu, input: &Tensor, mode: Mode) -> Result<GpuTrace> {
        self.trace_on(gpu, input, |_, stage, source| {
            let finish = self.finish(stage)?;
            if stage.norm.is_none() {
                let output = self.send(gpu, stage, source, &finish, Rounding::Free)?;
                return Ok(Finished {
                    finish,
                    linear: None,
                    of_batch: false,
                    output,
                });
            }
            let momentum = match mode {
                Mode::Train { momentum } => Some(momentum),
                Mode::Eval => None,
            };
            gpu.normalise(
                self.send(gpu, stage, source, &Finish::none(), Rounding::Free)?,
                finish,
                momentum,
            )
        })
    }

    /// Each layer is one fused kernel. The trace does not serve for gradients.
    pub(super) fn infer_on(&self, gpu: &Gpu, input: &Tensor) -> Result<GpuTrace> {
        self.trace_on(gpu, input, |_, stage, source| {
            let finish = self.finish(stage)?;
            let output = self.send(gpu, stage, source, &finish, Rounding::Fixed)?;
            Ok(Finished {
                finish,
                linear: None,
                of_batch: false,
                output,
            })
        })
    }

    /// Sends a unit vector for each value of the smaller end to the other end.
    pub(super) fn jacobians_on(&self, gpu: &Gpu, input: &Tensor) -> Result<Tensor> {
        let (trace, samples, stages) = (
            self.infer_on(gpu, input)?,
            input.dim(0)?,
            self.architecture.stages(),
        );
        let derivatives: Vec<Finish> = trace.layers.iter().map(derivative).collect();
        let (from, to) = (self.architecture.input(), self.architecture.output());
        if from.size() <= to.size() {
            let mut vectors = gpu.finish(None, &Finish::none(), from, samples)?;
            for (stage, derivative) in stages.iter().zip(&derivatives) {
                vectors = self.send(gpu, stage, &vectors, derivative, Rounding::Fixed)?;
            }
            return Ok(vectors.reshape((samples, from.size(), to.size()))?);
        }
        let mut vectors = gpu.finish(None, &derivatives[stages.len() - 1], to, samples)?;
        for (index, stage) in stages.iter().enumerate().rev() {
            let before = index
                .checked_sub(1)
                .map_or(Finish::none(), |before| derivatives[before].clone());
            vectors = self.send_back(gpu, stage, &vectors, &before, Rounding::Fixed)?;
        }
        Ok(vectors.reshape((samples, to.size(), from.size()))?)
    }
}

/// A layer's derivative has no bias and no mean, and keeps the gates of its values.
fn derivative(layer: &Finished) -> Finish {
    let gates = layer.finish.gates.as_ref().unwrap_or(&layer.output);
    Finish {
        bias: None,
        mean: None,
        gates: Some(gates.clone()),
        ..layer.finish.clone()
    }
}

impl GpuTrace {
    pub(super) fn output(&self) -> &Tensor {
        self.layers
            .last()
            .map_or(&self.input, |layer| &layer.output)
    }

    pub(super) fn tangent(&self, network: &Network, direction: &Tensor) -> Result<Self> {
        let gpu = &self.gpu;
        network.trace_on(gpu, direction, |index, stage, source| {
            let finish = derivative(&self.layers[index]);
            let (linear, output) = if stage.norm.is_some() {
                let linear = network.send(gpu, stage, source, &Finish::none(), Rounding::Free)?;
                let output = gpu.finish(Some(&linear), &finish, stage.output(), source.dim(0)?)?;
                (Some(linear), output)
            } else {
                (
                    None,
                    network.send(gpu, stage, source, &finish, Rounding::Free)?,
                )
            };
            Ok(Finished {
                finish,
                linear,
                of_batch: false,
                output,
            })
        })
    }

    pub(super) fn propagate(
        &self,
        network: &Network,
        upstream: &Tensor,
        gradient: Option<&mut Gradient>,
        Backward {
            to_input,
            running_statistics_gradient,
        }: Backward,
    ) -> Result<Option<Tensor>> {
        let of = |place: Option<&Range<usize>>| {
            gradient
                .as_ref()
                .zip(place)
                .map(|(all, place)| part(&all.0, place))
                .transpose()
        };
        let mut upstream = upstream.detach().contiguous()?;
        for (index, (stage, layer)) in network
            .architecture
            .stages()
            .iter()
            .zip(&self.layers)
            .enumerate()
            .rev()
        {
            let of_bias = of(layer.finish.bias.as_ref().map(|_| &stage.bias))?;
            let of_scale = of(stage.norm.as_ref().map(|norm| &norm.scale))?;
            upstream = self.gpu.unfinish(
                layer,
                &upstream,
                [of_bias.as_ref(), of_scale.as_ref()],
                running_statistics_gradient,
            )?;
            if let Some(of_weights) = of(Some(&stage.weights))? {
                let source = index
                    .checked_sub(1)
                    .map_or(&self.input, |before| &self.layers[before].output);
                self.gpu.learn(
                    (stage.geometry, stage.direction),
                    source,
                    &upstream,
                    &of_weights,
                )?;
            }
            if index > 0 || to_input {
                upstream = network.send_back(
                    &self.gpu,
                    stage,
                    &upstream,
                    &Finish::none(),
                    Rounding::Free,
                )?;
            }
        }
        Ok(to_input.then_some(upstream))
    }
}
