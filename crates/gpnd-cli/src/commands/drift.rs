use crate::console::Console;
use anyhow::Result;
use clap::Args;
use gpnd_core::Detector;
use gpnd_core::candle::Device;
use gpnd_core::data::{Dataset, printable};
use std::io::{self, Write};
use std::path::PathBuf;

/// Say whether the source of the samples has changed since the model was calibrated
#[derive(Args)]
#[command(after_help = "\
The samples are taken in order, and need no labels. Defects here and there are not drift.
The exit status is 0 with drift and without.

Examples:
  gpnd drift line3.safetensors parts/this-week
  gpnd drift pump.safetensors march.csv --json")]
pub struct Drift {
    #[command(flatten)]
    saved: super::Saved,
    /// The samples, oldest first
    data: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Drift {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let detector = self.saved.load(None, device, console)?;
        let samples = super::open(&self.data, None, console)?;
        let drift = gpnd_eval::Drift::new(&detector, &super::form(&detector, &samples, console)?)?;
        if self.json {
            super::print_json(&drift.to_json(&detector, &samples))?;
        } else {
            describe(&drift, &detector, &samples, &mut io::stdout())?;
        }
        super::report_failures(&drift.failures, drift.failures.len(), drift.watched)
    }
}

fn describe(
    drift: &gpnd_eval::Drift,
    detector: &Detector,
    samples: &Dataset,
    out: &mut impl Write,
) -> io::Result<()> {
    let Some(alert) = drift.alert else {
        return writeln!(
            out,
            "No drift found in {} samples, against {} independent calibration samples.",
            drift.watched,
            detector.calibration().len()
        );
    };
    let place = |index: u64| match samples.file(index as usize) {
        Some(_) => format!("sample {index} ({})", samples.id(index as usize)),
        None => format!("sample {index}"),
    };
    let (at, since) = (place(alert.at), place(alert.since));
    writeln!(out, "Drift at {at}. It began near {since}.")?;
    writeln!(out, "{}.", gpnd_eval::effect_of_drift(alert))?;
    for column in &drift.columns {
        let name = printable(&column.measure);
        match column.shift.zip(column.spread) {
            Some((shift, spread)) => writeln!(
                out,
                "  {name}: moved by {shift:+.1} standard deviations, with {spread:.1} times its usual spread"
            )?,
            None => writeln!(out, "  {name}: to blame in most rows")?,
        }
    }
    let learn = match detector.model_name() {
        "patches" | "series" => "gpnd update or a new fit learns the change",
        _ => "gpnd fit learns them afresh",
    };
    writeln!(
        out,
        "If the samples since then are normal, {learn}. After a small change, gpnd calibrate is enough."
    )
}
