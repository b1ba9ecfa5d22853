//! A detector's verdicts against the truth.

use crate::in_time::Timeline;
use crate::{Error, Result, Share, TimeInFalseAlarm};
use gpnd_core::calibrate::{Calibration, TradeOff};
use gpnd_core::data::{self, Dataset, Labels, printable};
use gpnd_core::metrics::{Events, Interval, Ranking, dependent_auroc_interval};
use gpnd_core::series::{LULL, Series, SeriesModel, is_in_time_order};
use gpnd_core::{Detector, Event, Outputs, Verdict};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use std::fmt;

const MOST_FAULTS_LISTED: usize = 20;

type Measure = fn(&Ranking) -> f64;

/// The measures that need no threshold, by name.
pub const MEASURES: [(&str, Measure); 5] = [
    ("auroc", Ranking::auroc),
    ("aupr_in", Ranking::aupr_in),
    ("aupr_out", Ranking::aupr_out),
    ("fpr_at_95_tpr", Ranking::fpr_at_95_tpr),
    ("detection_error", Ranking::detection_error),
];

/// How a detector did on some data. It displays as a few lines in plain words.
#[derive(Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// The detector.
    pub detector: Detector,
    /// The samples that could be scored.
    pub samples: Dataset,
    /// The verdict on each.
    pub verdicts: Vec<Verdict>,
    /// Whether each really is novel.
    pub is_novel: Vec<bool>,
    /// Why the other samples could not be scored. No figure counts them.
    pub failures: Vec<gpnd_core::Error>,
    /// Normal samples that were flagged.
    pub false_alarms: Share,
    /// Novel samples that were not flagged.
    pub misses: Share,
    /// The misses of each novel class.
    pub misses_by_class: Vec<(String, Share)>,
    /// The measures that need no threshold, if there are both normal and novel samples.
    pub ranking: Option<Ranking>,
    /// For rows in time, the faults and the episodes of false alarms, as positions in [`Self::samples`].
    pub events: Option<Events>,
    /// For rows in time, how long those episodes last.
    pub time_in_false_alarm: Option<TimeInFalseAlarm>,
    /// The events that a model of a log raised, true or false.
    pub alarms: Vec<Event>,
    pub(crate) timeline: Option<Timeline>,
}

impl Evaluation {
    /// Scores `samples`, of which the `normal` classes are normal.
    ///
    /// With no class named, the [usual ones](Labels::normal_classes) are. Unlabelled data is all normal. A column that the
    /// detector takes gives no labels.
    ///
    /// The samples may all be defects: a normal class need not occur if it has one of those names,
    /// or is a number as the others are. If a class is named, a folder without subfolders is one class.
    ///
    /// # Errors
    /// If the data does not suit the detector or is empty, a class does not exist, or it is not
    /// clear which classes are normal.
    pub fn new(detector: &Detector, samples: &Dataset, normal: &[impl AsRef<str>]) -> Result<Self> {
        let label_column = samples.labels().and_then(Labels::column);
        let taken = detector.table_columns().columns().unwrap_or_default();
        let is_taken = |column: &&str| taken.iter().any(|name| name.eq_ignore_ascii_case(column));
        let samples = &samples.ignore_columns(label_column.filter(is_taken).as_slice())?;
        let samples = match folder_name(samples) {
            Some(name) if samples.labels().is_none() && !normal.is_empty() => {
                &samples.with_labels(Labels::new(vec![name; samples.len()]))?
            }
            _ => samples,
        };
        Self::judge(detector, samples, &normal_samples(samples, normal)?)
    }

    /// Scores `samples` that are all novel, which measures misses alone.
    ///
    /// # Errors
    /// If the data does not suit the detector or is empty.
    pub fn of_defects(detector: &Detector, samples: &Dataset) -> Result<Self> {
        Self::judge(detector, samples, &vec![false; samples.len()])
    }

    /// Thresholds against false alarms and misses, if there are both normal and novel samples.
    pub fn trade_off(&self) -> Option<TradeOff> {
        let scores = |novel: bool| -> Vec<f64> {
            let all = self.verdicts.iter().zip(&self.is_novel);
            all.filter(|(_, is_novel)| **is_novel == novel)
                .map(|(verdict, _)| verdict.score)
                .collect()
        };
        let normal = Calibration::new(scores(false)).ok()?;
        TradeOff::new(&normal, &scores(true), self.detector.threshold()).ok()
    }

