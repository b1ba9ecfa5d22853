//! A model of the user's own, behind the traits.

use super::*;
use gpnd_core::calibrate::{AnyError, Assessed, Inputs, Training};
use gpnd_core::{Fit, Learner, Model, Outputs};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The distance to the nearest training row. It is zero on each of those, so any leak shows.
#[derive(Debug, Default)]
struct Nearest {
    rows: Vec<f32>,
    assessed: AtomicUsize,
}

impl Nearest {
    fn new(rows: Vec<f32>) -> Self {
        Self {
            rows,
            ..Self::default()
        }
    }
}

impl Learner for Nearest {
    type Model = Self;

    fn learn(&mut self, training: Training) -> Result<Self, AnyError> {
        Ok(Self::new(training.values()?))
    }
}

impl Model for Nearest {
    fn assess(&self, inputs: Inputs, _: Outputs) -> Assessed {
        self.assessed.fetch_add(inputs.count, Ordering::Relaxed);
        inputs.score_each(|row| {
            let distance = |other: &[f32]| (row[0] - other[0]).hypot(row[1] - other[1]);
            self.rows
                .chunks(3)
                .map(distance)
                .fold(f32::MAX, f32::min)
                .into()
        })
    }

    fn to_bytes(&self) -> Result<Vec<u8>, AnyError> {
        Ok(serde_json::to_vec(&self.rows)?)
    }
}

fn fit(normal: &Dataset) -> Detector {
    let fit = Fit::new(normal, &Config::default()).learner(Nearest::default());
    fit.run().unwrap()
}

#[test]
fn it_keeps_the_rate_though_each_row_has_copies_and_its_monitor_sees_drift() {
    let rows: Vec<usize> = (0..1500).map(|at| at % 500).collect();
    let detector = fit(&ring(500, 1.0, 1).select(&rows).unwrap());
    assert!(detector.calibration().scores()[0] > 0.0);
    assert!((0.01..0.07).contains(&flagged(&detector, &ring(3000, 1.0, 2))));

    let alerts = |radius| {
        let mut monitor = detector.monitor().unwrap();
        let mut verdicts = detector.stream(&ring(300, radius, 3)).unwrap();
        verdicts.any(|verdict| monitor.observe(verdict.unwrap()).is_some())
    };
    assert!(!alerts(1.0) && alerts(1.2));
}

#[test]
fn it_is_saved_and_loaded_by_its_own_bytes() {
    let (fitted, new) = (fit(&ring(100, 1.0, 1)), ring(50, 1.1, 2));
    let file = tempfile::NamedTempFile::new().unwrap();
    fitted.save(&file).unwrap();
    let build = |bytes: &[u8]| serde_json::from_slice(bytes).map(Nearest::new);
    let loaded = Detector::load_own(&file, build).unwrap();
    assert_eq!(loaded.score(&new).unwrap(), fitted.score(&new).unwrap());
    assert_eq!(loaded.plan(), fitted.plan());
    assert_refused(Detector::load(&file), "load_own");

    Detector::fit(&new, &Config::default())
        .unwrap()
        .save(&file)
        .unwrap();
    assert_refused(
        Detector::load_own(&file, build),
        "holds the model \"neighbours\"",
    );
}

#[test]
fn one_pass_gives_every_output() {
    let (detector, new) = (fit(&ring(100, 1.0, 1)), ring(50, 1.1, 2));
    let all = Outputs {
        explanation: true,
        reasons: true,
        events: false,
    };
    let assessed = &detector.model::<Nearest>().unwrap().assessed;
    assessed.store(0, Ordering::Relaxed);
    let inspections = detector.inspect(&new, all).unwrap().map(Result::unwrap);
    assert_eq!(
        inspections
            .filter(|found| found.explanation.is_some())
            .count(),
        50
    );
    assert_eq!(assessed.load(Ordering::Relaxed), 50);
}
