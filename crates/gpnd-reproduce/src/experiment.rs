//! Runs contenders on a protocol's tasks.

use crate::contender::{Scores, under_attack};
use crate::{Benchmark, Case, Contender, Figure, Model, Protocol, Results, Run, Scope, Task};
use crate::{Error, Result};
use gpnd_core::candle::Device;
use gpnd_core::metrics::{Class, Ranking, auroc, open_set_f1};
use gpnd_core::{Detector, FORMAT_VERSION, FeatureCache};
use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

/// With fewer validation samples, a fit does better to calibrate itself.
const LEAST_TO_CALIBRATE: usize = 200;

/// A protocol, its data and its contenders.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Experiment {
    /// The design.
    pub protocol: Protocol,
    /// The data.
    pub benchmark: Benchmark,
    /// The rows of the results.
    pub contenders: Vec<Contender>,
    /// The part to run.
    pub scope: Scope,
    /// Where to compute.
    pub device: Device,
    /// Fits to run at once. More than one helps a GPU, which one small fit leaves mostly idle.
    pub jobs: usize,
    /// What a backbone has seen so far.
    pub features: FeatureCache,
}

impl Experiment {
    /// The whole protocol, on the CPU.
    pub fn new(protocol: Protocol, benchmark: Benchmark, contenders: Vec<Contender>) -> Self {
        Self {
            protocol,
            benchmark,
            contenders,
            scope: Scope::default(),
            device: Device::Cpu,
            jobs: 1,
            features: FeatureCache::default(),
        }
    }

    /// Runs each contender on each task, unless `file` has that run already. After each run it
    /// saves the file and calls `observer`.
    ///
    /// # Errors
    /// If the data does not suit the protocol, a fit fails, or `file` is not writable or holds runs
    /// with other settings or from another version.
    pub fn run(&self, file: &Path, observer: &(dyn Fn(&Run) + Sync)) -> Result<Results> {
        let tasks = self.protocol.tasks(&self.benchmark, &self.scope)?;
        let results = Results::open_or_empty(file)?;
        let checksum = self.benchmark.checksum()?;
        let mut waiting = Vec::<(_, _, Run)>::new();
        for task in &tasks {
            for contender in &self.contenders {
                let run = self.blank_run(contender, task, checksum);
                if !results.has(&run, file)? && waiting.iter().all(|(.., other)| *other != run) {
                    waiting.push((contender, task, run));
                }
            }
        }
        // A file that cannot be written should be found before the first fit.
        Results::add(file, None)?;

        let state = Mutex::new(waiting.into_iter());
        let lock = || state.lock().unwrap_or_else(PoisonError::into_inner);
        let work = || loop {
            let Some((contender, task, run)) = lock().next() else {
                return Ok(());
            };
            let failed = |cause: Error| Error::Run {
                contender: contender.name.clone(),
                task: task.name.clone(),
                cause: cause.into(),
            };
            let finished = self.finish(run, contender, task).map_err(failed);
            let saved =
                finished.and_then(|run| Results::add(file, Some(&run)).map(|_| observer(&run)));
            if saved.is_err() {
                lock().by_ref().for_each(drop);
                return saved;
            }
        };
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..self.jobs).map(|_| scope.spawn(work)).collect();
            let own = work();
            let outcomes = others.into_iter().map(|other| other.join());
            let outcomes =
                outcomes.map(|joined| joined.unwrap_or_else(|panic| resume_unwind(panic)));
            outcomes.fold(own, Result::and)
        })?;
        Results::open(file)
    }

    fn blank_run(&self, contender: &Contender, task: &Task, checksum: u32) -> Run {
        let mut settings = contender.settings();
        if let Some(most) = self.scope.per_class {
            settings["per_class"] = most.into();
        }
        if self.scope.seed != 0 {
            settings["split_seed"] = self.scope.seed.into();
        }
        Run {
            protocol: self.protocol,
            data: self.benchmark.name.clone(),
            checksum,
            contender: contender.name.clone(),
            settings,
            task: task.name.clone(),
            model_format: matches!(contender.model, Model::Detector(_)).then_some(FORMAT_VERSION),
            on_gpu: !self.device.is_cpu(),
            precision: None,
            seconds: 0.0,
            figures: Vec::new(),
        }
    }

    /// Fits and measures, to fill in a blank `run`.
    fn finish(&self, run: Run, contender: &Contender, task: &Task) -> Result<Run> {
        let start = Instant::now();
        let samples = &self.benchmark.samples;
        let is_normal = self.benchmark.labels.is_in(&task.normal)?;
        let of_case = |case: &Case| [&case.tuning[..], &case.test].concat();
        let mut rows: Vec<usize> = task.cases.iter().flat_map(of_case).collect();
        // Files read fastest in order.
        let select = |rows: &[usize]| {
            let mut rows = rows.to_vec();
            rows.sort_unstable();
            samples.select(&rows)
        };
        let calibration =
            (task.calibration.len() >= LEAST_TO_CALIBRATE).then(|| select(&task.calibration));
        rows.sort_unstable();
        rows.dedup();
        let scores = contender.scores(
            self.protocol,
            [&select(&task.training)?, &samples.select(&rows)?],
            calibration.transpose()?.as_ref(),
            (&self.device, &self.features),
        )?;
        let scored = Scored {
            benchmark: &self.benchmark,
            rows,
            is_normal,
            scores,
        };

        let mut figures = Vec::new();
        for case in &task.cases {
            let tuned = scored
                .tuned(case)?
                .map(|scores| ("tuned".to_owned(), scores));
            for (index, (part, scores)) in scored.scores.named.iter().chain(&tuned).enumerate() {
                let mut measures =
                    scored.measures(case, scores, self.protocol == Protocol::OpenSet)?;
                if index == 0 {
                    scored.add_own_measures(case, self.protocol, &mut measures)?;
                }
                measures
                    .values_mut()
                    .for_each(|value| *value = (*value * 1e5).round() / 1e5);
                figures.push(Figure {
                    condition: case.condition.clone(),
                    part: part.clone(),
                    measures,
                });
            }
        }
        Ok(Run {
            precision: (scored.scores.detector).map(|it| it.summary().precision()),
            seconds: (start.elapsed().as_secs_f64() * 10.0).round() / 10.0,
            figures,
            ..run
        })
    }
}

