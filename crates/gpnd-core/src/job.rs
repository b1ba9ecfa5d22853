//! What a model is given to learn from.

use crate::{Config, Error, FeatureCache, Learner, Note, Result, Summary};
use candle_core::Device;
use gpnd_backbone::Download;
use gpnd_calibrate::{Fitted, Run, Split};
use gpnd_data::{Dataset, ImageSize, Preprocessing, RegionOfInterest};
use gpnd_manifold::{Losses, Progress};
use gpnd_series::Series;
use rand::rngs::ChaCha8Rng;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

type Observer<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + 'a>;

/// A fit whose plan is made. The model adds to the summary and the notes.
pub(crate) struct Job<'a> {
    pub config: Config,
    pub options: Options<'a>,
    pub preprocessor: Preprocessor,
    pub series: Option<Series>,
    /// The screened normal samples, which the split indexes.
    pub samples: Dataset,
    pub outliers: Option<Dataset>,
    pub classes: Vec<String>,
    pub split: Arc<Split>,
    pub rng: ChaCha8Rng,
    pub summary: Summary,
    pub notes: Vec<Note>,
}

impl Job<'_> {
    pub(crate) fn cross_fit<L: Learner>(&mut self, learner: &mut L) -> Result<Fitted<L::Model>> {
        let size = self.config.image_size()?;
        let preprocess = |training: &Dataset| Ok(self.preprocessor.fit(training, size)?);
        let runs = self.split.refits().len() + 1;
        let mut observer = |run: &Run| Ok(self.options.report_step(run.number + 1, runs)?);
        Ok(self.split.fit(
            &self.samples,
            learner,
            &preprocess,
            &mut self.rng,
            &mut observer,
        )?)
    }
}

/// How a fit runs, as against what it learns.
pub(crate) struct Options<'a> {
    pub device: Device,
    pub checkpoint: Option<PathBuf>,
    pub resume: bool,
    pub cache: Option<FeatureCache>,
    /// A backbone's features so far, which a second fit without the outliers takes too.
    pub features: Option<FeatureCache>,
    pub observer: Observer<'a>,
    pub downloads: Box<dyn FnMut(Download) -> ControlFlow<()> + 'a>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            device: Device::Cpu,
            checkpoint: None,
            resume: false,
            cache: None,
            features: None,
            observer: Box::new(|_| ControlFlow::Continue(())),
            downloads: Box::new(|_| ControlFlow::Continue(())),
        }
    }
}

impl Options<'_> {
    /// Shows `progress` to the observer, which may stop the fit.
    pub(crate) fn report(&mut self, progress: &Progress) -> Result<()> {
        match (self.observer)(progress) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Stopped {
                iteration: progress.iteration,
            }),
        }
    }

    /// As [`Self::report`], for work that has no losses.
    pub(crate) fn report_step(&mut self, iteration: usize, iterations: usize) -> Result<()> {
        self.report(&Progress {
            iteration,
            iterations,
            epoch: 0,
            losses: Losses::default(),
        })
    }
}

pub(crate) struct Preprocessor {
    pub region: Option<RegionOfInterest>,
    /// The other data that the model will score. If it does not suit, that should cost no training time.
    pub others: Vec<Dataset>,
}

impl Preprocessor {
    pub(crate) fn fit(&self, training: &Dataset, size: ImageSize) -> Result<Preprocessing> {
        let mut preprocessing = Preprocessing::fit(training, size)?.with_window_for(training)?;
        if let Some(region) = &self.region {
            preprocessing = preprocessing.with_region_of_interest(region)?;
        }
        for other in &self.others {
            preprocessing.reader(other)?;
        }
        Ok(preprocessing)
    }
}
