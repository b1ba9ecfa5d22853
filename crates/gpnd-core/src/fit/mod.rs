//! From normal data to a detector.

mod autoencoder;
mod checkpoint;
mod history;
mod manifold;
mod neighbours;
mod own_networks;
mod photos;
mod run;
mod series;

use crate::model::{Engine, Scores};
use crate::{Config, Detector, Error, FeatureCache, Parts, Result, Summary};
use candle_core::{Device, Tensor};
use gpnd_backbone::Download;
use gpnd_data::{Dataset, ImageSize, Preprocessing, RegionOfInterest, Series, Split};
use gpnd_kernels::Grid;
use gpnd_manifold::{Manifold, Networks, Progress};
use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;

type AnyError = Box<dyn std::error::Error + Send + Sync>;
type TrainOwn<'a> = Box<dyn FnMut(&Tensor, Grid) -> Result<Networks, AnyError> + 'a>;
type Observer<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + 'a>;

impl Detector {
    /// Learns from normal samples, and calibrates the threshold on samples that it has not seen.
    /// [`Self::notes`] says what it left out. [`Fit`] adds progress, checkpoints and calibration
    /// data of your own.
    ///
    /// # Errors
    /// If a setting is invalid, many samples cannot be read, the samples are too few for a
    /// false-alarm rate other than the default, or training diverges or collapses.
    pub fn fit(normal: &Dataset, config: &Config) -> Result<Self> {
        Fit::new(normal, config).run()
    }
}

/// What each kind of model learns, before calibration.
struct Fitted {
    preprocessing: Preprocessing,
    summary: Summary,
    engine: Engine,
    /// The scores of the samples in the folds.
    held_out: Scores,
}

/// [`Detector::fit`] with more say in how it runs.
///
/// ```no_run
/// use gpnd_core::{Config, Fit, data};
/// use std::ops::ControlFlow;
///
/// let (good, later) = (data::open("parts/good")?, data::open("parts/next-lot")?);
/// let detector = Fit::new(&good, &Config::default())
///     .calibration(&later)
///     .checkpoint("line3.checkpoint")
///     .observer(|progress| {
///         progress.hint().inspect(|hint| eprintln!("{hint}"));
///         eprintln!("{} of {}", progress.iteration, progress.iterations);
///         ControlFlow::Continue(())
///     })
///     .run()?;
/// # Ok::<(), gpnd_core::Error>(())
/// ```
#[must_use = "nothing happens until `run`"]
pub struct Fit<'a> {
    normal: Dataset,
    config: Config,
    /// Whether too few samples for the rate are an error.
    rate_is_strict: bool,
    calibration: Option<Dataset>,
    outliers: Option<Dataset>,
    /// What the run finds the normal data to be.
    series: Option<Series>,
    region: Option<RegionOfInterest>,
    device: Device,
    checkpoint: Option<PathBuf>,
    resume: bool,
    cache: Option<FeatureCache>,
    train_own: Option<TrainOwn<'a>>,
    observer: Observer<'a>,
    downloads: Box<dyn FnMut(Download) -> ControlFlow<()> + 'a>,
}

impl<'a> Fit<'a> {
    /// A fit on `normal` samples.
    pub fn new(normal: &Dataset, config: &Config) -> Self {
        Self {
            normal: normal.clone(),
            config: config.clone(),
            rate_is_strict: config.false_alarm_rate != Config::default().false_alarm_rate,
            calibration: None,
            outliers: None,
            series: None,
            region: None,
            device: Device::Cpu,
            checkpoint: None,
            resume: false,
            cache: None,
            train_own: None,
            observer: Box::new(|_| ControlFlow::Continue(())),
            downloads: Box::new(|_| ControlFlow::Continue(())),
        }
    }

    /// Refuses data that is too small for the false-alarm rate, even if that is the default.
    pub fn strict_rate(self) -> Self {
        Self {
            rate_is_strict: true,
            ..self
        }
    }

    /// Calibrates on these normal samples, as [`Detector::calibrate`] does, and not on the others.
    /// Use this when the others resemble each other more than new samples will, as one lot's do.
    pub fn calibration(self, normal: &Dataset) -> Self {
        Self {
            calibration: Some(normal.clone()),
            ..self
        }
    }

    /// Sets the threshold as the dissertation does: for the best F1 between these labelled outliers
    /// and held-out normal samples. The robust prior takes its own threshold from them too.
    pub fn outliers(self, outliers: &Dataset) -> Self {
        Self {
            outliers: Some(outliers.clone()),
            ..self
        }
    }

