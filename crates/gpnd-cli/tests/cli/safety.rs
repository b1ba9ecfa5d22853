use super::*;
use std::io::Write;
use std::process::Stdio;

#[test]
fn failures_leave_existing_files_as_they_were() {
    let desk = Desk::fitted();
    let model = fs::read(desk.path("model")).unwrap();
    fs::write(desk.path("cut"), &model[..model.len() / 2]).unwrap();
    fs::write(desk.path("copy"), &model).unwrap();
    for (status, arguments, cause) in [
        (1, "fit good/00.png -o model", "at least 3"),
        (1, "fit missing -o model", "missing"),
        (1, "fit good -o model --latent 999", "latent"),
        (1, "fit good -o model --device cuda:99", "cuda"),
        (
            2,
            "fit good -o model --false-alarm-rate 5",
            "between 0 and 1",
        ),
        (2, "fit good -o model --epochs 0", "--epochs"),
        (1, "score model good -o model", "reads it"),
        (1, "score model good -o good/07.png", "reads it"),
        (1, "score copy good -o model", "it is a model"),
        (
            1,
            "fit good -o model --calibration ./good",
            "are training samples",
        ),
        (1, "eval model good --report ./model", "reads it"),
        (1, "calibrate model good/00.png -o model", "at least 3"),
        (1, "score cut good -o model", "truncated"),
        (1, "info good/00.png", "not a gpnd model"),
    ] {
        desk.fail(status, arguments, cause);
        assert!(
            fs::read(desk.path("model")).unwrap() == model,
            "gpnd {arguments}"
        );
    }
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 4);
}

#[test]
fn an_unwritable_output_is_found_before_training() {
    Desk::new().fail(
        1,
        "fit good -o no/folder/model --epochs 1000000",
        "cannot write no/folder/model",
    );
}

#[cfg(unix)]
#[test]
fn a_write_that_runs_out_of_room_leaves_the_old_model_whole() {
    let desk = Desk::fitted();
    let model = fs::read(desk.path("model")).unwrap();
    let script = "trap '' XFSZ; ulimit -f 16; exec \"$0\" fit good -o model --epochs 1";
    let output = Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_gpnd")])
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("cannot write")
    );
    assert!(fs::read(desk.path("model")).unwrap() == model);
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 2);
}

#[test]
fn a_killed_fit_resumes_to_the_model_of_an_unbroken_one() {
    let desk = Desk::new();
    fs::write(desk.path("split.toml"), "cross_fit = false").unwrap();
    // The run must outlast the first checkpoint, however fast the machine is.
    let fit = (12..20)
        .map(|power| format!("fit good --config split.toml --epochs {}", 1 << power))
        .find(|fit| {
            let mut child = desk
                .command(&format!("{fit} -o model --quiet"))
                .spawn()
                .unwrap();
            while !desk.path("model.checkpoint").exists() && child.try_wait().unwrap().is_none() {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            child.kill().unwrap();
            child.wait().unwrap();
            desk.path("model.checkpoint").exists()
        });
    let fit = fit.unwrap();
    desk.succeed("fit good -o other --epochs 1");
    for command in [
        "score other good -o",
        "eval other good --report",
        "export other -o",
        "calibrate other good -o",
        "fit good -o",
    ] {
        desk.fail(
            1,
            &format!("{command} model.checkpoint"),
            "checkpoint of a fit",
        );
    }
    desk.fail(
        1,
        &format!("{fit} -o model --resume --latent 3"),
        "other settings",
    );
    desk.fail(
        1,
        &format!("{fit} -o model --resume --threads 97"),
        "threads",
    );
    desk.succeed(&format!("{fit} -o model --resume"));
    desk.succeed(&format!("{fit} -o unbroken"));
    assert!(fs::read(desk.path("model")).unwrap() == fs::read(desk.path("unbroken")).unwrap());
    assert!(!desk.path("model.checkpoint").exists());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let desk = Desk::fitted();
    for arguments in [
        "score model good",
        "score model good --heat-maps maps",
        "info model",
        "eval model good --quiet",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = desk
            .command(arguments)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "gpnd {arguments}"
        );
    }
    assert_eq!(fs::read_dir(desk.path("maps")).unwrap().count(), 60);
}

