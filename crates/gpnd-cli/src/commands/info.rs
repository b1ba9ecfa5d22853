use anyhow::Result;
use clap::Args;
use gpnd_core::data::{listed, printable};
use gpnd_core::series::{Series, SeriesModel};
use gpnd_core::{Detector, Preset};
use serde_json::{Value, json};
use std::io::Write;
use std::path::PathBuf;

/// Describe a model
#[derive(Args)]
#[command(after_help = "\
Example:
  gpnd info line3.safetensors --json")]
pub struct Info {
    /// The model
    model: PathBuf,
    /// Print one JSON object, with every training setting
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(&self) -> Result<()> {
        let detector = Detector::load(&self.model)?;
        let summary = detector.summary();
        let samples = summary.samples;
        let kept = detector.neighbour_model().map(|model| model.rows());
        let log = detector.model::<SeriesModel>();
        let windows = match detector.series() {
            Some(Series::Windows(windows)) => Some(windows.dims()),
            _ => None,
        };
        // By way of text, which keeps an f32's short digits.
        let mut object: Value = serde_json::from_str(&serde_json::to_string(&summary.recipe)?)?;
        let mut out = std::io::stdout();
        if self.json {
            object["model_id"] = json!(detector.id());
            object["parent_id"] = json!(detector.parent_id());
            object["gpnd_version"] = json!(detector.gpnd_version());
            object["model"] = json!(detector.model_name());
            object["detection_limits"] =
                json!(detector.detection_limits().map(|found| &found.limits));
            object["plan"] = json!(detector.plan());
            object["method"] = json!(summary.method);
            object["backbone"] = json!(summary.backbone);
            if let Some(backbone) = &summary.backbone {
                object["backbone"]["name"] = json!(backbone.pretrained());
            }
            object["precision"] = json!(summary.precision());
            object["input_shape"] = json!(detector.input_shape().dims());
            object["masked_share"] = json!(detector.preprocessing().masked_share());
            object["columns"] = json!(detector.table_columns().columns());
            object["column_kinds"] = json!(detector.table_columns().account());
            object["log"] = match (log, detector.series().and_then(Series::log)) {
                (Some(log), _) => json!({
                    "time": log.time_column(), "window": log.window(), "by": log.by(),
                    "machines": log.by().map(|_| log.machines().collect::<Vec<_>>()),
                    "counters": log.counters(), "season_days": log.season_days(),
                }),
                (_, old) => json!(
                    old.map(|log| json!({ "time": log.time_column(), "window": log.window() }))
                ),
            };
            object["false_alarms"] = json!(detector.false_alarms());
            object["windows"] = json!(windows);
            object["classes"] = json!(detector.classes());
            object["iterations"] = json!(summary.iterations);
            object["samples"] = json!(samples);
            object["folds"] = json!(summary.folds);
            object["calibration_samples"] = json!(detector.calibration().len());
            object["false_alarm_rate"] = json!(detector.false_alarm_rate());
            object["threshold"] = json!(detector.threshold());
            object["neighbours"] = json!(kept.map(|rows| json!({ "rows": rows })));
            object["stretch"] = json!(summary.stretch);
            return Ok(super::print_json(&object)?);
        }

        writeln!(out, "Model        {}", detector.model_name())?;
        for (title, value) in [
            ("Id", detector.id()),
            ("Parent", detector.parent_id()),
            ("Made by gpnd", detector.gpnd_version()),
        ] {
            value.map_or(Ok(()), |value| {
                writeln!(out, "{title:13}{}", printable(value))
            })?;
        }
        match (
            summary.method,
            summary.recipe.as_ref().map(|recipe| recipe.preset),
        ) {
            (Some(method), Some(Preset::Paper)) => writeln!(
                out,
                "Method       {method}, paper preset: the published networks and score"
            )?,
            (Some(method), _) => writeln!(
                out,
                "Method       {method}, default preset: derived from the published method"
            )?,
            (None, _) => {}
        }
        writeln!(out, "Input        {}", detector.input_shape())?;
        if let Some(share) = detector.preprocessing().masked_share() {
            writeln!(
                out,
                "Mask         {:.1}% of each image is not judged",
                100.0 * share
            )?;
        }
        writeln!(out, "Precision    {}", summary.precision())?;
        if let Some(log) = log {
            let season = match log.season_days() {
                0 => "",
                1 => ", and the time of day",
                _ => ", and the time of day and week",
            };
            writeln!(
                out,
                "Log          windows of up to {} rows{season}",
                log.window()
            )?;
            if let Some(column) = log.by() {
                let names: Vec<String> = log.machines().map(String::from).collect();
                writeln!(
                    out,
                    "Machines     by {}: {}",
                    printable(column),
                    listed(&names)
                )?;
            }
        }
        if let Some([len, channels]) = windows {
            writeln!(out, "Windows      {len} readings from {channels} sensors")?;
        }
        let mut title = "Columns";
        for line in super::columns::account(detector.table_columns()) {
            writeln!(out, "{:13}{line}", std::mem::take(&mut title))?;
        }
        if !detector.classes().is_empty() {
            writeln!(
                out,
                "Classes      {}",
                printable(&detector.classes().join(", "))
            )?;
        }
        if let Some(backbone) = &summary.backbone {
            let name = backbone
                .pretrained()
                .map_or("your own".to_owned(), |model| model.to_string());
            writeln!(
                out,
                "Backbone     {name}, SHA-256 {}",
                printable(&backbone.checksum)
            )?;
            writeln!(out, "Features     {}", backbone.features)?;
            if let Some(tokens) = backbone.tokens {
                writeln!(out, "Close-up     the {tokens} patches that stand out most")?;
            }
            writeln!(out, "Training     {} samples", samples.training)?;
        }
        if let Some(kept) = kept {
            let all = samples.training;
            writeln!(
                out,
                "Training     {all} samples, of which the model holds {kept}"
            )?;
        }
        if let Some((recipe, stretch)) = summary.recipe.as_ref().zip(summary.stretch) {
            writeln!(
                out,
                "Networks     width {}, latent dimension {}",
                recipe.width, recipe.latent
            )?;
            writeln!(
                out,
                "Training     {} samples, {} epochs, {} iterations, seed {}",
                samples.training, recipe.training.epochs, summary.iterations, recipe.seed
            )?;
            writeln!(
                out,
                "Stretch      the decoder stretches by {:.3}, with a spread of {:.0}%",
                stretch.mean,
                100.0 * stretch.spread
            )?;
        }
        let calibration = detector.calibration();
        let unit = match calibration.scores_per_group() {
            1 => "samples",
            _ => "groups",
        };
        writeln!(out, "Calibration  {} {unit}", calibration.len())?;
        let rule = match (detector.false_alarm_rate(), detector.false_alarms()) {
            (Some(rate), _) => format!("for a false-alarm rate of {rate}"),
            (_, Some(rate)) => format!("for {rate} false events"),
            _ => "set directly".into(),
        };
        writeln!(out, "Threshold    {:.4}, {rule}", detector.threshold())?;
        let mut title = "Catches";
        for limit in detector
            .detection_limits()
            .iter()
            .flat_map(|found| &found.limits)
        {
            writeln!(
                out,
                "{:13}{limit}, nine times in ten",
                std::mem::take(&mut title)
            )?;
        }
        if let Some(plan) = detector.plan() {
            writeln!(out, "\nThe plan of the fit:\n{plan}")?;
        }
        Ok(())
    }
}
