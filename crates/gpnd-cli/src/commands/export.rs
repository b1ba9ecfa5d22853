use crate::console::Console;
use crate::output::protect_contents;
use anyhow::Result;
use clap::Args;
use gpnd_core::Detector;
use std::path::PathBuf;

/// Write a model as an ONNX graph, from samples to their scores and p-values
#[derive(Args)]
#[command(after_help = "\
Models with a Jacobian or a backbone cannot be exported.

Example:
  gpnd export line3.safetensors -o line3.onnx")]
pub struct Export {
    /// The model
    model: PathBuf,
    /// Where to write the graph
    #[arg(short, long, value_name = "FILE.onnx")]
    output: PathBuf,
}

impl Export {
    pub fn run(&self, console: &Console) -> Result<()> {
        let detector = Detector::load(&self.model)?;
        protect_contents(&self.output)?;
        detector.export_onnx(&self.output)?;
        console.say(format_args!(
            "Saved {}. It takes batches of {:?}, and a score above {} is novel.",
            self.output.display(),
            detector.input_shape().dims(),
            detector.threshold()
        ));
        Ok(())
    }
}
