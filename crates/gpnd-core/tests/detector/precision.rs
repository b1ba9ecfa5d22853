//! Products in 16 bits.

use super::*;
use gpnd_core::{Method, Precision, PrecisionChoice};
use std::io::Write;

fn wide_paper(precision: PrecisionChoice) -> Config {
    Config {
        size: Some(16),
        width: Some(32),
        epochs: Some(4),
        precision,
        ..Config::paper()
    }
}

#[cfg(target_arch = "x86_64")]
fn has_instructions(precision: Precision) -> bool {
    match (precision, is_x86_feature_detected!("avx512vl")) {
        (Precision::Bf16, has_avx512) => has_avx512 && is_x86_feature_detected!("avx512bf16"),
        (_, true) => is_x86_feature_detected!("avx512vnni"),
        (_, false) => is_x86_feature_detected!("avx2"),
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn has_instructions(_: Precision) -> bool {
    false
}

/// The same weights, as a processor without the instructions computes them.
fn in_f32(detector: &Detector) -> Detector {
    let mut bytes = detector.to_bytes().unwrap();
    let name = format!("{}\\\"", detector.summary().precision());
    let at = (bytes.windows(name.len())).position(|text| text == name.as_bytes());
    let replacement = format!("{:1$}", "f32\\\"", name.len());
    bytes[at.unwrap()..][..name.len()].copy_from_slice(replacement.as_bytes());
    let (body, checksum) = bytes.split_last_chunk_mut::<4>().unwrap();
    *checksum = crc32fast::hash(body).to_le_bytes();
    Detector::from_bytes(&bytes).unwrap()
}

#[test]
fn a_model_keeps_its_precision_and_scores_nearly_as_in_f32() {
    let (normal, new) = (circles(200, 1), circles(60, 2));
    for (choice, precision, tolerance) in [
        (PrecisionChoice::Auto, Precision::Int16, 0.01),
        (PrecisionChoice::Bf16, Precision::Bf16, 0.1),
    ] {
        let detector = Detector::fit(&normal, &wide_paper(choice)).unwrap();
        let loaded = Detector::from_bytes(&detector.to_bytes().unwrap()).unwrap();
        assert_eq!(loaded.summary().precision(), precision);
        let found = scores(&loaded, &new);
        assert_eq!(found, scores(&detector, &new));
        assert_eq!(found[7..8], scores(&loaded, &new.select(&[7]).unwrap()));

        let exact = in_f32(&detector);
        assert_eq!(exact.summary().precision(), Precision::F32);
        if !has_instructions(precision) {
            // Unlike `eprintln!`, this shows when the test passes.
            let note = format!("SKIPPED: this processor has no {precision} to compare with f32\n");
            std::io::stderr().write_all(note.as_bytes()).unwrap();
            continue;
        }
        let expected = scores(&exact, &new);
        assert_ne!(found, expected, "{precision} had no effect");
        let mean = expected.iter().sum::<f64>() / 60.0;
        let spread = (expected.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / 60.0).sqrt();
        let errors = found.iter().zip(&expected).map(|(a, b)| (a - b).abs());
        let worst = errors.fold(0.0, f64::max) / spread;
        assert!(worst < tolerance, "{precision}: {worst}");
    }
}

#[test]
fn small_networks_vectors_and_jacobians_keep_f32_and_nearest_rows_refuse_less() {
    let (images, vectors) = (circles(60, 1), ring(60, 1.0, 1));
    let default = Config {
        width: Some(32),
        epochs: Some(1),
        cross_fit: Some(false),
        ..Config::default()
    };
    let paper = Config {
        epochs: Some(1),
        cross_fit: Some(false),
        ..wide_paper(PrecisionChoice::Auto)
    };
    let classic = Config {
        method: Method::Gpnd,
        ..paper.clone()
    };
    for (normal, config) in [(&images, default), (&vectors, paper), (&images, classic)] {
        let detector = Detector::fit(normal, &suited_to(normal, &config)).unwrap();
        assert_eq!(detector.summary().precision(), Precision::F32);
    }
    let config = Config {
        precision: PrecisionChoice::Bf16,
        ..Config::default()
    };
    assert_refused(Detector::fit(&vectors, &config), "precision");
}
