//! `score MODEL -`, and the audit trail.

use super::*;
use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

/// With a `model` of a log's first 600 rows, and the next 800 in `later.csv`. Also gives that file's text.
fn with_log() -> (Desk, String) {
    let (desk, (header, lines)) = (Desk::new(), logs::log_lines());
    let [normal, later] =
        [&lines[..600], &lines[600..]].map(|lines| header.to_owned() + &lines.concat());
    fs::write(desk.path("normal.csv"), normal).unwrap();
    fs::write(desk.path("later.csv"), &later).unwrap();
    desk.succeed("fit normal.csv -o model --window 8");
    (desk, later)
}

fn piped(desk: &Desk, status: i32, arguments: &str, input: impl AsRef<[u8]>) -> String {
    fs::write(desk.path("input"), input).unwrap();
    let output = desk
        .command(arguments)
        .stdin(fs::File::open(desk.path("input")).unwrap())
        .output()
        .unwrap();
    assert_eq!(
        output.status.code(),
        Some(status),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn objects(lines: &str, key: &str) -> Vec<Value> {
    let all = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|object| object.get(key).is_some()).collect()
}

#[test]
fn each_row_is_answered_before_the_next_is_sent_as_in_its_file() {
    let (desk, text) = with_log();
    let expected =
        desk.succeed("score model later.csv --json --explain --keep when --events file.jsonl");
    let mut command =
        desk.command("score model - --json --explain --keep when --events stream.jsonl --quiet");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) = (
        child.stdin.take().unwrap(),
        BufReader::new(child.stdout.take().unwrap()).lines(),
    );
    let (mut lines, mut others) = (text.lines(), String::new());
    writeln!(input, "{}", lines.next().unwrap()).unwrap();
    for (line, expected) in lines.zip(expected.lines()) {
        writeln!(input, "{line}").unwrap();
        let mut answers = output
            .by_ref()
            .map(Result::unwrap)
            .inspect(|line| others += &format!("{line}\n"));
        assert_eq!(
            answers.find(|line| line.starts_with("{\"id\"")).unwrap(),
            expected
        );
    }
    // The input is still open, and the last event under way.
    let events = objects(&others, "event");
    assert!(
        events.iter().any(|event| event["ended"] == true)
            && events.last().unwrap()["ended"] == false
    );
    assert_eq!(
        objects(&others, "drift")[0]["at"],
        desk.json("drift model later.csv --json")["at"]
    );
    drop(input);
    assert!(child.wait().unwrap().success());
    assert_eq!(
        fs::read(desk.path("stream.jsonl")).unwrap(),
        fs::read(desk.path("file.jsonl")).unwrap()
    );
}

#[test]
fn rows_as_people_send_them_get_the_same_scores() {
    let (desk, text) = with_log();
    let expected = desk.succeed("score model later.csv --json");
    let (header, rows) = text.split_once('\n').unwrap();
    let each = |change: &dyn Fn(Vec<&str>) -> String| {
        rows.lines()
            .map(|row| change(row.split(',').collect()) + "\n")
            .collect::<String>()
    };
    let middle = rows.len() / 2 + rows[rows.len() / 2..].find('\n').unwrap();
    for input in [
        rows.to_owned(),
        format!("sep=,\nconnected OK\nReport,,,,\n{text}"),
        format!("\u{feff}Log of pump 3\n\n{}\n{rows}", header.to_uppercase()).replace('\n', "\r\n"),
        text.replace(',', ";").replace('.', ","),
        format!("{header}\n{}\n{header}{}", &rows[..middle], &rows[middle..]),
        "flow\tlevel\tvalve\twhen\n".to_owned()
            + &each(&|it| format!("{}\t{}\t\"{}\"\t{}", it[3], it[2], it[1], it[0])),
        each(&|it| {
            format!(
                r#"{{"Flow":{},"level":{},"valve":"{}","when":"{}"}}"#,
                it[3], it[2], it[1], it[0]
            )
        }),
    ] {
        assert!(
            objects(&piped(&desk, 0, "score model - --json", &input), "p_value")
                == objects(&expected, "p_value"),
            "{}",
            &input[..200]
        );
    }
    // A header that lacks a column ends the run, though it comes late.
    let renamed = format!("{text}{}", text.replacen("flow", "flux", 1));
    assert_eq!(
        piped(&desk, 1, "score model -", renamed).lines().count(),
        801
    );
    // Without a header, neither a fragment nor a stray line spoils the rows after it.
    let answers = piped(
        &desk,
        1,
        "score model - --json",
        format!("open,50,0.5\n999\n{rows}"),
    );
    assert_eq!(
        ["p_value", "error"].map(|key| objects(&answers, key).len()),
        [801, 1]
    );
}