    fn judge(detector: &Detector, samples: &Dataset, is_normal: &[bool]) -> Result<Self> {
        let (mut scored, mut verdicts, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        let (is_log, mut places) = (detector.model::<SeriesModel>().is_some(), Vec::new());
        let mut inspections = detector.inspect(
            samples,
            Outputs {
                events: is_log,
                ..Outputs::default()
            },
        )?;
        for (index, result) in inspections.by_ref().enumerate() {
            match result {
                Ok(inspection) => {
                    scored.push(index);
                    verdicts.push(inspection.verdict);
                    places.push((inspection.machine, inspection.time));
                }
                Err(error) if error.concerns_one_sample() => failures.push(error),
                Err(error) => return Err(error.into()),
            }
        }
        if verdicts.is_empty() {
            let empty = data::Error::Empty {
                origin: samples.origin().to_owned(),
            };
            return Err(failures.into_iter().next().unwrap_or(empty.into()).into());
        }
        let samples = samples.select(&scored)?;
        let is_novel: Vec<bool> = scored.iter().map(|&index| !is_normal[index]).collect();

        let lull = match detector.series().and_then(Series::log) {
            _ if is_log => Some(LULL),
            Some(log) => Some(log.window()),
            None => is_in_time_order(&samples)?.then_some(1),
        };
        let timeline = lull.map(|_| Timeline::new(&places));
        let order: Vec<usize> = timeline
            .as_ref()
            .map_or((0..verdicts.len()).collect(), |timeline| {
                timeline.order().collect()
            });
        let classes = samples.labels().map_or(&[][..], |labels| labels.classes());
        let (mut by_truth, mut by_class) =
            ([Vec::new(), Vec::new()], vec![Vec::new(); classes.len()]);
        for index in order {
            let is_misjudged = verdicts[index].is_novel != is_novel[index];
            by_truth[usize::from(is_novel[index])].push(is_misjudged);
            if let Some(labels) = samples.labels().filter(|_| is_novel[index]) {
                by_class[labels.class_index(index)].push(is_misjudged);
            }
        }
        let share = |flags: &Vec<bool>| Share::new(flags, timeline.is_some());
        let [false_alarms, misses] = by_truth.each_ref().map(share);
        let mut misses_by_class: Vec<_> = classes
            .iter()
            .cloned()
            .zip(by_class.iter().map(share))
            .collect();
        misses_by_class.retain(|(_, share)| share.total > 0);

        let scores: Vec<f64> = verdicts.iter().map(|verdict| verdict.score).collect();
        let has_both = false_alarms.total > 0 && misses.total > 0;
        let ranking = has_both
            .then(|| Ranking::new(&scores, &is_novel))
            .transpose()?;
        let is_flagged = Vec::from_iter(verdicts.iter().map(|verdict| verdict.is_novel));
        let events = timeline
            .as_ref()
            .zip(lull)
            .map(|(timeline, lull)| timeline.events(&is_flagged, &is_novel, lull));
        let (events, time_in_false_alarm) = events.transpose()?.unzip();
        let detector = detector.clone();
        Ok(Self {
            detector,
            samples,
            verdicts,
            is_novel,
            failures,
            false_alarms,
            misses,
            misses_by_class,
            ranking,
            events,
            time_in_false_alarm,
            alarms: inspections.events(),
            timeline,
        })
    }

    /// The bootstrap's 95% interval for the AUROC. For rows in time it draws whole stretches.
    pub fn auroc_interval(&self) -> Option<Interval> {
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        let Some(timeline) = &self.timeline else {
            return self
                .ranking
                .as_ref()?
                .bootstrap_interval(Ranking::auroc, 200, 0.95, rng)
                .ok();
        };
        let (scores, is_novel): (Vec<_>, Vec<_>) = timeline
            .order()
            .map(|index| (self.verdicts[index].score, self.is_novel[index]))
            .unzip();
        dependent_auroc_interval(&scores, &is_novel, 200, 0.95, rng).ok()
    }

    /// The measures of [`Self::ranking`] as fractions, by name. Normal is the "in" class.
    pub fn measures(&self) -> [(&'static str, Option<f64>); 5] {
        MEASURES.map(|(name, measure)| (name, self.ranking.as_ref().map(measure)))
    }
}

fn normal_samples(samples: &Dataset, normal: &[impl AsRef<str>]) -> Result<Vec<bool>> {
    let origin = samples.origin().to_owned();
    match samples.labels() {
        None if normal.is_empty() => Ok(vec![true; samples.len()]),
        None => Err(data::Error::NoLabels { origin }.into()),
        Some(labels) if normal.is_empty() => {
            let Some(normal) = labels.normal_classes() else {
                let classes = data::listed(labels.classes());
                return Err(Error::NormalClassesNeeded { origin, classes });
            };
            Ok((0..labels.len())
                .map(|index| normal.contains(&labels.get(index)))
                .collect())
        }
        Some(labels) if holds_only_defects(labels, normal) => Ok(labels.is_in(&[] as &[&str])?),
        Some(labels) => Ok(labels.is_in(normal)?),
    }
}

/// Whether the `normal` classes are absent, and not for being misspelt.
fn holds_only_defects(labels: &Labels, normal: &[impl AsRef<str>]) -> bool {
    let is_number = |class: &str| class.parse::<f64>().is_ok();
    let classes = || labels.classes().iter().map(String::as_str);
    let (all_numbers, any_normal) = (classes().all(is_number), classes().any(data::names_normal));
    normal.iter().map(AsRef::as_ref).all(|class| {
        let is_plausible = if all_numbers {
            is_number(class)
        } else {
            data::names_normal(class)
        };
        is_plausible && !any_normal && labels.is_in(&[class]).is_err()
    })
}

/// The name of the folder that the first image is in.
fn folder_name(samples: &Dataset) -> Option<String> {
    let file = std::path::absolute(samples.file(0)?).ok()?;
    Some(file.parent()?.file_name()?.to_string_lossy().into())
}

fn write_events(f: &mut fmt::Formatter<'_>, events: &Events) -> fmt::Result {
    let (found, faults) = (events.found(), &events.faults);
    write!(f, "\nAs events:")?;
    write!(f, "\n  Faults found: {found} of {}", faults.len())?;
    for fault in faults.iter().take(MOST_FAULTS_LISTED) {
        let (first, last) = (fault.samples.start, fault.samples.end - 1);
        write!(f, "\n    rows {first} to {last}: ")?;
        match fault.delay {
            Some(delay) => write!(f, "found with a delay of {delay}")?,
            None => write!(f, "missed")?,
        }
    }
    if faults.len() > MOST_FAULTS_LISTED {
        write!(f, "\n    and {} more", faults.len() - MOST_FAULTS_LISTED)?;
    }
    let episodes = events.false_alarms.len();
    write!(f, "\n  Episodes of false alarms: {episodes}")
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "At the threshold {:.4}", self.detector.threshold())?;
        if let Some(rate) = self.detector.false_alarm_rate() {
            write!(f, ", set for {}% false alarms", (100.0 * rate) as f32)?;
        }
        if let Some(rate) = self.detector.false_alarms() {
            write!(f, ", set for {rate} false events")?;
        }
        write!(f, ":")?;
        let (alarms, misses) = (self.false_alarms, self.misses);
        if alarms.total > 0 {
            write!(f, "\n  False alarms (normal samples flagged): {alarms}")?;
        }
        if misses.total > 0 {
            write!(f, "\n  Misses (novel samples not flagged):    {misses}")?;
        }
        for (class, share) in &self.misses_by_class {
            write!(f, "\n    of class {}: {share}", printable(class))?;
        }
        if alarms.total == 0 {
            f.write_str("\n  No sample is normal, so false alarms are not measured.")?;
        }
        if !self.failures.is_empty() {
            write!(
                f,
                "\n  Not counted, since they could not be scored: {}",
                self.failures.len()
            )?;
        }
        if let Some(events) = &self.events {
            write_events(f, events)?;
        }
        if let Some(TimeInFalseAlarm { rows, share, .. }) = self.time_in_false_alarm {
            write!(
                f,
                "\n  Time in false alarm: {:.1}% ({rows} rows)",
                100.0 * share
            )?;
        }
        let Some(ranking) = &self.ranking else {
            return Ok(());
        };
        write!(f, "\nOver all thresholds:")?;
        write!(f, "\n  AUROC             {:.4}", ranking.auroc())?;
        if let Some(Interval { low, high }) = self.auroc_interval() {
            write!(f, " (95% interval {low:.4} to {high:.4})")?;
        }
        write!(f, "\n  AUPR-in           {:.4}", ranking.aupr_in())?;
        write!(f, "\n  AUPR-out          {:.4}", ranking.aupr_out())?;
        write!(f, "\n  FPR at 95% TPR    {:.4}", ranking.fpr_at_95_tpr())?;
        write!(f, "\n  Detection error   {:.4}", ranking.detection_error())?;
        self.trade_off()
            .map_or(Ok(()), |table| write!(f, "\n{table}"))
    }
}
