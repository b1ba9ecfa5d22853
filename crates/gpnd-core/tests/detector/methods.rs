//! What is particular to each method, and what all of them share.

use super::*;
use gpnd_core::candle::{DType, Device, Tensor};
use gpnd_core::data::Labels;
use gpnd_core::metrics::auroc;
use gpnd_core::robust::{Attack, Norm};
use gpnd_core::{Error, Fit, JacobianOf, Method, Preset};
use std::ops::ControlFlow;

const KINDS: [(&str, f32); 3] = [("narrow", 0.5), ("round", 1.0), ("wide", 2.0)];

/// Ellipses of the three kinds in turn, with their names.
pub fn shapes(count: usize, seed: u64) -> Dataset {
    let kinds = || KINDS.iter().cycle().take(count).enumerate();
    let pixels =
        kinds().flat_map(|(index, kind)| ellipse_pixels(1, kind.1, 100_000 * seed + index as u64));
    images(pixels.collect())
        .with_labels(Labels::new(kinds().map(|(_, kind)| kind.0)))
        .unwrap()
}

/// Each method under each preset, and the encoder's Jacobian.
pub fn all_configs() -> Vec<Config> {
    let mut all: Vec<Config> = brief_configs()
        .into_iter()
        .flat_map(|config| {
            Method::ALL.map(|method| Config {
                method,
                ..config.clone()
            })
        })
        .collect();
    all.push(Config {
        jacobian: Some(JacobianOf::Encoder),
        ..all[1].clone()
    });
    all
}

pub fn config(method: Method) -> Config {
    Config {
        method,
        epochs: Some(40),
        latent: Some(8),
        ..Config::default()
    }
}

/// Circles with a bright bar across them.
pub fn barred(count: usize) -> Dataset {
    let pixels = ellipse_pixels(count, 1.0, 9).into_iter().enumerate();
    images(
        pixels
            .map(|(at, value)| if at / SIDE % SIDE == 9 { 0.8 } else { value })
            .collect(),
    )
}

#[test]
fn every_method_reloads_ignores_the_batch_and_splits_its_score_into_terms() {
    let (normal, new) = (shapes(120, 1), shapes(20, 2));
    for config in all_configs() {
        let (detector, folder) = (
            Detector::fit(&normal, &config).unwrap(),
            tempfile::tempdir().unwrap(),
        );
        detector.save(folder.path().join("model")).unwrap();
        let verdicts = detector.score(&new).unwrap();
        assert_eq!(
            Detector::load(folder.path().join("model"))
                .unwrap()
                .score(&new)
                .unwrap(),
            verdicts,
            "{config:?}"
        );
        assert_eq!(
            detector.score(&new.select(&[7]).unwrap()).unwrap(),
            [verdicts[7]],
            "{config:?}"
        );
        assert_eq!(
            detector.classes().len(),
            if config.method.uses_labels() { 3 } else { 0 }
        );

        let explanation = &detector.explain(&new).unwrap()[7];
        assert!(
            (explanation.terms.iter().map(|term| term.1).sum::<f64>() - verdicts[7].score).abs()
                < 1e-9
        );
        let has = |name| explanation.terms.iter().any(|term| term.0 == name);
        let is_classic = matches!(
            (config.method, config.preset),
            (Method::Gpnd, _) | (Method::OpenSet, Preset::Paper)
        );
        assert_eq!(has("jacobian"), is_classic);
        let is_default = config.preset == Preset::Default;
        assert_eq!(has("critic"), is_default);
        assert_eq!(has("edges"), is_default && config.method != Method::Robust);
        if (config.method, config.preset) == (Method::Oaae, Preset::Paper) {
            assert_eq!(Some(verdicts[7].score), explanation.angle);
        }
    }
}

#[test]
fn every_method_finds_a_bar_and_those_with_labels_name_the_kind() {
    let (normal, new, novel) = (shapes(450, 1), shapes(150, 2), barred(50));
    for method in Method::ALL {
        let detector = Detector::fit(&normal, &config(method)).unwrap();
        let verdicts = [
            detector.score(&new).unwrap(),
            detector.score(&novel).unwrap(),
        ]
        .concat();
        let is_novel: Vec<bool> = (0..200).map(|index| index >= 150).collect();
        assert!(
            auroc(
                &verdicts.iter().map(|it| it.score).collect::<Vec<_>>(),
                &is_novel
            )
            .unwrap()
                > 0.98,
            "{method}"
        );
        assert!(
            verdicts
                .iter()
                .all(|it| it.class.is_some() == (method.uses_labels() && !it.is_novel))
        );
        let right = verdicts[..150]
            .iter()
            .zip(KINDS.iter().cycle())
            .filter(|(it, kind)| {
                it.class
                    .is_some_and(|class| detector.classes()[class] == kind.0)
            });
        assert!(!method.uses_labels() || right.count() >= 130, "{method}");
    }
}

