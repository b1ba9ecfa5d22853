//! A row is judged in its context: its product, its given columns, and each column's own scale.

use super::fleets::fit;
use super::logs::noise;
use super::*;
use gpnd_core::data::Cells;

/// So many rows of a category and `N` numbers, which are called `a`, `b` and so on.
fn table<const N: usize>(
    count: usize,
    seed: u64,
    row: impl Fn(&mut ChaCha8Rng) -> (String, [f64; N]),
) -> Dataset {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let (kinds, rows): (Vec<_>, Vec<_>) = (0..count).map(|_| row(&mut rng)).unzip();
    let numbers = (0..N).zip('a'..).map(|(at, name)| {
        (
            name.to_string(),
            Cells::Numbers(rows.iter().map(|row| row[at]).collect()),
        )
    });
    Dataset::from_columns(numbers.chain([("kind".into(), Cells::Untyped(kinds))])).unwrap()
}

fn reloaded(detector: Detector) -> Detector {
    Detector::from_bytes(&detector.to_bytes().unwrap()).unwrap()
}

fn first_reasons(detector: &Detector, rows: &Dataset) -> Vec<gpnd_core::Reason> {
    detector.reasons(rows).unwrap().next().unwrap().unwrap()
}

#[test]
fn another_products_readings_are_caught_however_many_products_there_are() {
    for (products, prefix) in [(20, "K"), (200, "K"), (800, "K"), (200, "")] {
        let rows = |count, seed, swap: usize| {
            table(count, seed, |rng| {
                let product = rng.random_range(0..products);
                let size = ((product + swap) % products * 37 % products) as f64;
                (
                    format!("{prefix}{product}"),
                    [size + 0.5 * noise(rng), noise(rng), noise(rng)],
                )
            })
        };
        // Plain numbers are products only if the user says so.
        let config = Config {
            by: prefix.is_empty().then(|| "kind".into()),
            ..Config::default()
        };
        let detector = reloaded(Detector::fit(&rows(6000, 0, 0), &config).unwrap());
        let [alarms, caught] = [0, 3].map(|swap| flagged(&detector, &rows(1000, 1, swap)));
        assert!(
            alarms < 0.08 && caught > 0.85,
            "{products}: {alarms} {caught}"
        );
    }
}

#[test]
fn a_rare_variant_that_varies_more_keeps_the_rate_and_is_still_judged() {
    let rows = |count, seed, share: f64, fault: f64| {
        table(count, seed, |rng| {
            let (name, level, spread) = if rng.random_bool(share) {
                ("large", 50.0, 3.0)
            } else {
                ("None", 20.0, 1.0)
            };
            let size = noise(rng);
            (
                name.into(),
                [0.0, 0.0, fault].map(|fault| level + spread * (size + 0.2 * noise(rng) + fault)),
            )
        })
    };
    let detector = reloaded(fit(&rows(4000, 0, 0.04, 0.0)));
    for share in [0.0, 1.0] {
        let [alarms, caught] =
            [0.0, 2.0].map(|fault| flagged(&detector, &rows(1000, 1, share, fault)));
        assert!(alarms < 0.12 && caught > 0.9, "{share}: {alarms} {caught}");
    }
    assert_eq!(detector.preprocessing().encoding()[3].missing_share, 0.0);
}

#[test]
fn a_product_of_columns_is_learned_and_a_skewed_column_has_its_own_scale() {
    let blocks = |count, seed, excess: f64, fall: f64| {
        table(count, seed, |rng| {
            let [a, b, c] = [(); 3].map(|()| (2.0 + 0.4 * noise(rng)).exp());
            (
                "x".into(),
                [
                    a,
                    b,
                    c,
                    excess * a * b * c * (1.0 + 0.01 * noise(rng)),
                    // As a sensor's offset gives now and then.
                    if rng.random_bool(0.001) {
                        -0.01
                    } else {
                        fall * (10.0 + 1.2 * noise(rng)).exp()
                    },
                ],
            )
        })
    };
    let detector = reloaded(fit(&blocks(3000, 0, 1.0, 1.0)));
    assert!(flagged(&detector, &blocks(1000, 1, 1.0, 1.0)) < 0.08);
    assert!(flagged(&detector, &blocks(300, 2, 1.2, 1.0)) > 0.9);
    assert!(flagged(&detector, &blocks(300, 3, 1.0, 1e-3)) > 0.85);
    let heavy = table(1, 0, |_| ("x".into(), [5.0, 6.0, 7.0, 9e5, 2e4]));
    let expected: f64 = first_reasons(&detector, &heavy)[0]
        .expected
        .parse()
        .unwrap();
    assert!((expected - 210.0).abs() < 10.0, "{expected}");
}

