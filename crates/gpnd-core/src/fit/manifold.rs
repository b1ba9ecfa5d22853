//! Fits the score of an autoencoder, whoever trains it.

use crate::model::Scores;
use crate::samples::LoadedSamples;
use crate::{Error, Result};
use gpnd_data::{Dataset, Preprocessing, Split};
use gpnd_manifold::{ManifoldModel, Networks, ScoreSettings, UnweightedModel};
use rand::Rng;

/// Networks, with what they were trained on.
pub(super) struct Learned {
    pub networks: Networks,
    pub preprocessing: Preprocessing,
    pub training: LoadedSamples,
}

/// The training samples of each run: one for each fold of a cross-fit, and then the model's own.
pub(super) fn training_sets(samples: &Dataset, split: &Split) -> Result<Vec<Dataset>> {
    let of_folds = split
        .refits()
        .iter()
        .map(|fold| split.training_without(fold));
    let all = of_folds.chain([split.training.clone()]);
    all.map(|indices| Ok(samples.select(&indices)?)).collect()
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
    match loaded.are_identical() {
        true => Err(Error::Identical),
        false => Ok(loaded),
    }
}

/// Gives the model, and the scores of the samples in the folds. `learn` is called with the number
/// of each of the [`training_sets`] in turn.
pub(super) fn fit_score(
    samples: &Dataset,
    split: &Split,
    settings: ScoreSettings,
    rng: &mut impl Rng,
    mut learn: impl FnMut(usize) -> Result<Learned>,
) -> Result<(ManifoldModel, Preprocessing, Scores)> {
    let mut held_out = Vec::new();
    let mut run = |number: usize| -> Result<_> {
        let Learned {
            networks,
            preprocessing,
            training,
        } = learn(number)?;
        let model = UnweightedModel::fit(networks, settings, &training, rng)?;
        // The last run of a cross-fit has no fold.
        if let Some(fold) = split.folds.get(number) {
            held_out.extend(
                model.measure(&LoadedSamples::new(&samples.select(fold)?, &preprocessing)?)?,
            );
        }
        Ok((model, preprocessing))
    };
    for number in 0..split.refits().len() {
        run(number)?;
    }
    let (model, preprocessing) = run(split.refits().len())?;
    let (model, scores) = model.weigh(held_out)?;
    Ok((
        model,
        preprocessing,
        split.folds.concat().into_iter().zip(scores).collect(),
    ))
}
