//! The fitted detector.

use crate::models::SharedModel;
use crate::models::autoencoder::Autoencoder;
use crate::models::own::Own;
use crate::models::patches::Patches;
use crate::provenance::Provenance;
use crate::record::Record;
use crate::samples::LoadedSamples;
use crate::{Decision, Error, Note, Plan, Result, Summary};
use candle_core::{Device, Tensor};
use gpnd_backbone::Download;
use gpnd_calibrate::{Calibration, DetectionLimits, Model, Monitor, Observation};
use gpnd_data::{Dataset, Preprocessing, Shape};
use gpnd_density::LatentDensity;
use gpnd_kernels::Loss;
use gpnd_manifold::{ManifoldModel, Trained};
use gpnd_series::{EventRate, Series, SeriesModel};
use gpnd_tabular::NeighbourModel;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::num::NonZeroU64;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

pub(crate) const MOST_SUSPECTS: usize = 100;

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
    /// A bit for each column that a row lacks, which a [`Monitor`] watches too. Columns 64 apart share one.
    #[serde(default)]
    pub missing: u64,
}

impl From<Verdict> for Observation {
    fn from(verdict: Verdict) -> Self {
        Self::new(verdict.score, verdict.brightness).with_missing(verdict.missing)
    }
}

/// A fitted model with its threshold. It is immutable, cheap to clone, and `Send + Sync`.
///
/// A sample's score is the same to the last bit alone, in any batch and after reloading. Another
/// kind of processor, or a GPU, may round it differently.
#[derive(Clone, Debug)]
pub struct Detector {
    pub(crate) model: SharedModel,
    pub(crate) record: Arc<Record>,
    pub(crate) calibration: Arc<Calibration>,
    pub(crate) rule: ThresholdRule,
    threshold: f64,
    findings: Arc<Findings>,
    pub(crate) provenance: Provenance,
}

/// What fitting or calibrating found out about its data. A file does not keep it.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub notes: Vec<Note>,
    pub out_of_fold_scores: Vec<(usize, f64)>,
    pub suspects: Vec<(usize, f64)>,
}

/// How the threshold was chosen.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ThresholdRule {
    /// A rate that the user named.
    FalseAlarmRate(f64),
    /// The default rate, or the least that the calibration can keep.
    DefaultRate(f64),
    Threshold(f64),
    /// A log's rate of false events, with the threshold that it gave.
    FalseAlarms {
        rate: EventRate,
        threshold: f64,
    },
}

impl ThresholdRule {
    pub(crate) fn threshold(self, calibration: &Calibration) -> Result<f64> {
        match self {
            Self::FalseAlarmRate(rate) | Self::DefaultRate(rate) => {
                Ok(calibration.threshold(rate)?)
            }
            Self::Threshold(value)
            | Self::FalseAlarms {
                threshold: value, ..
            } if value.is_finite() => Ok(value),
            Self::Threshold(value)
            | Self::FalseAlarms {
                threshold: value, ..
            } => Err(Error::InvalidSetting {
                name: "the threshold",
                value,
                rule: "finite",
            }),
        }
    }
}

impl From<&Decision<f64>> for ThresholdRule {
    fn from(rate: &Decision<f64>) -> Self {
        if rate.is_given {
            Self::FalseAlarmRate(rate.value)
        } else {
            Self::DefaultRate(rate.value)
        }
    }
}

