use crate::console::Console;
use crate::output::{Output, protect_inputs};
use anyhow::{Context, Result, anyhow};
use clap::Args;
use gpnd_core::candle::Device;
use gpnd_core::data::{self, Masks};
use gpnd_eval::Evaluation;
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;

/// Count a model's false alarms and misses on samples whose truth you know
#[derive(Args)]
#[command(after_help = "\
Unlabelled data counts as all normal, which measures false alarms alone. With --defects,
all samples count as novel, which measures misses alone.

Examples:
  gpnd eval line3.safetensors parts/test --normal good --report report.html
  gpnd eval sevens.safetensors test-images.gz --labels test-labels.gz --normal 7 --json")]
pub struct Eval {
    #[command(flatten)]
    saved: super::Saved,
    /// The samples
    data: PathBuf,
    /// A label for each sample (.npy, IDX or CSV) [default: the data's own, or subfolder names]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The classes that are normal [default: those named good, normal or ok; 0 in a column such as anomaly]
    #[arg(long, value_name = "0,3", value_delimiter = ',')]
    normal: Vec<String>,
    /// No sample is normal
    #[arg(long, conflicts_with = "normal")]
    defects: bool,
    /// Masks of the defects, named as their images are; this adds AUROC and AUPRO by pixel
    #[arg(long, value_name = "DIR")]
    masks: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also write a page with curves and pictures
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

impl Eval {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let detector = self.saved.load(self.report.as_deref(), device, console)?;
        let samples = super::open(&self.data, self.labels.as_deref(), console)?;
        super::form(&detector, &samples, console)?;
        let page = self.report.as_deref().map(|path| {
            protect_inputs(
                path,
                &samples,
                self.labels
                    .iter()
                    .chain([&self.saved.model])
                    .map(PathBuf::as_path),
            )?;
            Output::open(Some(path))
        });
        let page = page.transpose()?;

        let evaluation = if self.defects {
            Evaluation::of_defects(&detector, &samples)
        } else {
            Evaluation::new(&detector, &samples, &self.normal)
        };
        let evaluation = evaluation.map_err(|error| match error {
            gpnd_eval::Error::NormalClassesNeeded { .. } => {
                anyhow!("{error}, with --normal, or give --defects if none is")
            }
            gpnd_eval::Error::Data(
                data::Error::UnknownClass { .. } | data::Error::NoLabels { .. },
            ) => anyhow!("{error}; give --defects if no sample is normal"),
            error => error.into(),
        })?;
        let labels = evaluation.samples.labels();
        if let Some(column) = labels.and_then(|labels| labels.column()) {
            console.say(format_args!("The labels are those of column {column:?}."));
        }
        if labels.is_none() && evaluation.misses.total == 0 {
            console.say("There are no labels, so every sample counts as normal. If all are defects, give --defects.");
        }
        let by_pixel = self.masks.as_ref().map(|folder| -> Result<[f64; 2]> {
            let Evaluation {
                samples, is_novel, ..
            } = &evaluation;
            let masks = Masks::pair(samples, is_novel, folder)?;
            let all = Vec::from_iter(0..samples.len());
            let pixels = gpnd_eval::pixel_ranking(&detector, samples, &all, &masks)?;
            Ok([pixels.auroc()?, pixels.aupro()?])
        });
        let by_pixel = by_pixel.transpose()?;
        if let Some(mut page) = page {
            page.writer()
                .write_all(gpnd_eval::report(&evaluation)?.as_bytes())
                .context("cannot write the report")?;
            page.finish()?;
        }
        if self.json {
            let mut object = evaluation.to_json();
            object["pixel_auroc"] = json!(by_pixel.map(|[auroc, _]| auroc));
            object["aupro"] = json!(by_pixel.map(|[_, aupro]| aupro));
            super::print_json(&object)?;
        } else {
            writeln!(std::io::stdout(), "{evaluation}")?;
            by_pixel.map_or(Ok(()), |[auroc, aupro]| {
                writeln!(
                    std::io::stdout(),
                    "AUROC by pixel: {auroc:.4}\nAUPRO: {aupro:.4}"
                )
            })?;
        }
        super::report_failures(
            &evaluation.failures,
            evaluation.failures.len(),
            samples.len(),
        )
    }
}
