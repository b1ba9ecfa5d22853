//! The steps of a fit: screen, divide, learn, calibrate.

use super::{Fit, Fitted};
use crate::calibrate::{self, ample, check_size};
use crate::detector::{Findings, ThresholdRule};
use crate::model::{Model, Scores};
use crate::normal::Normal;
use crate::{Detector, Error, Preset, Result, brightness, classes};
use gpnd_data::{Fingerprints, Preprocessing, Split};
use gpnd_density::Calibration;
use gpnd_metrics::{Class, Ranking};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

/// With more independent samples than this, one split's luck matters little.
const MOST_TO_CROSS_FIT: usize = 2_000;
/// Neighbours are quick to refit, and gain from every row up to about this many.
const MOST_NEIGHBOURS_TO_CROSS_FIT: usize = 7_000;
const LONGEST_CHEAP_VECTOR: usize = 1024;

impl Fit<'_> {
    /// Fits. The same data, settings, kind of processor and thread count give the same detector.
    ///
    /// # Errors
    /// As [`Detector::fit`], and if the checkpoint cannot be used or the observer stops the run.
    pub fn run(mut self) -> Result<Detector> {
        self.config.check()?;
        if self.config.size.is_some() && !self.normal.holds_images() {
            return Err(Error::unused("size", "vectors"));
        }
        let classes = classes::names(self.config.method, &self.normal)?;
        let mut notes = Vec::new();
        let screened = self.screen(&mut notes)?;
        // A third of a log's stretches calibrate.
        let ample = ample(self.config.false_alarm_rate)?;
        let stretches = self.log().map(|log| (log, ample.saturating_mul(3)));
        let mut normal = Normal::new(screened, stretches, &classes, &mut notes)?;
        let backbone = match self.train_own {
            Some(_) => self.config.check_for_own_networks().map(|()| None)?,
            None => self.config.backbone_for(normal.samples())?,
        };
        if self.config.full_size && !backbone.as_ref().is_some_and(|it| it.1.has_patches()) {
            return Err(Error::unused(
                "the full size",
                "a model without patch features",
            ));
        }
        let mut rng = ChaCha8Rng::seed_from_u64(self.config.seed);
        self.thin(&mut normal, &mut notes, &mut rng)?;
        let split = self.split(&normal, backbone.is_some(), &mut rng)?;
        let fingerprints = Fingerprints::new(&normal.screened, &split.learned_groups);

        // All that can be refused is refused before the training.
        let mut given = None;
        if let Some(samples) = &self.calibration {
            let (series, scaling) = (self.series.as_ref(), normal.screened.scaling());
            let other = Normal::for_model(samples, series, scaling, &classes, ample, &mut notes);
            let given = given.insert(other?);
            given.leave_out_known(&fingerprints, &mut notes)?;
        }
        let (calibrating, groups) = match &given {
            Some(given) => (given.samples(), &given.groups),
            None => (normal.samples(), &split.calibration),
        };
        if self.rate_is_strict {
            check_size(calibrating, groups.len(), self.config.false_alarm_rate)?;
        }

        let samples = normal.samples();
        let Fitted {
            preprocessing,
            mut summary,
            engine,
            held_out,
        } = match (self.train_own.take(), backbone) {
            (Some(train), _) => self.fit_own_networks(train, samples, &split, &mut rng)?,
            (_, Some(backbone)) => {
                self.fit_photos(backbone, (samples, &split), &classes, &mut rng, &mut notes)?
            }
            _ if self.config.uses_neighbours(samples) => {
                self.fit_neighbours(samples, &split, &mut rng)?
            }
            _ => self.fit_autoencoder(samples, &split, &classes, &mut rng)?,
        };
        summary.samples.calibration = groups.iter().map(Vec::len).sum();
        let model = Model {
            series: self.series.clone(),
            brightness: brightness::calibrate(&preprocessing, given.as_ref().unwrap_or(&normal))?,
            preprocessing,
            classes,
            summary,
            fingerprints: Some(fingerprints),
            engine,
        };
        let calibration = match split.is_cross_fit && given.is_none() {
            true => calibrate::from_groups(groups, &held_out)?,
            false => calibrate::from_groups(groups, &model.scores(calibrating, groups.concat())?)?,
        };
        let rule = self.threshold_rule(&model, &held_out, &calibration, &mut notes)?;

        let out_of_fold = held_out
            .into_iter()
            .filter(|_| split.is_cross_fit && !normal.is_in_time);
        let mut out_of_fold_scores =
            Vec::from_iter(out_of_fold.map(|(at, score)| (normal.screened.indices()[at], score)));
        out_of_fold_scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        let findings = Findings {
            notes,
            out_of_fold_scores,
        };
        Detector::new(model.into(), calibration.into(), rule, findings.into())
    }

    fn split(&self, normal: &Normal, has_backbone: bool, rng: &mut ChaCha8Rng) -> Result<Split> {
        let (config, groups) = (&self.config, normal.groups.len());
        let needed = Calibration::samples_needed(config.false_alarm_rate)?;
        let ample = ample(config.false_alarm_rate)?;
        let is_narrow = |scaling: &Preprocessing| scaling.shape().len() <= LONGEST_CHEAP_VECTOR;
        let is_usual = config.preset == Preset::Default && self.train_own.is_none();
        let is_cheap = is_usual && normal.screened.scaling().is_some_and(is_narrow);
        let most = match (
            is_usual && config.uses_neighbours(normal.samples()),
            is_cheap,
        ) {
            (true, true) => MOST_NEIGHBOURS_TO_CROSS_FIT,
            (false, false) => 0,
            _ => MOST_TO_CROSS_FIT,
        };
        let is_worth_it = groups <= most || ample > groups / 3;
        let means_to_split = self.calibration.is_some() || config.has_calibration_share();
        let is_cross_fit = config.cross_fit.unwrap_or(match has_backbone {
            // The folds share the features, which are most of the cost.
            true if groups > 1 => !config.has_calibration_share(),
            _ => is_worth_it && !means_to_split,
        });

        let split = if let Some(log) = self.log().filter(|_| normal.is_in_time) {
            self.split_in_time(normal, log, is_cross_fit)
        } else if is_cross_fit {
            Split::into_folds(&normal.groups, normal.classes(), rng)
        } else if self.calibration.is_some() {
            Split::once(&normal.groups, normal.classes(), 0, rng)
        } else {
            let by_share = (config.calibration_share * groups as f64) as usize;
            let count = ample.min(groups / 3).max(needed).max(by_share);
            Split::once(&normal.groups, normal.classes(), count, rng)
        };
        split.ok_or_else(|| Error::TooFewGroups {
            origin: normal.samples().origin().to_owned(),
        })
    }

    fn threshold_rule(
        &self,
        model: &Model,
        held_out: &Scores,
        calibration: &Calibration,
        notes: &mut Vec<String>,
    ) -> Result<ThresholdRule> {
        if let Some(outliers) = &self.outliers {
            let novel = model.scores(outliers, Vec::from_iter(0..outliers.len()))?;
            let scores = Vec::from_iter(held_out.values().chain(novel.values()).copied());
            let is_novel = Vec::from_iter((0..scores.len()).map(|at| at >= held_out.len()));
            let best = Ranking::new(&scores, &is_novel)?.best_f1(Class::Normal);
            return Ok(ThresholdRule::Threshold(best.threshold));
        }
        calibrate::nearest_rate(calibration, self.config.false_alarm_rate, notes)
    }
}
