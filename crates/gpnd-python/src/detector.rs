//! [`gpnd_core::Detector`]. Each `show` is told of progress, as [`worker::run`] says.

use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::live::Live;
use crate::results::{Reason, Results, reason};
use crate::worker::{self, Watch};
use gpnd_core::candle::Device;
use gpnd_core::data::RegionOfInterest;
use gpnd_core::series::SeriesModel;
use gpnd_core::{Config, Fit, Note, Recalibration};
use gpnd_eval::{Drift, Evaluation};
use pyo3::prelude::*;
use serde_json::{Map, Value, json};
use std::path::PathBuf;

#[pyclass(frozen, module = "gpnd._native")]
pub struct Detector(pub gpnd_core::Detector);

type Suspect = (usize, String, f64, Vec<Reason>);

#[pymethods]
impl Detector {
    #[staticmethod]
    fn fit(
        normal: &Dataset,
        settings: Vec<(String, String)>,
        calibration: Option<&Dataset>,
        mask: Option<PathBuf>,
        checkpoint: Option<PathBuf>,
        device: String,
        show: &Bound<PyAny>,
    ) -> Result<Self> {
        let (normal, config) = (normal.0.clone(), config(settings)?);
        let calibration = calibration.map(|it| it.0.clone());
        worker::run(show.py(), Some(show), move |watch| {
            let mut fit = Fit::new(&normal, &config)
                .device(&open(&device)?)
                .download_observer(|download| watch.download(download))
                .observer(|it| watch.report("Fitting", it.iteration, it.iterations));
            if let Some(calibration) = &calibration {
                fit = fit.calibration(calibration);
            }
            if let Some(mask) = mask {
                fit = fit.region_of_interest(RegionOfInterest::open(mask)?);
            }
            if let Some(checkpoint) = checkpoint {
                fit = fit.checkpoint(checkpoint);
            }
            Ok(Self(fit.run()?))
        })
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> Result<Self> {
        worker::run(py, None, |_| Ok(Self(gpnd_core::Detector::load(path)?)))
    }

    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8]) -> Result<Self> {
        let data = data.to_vec();
        worker::run(py, None, move |_| {
            Ok(Self(gpnd_core::Detector::from_bytes(&data)?))
        })
    }

    fn to_device(&self, py: Python, device: String) -> Result<Self> {
        let detector = self.0.clone();
        worker::run(py, None, move |_| {
            Ok(Self(detector.to_device(&open(&device)?)?))
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> Result<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    fn to_bytes(&self, py: Python) -> Result<Vec<u8>> {
        Ok(py.detach(|| self.0.to_bytes())?)
    }

    fn export(&self, path: PathBuf, show: &Bound<PyAny>) -> Result<()> {
        self.run(show, move |detector, _| Ok(detector.export_onnx(path)?))
    }

    /// `wanted` says whether reasons, heat maps and events are.
    fn score(
        &self,
        samples: &Dataset,
        wanted: [bool; 3],
        keeps_going: bool,
        show: &Bound<PyAny>,
    ) -> Result<Results> {
        let samples = samples.0.clone();
        self.run(show, move |detector, watch| {
            let mut results = Results::new(detector, wanted, keeps_going)?;
            let formed = detector.form(&samples)?;
            let mut inspections = detector.inspect(&formed, results.outputs)?;
            watch.collect(
                "Scoring",
                samples.len(),
                inspections.by_ref().map(|result| results.add(result)),
            )?;
            results.set_events(&inspections.events());
            results.notes.extend(
                formed.notes()[samples.notes().len()..]
                    .iter()
                    .cloned()
                    .chain(inspections.note().map(|note| note.to_string())),
            );
            Ok(results)
        })
    }

    fn live(&self, state: Option<&[u8]>) -> Result<Live> {
        Ok(Live::new(
            self,
            state.map_or_else(|| Ok(self.0.live()), |state| self.0.resume_live(state))?,
        ))
    }

    /// As JSON, in words, and as a page if that is wanted. Without `normal` classes, all samples are defects.
    fn evaluate(
        &self,
        samples: &Dataset,
        normal: Option<Vec<String>>,
        wants_page: bool,
        show: &Bound<PyAny>,
    ) -> Result<(String, String, Option<String>)> {
        let samples = samples.0.clone();
        self.run(show, move |detector, _| {
            let evaluation = match normal {
                Some(normal) => Evaluation::new(detector, &samples, &normal)?,
                None => Evaluation::of_defects(detector, &samples)?,
            };
            let page = wants_page
                .then(|| gpnd_eval::report(&evaluation))
                .transpose()?;
            Ok((
                evaluation.to_json().to_string(),
                evaluation.to_string(),
                page,
            ))
        })
    }

    /// As JSON, if there is any.
    fn drift(&self, samples: &Dataset, show: &Bound<PyAny>) -> Result<Option<String>> {
        let samples = samples.0.clone();
        self.run(show, move |detector, _| {
            let drift = Drift::new(detector, &samples)?;
            Ok(drift
                .alert
                .map(|alert| crate::results::drift(alert, &drift.columns)))
        })
    }

    /// A page of the first `chosen` samples, each given by its index and its score.
    fn page(
        &self,
        samples: &Dataset,
        chosen: Vec<(usize, f64)>,
        show: &Bound<PyAny>,
    ) -> Result<String> {
        let samples = samples.0.clone();
        self.run(show, move |detector, _| {
            Ok(gpnd_eval::samples_report(detector, &samples, &chosen)?)
        })
    }

    fn with_backbone_embedded(&self, show: &Bound<PyAny>) -> Result<Self> {
        self.run(show, |detector, _| {
            Ok(Self(detector.with_backbone_embedded()?))
        })
    }

    fn with_false_alarms(&self, rate: &str) -> Result<Self> {
        let rate = rate.parse().map_err(Error::new_err)?;
        Ok(Self(self.0.with_false_alarms(rate)?))
    }

    fn id(&self, py: Python) -> Option<&str> {
        py.detach(|| self.0.id())
    }

    fn parent_id(&self) -> Option<&str> {
        self.0.parent_id()
    }

    fn gpnd_version(&self) -> Option<&str> {
        self.0.gpnd_version()
    }

    fn plan(&self) -> Option<String> {
        self.0.plan().map(ToString::to_string)
    }

    fn time_column(&self) -> Option<&str> {
        self.0.model::<SeriesModel>()?.time_column()
    }

    fn calibrate(
        &self,
        normal: &Dataset,
        false_alarm_rate: Option<f64>,
        keep_outliers: bool,
        force: bool,
        show: &Bound<PyAny>,
    ) -> Result<Self> {
        let (normal, options) = (
            normal.0.clone(),
            Recalibration {
                false_alarm_rate,
                keep_outliers,
                force,
            },
        );
        self.run(show, move |detector, _| {
            Ok(Self(detector.calibrate_with(&normal, options)?))
        })
    }

    /// As JSON, and as a table.
    fn trade_off(&self, defects: &Dataset, show: &Bound<PyAny>) -> Result<(String, String)> {
        let defects = defects.0.clone();
        self.run(show, move |detector, _| {
            let table = detector.trade_off(&defects)?;
            Ok((json!(table).to_string(), table.to_string()))
        })
    }

    /// Those of the `normal` data that it was fitted on: each one's index, id, score and reasons.
    fn suspects(&self, normal: &Dataset, show: &Bound<PyAny>) -> Result<Vec<Suspect>> {
        let normal = normal.0.clone();
        self.run(show, move |detector, _| {
            let mut suspects = Vec::new();
            for (index, score, reasons) in detector.listed_suspects(&normal)? {
                suspects.push((
                    index,
                    normal.id(index),
                    score,
                    reasons.into_iter().map(reason).collect(),
                ));
            }
            Ok(suspects)
        })
    }

    /// As JSON.
    fn detection_limits(&self) -> String {
        json!(
            self.0
                .detection_limits()
                .map_or(&[][..], |found| &found.limits)
        )
        .to_string()
    }

    fn with_threshold(&self, threshold: f64) -> Result<Self> {
        Ok(Self(self.0.with_threshold(threshold)?))
    }

    fn update(&self, normal: &Dataset, show: &Bound<PyAny>) -> Result<Self> {
        let normal = normal.0.clone();
        self.run(show, move |detector, _| Ok(Self(detector.update(&normal)?)))
    }

    fn with_backbone(&self, py: Python, folder: PathBuf) -> Result<Self> {
        let detector = self.0.clone();
        worker::run(py, None, move |_| Ok(Self(detector.with_backbone(folder)?)))
    }

    fn with_false_alarm_rate(&self, rate: f64) -> Result<Self> {
        Ok(Self(self.0.with_false_alarm_rate(rate)?))
    }

    fn threshold(&self) -> f64 {
        self.0.threshold()
    }

    fn false_alarm_rate(&self) -> Option<f64> {
        self.0.false_alarm_rate()
    }

    fn dims(&self) -> Vec<usize> {
        self.0.input_shape().dims()
    }

    fn classes(&self) -> &[String] {
        self.0.classes()
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes().iter().map(Note::to_string).collect()
    }

    /// As JSON.
    fn columns(&self) -> String {
        json!(self.0.table_columns().account()).to_string()
    }
}

impl Detector {
    /// Runs `work` once any backbone is at hand.
    pub fn run<T: Send + 'static>(
        &self,
        show: &Bound<PyAny>,
        work: impl FnOnce(&gpnd_core::Detector, &Watch) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let detector = self.0.clone();
        worker::run(show.py(), Some(show), move |watch| {
            detector.prepare(|download| watch.download(download))?;
            work(&detector, watch)
        })
    }
}

fn open(device: &str) -> gpnd_core::Result<Device> {
    Ok(gpnd_core::open_device(device)?)
}

/// Takes names with values in JSON. It adds one at a time, so that an error can name its setting.
fn config(settings: Vec<(String, String)>) -> PyResult<Config> {
    let (mut known, mut config) = (Map::new(), Config::default());
    for (name, text) in settings {
        let refuse = |error| Error::new_err(format!("cannot set {name} to {text}: {error}"));
        known.insert(name.clone(), serde_json::from_str(&text).map_err(refuse)?);
        config = serde_json::from_value(Value::Object(known.clone())).map_err(refuse)?;
    }
    Ok(config)
}
