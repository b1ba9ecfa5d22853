//! Logs as plants export them: of several machines, with counters, set points and a working week.

use super::logs::noise;
use super::*;
use gpnd_core::data::{Cell, Cells, Sample};
use gpnd_core::series::{SeriesModel, Symptom};

/// A Monday's midnight.
pub(super) const START: f64 = 1_704_672_000.0;

/// Noise that forgets itself in about five rows.
pub(super) fn sway(rows: usize, seed: u64) -> Vec<f64> {
    let (mut rng, mut value) = (ChaCha8Rng::seed_from_u64(seed), 0.0);
    let next = |_| {
        value = 0.8 * value + 0.6 * noise(&mut rng);
        value
    };
    (0..rows).map(next).collect()
}

/// The `rows` of some `columns`, with a time for each that is `step` seconds after the last.
pub(super) fn log(
    step: f64,
    columns: &[(&str, &[f64])],
    rows: impl IntoIterator<Item = usize>,
) -> Dataset {
    let rows: Vec<usize> = rows.into_iter().collect();
    let times = Cells::Numbers(rows.iter().map(|&row| START + step * row as f64).collect());
    let columns = columns.iter().map(|&(name, values)| {
        (
            name,
            Cells::Numbers(rows.iter().map(|&row| values[row]).collect()),
        )
    });
    Dataset::from_columns(columns.chain([("time", times)])).unwrap()
}

pub(super) fn fit(normal: &Dataset) -> Detector {
    Detector::fit(normal, &Config::default()).unwrap()
}

/// Rows of a minute and a tag. Each tag has its own level and unit, and the last is stuck from minute 700.
fn historian(rows: &[(usize, usize)], name: impl Fn(usize) -> String) -> Dataset {
    let courses = [0, 1, 2, 3].map(|tag| sway(800, tag));
    let value = |&(minute, tag): &(usize, usize)| {
        let minute = if tag == 2 { minute.min(700) } else { minute };
        [12_000.0, 230.0, 0.8, 5.0][tag] * (1.0 + 0.01 * courses[tag][minute])
    };
    Dataset::from_columns([
        (
            "time",
            Cells::Numbers(rows.iter().map(|row| START + 60.0 * row.0 as f64).collect()),
        ),
        (
            "tag",
            Cells::Untyped(rows.iter().map(|row| name(row.1)).collect()),
        ),
        ("value", Cells::Numbers(rows.iter().map(value).collect())),
    ])
    .unwrap()
}

fn in_turn(minutes: std::ops::Range<usize>) -> Vec<(usize, usize)> {
    minutes
        .flat_map(|minute| (0..3).map(move |tag| (minute, tag)))
        .collect()
}

#[test]
fn each_tag_gets_the_same_scores_in_any_order_of_the_rows_and_by_any_name() {
    type Order = fn(&mut Vec<(usize, usize)>);
    let orders: [Order; 3] = [
        |_| {},
        |rows| rows.sort_by_key(|row| row.1),
        |rows| rows.reverse(),
    ];
    let names: [fn(usize) -> String; 2] = [|tag| format!("P{tag}"), |tag| tag.to_string()];
    let mut results = Vec::new();
    for (order, name) in orders
        .into_iter()
        .flat_map(|order| names.map(|name| (order, name)))
    {
        let [mut old, mut new] = [in_turn(0..500), in_turn(500..800)];
        order(&mut old);
        order(&mut new);
        let detector = fit(&historian(&old, name));
        assert_eq!(detector.model::<SeriesModel>().unwrap().by(), Some("tag"));
        let verdicts = detector.score(&historian(&new, name)).unwrap();
        let mut by_row: Vec<_> = new.into_iter().zip(verdicts).collect();
        by_row.sort_by_key(|(row, _)| *row);
        results.push(by_row);
    }
    assert!(results.iter().all(|result| *result == results[0]));
    let share = |is_in: fn(usize, usize) -> bool| {
        let rows = results[0]
            .iter()
            .filter(|((minute, tag), _)| is_in(*minute, *tag));
        rows.clone().filter(|(_, verdict)| verdict.is_novel).count() as f64 / rows.count() as f64
    };
    assert!(share(|minute, tag| tag < 2 || minute <= 700) < 0.1);
    assert_eq!(share(|minute, tag| tag == 2 && minute > 720), 1.0);
}

