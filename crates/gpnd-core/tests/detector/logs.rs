//! Logs and windows of sensor readings.

use super::*;
use gpnd_core::data::{Cell, Cells, Sample};
use gpnd_core::series::Windows;
use std::ops::Range;

/// A row a second. The temperature wanders, the flow follows the speed, and neither of those remembers.
#[derive(Clone)]
struct Plant {
    time: Vec<f64>,
    temperature: Vec<f64>,
    speed: Vec<f64>,
    flow: Vec<f64>,
}

pub(super) fn noise(rng: &mut ChaCha8Rng) -> f64 {
    (0..3).map(|_| rng.random_range(-1.0..1.0)).sum()
}

impl Plant {
    fn new(rows: usize, seed: u64) -> Self {
        let (mut rng, mut level) = (ChaCha8Rng::seed_from_u64(seed), 60.0);
        let speed = Vec::from_iter((0..rows).map(|_| 20.0 + noise(&mut rng)));
        let flow = speed
            .iter()
            .map(|speed| speed + 0.3 * noise(&mut rng))
            .collect();
        let wander = |_| {
            level += 0.05 * noise(&mut rng);
            level
        };
        Self {
            time: (0..rows).map(|row| 1.7e9 + row as f64).collect(),
            temperature: (0..rows).map(wander).collect(),
            speed,
            flow,
        }
    }

    fn table(&self) -> Dataset {
        let Self {
            time,
            temperature,
            speed,
            flow,
        } = self.clone();
        let columns = [
            ("timestamp", time),
            ("temperature", temperature),
            ("speed", speed),
            ("flow", flow),
        ];
        Dataset::from_columns(columns.map(|(name, values)| (name, Cells::from(values)))).unwrap()
    }

    fn rows(&self, range: Range<usize>) -> Dataset {
        self.table().select(&Vec::from_iter(range)).unwrap()
    }
}

fn fit(normal: &Dataset, time: Option<&str>, window: Option<usize>) -> gpnd_core::Result<Detector> {
    let time = time.map(String::from);
    Detector::fit(
        normal,
        &Config {
            time,
            window,
            ..Config::default()
        },
    )
}

#[test]
fn a_wandering_column_keeps_the_rate_and_its_jump_is_caught() {
    let (mut as_log, mut as_table) = (0.0, 0.0);
    for seed in 0..5 {
        let mut plant = Plant::new(4000, seed);
        plant.temperature[3900..]
            .iter_mut()
            .for_each(|it| *it += 1.0);
        let detector = fit(&plant.rows(0..600), None, None).unwrap();
        assert_eq!(count_novel(&detector, &plant.rows(3900..3901)), 1);
        as_log += flagged(&detector, &plant.rows(600..3900)) / 5.0;
        let blind = fit(&plant.rows(0..600), Some("none"), None).unwrap();
        as_table += flagged(&blind, &plant.rows(600..3900)) / 5.0;
    }
    assert!(
        (0.01..0.07).contains(&as_log) && as_table > 0.2,
        "{as_log} {as_table}"
    );
}

#[test]
fn only_dependent_rows_in_order_are_a_log() {
    let is_log = |data: &Dataset, time| fit(data, time, None).unwrap().model_name() == "series";
    let plant = Plant::new(300, 0);
    assert!(is_log(&plant.table(), None));
    let shuffled = Vec::from_iter((0..300).map(|row| row * 113 % 300));
    let shuffled = plant.table().select(&shuffled).unwrap();
    assert!(!is_log(&shuffled, None));
    assert_refused(fit(&shuffled, Some("timestamp"), None), "in order");
    let dated = plant.table().ignore_columns(&["temperature"]).unwrap();
    assert!(!is_log(&dated, None) && is_log(&dated, Some("timestamp")));
    assert!(!is_log(
        &plant.table().with_groups_from("none").unwrap(),
        None
    ));

    assert_refused(fit(&dated, Some("clock"), None), "clock");
    assert_refused(fit(&dated, None, Some(0)), "from 1 to 1000");
    assert_refused(fit(&dated, None, Some(1001)), "from 1 to 1000");
    assert_refused(fit(&dated, None, Some(250)), "too short");
    assert_refused(fit(&circles(20, 0), Some("timestamp"), None), "images");
}

