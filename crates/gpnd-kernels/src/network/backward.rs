//! The backward pass.

use super::Pass;
use crate::cpu::channels::gate;
use crate::cpu::conv::Conv;
use crate::cpu::in_pool;
use crate::cpu::pool::Buffer;
use crate::{Error, Gradient, Result, slices};
use candle_core::Tensor;

/// Each method takes `outer`, the gradient of some loss with respect to [`Pass::output`].
/// It fails if a shape is wrong, or `outer` is not `f32` on the CPU.
impl Pass {
    /// Adds the parameters' gradient to `gradient`, and returns the input's.
    pub fn backward(&self, outer: &Tensor, gradient: &mut Gradient) -> Result<Tensor> {
        self.shaped_like_input(self.propagate(outer, Some(gradient), true)?)
    }

    /// Only adds the parameters' gradient to `gradient`.
    pub fn parameter_gradient(&self, outer: &Tensor, gradient: &mut Gradient) -> Result<()> {
        self.propagate(outer, Some(gradient), false).map(drop)
    }

    /// Only returns the input's gradient.
    pub fn input_gradient(&self, outer: &Tensor) -> Result<Tensor> {
        self.shaped_like_input(self.propagate(outer, None, true)?)
    }

    fn shaped_like_input(&self, values: Option<Buffer>) -> Result<Tensor> {
        let dims = self.network.architecture.input().batch(self.trace.samples);
        slices::tensor(values.as_deref().unwrap_or_default().to_vec(), &dims)
    }

    fn propagate(
        &self,
        outer: &Tensor,
        gradient: Option<&mut Gradient>,
        to_input: bool,
    ) -> Result<Option<Buffer>> {
        let network = &self.network;
        Error::check_shape("the output's gradient", self.output().dims(), outer.dims())?;
        let mut gradient = gradient.map(|gradient| gradient.0.as_mut_slice());
        if let Some(gradient) = &gradient {
            Error::check_shape("the gradient", network.parameters.dims(), &[gradient.len()])?;
        }
        let outer = slices::read(outer, |outer| network.pool.copy(outer))?;
        slices::read(&network.parameters, |parameters| {
            in_pool(|| {
                (0..self.trace.steps.len())
                    .rev()
                    .try_fold(outer, |outer, index| {
                        self.step_back(
                            index,
                            outer,
                            parameters,
                            gradient.as_deref_mut(),
                            to_input || index > 0,
                        )
                    })
            })
        })
    }

    fn step_back(
        &self,
        index: usize,
        mut outer: Buffer,
        parameters: &[f32],
        mut gradient: Option<&mut [f32]>,
        to_source: bool,
    ) -> Option<Buffer> {
        let (network, trace) = (&self.network, &self.trace);
        let stage = &network.architecture.stages()[index];
        let gates = &*self.primal.as_ref().unwrap_or(trace).steps[index].output;
        let mut add = |place: &std::ops::Range<usize>, values: &[f32]| {
            if let Some(gradient) = &mut gradient {
                gradient[place.clone()]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(sum, value)| *sum += value);
            }
        };

        let of_bias = match (&stage.norm, &trace.steps[index].normalised) {
            (Some(norm), Some((statistics, linear))) => {
                let scale = &parameters[norm.scale.clone()];
                let of = statistics.backward(
                    network.isa,
                    &mut outer,
                    (gates, stage.slope),
                    linear,
                    scale,
                );
                add(&norm.scale, &of.scale);
                of.shift
            }
            _ => {
                let zeros = vec![0.0; stage.bias.len()];
                let sums = gate(
                    network.isa,
                    &mut outer,
                    (gates, stage.slope),
                    (gates, &zeros),
                );
                sums.first.iter().map(|&sum| sum as f32).collect()
            }
        };
        if self.primal.is_none() {
            add(&stage.bias, &of_bias);
        }

        let source = index
            .checked_sub(1)
            .map_or(&trace.input, |before| &trace.steps[before].output);
        Conv::for_batch(stage.geometry, network.isa, trace.samples).backward(
            stage.direction,
            &outer,
            to_source.then(|| &parameters[stage.weights.clone()]),
            gradient.map(|gradient| (&**source, &mut gradient[stage.weights.clone()])),
            &network.pool,
        )
    }
}
