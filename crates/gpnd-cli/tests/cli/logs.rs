use super::*;
use gpnd_core::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

/// A header, and a row a second. The level wanders, and the flow is high from row 800 to 849, and
/// from 1000 on.
pub fn log_lines() -> (&'static str, Vec<String>) {
    let (mut rng, mut level) = (ChaCha8Rng::seed_from_u64(0), 50.0);
    let line = |row: usize| {
        level += rng.random_range(-0.1..0.1);
        let is_faulty = (800..850).contains(&row) || row >= 1000;
        let flow = rng.random::<f64>() + if is_faulty { 3.0 } else { 0.0 };
        let (valve, answer) = (
            ["open", "half"][rng.random_range(0..2)],
            u8::from(is_faulty),
        );
        format!(
            "2024-03-01 10:{:02}:{:02},{valve},{level:.3},{flow:.3},{answer}\n",
            row / 60,
            row % 60
        )
    };
    (
        "when,valve,level,flow,anomaly\n",
        (0..1400).map(line).collect(),
    )
}

#[test]
fn a_log_goes_through_every_command() {
    let (desk, (header, mut lines)) = (Desk::new(), log_lines());
    let write = |name, lines: &[String]| {
        fs::write(desk.path(name), header.to_owned() + &lines.concat()).unwrap()
    };
    write("normal.csv", &lines[..600]);
    write("later.csv", &lines[600..]);
    let message = desk.expect(0, "fit normal.csv -o model --window 8").1;
    assert!(message.contains("is a log"), "{message}");
    let info = desk.json("info model --json");
    assert_eq!(
        info["columns"],
        serde_json::json!(["valve", "level", "flow"])
    );
    assert_eq!(info["log"]["window"], 8);

    let results = desk.succeed("score model later.csv --explain --keep when");
    let faulty = results.lines().nth(1 + 220).unwrap();
    assert_eq!(results.lines().count(), 1 + 800);
    assert!(
        faulty.contains("true") && faulty.contains("flow") && faulty.contains("10:13:40"),
        "{faulty}"
    );

    let events = &desk.json("eval model later.csv --json --report report.html")["events"];
    let faults = serde_json::json!([
        { "start": 200, "rows": 50, "delay": 0 },
        { "start": 400, "rows": 400, "delay": 0 },
    ]);
    assert!(
        events["faults"] == faults && events["found"] == 2,
        "{events}"
    );
    assert!(events["false_alarm_episodes"].as_u64().unwrap() < 15);
    let report = fs::read_to_string(desk.path("report.html")).unwrap();
    assert_eq!(report.matches("<rect class=\"fault\"").count(), 2);
    assert!(report.contains("Faults found: 2 of 2"));
    assert!(report.contains("flow is high") && report.contains("<polygon class=\"band\""));
    assert!(
        events["time_in_false_alarm"]["share"].as_f64().unwrap() < 0.5,
        "{events}"
    );

    for _ in 0..2 {
        desk.succeed("score model later.csv --events events.jsonl --false-alarms 20/hour");
    }
    let events = fs::read_to_string(desk.path("events.jsonl")).unwrap();
    let mut events = events
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let event = events
        .find(|event| event["start"]["time"] == "2024-03-01 10:13:20")
        .unwrap();
    assert_eq!(event["causes"][0]["symptom"], "high");
    desk.fail(
        1,
        "score model later.csv --false-alarms 1/week",
        "7 days, but this one covers 10 minutes",
    );

    let drift = desk.json("drift model later.csv --json");
    assert!(
        drift["at"].as_u64() > Some(400) && drift["columns"][0]["name"] == "flow",
        "{drift}"
    );
    desk.fail(1, "export model -o model.onnx", "time as none");

    lines[700] = lines[700].replace(",0\n", "x,0\n");
    write("broken.csv", &lines[600..800]);
    desk.fail(1, "score model broken.csv", "(line 102): column \"flow\"");
    lines.reverse();
    write("backwards.csv", &lines[800..]);
    let scores = |name: &str| Vec::from_iter(desk.score(name).into_iter().map(|row| row.1));
    let mut backwards = scores("backwards.csv");
    backwards.reverse();
    assert_eq!(backwards, scores("normal.csv"));
    assert!(
        desk.expect(0, "fit backwards.csv -o model")
            .1
            .contains("newest first")
    );
    write(
        "sparse.csv",
        &Vec::from_iter(lines[800..].iter().step_by(10).cloned()),
    );
    assert!(
        desk.expect(0, "score model sparse.csv")
            .1
            .contains("Check the order")
    );
}

/// Fits on the `first` of the `lines`. Gives what `fit` said, and the share of the rest that is flagged.
fn fit_and_flag(desk: &Desk, header: &str, lines: &[String], first: usize) -> (String, f64) {
    for (name, lines) in [
        ("first.csv", &lines[..first]),
        ("rest.csv", &lines[first..]),
    ] {
        fs::write(desk.path(name), format!("{header}\n{}", lines.join("\n"))).unwrap();
    }
    let message = desk.expect(0, "fit first.csv -o model").1;
    let rows = desk.score("rest.csv");
    let flagged = rows.iter().filter(|row| row.3).count();
    (message, flagged as f64 / rows.len() as f64)
}

