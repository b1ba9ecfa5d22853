use crate::console::Console;
use crate::output::{keep_permissions, protect_inputs};
use anyhow::Result;
use clap::Args;
use gpnd_core::AtomicFile;
use gpnd_core::candle::Device;
use std::path::PathBuf;

/// Add good photographs or a normal stretch of a log, such as false alarms, to a model, without the earlier ones
#[derive(Args)]
#[command(after_help = "\
No score rises and the threshold stays, so the false-alarm rate can only fall.
Check the samples first: a fault that is added is no longer found.

Examples:
  gpnd update pump.safetensors since-the-overhaul.csv -o pump.safetensors
  gpnd update line3.safetensors parts/false-alarms -o line3-b.safetensors")]
pub struct Update {
    #[command(flatten)]
    saved: super::Saved,
    /// Good photographs, or normal rows
    data: PathBuf,
    /// Where to save the new model; it may be MODEL
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
}

impl Update {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let old = self.saved.load(Some(&self.output), device, console)?;
        let normal = super::open(&self.data, None, console)?;
        protect_inputs(&self.output, &normal, [])?;
        AtomicFile::create(&self.output)?;

        let new = old.update(&normal)?;
        new.save(&self.output)?;
        keep_permissions(&self.saved.model, &self.output)?;
        super::say_notes(new.notes(), console);
        console.say(format_args!(
            "Saved {}, which has learned {} samples in all. The threshold is the same, and flags no more normal ones than before. gpnd calibrate on other normal samples sets it anew.",
            self.output.display(),
            new.summary().samples.training,
        ));
        Ok(())
    }
}
