//! A log's alarms as events, and thresholds by how often those come.

use super::fleets::{START, fit, log, sway};
use super::*;
use gpnd_core::series::{EventCounts, Symptom};

#[test]
fn an_event_names_its_times_and_what_was_wrong() {
    let [mut flow, mut heat, mut bar] = [0, 1, 2].map(|seed| sway(6000, seed));
    heat[4200..4260].iter_mut().for_each(|value| *value += 12.0);
    flow[4700..4800].fill(0.25);
    bar[5200..5300].fill(f64::NAN);
    (5600..5700).for_each(|row| heat[row] += [2.5, -2.5][row % 2]);
    let table = |rows| {
        log(
            60.0,
            &[("flow", &flow), ("heat", &heat), ("bar", &bar)],
            rows,
        )
    };
    let detector = fit(&table(0..4000)).with_false_alarm_rate(0.001).unwrap();
    let events = detector.events(&table(4000..6000)).unwrap();
    let expected = [
        (200, "heat", Symptom::High),
        (700, "flow", Symptom::Stuck),
        (1200, "bar", Symptom::Missing),
        (1600, "heat", Symptom::Erratic),
    ];
    for (start, column, symptom) in expected {
        let event = events
            .iter()
            .find(|event| (event.start.row..=event.end.row).contains(&(start + 50)))
            .unwrap();
        assert!((start..start + 30).contains(&event.start.row), "{event}");
        assert_eq!(
            (&*event.causes[0].column, event.causes[0].symptom),
            (column, symptom),
            "{event}"
        );
        assert_eq!(
            event.start.time,
            Some(START + 60.0 * (4000 + event.start.row) as f64)
        );
    }
    let hot = events
        .iter()
        .find(|event| event.start.row == 200)
        .unwrap()
        .to_string();
    assert!(
        hot.starts_with("2024-01-10 22:00:00 to ") && hot.contains(": heat is high ("),
        "{hot}"
    );

    let (mut live, mut ended) = (detector.live(), Vec::new());
    for row in 4000..6000 {
        let cells = [flow[row], heat[row], bar[row]].map(gpnd_core::data::Cell::Number);
        live.score(Some(START + 60.0 * row as f64), &cells).unwrap();
        ended.extend_from_slice(live.ended_events());
    }
    assert_eq!([ended, live.open_events()].concat(), events);
    assert_refused(
        fit(&ring(100, 1.0, 0)).events(&ring(5, 1.0, 1)),
        "only a model of a log",
    );
}

#[test]
fn false_events_come_about_as_often_as_asked() {
    let mut events = 0;
    for seed in 0..4 {
        let values = sway(1440 * 20, seed);
        let config = Config {
            false_alarms: Some("1/day".parse().unwrap()),
            ..Config::default()
        };
        let detector = Detector::fit(&log(60.0, &[("a", &values)], 0..1440 * 10), &config).unwrap();
        let detector = Detector::from_bytes(&detector.to_bytes().unwrap()).unwrap();
        events += detector
            .events(&log(60.0, &[("a", &values)], 1440 * 10..1440 * 20))
            .unwrap()
            .len();
        assert_refused(
            detector.with_false_alarms("1/month".parse().unwrap()),
            "a normal log of 4.3 weeks, but this one covers 10 days",
        );
        assert!(detector.with_false_alarm_rate(0.0001).is_ok());
    }
    // In 40 days.
    assert!((20..=55).contains(&events), "{events}");
}

#[test]
fn each_threshold_gives_no_more_events_than_it_allows() {
    let scores = sway(5000, 0);
    let counts = EventCounts::new(std::slice::from_ref(&scores), 1.0);
    let events = |threshold: f64| {
        let flagged: Vec<bool> = scores.iter().map(|&score| score > threshold).collect();
        gpnd_core::metrics::Events::new(&flagged, &vec![false; 5000], gpnd_core::series::LULL)
            .unwrap()
            .false_alarms
            .len()
    };
    assert_eq!(counts.threshold(0.9), None);
    for allowed in [0, 1, 7, 40] {
        let threshold = counts.threshold(allowed as f64 + 1.0).unwrap();
        assert_eq!(
            [events(threshold), events(threshold.next_down())],
            [allowed, allowed + 1]
        );
    }
}
