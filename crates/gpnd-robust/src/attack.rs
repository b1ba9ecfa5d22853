//! The projected-gradient attack of equation 4.42.

use crate::error::check;
use crate::{Error, Result};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Loss, to_device};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// How a perturbation is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Norm {
    /// The Euclidean length.
    Two,
    /// The largest change of one value.
    Maximum,
}

gpnd_density::named_values!(Norm: Two, Maximum);

/// Projected gradient descent (PGD): finds the perturbation of each sample that most misleads a score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attack {
    /// How perturbations are measured.
    pub norm: Norm,
    /// The largest one, from 0 to 1e6.
    pub radius: f32,
    /// Gradient steps, at least 1. Together they are 2.5 times as long as the radius.
    pub steps: usize,
    /// The least and the greatest value that a sample may hold.
    pub range: [f32; 2],
}

impl Attack {
    /// 40 steps within `radius`, on pixels in `[0, 1]`.
    pub fn on_pixels(norm: Norm, radius: f32) -> Self {
        Self {
            norm,
            radius,
            steps: 40,
            range: [0.0, 1.0],
        }
    }

    /// Lowers the score of each sample that `is_novel`, and raises that of the others. `score` gives
    /// a value for each row of a batch, higher for more novel, with its gradient. The result has the
    /// worst version of each sample that the search met.
    ///
    /// # Errors
    /// Those of `score`, and if a setting is outside its range or the sizes do not match.
    pub fn run<E: From<Error>>(
        &self,
        samples: &Tensor,
        is_novel: &[bool],
        mut score: impl FnMut(&Tensor) -> Result<Loss, E>,
    ) -> Result<Tensor, E> {
        let (start, size) = self.rows(samples)?;
        let count = start.len() / size;
        let require = |holds: bool, what| {
            if holds {
                Ok(())
            } else {
                Err(Error::Mismatched {
                    samples: count,
                    what,
                })
            }
        };
        require(is_novel.len() == count, "a label")?;
        let (mut current, mut worst, mut worst_losses) =
            (start.clone(), start.clone(), vec![f32::NEG_INFINITY; count]);
        for _ in 0..=self.steps {
            let Loss { value, gradient } = score(&tensor_like(samples, &current)?)?;
            let (scores, mut gradient) = (values(&value)?, values(&gradient)?);
            require(
                scores.len() == count && gradient.len() == start.len(),
                "a score and a gradient",
            )?;
            for row in 0..count {
                let (place, sign) = (
                    row * size..(row + 1) * size,
                    if is_novel[row] { -1.0 } else { 1.0 },
                );
                let (sample, slopes) = (&mut current[place.clone()], &mut gradient[place.clone()]);
                if sign * scores[row] > worst_losses[row] {
                    worst_losses[row] = sign * scores[row];
                    worst[place.clone()].copy_from_slice(sample);
                }
                for (slope, &value) in slopes.iter_mut().zip(&*sample) {
                    // Clipping would undo a step out of the range, so the other values get it.
                    let is_blocked = if sign * *slope > 0.0 {
                        value >= self.range[1]
                    } else {
                        value <= self.range[0]
                    };
                    *slope = if is_blocked || !slope.is_finite() {
                        0.0
                    } else {
                        sign * *slope
                    };
                }
                self.shift(
                    sample,
                    slopes,
                    2.5 * self.radius / self.steps as f32,
                    &start[place],
                );
            }
        }
        Ok(tensor_like(samples, &worst)?)
    }

    /// The samples with random perturbations of the full radius, to compare an attack with.
    ///
    /// # Errors
    /// If a setting is outside its range, or there are no samples.
    pub fn noise(&self, samples: &Tensor, rng: &mut impl Rng) -> Result<Tensor> {
        let (start, size) = self.rows(samples)?;
        let mut noisy = start.clone();
        for (sample, start) in noisy.chunks_mut(size).zip(start.chunks(size)) {
            // Values at an end of the range move inward, so that clipping does not shorten the noise.
            let direction = start
                .iter()
                .map(|&value| match rng.sample::<f32, _>(StandardNormal) {
                    draw if value <= self.range[0] => draw.abs(),
                    draw if value >= self.range[1] => -draw.abs(),
                    draw => draw,
                });
            self.shift(sample, &direction.collect::<Vec<_>>(), self.radius, start);
        }
        tensor_like(samples, &noisy)
    }

    /// Moves `sample` by `length` toward `direction`, then back into the ball around `start` and the range.
    fn shift(&self, sample: &mut [f32], direction: &[f32], length: f32, start: &[f32]) {
        let norm = |vector: &[f32]| {
            vector
                .iter()
                .map(|&value| f64::from(value).powi(2))
                .sum::<f64>()
                .sqrt()
                .max(1e-30) as f32
        };
        let (direction_length, radius) = (norm(direction), self.radius);
        let offsets = sample
            .iter()
            .zip(start)
            .zip(direction)
            .map(|((value, start), &toward)| match self.norm {
                Norm::Two => value - start + length * toward / direction_length,
                Norm::Maximum => (value - start
                    + if toward == 0.0 {
                        0.0
                    } else {
                        length.copysign(toward)
                    })
                .clamp(-radius, radius),
            });
        let offsets: Vec<f32> = offsets.collect();
        let shrink = if self.norm == Norm::Two {
            (radius / norm(&offsets)).min(1.0)
        } else {
            1.0
        };
        for ((value, start), offset) in sample.iter_mut().zip(start).zip(offsets) {
            *value = (start + shrink * offset).clamp(self.range[0], self.range[1]);
        }
    }

    /// Checks the settings, and gives the samples' values and the size of one.
    fn rows(&self, samples: &Tensor) -> Result<(Vec<f32>, usize)> {
        check("the attack's radius", self.radius, [0.0, 1e6])?;
        check("the attack's steps", self.steps as f64, [1.0, 1e9])?;
        check(
            "the top of the attack's range",
            self.range[1],
            [self.range[0].into(), f64::INFINITY],
        )?;
        check(
            "the number of values to attack",
            samples.elem_count() as f64,
            [1.0, f64::INFINITY],
        )?;
        Ok((values(samples)?, samples.elem_count() / samples.dim(0)?))
    }
}

fn values(tensor: &Tensor) -> Result<Vec<f32>> {
    Ok(tensor.flatten_all()?.to_vec1()?)
}

fn tensor_like(template: &Tensor, values: &[f32]) -> Result<Tensor> {
    Ok(to_device(
        &Tensor::from_slice(values, template.shape(), &Device::Cpu)?,
        template.device(),
    )?)
}
