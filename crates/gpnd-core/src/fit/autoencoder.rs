//! Trains the library's own autoencoder.

use super::checkpoint::{Checkpoint, Identity, RunState};
use super::history::History;
use super::manifold::{Learned, check_length, fit_score, load_training_set, training_sets};
use super::{Fit, Fitted};
use crate::model::Engine;
use crate::samples::LoadedSamples;
use crate::{Config, Recipe, Result, Summary, classes};
use candle_core::Device;
use gpnd_data::{Dataset, Preprocessing, Split};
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
    training: LoadedSamples,
    /// For the robust prior.
    outliers: Option<LoadedSamples>,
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
    pub(super) fn fit_autoencoder(
        &mut self,
        samples: &Dataset,
        split: &Split,
        classes: &[String],
        rng: &mut impl Rng,
    ) -> Result<Fitted> {
        let runs = self.plan(training_sets(samples, split)?, classes.len())?;
        let last = &runs[split.refits().len()];
        // Impossible networks are refused before the samples take any memory.
        last.trainer(&self.device)?;
        let data = self.load(last, classes)?;
        let checkpoint = self.checkpoint.as_ref().map(|path| {
            let identity = Identity::new(
                &last.recipe,
                &data.training,
                data.outliers(),
                split.refits(),
            );
            Checkpoint::open(path, identity, self.resume)
        });
        let iterations = runs.iter().map(Run::iterations);
        let mut sequence = Sequence {
            runs_done: 0,
            iterations_done: 0,
            iterations: iterations.fold(0, usize::saturating_add),
            checkpoint: checkpoint.transpose()?,
        };

        let (mut last_data, mut history) = (Some(data), History::default());
        let settings = last.recipe.score_settings();
        let (model, preprocessing, held_out) =
            fit_score(samples, split, settings, rng, |number| {
                let run = &runs[number];
                let data = match last_data.take_if(|_| number + 1 == runs.len()) {
                    Some(data) => data,
                    None => self.load(run, classes)?,
                };
                let trained;
                (trained, history) = self.train(run, &data, &mut sequence)?;
                Ok(Learned {
                    networks: trained.into(),
                    preprocessing: run.preprocessing.clone(),
                    training: data.training,
                })
            })?;

        let mut summary = Summary {
            recipe: Some(last.recipe.clone()),
            iterations: last.iterations(),
            losses: history.means,
            ..self.summary(split)
        };
        if let Some(trained) = model.measurer().networks().trained() {
            let some = LoadedSamples::new(&samples.select(&split.folds[0])?, &preprocessing)?;
            summary.stretch = Some(trained.autoencoder.stretch(&some, rng)?);
            trained
                .networks()
                .for_each(|(_, network)| network.release_working_memory());
        }
        Ok(Fitted {
            preprocessing,
            summary,
            engine: Engine::Autoencoder(model.into()),
            held_out,
        })
    }

    fn plan(&self, training_sets: Vec<Dataset>, classes: usize) -> Result<Vec<Run>> {
        let (mut runs, mut latent) = (Vec::new(), self.config.latent);
        // The folds take the last run's latent dimension, so that they score as it does.
        for training in training_sets.into_iter().rev() {
            let preprocessing = self.preprocessing(&training, self.config.image_size()?)?;
            check_length(&training, &preprocessing)?;
            let config = Config {
                latent,
                ..self.config.clone()
            };
            let recipe = Recipe::new(&config, preprocessing.shape(), training.len(), classes)?;
            latent = Some(recipe.latent);
            runs.insert(
                0,
                Run {
                    training,
                    preprocessing,
                    recipe,
                },
            );
        }
        Ok(runs)
    }

    fn load(&self, run: &Run, class_names: &[String]) -> Result<RunData> {
        let classes = classes::of_training_samples(&run.training, class_names)?;
        let training = load_training_set(&run.training, &run.preprocessing)?.with_classes(classes);
        let outliers = self
            .outliers
            .as_ref()
            .filter(|_| run.recipe.robust.is_some());
        let outliers = outliers.map(|outliers| LoadedSamples::new(outliers, &run.preprocessing));
        Ok(RunData {
            training,
            outliers: outliers.transpose()?,
        })
    }

    fn train(
        &mut self,
        run: &Run,
        data: &RunData,
        sequence: &mut Sequence,
    ) -> Result<(Trained, History)> {
        let (trainer, recipe) = (run.trainer(&self.device)?, &run.recipe);
        let (
            mut trainer,
            RunState {
                mut history,
                likelihood,
            },
        ) = match &sequence.checkpoint {
            Some(checkpoint) => checkpoint.restore(sequence.runs_done, trainer)?,
            None => (trainer, RunState::default()),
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
                    let run_state = RunState {
                        history: history.clone(),
                        likelihood: robust
                            .as_ref()
                            .and_then(RobustTraining::likelihood)
                            .cloned(),
                    };
                    checkpoint.record(sequence.runs_done, &mut trainer, run_state)?;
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
