//! Divides the normal data, so that no sample is scored by a model that saw it or a relative.

use crate::normal::Normal;
use crate::{Error, Parts, Result};
use rand::Rng;
use rand::seq::SliceRandom;
use std::cmp::Reverse;
use std::collections::HashMap;

const FOLDS: usize = 5;
/// The fewest samples of a class that a model can be trained on.
const FEWEST_TRAINING: usize = 2;
const FEWEST_HELD_OUT: usize = 3;
const MOST_HELD_OUT: usize = 5_000;

type Group = Vec<usize>;

/// Indices of normal samples.
pub(crate) struct Split {
    /// Those that train the model, in ascending order.
    pub training: Vec<usize>,
    /// Those that are held out, in at least one fold, each in ascending order.
    pub folds: Vec<Vec<usize>>,
    /// Whether the folds are among the training samples. Each then needs a model of its own.
    pub is_cross_fit: bool,
    /// The groups that give the p-values. When cross-fitting, they are those of the folds.
    pub calibration: Vec<Group>,
    /// The groups that are trained on or held out.
    pub learned_groups: Vec<Group>,
}

impl Split {
    /// Sets up to `calibrating` groups aside, and holds out a tenth of the other samples.
    pub(super) fn once(normal: &Normal, calibrating: usize, rng: &mut impl Rng) -> Result<Self> {
        let mut groups = shuffled(normal, usize::from(calibrating > 0) + 1, rng)?;
        let (mut spare, mut wanted) = (Spare::new(normal, &groups), 0..calibrating);
        let calibration = Vec::from_iter(groups.extract_if(.., |group| {
            !wanted.is_empty() && spare.take(group) && wanted.next().is_some()
        }));

        let mut training = sorted(groups.concat());
        let mut held_out = hold_out(normal, &groups);
        if held_out.is_empty() {
            // To part relatives here costs some accuracy, but leaves the rate alone.
            held_out = hold_out(
                normal,
                &Vec::from_iter(groups.concat().chunks(1).map(Vec::from)),
            );
        }
        if held_out.is_empty() || (calibration.is_empty() && calibrating > 0) {
            return Err(too_few_groups(normal));
        }
        training.retain(|index| held_out.binary_search(index).is_err());
        Ok(Self {
            training,
            folds: vec![held_out],
            is_cross_fit: false,
            calibration,
            learned_groups: groups,
        })
    }

    /// Deals the groups into five folds of about equal size and mix of classes.
    pub(super) fn into_folds(normal: &Normal, rng: &mut impl Rng) -> Result<Self> {
        let mut groups = shuffled(normal, 1, rng)?;
        groups.sort_by_key(|group| (normal.class(group[0]), Reverse(group.len())));
        let mut folds = vec![(Vec::new(), Spare::new(normal, &groups)); FOLDS];
        let mut calibration = Vec::new();
        for group in &groups {
            folds.sort_by_key(|(members, _)| members.len());
            // A group that no fold can spare is always trained on.
            if let Some(at) = folds.iter_mut().position(|(_, spare)| spare.take(group)) {
                folds[at].0.extend_from_slice(group);
                calibration.push(group.clone());
            }
        }
        folds.retain(|(members, _)| !members.is_empty());
        if folds.is_empty() {
            return Err(too_few_groups(normal));
        }
        Ok(Self {
            training: (0..normal.samples().len()).collect(),
            folds: folds
                .into_iter()
                .map(|(members, _)| sorted(members))
                .collect(),
            is_cross_fit: true,
            calibration,
            learned_groups: groups,
        })
    }

    /// The folds that need a model of their own.
    pub(crate) fn refits(&self) -> &[Vec<usize>] {
        if self.is_cross_fit { &self.folds } else { &[] }
    }

    pub(super) fn training_without(&self, fold: &[usize]) -> Vec<usize> {
        let is_outside = |index: &&usize| fold.binary_search(index).is_err();
        self.training.iter().filter(is_outside).copied().collect()
    }

    pub(super) fn sizes(&self) -> Parts<usize> {
        Parts {
            training: self.training.len(),
            held_out: self.folds.iter().map(Vec::len).sum(),
            calibration: self.calibration.iter().map(Vec::len).sum(),
        }
    }
}

/// The groups in random order, if there are enough samples to train on and `others` more.
fn shuffled(normal: &Normal, others: usize, rng: &mut impl Rng) -> Result<Vec<Group>> {
    let (needed, found) = (FEWEST_TRAINING + others, normal.samples().len());
    if found < needed {
        return Err(Error::TooFewToLearn {
            origin: normal.samples().origin().to_owned(),
            needed,
            found,
        });
    }
    let mut groups = normal.groups.clone();
    groups.shuffle(rng);
    Ok(groups)
}

/// Whole groups with up to a tenth of the samples.
fn hold_out(normal: &Normal, groups: &[Group]) -> Vec<usize> {
    let samples: usize = groups.iter().map(Vec::len).sum();
    let room = (samples / 10).clamp(FEWEST_HELD_OUT, MOST_HELD_OUT);
    let (mut spare, mut held_out) = (Spare::new(normal, groups), Vec::new());
    for group in groups {
        if held_out.len() + group.len() <= room && spare.take(group) {
            held_out.extend_from_slice(group);
        }
    }
    sorted(held_out)
}

