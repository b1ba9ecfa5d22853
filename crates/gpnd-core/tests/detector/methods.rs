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

fn config(method: Method) -> Config {
    Config {
        method,
        epochs: Some(40),
        latent: Some(8),
        ..Config::default()
    }
}

/// Circles with a bright bar across them.
fn barred(count: usize) -> Dataset {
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
fn labelled_outliers_can_set_the_threshold() {
    let detector = Fit::new(&circles(300, 1), &config(Method::Robust))
        .outliers(&barred(30))
        .run()
        .unwrap();
    let flagged = |samples: &Dataset| count_novel(&detector, samples);
    assert_eq!(
        (detector.false_alarm_rate(), flagged(&barred(60))),
        (None, 60)
    );
    assert!(flagged(&circles(100, 2)) <= 15);
}

#[test]
fn labelled_outliers_tune_the_papers_score_and_all_that_depends_on_it() {
    // These differ so little that the untuned score makes mistakes.
    let wider = |count, seed| images(ellipse_pixels(count, 1.15, seed));
    let (normal, new, outliers) = (circles(600, 1), circles(20, 2), wider(100, 3));
    for config in brief_configs() {
        let plain = Detector::fit(&normal, &config).unwrap();
        let tuned = Fit::new(&normal, &config)
            .outliers(&outliers)
            .run()
            .unwrap();
        let found = scores(&tuned, &new);
        let is_changed = found != scores(&plain, &new);
        assert_eq!(is_changed, config.preset == Preset::Paper);
        let [before, after] = [&plain, &tuned].map(|detector| detector.explain(&new).unwrap());
        assert_eq!(before[0].reconstruction, after[0].reconstruction);

        let folder = tempfile::tempdir().unwrap();
        tuned.save(folder.path().join("model")).unwrap();
        let reloaded = Detector::load(folder.path().join("model")).unwrap();
        assert_eq!(scores(&reloaded, &new), found);
        let values = tuned
            .differentiate(&tuned.preprocess(&new).unwrap())
            .unwrap()
            .value;
        for (value, score) in values.to_vec1::<f32>().unwrap().into_iter().zip(found) {
            assert!((f64::from(value) - score).abs() < 1e-3 * (score.abs() + 1.0));
        }
        // P-values are uniform only if the calibration scores are the tuned ones.
        let verdicts = tuned.score(&circles(400, 4)).unwrap();
        let below_half = verdicts
            .iter()
            .filter(|verdict| verdict.p_value < 0.5)
            .count();
        assert!((130..=270).contains(&below_half), "{below_half}");
    }
}

#[test]
fn synthetic_samples_go_from_the_manifold_along_residuals_to_novelty() {
    let detector = Detector::fit(&circles(300, 1), &config(Method::Gpndi)).unwrap();
    let sources = circles(50, 2);
    let make = |distances, seed| detector.synthesise(&sources, distances, seed).unwrap();
    let pixels = |samples: &Tensor| samples.flatten_from(1).unwrap().to_vec2::<f32>().unwrap();
    for (distances, novel) in [(0.0..=1.0, 0..=5), (8.0..=16.0, 50..=50)] {
        let made = make(distances.clone(), 0);
        let samples = gpnd_core::dataset_from_tensor(&made.samples).unwrap();
        assert_eq!(detector.score(&samples).unwrap(), made.verdicts);
        assert!(novel.contains(&count_novel(&detector, &samples)));
        let values = pixels(&made.samples);
        assert!(
            values
                .concat()
                .iter()
                .all(|value| (0.0..=1.0).contains(value))
        );
        assert_eq!(values, pixels(&make(distances.clone(), 0).samples));
        assert_ne!(values, pixels(&make(distances, 1).samples));
    }
    // At 0 a sample is its source's projection, and at 1 the source or its mirror image.
    let [on, off] = [0.0, 1.0].map(|distance| pixels(&make(distance..=distance, 0).samples));
    let mut mirrored = 0;
    for (index, source) in detector.explain(&sources).unwrap().into_iter().enumerate() {
        assert_eq!(on[index], source.reconstruction);
        let pairs = source.sample.iter().zip(&source.reconstruction);
        let mirror = pairs.map(|(real, projected)| (2.0 * projected - real).clamp(0.0, 1.0));
        let is =
            |expected: &[f32]| gpnd_core::kernels::squared_distance(&off[index], expected) < 1e-9;
        let is_mirrored = is(&mirror.collect::<Vec<_>>());
        assert!(is_mirrored || is(&source.sample));
        mirrored += usize::from(is_mirrored);
    }
    assert!((10..=40).contains(&mirrored));

    for (nearest, farthest) in [
        (-1.0, 1.0),
        (2.0, 1.0),
        (0.0, f32::NAN),
        (0.0, f32::INFINITY),
    ] {
        assert_refused(
            detector.synthesise(&sources, nearest..=farthest, 0),
            "a distance",
        );
    }
    let rows = ring(100, 1.0, 1);
    let neighbours = Detector::fit(&rows, &Config::default()).unwrap();
    assert_refused(
        neighbours.synthesise(&rows, 0.0..=1.0, 0),
        "only the autoencoder",
    );
    let networks = Detector::fit(&rows, &suited_to(&rows, &brief_configs()[1])).unwrap();
    let far = networks.synthesise(&rows, 100.0..=200.0, 0).unwrap();
    assert_eq!(
        far.samples.dims(),
        [100, 1, 1, networks.input_shape().len()]
    );
    assert!(far.verdicts.iter().all(|verdict| verdict.is_novel));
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
