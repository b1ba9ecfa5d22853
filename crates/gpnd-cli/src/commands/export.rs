use crate::console::Console;
use crate::output::{keep_permissions, protect_contents};
use anyhow::Result;
use clap::Args;
use gpnd_core::candle::Device;
use std::path::PathBuf;

/// Write a model as an ONNX graph, from samples to their scores, p-values and verdicts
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
    /// Take a camera's frames as they are: uint8, (N, height, width, channels), grey or RGB
    #[arg(long)]
    frames: bool,
}

impl Export {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let detector = self.saved.load(Some(&self.output), device, console)?;
        protect_contents(&self.output)?;
        let mut dims = detector.input_shape().dims();
        if self.frames {
            detector.export_onnx_for_frames(&self.output)?;
            dims = detector.preprocessing().source_shape().dims();
            dims.rotate_left(1);
        } else {
            detector.export_onnx(&self.output)?;
        }
        keep_permissions(&self.saved.model, &self.output)?;
        super::say_if_it_holds_rows(&detector, &self.output, console);
        console.say(format_args!(
            "Saved {}. It takes batches of {dims:?}, and a score above {} is novel.",
            self.output.display(),
            detector.threshold()
        ));
        Ok(())
    }
}