#[test]
fn a_column_that_steps_between_known_levels_is_judged_by_its_level() {
    let mut plant = Plant::new(1100, 0);
    for (row, speed) in plant.speed.iter_mut().enumerate() {
        *speed += if row < 1000 {
            [0.0, 20.0][row / 250 % 2]
        } else {
            40.0
        };
    }
    let detector = fit(&plant.rows(0..1000), None, None).unwrap();
    assert!(flagged(&detector, &plant.rows(1020..1100)) > 0.95);
}

#[test]
fn stuck_lagging_and_oscillating_readings_are_found() {
    let plant = Plant::new(1400, 0);
    let detector = fit(&plant.rows(0..1200), None, Some(16)).unwrap();
    assert!(flagged(&detector, &plant.rows(1200..1400)) < 0.15);
    let faults: [fn(&mut Plant, usize); 3] = [
        |plant, row| plant.temperature[row] = plant.temperature[row - 1],
        |plant, row| plant.flow[row] = 0.8 * plant.flow[row - 1] + 0.2 * plant.flow[row],
        |plant, row| [plant.speed[row], plant.flow[row]] = [[18.2; 2], [21.8; 2]][row % 2],
    ];
    for (number, fault) in faults.into_iter().enumerate() {
        let mut faulty = plant.clone();
        (1200..1400).for_each(|row| fault(&mut faulty, row));
        let caught = flagged(&detector, &faulty.rows(1220..1400));
        assert!(caught > 0.9, "fault {number}: {caught}");
    }
}

#[test]
fn a_gap_is_not_bridged_and_the_rows_after_it_keep_the_rate() {
    let mut plant = Plant::new(3000, 0);
    for row in 1000..3000 {
        let gaps = ((row - 1000) / 20 + 1) as f64;
        plant.time[row] += 3600.0 * gaps;
        plant.temperature[row] += 5.0 * (gaps % 2.0);
    }
    let detector = fit(&plant.rows(0..1000), None, None).unwrap();
    let after = |offset: usize| Vec::from_iter((1000 + offset..3000).step_by(20));
    for offset in 0..6 {
        let rate = flagged(&detector, &plant.table().select(&after(offset)).unwrap());
        assert!(rate < 0.2, "{offset} rows after a gap: {rate}");
    }
    // The same readings with no gaps in time are jumps.
    plant.time = Plant::new(3000, 0).time;
    assert_eq!(
        flagged(&detector, &plant.table().select(&after(0)).unwrap()),
        1.0
    );
}

#[test]
fn a_live_stream_a_selection_and_a_reloaded_model_give_the_scores_of_the_table() {
    let mut plant = Plant::new(900, 0);
    plant.time[700..].iter_mut().for_each(|time| *time += 60.0);
    (plant.flow[500], plant.speed[600]) = (f64::NAN, f64::INFINITY);
    let detector = fit(&plant.rows(0..400), None, None).unwrap();
    let all = detector.stream(&plant.table()).unwrap();
    let all = Vec::from_iter(all.map(|verdict| verdict.ok().map(|it| it.score)));
    assert_eq!(
        Vec::from_iter((0..900).filter(|&row| all[row].is_none())),
        [600]
    );

    let mut live = Detector::from_bytes(&detector.to_bytes().unwrap())
        .unwrap()
        .live();
    for (row, &score) in all.iter().enumerate() {
        let cells = [plant.temperature[row], plant.speed[row], plant.flow[row]].map(Cell::Number);
        let verdict = live.score(Some(plant.time[row]), Sample::Cells(&cells));
        assert_eq!(verdict.ok().map(|it| it.score), score, "row {row}");
    }
    assert_refused(live.score(None, &[1.0, 2.0]), "2 values");

    let some = plant.table().select(&[803, 5]).unwrap();
    assert_eq!(
        scores(&detector, &some),
        [803, 5].map(|row| all[row].unwrap())
    );
    let terms = &detector.explain(&some).unwrap()[0].terms;
    assert!((terms.iter().map(|term| term.1).sum::<f64>() - all[803].unwrap()).abs() < 1e-9);
    let first = [plant.temperature[0], plant.speed[0], plant.flow[0]].map(Cell::Number);
    assert_eq!(
        detector.score_one(Sample::Cells(&first)).unwrap().score,
        all[0].unwrap()
    );
}

