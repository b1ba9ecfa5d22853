//! Normal data, ready to learn from or calibrate on.

use crate::{Decision, Error, Grouping, Note, Result, classes};
use gpnd_calibrate::{
    Fingerprints, NearDuplicates, Overlap, Scores, near_duplicates, outlier_fence,
};
use gpnd_data::{Dataset, Labels, Preprocessing, Screened, listed};
use gpnd_series::{Series, legacy::Log};
use std::collections::BTreeMap;

/// More samples than this that are left out are counted, but not named.
const MOST_NAMED: usize = 50;

/// More high scores than this share are a kind of normal sample.
const MOST_OUTLYING: f64 = 0.1;

/// Two to train on, and one to calibrate.
const FEWEST_SAMPLES: usize = 3;

/// Screened samples in independent groups.
pub(crate) struct Normal {
    pub screened: Screened,
    /// Indices of [`Self::samples`]: the user's groups, or else near-duplicates.
    pub groups: Vec<Vec<usize>>,
    /// What kind of groups those are.
    grouping: fn(usize) -> Grouping,
    is_labelled: bool,
}

impl Normal {
    /// To calibrate a `model` on. A log of format version 2 is cut into at least so many `stretches`.
    pub(crate) fn for_model(
        data: &Dataset,
        series: Option<&Series>,
        model: Option<&Preprocessing>,
        classes: &[String],
        stretches: usize,
        notes: &mut Vec<Note>,
    ) -> Result<Self> {
        let (data, _) = &unmarked(data, !classes.is_empty(), notes)?;
        classes::check_known(data, classes)?;
        let screened = series.map_or_else(|| data.screen(model), |it| it.screen(data, model))?;
        let log = series.and_then(Series::log);
        Self::new(screened, log.map(|log| (log, stretches)), classes, notes)
    }

    /// A `log` of format version 2 comes with the fewest stretches to cut it into. `classes` are those that the model
    /// tells apart. `notes` is told what the user should know.
    pub(crate) fn new(
        screened: Screened,
        log: Option<(&Log, usize)>,
        classes: &[String],
        notes: &mut Vec<Note>,
    ) -> Result<Self> {
        let data = screened.samples().clone();
        let mut normal = Self {
            screened,
            grouping: Grouping::Singles,
            groups: Vec::new(),
            is_labelled: !classes.is_empty(),
        };
        if normal.samples().len() < FEWEST_SAMPLES {
            return Err(Error::TooFewToLearn {
                origin: data.origin().to_owned(),
                needed: FEWEST_SAMPLES,
                found: normal.samples().len(),
            });
        }
        note_left_out(normal.screened.left_out(), notes);

        if let Some(groups) = data.named_groups() {
            (normal.groups, normal.grouping) = (groups, Grouping::Named);
            return Ok(normal);
        }
        if let Some((log, fewest)) = log {
            let len = (data.len() / fewest).clamp(1, log.memory());
            let rows = Vec::from_iter(0..data.len());
            normal.groups = rows.chunks(len).map(Vec::from).collect();
            normal.grouping = Grouping::Stretches;
            return Ok(normal);
        }
        // A class is a cluster too, but one that new samples will fall into.
        let mut by_class = BTreeMap::<_, Vec<_>>::new();
        for index in 0..normal.samples().len() {
            let class = normal.classes().map(|labels| labels.class_index(index));
            by_class.entry(class).or_default().push(index);
        }
        for members in by_class.values() {
            let NearDuplicates { groups, modes, .. } = near_duplicates(&normal.screened, members);
            normal.groups.extend(groups);
            if modes > 1 {
                notes.push(Note::Modes {
                    origin: data.origin().to_owned(),
                    count: modes,
                });
            }
        }
        let (samples, groups) = (normal.samples().len(), normal.groups.len());
        if groups < samples {
            normal.grouping = Grouping::NearDuplicates;
            notes.push(Note::NearDuplicates {
                origin: data.origin().to_owned(),
                samples,
                groups,
            });
        }
        Ok(normal)
    }

    pub(crate) fn samples(&self) -> &Dataset {
        self.screened.samples()
    }

    pub(crate) fn grouping(&self) -> Decision<Grouping> {
        match (self.grouping)(self.groups.len()) {
            named @ Grouping::Named(_) => Decision::given(named),
            singles @ Grouping::Singles(_) => {
                Decision::inferred(singles, "no near-duplicates were found")
            }
            groups => Decision::inferred(groups, "each lies far from all other samples"),
        }
    }

    /// The samples' labels, if the model tells classes apart.
    pub(crate) fn classes(&self) -> Option<&Labels> {
        self.samples().labels().filter(|_| self.is_labelled)
    }

