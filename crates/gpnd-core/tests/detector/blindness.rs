//! A threshold must also catch something.

use super::*;
use gpnd_core::calibrate::Signal;
use gpnd_core::data::{Cells, Labels};
use gpnd_core::{Error, Fit, ModelChoice, Note, Recalibration};
use std::f64::consts::TAU;

type Rows = Vec<[f64; 4]>;

fn gaussian(rng: &mut ChaCha8Rng) -> f64 {
    (-2.0 * rng.random::<f64>().ln()).sqrt() * (TAU * rng.random::<f64>()).cos()
}

/// Four gauges of one quantity, each with a little noise of its own and in its own unit.
fn gauges(count: usize, seed: u64) -> Rows {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let row = |_| {
        let level = gaussian(&mut rng);
        [1.0, 10.0, 0.01, 1.0].map(|unit| unit * (20.0 + level + 0.1 * gaussian(&mut rng)))
    };
    (0..count).map(row).collect()
}

fn table(rows: &Rows) -> Dataset {
    let column = |at: usize| Cells::Numbers(rows.iter().map(|row| row[at]).collect());
    Dataset::from_columns([
        ("a", column(0)),
        ("b", column(1)),
        ("c", column(2)),
        ("d", column(3)),
    ])
    .unwrap()
}

/// Up and down in turn.
fn shifted(mut rows: Rows, column: usize, size: f64) -> Rows {
    for (row, sign) in rows.iter_mut().zip([1.0, -1.0].iter().cycle()) {
        row[column] += sign * size;
    }
    rows
}

fn fit(rows: &Rows) -> Detector {
    Detector::fit(&table(rows), &Config::default()).unwrap()
}

fn outliers_named(detector: &Detector) -> usize {
    let count = |note: &Note| match note {
        Note::Outliers { count, .. } => *count,
        _ => 0,
    };
    detector.notes().iter().map(count).sum()
}

#[test]
fn unmarked_faults_are_named_and_neither_learned_nor_calibrated_on_unless_kept() {
    let faults = |count, seed| {
        (0..4).flat_map(move |column| {
            shifted(
                gauges(count, seed + column as u64),
                column,
                [3.0, 30.0, 0.03, 3.0][column],
            )
        })
    };
    let polluted = |seed| {
        gauges(600, seed)
            .into_iter()
            .chain(faults(12, seed + 1))
            .collect::<Rows>()
    };
    let (new, new_faults) = (table(&gauges(2000, 3)), table(&faults(50, 4).collect()));
    let detector = fit(&polluted(10));
    // The 48 faults, and at most one in a hundred of the normal rows.
    assert!(
        (44..=54).contains(&outliers_named(&detector)),
        "{:?}",
        detector.notes()
    );
    assert!(detector.suspects()[..40].iter().all(|&(row, _)| row >= 600));
    assert!(
        flagged(&detector, &new_faults) > 0.98 && (0.02..0.08).contains(&flagged(&detector, &new))
    );
    assert!(
        flagged(
            &detector.recalibrate(&table(&polluted(20))).unwrap(),
            &new_faults
        ) > 0.98
    );

    let keeping = Config {
        keep_outliers: true,
        ..Config::default()
    };
    let kept = Detector::fit(&table(&polluted(10)), &keeping).unwrap();
    assert!(outliers_named(&kept) == 0 && flagged(&kept, &new_faults) < 0.9);
}

#[test]
fn faults_that_vouch_for_each_other_are_found_too() {
    let spoiled = |count, seed| {
        let units = [1.0, 10.0, 0.01, 1.0].into_iter().enumerate();
        Rows::from_iter(units.flat_map(|(column, unit)| {
            shifted(gauges(count, seed + column as u64), column, 1.5 * unit)
        }))
    };
    for seed in [10, 20, 30] {
        let detector = fit(&[gauges(1880, seed), spoiled(30, seed + 1)].concat());
        assert!(
            flagged(&detector, &table(&spoiled(100, 4))) > 0.98,
            "{:?}",
            detector.notes()
        );
        assert!(flagged(&detector, &table(&gauges(2000, 3))) < 0.08);
    }
}

