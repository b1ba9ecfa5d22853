//! [`gpnd_core::Detector`]. Each `show` is told of progress, as [`worker::run`] says.

use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::worker::{self, Watch};
use gpnd_core::data::RegionOfInterest;
use gpnd_core::{Config, Fit, Verdict};
use pyo3::prelude::*;
use serde_json::{Map, Value, json};
use std::path::PathBuf;

#[pyclass(frozen, module = "gpnd._native")]
pub struct Detector(gpnd_core::Detector);

/// The scores, p-values, verdicts and classes.
type Verdicts = (Vec<f64>, Vec<f64>, Vec<bool>, Vec<Option<usize>>);
/// The column, value, expected value, weight and sentence.
type Reason = (String, Option<String>, String, f64, String);
/// The bytes of the heat, and each region's x, y, width, height, area and score.
type HeatMap = (Vec<u8>, Vec<(usize, usize, usize, usize, usize, f32)>);

#[pymethods]
impl Detector {
    #[staticmethod]
    fn fit(
        normal: &Dataset,
        settings: Vec<(String, String)>,
        calibration: Option<&Dataset>,
        mask: Option<PathBuf>,
        checkpoint: Option<PathBuf>,
        show: &Bound<PyAny>,
    ) -> Result<Self> {
        let rate_is_named = settings.iter().any(|(name, _)| name == "false_alarm_rate");
        let (normal, config) = (normal.0.clone(), config(settings)?);
        let calibration = calibration.map(|it| it.0.clone());
        worker::run(show.py(), Some(show), move |watch| {
            let mut fit = Fit::new(&normal, &config)
                .download_observer(|download| watch.download(download))
                .observer(|it| watch.report("Fitting", it.iteration, it.iterations));
            if rate_is_named {
                fit = fit.strict_rate();
            }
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
        Ok(Self(py.detach(|| gpnd_core::Detector::load(path))?))
    }

    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8]) -> Result<Self> {
        Ok(Self(py.detach(|| gpnd_core::Detector::from_bytes(data))?))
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

    fn score(&self, samples: &Dataset, show: &Bound<PyAny>) -> Result<Verdicts> {
        let samples = samples.0.clone();
        self.run(show, move |detector, watch| {
            let verdicts = watch.collect("Scoring", samples.len(), detector.stream(&samples)?)?;
            let fields = |it: Verdict| (it.score, it.p_value, it.is_novel, it.class);
            Ok(verdicts.into_iter().map(fields).collect())
        })
    }

    fn reasons(&self, samples: &Dataset, show: &Bound<PyAny>) -> Result<Vec<Vec<Reason>>> {
        let samples = samples.0.clone();
        let fields = |it: gpnd_core::Reason| {
            let sentence = it.to_string();
            (it.column, it.value, it.expected, it.weight, sentence)
        };
        self.run(show, move |detector, watch| {
            let rows = detector.reasons(&samples)?;
            let rows = rows.map(|row| row.map(|row| row.into_iter().map(fields).collect()));
            Ok(watch.collect("Explaining", samples.len(), rows)?)
        })
    }

    fn heat_maps(&self, samples: &Dataset, show: &Bound<PyAny>) -> Result<Vec<HeatMap>> {
        let samples = samples.0.clone();
        let fields = |it: gpnd_core::Explanation| {
            let heat = it.heat.iter().flat_map(|value| value.to_ne_bytes());
            let regions = it.regions.iter();
            let regions = regions.map(|it| (it.x, it.y, it.width, it.height, it.area, it.score));
            (heat.collect(), regions.collect())
        };
        self.run(show, move |detector, watch| {
            let all = Vec::from_iter(0..samples.len());
            let maps = gpnd_eval::explain_images(detector, &samples, &all)?;
            Ok(watch.collect("Drawing", all.len(), maps.map(|it| it.map(fields)))?)
        })
    }

    fn calibrate(&self, normal: &Dataset, rate: Option<f64>, show: &Bound<PyAny>) -> Result<Self> {
        let normal = normal.0.clone();
        self.run(show, move |detector, _| {
            Ok(Self(match rate {
                Some(rate) => detector.calibrate(&normal, rate)?,
                None => detector.recalibrate(&normal)?,
            }))
        })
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

    fn notes(&self) -> &[String] {
        self.0.notes()
    }

    /// As JSON.
    fn columns(&self) -> String {
        json!(self.0.table_columns().account()).to_string()
    }
}

impl Detector {
    /// Runs `work` once any backbone is at hand.
    fn run<T: Send + 'static>(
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
