//! What a fit decides, and what the user can say about it.

use super::*;
use gpnd_core::data::Cells;
use gpnd_core::{ErrorKind, Fit, Grouping, Input, Note, Outputs, Plan};

fn config(json: &str) -> Config {
    serde_json::from_str(json).unwrap()
}

fn plan(samples: &Dataset, json: &str) -> gpnd_core::Result<Plan> {
    Ok(Fit::new(samples, &config(json)).prepare()?.plan().clone())
}

/// Every tenth row is marked as a fault, and lies off the line of the others.
fn marked(rows: usize) -> Dataset {
    let column = |value: fn(f64, f64) -> f64| {
        let cell = |row: usize| value(((row * row) as f64).sin(), f64::from(row % 10 == 3));
        Cells::Numbers((0..rows).map(cell).collect())
    };
    let columns = [
        ("a", column(|level, _| level)),
        (
            "b",
            column(|level, fault| level + 0.01 * (999.0 * level).sin() + fault),
        ),
        ("anomaly", column(|_, fault| fault)),
    ];
    Dataset::from_columns(columns).unwrap()
}

#[test]
fn the_model_is_named_or_follows_from_the_data_and_the_settings() {
    let (rows, pictures) = (ring(60, 1.0, 1), circles(60, 1));
    for (samples, settings, name, is_given) in [
        (&rows, "{}", "neighbours", false),
        (&rows, r#"{"model": "neighbours"}"#, "neighbours", true),
        (&rows, r#"{"model": "autoencoder"}"#, "autoencoder", true),
        (&rows, r#"{"width": 64}"#, "autoencoder", false),
        (&rows, r#"{"method": "gpndi"}"#, "autoencoder", false),
        (&pictures, r#"{"model": "auto"}"#, "autoencoder", false),
    ] {
        let model = plan(samples, settings).unwrap().model;
        assert_eq!(
            (&model.value[..], model.is_given),
            (name, is_given),
            "{settings}"
        );
    }
    for (samples, settings, cause) in [
        (
            &rows,
            r#"{"model": "neighbours", "width": 64}"#,
            "width does not apply",
        ),
        (
            &pictures,
            r#"{"model": "neighbours"}"#,
            "model does not apply",
        ),
        (
            &pictures,
            r#"{"model": "autoencoder", "backbone": "resnet18"}"#,
            "backbone does not apply",
        ),
    ] {
        assert_refused(plan(samples, settings), cause);
    }
}

#[test]
fn a_setting_that_equals_its_default_still_counts_as_given() {
    let (few, many) = (ring(12, 1.0, 1), ring(200, 1.0, 1));
    let rate = plan(&few, "{}").unwrap().false_alarm_rate.unwrap();
    assert_eq!((rate.value, rate.is_given), (1.0 / 13.0, false));
    let named = Config {
        false_alarm_rate: 0.05,
        ..Config::default()
    };
    assert_refused(Detector::fit(&few, &named), "needs at least 19");
    assert_eq!(plan(&many, "{}").unwrap().split.value.folds, 5);
    assert_eq!(
        plan(&many, r#"{"calibration_share": 0.15}"#)
            .unwrap()
            .split
            .value
            .folds,
        0
    );

    // The file remembers which it was.
    for (config, gives_way) in [(Config::default(), true), (named, false)] {
        let saved = Detector::fit(&many, &config).unwrap().to_bytes().unwrap();
        let detector = Detector::from_bytes(&saved).unwrap();
        assert_eq!(detector.false_alarm_rate(), Some(0.05));
        assert_eq!(detector.recalibrate(&ring(12, 1.0, 2)).is_ok(), gives_way);
    }
}

#[test]
fn marked_faults_are_neither_learned_nor_calibrated_on_unless_their_class_is_chosen() {
    let all = marked(400);
    let first = all.select(&(0..200).collect::<Vec<_>>()).unwrap();
    let detector = Detector::fit(&first, &Config::default()).unwrap();
    assert!(matches!(
        detector.notes(),
        [Note::MarkedFaults { count: 20, .. }]
    ));
    assert_eq!(
        count_novel(&detector, &all.keep_classes(&["1"]).unwrap()),
        40
    );
    let suspects = detector.out_of_fold_scores();
    assert!(suspects.len() == 180 && suspects.iter().all(|(row, _)| row % 10 != 3));

    let later = all.select(&(200..400).collect::<Vec<_>>()).unwrap();
    assert!(detector.recalibrate(&later).unwrap().calibration().len() <= 180);
    let both = first.keep_classes(&["0", "1"]).unwrap();
    assert_eq!(plan(&both, "{}").unwrap().samples.value, 200);
}

#[test]
fn the_file_keeps_the_plan_that_was_made_before_the_fit() {
    let normal = marked(200);
    let planned = plan(&normal, "{}").unwrap();
    assert_eq!(
        (&planned.input.value, planned.groups.value),
        (&Input::Rows, Grouping::Singles(180))
    );
    assert!(
        planned
            .to_string()
            .contains("180 (of 200, less 20 marked as faults)")
    );
    let saved = Detector::fit(&normal, &Config::default())
        .unwrap()
        .to_bytes();
    assert_eq!(
        Detector::from_bytes(&saved.unwrap()).unwrap().plan(),
        Some(&planned)
    );
}

#[test]
fn asking_for_more_outputs_changes_no_verdict() {
    let [networks, paper] = brief_configs();
    for (normal, new, config) in [
        (ring(60, 1.0, 1), ring(70, 1.1, 2), Config::default()),
        (ring(60, 1.0, 1), ring(70, 1.1, 2), networks.clone()),
        (circles(60, 1), circles(70, 2), networks),
        (circles(60, 1), circles(70, 2), paper),
    ] {
        let detector = Detector::fit(&normal, &config).unwrap();
        let outputs = Outputs {
            explanation: true,
            reasons: !new.holds_images(),
            events: false,
        };
        let inspections = detector.inspect(&new, outputs).unwrap();
        let verdicts: Vec<_> = inspections.map(|found| found.unwrap().verdict).collect();
        assert_eq!(verdicts, detector.score(&new).unwrap());
    }
}

#[test]
fn errors_have_their_kind() {
    let rows = ring(60, 1.0, 1);
    let detector = Detector::fit(&rows, &Config::default()).unwrap();
    let with_nan = Dataset::from_slice(&[f64::NAN; 3], [1, 3]).unwrap();
    let stopped =
        Fit::new(&rows, &Config::default()).observer(|_| std::ops::ControlFlow::Break(()));
    for (error, kind) in [
        (
            plan(&rows, r#"{"false_alarm_rate": 2}"#).err(),
            ErrorKind::Setting,
        ),
        (detector.score(&circles(1, 1)).err(), ErrorKind::Data),
        (detector.score(&with_nan).err(), ErrorKind::Sample),
        (Detector::load("no such model").err(), ErrorKind::Io),
        (
            Detector::from_bytes(b"something else").err(),
            ErrorKind::File,
        ),
        (detector.update(&rows).err(), ErrorKind::Unsupported),
        (stopped.run().err(), ErrorKind::Stopped),
    ] {
        assert_eq!(error.unwrap().kind(), kind);
    }
}
