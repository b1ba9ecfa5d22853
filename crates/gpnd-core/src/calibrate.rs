//! From the scores of normal samples to p-values.

use crate::model::Model;
use crate::{Error, Result};
use gpnd_data::Dataset;
use gpnd_density::Calibration;
use std::collections::BTreeMap;

/// A score is wild if it exceeds the next by this many times the range of all below.
const WILD_GAP: f64 = 5.0;
/// More would be a kind of normal sample, which the rate must allow for.
const MOST_WILD: usize = 2;
/// Fewer scores show too little of their range.
const FEWEST_TAME: usize = 10;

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

/// `scores` has one for each member of the `groups`, which index `samples`.
pub(crate) fn from_groups(
    samples: &Dataset,
    groups: &[Vec<usize>],
    mut scores: Scores,
    notes: &mut Vec<String>,
) -> Result<Calibration> {
    for index in tame_wild_scores(&mut scores) {
        notes.push(format!(
            "Sample {} of {} has a wild score, so it does not set the threshold.",
            samples.id(index),
            samples.origin()
        ));
    }
    let of_group = |group: &Vec<usize>| group.iter().map(|index| scores[index]).collect();
    Ok(Calibration::from_groups(&Vec::from_iter(
        groups.iter().map(of_group),
    ))?)
}

/// Lowers wild scores to the highest of the others, and gives their indices. Screening sees one
/// value at a time, and so misses a wrong picture or an impossible combination.
fn tame_wild_scores(scores: &mut Scores) -> Vec<usize> {
    let mut ranked = Vec::from_iter(scores.iter().map(|(&index, &score)| (index, score)));
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let most = MOST_WILD.min(ranked.len().saturating_sub(FEWEST_TAME));
    let count = (1..=most).rfind(|&count| {
        let [last_wild, highest, lowest] =
            [count - 1, count, ranked.len() - 1].map(|at| ranked[at].1);
        last_wild - highest > WILD_GAP * (highest - lowest)
    });
    let wild = &ranked[..count.unwrap_or(0)];
    for &(index, _) in wild {
        scores.insert(index, ranked[wild.len()].1);
    }
    wild.iter().map(|&(index, _)| index).collect()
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
