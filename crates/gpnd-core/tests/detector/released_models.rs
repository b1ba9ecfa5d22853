//! Models of each format version go on loading with the scores that they had when saved.
//! The files in `tests/models` are never rewritten.

use super::*;
use gpnd_core::data::Cells;
use gpnd_core::{FORMAT_VERSION, Method, Precision};
use std::fs;
use std::path::PathBuf;

const KINDS: [&str; 15] = [
    "gpndi-neighbours-log",
    "gpndi-neighbours-windows",
    "gpndi-neighbours-table",
    "gpndi-neighbours-vectors",
    "gpndi-default-images",
    "gpndi-paper-images",
    "gpndi-default-vectors",
    "gpndi-paper-vectors",
    "gpnd-default-images",
    "robust-default-images",
    "oaae-default-images",
    "oaae-paper-images",
    "open-set-default-images",
    "open-set-paper-images",
    "open-set-backbone-images",
];

fn path(version: u64, kind: &str, extension: &str) -> PathBuf {
    [
        env!("CARGO_MANIFEST_DIR"),
        "tests",
        "models",
        &format!("v{version}-{kind}.{extension}"),
    ]
    .iter()
    .collect()
}

/// Irregular numbers from -0.5 to 0.5, by integer arithmetic.
fn jitter(step: usize) -> f64 {
    (step * step * 7919 % 1009) as f64 / 1009.0 - 0.5
}

/// A triangle wave from 0 to 1.
fn wave(step: usize, period: usize) -> f64 {
    (2 * (step % period)).abs_diff(period) as f64 / period as f64
}

/// A log with a gap, a rising column and a category; windows of two sensors; or a table with
/// categories and missing values. From row 300 on, one reading is too high now and then.
fn readings(kind: &str, rows: std::ops::Range<usize>) -> Dataset {
    let fault = |row: usize| f64::from(row >= 300 && row % 5 == 4);
    if kind.ends_with("windows") {
        let steps = rows.start * 24..rows.end * 24;
        let sensors = |i| [wave(i, 17) + 0.1 * jitter(i), jitter(i + 9) + fault(i / 24)];
        return Dataset::from_vec(steps.flat_map(sensors).collect(), [rows.len(), 24, 2]).unwrap();
    }
    let numbers = |value: &dyn Fn(usize) -> f64| Cells::Numbers(rows.clone().map(value).collect());
    let shift = |row: usize| ["early", "late", "early", "night", "late", ""][row / 7 % 6].into();
    let heat = |row| wave(row, 30) + 0.1 * jitter(row) + 3.0 * fault(row);
    let flow = |row| [50.0 + jitter(row + 3), f64::NAN][usize::from(row % 11 == 0)];
    let mut columns = vec![
        ("heat", numbers(&heat)),
        ("flow", numbers(&flow)),
        ("shift", Cells::Text(rows.clone().map(shift).collect())),
    ];
    if kind.ends_with("log") {
        columns.extend([
            ("time", numbers(&|row| (row + row / 310 * 60) as f64)),
            ("level", numbers(&|row| 0.1 * row as f64 + jitter(row + 5))),
        ]);
    }
    Dataset::from_columns(columns).unwrap()
}

/// Made by arithmetic alone, so that no generator's changes can move them.
fn probes(kind: &str) -> Dataset {
    if !kind.ends_with("images") && !kind.ends_with("vectors") {
        readings(kind, 300..320)
    } else if kind.ends_with("images") {
        let blob = |i: usize| {
            240usize.saturating_sub(
                (i % SIDE).abs_diff(5).pow(2) * (4 + i / 144 * 3)
                    + (i / SIDE % SIDE).abs_diff(6).pow(2) * 16,
            )
        };
        Dataset::from_vec(
            (0..6 * SIDE * SIDE).map(|i| blob(i) as u8).collect(),
            [6, SIDE, SIDE],
        )
        .unwrap()
    } else {
        Dataset::from_vec(
            (0..6)
                .flat_map(|i| [250.0 * f64::from(i), 0.0006, 7.0])
                .collect(),
            [6, 3],
        )
        .unwrap()
    }
}

