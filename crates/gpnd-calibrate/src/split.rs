//! Divides the normal data, so that no sample is scored by a model that saw it or a near-duplicate of it.

use std::cmp::Reverse;
use std::collections::HashMap;

use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use gpnd_data::Labels;

const FOLDS: usize = 5;
/// The fewest samples of a class that a model can be trained on.
const FEWEST_TRAINING: usize = 2;
const FEWEST_HELD_OUT: usize = 3;
const MOST_HELD_OUT: usize = 5_000;

type Group = Vec<usize>;

/// Samples' indices, divided by whole [groups](crate::groups). Every class keeps at least
/// half of its samples, and two, to train on.
///
/// ```
/// use gpnd_calibrate::Split;
/// use rand::{SeedableRng, rngs::ChaCha8Rng};
///
/// let pairs: Vec<_> = (0..10).map(|part| vec![2 * part, 2 * part + 1]).collect();
/// let split = Split::into_folds(&pairs, None, &mut ChaCha8Rng::seed_from_u64(0)).unwrap();
/// assert_eq!(split.training_without(&split.folds[0]).len(), 16);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Split {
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
    /// Sets up to `calibrating` groups aside, and holds out a tenth of the other samples. It is `None`
    /// if either part would be empty, unless `calibrating` is 0.
    ///
    /// # Panics
    /// If a member is beyond the `classes`.
    pub fn once(
        groups: &[Group],
        classes: Option<&Labels>,
        calibrating: usize,
        rng: &mut impl Rng,
    ) -> Option<Self> {
        let mut groups = shuffled(groups, rng);
        let mut spare = Spare::new(classes, &groups);
        let mut wanted = 0..calibrating;
        let set_aside = groups.extract_if(.., |group| {
            !wanted.is_empty() && spare.take(group) && wanted.next().is_some()
        });
        let calibration: Vec<_> = set_aside.collect();

        let mut training = sorted(groups.concat());
        let mut held_out = hold_out(classes, &groups);
        if held_out.is_empty() {
            // To part near-duplicates here costs some accuracy, but leaves the rate alone.
            let singles: Vec<_> = groups.concat().chunks(1).map(Vec::from).collect();
            held_out = hold_out(classes, &singles);
        }
        if held_out.is_empty() || (calibration.is_empty() && calibrating > 0) {
            return None;
        }
        training.retain(|index| held_out.binary_search(index).is_err());
        Some(Self {
            training,
            folds: vec![held_out],
            is_cross_fit: false,
            calibration,
            learned_groups: groups,
        })
    }

    /// Deals the groups into five folds of about equal size and mix of classes, for cross-fitting.
    /// It is `None` if no group can be spared.
    ///
    /// # Panics
    /// If a member is beyond the `classes`.
    pub fn into_folds(
        groups: &[Group],
        classes: Option<&Labels>,
        rng: &mut impl Rng,
    ) -> Option<Self> {
        let mut groups = shuffled(groups, rng);
        groups.sort_by_key(|group| (class_of(classes, group[0]), Reverse(group.len())));
        let mut folds = vec![(Vec::new(), Spare::new(classes, &groups)); FOLDS];
        let mut calibration = Vec::new();
        for group in &groups {
            folds.sort_by_key(|(members, _)| members.len());
            // A group that no fold can spare is always trained on.
            if let Some(at) = folds.iter_mut().position(|(_, spare)| spare.take(group)) {
                folds[at].0.extend_from_slice(group);
                calibration.push(group.clone());
            }
        }
        let folds = folds.into_iter().map(|(members, _)| sorted(members));
        let folds: Vec<_> = folds.filter(|fold| !fold.is_empty()).collect();
        if folds.is_empty() {
            return None;
        }
        Some(Self {
            training: sorted(groups.concat()),
            folds,
            is_cross_fit: true,
            calibration,
            learned_groups: groups,
        })
    }

    /// The same split without the `outliers`, which are in ascending order. It is `None` if too little is left.
    pub fn without(&self, outliers: &[usize]) -> Option<Self> {
        let stays = |index: &usize| outliers.binary_search(index).is_err();
        let mut split = self.clone();
        split.training.retain(stays);
        for groups in [
            &mut split.folds,
            &mut split.calibration,
            &mut split.learned_groups,
        ] {
            groups.iter_mut().for_each(|group| group.retain(stays));
            groups.retain(|group| !group.is_empty());
        }
        let can_train = split
            .runs()
            .iter()
            .all(|run| run.training.len() >= FEWEST_TRAINING);
        let can_calibrate = split.calibration.is_empty() == self.calibration.is_empty();
        (can_train && can_calibrate && !split.folds.is_empty()).then_some(split)
    }

    /// The folds that need a model of their own.
    pub fn refits(&self) -> &[Vec<usize>] {
        if self.is_cross_fit { &self.folds } else { &[] }
    }

    /// The samples that train the model of one of those.
    pub fn training_without(&self, fold: &[usize]) -> Vec<usize> {
        let is_outside = |index: &&usize| fold.binary_search(index).is_err();
        self.training.iter().filter(is_outside).copied().collect()
    }
}

