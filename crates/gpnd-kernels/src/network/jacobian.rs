//! Exact Jacobians, in one pass for each input or for each output, whichever are fewer.

use super::{Network, Plan};
use crate::cpu::conv::{Conv, Packed};
use crate::cpu::pool::Pool;
use crate::cpu::simd::{Isa, with_simd};
use crate::{Error, Result, slices};
use candle_core::Tensor;

/// A frozen network that gives its Jacobians on the CPU. It runs on the calling thread, and any
/// number of threads can share it.
pub struct Jacobian {
    plan: Plan,
    /// Each layer's transpose, if there are fewer outputs than inputs.
    reversed: Option<Vec<Packed>>,
    isa: Isa,
}

impl Network {
    /// Each sample's Jacobian in [`Mode::Eval`](super::Mode::Eval), as `(N, smaller, larger)`,
    /// where these are the sizes of the input and the output. So it holds the Jacobian's columns if
    /// the input is the smaller, and otherwise its rows. A sample's result does not depend on its batch.
    ///
    /// # Errors
    /// As [`Self::forward`].
    pub fn jacobians(&self, input: &Tensor) -> Result<Tensor> {
        if let Some(gpu) = self.check_input(input)? {
            return self.jacobians_on(&gpu, input);
        }
        let (frozen, values) = (self.freeze_jacobian()?, slices::fetch(input)?);
        let (from, to) = (
            self.architecture.input().size(),
            self.architecture.output().size(),
        );
        let all = values
            .chunks(from)
            .map(|sample| frozen.at(sample))
            .collect::<Result<Vec<_>>>()?;
        slices::tensor(all.concat(), &[all.len(), from.min(to), from.max(to)])
    }

    /// A copy of the network as it is now, for [`Jacobian::at`].
    ///
    /// # Errors
    /// If the device fails.
    pub fn freeze_jacobian(&self) -> Result<Jacobian> {
        let (plan, parameters) = (self.freeze()?, slices::fetch(&self.parameters)?);
        let reversed = (plan.input().size() > plan.output().size()).then(|| {
            let stages = self.architecture.stages().iter().map(|stage| {
                let conv = Conv::for_inference(stage.geometry, self.isa, self.precision);
                Packed::new(
                    conv,
                    stage.direction.reversed(),
                    &parameters[stage.weights.clone()],
                    &Pool::default(),
                )
            });
            stages.collect()
        });
        Ok(Jacobian {
            plan,
            reversed,
            isa: self.isa,
        })
    }
}

impl Jacobian {
    /// The Jacobian at one channels-last sample, laid out as by [`Network::jacobians`].
    ///
    /// # Errors
    /// If `sample` has another size.
    pub fn at(&self, sample: &[f32]) -> Result<Vec<f32>> {
        let Plan { steps, pool, .. } = &self.plan;
        Error::check_shape("the sample", &[self.plan.input().size()], &[sample.len()])?;
        // For each layer, the derivative of each output with respect to the linear map's.
        let (mut slopes, mut values) = (Vec::new(), pool.copy(sample));
        for step in steps {
            let mut output = pool.take(step.output.size());
            step.weights.apply(
                &values,
                &mut output,
                &|values| step.affine.apply(values),
                pool,
            );
            let gated = output.iter().zip(step.factors.iter().cycle());
            slopes.push(
                gated
                    .map(|(&value, factor)| {
                        if value > 0.0 {
                            *factor
                        } else {
                            step.slope * factor
                        }
                    })
                    .collect::<Vec<f32>>(),
            );
            values = output;
        }

        let count = sample.len().min(values.len());
        let mut vectors = pool.zeros(count * count);
        vectors
            .iter_mut()
            .step_by(count + 1)
            .for_each(|one| *one = 1.0);
        let ones = vec![1.0; sample.len()];
        let path: Vec<(&Packed, &Vec<f32>)> = match &self.reversed {
            None => steps
                .iter()
                .map(|step| &step.weights)
                .zip(&slopes)
                .collect(),
            Some(reversed) => {
                self.multiply(&mut vectors, &slopes[steps.len() - 1]);
                reversed
                    .iter()
                    .rev()
                    .zip(slopes.iter().rev().skip(1).chain([&ones]))
                    .collect()
            }
        };
        for (weights, slopes) in path {
            let mut next = pool.take(count * slopes.len());
            weights.apply(
                &vectors,
                &mut next,
                &|vectors| self.multiply(vectors, slopes),
                pool,
            );
            vectors = next;
        }
        Ok(vectors.to_vec())
    }

    fn multiply(&self, vectors: &mut [f32], slopes: &[f32]) {
        with_simd!(self.isa, {
            for vector in vectors.chunks_exact_mut(slopes.len()) {
                vector
                    .iter_mut()
                    .zip(slopes)
                    .for_each(|(value, slope)| *value *= slope);
            }
        })
    }
}

impl std::fmt::Debug for Jacobian {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Jacobian").field(&self.plan).finish()
    }
}