/// The `machines` take turns, and each one's level wanders. The valve means nothing.
fn wandering_lines(machines: usize, seed: u64) -> Vec<String> {
    let (mut rng, mut levels) = (ChaCha8Rng::seed_from_u64(seed), vec![50.0; machines]);
    let line = |row: usize| {
        let (machine, valve) = (row % machines, ["open", "half"][rng.random_range(0..2)]);
        levels[machine] += rng.random_range(-0.1..0.1);
        let time = 1_700_000_000 + row;
        format!("{time},{valve},m{machine},{:.3}", levels[machine])
    };
    (0..600).map(line).collect()
}

#[test]
fn a_short_log_that_wanders_keeps_the_rate() {
    let (desk, header) = (Desk::new(), "timestamp,valve,machine,level");
    let rate = |seed| fit_and_flag(&desk, header, &wandering_lines(1, seed), 56).1;
    let mean = (0..8).map(rate).sum::<f64>() / 8.0;
    assert!(mean < 0.2, "{mean}");
}

#[test]
fn machines_that_take_turns_are_named() {
    let (desk, header) = (Desk::new(), "timestamp,valve,machine,level");
    let said = |machines| fit_and_flag(&desk, header, &wandering_lines(machines, 0), 500).0;
    assert!(said(3).contains("3 values of column \"machine\""));
    assert!(!said(1).contains("own history"));
}

#[test]
fn next_month_and_the_usual_new_customers_are_not_novel() {
    let (desk, mut rng) = (Desk::new(), ChaCha8Rng::seed_from_u64(0));
    let mut line = |row: usize| {
        let month = ["Jan", "Feb", "Mar", "Apr", "May", "Jun"][row / 200];
        // Zipf's law: a fifth of the rows have a new one.
        let customer = rng.random::<f64>().powf(-3.3).floor();
        let [a, b] = rng.random::<[f64; 2]>();
        format!("{month},c{customer},{a:.3},{b:.3}")
    };
    for _ in 0..3 {
        let lines = Vec::from_iter((0..1200).map(&mut line));
        let (message, rate) = fit_and_flag(&desk, "month,customer,a,b", &lines, 600);
        assert!(rate < 0.1, "{rate}: {message}");
    }
}

#[test]
fn sensors_whose_scales_rise_smoothly_are_not_a_picture() {
    let (desk, mut rng) = (Desk::new(), ChaCha8Rng::seed_from_u64(0));
    let mut file = vec![0, 0, 0x0d, 3, 0, 0, 0, 30, 0, 0, 0, 50, 0, 0, 0, 24];
    for channel in (0..24).cycle().take(30 * 50 * 24) {
        file.extend((rng.random::<f32>() * 1.5f32.powi(channel)).to_be_bytes());
    }
    fs::write(desk.path("windows.idx"), file).unwrap();
    let message = desk.expect(0, "fit windows.idx -o model").1;
    assert!(message.contains("from 24 sensors"), "{message}");
}

#[test]
fn several_files_status_words_and_other_spellings_of_times_give_the_same_model() {
    let (desk, (header, mut lines)) = (Desk::new(), log_lines());
    let with_flow =
        |line: &str, flow: &str| format!("{},{flow},0\n", line.rsplitn(3, ',').last().unwrap());
    let scores = |files: &[(&str, &[String])], data: &str| {
        for (name, lines) in files {
            fs::write(desk.path(name), header.to_owned() + &lines.concat()).unwrap();
        }
        desk.succeed(&format!("fit {data} -o model"));
        desk.succeed("score model whole.csv")
    };
    (100..110).for_each(|row| lines[row] = with_flow(&lines[row], ""));
    let whole = scores(&[("whole.csv", &lines[..600])], "whole.csv");
    fs::create_dir(desk.path("days")).unwrap();
    assert_eq!(
        scores(
            &[
                ("days/9.csv", &lines[..250]),
                ("days/10.csv", &lines[250..600])
            ],
            "days"
        ),
        whole
    );
    assert_eq!(scores(&[], "days/9.csv days/10.csv"), whole);
    (100..110).for_each(|row| lines[row] = with_flow(&lines[row], "I/O Timeout"));
    for [before, after] in [
        ["01/Mar/2024:", " +0000"],
        ["Fri Mar  1 ", " 2024"],
        ["2024-03-01 ", " +0000 UTC"],
    ] {
        let spelled: Vec<_> = lines[..600]
            .iter()
            .map(|line| format!("{before}{}{after}{}", &line[11..19], &line[19..]))
            .collect();
        assert_eq!(
            scores(&[("other.csv", &spelled)], "other.csv"),
            whole,
            "{before}"
        );
    }

    let unread: Vec<_> = lines[..600]
        .iter()
        .map(|line| format!("Tag eins um {}", &line[11..]))
        .collect();
    fs::write(
        desk.path("unread.csv"),
        header.to_owned() + &unread.concat(),
    )
    .unwrap();
    desk.fail(
        1,
        "score model unread.csv",
        "holds \"Tag eins um 10:00:00\"",
    );
    fs::write(
        desk.path("unread.csv"),
        header.replace("when", "time") + &unread.concat(),
    )
    .unwrap();
    desk.fail(
        1,
        "fit unread.csv -o model",
        "holds \"Tag eins um 10:00:00\"",
    );
    assert!(
        desk.expect(0, "score model unread.csv")
            .1
            .contains("no column \"when\"")
    );
}
