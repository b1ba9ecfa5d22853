//! From normal data to a detector.

mod input;
mod log;
mod prepare;
mod run;

pub use run::PreparedFit;

use crate::job::Options;
use crate::models::autoencoder::own_networks;
use crate::models::{Offer, own};
use crate::{Config, Detector, FeatureCache, Learner, Result};
use candle_core::{Device, Tensor};
use candle_nn::VarMap;
use gpnd_backbone::Download;
use gpnd_calibrate::AnyError;
use gpnd_data::{Dataset, RegionOfInterest};
use gpnd_manifold::{Manifold, Progress};
use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;

impl Detector {
    /// Learns from normal samples, and calibrates the threshold on samples that it has not seen.
    /// It leaves out the rows that a label column marks as faults, and
    /// [`Self::notes`] says what else. [`Fit`] adds progress, checkpoints and calibration
    /// data of your own.
    ///
    /// # Errors
    /// If a setting is invalid, many samples cannot be read, the samples are too few for a
    /// false-alarm rate other than the default, or training diverges or collapses.
    pub fn fit(normal: &Dataset, config: &Config) -> Result<Self> {
        Fit::new(normal, config).run()
    }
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
    calibration: Option<Dataset>,
    outliers: Option<Dataset>,
    region: Option<RegionOfInterest>,
    /// A model or networks of the user's own.
    own: Option<Offer<'a>>,
    options: Options<'a>,
}

impl<'a> Fit<'a> {
    /// A fit on `normal` samples.
    pub fn new(normal: &Dataset, config: &Config) -> Self {
        Self {
            normal: normal.clone(),
            config: config.clone(),
            calibration: None,
            outliers: None,
            region: None,
            own: None,
            options: Options::default(),
        }
    }

    /// Refuses data that is too small for the false-alarm rate, even if that is the default. Naming the rate does too.
    pub fn strict_rate(mut self) -> Self {
        self.config.false_alarm_rate = self.config.rate();
        self
    }

    /// Calibrates on these normal samples, as [`Detector::calibrate`] does, and not on the others.
    /// Use this when the others resemble each other more than new samples will, as one lot's do.
    pub fn calibration(mut self, normal: &Dataset) -> Self {
        self.calibration = Some(normal.clone());
        self
    }

    /// Sets the threshold as the dissertation does: for the best F1 between these labelled outliers
    /// and held-out normal samples. The papers' score first has two weights [tuned](gpnd_density::Scorer::tuned)
    /// on them, and the robust prior takes its own threshold from them. P-values then keep their
    /// guarantee only with a [calibration](Self::calibration) on other samples, since the held-out ones chose the weights.
    pub fn outliers(mut self, outliers: &Dataset) -> Self {
        self.outliers = Some(outliers.clone());
        self
    }

    /// Judges only this part of each image, in the fit and ever after.
    pub fn region_of_interest(mut self, region: RegionOfInterest) -> Self {
        self.region = Some(region);
        self
    }

    /// Trains on `device`, where the detector then scores. [`open_device`](crate::open_device) gives one by name.
    /// A model of neighbours stays on the CPU.
    pub fn device(mut self, device: &Device) -> Self {
        self.options.device = device.clone();
        self
    }

    /// Saves the run to `path` every few seconds, and goes on from there if the file is from the
    /// same data and settings. Another file there is renamed to `path.1`, `path.2` and so on.
    /// Delete the checkpoint once the detector is safely saved.
    ///
    /// With a backbone it is a [`FeatureCache`], of which a fit takes whatever it has a use for. A
    /// fit of neighbours makes none.
    pub fn checkpoint(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.checkpoint = Some(path.into());
        self.options.resume = false;
        self
    }

    /// As [`Self::checkpoint`], but a file from other data, settings or thread count is an error.
    pub fn resume(self, path: impl Into<PathBuf>) -> Self {
        let mut fit = self.checkpoint(path);
        fit.options.resume = true;
        fit
    }

    /// Fits a model of your own, with the library's screening, groups, cross-fit and calibration. The
    /// `own_model` example shows it. [`Detector::load_own`] loads the detector again.
    pub fn learner(mut self, learner: impl Learner + 'a) -> Self {
        self.own = Some(own::offer(learner));
        self
    }

    /// Uses an encoder and a decoder of your own, which `train` makes from the preprocessed training
    /// samples: `(N, D)` vectors or `(N, H, W, C)` images, on the fit's device. A cross-fit calls it
    /// six times. The detector has the default score without a critic or edges. It cannot be exported, and only
    /// [`Self::networks_with_weights`] gives one that can be saved.
    pub fn networks<M, E>(mut self, mut train: impl FnMut(&Tensor) -> Result<M, E> + 'a) -> Self
    where
        M: Manifold + Send + Sync + 'static,
        E: Into<AnyError>,
    {
        let train = move |samples: &Tensor| Ok((train(samples).map_err(Into::into)?, None));
        self.own = Some(own_networks::offer(train));
        self
    }

    /// As [`Self::networks`], but `train` also gives their weights, which the model file then holds
    /// for [`Detector::load_with_networks`]. The `own_networks` example shows it.
    pub fn networks_with_weights<M, E>(
        mut self,
        mut train: impl FnMut(&Tensor) -> Result<(M, VarMap), E> + 'a,
    ) -> Self
    where
        M: Manifold + Send + Sync + 'static,
        E: Into<AnyError>,
    {
        self.own = Some(own_networks::offer(move |samples: &Tensor| {
            let (networks, weights) = train(samples).map_err(Into::into)?;
            Ok((networks, Some(weights)))
        }));
        self
    }

    /// Takes a backbone's features from `cache`, and adds to it. So does the detector.
    pub fn feature_cache(mut self, cache: &FeatureCache) -> Self {
        self.options.cache = Some(cache.clone());
        self
    }

    /// Shows a backbone's download to `observer`, which can stop it.
    pub fn download_observer(
        mut self,
        observer: impl FnMut(Download) -> ControlFlow<()> + 'a,
    ) -> Self {
        self.options.downloads = Box::new(observer);
        self
    }

    /// Shows each iteration, with a backbone each image, or with neighbours each fold, to `observer`.
    /// The count includes those of cross-fitting, which come first, and starts again if outliers are left out. If `observer` breaks, the
    /// checkpoint is saved and [`Self::run`] gives [`Error::Stopped`](crate::Error::Stopped).
    pub fn observer(mut self, observer: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        self.options.observer = Box::new(observer);
        self
    }

    /// Fits. The same data, settings, kind of processor and thread count give the same detector.
    ///
    /// # Errors
    /// As [`Detector::fit`], and if the checkpoint cannot be used or the observer stops the run.
    pub fn run(self) -> Result<Detector> {
        self.prepare()?.run()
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
