//! All that a detector keeps of its fit, beside the model and the calibration.

use crate::{Plan, Summary};
use gpnd_calibrate::{Calibration, DetectionLimits, Envelope, Fingerprints};
use gpnd_data::Preprocessing;
use gpnd_series::{EventCounts, HeldOut, Series};
use serde::{Deserialize, Serialize};

/// An old file may lack any of the options.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Record {
    pub plan: Option<Plan>,
    /// Makes the samples that the preprocessing takes, if the data is readings in time.
    pub series: Option<Series>,
    pub preprocessing: Preprocessing,
    /// The names of the classes that the model tells apart, if any.
    pub classes: Vec<String>,
    pub summary: Summary,
    /// The hashes of the training samples, which a later calibration leaves out.
    pub fingerprints: Option<Fingerprints>,
    /// The brightness of normal images, which the drift monitor compares with.
    pub brightness: Option<Calibration>,
    /// The bounds beyond which a row is novel.
    pub envelope: Option<Envelope>,
    pub detection_limits: Option<DetectionLimits>,
    pub dependence: Option<Dependence>,
}

/// How the calibration scores of a log follow each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dependence {
    /// The rows of a machine that are worth one independent score.
    pub memory: u32,
    pub events: EventCounts,
}

impl From<&HeldOut> for Dependence {
    fn from(held_out: &HeldOut) -> Self {
        Self {
            memory: held_out.memory() as u32,
            events: held_out.event_counts(),
        }
    }
}
