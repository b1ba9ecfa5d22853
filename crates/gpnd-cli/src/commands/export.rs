use crate::console::Console;
use crate::output::{keep_permissions, protect_contents};
use anyhow::Result;
use clap::Args;
use gpnd_core::candle::Device;
use std::path::PathBuf;

/// Write a model as an ONNX graph, from samples to their scores and p-values
#[derive(Args)]
#[command(after_help = "\
A backbone goes into the graph, which then also gives heat maps. A model with a Jacobian or a
window in time cannot be exported.

Example:
  gpnd export line3.safetensors -o line3.onnx")]
pub struct Export {
    #[command(flatten)]
    saved: super::Saved,
    /// Where to write the graph
    #[arg(short, long, value_name = "FILE.onnx")]
    output: PathBuf,
}

impl Export {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let detector = self.saved.load(Some(&self.output), device, console)?;
        protect_contents(&self.output)?;
        detector.export_onnx(&self.output)?;
        keep_permissions(&self.saved.model, &self.output)?;
        super::say_if_it_holds_rows(&detector, &self.output, console);
        console.say(format_args!(
            "Saved {}. It takes batches of {:?}, and a score above {} is novel.",
            self.output.display(),
            detector.input_shape().dims(),
            detector.threshold()
        ));
        Ok(())
    }
}
