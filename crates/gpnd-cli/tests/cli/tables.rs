use super::*;

#[test]
fn columns_are_matched_by_name_whatever_the_spreadsheet_did() {
    let desk = Desk::new();
    let lines: String = (0..200)
        .map(|i| {
            format!(
                "P{i},{0},{1}\n",
                20.0 + f64::from(i % 50) / 5.0,
                2.0 + f64::from(i % 50) / 50.0 + f64::from(i % 7) / 200.0
            )
        })
        .collect();
    fs::write(
        desk.path("normal.csv"),
        format!("id,heat,pressure\n{lines}"),
    )
    .unwrap();
    desk.succeed("fit normal.csv -o model");
    assert_eq!(
        desk.json("info model --json")["input_shape"],
        serde_json::json!([2])
    );

    fs::write(
        desk.path("clean.csv"),
        "id,heat,pressure\nA,25.5,2.56\nB,21.5,2.9\n",
    )
    .unwrap();
    fs::write(
        desk.path("saved.csv"),
        "\u{feff}Line 3\r\n\r\nPressure;Heat\r\n2,56;25,5\r\n2,9;21,5\r\n",
    )
    .unwrap();
    let rows = desk.score("clean.csv");
    assert!(!rows[0].3 && rows[1].3);
    assert_eq!(desk.score("saved.csv"), rows);

    fs::write(desk.path("short.csv"), "heat,flow\n25,1\n").unwrap();
    desk.fail(1, "score model short.csv", "pressure");
    desk.fail(1, "score model clean.csv --heat-maps maps", "vectors");
    desk.succeed("eval model clean.csv --report report.html");
    assert!(
        fs::read_to_string(desk.path("report.html"))
            .unwrap()
            .contains("pressure")
    );
}

#[test]
fn options_override_the_settings_file_and_a_misspelt_setting_is_refused() {
    let desk = Desk::new();
    fs::write(
        desk.path("a.toml"),
        "preset = \"paper\"\nwidth = 2\nepochs = 9\nlearning_rate = 0.001\n",
    )
    .unwrap();
    desk.succeed("fit good -o model --config a.toml --epochs 2");
    let info = desk.json("info model --json");
    assert!(info["preset"] == "paper" && info["width"] == 2 && info["iterations"] == 2);
    assert_eq!(info["training"]["learning_rate"], 0.001);

    fs::write(desk.path("b.toml"), "epoch = 9\n").unwrap();
    desk.fail(1, "fit good -o model --config b.toml", "epoch");
}