    /// Judges only this part of each image, in the fit and ever after.
    pub fn region_of_interest(self, region: RegionOfInterest) -> Self {
        Self {
            region: Some(region),
            ..self
        }
    }

    /// Trains on `device`, where the detector then scores. [`open_device`](crate::open_device) gives one by name.
    /// The default model of vectors stays on the CPU.
    pub fn device(self, device: &Device) -> Self {
        Self {
            device: device.clone(),
            ..self
        }
    }

    /// Saves the run to `path` every few seconds, and goes on from there if the file is from the
    /// same data and settings. Another file there is renamed to `path.1`, `path.2` and so on.
    /// Delete the checkpoint once the detector is safely saved.
    ///
    /// With a backbone it is a [`FeatureCache`], of which a fit takes whatever it has a use for. The
    /// default fit on vectors makes none.
    pub fn checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self {
            checkpoint: Some(path.into()),
            resume: false,
            ..self
        }
    }

    /// As [`Self::checkpoint`], but a file from other data, settings or thread count is an error.
    pub fn resume(self, path: impl Into<PathBuf>) -> Self {
        Self {
            resume: true,
            ..self.checkpoint(path)
        }
    }

    /// Uses an encoder and a decoder of your own, which `train` makes from the preprocessed training
    /// samples: `(N, D)` vectors or `(N, H, W, C)` images, on the fit's device. A cross-fit calls it
    /// six times. The `own_networks` example shows it.
    ///
    /// The detector has the default score without a critic. It cannot be saved or exported.
    pub fn networks<M, E>(self, mut train: impl FnMut(&Tensor) -> Result<M, E> + 'a) -> Self
    where
        M: Manifold + Send + Sync + 'static,
        E: Into<AnyError>,
    {
        let train = move |samples: &Tensor, grid| {
            Ok(Networks::own(
                train(samples).map_err(Into::into)?,
                grid,
                samples.device(),
            ))
        };
        Self {
            train_own: Some(Box::new(train)),
            ..self
        }
    }

    /// Takes a backbone's features from `cache`, and adds to it. So does the detector.
    pub fn feature_cache(self, cache: &FeatureCache) -> Self {
        Self {
            cache: Some(cache.clone()),
            ..self
        }
    }

    /// Shows a backbone's download to `observer`, which can stop it.
    pub fn download_observer(self, observer: impl FnMut(Download) -> ControlFlow<()> + 'a) -> Self {
        Self {
            downloads: Box::new(observer),
            ..self
        }
    }

    /// Shows each iteration, with a backbone each image, or with neighbours each fold, to `observer`.
    /// The count includes those of cross-fitting, which come first. If `observer` breaks, the
    /// checkpoint is saved and [`Self::run`] gives [`Error::Stopped`].
    pub fn observer(self, observer: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self {
            observer: Box::new(observer),
            ..self
        }
    }

    /// The part of the record that every kind of model has.
    fn summary(&self, split: &Split) -> Summary {
        let count = |parts: &[Vec<usize>]| parts.iter().map(Vec::len).sum();
        Summary {
            method: self.config.method,
            recipe: None,
            backbone: None,
            samples: Parts {
                training: split.training.len(),
                held_out: count(&split.folds),
                calibration: count(&split.calibration),
            },
            folds: split.refits().len(),
            iterations: 0,
            losses: Vec::new(),
            stretch: None,
        }
    }

    fn preprocessing(&self, training: &Dataset, size: ImageSize) -> Result<Preprocessing> {
        let mut preprocessing = Preprocessing::fit(training, size)?.with_window_for(training)?;
        if let Some(region) = &self.region {
            preprocessing = preprocessing.with_region_of_interest(region)?;
        }
        // Data that does not suit it should cost no training time.
        let calibration = self.calibration.iter().filter(|_| self.series.is_none());
        for other in calibration.chain(&self.outliers) {
            preprocessing.reader(other)?;
        }
        Ok(preprocessing)
    }

    /// Shows `progress` to the observer, which may stop the run.
    fn report(&mut self, progress: &Progress) -> Result<()> {
        match (self.observer)(progress) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Stopped {
                iteration: progress.iteration,
            }),
        }
    }
}

impl fmt::Debug for Fit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Fit");
        fields
            .field("normal", &self.normal)
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
