use crate::arguments::rate;
use crate::console::Console;
use crate::output::protect_inputs;
use anyhow::Result;
use clap::Args;
use gpnd_core::AtomicFile;
use gpnd_core::candle::Device;
use std::path::{Path, PathBuf};

/// Set a model's threshold from new normal samples, without training again
#[derive(Args)]
#[command(after_help = "\
Example:
  gpnd calibrate line3.safetensors parts/good-new-lamp -o line3-new-lamp.safetensors")]
pub struct Calibrate {
    #[command(flatten)]
    saved: super::Saved,
    /// Normal samples that the model was not trained on
    data: PathBuf,
    /// Where to save the new model; it may be MODEL
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Each sample's part or lot, which then counts once, as for fit
    #[arg(long, value_name = "FILE|REGEX|none")]
    groups: Option<String>,
    /// The share of normal samples to flag [default: the model's if it was named, or else as for fit]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    false_alarm_rate: Option<f64>,
}

impl Calibrate {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let old = self.saved.load(Some(&self.output), device, console)?;
        let normal = super::open_grouped(&self.data, None, self.groups.as_deref(), console)?;
        protect_inputs(&self.output, &normal, self.groups.iter().map(Path::new))?;
        AtomicFile::create(&self.output)?;

        let new = match self.false_alarm_rate {
            Some(rate) => old.calibrate(&normal, rate)?,
            None => old.recalibrate(&normal)?,
        };
        new.save(&self.output)?;
        super::say_notes(new.notes(), console);
        console.say(format_args!(
            "Saved {}: {} independent samples moved the threshold from {:.4} to {:.4}.",
            self.output.display(),
            new.calibration().len(),
            old.threshold(),
            new.threshold(),
        ));
        Ok(())
    }
}