#[test]
fn a_bad_line_gets_its_error_and_the_stream_goes_on() {
    let (desk, text) = with_log();
    let lines: Vec<_> = text.lines().collect();
    let long = "1".repeat(gpnd_core::data::limits::MAX_ROW_BYTES + 9);
    let input = [
        lines[0],
        "soon,open,50,0.5,0",
        &long,
        lines[1],
        "1,2",
        "{",
        lines[2],
    ]
    .join("\n");
    let output = piped(&desk, 1, "score model -", input);
    let answers: Vec<_> = csv::Reader::from_reader(output.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(answers.len(), 6);
    for (id, (answer, cause)) in answers
        .iter()
        .zip(["soon", "limit", "", "line 5", "JSON", ""])
        .enumerate()
    {
        assert!(
            answer[0] == id.to_string()
                && answer[4].contains(cause)
                && answer[1].is_empty() != cause.is_empty(),
            "{answer:?}"
        );
    }
}

#[test]
fn paths_are_answered_and_a_novel_sample_can_fail_a_script() {
    let desk = Desk::fitted();
    chipped(70, 16, 16).save(desk.path("chipped.png")).unwrap();
    let answers = objects(
        &piped(
            &desk,
            1,
            "score model - --json",
            "chipped.png\nlost.png\n\ngood/03.png",
        ),
        "id",
    );
    assert_eq!(answers[0], desk.json("score model chipped.png --json"));
    assert!(
        answers[0]["regions"][0]["x"].as_u64() >= Some(8)
            && answers[1]["error"].is_string()
            && answers[2]["id"] == "good/03.png"
    );
    piped(&desk, 3, "score model - --fail-on-novel", "chipped.png\n");
    desk.expect(3, "score model chipped.png --fail-on-novel");
    desk.succeed("calibrate model --threshold 1e9 -o blind");
    desk.succeed("score blind chipped.png --fail-on-novel");
}

#[test]
fn results_name_their_model_and_a_model_its_parent() {
    let (desk, _) = with_log();
    let id = desk.json("info model --json")["model_id"].clone();
    desk.succeed("fit normal.csv -o again --window 8");
    assert_eq!(desk.json("info again --json")["model_id"], id);
    let results =
        desk.succeed("score model later.csv --json --false-alarm-rate 0.2 --events events.jsonl");
    let lines = objects(
        &(results + &fs::read_to_string(desk.path("events.jsonl")).unwrap()),
        "threshold",
    );
    assert!(lines.len() > 800 && lines.iter().all(|line| line["model_id"] == id));
    for command in ["eval", "drift"] {
        assert_eq!(
            desk.json(&format!("{command} model later.csv --json"))["model_id"],
            id
        );
    }
    for command in ["update model later.csv", "calibrate model --threshold 3"] {
        desk.succeed(&format!("{command} -o child"));
        let child = desk.json("info child --json");
        assert!(
            child["parent_id"] == id
                && child["model_id"] != id
                && child["gpnd_version"] == gpnd_core::VERSION
        );
    }
}
