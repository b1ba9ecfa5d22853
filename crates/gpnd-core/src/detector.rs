//! The fitted detector.

use crate::model::{Engine, Model, Scored};
use crate::{Error, Result, Summary};
use candle_core::Device;
use gpnd_backbone::Download;
use gpnd_data::{Dataset, Preprocessing, Series, Shape};
use gpnd_density::{Calibration, LatentDensity, Monitor, NeighbourModel, Observation};
use gpnd_manifold::{ManifoldModel, Trained};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

/// What a detector says of one sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// With networks, mostly a negative log density up to a constant. Always finite; higher is more novel.
    pub score: f64,
    /// The share of normal samples that score at least this high. It is never below
    /// `1 / (calibration samples + 1)`, so rank by `score`.
    pub p_value: f64,
    /// Whether `score` is above the detector's threshold.
    pub is_novel: bool,
    /// The position of its class in [`Detector::classes`]. It is `None`, for "unknown", if the
    /// sample is novel, and always for a method without labels.
    pub class: Option<usize>,
    /// The level of an image's highlights, from about 0 to 1, which a [`Monitor`] watches too.
    pub brightness: Option<f64>,
}

impl From<Verdict> for Observation {
    fn from(verdict: Verdict) -> Self {
        Self::new(verdict.score, verdict.brightness)
    }
}

/// A fitted model with its threshold. It is immutable, cheap to clone, and `Send + Sync`.
///
/// A sample's score is the same to the last bit alone, in any batch and after reloading. Another
/// kind of processor, or a GPU, may round it differently.
#[derive(Clone, Debug)]
pub struct Detector {
    pub(crate) model: Arc<Model>,
    pub(crate) calibration: Arc<Calibration>,
    pub(crate) rule: ThresholdRule,
    threshold: f64,
    findings: Arc<Findings>,
}

/// What fitting or calibrating found out about its data. A file does not keep it.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub notes: Vec<String>,
    pub out_of_fold_scores: Vec<(usize, f64)>,
}

/// How the threshold was chosen.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ThresholdRule {
    FalseAlarmRate(f64),
    Threshold(f64),
}

impl Detector {
    pub(crate) fn new(
        model: Arc<Model>,
        calibration: Arc<Calibration>,
        rule: ThresholdRule,
        findings: Arc<Findings>,
    ) -> Result<Self> {
        let threshold = match rule {
            ThresholdRule::FalseAlarmRate(rate) => calibration.threshold(rate)?,
            ThresholdRule::Threshold(value) if value.is_finite() => value,
            ThresholdRule::Threshold(value) => {
                return Err(Error::InvalidSetting {
                    name: "the threshold",
                    value,
                    rule: "finite",
                });
            }
        };
        Ok(Self {
            model,
            calibration,
            rule,
            threshold,
            findings,
        })
    }

