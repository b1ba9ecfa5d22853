//! From normal data to a detector.

mod checkpoint;
mod history;
mod split;

use crate::detector::{Cut, Model};
use crate::explain::{local_residual, usual_peak};
use crate::loaded::Loaded;
use crate::projection::Frozen;
use crate::scorer::Scorer;
use crate::{Config, Detector, Error, Parts, Recipe, Result, Summary};
use checkpoint::Checkpoint;
use gpnd_data::{Dataset, Preprocessing};
use gpnd_density::Calibration;
use gpnd_manifold::{Progress, Samples, Trainer};
use history::History;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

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
    calibration: Option<Dataset>,
    checkpoint: Option<PathBuf>,
    resume: bool,
    observer: Observer<'a>,
}

impl<'a> Fit<'a> {
    /// A fit on `normal` samples.
    pub fn new(normal: &Dataset, config: &Config) -> Self {
        Self {
            normal: normal.clone(),
            config: config.clone(),
            calibration: None,
            checkpoint: None,
            resume: false,
            observer: Box::new(|_| ControlFlow::Continue(())),
        }
    }

    /// Calibrates on these normal samples, and not on a random part of the others. Use this when
    /// the others resemble each other more than new samples will, as video frames or one lot do.
    pub fn calibration(self, normal: &Dataset) -> Self {
        Self {
            calibration: Some(normal.clone()),
            ..self
        }
    }

    /// Saves the run to `path` every few seconds, and goes on from there if the file is from the
    /// same data and settings. Another file there is renamed to `path.1`, `path.2` and so on.
    /// Delete the checkpoint once the detector is safely saved.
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

    /// Shows each iteration to `observer`. If that breaks, the checkpoint is saved and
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
        let config = self.config.clone();
        let mut rng = ChaCha8Rng::seed_from_u64(config.seed);
        let parts = split::split(&self.normal, self.calibration.as_ref(), &config, &mut rng)?;
        let preprocessing = Preprocessing::fit(&parts.training, config.image_size()?)?
            .with_window_for(&parts.training)?;
        if preprocessing.shape().len() < 2 {
            return Err(Error::OneValue {
                origin: self.normal.origin().to_owned(),
            });
        }
        let recipe = Recipe::new(&config, preprocessing.shape(), parts.training.len())?;
        let trainer = Trainer::new(
            &recipe.blueprint(preprocessing.shape()),
            recipe.training.clone(),
            recipe.seed,
        )?;

        // All parts are read now, so that a bad sample costs no training time.
        let training = Loaded::without_wild_samples(&parts.training, &preprocessing)?;
        let held_out = Loaded::without_wild_samples(&parts.held_out, &preprocessing)?;
        let calibration = Loaded::new(&parts.calibration, &preprocessing)?;
        if training.all_alike() {
            return Err(Error::Collapsed(
                "the training samples are all identical, so every score would be the same",
            ));
        }

        let (trainer, history) = self.train(trainer, &recipe, &training)?;
        let iterations = trainer.iteration();
        let trained = trainer.finish(&training)?;
        let stretch = trained.autoencoder.stretch(&held_out, &mut rng)?;
        trained
            .networks()
            .for_each(|(_, network)| network.release_working_memory());
        let frozen = Frozen::new(&trained)?;

        let scorer = Scorer::fit(&recipe, &frozen, &training, &held_out, &mut rng)?;
        let peaks = held_out.project(&frozen, |_, projection| {
            Ok(local_residual(projection).into_iter().fold(0.0, f32::max))
        })?;
        let calibration = calibrate(&frozen, &scorer, &calibration, &parts.calibration)?;
        let samples = Parts {
            training: training.count(),
            held_out: held_out.count(),
            calibration: calibration.len(),
        };
        let summary = Summary {
            recipe,
            samples,
            iterations,
            losses: history.means,
            stretch,
        };
        let model = Model {
            preprocessing,
            trained,
            frozen,
            scorer,
            usual_peak: usual_peak(peaks),
            summary,
        };
        Detector::new(
            Arc::new(model),
            Arc::new(calibration),
            Cut::FalseAlarmRate(config.false_alarm_rate),
        )
    }

    fn train(
        &mut self,
        trainer: Trainer,
        recipe: &Recipe,
        samples: &Loaded,
    ) -> Result<(Trainer, History)> {
        let checkpoint = self
            .checkpoint
            .as_ref()
            .map(|path| Checkpoint::new(path, recipe, samples));
        let mut checkpoint = checkpoint.transpose()?;
        let (mut trainer, mut history) = match &checkpoint {
            Some(checkpoint) => checkpoint.restore(trainer, self.resume)?,
            None => (trainer, History::default()),
        };
        while let Some(progress) = trainer.advance(samples)? {
            history.record(&progress);
            let stop = (self.observer)(&progress).is_break();
            if let Some(checkpoint) = &mut checkpoint
                && (stop || checkpoint.is_due())
            {
                checkpoint.save(&mut trainer, &history)?;
            }
            if stop {
                return Err(Error::Stopped {
                    iteration: progress.iteration,
                });
            }
        }
        Ok((trainer, history))
    }
}

fn calibrate(
    frozen: &Frozen,
    scorer: &Scorer,
    samples: &Loaded,
    source: &Dataset,
) -> Result<Calibration> {
    let scores = samples.project(frozen, |index, projection| {
        scorer.score(projection).ok_or_else(|| Error::Overflow {
            id: source.id(index),
        })
    })?;
    Ok(Calibration::new(scores)?)
}