#[test]
fn a_heavy_tail_stays() {
    let left_out = (0..10).map(|seed| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        outliers_named(&fit(&(0..500)
            .map(|_| [(); 4].map(|()| gaussian(&mut rng).exp()))
            .collect()))
    });
    // Half a point of the 5,000 rows.
    assert!(left_out.sum::<usize>() <= 25);
}

/// A row a second, of steady readings but for `d`, which is a random walk.
fn log(count: usize, seed: u64, change: impl Fn(usize, &mut [f64; 4])) -> Dataset {
    let (mut rng, mut state) = (ChaCha8Rng::seed_from_u64(seed), [0.0; 4]);
    let mut rows = Vec::new();
    for second in 0..count {
        for (value, memory) in state.iter_mut().zip([0.7, 0.7, 0.7, 1.0]) {
            *value = memory * *value + 0.1 * gaussian(&mut rng);
        }
        let mut row = state.map(|value| 60.0 + value);
        change(second, &mut row);
        rows.push(row);
    }
    let column = |at: usize| Cells::Numbers(rows.iter().map(|row| row[at]).collect());
    let times = Cells::Numbers((0..count).map(|second| second as f64).collect());
    Dataset::from_columns([
        ("time", times),
        ("a", column(0)),
        ("b", column(1)),
        ("c", column(2)),
        ("d", column(3)),
    ])
    .unwrap()
}

#[test]
fn a_start_up_a_stop_or_a_shutdown_does_not_switch_detection_off() {
    type Fall = fn(usize) -> usize;
    let falls: [(Fall, &str); 4] = [
        (|second| second.saturating_sub(1150), " to 1199"),
        (|second| second.saturating_sub(1000), " to 1199"),
        (|second| 60usize.saturating_sub(second), ": 0 to "),
        (
            |second| 15 * usize::from((500..560).contains(&second)),
            " to 559",
        ),
    ];
    for (fall, named) in falls {
        let rows = log(1200, 1, |second, row| row[0] -= 0.2 * fall(second) as f64);
        let detector = Detector::fit(&rows, &Config::default()).unwrap();
        assert!(
            detector
                .notes()
                .iter()
                .any(|note| note.to_string().contains(named)),
            "{:?}",
            detector.notes()
        );
        for column in 0..2 {
            assert!(
                flagged(&detector, &log(300, 2, |_, row| row[column] += 1.5)) > 0.95,
                "{named}"
            );
        }
        assert!(
            flagged(&detector, &log(1000, 3, |_, _| {})) < 0.2,
            "{named}"
        );
    }
    // What is left of the first is a log that never shut down.
    let [cut, whole] = [1200, 1151].map(|count| {
        let rows = log(count, 1, |second, row| {
            row[0] -= 0.2 * falls[0].0(second) as f64
        });
        flagged(
            &Detector::fit(&rows, &Config::default()).unwrap(),
            &log(1000, 3, |_, _| {}),
        )
    });
    assert_eq!(cut, whole);
}

#[test]
fn a_name_that_comes_late_in_a_log_is_learned() {
    let run = |count: usize, seed, shift: f64, name: &dyn Fn(usize) -> &'static str| {
        let (mut rng, mut state) = (ChaCha8Rng::seed_from_u64(seed), 0.0);
        let mut readings = |shift: f64| {
            let mut next = |_| {
                state = 0.7 * state + gaussian(&mut rng);
                state + shift
            };
            Cells::Numbers((0..count).map(&mut next).collect())
        };
        let times = Cells::Numbers((0..count).map(|second| second as f64).collect());
        let names = Cells::Text((0..count).map(|second| name(second).into()).collect());
        Dataset::from_columns([
            ("time", times),
            ("a", readings(shift)),
            ("b", readings(0.0)),
            ("crew", names),
        ])
        .unwrap()
    };
    for first in [850, 750] {
        let crew = |second: usize| {
            if second < first {
                ["day", "night"][second / 50 % 2]
            } else {
                "relief"
            }
        };
        let detector = Detector::fit(&run(900, 1, 0.0, &crew), &Config::default()).unwrap();
        assert!(
            flagged(&detector, &run(300, 2, 12.0, &|_| "day")) > 0.95,
            "{first}"
        );
        assert!(
            flagged(&detector, &run(600, 3, 0.0, &|_| "relief")) < 0.3,
            "{first}"
        );
        assert_eq!(flagged(&detector, &run(50, 4, 0.0, &|_| "visitor")), 1.0);
    }
}