    /// The same detector, scoring on `device`. [`open_device`](crate::open_device) gives one by name.
    ///
    /// # Errors
    /// If this build cannot use the device, or it has no room.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if self.device().same_device(device) {
            return Ok(self.clone());
        }
        Ok(self.with_model(Model {
            engine: self.model.engine.to_device(device)?,
            ..Model::clone(&self.model)
        }))
    }

    /// The same detector, taking its backbone's weights from `folder`, or from that file.
    ///
    /// # Errors
    /// If the model has no backbone, or the weights there are not the ones that it was fitted with.
    pub fn with_backbone(&self, folder: impl AsRef<Path>) -> Result<Self> {
        let Engine::Photos(photos) = &self.model.engine else {
            return Err(Error::UnsuitableBackbone(
                "this model was fitted without one",
            ));
        };
        let (folder, mut record) = (folder.as_ref(), photos.backbone.clone());
        record.folder = Some(folder.canonicalize().map_err(Error::io("read", folder))?);
        let mut model = Model::clone(&self.model);
        model.engine = Engine::Photos(photos.moved(record.clone(), &photos.device)?.into());
        model.summary.backbone = Some(record);
        let detector = self.with_model(model);
        detector
            .prepare(|_| ControlFlow::Continue(()))
            .map(|()| detector)
    }

    /// Finds the backbone's weights now, if the model has one, and not at first use. They are looked
    /// for where they were at fitting, then in the Hugging Face cache. `observer` sees a download.
    ///
    /// # Errors
    /// If they cannot be had, or are not the ones that the model was fitted with.
    pub fn prepare(&self, mut observer: impl FnMut(Download) -> ControlFlow<()>) -> Result<()> {
        match &self.model.engine {
            Engine::Photos(photos) => photos.prepare(&mut observer).map(drop),
            _ => Ok(()),
        }
    }

    fn with_model(&self, model: Model) -> Self {
        Self {
            model: Arc::new(model),
            ..self.clone()
        }
    }

    /// Where it scores: where it was fitted, or the CPU if it was loaded.
    pub fn device(&self) -> &Device {
        self.model.engine.device()
    }

    /// The same model, flagging on average at most this share of normal samples.
    ///
    /// # Errors
    /// If `rate` is not between 0 and 1, or needs more calibration samples than there are.
    pub fn with_false_alarm_rate(&self, rate: f64) -> Result<Self> {
        self.with_rule(ThresholdRule::FalseAlarmRate(rate))
    }

    /// The same model, flagging the scores above `threshold`.
    ///
    /// # Errors
    /// If `threshold` is not finite.
    pub fn with_threshold(&self, threshold: f64) -> Result<Self> {
        self.with_rule(ThresholdRule::Threshold(threshold))
    }

    fn with_rule(&self, rule: ThresholdRule) -> Result<Self> {
        Self::new(
            self.model.clone(),
            self.calibration.clone(),
            rule,
            self.findings.clone(),
        )
    }

    /// Sentences for the user on the fit or calibration that gave this detector: the samples that
    /// were left out, relatives, and a rate that had to be raised. A loaded detector has none.
    pub fn notes(&self) -> &[String] {
        &self.findings.notes
    }

    /// After cross-fitting, samples' indices in the data of the fit, each with its score by a model
    /// that had not seen it, highest first. The first are those most likely not to belong there.
    /// Any other detector has none: use [`Self::most_novel`].
    pub fn out_of_fold_scores(&self) -> &[(usize, f64)] {
        &self.findings.out_of_fold_scores
    }

    /// The score above which a sample is novel.
    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// The rate that the threshold was set for, or `None` if it was set directly.
    pub fn false_alarm_rate(&self) -> Option<f64> {
        match self.rule {
            ThresholdRule::FalseAlarmRate(rate) => Some(rate),
            ThresholdRule::Threshold(_) => None,
        }
    }

    /// The shape of a sample after preprocessing.
    pub fn input_shape(&self) -> Shape {
        self.model.preprocessing.shape()
    }

    /// The record of the fit.
    pub fn summary(&self) -> &Summary {
        &self.model.summary
    }

    /// The scores that p-values are measured against.
    pub fn calibration(&self) -> &Calibration {
        &self.calibration
    }

    /// A new monitor for this detector's verdicts, which tells of drift. The chance that it ever alerts
    /// on a steady stream is at most [`Monitor::USUAL_FALSE_ALERT`]. For a log, it bets only on
    /// rows that are [far enough apart](gpnd_data::Log::memory) to be about independent.
    ///
    /// # Errors
    /// As [`Monitor::new`].
    pub fn monitor(&self) -> Result<Monitor> {
        let log = self.series().and_then(Series::log);
        let stride = log.and_then(|log| NonZeroU64::new(log.memory() as u64));
        let monitor = Monitor::with_brightness(
            &self.calibration,
            self.model.brightness.as_ref(),
            Monitor::USUAL_FALSE_ALERT,
        )?;
        Ok(monitor.with_stride(stride.unwrap_or(NonZeroU64::MIN)))
    }

    /// How it forms its samples, if it was fitted on a log or on windows of readings.
    pub fn series(&self) -> Option<&Series> {
        self.model.series.as_ref()
    }

    /// The samples that its [preprocessing](Self::preprocessing) takes: those of its series, or else
    /// `data` itself. The other methods take either.
    ///
    /// # Errors
    /// As [`Series::samples`].
    pub fn form(&self, data: &Dataset) -> Result<Dataset> {
        Ok((self.series()).map_or_else(|| Ok(data.clone()), |series| series.samples(data))?)
    }

    /// The columns that it takes from a table. Only for a log are they not its preprocessing's.
    pub fn table_columns(&self) -> &Preprocessing {
        let log = self.series().and_then(Series::log);
        log.map_or(self.preprocessing(), |log| log.columns())
    }

    /// How raw samples become the networks' input.
    pub fn preprocessing(&self) -> &Preprocessing {
        &self.model.preprocessing
    }

    /// The names of the classes that it tells apart. There are none unless the method uses labels.
    pub fn classes(&self) -> &[String] {
        &self.model.classes
    }

    /// A copy of the networks on the detector's device, to use with the separate crates. A model with
    /// a backbone, neighbours, or networks of your own, has none.
    ///
    /// # Errors
    /// If the device has no room.
    pub fn networks(&self) -> Result<Option<Trained>> {
        let trained = self
            .manifold_model()
            .and_then(|it| it.measurer().networks().trained());
        Ok(trained.map(|it| it.to_device(self.device())).transpose()?)
    }

    /// The density of normal samples' codes, if the score has one.
    pub fn latent_density(&self) -> Option<&LatentDensity> {
        self.manifold_model()?.scorer().latent()
    }

    /// The networks with their score, unless it has a backbone or neighbours instead.
    pub fn manifold_model(&self) -> Option<&ManifoldModel> {
        match &self.model.engine {
            Engine::Autoencoder(model) => Some(model),
            _ => None,
        }
    }

    /// The normal rows with their score, if it is the default model of vectors.
    pub fn neighbour_model(&self) -> Option<&NeighbourModel> {
        match &self.model.engine {
            Engine::Neighbours(model) => Some(model),
            _ => None,
        }
    }

    pub(crate) fn verdict(&self, (score, class): Scored, brightness: Option<f64>) -> Verdict {
        Verdict {
            score,
            p_value: self.calibration.p_value(score),
            is_novel: score > self.threshold,
            brightness,
            class: class.filter(|_| score <= self.threshold),
        }
    }
}
