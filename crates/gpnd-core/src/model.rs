//! Everything between a raw sample and its score.

use crate::photos::Photos;
use crate::{Error, Result, Summary, neighbours};
use candle_core::Device;
use gpnd_data::{Dataset, Fingerprints, Preprocessing, Series};
use gpnd_density::{Calibration, NeighbourModel};
use gpnd_manifold::ManifoldModel;
use gpnd_photo::FeatureExtractor;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A sample's score and its likeliest class.
pub(crate) type Scored = (f64, Option<usize>);

/// Scores by their samples' indices.
pub(crate) type Scores = BTreeMap<usize, f64>;

#[derive(Clone, Debug)]
pub(crate) struct Model {
    /// Forms the samples that the preprocessing takes, if they are readings in time.
    pub series: Option<Series>,
    pub preprocessing: Preprocessing,
    /// The names of the classes that the engine tells apart, if any.
    pub classes: Vec<String>,
    pub summary: Summary,
    /// Of the samples that it learned from. A file of format version 1 has none.
    pub fingerprints: Option<Fingerprints>,
    /// That of normal images, to watch for drift. A file of format version 1 has none.
    pub brightness: Option<Calibration>,
    pub engine: Engine,
}

#[derive(Clone, Debug)]
pub(crate) enum Engine {
    /// An autoencoder on the samples' own values.
    Autoencoder(Arc<ManifoldModel>),
    /// A model of a backbone's features.
    Photos(Arc<Photos>),
    /// The nearest of some normal vectors.
    Neighbours(Arc<NeighbourModel>),
}

impl Engine {
    /// Has `load` write each preprocessed sample below `count`. One that cannot be loaded fails
    /// alone, and so does one whose score is not finite: `id` names it.
    pub(crate) fn score(
        &self,
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
        id: impl Fn(usize) -> String,
    ) -> Result<Vec<Result<Scored>>> {
        let all = match self {
            Self::Autoencoder(model) => {
                let scorer = model.scorer();
                let load = |index, sample: &mut [f32]| {
                    load(index, sample).map(|()| gpnd_data::fill_holes(sample))
                };
                model
                    .measurer()
                    .measure(scorer.wanted(), count, load, |measurement| {
                        (
                            scorer.score(&measurement),
                            measurement.class.map(|(class, _)| class),
                        )
                    })?
            }
            Self::Neighbours(model) => {
                neighbours::score(model, count, load, |_, it| (it.total(), None))?
            }
            Self::Photos(photos) => photos.extractor()?.extract(count, load, |_, features| {
                let score = photos.model.score(&features)?;
                Ok((score.score(), score.class))
            })?,
        };
        let finite = all
            .into_iter()
            .enumerate()
            .map(|(index, scored)| match scored? {
                (score, class) if score.is_finite() => Ok((score, class)),
                _ => Err(Error::Overflow { id: id(index) }),
            });
        Ok(finite.collect())
    }

    /// Enough samples to keep the device busy.
    pub(crate) fn batch_size(&self) -> usize {
        match self {
            Self::Autoencoder(model) => model.measurer().batch_size(),
            Self::Neighbours(model) => ((1 << 20) / model.dim()).clamp(1, 8192),
            Self::Photos(photos) => FeatureExtractor::batch_size(photos.grid),
        }
    }

    pub(crate) fn device(&self) -> &Device {
        match self {
            Self::Autoencoder(model) => model.measurer().networks().device(),
            Self::Neighbours(_) => &Device::Cpu,
            Self::Photos(photos) => &photos.device,
        }
    }

    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(match self {
            Self::Autoencoder(model) => Self::Autoencoder(model.to_device(device)?.into()),
            Self::Neighbours(_) => self.clone(),
            Self::Photos(photos) => {
                Self::Photos(photos.moved(photos.backbone.clone(), device)?.into())
            }
        })
    }
}

impl Model {
    /// The scores of the `samples` at `indices`.
    pub(crate) fn scores(&self, samples: &Dataset, mut indices: Vec<usize>) -> Result<Scores> {
        indices.sort_unstable();
        let samples = samples.select(&indices)?;
        let (reader, mut scores) = (self.preprocessing.reader(&samples)?, Vec::new());
        for batch in samples.batches(self.engine.batch_size()) {
            let batch = batch?;
            let load = |index, sample: &mut [f32]| Ok(reader.read(&batch, index, sample)?);
            let id = |index| samples.id(batch.start() + index);
            for scored in self.engine.score(batch.len(), load, id)? {
                scores.push(scored?.0);
            }
        }
        Ok(indices.into_iter().zip(scores).collect())
    }
}
