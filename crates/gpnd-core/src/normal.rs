//! Normal data, ready to learn from or calibrate on.

use crate::{Error, Result, classes};
use gpnd_data::{
    Dataset, Fingerprints, Labels, Log, Overlap, Preprocessing, Relatives, Screened, Series,
};
use std::collections::BTreeMap;

/// More samples than this that are left out are counted, but not named.
const MOST_NAMED: usize = 50;

/// Two to train on, and one to calibrate.
const FEWEST_SAMPLES: usize = 3;

/// Screened samples in independent groups.
pub(crate) struct Normal {
    pub screened: Screened,
    /// Indices of [`Self::samples`]: the user's groups, or else a log's stretches, or relatives.
    pub groups: Vec<Vec<usize>>,
    /// Whether the groups are stretches in order, which may be split by time.
    pub is_in_time: bool,
    is_labelled: bool,
}

impl Normal {
    /// To calibrate a `model` on. A log is cut into at least so many `stretches`.
    pub(crate) fn for_model(
        data: &Dataset,
        series: Option<&Series>,
        model: Option<&Preprocessing>,
        classes: &[String],
        stretches: usize,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        classes::check_known(data, classes)?;
        let screened = series.map_or_else(|| data.screen(model), |it| it.screen(data, model))?;
        let log = series.and_then(Series::log);
        Self::new(screened, log.map(|log| (log, stretches)), classes, notes)
    }

    /// A `log` comes with the fewest stretches to cut it into. `classes` are those that the model
    /// tells apart. `notes` is told what the user should know.
    pub(crate) fn new(
        screened: Screened,
        log: Option<(&Log, usize)>,
        classes: &[String],
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let data = screened.samples().clone();
        let mut normal = Self {
            screened,
            is_in_time: false,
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
        note_left_out(&normal.screened, notes);

        if data.has_named_groups() {
            normal.groups = normal.samples().groups()?;
            return Ok(normal);
        }
        if let Some((log, fewest)) = log {
            let len = (data.len() / fewest).clamp(1, log.memory());
            let rows = Vec::from_iter(0..data.len());
            normal.groups = rows.chunks(len).map(Vec::from).collect();
            // The earlier rows may lack a class.
            normal.is_in_time = classes.is_empty();
            return Ok(normal);
        }
        // A class is a cluster too, but one that new samples will fall into.
        let mut by_class = BTreeMap::<_, Vec<_>>::new();
        for index in 0..normal.samples().len() {
            let class = normal.classes().map(|labels| labels.class_index(index));
            by_class.entry(class).or_default().push(index);
        }
        for members in by_class.values() {
            let Relatives { groups, modes, .. } = normal.screened.relatives(members);
            normal.groups.extend(groups);
            if modes > 1 {
                notes.push(format!(
                    "{} has {modes} clusters, which count as kinds that will come again. If each is one part or lot, name them as groups.",
                    data.origin()
                ));
            }
        }
        let (samples, groups) = (normal.samples().len(), normal.groups.len());
        if groups < samples {
            notes.push(format!(
                "The {samples} samples of {} are {groups} groups of copies or near-copies. Each counts once. If they are kinds that will come again, give the groups as none.",
                data.origin()
            ));
        }
        Ok(normal)
    }

    pub(crate) fn samples(&self) -> &Dataset {
        self.screened.samples()
    }

    /// The samples' labels, if the model tells classes apart.
    pub(crate) fn classes(&self) -> Option<&Labels> {
        self.samples().labels().filter(|_| self.is_labelled)
    }

    /// Drops the groups that have a sample which a model was trained on.
    pub(crate) fn leave_out_known(
        &mut self,
        training: &Fingerprints,
        notes: &mut Vec<String>,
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
            notes.push(format!(
                "Left out {dropped} samples of {origin}, such as {}: they are training samples or their relatives.",
                self.samples().id(first)
            ));
        }
        Ok(())
    }
}

pub(crate) fn note_left_out(screened: &Screened, notes: &mut Vec<String>) {
    let left_out = screened.left_out();
    let named = left_out.iter().take(MOST_NAMED);
    notes.extend(named.map(|(_, reason)| format!("Left out {reason}")));
    if left_out.len() > MOST_NAMED {
        notes.push(format!("Left out {} more.", left_out.len() - MOST_NAMED));
    }
}
