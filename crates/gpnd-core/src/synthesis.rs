//! Normal and abnormal samples from a fitted detector.

use crate::samples::LoadedSamples;
use crate::{Detector, Error, Outputs, Result, Verdict};
use candle_core::Tensor;
use gpnd_data::{Dataset, Shape};
use gpnd_density::Wanted;
use gpnd_manifold::Samples;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use std::ops::RangeInclusive;

const GREATEST_DISTANCE: f32 = 1e6;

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

impl Detector {
    /// Makes a new sample from each of the normal `sources`, after equations 4.60 and 4.61 of the
    /// dissertation. It starts at the source's projection onto the manifold, and moves along the
    /// source's residual or against it, by a distance drawn uniformly from `distances`.
    ///
    /// The unit is that residual's length. So 0 is on the manifold, `0.0..=1.0` is no farther off it
    /// than real samples are, and `8.0..=16.0` is far off. The same `seed` gives the same sides,
    /// whatever the distances.
    ///
    /// # Errors
    /// [`Error::NoDecoder`] unless the model is an autoencoder. It also fails unless `distances` is a
    /// range within 0 to 1e6, and as [`Self::score`] does.
    pub fn synthesise(
        &self,
        sources: &Dataset,
        distances: RangeInclusive<f32>,
        seed: u64,
    ) -> Result<Synthesis> {
        let model = self.manifold_model();
        let measurer = model.ok_or(Error::NoDecoder(self.model_name()))?.measurer();
        let (nearest, farthest) = distances.into_inner();
        for (value, least) in [(nearest, 0.0), (farthest, nearest)] {
            if !(least..=GREATEST_DISTANCE).contains(&value) {
                return Err(Error::InvalidSetting {
                    name: "a distance",
                    value: value.into(),
                    rule: "from 0 to 1e6, with the nearer one first",
                });
            }
        }
        let sources = LoadedSamples::new(&self.form(sources)?, self.preprocessing())?;
        let (count, size) = (sources.count(), sources.size());
        let wanted = Wanted {
            reconstruction: true,
            ..Wanted::default()
        };
        let load = |index, sample: &mut [f32]| {
            sources.copy(index, sample);
            Ok::<_, Error>(())
        };
        let (mut rng, mut values) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
        for measurement in measurer.measure(wanted, count, load, |measurement| measurement)? {
            let measurement = measurement?;
            let side = if rng.random() { 1.0 } else { -1.0 };
            let multiple = side * (nearest + (farthest - nearest) * rng.random::<f32>());
            let pairs = measurement.sample.iter().zip(&measurement.reconstruction);
            values.extend(pairs.map(|(real, projected)| projected + multiple * (real - projected)));
        }
        if matches!(self.input_shape(), Shape::Image { .. }) {
            values
                .iter_mut()
                .for_each(|value| *value = value.clamp(0.0, 1.0));
        }

        let load = |index: usize, sample: &mut [f32]| {
            sample.copy_from_slice(&values[index * size..][..size]);
            Ok(())
        };
        let id = |index| format!("synthetic sample {index}");
        let judged = self
            .judge(count, &load, Outputs::default(), id)?
            .into_iter();
        Ok(Synthesis {
            verdicts: judged
                .map(|judged| Ok(judged?.verdict))
                .collect::<Result<_>>()?,
            samples: Tensor::from_vec(values, &sources.grid().batch(count), self.device())?,
        })
    }
}