#[test]
fn a_new_machine_is_novel_until_an_update_adds_it_and_a_live_fleet_scores_as_its_table() {
    let name = |tag| format!("P{tag}");
    let detector = fit(&historian(&in_turn(0..500), name));
    let fourth = |minutes: std::ops::Range<usize>| {
        historian(&minutes.map(|minute| (minute, 3)).collect::<Vec<_>>(), name)
    };
    let reasons = detector
        .reasons(&fourth(0..1))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!(reasons[0].to_string(), "tag = P3 (expected a known one)");
    assert_eq!(flagged(&detector, &fourth(400..800)), 1.0);
    assert_refused(detector.update(&fourth(0..20)), "needs 30");
    let updated = detector.update(&fourth(0..400)).unwrap();
    assert!(flagged(&updated, &fourth(400..800)) < 0.12);

    let (table, mut live) = (historian(&in_turn(500..800), name), updated.live());
    let cells = table.cells(&["time", "tag", "value"]).unwrap();
    for (row, (cells, verdict)) in cells.zip(detector.score(&table).unwrap()).enumerate() {
        let cells = cells.unwrap();
        if row % 100 == 50 {
            live = updated.resume_live(&live.to_bytes()).unwrap();
        }
        let values = [
            Cell::Text(&cells[1]),
            Cell::Number(cells[2].parse().unwrap()),
        ];
        assert_eq!(
            live.score(cells[0].parse().ok(), Sample::Cells(&values))
                .unwrap(),
            verdict
        );
    }
    assert!(
        live.open_events()
            .iter()
            .any(|event| event.machine.as_deref() == Some("P2"))
    );
    let state = live.to_bytes();
    assert_refused(updated.resume_live(&state[..state.len() / 2]), "damaged");
    assert_refused(
        fit(&log(1.0, &[("a", &sway(99, 0))], 0..99)).resume_live(&state),
        "another model",
    );
}

#[test]
fn a_live_state_does_not_grow() {
    let values = sway(20_000, 0);
    let mut live = fit(&log(1.0, &[("a", &values)], 0..2000)).live();
    let mut sizes = [0; 2];
    for (row, &value) in values.iter().enumerate() {
        live.score(None, &[value as f32]).unwrap();
        if row % 50 == 0 {
            sizes[row / 10_000] = live.to_bytes().len().max(sizes[row / 10_000]);
        }
    }
    assert!(sizes[1] < sizes[0] * 11 / 10, "{sizes:?}");
}

#[test]
fn a_flag_or_a_lot_is_no_machine() {
    let values = sway(900, 0);
    let flag: Vec<f64> = (0..900).map(|row| f64::from(row % 70 == 0)).collect();
    let spiked: Vec<f64> = flag
        .iter()
        .zip(&values)
        .map(|(flag, value)| flag * value)
        .collect();
    let run: Vec<f64> = (0..900).map(|row| f64::from(row / 300)).collect();
    let detector = fit(&log(
        60.0,
        &[
            ("a", &values),
            ("flag", &flag),
            ("b", &spiked),
            ("mode", &run),
        ],
        0..900,
    ));
    assert_eq!(detector.model::<SeriesModel>().unwrap().by(), None);
}