/// A fit's scores of the benchmark's `rows`, which are in order.
struct Scored<'a> {
    benchmark: &'a Benchmark,
    rows: Vec<usize>,
    is_normal: Vec<bool>,
    scores: Scores,
}

impl Scored<'_> {
    fn at(&self, row: usize) -> usize {
        self.rows.partition_point(|&other| other < row)
    }

    /// `None` if no row is novel.
    fn ranking(&self, rows: &[usize], scores: &[f64]) -> Result<Option<Ranking>> {
        let (scores, is_novel): (Vec<_>, Vec<_>) = rows
            .iter()
            .map(|&row| (scores[self.at(row)], !self.is_normal[row]))
            .unzip();
        Ok(is_novel
            .contains(&true)
            .then(|| Ranking::new(&scores, &is_novel))
            .transpose()?)
    }

    /// The papers' score with its two weights tuned on the case's tuning samples, if it has any.
    fn tuned(&self, case: &Case) -> Result<Option<Vec<f64>>> {
        let Scores {
            measurements,
            detector,
            ..
        } = &self.scores;
        let model = detector.as_ref().and_then(Detector::manifold_model);
        let Some(model) = model.filter(|_| !measurements.is_empty() && !case.tuning.is_empty())
        else {
            return Ok(None);
        };
        let [normal, outliers] = [true, false].map(|is_normal| {
            let rows = case
                .tuning
                .iter()
                .filter(|&&row| self.is_normal[row] == is_normal);
            rows.map(|&row| measurements[self.at(row)].clone())
                .collect::<Vec<_>>()
        });
        let mut scorer = model.scorer().clone();
        if !outliers.is_empty() {
            scorer = scorer
                .tuned(&normal, &outliers)
                .map_err(gpnd_core::Error::from)?;
        }
        Ok(Some(
            measurements
                .iter()
                .map(|measurement| scorer.score(measurement))
                .collect(),
        ))
    }

    fn measures(
        &self,
        case: &Case,
        scores: &[f64],
        is_open_set: bool,
    ) -> Result<BTreeMap<String, f64>> {
        let (mut measures, ranking) = (BTreeMap::new(), self.ranking(&case.test, scores)?);
        let threshold = self
            .ranking(&case.tuning, scores)?
            .map(|tuning| tuning.best_f1(Class::Normal).threshold);
        if let Some(ranking) = &ranking {
            measures.extend(
                gpnd_eval::MEASURES.map(|(name, measure)| (name.to_owned(), measure(ranking))),
            );
        }
        if is_open_set && !self.scores.classes.is_empty() {
            let outcomes = case.test.iter().map(|&row| {
                let is_accepted =
                    threshold.is_none_or(|threshold| scores[self.at(row)] <= threshold);
                (
                    is_accepted.then_some(self.scores.classes[self.at(row)].as_str()),
                    self.is_normal[row].then_some(self.benchmark.labels.get(row)),
                )
            });
            let (predicted, truth): (Vec<_>, Vec<_>) = outcomes.unzip();
            measures.insert("f1".to_owned(), open_set_f1(&predicted, &truth)?);
        } else if let (Some(ranking), Some(threshold), false) = (ranking, threshold, is_open_set) {
            measures.insert("f1".to_owned(), ranking.f1(threshold, Class::Normal)?);
        }
        Ok(measures)
    }

    /// Those that need a detector's own threshold, classes or gradients.
    fn add_own_measures(
        &self,
        case: &Case,
        protocol: Protocol,
        measures: &mut BTreeMap<String, f64>,
    ) -> Result<()> {
        let Scores {
            flagged,
            classes,
            detector: Some(detector),
            ..
        } = &self.scores
        else {
            return Ok(());
        };
        let (normal, novel): (Vec<usize>, Vec<_>) =
            case.test.iter().partition(|&&row| self.is_normal[row]);
        let mut accepted = normal.clone();
        accepted.retain(|&row| !flagged[self.at(row)]);
        let false_alarms = 1.0 - accepted.len() as f64 / normal.len() as f64;
        measures.insert("false_alarms".to_owned(), false_alarms);
        if !classes.is_empty() && !accepted.is_empty() {
            let is_right = |&&row: &&usize| classes[self.at(row)] == self.benchmark.labels.get(row);
            let right = accepted.iter().filter(is_right).count();
            measures.insert("accuracy".to_owned(), right as f64 / accepted.len() as f64);
        }
        let recipe = detector.summary().recipe.as_ref();
        let has_gradient = recipe.is_some_and(|recipe| recipe.jacobian.is_none());
        if has_gradient && let Some(count) = protocol.attacked() {
            let rows = normal.iter().take(count).chain(novel.iter().take(count));
            let rows: Vec<usize> = rows.copied().collect();
            let is_novel: Vec<bool> = rows.iter().map(|&row| !self.is_normal[row]).collect();
            let all = under_attack(detector, &self.benchmark.samples.select(&rows)?, &is_novel)?;
            let names = ["auroc_before", "auroc_noise", "auroc_attacked"];
            for (name, scores) in names.into_iter().zip(all) {
                measures.insert(name.to_owned(), auroc(&scores, &is_novel)?);
            }
        }
        Ok(())
    }
}
