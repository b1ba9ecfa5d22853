//! Fits an autoencoder and its densities.

use super::checkpoint::{Checkpoint, Course, Identity};
use super::history::History;
use super::{ALL_ALIKE, Fit, Split};
use crate::calibrate::Scores;
use crate::loaded::Loaded;
use crate::model::{Engine, Model};
use crate::normal::Normal;
use crate::pixels::Unweighted;
use crate::{Config, Error, Recipe, Result, Summary};
use candle_core::Device;
use gpnd_data::{Dataset, Preprocessing};
use gpnd_manifold::{Progress, Samples, Trained, Trainer};
use gpnd_robust::RobustTraining;
use rand::Rng;

/// The data and settings of one training run. A cross-fit has one for each fold, and a last one.
struct Run {
    training: Dataset,
    preprocessing: Preprocessing,
    recipe: Recipe,
}

impl Run {
    fn iterations(&self) -> usize {
        self.recipe.iterations(self.training.len())
    }

    fn trainer(&self, device: &Device) -> Result<Trainer> {
        let (recipe, shape) = (&self.recipe, self.preprocessing.shape());
        Ok(Trainer::new(
            &recipe.blueprint(shape),
            recipe.training.clone(),
            recipe.seed,
            device,
        )?)
    }
}

/// A run's samples in memory.
struct RunData {
    training: Loaded,
    /// For the robust prior.
    outliers: Option<Loaded>,
}

impl RunData {
    fn outliers(&self) -> Option<&dyn Samples> {
        self.outliers.as_ref().map(|it| it as &dyn Samples)
    }
}

/// What goes on from one run to the next.
struct Sequence {
    runs_done: usize,
    iterations_done: usize,
    iterations: usize,
    checkpoint: Option<Checkpoint>,
}

impl Fit<'_> {
    /// Gives the model, and the scores of the samples in the folds.
    pub(super) fn learn_pixels(
        &mut self,
        normal: &Normal,
        split: &Split,
        classes: Vec<String>,
        rng: &mut impl Rng,
    ) -> Result<(Model, Scores)> {
        let select = |indices: &[usize]| normal.samples().select(indices);
        let last = self.plan(select(&split.training)?, &self.config, &classes)?;
        let of_folds = Config {
            latent: Some(last.recipe.latent),
            ..self.config.clone()
        };
        let mut runs = Vec::new();
        for fold in split.refits() {
            runs.push(self.plan(select(&split.training_without(fold))?, &of_folds, &classes)?);
        }
        // Bad settings are refused before the samples take any memory.
        let trainer = last.trainer(&self.device)?;
        let data = self.load(&last, &classes)?;
        let checkpoint = self.checkpoint.as_ref().map(|path| {
            let identity = Identity::new(
                &last.recipe,
                &data.training,
                data.outliers(),
                split.refits(),
            );
            Checkpoint::open(path, identity, self.resume)
        });
        let iterations = runs.iter().chain([&last]).map(Run::iterations);
        let mut sequence = Sequence {
            runs_done: 0,
            iterations_done: 0,
            iterations: iterations.fold(0, usize::saturating_add),
            checkpoint: checkpoint.transpose()?,
        };

        let mut readings = Vec::new();
        for (run, fold) in runs.iter().zip(split.refits()) {
            let data = self.load(run, &classes)?;
            let (trained, _) = self.train(
                run.trainer(&self.device)?,
                &run.recipe,
                &data,
                &mut sequence,
            )?;
            let model = Unweighted::fit(&run.recipe, trained, &data.training, rng)?;
            readings.extend(model.read(&Loaded::new(&select(fold)?, &run.preprocessing)?)?);
        }
        let (trained, history) = self.train(trainer, &last.recipe, &data, &mut sequence)?;
        let model = Unweighted::fit(&last.recipe, trained, &data.training, rng)?;
        let held_out = Loaded::new(&select(&split.folds[0])?, &last.preprocessing)?;
        if !split.is_cross_fit {
            readings = model.read(&held_out)?;
        }
        let stretch = model.trained.autoencoder.stretch(&held_out, rng)?;
        let (pixels, scores) = model.weigh(&last.recipe, readings)?;

        let summary = Summary {
            method: last.recipe.method,
            backbone: None,
            samples: split.sizes(),
            folds: runs.len(),
            iterations: last.iterations(),
            losses: history.means,
            stretch: Some(stretch),
            recipe: Some(last.recipe),
        };
        let model = Model {
            preprocessing: last.preprocessing,
            classes,
            summary,
            fingerprints: None,
            engine: Engine::Pixels(pixels.into()),
        };
        Ok((
            model,
            split.folds.concat().into_iter().zip(scores).collect(),
        ))
    }

    fn plan(&self, training: Dataset, config: &Config, classes: &[String]) -> Result<Run> {
        let preprocessing = self.preprocessing(&training, config.image_size()?)?;
        if preprocessing.shape().len() < 2 {
            return Err(Error::OneValue {
                origin: training.origin().to_owned(),
            });
        }
        Ok(Run {
            recipe: Recipe::new(config, preprocessing.shape(), training.len(), classes.len())?,
            training,
            preprocessing,
        })
    }

    fn load(&self, run: &Run, classes: &[String]) -> Result<RunData> {
        let training = Loaded::for_training(&run.training, &run.preprocessing, classes)?;
        if training.all_alike_every(1) {
            return Err(Error::Collapsed(ALL_ALIKE));
        }
        let outliers = self
            .outliers
            .as_ref()
            .filter(|_| run.recipe.robust.is_some());
        let outliers = outliers.map(|outliers| Loaded::new(outliers, &run.preprocessing));
        Ok(RunData {
            training,
            outliers: outliers.transpose()?,
        })
    }

    fn train(
        &mut self,
        trainer: Trainer,
        recipe: &Recipe,
        data: &RunData,
        sequence: &mut Sequence,
    ) -> Result<(Trained, History)> {
        let (
            mut trainer,
            Course {
                mut history,
                likelihood,
            },
        ) = match &sequence.checkpoint {
            Some(checkpoint) => checkpoint.restore(sequence.runs_done, trainer)?,
            None => (trainer, Course::default()),
        };
        let mut robust = recipe
            .robust
            .map(|settings| RobustTraining::new(settings, recipe.seed, data.outliers()))
            .transpose()?;
        if let Some((robust, likelihood)) = robust.as_mut().zip(likelihood) {
            robust.set_likelihood(&mut trainer, likelihood)?;
        }
        let data = trainer.load(&data.training)?;
        while let Some(progress) = match &mut robust {
            Some(robust) => robust.advance(&mut trainer, &data)?,
            None => trainer.advance(&data)?,
        } {
            history.record(&progress);
            let iteration = sequence.iterations_done + progress.iteration;
            let outcome = self.report(&Progress {
                iteration,
                iterations: sequence.iterations,
                ..progress
            });
            if let Some(checkpoint) = &mut sequence.checkpoint {
                let must_save = outcome.is_err() || checkpoint.is_due();
                let others_follow =
                    progress.iteration == progress.iterations && iteration < sequence.iterations;
                if must_save || others_follow {
                    let course = Course {
                        history: history.clone(),
                        likelihood: robust
                            .as_ref()
                            .and_then(RobustTraining::likelihood)
                            .cloned(),
                    };
                    checkpoint.record(sequence.runs_done, &mut trainer, course)?;
                }
                if must_save {
                    checkpoint.save()?;
                }
            }
            outcome?;
        }
        sequence.runs_done += 1;
        sequence.iterations_done += trainer.iteration();
        Ok((trainer.finish(&data)?, history))
    }
}