#[test]
fn a_given_column_predicts_and_is_never_blamed() {
    let mut weather = sway(2400, 0);
    weather[2000..].iter_mut().for_each(|value| *value += 1.5);
    let load = |fault: f64| -> Vec<f64> {
        weather
            .iter()
            .zip(sway(2400, 1))
            .map(|(weather, own)| weather + 0.1 * own + fault)
            .collect()
    };
    let table = |fault, rows| log(60.0, &[("weather", &weather), ("load", &load(fault))], rows);
    let config = Config {
        given: vec!["Weather".into()],
        ..Config::default()
    };
    let detector = Detector::fit(&table(0.0, 0..2000), &config).unwrap();
    assert!(
        flagged(&detector, &table(0.0, 2000..2400))
            < flagged(&fit(&table(0.0, 0..2000)), &table(0.0, 2000..2400))
    );
    assert!(flagged(&detector, &table(1.0, 2000..2400)) > 0.95);
    let mut reasons = detector
        .reasons(&table(1.0, 2000..2400))
        .unwrap()
        .flat_map(Result::unwrap);
    assert!(reasons.all(|reason| reason.column == "load"));
    let unknown = Config {
        given: vec!["wind".into()],
        ..Config::default()
    };
    assert_refused(
        Detector::fit(&table(0.0, 0..2000), &unknown),
        "no column \"wind\"",
    );
}

#[test]
fn a_meter_is_judged_by_its_rate_and_its_reset_is_no_fault() {
    let meter = |factor: f64| {
        let mut total = 81_000.0;
        let add = |(row, sway): (usize, f64)| {
            total = if row == 1300 {
                0.0
            } else {
                total + (2.0 + 0.2 * sway) * if row >= 1500 { factor } else { 1.0 }
            };
            total
        };
        sway(1800, 0)
            .into_iter()
            .enumerate()
            .map(add)
            .collect::<Vec<_>>()
    };
    let table = |factor, rows| {
        log(
            60.0,
            &[("kwh", &meter(factor)), ("flow", &sway(1800, 1))],
            rows,
        )
    };
    let detector = fit(&table(1.0, 0..1000));
    assert_eq!(detector.model::<SeriesModel>().unwrap().counters(), ["kwh"]);
    assert!(flagged(&detector, &table(1.0, 1000..1800)) < 0.12);
    assert!(flagged(&detector, &table(3.0, 1500..1800)) > 0.95);
    let reasons = detector
        .reasons(&table(3.0, 1500..1800))
        .unwrap()
        .nth(100)
        .unwrap()
        .unwrap();
    assert_eq!(
        (&*reasons[0].column, reasons[0].symptom),
        ("kwh (rise)", Some(Symptom::High))
    );
}

#[test]
fn a_working_day_on_a_sunday_is_novel() {
    // Hours 6 to 18 of the days on which the plant works.
    let power = |works: fn(usize) -> bool| -> Vec<f64> {
        let level = |(hour, sway): (usize, f64)| {
            60.0 + 8.0 * sway
                + 340.0 * f64::from(works(hour / 24) && (6..18).contains(&(hour % 24)))
        };
        sway(24 * 49, 0)
            .into_iter()
            .enumerate()
            .map(level)
            .collect()
    };
    let (usual, odd) = (
        power(|day| day % 7 < 5),
        power(|day| day % 7 < 5 || day == 48),
    );
    let detector = fit(&log(3600.0, &[("power", &usual)], 0..24 * 42));
    assert_eq!(detector.model::<SeriesModel>().unwrap().season_days(), 7);
    assert!(
        flagged(
            &detector,
            &log(3600.0, &[("power", &usual)], 24 * 42..24 * 49)
        ) < 0.12
    );
    let sunday = log(3600.0, &[("power", &odd)], 24 * 48..24 * 49)
        .select(&Vec::from_iter(6..18))
        .unwrap();
    assert_eq!(flagged(&detector, &sunday), 1.0);
}