#[test]
fn no_spelling_of_an_input_lets_an_output_replace_it() {
    let desk = Desk::fitted();
    let record = [3; 3073];
    for name in ["1", "2", "3", "4", "5"].map(|part| format!("data_batch_{part}")) {
        fs::write(desk.path(&format!("cifar/{name}.bin")), record).unwrap();
    }
    fs::write(desk.path("cifar/test_batch.bin"), record).unwrap();
    write_labels_npz(&desk.path("labels.npz"), &[7; 60]);
    fs::write(
        desk.path("lots.csv"),
        "lot\n".to_owned() + &"1\n2\n".repeat(30),
    )
    .unwrap();
    fs::hard_link(desk.path("lots.csv"), desk.path("linked.csv")).unwrap();
    for class in ["a", "b"] {
        fs::copy(
            desk.path("good/00.png"),
            desk.path(&format!("kinds/{class}/0.png")),
        )
        .unwrap();
    }
    for (command, output) in [
        ("fit good --groups labels.npz:y -o", "labels.npz"),
        ("fit good --labels labels.npz:y -o", "labels.npz"),
        (
            "eval model good --labels labels.npz:y --report",
            "labels.npz",
        ),
        ("fit good --groups lots.csv -o", "linked.csv"),
        ("fit kinds --classes a -o", "kinds/a/../b/0.png"),
        ("fit cifar -o", "cifar/data_batch_4.bin"),
        ("calibrate model cifar -o", "cifar/data_batch_1.bin"),
        ("fit cifar -o", "cifar/test_batch.bin"),
        ("eval model good --masks kinds --report", "kinds/a/0.png"),
    ] {
        let before = fs::read(desk.path(output)).unwrap();
        desk.fail(1, &format!("{command} {output}"), "cannot write");
        assert!(fs::read(desk.path(output)).unwrap() == before, "{command}");
    }
    for _ in 0..2 {
        desk.succeed("score model good -o good/scores.csv");
    }
}

fn write_labels_npz(path: &std::path::Path, labels: &[u8]) {
    let len = labels.len();
    let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({len},), }}\n");
    let header_len = (header.len() as u16).to_le_bytes();
    let array = [
        b"\x93NUMPY\x01\x00",
        &header_len[..],
        header.as_bytes(),
        labels,
    ]
    .concat();
    let mut archive = zip::ZipWriter::new(fs::File::create(path).unwrap());
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file("y.npy", stored).unwrap();
    archive.write_all(&array).unwrap();
    archive.finish().unwrap();
}

#[cfg(unix)]
#[test]
fn control_characters_in_names_are_never_printed() {
    const NAME: &str = "a\u{1b}[2J\u{7}\u{9b}\rb";
    let desk = Desk::fitted();
    let image = part(100, 16, 16);
    for name in ["good/0.png".into(), format!("{NAME}/{NAME}.png")] {
        image.save(desk.path(&format!("test/{name}"))).unwrap();
    }
    fs::write(desk.path(&format!("test/good/{NAME}.png")), "cut").unwrap();
    fs::write(desk.path(&format!("test/{NAME}.gif")), "").unwrap();
    let rows: String = (0..60)
        .map(|row| format!("{},{}\n", row % 7, row % 11))
        .collect();
    fs::write(desk.path("rows.csv"), format!("x,\"{NAME}\"\n{rows}")).unwrap();
    desk.succeed("fit rows.csv -o of-rows --epochs 1");
    for (status, arguments) in [
        (1, "score model test".into()),
        (1, "eval model test".into()),
        (1, "eval model test --json".into()),
        (1, "eval model test --normal fine".into()),
        (1, format!("info {NAME}")),
        (2, format!("score model good {NAME}")),
        (0, "info of-rows".into()),
        (0, "info of-rows --json".to_owned()),
    ] {
        let (results, messages) = desk.expect(status, &arguments);
        let text = results + &messages;
        assert!(
            text.contains(r"\x9B") || text.contains(r"\u009b"),
            "{text:?}"
        );
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
    }
}
