use super::*;
use gpnd_core::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

/// Three gauges of one load, on two kinds of machine. A press draws 100 W more.
fn fitted(options: &str) -> Desk {
    let (desk, mut rng) = (Desk::new(), ChaCha8Rng::seed_from_u64(0));
    let row = |index: usize| {
        let load = rng.random_range(0.0..10.0);
        let [heat, flow, power] = [20.0, 50.0, 300.0 + 100.0 * (index % 2) as f64]
            .map(|base| base + load + rng.random_range(-0.1..0.1));
        format!("{heat},{flow},{power},{}\n", ["lathe", "press"][index % 2])
    };
    let rows: String = (0..400).map(row).collect();
    let text = format!("heat,=flow<b>,power,machine\n{rows}");
    fs::write(desk.path("normal.csv"), text).unwrap();
    desk.succeed(&format!("fit normal.csv -o model{options}"));
    desk
}

fn explained(desk: &Desk, rows: &str) -> Vec<String> {
    let text = format!("heat,=flow<b>,power,machine\n{rows}");
    fs::write(desk.path("new.csv"), text).unwrap();
    desk.succeed("score model new.csv --explain --keep power -o out.csv");
    let results = fs::read_to_string(desk.path("out.csv")).unwrap();
    let mut lines = results.lines();
    assert_eq!(lines.next(), Some("id,score,p_value,novel,why,power"));
    let why = |line: &str| line.split_once(",true,").unwrap().1.replace('"', "");
    lines.map(why).collect()
}

#[test]
fn the_column_to_blame_comes_first_with_its_value_and_the_one_expected() {
    let desk = fitted("");
    let rows = "28.50,52.5,302.5,lathe\n22.5,58,402.5,press\n25,55,305,oven\n,55.5,305.5,lathe\n";
    let starts = [
        "heat = 28.50 (expected 22.",
        "'=flow<b> = 58 (expected 52.",
        "machine = oven (expected lathe)",
        "heat is missing (expected 25.",
    ];
    let found = explained(&desk, rows);
    assert_eq!(found.len(), starts.len());
    for (why, start) in found.iter().zip(starts) {
        assert!(why.starts_with(start), "{why}");
    }
    desk.succeed("eval model new.csv --report report.html");
    let report = fs::read_to_string(desk.path("report.html")).unwrap();
    assert!(report.contains(starts[2]) && report.contains("=flow&lt;b&gt; = 58"));
}

#[test]
fn networks_give_reasons_too_and_images_have_none() {
    let desk = fitted(" --width 16 --epochs 30");
    let why = explained(&desk, "38,52.5,302.5,lathe\n").remove(0);
    assert!(why.starts_with("heat = 38 (expected "), "{why}");
    desk.succeed("fit good -o model --epochs 1 --width 2");
    desk.fail(1, "score model good --explain", "heat maps");
}
