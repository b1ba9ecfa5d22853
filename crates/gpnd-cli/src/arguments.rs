//! The command line, and the parsers that its commands share.

use crate::commands::{
    Calibrate, Completions, Drift, Eval, Export, Fit, Info, Reproduce, Score, Update,
};
use clap::builder::RangedU64ValueParser;
use clap::{Parser, Subcommand};

/// Learns what is normal from normal samples only, and flags new samples that differ.
#[derive(Parser)]
#[command(
    name = "gpnd",
    version,
    propagate_version = true,
    after_help = "\
DATA is an image, a folder of images, a table (CSV, Parquet or .xlsx), or a .npy, .npz, IDX or
CIFAR .bin file.

Examples:
  gpnd fit parts/good -o line3.safetensors
  gpnd score line3.safetensors parts/today --heat-maps maps
  gpnd eval line3.safetensors parts/test --normal good --report report.html"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Where to compute: cpu, or cuda:N in a build with the cuda feature
    #[arg(long, global = true, default_value = "cpu", value_parser = device, help_heading = "General")]
    pub device: String,

    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), help_heading = "General")]
    pub threads: Option<u16>,

    /// Print only results and errors
    #[arg(long, short, global = true, help_heading = "General")]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    Fit(Box<Fit>),
    Calibrate(Calibrate),
    Update(Update),
    Score(Score),
    Drift(Drift),
    Eval(Eval),
    Info(Info),
    Export(Export),
    Reproduce(Reproduce),
    Completions(Completions),
}

fn device(text: &str) -> Result<String, &'static str> {
    let is_cuda = text == "cuda"
        || text
            .strip_prefix("cuda:")
            .is_some_and(|index| index.parse::<usize>().is_ok());
    if text == "cpu" || is_cuda {
        Ok(text.to_owned())
    } else {
        Err("a device is cpu or cuda:N")
    }
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|&rate| rate > 0.0 && rate < 1.0);
    rate.ok_or("a false-alarm rate is a fraction between 0 and 1, such as 0.05 for 5%")
}

pub fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}