fn sorted(mut indices: Vec<usize>) -> Vec<usize> {
    indices.sort_unstable();
    indices
}

fn too_few_groups(normal: &Normal) -> Error {
    Error::TooFewGroups {
        origin: normal.samples().origin().to_owned(),
    }
}

/// How many more samples each class can give up, and still train on half of its own.
#[derive(Clone)]
struct Spare<'a> {
    normal: &'a Normal,
    by_class: HashMap<usize, usize>,
}

impl<'a> Spare<'a> {
    fn new(normal: &'a Normal, groups: &[Group]) -> Self {
        let mut by_class = count_classes(normal, groups.iter().flatten());
        for count in by_class.values_mut() {
            *count = (*count / 2).min(count.saturating_sub(FEWEST_TRAINING));
        }
        Self { normal, by_class }
    }

    /// Gives whether `group` can be spared, and if so counts it as gone.
    fn take(&mut self, group: &[usize]) -> bool {
        let wanted = count_classes(self.normal, group);
        let fits = wanted
            .iter()
            .all(|(class, count)| *count <= self.by_class[class]);
        if fits {
            for (class, count) in wanted {
                self.by_class.entry(class).and_modify(|left| *left -= count);
            }
        }
        fits
    }
}

fn count_classes<'a>(
    normal: &Normal,
    members: impl IntoIterator<Item = &'a usize>,
) -> HashMap<usize, usize> {
    let mut counts = HashMap::new();
    for &index in members {
        *counts.entry(normal.class(index)).or_default() += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use gpnd_data::{Dataset, Labels};
    use rand::{SeedableRng, rngs::ChaCha8Rng};
    use std::collections::HashSet;

    /// 300 rows, of which those from 200 to 214 are a class of their own if there are `classes`.
    fn rows(group_of: impl Fn(usize) -> usize, classes: &[String]) -> Normal {
        let rows = Dataset::from_vec(vec![0u8; 600], [300, 2]).unwrap();
        let rows = rows
            .with_groups(Labels::new((0..300).map(group_of)))
            .unwrap();
        let labels = Labels::new((0..300).map(|row| (200..215).contains(&row)));
        Normal::new(
            &rows.with_labels(labels).unwrap(),
            None,
            classes,
            &mut Vec::new(),
        )
        .unwrap()
    }

    fn rng(seed: u64) -> ChaCha8Rng {
        ChaCha8Rng::seed_from_u64(seed)
    }

    /// Asserts that the parts hold each row once, and that no two share one of the 50 groups.
    fn assert_whole_groups(parts: &[Vec<usize>]) {
        assert_eq!(sorted(parts.concat()), Vec::from_iter(0..300));
        for part in parts {
            let groups: HashSet<usize> = part.iter().map(|row| row % 50).collect();
            assert_eq!(part.len(), 6 * groups.len());
        }
    }

    #[test]
    fn a_split_keeps_each_group_in_one_part() {
        let split = Split::once(&rows(|row| row % 50, &[]), 19, &mut rng(1)).unwrap();
        assert_eq!((split.calibration.len(), split.folds[0].len()), (19, 18));
        assert_whole_groups(&[
            split.training,
            split.folds.concat(),
            split.calibration.concat(),
        ]);
    }

    #[test]
    fn folds_are_equal_and_keep_each_group_together() {
        let split = Split::into_folds(&rows(|row| row % 50, &[]), &mut rng(1)).unwrap();
        assert_whole_groups(&split.folds);
        assert_eq!(Vec::from_iter(split.folds.iter().map(Vec::len)), [60; 5]);
        assert_eq!((split.training.len(), split.calibration.len()), (300, 50));
    }

    #[test]
    fn one_group_cannot_calibrate_but_can_train() {
        let one = rows(|_| 0, &[]);
        for split in [
            Split::once(&one, 19, &mut rng(1)),
            Split::into_folds(&one, &mut rng(1)),
        ] {
            assert!(matches!(split, Err(Error::TooFewGroups { .. })));
        }
        assert_eq!(
            Split::once(&one, 0, &mut rng(1)).unwrap().training.len(),
            270
        );
    }

    #[test]
    fn a_large_group_and_a_class_that_is_one_group_stay_in_training() {
        let group_of = |row| match row {
            0..200 => 0,
            200..215 => 1,
            _ => row,
        };
        let normal = rows(group_of, &["false", "true"].map(String::from));
        for seed in 0..20 {
            let once = Split::once(&normal, 45, &mut rng(seed)).unwrap();
            let crossed = Split::into_folds(&normal, &mut rng(seed)).unwrap();
            for (split, calibrating) in [(once, 45), (crossed, 85)] {
                assert_eq!(split.calibration.len(), calibrating);
                assert!(
                    split
                        .folds
                        .iter()
                        .chain(&split.calibration)
                        .flatten()
                        .all(|&row| row >= 215)
                );
            }
        }
    }
}
