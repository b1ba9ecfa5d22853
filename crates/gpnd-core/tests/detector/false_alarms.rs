use super::*;
use gpnd_core::Fit;

/// With 19 calibration samples, one fit's rate is Beta(1, 19): mean 0.05, deviation 0.048. The mean
/// of 400 fits has deviation 0.0025, and these bounds are three of those.
#[test]
fn many_small_fits_average_the_requested_rate() {
    for config in brief_configs() {
        let rates = (0..400).map(|seed| {
            let detector = Detector::fit(
                &circles(57, seed),
                &Config {
                    seed,
                    cross_fit: Some(false),
                    width: Some(2),
                    ..config.clone()
                },
            )
            .unwrap();
            flagged(&detector, &circles(200, 1000 + seed))
        });
        let mean = rates.sum::<f64>() / 400.0;
        assert!(
            (0.0425..0.0575).contains(&mean),
            "{:?}: {mean}",
            config.preset
        );
    }
}

#[test]
fn calibration_samples_change_nothing_but_the_calibration() {
    for config in brief_configs() {
        let [usual, strange] =
            [circles(30, 2), images(ellipse_pixels(45, 3.0, 3))].map(|calibration| {
                Fit::new(&circles(60, 1), &config)
                    .calibration(&calibration)
                    .run()
                    .unwrap()
            });
        assert_eq!(
            scores(&usual, &circles(20, 4)),
            scores(&strange, &circles(20, 4))
        );
        assert!(strange.threshold() != usual.threshold() && strange.calibration().len() == 45);
    }
}

#[test]
fn the_rate_the_threshold_and_the_calibration_can_change_after_fitting() {
    let detector = Detector::fit(&circles(60, 1), &brief_configs()[0]).unwrap();
    let message = detector
        .with_false_alarm_rate(0.01)
        .unwrap_err()
        .to_string();
    assert!(message.contains("99"), "{message}");

    let (detector, new) = (
        detector.calibrate(&circles(3000, 2), 0.01).unwrap(),
        circles(3000, 3),
    );
    assert!((0.003..0.02).contains(&flagged(&detector, &new)));
    let lenient = detector.with_false_alarm_rate(0.3).unwrap();
    assert!((0.26..0.34).contains(&flagged(&lenient, &new)));
    assert!(
        lenient
            .score(&new)
            .unwrap()
            .iter()
            .all(|verdict| verdict.is_novel == (verdict.p_value <= 0.3))
    );

    let eleventh = detector.most_novel(&new, 11).unwrap()[10].1.score;
    let direct = detector.with_threshold(eleventh).unwrap();
    assert_eq!(
        (flagged(&direct, &new), direct.false_alarm_rate()),
        (10.0 / 3000.0, None)
    );
    assert!(detector.with_threshold(f64::NAN).is_err());
    assert!(detector.calibrate(&circles(18, 2), 0.05).is_err());
}
