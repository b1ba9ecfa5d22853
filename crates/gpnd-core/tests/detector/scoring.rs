use super::*;
use gpnd_core::candle::{Device, Tensor};
use gpnd_core::metrics::auroc;
use gpnd_core::{dataset_from_tensor, rayon};

fn separation(detector: &Detector, normal: &Dataset, novel: &Dataset) -> f64 {
    let is_novel: Vec<bool> = (0..normal.len() + novel.len())
        .map(|index| index >= normal.len())
        .collect();
    auroc(
        &[scores(detector, normal), scores(detector, novel)].concat(),
        &is_novel,
    )
    .unwrap()
}

#[test]
fn both_presets_find_another_shape() {
    let paper = Config {
        size: Some(SIDE),
        width: Some(8),
        latent: Some(2),
        epochs: Some(100),
        ..Config::paper()
    };
    for config in [Config::default(), paper] {
        let detector = Detector::fit(&circles(600, 1), &config).unwrap();
        let auroc = separation(
            &detector,
            &circles(200, 2),
            &images(ellipse_pixels(200, 1.8, 3)),
        );
        assert!(auroc > 0.95, "{:?}: {auroc}", config.preset);
    }
}

#[test]
fn sixty_images_are_enough_to_find_a_speck_and_to_show_where_it_is() {
    let detector = Detector::fit(&circles(60, 1), &Config::default()).unwrap();
    let mut pixels = ellipse_pixels(50, 1.0, 3);
    pixels
        .chunks_mut(SIDE * SIDE)
        .for_each(|image| image[SIDE + 9..SIDE + 11].fill(1.0));
    let specked = images(pixels);
    assert!(separation(&detector, &circles(200, 2), &specked) > 0.95);

    for (explanation, score) in detector
        .explain(&specked)
        .unwrap()
        .iter()
        .zip(scores(&detector, &specked))
    {
        assert!(explanation.heat[SIDE + 10] > 1.0 && explanation.heat[10 * SIDE + 1] < 1.0);
        assert_eq!(
            explanation.terms.iter().map(|term| term.1).sum::<f64>(),
            score
        );
    }
}

#[test]
fn vectors_inside_and_outside_a_ring_are_novel() {
    let detector = Detector::fit(&ring(800, 1.0, 1), &Config::default()).unwrap();
    for radius in [0.5, 1.4] {
        assert!(
            separation(&detector, &ring(200, 1.0, 2), &ring(200, radius, 3)) > 0.98,
            "radius {radius}"
        );
    }
    let other_constant =
        Dataset::from_slice(&[1000.0, 0.0, 7.0, 1000.0, 0.0, 8.0], [2, 3]).unwrap();
    let verdicts = detector.score(&other_constant).unwrap();
    assert!(!verdicts[0].is_novel && verdicts[1].is_novel);
}

#[test]
fn a_model_of_many_rows_is_bounded_and_keeps_its_rate() {
    let normal = ring(130_000, 1.0, 1).with_groups(gpnd_core::data::Labels::new(0..130_000));
    let detector = Detector::fit(&normal.unwrap(), &Config::default()).unwrap();
    let used = detector.summary().samples;
    assert_eq!(used.training + used.held_out + used.calibration, 100_000);
    assert_eq!(detector.neighbour_model().unwrap().rows(), 5000);
    assert!(detector.to_bytes().unwrap().len() < 700_000);
    assert!((0.035..0.065).contains(&flagged(&detector, &ring(4000, 1.0, 2))));
}

#[test]
fn a_network_setting_gives_vectors_networks() {
    let config = Config {
        epochs: Some(1),
        ..Config::default()
    };
    let detector = Detector::fit(&ring(60, 1.0, 1), &config).unwrap();
    assert!(detector.neighbour_model().is_none() && detector.networks().unwrap().is_some());
}

#[test]
fn far_samples_keep_finite_scores_in_their_order() {
    for config in brief_configs() {
        let normal = ring(60, 1.0, 1);
        let detector = Detector::fit(&normal, &suited_to(&normal, &config)).unwrap();
        let far: Vec<f64> = [1e4, 1e5, 1e6, 1e7, 1e300]
            .iter()
            .flat_map(|&x| [x, 0.0, 7.0])
            .collect();
        let scores = scores(&detector, &Dataset::from_vec(far, [5, 3]).unwrap());
        assert!(
            scores.is_sorted_by(|a, b| a < b) && scores[4].is_finite(),
            "{scores:?}"
        );
    }
}

