//! From normal data to a detector.

mod checkpoint;
pub(crate) mod classes;
mod history;
mod photos;
mod pixels;
pub(crate) mod split;

use crate::calibrate::{self, Scores, check_size};
use crate::detector::{Cut, Findings};
use crate::model::Model;
use crate::normal::Normal;
use crate::{Config, Detector, Error, FeatureCache, Preset, Result};
use candle_core::Device;
use gpnd_backbone::Download;
use gpnd_data::{Dataset, Fingerprints, ImageSize, Preprocessing};
use gpnd_density::Calibration;
use gpnd_manifold::Progress;
use gpnd_metrics::{Class, Ranking};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use split::Split;
use std::ops::ControlFlow;
use std::path::PathBuf;

pub(crate) const ALL_ALIKE: &str =
    "the training samples are all identical, so every score would be the same";

/// With more independent samples than this, one split's luck matters little.
const MOST_TO_CROSS_FIT: usize = 2_000;
const LONGEST_CHEAP_VECTOR: usize = 1024;

type Observer<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + 'a>;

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
    device: Device,
    checkpoint: Option<PathBuf>,
    resume: bool,
    cache: Option<FeatureCache>,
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
            device: Device::Cpu,
            checkpoint: None,
            resume: false,
            cache: None,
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

    /// Trains on `device`, where the detector then scores. [`open_device`](crate::open_device) gives one by name.
    pub fn device(self, device: &Device) -> Self {
        Self {
            device: device.clone(),
            ..self
        }
    }

    /// Saves the run to `path` every few seconds, and goes on from there if the file is from the
    /// same data and settings. Another file there is renamed to `path.1`, `path.2` and so on.
    /// Delete the checkpoint once the detector is safely saved. A fit with a backbone makes none.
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

    /// Takes whole-image features from `cache`, and adds to it.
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

    /// Shows each iteration, or with a backbone each image, to `observer`. The count includes those
    /// of cross-fitting, which come first. If `observer` breaks, the checkpoint is saved and
    /// [`Self::run`] gives [`Error::Stopped`].
    pub fn observer(self, observer: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        Self {
            observer: Box::new(observer),
            ..self
        }
    }

    /// Fits. The same data, settings, kind of processor and thread count give the same detector.
    ///
    /// # Errors
    /// As [`Detector::fit`], and if the checkpoint cannot be used or the observer stops the run.
    pub fn run(mut self) -> Result<Detector> {
        self.config.check()?;
        let classes = classes::names(self.config.method, &self.normal)?;
        let mut notes = Vec::new();
        let normal = Normal::new(&self.normal, None, &classes, &mut notes)?;
        let backbone = self.config.backbone_for(normal.samples())?;
        let mut rng = ChaCha8Rng::seed_from_u64(self.config.seed);
        let split = self.split(&normal, backbone.is_some(), &mut rng)?;
        let fingerprints = Fingerprints::new(&normal.screened, &split.learned_groups);

        // All that can be refused is refused before the training.
        let mut given = None;
        if let Some(samples) = &self.calibration {
            let scaling = normal.screened.scaling();
            let given = given.insert(Normal::new(samples, scaling, &classes, &mut notes)?);
            given.leave_out_known(&fingerprints, &mut notes)?;
        }
        let (samples, groups) = match &given {
            Some(given) => (given.samples(), &given.groups),
            None => (normal.samples(), &split.calibration),
        };
        if self.rate_is_strict {
            check_size(samples, groups.len(), self.config.false_alarm_rate)?;
        }

        let (mut model, held_out) = match backbone {
            Some(backbone) => self.learn_photos(backbone, &normal, &split, classes, &mut rng)?,
            None => self.learn_pixels(&normal, &split, classes, &mut rng)?,
        };
        model.fingerprints = Some(fingerprints);
        model.summary.samples.calibration = groups.iter().map(Vec::len).sum();
        let calibration = match split.is_cross_fit && given.is_none() {
            true => calibrate::from_groups(groups, &held_out)?,
            false => calibrate::from_groups(
                groups,
                &calibrate::scores(&model, samples, &groups.concat())?,
            )?,
        };
        let cut = self.cut(&model, &held_out, &calibration, &mut notes)?;

        let out_of_fold = held_out.into_iter().filter(|_| split.is_cross_fit);
        let mut out_of_fold_scores =
            Vec::from_iter(out_of_fold.map(|(at, score)| (normal.screened.indices()[at], score)));
        out_of_fold_scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        let findings = Findings {
            notes,
            out_of_fold_scores,
        };
        Detector::new(model.into(), calibration.into(), cut, findings.into())
    }

    fn split(&self, normal: &Normal, has_backbone: bool, rng: &mut ChaCha8Rng) -> Result<Split> {
        let (config, groups) = (&self.config, normal.groups.len());
        let needed = Calibration::samples_needed(config.false_alarm_rate)?;
        let is_narrow = |scaling: &Preprocessing| scaling.shape().len() <= LONGEST_CHEAP_VECTOR;
        let is_cheap = has_backbone
            || (config.preset == Preset::Default
                && normal.screened.scaling().is_some_and(is_narrow));
        // With twice what the rate needs, no single sample sets the threshold.
        let ample = needed.saturating_mul(2).saturating_add(1);
        let is_worth_it = (is_cheap && groups <= MOST_TO_CROSS_FIT) || ample > groups / 3;
        let is_given = self.calibration.is_some();
        if config.cross_fit.unwrap_or(is_worth_it && !is_given) {
            return Split::into_folds(normal, rng);
        }
        let count = ample
            .min(groups / 3)
            .max(needed)
            .max((config.calibration_share * groups as f64) as usize);
        Split::once(normal, if is_given { 0 } else { count }, rng)
    }

    fn cut(
        &self,
        model: &Model,
        held_out: &Scores,
        calibration: &Calibration,
        notes: &mut Vec<String>,
    ) -> Result<Cut> {
        if let Some(outliers) = &self.outliers {
            let novel = calibrate::scores(model, outliers, &Vec::from_iter(0..outliers.len()))?;
            let scores = Vec::from_iter(held_out.values().chain(novel.values()).copied());
            let is_novel = Vec::from_iter((0..scores.len()).map(|at| at >= held_out.len()));
            let best = Ranking::new(&scores, &is_novel)?.best_f1(Class::Normal);
            return Ok(Cut::Threshold(best.threshold));
        }
        let (asked, least) = (self.config.false_alarm_rate, calibration.least_rate());
        if least > asked {
            notes.push(format!(
                "The false-alarm rate is {:.1}%, the least that {} independent samples can keep. A rate of {}% needs {}.",
                100.0 * least,
                calibration.len(),
                100.0 * asked,
                Calibration::samples_needed(asked)?
            ));
        }
        Ok(Cut::FalseAlarmRate(asked.max(least)))
    }

    fn preprocessing(&self, training: &Dataset, size: ImageSize) -> Result<Preprocessing> {
        let preprocessing = Preprocessing::fit(training, size)?.with_window_for(training)?;
        // Data that does not suit it should cost no training time.
        for other in self.calibration.iter().chain(&self.outliers) {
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
