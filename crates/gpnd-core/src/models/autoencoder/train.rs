//! Trains the library's own autoencoder.

use super::checkpoint::{Checkpoint, Identity, RunState};
use super::history::History;
use super::score::{self, Learned, check_length, load_training_set};
use super::{Autoencoder, rounding};
use crate::job::{Job, Options};
use crate::samples::LoadedSamples;
use crate::{Precision, PrecisionChoice, Recipe, Result, classes};
use candle_core::Device;
use gpnd_calibrate::Fitted;
use gpnd_data::{Dataset, Preprocessing};
use gpnd_manifold::{Progress, Samples, Trained, Trainer};
use gpnd_robust::RobustTraining;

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

pub(super) fn learn(job: &mut Job) -> Result<Fitted<Autoencoder>> {
    let runs = set_up_runs(job)?;
    let last = &runs[runs.len() - 1];
    // Impossible networks are refused before the samples take any memory.
    last.trainer(&job.options.device)?;
    let data = load(job, last)?;
    let checkpoint = job.options.checkpoint.as_ref().map(|path| {
        let identity = Identity::new(
            &last.recipe,
            &data.training,
            data.outliers(),
            job.split.refits(),
        );
        Checkpoint::open(path, identity, job.options.resume)
    });
    let mut sequence = Sequence {
        runs_done: 0,
        iterations_done: 0,
        iterations: runs
            .iter()
            .map(Run::iterations)
            .fold(0, usize::saturating_add),
        checkpoint: checkpoint.transpose()?,
    };

    let mut last_data = Some(data);
    let mut fitted = score::cross_fit(job, last.recipe.score_settings(), |job, next| {
        let run = &runs[next.number];
        let data = match last_data.take_if(|_| next.is_last) {
            Some(data) => data,
            None => load(job, run)?,
        };
        let (trained, history) = train(&mut job.options, run, &data, &mut sequence)?;
        job.summary.losses = history.means;
        Ok(Learned {
            networks: trained.into(),
            preprocessing: run.preprocessing.clone(),
            training: data.training,
        })
    })?;

    job.summary.method = Some(last.recipe.method);
    let mut recipe = last.recipe.clone();
    if job.config.precision == PrecisionChoice::Auto
        && recipe.training.precision == Precision::Int16
        && let Some(model) = rounding::in_bytes(&fitted, &job.samples)?
    {
        (fitted.model, recipe.training.precision) = (model, Precision::Int8);
    }
    job.summary.recipe = Some(recipe);
    job.summary.iterations = last.iterations();
    if let Some(trained) = fitted.model.trained() {
        let some = LoadedSamples::new(
            &job.samples.select(&job.split.folds[0])?,
            &fitted.preprocessing,
        )?;
        job.summary.stretch = Some(trained.autoencoder.stretch(&some, &mut job.rng)?);
        trained
            .networks()
            .for_each(|(_, network)| network.release_working_memory());
    }
    Ok(fitted)
}

fn set_up_runs(job: &Job) -> Result<Vec<Run>> {
    let mut config = job.config.clone();
    let mut runs = Vec::new();
    // The folds take the last run's latent dimension, so that they score as it does.
    for run in job.split.runs().into_iter().rev() {
        let training = job.samples.select(&run.training)?;
        let preprocessing = job.preprocessor.fit(&training, config.image_size()?)?;
        check_length(&training, &preprocessing)?;
        let recipe = Recipe::new(
            &config,
            preprocessing.shape(),
            training.len(),
            job.classes.len(),
        )?;
        config.latent = Some(recipe.latent);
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

fn load(job: &Job, run: &Run) -> Result<RunData> {
    let classes = classes::of_training_samples(&run.training, &job.classes)?;
    let training = load_training_set(&run.training, &run.preprocessing)?.with_classes(classes);
    let outliers = job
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
    options: &mut Options,
    run: &Run,
    data: &RunData,
    sequence: &mut Sequence,
) -> Result<(Trained, History)> {
    let (trainer, recipe) = (run.trainer(&options.device)?, &run.recipe);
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
        let outcome = options.report(&Progress {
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
