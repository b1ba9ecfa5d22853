//! Evaluations and drift as JSON.

use crate::{Drift, Evaluation, Share};
use gpnd_core::data::Dataset;
use gpnd_core::{Detector, Monitor};
use serde_json::{Map, Value, json};

impl Evaluation {
    /// All of its figures. A measure that the data leaves undefined is `null`.
    pub fn to_json(&self) -> Value {
        let share = |share: &Share| {
            let interval = share
                .interval()
                .map(|interval| [interval.low, interval.high]);
            json!({ "count": share.count, "total": share.total, "rate": share.rate(), "interval_95": interval })
        };
        let by_class: Map<_, _> = self
            .misses_by_class
            .iter()
            .map(|(class, misses)| (class.clone(), share(misses)))
            .collect();
        let events = self.events.as_ref().map(|events| {
        let faults = events.faults.iter().map(|fault| {
            json!({ "start": fault.samples.start, "rows": fault.samples.len(), "delay": fault.delay })
        });
        json!({
            "faults": Vec::from_iter(faults),
            "found": events.found(),
            "false_alarm_episodes": events.false_alarms.len(),
            "time_in_false_alarm": self.time_in_false_alarm,
        })
    });
        let mut object = json!({
            "model_id": self.detector.id(),
            "events": events,
            "trade_off": self.trade_off(),
            "threshold": self.detector.threshold(),
            "false_alarm_rate": self.false_alarms.rate(),
            "false_alarms": share(&self.false_alarms),
            "misses": share(&self.misses),
            "misses_by_class": by_class,
            "auroc_interval_95": self.auroc_interval().map(|interval| [interval.low, interval.high]),
            "unscored": self.failures.len(),
        });
        for (name, value) in self.measures() {
            object[name] = json!(value);
        }
        object
    }
}

impl Drift {
    /// What the `detector` found in the `samples`.
    pub fn to_json(&self, detector: &Detector, samples: &Dataset) -> Value {
        let alert = self.alert;
        json!({
            "model_id": detector.id(),
            "threshold": detector.threshold(),
            "drifted": alert.is_some(),
            "at": alert.map(|alert| alert.at),
            "id": alert.map(|alert| samples.id(alert.at as usize)),
            "since": alert.map(|alert| alert.since),
            "signal": alert.map(|alert| alert.signal),
            "direction": alert.map(|alert| alert.direction),
            "columns": self.columns,
            "watched": self.watched,
            "unscored": self.failures.len(),
            "false_alert": Monitor::USUAL_FALSE_ALERT,
        })
    }
}
