//! The `gpnd` binary, run as a user runs it.

mod drift;
mod evaluation;
mod logs;
mod manual;
mod methods;
mod photos;
mod reasons;
mod safety;
mod streams;
mod tables;

use gpnd_core::data::image::{GrayImage, Luma};
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

/// A scratch folder that commands run in.
struct Desk(tempfile::TempDir);

impl Desk {
    /// With 60 pictures in `good/`.
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for index in 0..60 {
            part(index, 16, 16)
                .save(desk.path(&format!("good/{index:02}.png")))
                .unwrap();
        }
        desk
    }

    /// With a `model` fitted on them.
    fn fitted() -> Self {
        let desk = Self::new();
        // Cross-fitting would take six times as long.
        fs::write(desk.path("split.toml"), "cross_fit = false").unwrap();
        desk.succeed("fit good -o model --epochs 150 --config split.toml");
        fs::remove_file(desk.path("split.toml")).unwrap();
        desk
    }

    /// Makes the parent folder too.
    fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gpnd"));
        command
            .current_dir(self.0.path())
            .args(arguments.split(' '));
        command
    }

    /// Gives standard output and standard error.
    #[track_caller]
    fn expect(&self, status: i32, arguments: &str) -> (String, String) {
        let Output {
            status: found,
            stdout,
            stderr,
        } = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "gpnd {arguments}: {stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    fn succeed(&self, arguments: &str) -> String {
        self.expect(0, arguments).0
    }

    #[track_caller]
    fn fail(&self, status: i32, arguments: &str, cause: &str) {
        let message = self.expect(status, arguments).1;
        assert!(message.contains(cause), "gpnd {arguments}: {message}");
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.succeed(arguments)).unwrap()
    }

    #[track_caller]
    fn score(&self, data: &str) -> Vec<Row> {
        rows(&self.succeed(&format!("score model {data}")))
    }
}

/// The id, score, p-value and verdict.
type Row = (String, f64, f64, bool);

fn rows(text: &str) -> Vec<Row> {
    assert!(text.starts_with("id,score,p_value,novel\n"), "{text}");
    csv::Reader::from_reader(text.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

/// A soft spot whose place depends on `index`.
fn part(index: u32, width: u32, height: u32) -> GrayImage {
    let [across, down] = [0.618, 0.414].map(|step| 0.4 + 0.2 * (index as f32 * step).fract());
    GrayImage::from_fn(width, height, |x, y| {
        let distance = ((x as f32 + 0.5) / width as f32 - across)
            .hypot((y as f32 + 0.5) / height as f32 - down);
        Luma([(20.0 + 200.0 * (-30.0 * distance * distance).exp()) as u8])
    })
}

/// The same with its top right corner white.
fn chipped(index: u32, width: u32, height: u32) -> GrayImage {
    let mut image = part(index, width, height);
    for (x, y, pixel) in image.enumerate_pixels_mut() {
        if 4 * x >= 3 * width && 4 * y < height {
            *pixel = Luma([255]);
        }
    }
    image
}
