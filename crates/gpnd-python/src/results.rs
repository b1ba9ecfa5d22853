//! What scoring gives, gathered for `_scores.py`.

use crate::error::Result;
use gpnd_core::calibrate::Alert;
use gpnd_core::{Detector, Event, Explanation, Inspection, Outputs};
use gpnd_eval::ColumnChange;
use pyo3::prelude::*;
use serde_json::{Value, json};

/// The column, value, expected value, weight and sentence.
pub type Reason = (String, Option<String>, String, f64, String);
/// The bytes of the heat, and each region's x, y, width, height, area and score.
type HeatMap = (Vec<u8>, Vec<(usize, usize, usize, usize, usize, f32)>);

/// An entry for each sample, where it is wanted.
#[pyclass(frozen, module = "gpnd._native")]
#[derive(Default)]
pub struct Results {
    pub outputs: Outputs,
    keeps_going: bool,
    /// The bytes of the scores, the p-values and the flags, and then the classes.
    #[pyo3(get)]
    verdicts: (Vec<u8>, Vec<u8>, Vec<u8>, Vec<Option<usize>>),
    #[pyo3(get)]
    reasons: Vec<Vec<Reason>>,
    #[pyo3(get)]
    heat_maps: Vec<HeatMap>,
    /// The index of each sample that could not be scored, and why.
    #[pyo3(get)]
    errors: Vec<(usize, String)>,
    /// As JSON.
    #[pyo3(get)]
    events: String,
    #[pyo3(get)]
    pub notes: Vec<String>,
}

impl Results {
    /// If it `keeps_going`, a sample that cannot be read is novel, with NaN for a score.
    pub fn new(detector: &Detector, wanted: [bool; 3], keeps_going: bool) -> Result<Self> {
        let [reasons, explanation, events] = wanted;
        let outputs = Outputs {
            explanation,
            reasons,
            events,
        };
        if outputs.explanation {
            gpnd_eval::check_has_heat(detector)?;
        }
        Ok(Self {
            outputs,
            keeps_going,
            ..Self::default()
        })
    }

    pub fn add(&mut self, result: gpnd_core::Result<Inspection>) -> gpnd_core::Result<()> {
        let ((score, p_value, is_novel, class), reasons, heat) = match result {
            Ok(Inspection {
                verdict,
                explanation,
                reasons,
                ..
            }) => (
                (
                    verdict.score,
                    verdict.p_value,
                    verdict.is_novel,
                    verdict.class,
                ),
                reasons,
                explanation.as_deref().map(heat_map),
            ),
            Err(error) if self.keeps_going && error.concerns_one_sample() => {
                self.errors.push((self.verdicts.3.len(), error.to_string()));
                ((f64::NAN, f64::NAN, true, None), Vec::new(), None)
            }
            Err(error) => return Err(error),
        };
        self.verdicts.0.extend(score.to_ne_bytes());
        self.verdicts.1.extend(p_value.to_ne_bytes());
        self.verdicts.2.push(is_novel.into());
        self.verdicts.3.push(class);
        self.reasons.extend(
            self.outputs
                .reasons
                .then(|| reasons.into_iter().map(reason).collect()),
        );
        self.heat_maps
            .extend(self.outputs.explanation.then(|| heat.unwrap_or_default()));
        Ok(())
    }

    pub fn set_events(&mut self, found: &[Event]) {
        self.events = events(found);
    }
}

/// As JSON, each with its sentence.
pub fn events(events: &[Event]) -> String {
    Value::from_iter(events.iter().map(|event| json!([event, event.to_string()]))).to_string()
}

/// As JSON, with its sentence.
pub fn drift(alert: Alert, columns: &[ColumnChange]) -> String {
    json!([alert, columns, gpnd_eval::effect_of_drift(alert)]).to_string()
}

pub fn reason(reason: gpnd_core::Reason) -> Reason {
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
    let regions = explanation
        .layout_region()
        .into_iter()
        .chain(explanation.regions.iter().copied());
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
