//! The commands of the guide's walk-throughs, as they are written there, on made-up data.

use super::*;
use gpnd_core::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

/// Runs those under the `heading`, of which the README must show the first. Gives all that they print.
fn walk(desk: &Desk, heading: &str) -> String {
    let page = |name| fs::read_to_string(format!("{}/../../{name}", env!("CARGO_MANIFEST_DIR")));
    let (guide, readme) = (page("docs/guide.md").unwrap(), page("README.md").unwrap());
    let section = guide.lines().skip_while(|&line| line != heading).skip(1);
    let lines = section.take_while(|line| !line.starts_with('#'));
    let commands = Vec::from_iter(lines.filter_map(|line| line.strip_prefix("gpnd ")));
    assert!(readme.contains(commands[0]), "{}", commands[0]);
    let printed = commands.iter().map(|command| desk.expect(0, command));
    printed.map(|(results, notes)| results + &notes).collect()
}

fn read(desk: &Desk, name: &str) -> String {
    fs::read_to_string(desk.path(name)).unwrap()
}

/// These are too small to need a backbone, since tests download nothing.
#[test]
fn photographs() {
    let desk = Desk(tempfile::tempdir().unwrap());
    let save = |image: GrayImage, name| image.save(desk.path(&format!("parts/{name}.png")));
    for index in 0..150 {
        save(part(index, 16, 16), format!("good/{index}")).unwrap();
    }
    for index in 200..210 {
        save(part(index, 16, 16), format!("test/good/{index}")).unwrap();
        save(chipped(index, 16, 16), format!("test/chipped/{index}")).unwrap();
    }
    save(chipped(300, 16, 16), "today/0417".to_owned()).unwrap();
    walk(&desk, "### Photographs");
    assert!(rows(&read(&desk, "today.csv"))[0].3);
    assert!(read(&desk, "defects.jsonl").contains("0417.png"));
    assert!(desk.path("maps/0417.png.heat.png").is_file());
    assert!(read(&desk, "report.html").contains("chipped"));
}

#[test]
fn a_sheet() {
    let (desk, mut rng) = (Desk::new(), ChaCha8Rng::seed_from_u64(0));
    let mut text = "serial,machine,heat,flow\n".to_owned();
    fs::write(desk.path("today.csv"), text.clone() + "T1,mill,20.5,90\n").unwrap();
    for row in 0..200 {
        let (machine, heat) = [("mill", 20.0), ("lathe", 30.0)][rng.random_range(0..2)];
        let [heat, flow] = [heat, 50.0].map(|least| least + rng.random::<f64>());
        text += &format!("S{row},{machine},{heat:.3},{flow:.3}\n");
    }
    fs::write(desk.path("passed.csv"), text).unwrap();
    walk(&desk, "### A sheet");
    let results = read(&desk, "results.csv");
    assert!(results.contains(",true,flow = 90 (expected 50") && results.ends_with(",T1\n"));
}

#[test]
fn a_log() {
    let (desk, (header, lines)) = (Desk::new(), logs::log_lines());
    for (name, lines) in [("march.csv", &lines[..600]), ("april.csv", &lines[600..])] {
        fs::write(desk.path(name), header.to_owned() + &lines.concat()).unwrap();
    }
    let printed = walk(&desk, "### A log");
    assert!(printed.contains("is a log") && printed.contains("flow is high"));
    assert!(read(&desk, "events.jsonl").contains("flow is high"));
}

#[test]
fn the_papers() {
    let desk = Desk(tempfile::tempdir().unwrap());
    for index in 0..200 {
        let path = |class| desk.path(&format!("mnist/{class}/{index}.png"));
        part(index, 16, 16).save(path(7)).unwrap();
        chipped(index, 16, 16).save(path(1)).unwrap();
    }
    let printed = walk(&desk, "### The papers");
    assert!(printed.contains("gpndi-paper") && printed.contains("pca"));
    assert!(printed.contains(&read(&desk, "results/one-class-mnist.md")));
}

#[cfg(unix)]
#[test]
fn bash_completes_an_option() {
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(gpnd fit --false-alarm-) COMP_CWORD=2
        _gpnd gpnd --false-alarm- fit
        echo "${COMPREPLY[@]}""#;
    let arguments = ["-c", script, env!("CARGO_BIN_EXE_gpnd")];
    let output = Command::new("bash").args(arguments).output().unwrap();
    assert_eq!(output.stdout, b"--false-alarm-rate\n");
}