impl Detector {
    pub(crate) fn new(
        model: SharedModel,
        record: impl Into<Arc<Record>>,
        calibration: impl Into<Arc<Calibration>>,
        rule: ThresholdRule,
        findings: impl Into<Arc<Findings>>,
    ) -> Result<Self> {
        let calibration = calibration.into();
        let threshold = rule.threshold(&calibration)?;
        Ok(Self {
            model,
            record: record.into(),
            calibration,
            rule,
            threshold,
            findings: findings.into(),
            provenance: Provenance::new(None),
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
        let model = self.model.to_device(device)?.unwrap_or(self.model.clone());
        Ok(Self {
            model,
            ..self.clone()
        })
    }

    /// The same detector, taking its backbone's weights from `folder`, or from that file.
    ///
    /// # Errors
    /// If the model has no backbone, or the weights there are not the ones that it was fitted with.
    pub fn with_backbone(&self, folder: impl AsRef<Path>) -> Result<Self> {
        let patches = self.model::<Patches>().ok_or(Error::UnsuitableBackbone(
            "this model was fitted without one",
        ))?;
        let folder = folder.as_ref();
        let mut backbone = patches.backbone.clone();
        backbone.folder = Some(folder.canonicalize().map_err(Error::io("read", folder))?);
        let mut detector = self.clone();
        detector.provenance.unsaved_id.take();
        detector.model = Arc::new(patches.with_backbone(backbone.clone()));
        Arc::make_mut(&mut detector.record).summary.backbone = Some(backbone);
        detector.prepare(|_| ControlFlow::Continue(()))?;
        Ok(detector)
    }

    /// The same detector, whose file also holds its backbone's weights, for a machine without a network.
    ///
    /// # Errors
    /// If the model has no backbone, or its weights cannot be had.
    pub fn with_backbone_embedded(&self) -> Result<Self> {
        let patches = self.model::<Patches>().ok_or(Error::UnsuitableBackbone(
            "this model was fitted without one",
        ))?;
        let parent = self
            .provenance
            .file
            .as_ref()
            .map(|(id, _)| id)
            .or(self.provenance.parent.as_ref());
        Ok(Self {
            model: Arc::new(patches.with_weights_embedded()?),
            provenance: Provenance::new(parent.map(String::as_str)),
            ..self.clone()
        })
    }

    /// Finds the backbone's weights now, if the model has one, and not at first use. They are looked
    /// for where they were at fitting, then in the Hugging Face cache. `observer` sees a download.
    ///
    /// # Errors
    /// If they cannot be had, or are not the ones that the model was fitted with.
    pub fn prepare(&self, mut observer: impl FnMut(Download) -> ControlFlow<()>) -> Result<()> {
        self.model.prepare(&mut observer)
    }

    /// Where it scores: where it was fitted, or the CPU if it was loaded.
    pub fn device(&self) -> &Device {
        self.model.device()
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

    pub(crate) fn with_findings(self, findings: Findings) -> Self {
        Self {
            findings: findings.into(),
            ..self
        }
    }

    pub(crate) fn with_rule(&self, rule: ThresholdRule) -> Result<Self> {
        let mut detector = Self {
            rule,
            threshold: rule.threshold(&self.calibration)?,
            ..self.clone()
        };
        detector.provenance.unsaved_id.take();
        Ok(detector)
    }

    /// What the user should know of the fit or calibration that gave this detector: the samples that
    /// were left out, near-duplicates, and a rate that had to be raised. A loaded detector has none.
    pub fn notes(&self) -> &[Note] {
        &self.findings.notes
    }

    /// After cross-fitting, samples' indices in the data of the fit, each with its score by a model
    /// that had not seen it, highest first. The first are those most likely not to belong there.
    /// Any other detector has none: use [`Self::suspects`].
    pub fn out_of_fold_scores(&self) -> &[(usize, f64)] {
        &self.findings.out_of_fold_scores
    }

    /// Up to 100 samples' indices in the data of the fit, each with its score, highest first. They are the most
    /// likely not to belong there, and include those that were left out as outliers. A score is from a model that
    /// had not seen its sample, unless that was one of the training samples of a split. A loaded detector has none.
    pub fn suspects(&self) -> &[(usize, f64)] {
        &self.findings.suspects
    }

    /// The least synthetic fault of each kind that it catches nine times in ten. There are none after a change of
    /// the threshold alone, or in a file of format version 1 or 2.
    pub fn detection_limits(&self) -> Option<&DetectionLimits> {
        self.record
            .detection_limits
            .as_ref()
            .filter(|limits| limits.threshold == self.threshold)
    }

    /// The score above which a sample is novel.
    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// The rate that the threshold was set for, or `None` if it was set directly or by [events](Self::false_alarms).
    pub fn false_alarm_rate(&self) -> Option<f64> {
        match self.rule {
            ThresholdRule::FalseAlarmRate(rate) | ThresholdRule::DefaultRate(rate) => Some(rate),
            _ => None,
        }
    }

    /// The shape of a sample after preprocessing.
    pub fn input_shape(&self) -> Shape {
        self.record.preprocessing.shape()
    }

    /// The record of the fit.
    pub fn summary(&self) -> &Summary {
        &self.record.summary
    }

    /// The scores that p-values are measured against.
    pub fn calibration(&self) -> &Calibration {
        &self.calibration
    }

    /// A new monitor for this detector's verdicts, which tells of drift. The chance that it ever alerts
    /// on a steady stream is at most [`Monitor::USUAL_FALSE_ALERT`]. For a log, it bets only on
    /// rows that are far enough apart to be about independent.
    ///
    /// # Errors
    /// As [`Monitor::new`].
    pub fn monitor(&self) -> Result<Monitor> {
        if let Some((dependence, model)) = self
            .record
            .dependence
            .as_ref()
            .zip(self.model::<SeriesModel>())
        {
            let (memory, machines) = (
                u64::from(dependence.memory),
                model.machines().count() as u64,
            );
            let monitor = Monitor::new(
                &self.calibration.with_memory(memory as usize),
                Monitor::USUAL_FALSE_ALERT,
            )?;
            // One more than a whole number of turns, so that each machine of a fleet is looked at.
            return Ok(monitor.with_stride(NonZeroU64::MIN.saturating_add(memory * machines)));
        }
        let log = self.series().and_then(Series::log);
        let stride = log.and_then(|log| NonZeroU64::new(log.memory() as u64));
        let monitor = Monitor::with_brightness(
            &self.calibration,
            self.record.brightness.as_ref(),
            Monitor::USUAL_FALSE_ALERT,
        )?;
        let missing_shares = self
            .record
            .envelope
            .as_ref()
            .map_or(&[][..], |envelope| &envelope.missing_shares);
        let monitor = monitor.with_missing_shares(missing_shares, self.calibration.len());
        Ok(monitor.with_stride(stride.unwrap_or(NonZeroU64::MIN)))
    }

    /// Whether it judges a row by those before it, so that rows which come one at a time need [`Self::live`].
    pub fn takes_log(&self) -> bool {
        self.model::<SeriesModel>().is_some() || self.series().and_then(Series::log).is_some()
    }

    /// How it makes its samples, if it was fitted on windows of readings, or is a log of format version 2.
    pub fn series(&self) -> Option<&Series> {
        self.record.series.as_ref()
    }

    /// The samples that its [preprocessing](Self::preprocessing) takes: those of its series, or else
    /// `data` itself. The other methods take either.
    ///
    /// # Errors
    /// As [`Series::samples`].
    pub fn form(&self, data: &Dataset) -> Result<Dataset> {
        if let Some(model) = self.model::<SeriesModel>() {
            let lost = model
                .time_column()
                .filter(|&name| data.positions(&[name]).is_err());
            let note = |name| {
                format!(
                    "there is no column {name:?}, so the rows are taken to follow each other evenly, with no gap and no time of day"
                )
            };
            return Ok(data.with_status_words().with_notes(lost.map(note)));
        }
        Ok((self.series()).map_or_else(|| Ok(data.clone()), |series| series.samples(data))?)
    }

    /// The columns that it takes from a table. Only for a log of format version 2 are they not its preprocessing's.
    pub fn table_columns(&self) -> &Preprocessing {
        let log = self.series().and_then(Series::log);
        log.map_or(self.preprocessing(), |log| log.columns())
    }

    /// How raw samples become the networks' input.
    pub fn preprocessing(&self) -> &Preprocessing {
        &self.record.preprocessing
    }

    /// The names of the classes that it tells apart. There are none unless the method uses labels.
    pub fn classes(&self) -> &[String] {
        &self.record.classes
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

    /// The samples as the networks see them: `(N, H, W, C)` on the detector's device.
    ///
    /// # Errors
    /// As [`Self::score`].
    pub fn preprocess(&self, samples: &Dataset) -> Result<Tensor> {
        LoadedSamples::new(&self.form(samples)?, self.preprocessing())?.to_tensor(self.device())
    }

    /// The score of each [preprocessed](Self::preprocess) sample with its gradient, as an
    /// [`Attack`](gpnd_robust::Attack) takes them.
    ///
    /// # Errors
    /// As [`ManifoldModel::differentiate`], and if the model has no networks.
    pub fn differentiate(&self, batch: &Tensor) -> Result<Loss> {
        let model = self.manifold_model().ok_or(Error::NotDifferentiable)?;
        Ok(model.differentiate(batch)?)
    }

    /// The density of normal samples' codes, if the score has one.
    pub fn latent_density(&self) -> Option<&LatentDensity> {
        self.manifold_model()?.scorer().latent()
    }

    /// The networks with their score, unless it has a backbone or neighbours instead.
    pub fn manifold_model(&self) -> Option<&ManifoldModel> {
        Some(&self.model::<Autoencoder>()?.model)
    }

    /// The normal rows with their score, if it is a model of neighbours.
    pub fn neighbour_model(&self) -> Option<&NeighbourModel> {
        self.model()
    }

    /// The model, if it is an `M`, such as one of your own.
    pub fn model<M: Model>(&self) -> Option<&M> {
        let model: &dyn Any = &*self.model;
        let own = model.downcast_ref::<Own>();
        own.map_or(model, |own| &*own.0 as &dyn Any).downcast_ref()
    }

    /// The model's name, as [`ModelChoice`](crate::ModelChoice) spells it, or `own` or `own-networks`.
    pub fn model_name(&self) -> &'static str {
        self.model.name()
    }

    /// What the fit decided, and why. A file of format version 1 or 2 has no plan.
    pub fn plan(&self) -> Option<&Plan> {
        self.record.plan.as_ref()
    }
}