#[test]
fn the_published_jacobian_term_is_the_encoders_with_the_other_sign() {
    let [published, corrected] = [None, Some(JacobianOf::Encoder)].map(|jacobian| {
        let config = Config {
            method: Method::Gpnd,
            jacobian,
            ..brief_configs()[1].clone()
        };
        let detector = Detector::fit(&circles(100, 1), &config).unwrap();
        detector.explain(&circles(1, 2)).unwrap()[0].terms[1]
    });
    assert!(corrected.1 != 0.0);
    assert_eq!(published, ("jacobian", -corrected.1));
}

/// With the decoder's Jacobian from central differences of the saved networks.
#[test]
fn the_classic_terms_are_those_of_the_jacobians_decomposition() {
    let detector = Detector::fit(
        &circles(100, 1),
        &Config {
            method: Method::Gpnd,
            jacobian: Some(JacobianOf::Decoder),
            ..brief_configs()[1].clone()
        },
    )
    .unwrap();
    let (explanation, networks) = (
        detector.explain(&circles(1, 2)).unwrap().remove(0),
        detector.networks().unwrap().unwrap(),
    );
    let (decoder, code) = (
        networks.autoencoder.decoder(),
        Tensor::new(explanation.code, &Device::Cpu)
            .unwrap()
            .to_dtype(DType::F64)
            .unwrap(),
    );
    let moved = |step: f64| {
        let codes = (Tensor::eye(16, DType::F64, &Device::Cpu)? * step)?
            .broadcast_add(&code)?
            .reshape((16, 1, 1, 16))?;
        decoder
            .forward_reference(&codes, decoder.parameters(), false)?
            .tanh()?
            .affine(0.5, 0.5)?
            .flatten_all()
    };
    let jacobian = ((moved(1e-8).unwrap() - moved(-1e-8).unwrap()).unwrap() / 2e-8)
        .unwrap()
        .to_vec1::<f64>()
        .unwrap();
    let log_volume: f64 = gpnd_core::density::Svd::of(&jacobian, SIDE * SIDE)
        .unwrap()
        .values
        .iter()
        .map(|value| value.ln())
        .sum();
    assert_eq!(explanation.terms[1].0, "jacobian");
    assert!(
        (explanation.terms[1].1 - log_volume).abs() < 1e-2,
        "{:?}, {log_volume}",
        explanation.terms
    );
}

#[test]
fn a_scores_gradient_matches_finite_differences() {
    let new = shapes(4, 2);
    for config in all_configs() {
        let detector = Detector::fit(&shapes(120, 1), &config).unwrap();
        let batch = detector.preprocess(&new).unwrap();
        if detector
            .summary()
            .recipe
            .as_ref()
            .unwrap()
            .jacobian
            .is_some()
        {
            assert!(matches!(
                detector.differentiate(&batch),
                Err(Error::NotDifferentiable)
            ));
            continue;
        }
        let found = detector.differentiate(&batch).unwrap();
        let values = found.value.to_vec1::<f32>().unwrap();
        for (value, score) in values.into_iter().zip(scores(&detector, &new)) {
            assert!(
                (f64::from(value) - score).abs() < 1e-3 * (score.abs() + 1.0),
                "{config:?}"
            );
        }

        // A random direction sees a twelfth of a gradient of 144 values, so the errors are pooled.
        let (mut rng, mut error, mut size) = (ChaCha8Rng::seed_from_u64(1), 0.0, 0.0);
        for _ in 0..12 {
            let random = (0..batch.elem_count()).map(|_| rng.random_range(-1f32..1.0));
            let direction = Tensor::from_iter(random, batch.device()).unwrap();
            let direction = direction.reshape(batch.shape()).unwrap();
            let moved = |step: f64| {
                let batch = (&batch + (&direction * step).unwrap()).unwrap();
                detector.differentiate(&batch).unwrap().value
            };
            let measured = (moved(2e-4) - moved(-2e-4)).unwrap() / 4e-4;
            let predicted = (&found.gradient * &direction).unwrap().sum((1, 2, 3));
            let [measured, predicted] =
                [measured, predicted].map(|it| it.unwrap().to_vec1::<f32>().unwrap());
            for (measured, predicted) in measured.into_iter().zip(predicted) {
                error += (measured - predicted).powi(2);
                size += measured.powi(2);
            }
        }
        assert!((error / size).sqrt() < 0.1, "{error} of {size}: {config:?}");
    }
}

