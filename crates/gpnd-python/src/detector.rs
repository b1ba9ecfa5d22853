//! [`gpnd_core::Detector`]. Each `show` is told of progress, as [`worker::run`] says.

use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::worker::{self, Watch};
use gpnd_core::data::RegionOfInterest;
use gpnd_core::{Config, Explanation, Fit, Inspection, Note, Outputs, Recalibration};
use pyo3::prelude::*;
use serde_json::{Map, Value, json};
use std::path::PathBuf;

#[pyclass(frozen, module = "gpnd._native")]
pub struct Detector(gpnd_core::Detector);

/// The scores, p-values, verdicts and classes.
type Verdicts = (Vec<f64>, Vec<f64>, Vec<bool>, Vec<Option<usize>>);
/// Those, and the reasons and heat maps if they were asked for.
type Inspections = (Verdicts, Vec<Vec<Reason>>, Vec<HeatMap>);
/// The column, value, expected value, weight and sentence.
type Reason = (String, Option<String>, String, f64, String);
type Suspect = (usize, String, f64, Vec<Reason>);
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
        let (normal, config) = (normal.0.clone(), config(settings)?);
        let calibration = calibration.map(|it| it.0.clone());
        worker::run(show.py(), Some(show), move |watch| {
            let mut fit = Fit::new(&normal, &config)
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

    fn score(
        &self,
        samples: &Dataset,
        reasons: bool,
        heat_maps: bool,
        show: &Bound<PyAny>,
    ) -> Result<Inspections> {
        let samples = samples.0.clone();
        self.run(show, move |detector, watch| {
            if heat_maps {
                gpnd_eval::check_has_heat(detector)?;
            }
            let mut all = Inspections::default();
            let inspections = detector.inspect(
                &samples,
                Outputs {
                    explanation: heat_maps,
                    reasons,
                    events: false,
                },
            )?;
            let added = inspections.map(|inspection| {
                let Inspection {
                    verdict,
                    explanation,
                    reasons: found,
                    ..
                } = inspection?;
                all.0.extend([(
                    verdict.score,
                    verdict.p_value,
                    verdict.is_novel,
                    verdict.class,
                )]);
                all.1
                    .extend(reasons.then(|| found.into_iter().map(reason).collect()));
                all.2.extend(explanation.as_deref().map(heat_map));
                Ok::<_, gpnd_core::Error>(())
            });
            watch.collect("Scoring", samples.len(), added)?;
            Ok(all)
        })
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

fn reason(reason: gpnd_core::Reason) -> Reason {
    let sentence = reason.to_string();
    (
        reason.column,
        reason.value,
        reason.expected,
        reason.weight,
        sentence,
    )
}

fn heat_map(explanation: &Explanation) -> HeatMap {
    let heat = explanation
        .heat
        .iter()
        .flat_map(|value| value.to_ne_bytes());
    let regions = explanation.regions.iter();
    let regions = regions.map(|found| {
        (
            found.x,
            found.y,
            found.width,
            found.height,
            found.area,
            found.score,
        )
    });
    (heat.collect(), regions.collect())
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
