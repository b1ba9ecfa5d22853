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
    // These rows rise in ramps, as a log's would.
    desk.succeed("fit normal.csv -o model --time none");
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
        "preset = \"paper\"\nwidth = 2\nepochs = 9\nbatch_size = 128\nlearning_rate = 0.004\n",
    )
    .unwrap();
    desk.succeed("fit good -o model --config a.toml --epochs 2");
    let info = desk.json("info model --json");
    assert!(info["preset"] == "paper" && info["width"] == 2 && info["iterations"] == 2);
    assert_eq!(info["training"]["learning_rate"], 0.004);

    fs::write(desk.path("b.toml"), "epoch = 9\n").unwrap();
    desk.fail(1, "fit good -o model --config b.toml", "epoch");
}

/// A mill runs cool and a lathe hot. Some flows are missing.
fn workshop(rows: std::ops::Range<u32>) -> String {
    let noise = |at: u32| ((f64::from(at) * 12.9898).sin() * 43758.5453).rem_euclid(1.0);
    let line = |row: u32| {
        let (machine, level) = [("mill", 20.0), ("lathe", 30.0)][usize::from(noise(3 * row) < 0.5)];
        let (heat, flow) = (level + noise(3 * row + 1), noise(3 * row + 2));
        let flow = if row % 20 == 7 {
            String::new()
        } else {
            format!("{flow:.4}")
        };
        format!("P{row},{machine},{heat:.4},{flow},0\n")
    };
    format!(
        "id,machine,heat,flow,anomaly\n{}",
        String::from_iter(rows.map(line))
    )
}

#[test]
fn a_table_of_mixed_columns_is_accounted_for_scored_and_judged() {
    let desk = Desk::new();
    fs::write(desk.path("normal.csv"), workshop(0..200)).unwrap();
    let (_, said) = desk.expect(0, "fit normal.csv -o model");
    let info = desk.succeed("info model");
    for line in [
        "numbers: heat, flow (5.0% missing)",
        "categories: machine (2 values)",
        "left out as identifiers: id",
        "left out as labels: anomaly",
    ] {
        assert!(said.contains(line) && info.contains(line), "{said}{info}");
    }

    let faults = "=1+1,oven,20.5,0.5,1\nP9,mill,what,0.5,0\n\"a,b\",mill,90,,1\n";
    fs::write(desk.path("new.csv"), workshop(200..300) + faults).unwrap();
    let (rows, said) = desk.expect(1, "score model new.csv --keep id,Heat");
    let rows = Vec::from_iter(rows.lines());
    assert_eq!(rows[0], "id,score,p_value,novel,kept_id,Heat");
    assert!(
        rows[101].ends_with(",true,'=1+1,20.5") && rows[102].ends_with(",true,\"a,b\",90"),
        "{rows:?}"
    );
    assert!(
        said.contains("\"what\"") && !said.contains("anomaly"),
        "{said}"
    );
    desk.fail(
        1,
        "score model new.csv --keep serial",
        "no column \"serial\"",
    );

    let judged: serde_json::Value =
        serde_json::from_str(&desk.expect(1, "eval model new.csv --json").0).unwrap();
    assert!(judged["misses"]["total"] == 2 && judged["misses"]["count"] == 0);
    assert!(judged["false_alarm_rate"].as_f64().unwrap() <= 0.12);

    let (plan, saved) = (
        desk.succeed("fit normal.csv --dry-run"),
        fs::read(desk.path("model")).unwrap(),
    );
    assert!(
        plan.starts_with("Model        neighbours") && desk.succeed("info model").ends_with(&plan),
        "{plan}"
    );
    desk.succeed("fit normal.csv -o model --dry-run --model autoencoder");
    assert!(fs::read(desk.path("model")).unwrap() == saved);
    let info = desk.json("info model --json");
    assert!(info["model"] == "neighbours" && info["method"].is_null());

    desk.succeed("fit normal.csv -o model --ignore machine");
    assert_eq!(
        desk.json("info model --json")["columns"],
        serde_json::json!(["heat", "flow"])
    );
    desk.fail(
        1,
        "fit normal.csv -o model --columns heat,speed",
        "no column \"speed\"",
    );
}

#[test]
fn damage_that_makes_the_parquet_decoder_panic_gives_only_an_error() {
    let desk = Desk::new();
    let mut file = fs::read("../gpnd-data/tests/tables/types.parquet").unwrap();
    file[677] = 2;
    fs::write(desk.path("damaged.parquet"), file).unwrap();
    let message = desk.expect(1, "fit damaged.parquet -o model").1;
    assert!(
        message.contains("it is damaged") && !message.contains("panicked"),
        "{message}"
    );
}

#[test]
fn rows_that_the_table_marks_as_faults_neither_train_nor_calibrate() {
    let desk = Desk::new();
    for (file, heading, start) in [
        ("a.csv", "anomaly", 0),
        ("b.csv", "anomaly", 500),
        ("c.csv", "target", 0),
    ] {
        let lines = (start..start + 200).map(|row: u32| {
            let [x, y] = [1.0, 2.0].map(|phase| (f64::from(row * row) * phase).sin());
            format!("{x},{y},{}\n", u32::from(row.is_multiple_of(10)))
        });
        let text = format!("heat,flow,{heading}\n{}", String::from_iter(lines));
        fs::write(desk.path(file), text).unwrap();
    }
    for (command, rows) in [
        ("fit c.csv --groups none", 180),
        ("fit a.csv --groups none --classes 0,1", 200),
        ("fit a.csv --groups none", 180),
    ] {
        desk.succeed(&format!("{command} -o model"));
        assert_eq!(desk.json("info model --json")["samples"]["training"], rows);
    }
    let message = desk.expect(0, "calibrate model b.csv -o model").1;
    assert!(message.contains("left out 20 samples"), "{message}");
}

#[test]
fn known_defects_give_a_threshold_to_store_and_no_output_replaces_the_training_rows() {
    let desk = Desk::new();
    fs::write(desk.path("normal.csv"), workshop(0..200)).unwrap();
    fs::write(
        desk.path("test.csv"),
        workshop(200..220) + "P1,mill,90,0.5,1\nP2,mill,-90,0.5,1\n",
    )
    .unwrap();
    let (table, said) = desk.expect(0, "fit normal.csv -o model --known-defects test.csv");
    assert!(table.starts_with("2 of 2 defects are caught"), "{table}");
    assert!(
        said.contains("it catches heat off by") && said.contains("holds 200 of the training rows"),
        "{said}"
    );
    assert_eq!(
        desk.json("info model --json")["detection_limits"][1]["column"],
        "flow"
    );
    assert_eq!(
        desk.json("eval model test.csv --json")["trade_off"]["caught"],
        2
    );

    #[cfg(unix)]
    fs::set_permissions(
        desk.path("model"),
        std::os::unix::fs::PermissionsExt::from_mode(0o600),
    )
    .unwrap();
    desk.succeed("calibrate model --threshold 1.5 -o copy");
    desk.succeed("export model -o graph.onnx");
    assert_eq!(desk.json("info copy --json")["threshold"], 1.5);
    let permissions = |name| fs::metadata(desk.path(name)).unwrap().permissions();
    assert!(
        permissions("copy") == permissions("model")
            && permissions("graph.onnx") == permissions("model")
    );

    for command in [
        "score model test.csv",
        "fit test.csv",
        "export model",
        "calibrate model --threshold 1",
    ] {
        desk.fail(1, &format!("{command} -o normal.csv"), "it holds samples");
    }
    desk.succeed("score model test.csv -o results.csv");
    desk.succeed("score model normal.csv -o results.csv");
}
