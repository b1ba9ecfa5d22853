//! Models of each format version go on loading with the scores that they had when saved.
//! The files in `tests/models` are never rewritten.

use super::*;
use gpnd_core::{FORMAT_VERSION, Method, Precision};
use std::fs;
use std::path::PathBuf;

const KINDS: [&str; 12] = [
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

/// Made by arithmetic alone, so that no generator's changes can move them.
fn probes(kind: &str) -> Dataset {
    if kind.ends_with("images") {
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
    for (version, kind) in
        (1..=FORMAT_VERSION).flat_map(|version| KINDS.map(|kind| (version, kind)))
    {
        if version == 1 && kind.contains("neighbours") {
            continue;
        }
        let (mut detector, folder) = (
            Detector::load(path(version, kind, "safetensors")).unwrap(),
            tempfile::tempdir().unwrap(),
        );
        assert!(version > 1 || detector.summary().precision() == Precision::F32);
        if kind.contains("backbone") {
            tiny_backbone::write(folder.path(), 0);
            detector = detector.with_backbone(folder.path()).unwrap();
        }
        let verdicts = detector.score(&probes(kind)).unwrap();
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
        }
        // The file records this folder, which must say nothing of the machine.
        let folder = std::env::temp_dir().join("tiny-backbone");
        if kind.contains("backbone") {
            preset = Config {
                method,
                features: Some(gpnd_core::Features::Both),
                size: Some(32),
                ..backbones::config(&folder)
            };
        }
        let normal = if kind.ends_with("images") {
            methods::shapes(200, 1)
        } else {
            ring(200, 1.0, 1)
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
