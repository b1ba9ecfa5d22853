//! Fits an autoencoder and its densities.

use super::checkpoint::{Checkpoint, Course};
use super::history::History;
use super::{ALL_ALIKE, Fit, Split};
use crate::calibrate::Scores;
use crate::loaded::Loaded;
use crate::model::{Engine, Model};
use crate::normal::Normal;
use crate::pixels::Unweighted;
use crate::{Config, Error, Recipe, Result, Summary};
use gpnd_data::{Dataset, Preprocessing};
use gpnd_manifold::{Progress, Samples, Trained, Trainer};
use gpnd_robust::RobustTraining;
use rand::Rng;

/// One training run of the several in a cross-fit.
struct Run {
    training: Dataset,
    preprocessing: Preprocessing,
    recipe: Recipe,
}

impl Run {
    fn iterations(&self) -> usize {
        self.recipe.iterations(self.training.len())
    }
}

/// Iterations before a run, and in all runs together.
#[derive(Clone, Copy)]
struct Schedule {
    before: usize,
    all: usize,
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
        let iterations = runs.iter().chain([&last]).map(Run::iterations);
        let mut schedule = Schedule {
            before: 0,
            all: iterations.fold(0, usize::saturating_add),
        };

        let (checkpoint, mut readings) = (self.checkpoint.take(), Vec::new());
        for (run, fold) in runs.iter().zip(split.refits()) {
            let (model, _) = self.learn(run, schedule, &classes, rng)?;
            readings.extend(model.read(&Loaded::new(&select(fold)?, &run.preprocessing)?)?);
            schedule.before += run.iterations();
        }
        self.checkpoint = checkpoint;
        let (model, history) = self.learn(&last, schedule, &classes, rng)?;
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

    fn learn(
        &mut self,
        run: &Run,
        schedule: Schedule,
        classes: &[String],
        rng: &mut impl Rng,
    ) -> Result<(Unweighted, History)> {
        let Run {
            training,
            preprocessing,
            recipe,
        } = run;
        let trainer = Trainer::new(
            &recipe.blueprint(preprocessing.shape()),
            recipe.training.clone(),
            recipe.seed,
            &self.device,
        )?;
        let training = Loaded::for_training(training, preprocessing, classes)?;
        if training.all_alike_every(1) {
            return Err(Error::Collapsed(ALL_ALIKE));
        }
        let outliers = (self.outliers.as_ref())
            .map(|outliers| Loaded::new(outliers, preprocessing))
            .transpose()?;
        let (trained, history) =
            self.train(trainer, recipe, schedule, &training, outliers.as_ref())?;
        Ok((Unweighted::fit(recipe, trained, &training, rng)?, history))
    }

    fn train(
        &mut self,
        trainer: Trainer,
        recipe: &Recipe,
        schedule: Schedule,
        samples: &Loaded,
        outliers: Option<&Loaded>,
    ) -> Result<(Trained, History)> {
        let outliers = outliers
            .filter(|_| recipe.robust.is_some())
            .map(|outliers| outliers as &dyn Samples);
        let mut checkpoint = self
            .checkpoint
            .as_ref()
            .map(|path| Checkpoint::new(path, recipe, samples, outliers))
            .transpose()?;
        let (
            mut trainer,
            Course {
                mut history,
                likelihood,
            },
        ) = match &checkpoint {
            Some(checkpoint) => checkpoint.restore(trainer, self.resume)?,
            None => (trainer, Course::default()),
        };
        let mut robust = recipe
            .robust
            .map(|settings| RobustTraining::new(settings, recipe.seed, outliers))
            .transpose()?;
        if let Some((robust, likelihood)) = robust.as_mut().zip(likelihood) {
            robust.set_likelihood(&mut trainer, likelihood)?;
        }
        let data = trainer.load(samples)?;
        while let Some(progress) = match &mut robust {
            Some(robust) => robust.advance(&mut trainer, &data)?,
            None => trainer.advance(&data)?,
        } {
            history.record(&progress);
            let outcome = self.report(&Progress {
                iteration: schedule.before + progress.iteration,
                iterations: schedule.all,
                ..progress
            });
            if let Some(checkpoint) = &mut checkpoint
                && (outcome.is_err() || checkpoint.is_due())
            {
                let likelihood = robust
                    .as_ref()
                    .and_then(RobustTraining::likelihood)
                    .cloned();
                checkpoint.save(
                    &mut trainer,
                    Course {
                        history: history.clone(),
                        likelihood,
                    },
                )?;
            }
            outcome?;
        }
        Ok((trainer.finish(&data)?, history))
    }
}
