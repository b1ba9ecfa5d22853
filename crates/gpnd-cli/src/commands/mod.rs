//! One file for each command.

mod calibrate;
mod columns;
mod completions;
mod drift;
mod eval;
mod export;
mod fit;
mod info;
mod reproduce;
mod score;
mod update;

pub use calibrate::Calibrate;
pub use completions::Completions;
pub use drift::Drift;
pub use eval::Eval;
pub use export::Export;
pub use fit::Fit;
pub use info::Info;
pub use reproduce::Reproduce;
pub use score::{FoundNovel, Score};
pub use update::Update;

use crate::console::{self, Console};
use anyhow::{Result, bail};
use gpnd_core::candle::Device;
use gpnd_core::data::{self, Dataset, Labels, printable};
use gpnd_core::series::SeriesModel;
use gpnd_core::{Detector, Note};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The class of a novel sample.
const UNKNOWN: &str = "unknown";
/// More failed samples than this are counted, but not named.
const FAILURES_NAMED: usize = 1000;
const LIMITS_NAMED: usize = 8;

fn open(path: &Path, labels: Option<&Path>, console: &Console) -> Result<Dataset> {
    open_grouped(&[path.to_owned()], labels, None, console)
}

fn open_grouped(
    paths: &[PathBuf],
    labels: Option<&Path>,
    groups: Option<&str>,
    console: &Console,
) -> Result<Dataset> {
    let mut dataset = data::open_all(paths)?;
    if dataset.is_empty() {
        bail!(data::Error::Empty {
            origin: dataset.origin().to_owned()
        });
    }
    if let Some(labels) = labels {
        dataset = dataset.with_labels(Labels::open(labels)?)?;
    }
    if let Some(groups) = groups {
        dataset = dataset.with_groups_from(groups)?;
    }
    say_data_notes(&dataset, 0, console);
    Ok(dataset)
}

/// Passes on the notes after the first that were `said`.
fn say_data_notes(data: &Dataset, said: usize, console: &Console) {
    for note in &data.notes()[said..] {
        console.say(printable(&format!("{}: {note}", data.origin())));
    }
}

/// The samples as the `detector` forms them. It passes on what that finds out.
fn form(detector: &Detector, data: &Dataset, console: &Console) -> Result<Dataset> {
    let formed = detector.form(data)?;
    say_data_notes(&formed, data.notes().len(), console);
    Ok(formed)
}

/// Passes on what a fit or a calibration found out about its data.
fn say_notes(notes: &[Note], console: &Console) {
    for note in notes {
        console.say(printable(&note.to_string()));
    }
}

/// Says what a new model catches, of synthetic faults and of any known `defects`.
fn say_what_it_catches(
    detector: &Detector,
    defects: Option<&Dataset>,
    console: &Console,
) -> Result<()> {
    if let Some(found) = detector.detection_limits() {
        let named: Vec<_> = found
            .limits
            .iter()
            .take(LIMITS_NAMED)
            .map(ToString::to_string)
            .collect();
        let more = if found.limits.len() > LIMITS_NAMED {
            "; gpnd info has the other columns"
        } else {
            ""
        };
        console.say(format_args!(
            "Nine times in ten it catches {}{more}.",
            named.join(", ")
        ));
    }
    if let Some(defects) = defects {
        writeln!(io::stdout(), "{}", detector.trade_off(defects)?)?;
    }
    Ok(())
}

/// Tells whoever may pass the file on.
fn say_if_it_holds_rows(detector: &Detector, file: &Path, console: &Console) {
    if let Some(model) = detector.neighbour_model() {
        console.say(format_args!(
            "{} holds {} of the training rows, so share it only as you would those.",
            file.display(),
            model.rows()
        ));
    } else if detector.model::<SeriesModel>().is_some() {
        console.say(format_args!(
            "{} holds short stretches of the training rows, so share it only as you would those.",
            file.display()
        ));
    }
}

/// A saved model, and where its backbone is.
#[derive(clap::Args)]
struct Saved {
    /// The model
    model: PathBuf,
    /// The folder with the model's backbone [default: where it was, or the Hugging Face cache]
    #[arg(long, value_name = "DIR")]
    backbone: Option<PathBuf>,
}

impl Saved {
    /// `output` is the file that the command will write.
    fn load(&self, output: Option<&Path>, device: &Device, console: &Console) -> Result<Detector> {
        let mut detector = Detector::load(&self.model)?.to_device(device)?;
        self.protect_weights(output, &detector)?;
        if let Some(folder) = &self.backbone {
            detector = detector.with_backbone(folder)?;
        }
        detector.prepare(console.downloads())?;
        Ok(detector)
    }

    fn protect_weights(&self, output: Option<&Path>, detector: &Detector) -> Result<()> {
        let recorded = detector
            .summary()
            .backbone
            .as_ref()
            .and_then(|backbone| backbone.folder.as_ref());
        let mut folders = self.backbone.iter().chain(recorded);
        output.map_or(Ok(()), |output| {
            folders.try_for_each(|folder| crate::output::protect_weights(output, folder))
        })
    }
}

/// Names the samples that could not be scored, and fails if there were any.
fn report_failures(named: &[gpnd_core::Error], failed: usize, total: usize) -> Result<()> {
    named.iter().take(FAILURES_NAMED).for_each(console::error);
    if failed > 0 {
        bail!("{failed} of {total} samples could not be scored; the results cover the others");
    }
    Ok(())
}

fn print_json(object: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escaped(&format!("{object:#}")))
}

/// JSON's own escapes leave out the control characters above 126, which terminals obey too.
fn escaped(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(c)),
            _ => text.push(c),
        }
    }
    text
}
