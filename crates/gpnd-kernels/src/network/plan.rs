//! A frozen network for inference.

use super::{NORM_EPSILON, Network};
use crate::cpu::channels::Affine;
use crate::cpu::conv::{Conv, Packed};
use crate::cpu::norm::Statistics;
use crate::cpu::pool::{Buffer, Pool};
use crate::{Error, Grid, Result, slices};
use std::fmt;

/// A network with its weights packed once and its normalisations folded away.
///
/// It runs on the CPU, on the calling thread, and any number of threads can share it. A sample's output is
/// the same to the last bit in any batch.
pub struct Plan {
    input: Grid,
    output: Grid,
    pub(super) steps: Vec<Step>,
    pub(super) pool: Pool,
}

pub(super) struct Step {
    pub weights: Packed,
    pub affine: Affine,
    /// What `affine` multiplies each channel by, and then negative values by.
    pub factors: Vec<f32>,
    pub slope: f32,
    pub output: Grid,
}

impl Network {
    /// A copy of the network as it is now, in [`Mode::Eval`](super::Mode::Eval).
    ///
    /// # Errors
    /// If the device fails.
    pub fn freeze(&self) -> Result<Plan> {
        let (parameters, running) = (
            slices::fetch(&self.parameters)?,
            slices::fetch(&self.statistics)?,
        );
        let steps = self.architecture.stages().iter().map(|stage| {
            let bias = &parameters[stage.bias.clone()];
            let (factors, offsets) = match &stage.norm {
                None => (vec![1.0; bias.len()], bias.to_vec()),
                Some(norm) => {
                    let (mean, variance) =
                        (&running[norm.mean.clone()], &running[norm.variance.clone()]);
                    Statistics::fixed(mean, variance, NORM_EPSILON)
                        .fold(&parameters[norm.scale.clone()], bias)
                }
            };
            let conv = Conv::for_inference(stage.geometry, self.isa, self.precision);
            Step {
                weights: Packed::new(
                    conv,
                    stage.direction,
                    &parameters[stage.weights.clone()],
                    &Pool::default(),
                ),
                affine: Affine::new(self.isa, &factors, &offsets, stage.slope),
                factors,
                slope: stage.slope,
                output: stage.output(),
            }
        });
        let steps = steps.collect();
        let (input, output) = (self.architecture.input(), self.architecture.output());
        Ok(Plan {
            input,
            output,
            steps,
            pool: Pool::default(),
        })
    }
}

impl Plan {
    /// The shape of one input.
    pub fn input(&self) -> Grid {
        self.input
    }

    /// The shape of one output.
    pub fn output(&self) -> Grid {
        self.output
    }

    /// The number of samples that [`Self::run`] takes through the layers together. Give each
    /// thread at least this many for full speed.
    pub fn group_size(&self) -> usize {
        self.steps
            .iter()
            .map(|step| step.weights.images_per_step())
            .max()
            .unwrap_or(1)
    }

    /// Runs the channels-last samples of `input` into `output`, in bounded working memory.
    ///
    /// # Errors
    /// If the slices do not hold the same whole number of samples.
    pub fn run(&self, input: &[f32], output: &mut [f32]) -> Result<()> {
        let (input_size, output_size) = (self.input.size(), self.output.size());
        let samples = input.len() / input_size;
        Error::check_shape("the input", &[samples * input_size], &[input.len()])?;
        Error::check_shape("the output", &[samples * output_size], &[output.len()])?;
        let group = self.group_size();
        for (input, output) in input
            .chunks(group * input_size)
            .zip(output.chunks_mut(group * output_size))
        {
            self.run_group(input, output);
        }
        Ok(())
    }

    fn run_group(&self, input: &[f32], output: &mut [f32]) {
        let samples = input.len() / self.input.size();
        let mut previous: Option<Buffer> = None;
        for (index, step) in self.steps.iter().enumerate() {
            let is_last = index + 1 == self.steps.len();
            let mut next = (!is_last).then(|| self.pool.take(samples * step.output.size()));
            let source = previous.as_deref().unwrap_or(input);
            let target = next.as_deref_mut().unwrap_or(output);
            step.weights.apply(
                source,
                target,
                &|values| step.affine.apply(values),
                &self.pool,
            );
            previous = next;
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("input", &self.input)
            .field("output", &self.output)
            .finish_non_exhaustive()
    }
}
