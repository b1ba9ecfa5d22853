//! From the scores of normal samples to p-values.

use crate::model::Model;
use crate::{Error, Result};
use gpnd_data::Dataset;
use gpnd_density::Calibration;
use std::collections::BTreeMap;

/// Scores by their samples' indices.
pub(crate) type Scores = BTreeMap<usize, f64>;

/// The scores of the `samples` at `indices`.
pub(crate) fn scores(model: &Model, samples: &Dataset, indices: &[usize]) -> Result<Scores> {
    let mut indices = indices.to_vec();
    indices.sort_unstable();
    let samples = samples.select(&indices)?;
    let (reader, mut scores) = (model.preprocessing.reader(&samples)?, Vec::new());
    for batch in samples.batches(model.engine.batch_size()) {
        for judged in crate::stream::judge(model, &reader, &samples, &batch?)? {
            scores.push(judged?.0);
        }
    }
    Ok(indices.into_iter().zip(scores).collect())
}

/// `scores` has one for each member of the `groups`.
pub(crate) fn from_groups(groups: &[Vec<usize>], scores: &Scores) -> Result<Calibration> {
    let of_group = |group: &Vec<usize>| group.iter().map(|index| scores[index]).collect();
    Ok(Calibration::from_groups(&Vec::from_iter(
        groups.iter().map(of_group),
    ))?)
}

/// Refuses a `rate` that this many independent ones of the `samples` cannot keep.
pub(crate) fn check_size(samples: &Dataset, found: usize, rate: f64) -> Result<()> {
    let needed = Calibration::samples_needed(rate)?;
    if found < needed {
        return Err(Error::TooFewSamples {
            origin: samples.origin().to_owned(),
            rate,
            needed,
            found,
        });
    }
    Ok(())
}
