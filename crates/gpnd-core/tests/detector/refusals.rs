use super::*;
use gpnd_core::Fit;

#[test]
fn unusable_training_data_is_refused_by_cause() {
    let fit = |data| Detector::fit(&data, &brief_configs()[0]);
    assert_refused(fit(circles(0, 1)), "empty");
    assert_refused(fit(circles(2, 1)), "at least 3");
    assert_refused(fit(images(vec![0.5; 60 * SIDE * SIDE])), "identical");
    assert_refused(
        fit(Dataset::from_vec((0..60u8).collect(), [60, 1]).unwrap()),
        "only one value",
    );
    assert_refused(
        Fit::new(&circles(2, 1), &Config::default())
            .calibration(&circles(19, 2))
            .run(),
        "at least 3",
    );
    assert_refused(
        Fit::new(&circles(60, 1), &Config::default())
            .calibration(&ring(19, 1.0, 2))
            .run(),
        "wrong shape",
    );
    for (value, cause) in [(f32::NAN, "NaN"), (f32::INFINITY, "infinite")] {
        let mut pixels = ellipse_pixels(40, 1.0, 1);
        (0..4).for_each(|image| pixels[image * SIDE * SIDE] = value);
        assert_refused(fit(images(pixels)), cause);
    }
}

#[test]
fn bad_settings_are_refused_by_name() {
    let default = Config::default;
    for (config, cause) in [
        (
            Config {
                false_alarm_rate: 0.001,
                ..default()
            },
            "at least 999",
        ),
        (
            Config {
                false_alarm_rate: 1e-300,
                ..default()
            },
            "too few",
        ),
        (
            Config {
                false_alarm_rate: f64::NAN,
                ..default()
            },
            "rate",
        ),
        (
            Config {
                false_alarm_rate: 1.0,
                ..default()
            },
            "rate",
        ),
        (
            Config {
                calibration_share: f64::NAN,
                ..default()
            },
            "calibration_share",
        ),
        (
            Config {
                size: Some(0),
                ..default()
            },
            "size",
        ),
        (
            Config {
                size: Some(usize::MAX),
                ..default()
            },
            "size",
        ),
        (
            Config {
                size: Some(4096),
                ..default()
            },
            "lower size",
        ),
        (
            Config {
                width: Some(0),
                ..default()
            },
            "width",
        ),
        (
            Config {
                width: Some(usize::MAX),
                ..default()
            },
            "width",
        ),
        (
            Config {
                latent: Some(0),
                ..default()
            },
            "latent",
        ),
        (
            Config {
                latent: Some(SIDE * SIDE),
                ..default()
            },
            "latent",
        ),
        (
            Config {
                epochs: Some(0),
                ..default()
            },
            "epochs",
        ),
        (
            Config {
                epochs: Some(usize::MAX),
                ..default()
            },
            "epochs",
        ),
        (
            Config {
                batch_size: Some(0),
                ..default()
            },
            "batch_size",
        ),
        (
            Config {
                learning_rate: Some(f32::NAN),
                ..default()
            },
            "learning_rate",
        ),
        (
            Config {
                isometry_weight: Some(-1.0),
                ..default()
            },
            "isometry",
        ),
        (
            Config {
                input_noise: Some(f32::INFINITY),
                ..default()
            },
            "input_noise",
        ),
    ] {
        assert_refused(Detector::fit(&circles(60, 1), &config), cause);
    }
}

#[test]
fn a_setting_that_would_have_no_effect_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (rows, photos) = (ring(60, 1.0, 1), backbones::fabric(4, false, false, 1));
    let (usual, with_backbone) = (Config::default, backbones::config(folder.path()));
    for (normal, config, name) in [
        (
            &rows,
            Config {
                size: Some(8),
                ..usual()
            },
            "size",
        ),
        (
            &rows,
            Config {
                critic: Some(true),
                ..usual()
            },
            "critic",
        ),
        (
            &rows,
            Config {
                residual_dimension: Some(1),
                ..usual()
            },
            "residual_dimension",
        ),
        (
            &rows,
            Config {
                calibration_share: 0.3,
                cross_fit: Some(true),
                ..usual()
            },
            "calibration_share",
        ),
        (
            &photos,
            Config {
                input_noise: Some(0.1),
                ..with_backbone
            },
            "input_noise",
        ),
        (
            &photos,
            Config {
                epochs: Some(1),
                ..usual()
            },
            "epochs",
        ),
    ] {
        assert_refused(
            Detector::fit(normal, &config),
            &format!("{name} does not apply"),
        );
    }
}

#[test]
fn a_wild_learning_rate_is_reported_even_if_the_run_is_one_step() {
    for config in brief_configs() {
        for (data, epochs) in [
            (circles(60, 1), 1),
            (circles(60, 1), 20),
            (ring(60, 1.0, 1), 20),
        ] {
            let config = Config {
                learning_rate: Some(1e4),
                epochs: Some(epochs),
                ..config.clone()
            };
            assert_refused(
                Detector::fit(&data, &suited_to(&data, &config)),
                "lower the learning rate",
            );
        }
    }
}

#[test]
fn data_of_another_shape_or_scale_is_not_scored() {
    let detector = Detector::fit(&circles(60, 1), &brief_configs()[0]).unwrap();
    assert_refused(detector.score(&ring(5, 1.0, 1)), "wrong shape");
    assert_refused(
        detector.score(&Dataset::from_vec(vec![0u8; 130], [1, 10, 13]).unwrap()),
        "wrong shape",
    );
    assert_refused(
        detector.score(&images(
            ellipse_pixels(1, 1.0, 1)
                .iter()
                .map(|value| value * 255.0)
                .collect(),
        )),
        "pixel range",
    );
}

#[test]
fn flattened_pixels_on_the_other_scale_are_not_scored() {
    let flat = |white: f32| {
        let pixels = ellipse_pixels(60, 1.0, 1)
            .into_iter()
            .map(|value| value * white);
        Dataset::from_vec(pixels.collect(), [60, SIDE * SIDE]).unwrap()
    };
    for (fitted, other) in [(1.0, 255.0), (255.0, 1.0)] {
        let detector = Detector::fit(&flat(fitted), &brief_configs()[0]).unwrap();
        assert_eq!(scores(&detector, &flat(fitted)).len(), 60);
        assert_refused(detector.score(&flat(other)), "pixel range");
    }
}