    /// The indices, in ascending order, whose `scores` are far beyond the rest, going by the `held_out` ones.
    pub(crate) fn outliers(held_out: &Scores, scores: &Scores) -> Vec<usize> {
        // Among a few dozen, one odd normal sample beside the faults must not make them all a normal kind.
        let fence = [0.0, 1.0 / held_out.len().max(10) as f64]
            .map(|one| outlier_fence(held_out.values().copied().collect(), MOST_OUTLYING + one))
            .into_iter()
            .find(|fence| fence.is_finite())
            .unwrap_or(f64::INFINITY);
        scores
            .iter()
            .filter(|(_, score)| **score > fence)
            .map(|(&index, _)| index)
            .collect()
    }

    /// Drops the `outliers`, which are in ascending order, and names them.
    pub(crate) fn leave_out_outliers(&mut self, outliers: &[usize], notes: &mut Vec<Note>) {
        if outliers.is_empty() {
            return;
        }
        self.groups
            .iter_mut()
            .for_each(|group| group.retain(|index| outliers.binary_search(index).is_err()));
        self.groups.retain(|group| !group.is_empty());
        notes.push(name_outliers(self.samples(), outliers, false));
    }

    /// Tells the user if the threshold at this `rate` is the highest or second highest of the calibration's `scores`.
    pub(crate) fn note_if_few_decide(
        &self,
        groups: &[Vec<usize>],
        scores: &Scores,
        rate: f64,
        notes: &mut Vec<Note>,
    ) {
        let highest = groups
            .iter()
            .flatten()
            .max_by(|a, b| scores[*a].total_cmp(&scores[*b]));
        if let Some(&highest) = highest.filter(|_| rate * ((groups.len() + 1) as f64) < 3.0) {
            notes.push(Note::FewSetThreshold {
                samples: groups.len(),
                example: self.samples().id(highest),
            });
        }
    }

    /// Drops the groups that have a sample which a model was trained on.
    pub(crate) fn leave_out_known(
        &mut self,
        training: &Fingerprints,
        notes: &mut Vec<Note>,
    ) -> Result<()> {
        let (origin, samples) = (self.samples().origin().to_owned(), self.samples().len());
        let refusal = |known| Error::SharedSamples {
            origin: origin.clone(),
            known,
            samples,
        };
        let known = match training.overlap(&self.screened)? {
            Overlap::Samples(known) => known,
            Overlap::Count(known) => return Err(refusal(known)),
        };
        self.groups.retain(|group| {
            group
                .iter()
                .all(|index| known.binary_search(index).is_err())
        });
        let dropped = samples - self.groups.iter().map(Vec::len).sum::<usize>();
        // Then others are likely to be training samples too, which were altered too much to tell.
        if dropped > samples / 4 {
            return Err(refusal(dropped));
        }
        if let Some(&first) = known.first() {
            notes.push(Note::TrainingSamples {
                origin,
                count: dropped,
                example: self.samples().id(first),
            });
        }
        Ok(())
    }
}

/// The samples that are not marked as faults, and their indices. A model that `names_classes` learns them all.
pub(crate) fn unmarked(
    data: &Dataset,
    names_classes: bool,
    notes: &mut Vec<Note>,
) -> Result<(Dataset, Vec<usize>)> {
    let rows = if names_classes {
        (0..data.len()).collect()
    } else {
        data.unmarked_rows()?
    };
    let origin = data.origin().to_owned();
    let mut normal = data.clone();
    if let count @ 1.. = data.len() - rows.len() {
        notes.push(Note::MarkedFaults {
            origin: origin.clone(),
            count,
        });
        normal = data.select(&rows)?;
    }
    let labels = normal.labels().filter(|_| !normal.has_chosen_classes());
    if let Some(count @ 2..) = labels.map(|labels| labels.classes().len()) {
        notes.push(Note::SeveralClasses { origin, count });
    }
    Ok((normal, rows))
}

pub(crate) fn note_left_out(left_out: &[(usize, gpnd_data::Error)], notes: &mut Vec<Note>) {
    let named = left_out.iter().take(MOST_NAMED);
    notes.extend(named.map(|(_, reason)| Note::LeftOut {
        reason: reason.to_string(),
    }));
    if left_out.len() > MOST_NAMED {
        notes.push(Note::LeftOutMore {
            count: left_out.len() - MOST_NAMED,
        });
    }
}

/// The `outliers` are indices of `data`, in ascending order.
pub(crate) fn name_outliers(data: &Dataset, outliers: &[usize], is_in_time: bool) -> Note {
    let id = |index: usize| match data.relative_file(index) {
        Some(file) => file.display().to_string(),
        None => data.id(index),
    };
    let stretches = outliers.chunk_by(|a, b| is_in_time && a + 1 == *b);
    let names = stretches.map(|stretch| match *stretch {
        [first, .., last] => format!("{} to {}", id(first), id(last)),
        _ => id(stretch[0]),
    });
    Note::Outliers {
        origin: data.origin().to_owned(),
        count: outliers.len(),
        names: listed(&names.collect::<Vec<_>>()),
    }
}
