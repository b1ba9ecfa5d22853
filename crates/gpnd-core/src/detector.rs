//! The fitted detector.

use crate::calibrate::{self, check_size};
use crate::model::{Engine, Model};
use crate::normal::Normal;
use crate::pixels::Pixels;
use crate::{Config, Error, Fit, Result, Summary, Verdicts};
use candle_core::Device;
use gpnd_backbone::Download;
use gpnd_data::{Dataset, Preprocessing, Shape};
use gpnd_density::{Calibration, LatentDensity};
use gpnd_manifold::Trained;
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

/// What a detector says of one sample.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// For most methods, a negative log density up to a constant. Always finite; higher is more novel.
    pub score: f64,
    /// The share of normal samples that score at least this high. It is never below
    /// `1 / (calibration samples + 1)`, so rank by `score`.
    pub p_value: f64,
    /// Whether `score` is above the detector's threshold.
    pub is_novel: bool,
    /// The position of its class in [`Detector::classes`]. It is `None`, for "unknown", if the
    /// sample is novel, and always for a method without labels.
    pub class: Option<usize>,
}

/// A fitted model with its threshold. It is immutable, cheap to clone, and `Send + Sync`.
///
/// A sample's score is the same to the last bit alone, in any batch and after reloading. Another
/// kind of processor, or a GPU, may round it differently.
#[derive(Clone, Debug)]
pub struct Detector {
    pub(crate) model: Arc<Model>,
    pub(crate) calibration: Arc<Calibration>,
    pub(crate) cut: Cut,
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
pub(crate) enum Cut {
    FalseAlarmRate(f64),
    Threshold(f64),
}

impl Detector {
    /// Learns from normal samples, and calibrates the threshold on samples that it has not seen.
    /// [`Self::notes`] says what it left out. [`Fit`] adds progress, checkpoints and calibration
    /// data of your own.
    ///
    /// # Errors
    /// If a setting is invalid, many samples cannot be read, the samples are too few for a
    /// false-alarm rate other than the default, or training diverges or collapses.
    pub fn fit(normal: &Dataset, config: &Config) -> Result<Self> {
        Fit::new(normal, config).run()
    }