#[test]
fn every_grossly_wrong_cell_is_named_with_what_the_others_expect() {
    let gauges = table(500, 0, |rng| {
        let level = 20.0 + noise(rng);
        ("x".into(), [(); 7].map(|()| level + 0.1 * noise(rng)))
    });
    let broken = table(1, 0, |_| {
        (
            "x".into(),
            [21.0, -9999.0, 21.0, 9999.0, -9999.0, 21.0, 5e5],
        )
    });
    let reasons = first_reasons(&fit(&gauges), &broken);
    assert_eq!(
        reasons
            .iter()
            .map(|reason| &*reason.column)
            .collect::<String>(),
        "bdeg"
    );
    assert!(
        reasons
            .iter()
            .all(|reason| (reason.expected.parse::<f64>().unwrap() - 21.0).abs() < 0.3),
        "{reasons:?}"
    );
}

#[test]
fn a_given_column_is_never_novel_or_blamed() {
    let rows = |count, seed, weather: f64, fault: f64| {
        table(count, seed, |rng| {
            let outside = noise(rng);
            (
                "x".into(),
                [
                    outside,
                    outside + 0.1 * noise(rng) + fault,
                    weather + noise(rng),
                ],
            )
        })
    };
    let config = Config {
        given: vec!["a".into(), "C".into()],
        ..Config::default()
    };
    let detector = reloaded(Detector::fit(&rows(2000, 0, 0.0, 0.0), &config).unwrap());
    assert_eq!(
        flagged(&fit(&rows(2000, 0, 0.0, 0.0)), &rows(500, 1, 8.0, 0.0)),
        1.0
    );
    assert!(flagged(&detector, &rows(500, 1, 2.0, 0.0)) < 0.15);
    assert!(flagged(&detector, &rows(500, 1, 0.0, 1.0)) > 0.95);
    let mut reasons = detector
        .reasons(&rows(100, 1, 8.0, 1.0))
        .unwrap()
        .flat_map(Result::unwrap);
    assert!(reasons.all(|reason| !["a", "c"].contains(&&*reason.column)));
    assert_refused(
        Detector::fit(
            &rows(200, 0, 0.0, 0.0),
            &Config {
                epochs: Some(1),
                ..config
            },
        ),
        "given does not apply",
    );
}

#[test]
fn a_few_long_rows_give_a_model_that_grows_as_they_do() {
    let size = |columns: usize| {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let values = (0..20 * columns).map(|_| noise(&mut rng)).collect();
        fit(&Dataset::from_vec(values, [20, columns]).unwrap())
            .to_bytes()
            .unwrap()
            .len()
    };
    // The rows themselves take 80 bytes a column.
    assert!(size(3000) < 3000 * 400);
}

#[test]
fn products_far_apart_are_no_near_duplicates_sorted_or_not_and_may_lack_a_reading() {
    let rows = |count: usize, is_sorted: bool, swap: usize| {
        let next = std::cell::Cell::new(0);
        table(count, count as u64, |rng| {
            let product = if is_sorted {
                next.replace(next.get() + 1) * 100 / count
            } else {
                rng.random_range(0..100)
            };
            let mut levels = ChaCha8Rng::seed_from_u64(((product + swap) % 100) as u64);
            let mut readings = [(); 4].map(|()| levels.random_range(10.0..100.0) + noise(rng));
            if product % 2 == 0 {
                readings[3] = f64::NAN;
            }
            (format!("P{product}"), readings)
        })
    };
    for is_sorted in [false, true] {
        let config = Config {
            by: is_sorted.then(|| "kind".into()),
            ..Config::default()
        };
        let detector = Detector::fit(&rows(3000, is_sorted, 0), &config).unwrap();
        let [alarms, caught] = [0, 2].map(|swap| flagged(&detector, &rows(1000, false, swap)));
        assert!(
            alarms < 0.09 && caught > 0.9,
            "{is_sorted}: {alarms} {caught}"
        );
    }
    assert_eq!(fit(&rows(3000, true, 0)).model_name(), "neighbours");
}
