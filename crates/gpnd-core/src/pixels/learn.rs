//! What is fitted after the networks: the densities, the classifier and the scale of heat maps.

use super::{Pixels, local_residual};
use crate::loaded::Loaded;
use crate::pixels::instrument::{Instrument, Reading, Wanted};
use crate::pixels::scorer::{Scorer, median};
use crate::{Error, Method, Recipe, Result};
use gpnd_density::LatentDensity;
use gpnd_manifold::{Classifier, Samples, Trained};
use rand::Rng;

/// More codes than this do not improve a latent density.
const MAX_CODES: usize = 60_000;
const SVM_COST: f64 = 1.0;

/// All that is learned from the training samples. The score's terms still need their weights, which
/// come from held-out samples, since residuals are too small on the others.
pub(crate) struct Unweighted {
    pub trained: Trained,
    instrument: Instrument,
    wanted: Wanted,
    latent: Option<LatentDensity>,
    /// The median log density of the training samples' codes.
    usual_latent: f64,
}

/// What an [`Unweighted`] model reads from a sample that it has not seen.
pub(crate) struct HeldOut {
    /// Its `latent` is less the model's usual one. Each fold's codes have a scale of their own,
    /// which shifts all its log densities alike.
    reading: Reading,
    /// The greatest local residual.
    peak: f32,
}

impl Unweighted {
    pub(crate) fn fit(
        recipe: &Recipe,
        mut trained: Trained,
        training: &Loaded,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let mut instrument = Instrument::new(&trained, recipe.jacobian, None)?;
        let images = Wanted {
            images: true,
            ..Wanted::default()
        };
        let some = training.read_every(
            training.count().div_ceil(64),
            &instrument,
            images,
            |_, reading| Ok(reading.nearest),
        )?;
        if some.iter().all(|nearest| *nearest == some[0])
            && !training.all_alike_every(training.count().div_ceil(64))
        {
            return Err(Error::Collapsed(
                "it gives every sample the same constant reconstruction; lower the learning rate",
            ));
        }

        let step = training.count().div_ceil(MAX_CODES);
        let codes = training
            .read_every(step, &instrument, Wanted::default(), |_, reading| {
                Ok(reading.code)
            })?
            .concat();
        if recipe.method == Method::OpenSet {
            let classes: Vec<usize> = (0..training.count())
                .step_by(step)
                .map(|index| training.class(index))
                .collect();
            trained.classifier = Some(Classifier::fit_svm(
                &codes,
                &classes,
                recipe.classes,
                SVM_COST,
            )?);
            instrument = Instrument::new(&trained, recipe.jacobian, None)?;
        }
        let latent = Scorer::fit_latent(recipe, &codes, rng)?;
        let log_densities = latent.iter().flat_map(|density| {
            (codes
                .chunks(recipe.latent)
                .step_by(codes.len().div_ceil(1 << 16)))
            .map(|code| density.log_density(code))
        });
        Ok(Self {
            usual_latent: median(log_densities.collect::<Result<_, _>>()?),
            wanted: Wanted {
                images: true,
                ..Scorer::wanted_for_fitting(recipe, trained.autoencoder.input())
            },
            trained,
            instrument,
            latent,
        })
    }

    pub(crate) fn read(&self, held_out: &Loaded) -> Result<Vec<HeldOut>> {
        let grid = self.trained.autoencoder.input();
        held_out.read(&self.instrument, self.wanted, |_, reading| {
            let latent = (self.latent.as_ref()).map(|density| density.log_density(&reading.code));
            Ok(HeldOut {
                peak: (local_residual(&reading, grid).into_iter()).fold(0.0, f32::max),
                reading: Reading {
                    latent: latent.transpose()?.unwrap_or(0.0) - self.usual_latent,
                    code: Vec::new(),
                    sample: Vec::new(),
                    nearest: Vec::new(),
                    ..reading
                },
            })
        })
    }

    /// Gives the finished model, and the score of each `held_out` sample. This model may have read
    /// them, or others that were trained like it.
    pub(crate) fn weigh(
        self,
        recipe: &Recipe,
        held_out: Vec<HeldOut>,
    ) -> Result<(Pixels, Vec<f64>)> {
        let peak = usual_peak(held_out.iter().map(|sample| sample.peak).collect());
        let readings =
            Vec::from_iter(held_out.into_iter().map(|HeldOut { reading, .. }| Reading {
                latent: reading.latent + self.usual_latent,
                ..reading
            }));
        let grid = self.trained.autoencoder.input();
        let scorer = Scorer::fit(recipe, grid, self.latent, &readings)?;
        for (_, network) in self.trained.networks() {
            network.release_working_memory();
        }
        let pixels = Pixels::new(self.trained, scorer, peak, recipe.jacobian)?;
        let scores = readings
            .iter()
            .map(|reading| pixels.score(reading))
            .collect();
        Ok((pixels, scores))
    }
}

/// The unit of heat maps, from the peak local residuals of normal samples.
fn usual_peak(mut peaks: Vec<f32>) -> f32 {
    peaks.sort_by(f32::total_cmp);
    peaks
        .get(peaks.len() * 9 / 10)
        .map_or(1.0, |peak| peak.max(1e-6))
}