#[test]
fn every_released_model_gives_its_recorded_verdicts() {
    let all = (1..=FORMAT_VERSION).flat_map(|version| KINDS.map(|kind| (version, kind)));
    // Version 1 had no neighbours.
    let is_released = |&(version, kind): &(u64, &str)| version > 1 || !kind.contains("neighbours");
    for (version, kind) in all.filter(is_released) {
        let folder = tempfile::tempdir().unwrap();
        let mut detector = Detector::load(path(version, kind, "safetensors")).unwrap();
        let names = [
            (
                "neighbours-log",
                if version < 3 { "neighbours" } else { "series" },
            ),
            ("neighbours", "neighbours"),
            ("backbone", "patches"),
            ("", "autoencoder"),
        ];
        let (_, name) = names
            .into_iter()
            .find(|(word, _)| kind.contains(word))
            .unwrap();
        assert_eq!(detector.model_name(), name);
        assert_eq!(
            detector.summary().method.is_none(),
            kind.contains("neighbours")
        );
        assert!(version > 1 || detector.summary().precision() == Precision::F32);
        if kind.contains("backbone") {
            tiny_backbone::write(folder.path(), 0);
            detector = detector.with_backbone(folder.path()).unwrap();
        }
        let verdicts = detector.score(&probes(kind)).unwrap();
        let saved_again = Detector::from_bytes(&detector.to_bytes().unwrap()).unwrap();
        assert_eq!(saved_again.score(&probes(kind)).unwrap(), verdicts);
        let (threshold, recorded): (f64, Vec<(f64, f64, bool)>) =
            serde_json::from_slice(&fs::read(path(version, kind, "json")).unwrap()).unwrap();
        assert_eq!(
            (detector.threshold(), verdicts.len()),
            (threshold, recorded.len())
        );
        for (verdict, (score, p_value, is_novel)) in verdicts.into_iter().zip(recorded) {
            assert!(
                (verdict.score - score).abs() <= 1e-4 * score.abs() + 1e-3,
                "{kind}: {verdict:?}, not {score}"
            );
            assert_eq!(
                (verdict.p_value, verdict.is_novel),
                (p_value, is_novel),
                "{kind}"
            );
        }
    }
}

#[test]
#[ignore = "writes the files of a new format version or kind"]
fn record_missing_models() {
    for kind in KINDS
        .into_iter()
        .filter(|kind| !path(FORMAT_VERSION, kind, "json").exists())
    {
        let preset = if kind.contains("paper") {
            Config {
                size: Some(16),
                ..Config::paper()
            }
        } else {
            Config::default()
        };
        let method = Method::ALL
            .into_iter()
            .find(|method| kind.starts_with(&format!("{method}-")))
            .unwrap();
        let mut preset = Config {
            method,
            width: Some(4),
            latent: Some(2),
            epochs: Some(20),
            ..preset
        };
        if kind.contains("neighbours") {
            preset = Config::default();
            preset.time = kind.ends_with("table").then(|| "none".into());
        }
        // The file records this folder, which must say nothing of the machine.
        let folder = std::env::temp_dir().join("tiny-backbone");
        if kind.contains("backbone") {
            preset = Config {
                method,
                features: Some(gpnd_core::Features::Both),
                size: Some(32),
                // So that every processor gives the same scores.
                precision: gpnd_core::PrecisionChoice::F32,
                ..backbones::config(&folder)
            };
        }
        let normal = if kind.ends_with("images") {
            methods::shapes(200, 1)
        } else if kind.ends_with("vectors") {
            ring(200, 1.0, 1)
        } else {
            readings(kind, 0..300)
        };
        let detector = Detector::fit(&normal, &suited_to(&normal, &preset)).unwrap();
        detector
            .save(path(FORMAT_VERSION, kind, "safetensors"))
            .unwrap();
        let verdicts: Vec<_> = detector
            .score(&probes(kind))
            .unwrap()
            .iter()
            .map(|it| (it.score, it.p_value, it.is_novel))
            .collect();
        fs::write(
            path(FORMAT_VERSION, kind, "json"),
            serde_json::to_vec(&(detector.threshold(), verdicts)).unwrap(),
        )
        .unwrap();
        assert_eq!(
            scores(
                &Detector::load(path(FORMAT_VERSION, kind, "safetensors")).unwrap(),
                &normal
            ),
            scores(&detector, &normal)
        );
    }
}