#[test]
fn a_level_far_outside_everything_seen_is_novel_in_any_column_of_any_model() {
    for (seed, model) in (0..8).zip(
        [ModelChoice::Neighbours, ModelChoice::Autoencoder]
            .into_iter()
            .cycle(),
    ) {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        // By the seed, `b` is a count, a flag, a constant or heavy-tailed. In a log, `d` wanders.
        let of_kind = move |_, row: &mut [f64; 4]| {
            let noise = 10.0 * (row[1] - 60.0);
            row[1] = [
                (10.0 + 3.0 * noise).round(),
                f64::from(noise > 0.0),
                7.0,
                noise.exp(),
            ][seed as usize / 2];
        };
        for (model, time) in [
            (ModelChoice::Series, None),
            (model, Some("none".to_owned())),
        ] {
            let epochs = (model == ModelChoice::Autoencoder).then_some(3);
            let config = Config {
                model,
                epochs,
                time,
                ..Config::default()
            };
            let detector = Detector::fit(&log(400, seed, of_kind), &config).unwrap();
            let detector = Detector::from_bytes(&detector.to_bytes().unwrap()).unwrap();
            for column in 0..4 {
                let level =
                    [-1.0, 1.0][rng.random_range(0..2)] * 10f64.powf(rng.random_range(4.0..12.0));
                let stuck = log(150, seed + 50, |second, row| {
                    of_kind(second, row);
                    row[column] += level;
                });
                assert_eq!(
                    flagged(&detector, &stuck),
                    1.0,
                    "{config:?}, column {column} at {level}"
                );
                assert!(
                    first_alert(&detector, &stuck).is_some() || detector.model_name() == "series"
                );
            }
            let empty = log(20, seed, |_, row| *row = [f64::NAN; 4]);
            assert_eq!(flagged(&detector, &empty), 1.0, "{config:?}");
        }
    }
}

fn first_alert(detector: &Detector, samples: &Dataset) -> Option<Signal> {
    let mut monitor = detector.monitor().unwrap();
    let mut verdicts = detector.stream(samples).unwrap();
    verdicts.find_map(|verdict| Some(monitor.observe(verdict.unwrap())?.signal))
}

#[test]
fn a_sensor_that_dies_for_good_is_drift() {
    let with_gaps = |seed, is_dead: bool| {
        let (mut rows, mut rng) = (gauges(1500, seed), ChaCha8Rng::seed_from_u64(seed));
        for row in &mut rows {
            *row = row.map(|value| {
                if rng.random_bool(0.05) {
                    f64::NAN
                } else {
                    value
                }
            });
            row[2] = if is_dead { f64::NAN } else { row[2] };
        }
        rows
    };
    let detector = fit(&with_gaps(1, false));
    assert_eq!(first_alert(&detector, &table(&with_gaps(2, false))), None);
    assert_eq!(
        first_alert(&detector, &table(&with_gaps(2, true))),
        Some(Signal::Missing)
    );
}

