use super::{FAILURES_NAMED, report_failures};
use crate::arguments::rate;
use crate::console::Console;
use crate::output::{Output, protect_inputs};
use anyhow::{Context, Result};
use clap::Args;
use gpnd_core::{Detector, Verdict};
use gpnd_eval::HeatMaps;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Give each sample a score, a p-value and a verdict, as CSV
#[derive(Args)]
#[command(after_help = "\
A sample that cannot be read is named on standard error and has no row. The others are still
scored, and the exit status is 1.

Examples:
  gpnd score line3.safetensors parts/today -o today.csv --heat-maps maps
  gpnd score line3.safetensors part-0417.png --false-alarm-rate 0.01")]
pub struct Score {
    /// The model
    model: PathBuf,
    /// The samples
    data: PathBuf,
    /// Write here, and not to standard output
    #[arg(short, long, value_name = "FILE.csv")]
    output: Option<PathBuf>,
    /// The share of normal samples to flag [default: the model's]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    false_alarm_rate: Option<f64>,
    /// Write a picture of where each image departs from normal
    #[arg(long, value_name = "DIR")]
    heat_maps: Option<PathBuf>,
}

impl Score {
    pub fn run(&self, console: &Console) -> Result<()> {
        let mut detector = Detector::load(&self.model)?;
        if let Some(rate) = self.false_alarm_rate {
            detector = detector.with_false_alarm_rate(rate)?;
        }
        let samples = super::open(&self.data, None, console)?;
        let verdicts = detector.stream(&samples)?;
        if let Some(path) = &self.output {
            protect_inputs(path, [&self.model, Path::new(samples.origin())])?;
        }
        let mut output = Output::open(self.output.as_deref())?;
        let heat_maps = self
            .heat_maps
            .as_ref()
            .map(|folder| HeatMaps::new(&detector, &samples, folder))
            .transpose()?;

        // On a terminal, a bar would break into the rows.
        let shows_rows = self.output.is_none() && io::IsTerminal::is_terminal(&io::stdout());
        let bar = Console {
            quiet: console.quiet || shows_rows,
        }
        .progress("Scoring", samples.len());
        let mut rows = BufWriter::new(output.writer());
        let (mut scored, mut failures, mut to_map) = (0, Vec::new(), Vec::new());
        for (index, result) in bar.wrap_iter(verdicts).enumerate() {
            match result {
                Ok(verdict) => {
                    write_row(&mut rows, scored == 0, &samples.id(index), verdict)
                        .context("cannot write the results")?;
                    scored += 1;
                    to_map.extend(heat_maps.is_some().then_some(index));
                }
                Err(error) if !error.concerns_one_sample() => return Err(error.into()),
                Err(error) => failures.extend((failures.len() < FAILURES_NAMED).then_some(error)),
            }
        }
        rows.flush().context("cannot write the results")?;
        drop((rows, bar));
        if scored == 0 && !failures.is_empty() {
            return Err(failures.swap_remove(0)).context("no sample could be scored");
        }
        output.finish()?;

        if let Some(heat_maps) = heat_maps {
            let bar = console.progress("Drawing", to_map.len());
            for indices in to_map.chunks(256) {
                heat_maps.write(indices)?;
                bar.inc(indices.len() as u64);
            }
        }
        report_failures(&failures, samples.len() - scored, samples.len())
    }
}

fn write_row(rows: &mut impl Write, is_first: bool, id: &str, verdict: Verdict) -> io::Result<()> {
    if is_first {
        writeln!(rows, "id,score,p_value,novel")?;
    }
    // A spreadsheet runs a cell that starts like a formula. This prefix keeps the same path.
    let prefix =
        if id.trim_start().starts_with(['=', '+', '-', '@']) || id.starts_with(['\t', '\r']) {
            "./"
        } else {
            ""
        };
    // Semicolons and tabs too, since some spreadsheets split on them.
    if id.contains([',', ';', '\t', '"', '\r', '\n']) {
        write!(rows, "\"{prefix}{}\"", id.replace('"', "\"\""))?;
    } else {
        write!(rows, "{prefix}{id}")?;
    }
    writeln!(
        rows,
        ",{},{},{}",
        verdict.score, verdict.p_value, verdict.is_novel
    )
}
