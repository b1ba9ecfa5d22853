//! Fits the score of an autoencoder, whoever trains it.

use super::Autoencoder;
use crate::job::Job;
use crate::samples::LoadedSamples;
use crate::{Error, Result};
use gpnd_calibrate::{Fitted, FoldLearner, Run};
use gpnd_data::{Dataset, Preprocessing};
use gpnd_manifold::{HeldOut, ManifoldModel, Networks, ScoreForm, ScoreSettings, UnweightedModel};

/// Networks, with what they were trained on.
pub(super) struct Learned {
    pub networks: Networks,
    pub preprocessing: Preprocessing,
    pub training: LoadedSamples,
}

/// A single value has no manifold to learn.
pub(super) fn check_length(samples: &Dataset, preprocessing: &Preprocessing) -> Result<()> {
    match preprocessing.shape().len() {
        0 | 1 => Err(Error::OneValue {
            origin: samples.origin().to_owned(),
        }),
        _ => Ok(()),
    }
}

pub(super) fn load_training_set(
    training: &Dataset,
    preprocessing: &Preprocessing,
) -> Result<LoadedSamples> {
    check_length(training, preprocessing)?;
    let loaded = LoadedSamples::new(training, preprocessing)?;
    if loaded.are_identical() {
        return Err(Error::Identical);
    }
    Ok(loaded)
}

/// Cross-fits a score to the networks that `train` gives for each run.
pub(super) fn cross_fit(
    job: &mut Job,
    settings: ScoreSettings,
    train: impl FnMut(&mut Job, &Run) -> Result<Learned>,
) -> Result<Fitted<Autoencoder>> {
    let split = job.split.clone();
    let ((model, preprocessing), held_out) = split.cross_fit(&mut ScoreLearner {
        job,
        settings,
        train,
    })?;
    Ok(Fitted {
        model: model.into(),
        preprocessing,
        held_out,
    })
}

struct ScoreLearner<'j, 'a, T> {
    job: &'j mut Job<'a>,
    settings: ScoreSettings,
    train: T,
}

impl<T: FnMut(&mut Job, &Run) -> Result<Learned>> FoldLearner for ScoreLearner<'_, '_, T> {
    type Draft = (UnweightedModel, Preprocessing);
    type Measurement = HeldOut;
    type Model = (ManifoldModel, Preprocessing);
    type Error = Error;

    fn learn(&mut self, run: &Run) -> Result<Self::Draft> {
        let learned = (self.train)(self.job, run)?;
        let model = UnweightedModel::fit(
            learned.networks,
            self.settings,
            &learned.training,
            &mut self.job.rng,
        )?;
        Ok((model, learned.preprocessing))
    }

    fn measure(
        &mut self,
        (model, preprocessing): &Self::Draft,
        held_out: &[usize],
    ) -> Result<Vec<HeldOut>> {
        let samples = self.job.samples.select(held_out)?;
        Ok(model.measure(&LoadedSamples::new(&samples, preprocessing)?)?)
    }

    fn finish(
        &mut self,
        (mut model, preprocessing): Self::Draft,
        held_out: Vec<HeldOut>,
    ) -> Result<(Self::Model, Vec<f64>)> {
        // Only the papers' score is tuned.
        if let (Some(outliers), ScoreForm::Paper) = (&self.job.outliers, self.settings.form) {
            model = model.with_outliers(&LoadedSamples::new(outliers, &preprocessing)?)?;
        }
        let (model, scores) = model.weigh(held_out)?;
        Ok(((model, preprocessing), scores))
    }
}
