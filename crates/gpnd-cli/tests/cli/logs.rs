use super::*;
use gpnd_core::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

/// A header, and a row a second. The level wanders, and the flow is high from row 800 to 849, and
/// from 1000 on.
fn log_lines() -> (&'static str, Vec<String>) {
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
    assert!(
        message.contains("is a log") && message.contains("never settle: level."),
        "{message}"
    );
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
    assert!(
        desk.expect(0, "score model backwards.csv")
            .1
            .contains("check the order")
    );
    assert!(
        desk.expect(0, "fit backwards.csv -o model")
            .1
            .contains("runs backwards")
    );
}
