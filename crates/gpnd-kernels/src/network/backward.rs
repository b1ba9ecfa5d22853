//! The backward pass on the CPU.

use super::Network;
use super::on_cpu::CpuTrace;
use super::pass::Backward;
use crate::cpu::channels::gate;
use crate::cpu::conv::Conv;
use crate::cpu::in_pool;
use crate::cpu::pool::Buffer;
use crate::{Gradient, Result, slices};
use candle_core::Tensor;
use std::ops::Range;

impl CpuTrace {
    pub(super) fn propagate(
        &self,
        network: &Network,
        upstream: &Tensor,
        gradient: Option<&mut Gradient>,
        backward: Backward,
    ) -> Result<Option<Tensor>> {
        let upstream = slices::read(upstream, |upstream| network.pool.copy(upstream))?;
        let run = |mut gradient: Option<&mut [f32]>| {
            slices::read(&network.parameters, |parameters| {
                in_pool(|| {
                    (0..self.steps.len())
                        .rev()
                        .try_fold(upstream, |upstream, index| {
                            self.step_back(
                                network,
                                index,
                                upstream,
                                parameters,
                                gradient.as_deref_mut(),
                                backward,
                            )
                        })
                })
            })
        };
        let of_input = match gradient {
            Some(gradient) => slices::write(&gradient.0, |gradient| run(Some(gradient)))??,
            None => run(None)?,
        };
        of_input
            .map(|values| {
                slices::tensor(
                    values.to_vec(),
                    &network.architecture.input().batch(self.samples),
                )
            })
            .transpose()
    }

    fn step_back(
        &self,
        network: &Network,
        index: usize,
        mut upstream: Buffer,
        parameters: &[f32],
        mut gradient: Option<&mut [f32]>,
        backward: Backward,
    ) -> Option<Buffer> {
        let stage = &network.architecture.stages()[index];
        let gates = &*self.primal.as_deref().unwrap_or(self).steps[index].output;
        let of_bias = match (&stage.norm, &self.steps[index].normalised) {
            (Some(norm), Some((statistics, linear))) => {
                let scale = &parameters[norm.scale.clone()];
                let earlier = gradient
                    .as_deref()
                    .filter(|_| backward.running_statistics_gradient);
                let borrowed =
                    earlier.map(|all| [&all[norm.scale.clone()], &all[stage.bias.clone()]]);
                let of = statistics.backward(
                    network.isa,
                    &mut upstream,
                    (gates, stage.slope),
                    linear,
                    scale,
                    borrowed,
                );
                add(&mut gradient, &norm.scale, &of.scale);
                of.shift
            }
            _ => {
                let zeros = vec![0.0; stage.bias.len()];
                let sums = gate(
                    network.isa,
                    &mut upstream,
                    (gates, stage.slope),
                    (gates, &zeros),
                );
                sums.first.iter().map(|&sum| sum as f32).collect()
            }
        };
        if self.primal.is_none() {
            add(&mut gradient, &stage.bias, &of_bias);
        }

        let source = index
            .checked_sub(1)
            .map_or(&self.input, |before| &self.steps[before].output);
        Conv::for_batch(stage.geometry, network.isa, network.precision, self.samples).backward(
            stage.direction,
            &upstream,
            (backward.to_input || index > 0).then(|| &parameters[stage.weights.clone()]),
            gradient.map(|gradient| (&**source, &mut gradient[stage.weights.clone()])),
            &network.pool,
        )
    }
}

fn add(gradient: &mut Option<&mut [f32]>, place: &Range<usize>, values: &[f32]) {
    if let Some(gradient) = gradient {
        gradient[place.clone()]
            .iter_mut()
            .zip(values)
            .for_each(|(sum, value)| *sum += value);
    }
}
