use crate::arguments::rate;
use crate::console::Console;
use crate::output::{keep_permissions, protect_all_but_models, protect_inputs};
use anyhow::{Result, anyhow};
use clap::Args;
use gpnd_core::candle::Device;
use gpnd_core::{AtomicFile, Error, EventRate, Recalibration};
use std::path::{Path, PathBuf};

/// Set a model's threshold from new normal samples, without training again
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpnd calibrate line3.safetensors parts/good-new-lamp -o line3-new-lamp.safetensors
  gpnd calibrate line3.safetensors --known-defects parts/rejects --threshold 4.1 -o line3.safetensors")]
pub struct Calibrate {
    #[command(flatten)]
    saved: super::Saved,
    /// Normal samples that the model was not trained on
    #[arg(required_unless_present_any = ["threshold", "known_defects", "false_alarm_rate", "false_alarms"])]
    data: Option<PathBuf>,
    /// Where to save the new model; it may be MODEL
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Each sample's part or lot, which then counts once, as for fit
    #[arg(long, value_name = "FILE|REGEX|none")]
    groups: Option<String>,
    /// The share of normal samples to flag [default: the model's if it was named, or else as for fit]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    false_alarm_rate: Option<f64>,
    /// For a log, how often a false event may come, such as 1/week
    #[arg(long, value_name = "N/TIME", conflicts_with_all = ["false_alarm_rate", "threshold"])]
    false_alarms: Option<EventRate>,
    /// Flag the scores above this, such as one from the table of --known-defects
    #[arg(
        long,
        value_name = "X",
        conflicts_with = "false_alarm_rate",
        allow_negative_numbers = true
    )]
    threshold: Option<f64>,
    /// Say how many of these are caught, and what other thresholds would do
    #[arg(long, value_name = "DATA")]
    known_defects: Option<PathBuf>,
    /// Calibrate on these classes only
    #[arg(long, value_name = "0,3", value_delimiter = ',', requires = "data")]
    classes: Vec<String>,
    /// Let even samples that score far beyond the rest set the threshold
    #[arg(long, requires = "data")]
    keep_outliers: bool,
    /// Go ahead though only much larger faults will be caught
    #[arg(long, requires = "data")]
    force: bool,
}

impl Calibrate {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let old = self.saved.load(Some(&self.output), device, console)?;
        let open =
            |path: &Path, groups| super::open_grouped(&[path.to_owned()], None, groups, console);
        let normal = self
            .data
            .as_deref()
            .map(|path| open(path, self.groups.as_deref()))
            .transpose()?;
        let defects = self
            .known_defects
            .as_deref()
            .map(|path| open(path, None))
            .transpose()?;
        for data in normal.iter().chain(&defects) {
            protect_inputs(&self.output, data, self.groups.iter().map(Path::new))?;
        }
        protect_all_but_models(&self.output)?;
        AtomicFile::create(&self.output)?;

        let mut new = match (normal, self.false_alarm_rate) {
            (Some(normal), false_alarm_rate) => {
                let normal = if self.classes.is_empty() {
                    normal
                } else {
                    normal.keep_classes(&self.classes)?
                };
                let options = Recalibration {
                    false_alarm_rate,
                    keep_outliers: self.keep_outliers,
                    force: self.force,
                };
                old.calibrate_with(&normal, options)
                    .map_err(|error| match error {
                        Error::WouldGoBlind { .. } => anyhow!("{error} with --force"),
                        error => error.into(),
                    })?
            }
            (None, Some(rate)) => old.with_false_alarm_rate(rate)?,
            (None, None) => old.clone(),
        };
        if let Some(rate) = self.false_alarms {
            new = new.with_false_alarms(rate)?;
        }
        if let Some(threshold) = self.threshold {
            new = new.with_threshold(threshold)?;
        }
        new.save(&self.output)?;
        keep_permissions(&self.saved.model, &self.output)?;
        super::say_notes(new.notes(), console);
        console.say(format_args!(
            "Saved {}: with {} calibration samples, the threshold moved from {:.4} to {:.4}.",
            self.output.display(),
            new.calibration().len(),
            old.threshold(),
            new.threshold(),
        ));
        super::say_what_it_catches(&new, defects.as_ref(), console)
    }
}