#[test]
fn a_fault_at_its_detection_limit_is_caught_about_nine_times_in_ten() {
    let detector = fit(&gauges(1500, 1));
    let limits = &detector.detection_limits().unwrap().limits;
    assert_eq!(limits.len(), 4);
    for (column, limit) in limits.iter().enumerate() {
        let caught = |share: f64| {
            flagged(
                &detector,
                &table(&shifted(
                    gauges(1000, 2),
                    column,
                    share * limit.size.unwrap(),
                )),
            )
        };
        assert!(
            (0.8..0.99).contains(&caught(1.0)) && caught(0.5) < 0.6,
            "{limit}: {}",
            caught(1.0)
        );
    }
    assert_eq!(
        detector
            .with_false_alarm_rate(0.01)
            .unwrap()
            .detection_limits(),
        None
    );

    let detector = Detector::fit(&log(1500, 1, |_, _| {}), &Config::default()).unwrap();
    let size = detector.detection_limits().unwrap().limits[0].size.unwrap();
    let caught = |shift: f64| flagged(&detector, &log(1000, 2, |_, row| row[0] += shift));
    assert!(
        (0.75..0.995).contains(&caught(size)) && caught(size / 3.0) < 0.6,
        "{size}: {}",
        caught(size)
    );
}

#[test]
fn a_spot_at_its_detection_limit_is_caught_in_most_pictures() {
    let detector = Detector::fit(&circles(400, 1), &Config::default()).unwrap();
    let side = detector.detection_limits().unwrap().limits[0]
        .size
        .unwrap()
        .ceil() as usize;
    let mut pixels = ellipse_pixels(200, 1.0, 2);
    for (number, picture) in pixels.chunks_mut(SIDE * SIDE).enumerate() {
        let corner =
            (2 + number % 5).min(SIDE - side) * SIDE + (2 + number / 5 % 5).min(SIDE - side);
        let change = if picture[corner + side / 2 * (SIDE + 1)] > 0.5 {
            -0.3
        } else {
            0.3
        };
        for at in (0..side * side).map(|at| corner + at / side * SIDE + at % side) {
            picture[at] = (picture[at] + change).clamp(0.0, 1.0);
        }
    }
    assert!(
        side < SIDE / 2 && flagged(&detector, &images(pixels)) > 0.8,
        "{side}"
    );
}

#[test]
fn a_calibration_that_would_catch_nothing_is_refused_unless_forced() {
    let detector = fit(&gauges(500, 1));
    assert!(detector.calibrate(&table(&gauges(1000, 2)), 0.002).is_ok());
    let in_grams = table(
        &gauges(300, 2)
            .into_iter()
            .map(|[a, b, c, d]| [a, b, 1000.0 * c, d])
            .collect(),
    );
    assert!(matches!(
        detector.recalibrate(&in_grams),
        Err(Error::WouldGoBlind { .. })
    ));
    let training = table(&gauges(500, 1));
    let given = Fit::new(&training, &Config::default())
        .calibration(&in_grams)
        .run();
    assert!(matches!(given, Err(Error::UnlikeTraining { .. })));
    let forced = detector.calibrate_with(
        &in_grams,
        Recalibration {
            force: true,
            ..Recalibration::default()
        },
    );
    assert!(forced.unwrap().threshold() > 10.0 * detector.threshold());
}

#[test]
fn each_threshold_of_the_trade_off_misses_what_it_says() {
    let detector = fit(&gauges(500, 1));
    let defects = table(&shifted(gauges(100, 2), 0, 0.4));
    let found = detector.trade_off(&defects).unwrap();
    assert_eq!(
        (found.defects, found.caught),
        (100, count_novel(&detector, &defects))
    );
    assert!(found.points.len() >= 5 && found.points[0].missed == 0);
    for point in found.points {
        let other = detector.with_threshold(point.threshold).unwrap();
        assert_eq!(100 - count_novel(&other, &defects), point.missed);
        let rate = flagged(&other, &table(&gauges(2000, 3)));
        // The folds' models saw fewer rows than the last, so the stated rate errs on the high side.
        let stated = point.false_alarm_rate;
        assert!(
            (0.8 * stated - 0.03..stated + 0.04).contains(&rate),
            "{rate} for {point:?}"
        );
    }
    let test_set = defects
        .with_labels(Labels::new(["good", "bent"].repeat(50)))
        .unwrap();
    assert_eq!(detector.trade_off(&test_set).unwrap().defects, 50);
}
