//! Everything between a raw sample and its score.

use crate::photos::Photos;
use crate::pixels::Pixels;
use crate::{Explanation, Result, Summary};
use candle_core::Device;
use gpnd_data::{Fingerprints, Preprocessing};

/// Writes the preprocessed sample with this index.
pub(crate) type Load<'a> = &'a (dyn Fn(usize, &mut [f32]) -> Result<()> + Sync);

#[derive(Debug)]
pub(crate) struct Model {
    pub preprocessing: Preprocessing,
    /// The names of the classes that the engine tells apart, if any.
    pub classes: Vec<String>,
    pub summary: Summary,
    /// Of the samples that it learned from. A file of format version 1 has none.
    pub fingerprints: Option<Fingerprints>,
    pub engine: Engine,
}

#[derive(Debug)]
pub(crate) enum Engine {
    /// An autoencoder on the samples' own values.
    Pixels(Box<Pixels>),
    /// Linear manifolds on a backbone's features.
    Photos(Box<Photos>),
}

/// A sample's score, which is not finite if the networks overflowed, and its likeliest class.
pub(crate) type Judged = (f64, Option<usize>);

/// Each method that takes samples gives a result for each index below `count`. A sample that cannot
/// be loaded fails alone.
impl Engine {
    pub(crate) fn judge(&self, count: usize, load: Load) -> Result<Vec<Result<Judged>>> {
        match self {
            Self::Pixels(pixels) => pixels.judge(count, load),
            Self::Photos(photos) => photos.judge(count, load),
        }
    }

    pub(crate) fn explain(&self, count: usize, load: Load) -> Result<Vec<Result<Explanation>>> {
        match self {
            Self::Pixels(pixels) => pixels.explain(count, load),
            Self::Photos(photos) => photos.explain(count, load),
        }
    }

    /// Enough samples to keep the device busy.
    pub(crate) fn batch_size(&self) -> usize {
        match self {
            Self::Pixels(pixels) => pixels.batch_size(),
            Self::Photos(_) => crate::photos::batch_size(),
        }
    }

    pub(crate) fn device(&self) -> &Device {
        match self {
            Self::Pixels(pixels) => pixels.trained.autoencoder.device(),
            Self::Photos(photos) => &photos.device,
        }
    }

    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(match self {
            Self::Pixels(pixels) => Self::Pixels(pixels.to_device(device)?.into()),
            Self::Photos(photos) => Self::Photos(photos.to_device(device)?.into()),
        })
    }
}

impl Model {
    pub(crate) fn with_engine(&self, engine: Engine) -> Self {
        Self {
            preprocessing: self.preprocessing.clone(),
            classes: self.classes.clone(),
            summary: self.summary.clone(),
            fingerprints: self.fingerprints.clone(),
            engine,
        }
    }
}