/// About `most` of the samples in `groups`, drawn at random from as many groups as can be. Both keep
/// their order. It is all of them if there are no more.
///
/// ```
/// use rand::{SeedableRng, rngs::ChaCha8Rng};
///
/// let lots = vec![(0..900).collect(), (900..1000).collect()];
/// let some = gpnd_calibrate::thin_groups(lots, 50, &mut ChaCha8Rng::seed_from_u64(0));
/// assert!(some.len() == 2 && some.iter().all(|lot| lot.len() == 25 && lot.is_sorted()));
/// ```
pub fn thin_groups(mut groups: Vec<Group>, most: usize, rng: &mut impl Rng) -> Vec<Group> {
    if groups.iter().map(Vec::len).sum::<usize>() <= most {
        return groups;
    }
    thin(&mut groups, most, rng);
    // The least size to cut groups to that leaves enough samples.
    let total = |cap| -> usize { groups.iter().map(|group| group.len().min(cap)).sum() };
    let caps: Vec<_> = (1..most).collect();
    let cap = caps.partition_point(|&cap| total(cap) < most) + 1;
    groups.iter_mut().for_each(|group| thin(group, cap, rng));
    groups
}

fn thin<T>(items: &mut Vec<T>, mut wanted: usize, rng: &mut impl Rng) {
    let mut left = items.len();
    items.retain(|_| {
        let stays = rng.random_range(0..left) < wanted;
        (left, wanted) = (left - 1, wanted - usize::from(stays));
        stays
    });
    items.shrink_to_fit();
}

fn shuffled(groups: &[Group], rng: &mut impl Rng) -> Vec<Group> {
    let mut groups = groups.to_vec();
    groups.retain(|group| !group.is_empty());
    groups.shuffle(rng);
    groups
}

/// Whole groups with up to a tenth of the samples.
fn hold_out(classes: Option<&Labels>, groups: &[Group]) -> Vec<usize> {
    let samples: usize = groups.iter().map(Vec::len).sum();
    let room = (samples / 10).clamp(FEWEST_HELD_OUT, MOST_HELD_OUT);
    let mut spare = Spare::new(classes, groups);
    let mut held_out = Vec::new();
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

fn class_of(classes: Option<&Labels>, index: usize) -> usize {
    classes.map_or(0, |classes| classes.class_index(index))
}

/// How many more samples each class can give up, and still train on half of its own.
#[derive(Clone)]
struct Spare<'a> {
    classes: Option<&'a Labels>,
    by_class: HashMap<usize, usize>,
}

impl<'a> Spare<'a> {
    fn new(classes: Option<&'a Labels>, groups: &[Group]) -> Self {
        let mut by_class = count_classes(classes, groups.iter().flatten());
        for count in by_class.values_mut() {
            *count = (*count / 2).min(count.saturating_sub(FEWEST_TRAINING));
        }
        Self { classes, by_class }
    }

    /// Returns true if `group` can be spared, and then counts it as gone.
    fn take(&mut self, group: &[usize]) -> bool {
        let wanted = count_classes(self.classes, group);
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
    classes: Option<&Labels>,
    members: impl IntoIterator<Item = &'a usize>,
) -> HashMap<usize, usize> {
    let mut counts = HashMap::new();
    for &index in members {
        *counts.entry(class_of(classes, index)).or_default() += 1;
    }
    counts
}