#[test]
fn without_times_rows_that_follow_each_other_are_a_log_and_sorted_ones_are_not() {
    let model = |columns: [Vec<f64>; 3]| {
        fit(
            &Dataset::from_columns(["a", "b", "c"].into_iter().zip(columns.map(Cells::Numbers)))
                .unwrap(),
        )
        .model_name()
    };
    assert_eq!(model([0, 1, 2].map(|seed| sway(600, seed))), "series");
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut key: Vec<f64> = (0..600).map(|_| noise(&mut rng)).collect();
    key.sort_by(f64::total_cmp);
    let mut near = |of: &dyn Fn(usize) -> f64| {
        (0..600)
            .map(|row| of(row) + 0.1 * noise(&mut rng))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        model([key.clone(), near(&|row| key[row]), near(&|row| -key[row])]),
        "neighbours"
    );
    assert_eq!(
        model([1, 2, 3].map(|factor| near(&|row| (row / 200 * factor % 4) as f64))),
        "neighbours"
    );
}

#[test]
fn an_update_ends_the_alarms_after_a_lasting_change_and_no_score_rises() {
    let [mut level, other] = [0, 1].map(|seed| sway(3000, seed));
    level[1500..].iter_mut().for_each(|value| *value += 10.0);
    let table = |level: &[f64], rows| log(60.0, &[("level", level), ("other", &other)], rows);
    let detector = fit(&table(&level, 0..1200));
    assert_refused(
        detector.recalibrate(&table(&level, 0..1200)),
        "training samples",
    );
    assert_eq!(flagged(&detector, &table(&level, 2200..3000)), 1.0);
    let updated = Detector::from_bytes(
        &detector
            .update(&table(&level, 1500..2200))
            .unwrap()
            .to_bytes()
            .unwrap(),
    )
    .unwrap();
    assert!(flagged(&updated, &table(&level, 2200..3000)) < 0.12);
    let [before, after] =
        [&detector, &updated].map(|detector| scores(detector, &table(&level, 1200..3000)));
    assert!(
        before
            .iter()
            .zip(after)
            .all(|(&before, after)| after <= before)
    );
    level.iter_mut().for_each(|value| *value += 10.0);
    assert_eq!(flagged(&updated, &table(&level, 2200..3000)), 1.0);
}

#[test]
fn an_update_without_a_column_is_refused_and_a_meter_must_not_run_backwards() {
    let rise = |(row, sway): (usize, &f64)| 5000.0 + 4.0 * row.min(2400 - row) as f64 + 0.5 * sway;
    let (flow, dead) = (sway(1500, 0), vec![f64::NAN; 1500]);
    let meter: Vec<f64> = sway(1500, 1).iter().enumerate().map(rise).collect();
    let table = |flow: &[f64], rows| log(60.0, &[("flow", flow), ("kwh", &meter)], rows);
    let detector = fit(&table(&flow, 0..1000));
    assert!(flagged(&detector, &table(&flow, 1210..1500)) > 0.99);
    assert_refused(
        detector.update(&table(&dead, 1000..1200)),
        "\"flow\" has no reading",
    );
    let given = Config {
        given: vec!["time".into()],
        ..Config::default()
    };
    assert_refused(
        Detector::fit(&table(&flow, 0..1000), &given),
        "\"time\" is left out",
    );
}

#[test]
fn one_day_is_read_in_the_order_of_day_and_month_that_the_fit_found() {
    let values = sway(24 * 28, 0);
    let table = |hours: std::ops::Range<usize>| {
        let text = |spell: fn(usize) -> String| Cells::Untyped(hours.clone().map(spell).collect());
        let (dates, times) = (
            text(|hour| format!("01/{:02}/2024", 1 + hour / 24)),
            text(|hour| format!("{:02}:00", hour % 24)),
        );
        Dataset::from_columns([
            ("date", dates),
            ("clock", times),
            ("a", Cells::Numbers(values[hours.clone()].to_vec())),
        ])
        .unwrap()
    };
    let mut rows = fit(&table(0..24 * 28))
        .inspect(&table(24 * 7..24 * 8), Default::default())
        .unwrap();
    assert_eq!(
        rows.nth(5).unwrap().unwrap().time,
        Some(START + 5.0 * 3600.0)
    );
}