    pub(crate) fn new(
        model: Arc<Model>,
        calibration: Arc<Calibration>,
        cut: Cut,
        findings: Arc<Findings>,
    ) -> Result<Self> {
        let threshold = match cut {
            Cut::FalseAlarmRate(rate) => calibration.threshold(rate)?,
            Cut::Threshold(value) if value.is_finite() => value,
            Cut::Threshold(value) => {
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
            cut,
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
        Ok(self.with_model(self.model.with_engine(self.model.engine.to_device(device)?)))
    }

    /// The same detector, taking its backbone's weights from `folder`, or from that file.
    ///
    /// # Errors
    /// If the model has no backbone, or the weights there are not the ones that it was fitted with.
    pub fn with_backbone(&self, folder: impl AsRef<Path>) -> Result<Self> {
        let (Engine::Photos(photos), Some(mut record)) =
            (&self.model.engine, self.summary().backbone.clone())
        else {
            return Err(Error::UnsuitableBackbone(
                "this model was fitted without one",
            ));
        };
        let folder = folder.as_ref();
        record.folder = Some(folder.canonicalize().map_err(Error::io("read", folder))?);
        let engine = Engine::Photos(photos.with_backbone(record.clone()).into());
        let mut model = self.model.with_engine(engine);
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
            Engine::Pixels(_) => Ok(()),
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

    /// A verdict for each sample, in order.
    ///
    /// # Errors
    /// If the data does not suit the model, or at the first sample that cannot be read. To go on
    /// past such samples, use [`Self::stream`].
    pub fn score(&self, samples: &Dataset) -> Result<Vec<Verdict>> {
        self.stream(samples)?.collect()
    }

    /// A result for each sample, in order and in bounded memory. After an error that does not
    /// [concern one sample](Error::concerns_one_sample), the stream ends.
    ///
    /// # Errors
    /// If the data is not of the kind and shape that the model was fitted on.
    pub fn stream(&self, samples: &Dataset) -> Result<Verdicts> {
        Verdicts::new(self.clone(), samples)
    }

    /// The same model, flagging on average at most this share of normal samples.
    ///
    /// # Errors
    /// If `rate` is not between 0 and 1, or needs more calibration samples than there are.
    pub fn with_false_alarm_rate(&self, rate: f64) -> Result<Self> {
        self.with_cut(Cut::FalseAlarmRate(rate))
    }

    /// The same model, flagging the scores above `threshold`.
    ///
    /// # Errors
    /// If `threshold` is not finite.
    pub fn with_threshold(&self, threshold: f64) -> Result<Self> {
        self.with_cut(Cut::Threshold(threshold))
    }

    fn with_cut(&self, cut: Cut) -> Result<Self> {
        Self::new(
            self.model.clone(),
            self.calibration.clone(),
            cut,
            self.findings.clone(),
        )
    }

    /// The same model and scores, with p-values and a threshold for `rate` from other normal
    /// samples. As in a fit, wild samples are left out and relatives count once. So are samples that
    /// the model was trained on left out, since they score too low. [`Self::notes`] tells of each.
    ///
    /// # Errors
    /// If most samples are training samples, many cannot be read, one is of a class that the model
    /// does not know, or there are too few for `rate`.
    pub fn calibrate(&self, normal: &Dataset, rate: f64) -> Result<Self> {
        check_size(normal, normal.len(), rate)?;
        let (model, mut notes) = (&*self.model, Vec::new());
        let mut normal = Normal::new(
            normal,
            Some(&model.preprocessing),
            &model.classes,
            &mut notes,
        )?;
        if let Some(fingerprints) = &model.fingerprints {
            normal.leave_out_known(fingerprints, &mut notes)?;
        }
        check_size(normal.samples(), normal.groups.len(), rate)?;
        let scores = calibrate::scores(model, normal.samples(), &normal.groups.concat())?;
        let calibration = calibrate::from_groups(&normal.groups, &scores)?;
        let findings = Findings {
            notes,
            ..Findings::default()
        };
        Self::new(
            self.model.clone(),
            calibration.into(),
            Cut::FalseAlarmRate(rate),
            findings.into(),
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

    /// The indices and verdicts of the `count` highest-scoring samples, highest first. On the data
    /// of the fit, these are the samples most likely not to belong there. A sample that cannot be
    /// read is passed over.
    ///
    /// # Errors
    /// As [`Self::stream`], and if that ends with an error.
    pub fn most_novel(&self, samples: &Dataset, count: usize) -> Result<Vec<(usize, Verdict)>> {
        let mut ranked = Vec::new();
        for (index, verdict) in self.stream(samples)?.enumerate() {
            match verdict {
                Err(error) if error.concerns_one_sample() => {}
                verdict => ranked.push((index, verdict?)),
            }
        }
        ranked.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        ranked.truncate(count);
        Ok(ranked)
    }

    /// The score above which a sample is novel.
    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// The rate that the threshold was set for, or `None` if it was set directly.
    pub fn false_alarm_rate(&self) -> Option<f64> {
        match self.cut {
            Cut::FalseAlarmRate(rate) => Some(rate),
            Cut::Threshold(_) => None,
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

    /// How raw samples become the networks' input.
    pub fn preprocessing(&self) -> &Preprocessing {
        &self.model.preprocessing
    }

    /// The names of the classes that it tells apart. There are none unless the method uses labels.
    pub fn classes(&self) -> &[String] {
        &self.model.classes
    }

    /// A copy of the networks on the detector's device, to use with the separate crates. A model with
    /// a backbone has none.
    ///
    /// # Errors
    /// If the device has no room.
    pub fn networks(&self) -> Result<Option<Trained>> {
        Ok(self
            .pixels()
            .map(|pixels| pixels.trained.to_device(self.device()))
            .transpose()?)
    }

    /// The density of normal samples' codes, if the score has one.
    pub fn latent_density(&self) -> Option<&LatentDensity> {
        self.pixels()?.scorer.latent()
    }

    pub(crate) fn pixels(&self) -> Option<&Pixels> {
        match &self.model.engine {
            Engine::Pixels(pixels) => Some(pixels),
            Engine::Photos(_) => None,
        }
    }

    pub(crate) fn verdict(&self, score: f64, class: Option<usize>) -> Verdict {
        Verdict {
            score,
            p_value: self.calibration.p_value(score),
            is_novel: score > self.threshold,
            class: class.filter(|_| score <= self.threshold),
        }
    }
}