#[test]
fn glitches_in_the_fitted_log_do_not_switch_detection_off() {
    let mut plant = Plant::new(700, 0);
    for row in [100, 450, 500, 550] {
        plant.flow[row] = 999_999.0;
    }
    plant.flow[600..].iter_mut().for_each(|flow| *flow += 2.0);
    let detector = fit(&plant.rows(0..600), None, Some(16)).unwrap();
    assert_eq!(detector.summary().samples.training, 596);
    assert!(flagged(&detector, &plant.rows(616..700)) > 0.95);
}

#[test]
fn a_steady_log_raises_no_alert_until_it_is_shifted_and_none_after_calibrating() {
    let mut plant = Plant::new(9000, 0);
    plant.flow[6000..].iter_mut().for_each(|flow| *flow += 1.0);
    let alert = |detector: &Detector, rows| {
        let mut monitor = detector.monitor().unwrap();
        (scores(detector, &plant.rows(rows)).into_iter()).find_map(|score| monitor.observe(score))
    };
    let detector = fit(&plant.rows(0..1000), None, None).unwrap();
    let at = 1000 + alert(&detector, 1000..9000).unwrap().at;
    assert!((6000..6300).contains(&at), "{at}");
    // A threshold above the shifted rows would catch little, so the model learns them instead.
    assert_refused(
        detector.recalibrate(&plant.rows(6100..7000)),
        "update the model",
    );
    let updated = detector.update(&plant.rows(6100..6600)).unwrap();
    let calibrated = updated.recalibrate(&plant.rows(6600..7000)).unwrap();
    assert_eq!(alert(&calibrated, 7000..9000), None);
    assert!(flagged(&calibrated, &plant.rows(7000..9000)) < 0.1);
}

/// Windows of a wave in `channels` sensors on very different scales. The last, and least, has `shake`.
fn sensor_values(count: usize, channels: usize, shake: f64, seed: u64) -> Vec<f32> {
    let (mut rng, mut values) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
    for _ in 0..count {
        let phase = rng.random_range(0.0..7.0);
        for (step, channel) in (0..24).flat_map(|step| (0..channels).map(move |at| (step, at))) {
            let size = if channel + 1 == channels { shake } else { 0.05 };
            let wave = (phase + f64::from(step) / 3.0).sin() + size * noise(&mut rng);
            values.push(((5.0 + wave) * [300.0, 20.0, 0.01][channel % 3]) as f32);
        }
    }
    values
}

#[test]
fn an_array_of_sensor_windows_is_not_a_picture() {
    for channels in [3, 12] {
        let windows = |count, shake, seed| {
            let values = sensor_values(count, channels, shake, seed);
            Dataset::from_vec(values, [count, 24, channels]).unwrap()
        };
        let detector = fit(&windows(300, 0.05, 0), None, None).unwrap();
        let detector = Detector::from_bytes(&detector.to_bytes().unwrap()).unwrap();
        assert!(flagged(&detector, &windows(500, 0.05, 1)) < 0.1);
        assert!(flagged(&detector, &windows(100, 0.5, 2)) > 0.95);
        let one = detector
            .score_one(&sensor_values(1, channels, 0.05, 3))
            .unwrap();
        assert_eq!([one.score], scores(&detector, &windows(1, 0.05, 3))[..]);
        assert_refused(detector.score(&circles(2, 0)), "windows of 24");
        assert_refused(fit(&windows(30, 0.05, 0), None, Some(8)), "24 long");
    }
    assert_eq!(Windows::find(&circles(50, 0), None, None).unwrap(), None);
}
