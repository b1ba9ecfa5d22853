//! Normal and abnormal samples from a fitted detector.

use crate::samples::LoadedSamples;
use crate::{Detector, Error, Outputs, Result, Verdict};
use candle_core::Tensor;
use gpnd_data::{Dataset, Shape};
use gpnd_density::{Measurement, Wanted};
use gpnd_manifold::Samples;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use std::ops::RangeInclusive;

/// The boundary is sought from 2⁻⁸ to 2⁸ times a sample's own residual.
const OCTAVES: f64 = 8.0;
/// This many bisections find it to 0.1%.
const BISECTIONS: i32 = 13;
const GREATEST_DISTANCE: f64 = 1e6;

/// What [`Detector::synthesise`] makes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Synthesis {
    /// The new samples, as [`Detector::preprocess`] gives them: `(N, H, W, C)`, with pixels in
    /// `[0, 1]` and vectors standardised.
    pub samples: Tensor,
    /// What the detector says of each.
    pub verdicts: Vec<Verdict>,
}

/// The line from a sample's projection along its residual, or against it.
struct Ray {
    projection: Vec<f32>,
    residual: Vec<f32>,
}

impl Detector {
    /// Makes a new sample from each of the normal `sources`, after equations 4.60 and 4.61 of the
    /// dissertation. It starts at the source's projection onto the manifold, and moves along the
    /// source's residual or against it, by a distance drawn uniformly from `distances`.
    ///
    /// The unit is the distance at which that line crosses this detector's threshold. So 0 is on the
    /// manifold, `0.0..=0.9` gives normal samples, and `1.1..=4.0` novel ones. The score need not rise
    /// steadily, so [`Synthesis::verdicts`] has the last word. A projection that is novel already
    /// hardly moves. The same `seed` gives the same sides, whatever the distances.
    ///
    /// # Errors
    /// [`Error::NoDecoder`] unless the model is an autoencoder. It also fails unless `distances` is a
    /// range within 0 to 1e6, and as [`Self::score`] does.
    pub fn synthesise(
        &self,
        sources: &Dataset,
        distances: RangeInclusive<f64>,
        seed: u64,
    ) -> Result<Synthesis> {
        let model = self.manifold_model();
        let measurer = model.ok_or(Error::NoDecoder(self.model_name()))?.measurer();
        let (nearest, farthest) = distances.into_inner();
        for (value, least) in [(nearest, 0.0), (farthest, nearest)] {
            if !(least..=GREATEST_DISTANCE).contains(&value) {
                return Err(Error::InvalidSetting {
                    name: "a distance",
                    value,
                    rule: "from 0 to 1e6, with the nearer one first",
                });
            }
        }
        let sources = LoadedSamples::new(&self.form(sources)?, self.preprocessing())?;
        let wanted = Wanted {
            reconstruction: true,
            ..Wanted::default()
        };
        let load = |index, sample: &mut [f32]| {
            sources.copy(index, sample);
            Ok(())
        };
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let rays = (measurer
            .measure(wanted, sources.count(), load, |measurement| measurement)?
            .into_iter())
        .map(|measurement: Result<_>| Ok(Ray::new(measurement?, rng.random())))
        .collect::<Result<Vec<_>>>()?;

        // Each of these is the base-2 logarithm of a multiple of its ray's residual.
        let mut boundaries = vec![0.0f64; rays.len()];
        for round in 1..=BISECTIONS {
            let verdicts = self.verdicts_along(&rays, &|index| boundaries[index].exp2())?;
            let step = OCTAVES * 0.5f64.powi(round);
            for (boundary, verdict) in boundaries.iter_mut().zip(verdicts) {
                *boundary += if verdict.is_novel { -step } else { step };
            }
        }
        let multiples: Vec<f64> = (boundaries.into_iter())
            .map(|boundary| boundary.exp2() * rng.random_range(nearest..=farthest))
            .collect();

        let shape = self.input_shape();
        let mut values = vec![0.0; rays.len() * shape.len()];
        for (index, sample) in values.chunks_mut(shape.len()).enumerate() {
            rays[index].write(multiples[index], shape, sample);
        }
        Ok(Synthesis {
            samples: Tensor::from_vec(values, &sources.grid().batch(rays.len()), self.device())?,
            verdicts: self.verdicts_along(&rays, &|index| multiples[index])?,
        })
    }

    fn verdicts_along(
        &self,
        rays: &[Ray],
        multiple: &(dyn Fn(usize) -> f64 + Sync),
    ) -> Result<Vec<Verdict>> {
        let load = |index: usize, sample: &mut [f32]| {
            rays[index].write(multiple(index), self.input_shape(), sample);
            Ok(())
        };
        let id = |index| format!("synthetic sample {index}");
        let judged = self.judge(rays.len(), &load, Outputs::default(), id)?;
        judged
            .into_iter()
            .map(|judged| Ok(judged?.verdict))
            .collect()
    }
}

impl Ray {
    fn new(
        Measurement {
            sample,
            reconstruction,
            ..
        }: Measurement,
        is_reversed: bool,
    ) -> Self {
        let side = if is_reversed { -1.0 } else { 1.0 };
        let pairs = sample.iter().zip(&reconstruction);
        Self {
            residual: pairs
                .map(|(value, nearest)| side * (value - nearest))
                .collect(),
            projection: reconstruction,
        }
    }

    /// Writes the point at this `multiple` of the residual.
    fn write(&self, multiple: f64, shape: Shape, sample: &mut [f32]) {
        for ((value, start), step) in sample.iter_mut().zip(&self.projection).zip(&self.residual) {
            *value = start + multiple as f32 * step;
            if matches!(shape, Shape::Image { .. }) {
                *value = value.clamp(0.0, 1.0);
            }
        }
    }
}