#[test]
fn an_attack_raises_more_false_alarms_than_noise_and_fewer_with_the_robust_method() {
    let (normal, new) = (circles(400, 1), circles(60, 2));
    let attack = Attack {
        steps: 10,
        ..Attack::on_pixels(Norm::Two, 0.2)
    };
    let [plain, robust] = [Method::Gpndi, Method::Robust].map(|method| {
        let detector = Detector::fit(
            &normal,
            &Config {
                method,
                ..Config::default()
            },
        )
        .unwrap();
        let batch = detector.preprocess(&new).unwrap();
        let attacked = attack
            .run(&batch, &[false; 60], |batch| detector.differentiate(batch))
            .unwrap();
        [
            attack
                .noise(&batch, &mut ChaCha8Rng::seed_from_u64(0))
                .unwrap(),
            attacked,
        ]
        .map(|batch| {
            let scores = detector
                .differentiate(&batch)
                .unwrap()
                .value
                .to_vec1::<f32>()
                .unwrap();
            scores
                .into_iter()
                .filter(|&score| f64::from(score) > detector.threshold())
                .count()
        })
    });
    assert!(
        plain[1] > plain[0] + 10 && robust[1] < plain[1],
        "{plain:?}, {robust:?}"
    );
}

#[test]
fn many_close_classes_in_a_table_are_named() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let centres: Vec<[f32; 6]> = (0..40).map(|_| rng.random()).collect();
    let mut table = || {
        let rows = centres
            .repeat(20)
            .concat()
            .into_iter()
            .map(|value| value + rng.random_range(-0.05..0.05));
        Dataset::from_vec(rows.collect(), [800, 6])
            .unwrap()
            .with_labels(Labels::new((0..800).map(|row| row % 40)))
            .unwrap()
    };
    let detector = Detector::fit(
        &table(),
        &Config {
            method: Method::Oaae,
            ..Config::default()
        },
    )
    .unwrap();
    let verdicts = detector
        .with_threshold(f64::MAX)
        .unwrap()
        .score(&table())
        .unwrap();
    assert!(
        verdicts
            .iter()
            .enumerate()
            .filter(|(row, verdict)| verdict.class == Some(row % 40))
            .count()
            >= 776
    );
}

#[test]
fn a_robust_fit_resumes_in_the_middle_of_its_prior() {
    let (normal, config, folder) = (
        circles(200, 1),
        Config {
            epochs: Some(20),
            ..config(Method::Robust)
        },
        tempfile::tempdir().unwrap(),
    );
    let fit = || Fit::new(&normal, &config).resume(folder.path().join("checkpoint"));
    let stopped = fit().observer(|it| {
        if it.iteration + 2 == it.iterations {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    assert!(matches!(stopped.run(), Err(Error::Stopped { .. })));
    assert_eq!(
        saved_bytes(&fit().run().unwrap()),
        saved_bytes(&Detector::fit(&normal, &config).unwrap())
    );
}

#[test]
fn missing_labels_small_classes_and_foreign_settings_are_named() {
    let message = |samples: &Dataset, config: &Config| {
        Detector::fit(samples, config).unwrap_err().to_string()
    };
    let labelled = |label: fn(usize) -> &'static str| {
        circles(60, 1)
            .with_labels(Labels::new((0..60).map(label)))
            .unwrap()
    };
    for config in [Method::Oaae, Method::OpenSet].map(config) {
        assert!(
            message(&circles(60, 1), &config)
                .contains(&format!("the {} method needs labels", config.method))
        );
        assert!(message(&labelled(|_| "bolt"), &config).contains("only one class"));
        assert!(
            message(
                &labelled(|index| if index < 3 { "nut" } else { "bolt" }),
                &config
            )
            .contains("class nut: it needs at least 10")
        );
        assert!(
            message(&labelled(|index| ["", "nut", "bolt"][index % 3]), &config).contains("blank")
        );
    }
    assert!(
        message(
            &circles(60, 1),
            &Config {
                robust_radius: Some(1.0),
                ..Config::default()
            }
        )
        .contains("robust_radius does not apply to the gpndi")
    );
    assert!(
        message(
            &circles(60, 1),
            &Config {
                robust_rate: Some(f32::NAN),
                ..config(Method::Robust)
            }
        )
        .contains("robust_rate is NaN")
    );
}