#[test]
fn a_score_depends_on_no_batch_order_call_or_thread_count() {
    let samples = circles(150, 2);
    let reversed = samples.select(&Vec::from_iter((0..150).rev())).unwrap();
    for config in brief_configs() {
        let detector = Detector::fit(&circles(60, 1), &config).unwrap();
        let together = scores(&detector, &samples);
        let alone: Vec<f64> = (0..150)
            .flat_map(|index| scores(&detector, &samples.select(&[index]).unwrap()))
            .collect();
        assert_eq!(alone, together);
        assert!(scores(&detector, &reversed).iter().rev().eq(&together));
        std::thread::scope(|scope| {
            for threads in [1, 3, 4] {
                let pool = rayon::ThreadPoolBuilder::new()
                    .num_threads(threads)
                    .build()
                    .unwrap();
                let (detector, samples, together) = (&detector, &samples, &together);
                scope.spawn(move || {
                    assert_eq!(&pool.install(|| scores(detector, samples)), together)
                });
            }
        });
    }
}

#[test]
fn the_same_seed_gives_the_same_file_and_another_seed_does_not() {
    for config in brief_configs() {
        let [first, again, other] = [3, 3, 4].map(|seed| {
            saved_bytes(
                &Detector::fit(
                    &circles(200, 1),
                    &Config {
                        seed,
                        ..config.clone()
                    },
                )
                .unwrap(),
            )
        });
        assert!(first == again && first != other);
    }
}

#[test]
fn a_stream_goes_on_past_a_bad_sample_and_its_neighbours_are_unharmed() {
    let detector = Detector::fit(&circles(60, 1), &brief_configs()[0]).unwrap();
    let expected = scores(&detector, &circles(5000, 2));
    let mut pixels = ellipse_pixels(5000, 1.0, 2);
    pixels[4321 * SIDE * SIDE] = f32::NAN;
    let results: Vec<_> = detector.stream(&images(pixels)).unwrap().collect();
    assert_eq!(results.len(), 5000);
    for (index, result) in results.into_iter().enumerate() {
        match result {
            Ok(verdict) => assert!(index != 4321 && verdict.score == expected[index]),
            Err(error) => assert!(
                index == 4321 && error.concerns_one_sample() && error.to_string().contains("4321")
            ),
        }
    }
}

#[test]
fn a_tensor_scores_as_the_same_array() {
    let pixels = ellipse_pixels(180, 1.0, 1);
    let array = Dataset::from_slice(&pixels, [60, SIDE, SIDE, 3]).unwrap();
    let detector = Detector::fit(&array, &brief_configs()[0]).unwrap();
    let tensor = Tensor::from_vec(pixels, (60, SIDE, SIDE, 3), &Device::Cpu).unwrap();
    assert_eq!(
        scores(&detector, &dataset_from_tensor(&tensor).unwrap()),
        scores(&detector, &array)
    );
}

#[test]
fn a_wild_training_value_is_a_suspect_and_does_not_blind_its_column() {
    let row = |i: usize| {
        [
            (i as f64).sin(),
            if i == 7 || i == 300 {
                999_999.0
            } else {
                20.0 + (0.37 * i as f64).cos()
            },
        ]
    };
    let table = Dataset::from_vec((0..400).flat_map(row).collect(), [400, 2]).unwrap();
    let detector = Detector::fit(
        &table,
        &Config {
            epochs: Some(30),
            ..Config::default()
        },
    )
    .unwrap();
    let mut suspects: Vec<usize> = detector
        .most_novel(&table, 2)
        .unwrap()
        .iter()
        .map(|suspect| suspect.0)
        .collect();
    suspects.sort_unstable();
    assert_eq!(suspects, [7, 300]);
    let verdicts = detector
        .score(&Dataset::from_slice(&[0.3, 20.3, 0.3, 25.0], [2, 2]).unwrap())
        .unwrap();
    assert!(!verdicts[0].is_novel && verdicts[1].is_novel);
}

#[test]
fn sixteen_bit_images_that_differ_only_in_their_low_bits_are_told_apart() {
    let faint = |count: usize, stretch, seed| {
        let pixels = ellipse_pixels(count, stretch, seed)
            .into_iter()
            .map(|value| 30_000 + (value * 100.0) as u16);
        Dataset::from_vec(pixels.collect(), [count, SIDE, SIDE]).unwrap()
    };
    let detector = Detector::fit(&faint(200, 1.0, 1), &Config::default()).unwrap();
    assert!(separation(&detector, &faint(100, 1.0, 2), &faint(100, 1.8, 3)) > 0.95);
}
