use crate::arguments::{positive, rate};
use crate::console::Console;
use crate::output::{protect_inputs, protect_weights};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use gpnd_core::candle::Device;
use gpnd_core::data::{Dataset, RegionOfInterest, Series};
use gpnd_core::manifold::Progress;
use gpnd_core::{
    AtomicFile, BackboneChoice, Config, Detector, Error, Features, Method, PrecisionChoice, Preset,
    manifold,
};
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

const SUSPECTS_LISTED: usize = 10;

/// Learn from normal samples, and save a model
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpnd fit parts/good -o line3.safetensors --false-alarm-rate 0.01
  gpnd fit train-images.gz --labels train-labels.gz --classes 7 -o sevens.safetensors
  gpnd fit parts/by-kind -o kinds.safetensors --method open-set
  gpnd fit sensors.csv -o sensors.safetensors --calibration last-week.csv")]
pub struct Fit {
    /// The normal samples
    data: PathBuf,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// The method [default: gpndi]
    #[arg(long, value_parser = methods())]
    method: Option<Method>,
    /// Where the settings come from: our most accurate ones, or the papers', which are slow
    /// unless --width is 16 or 32 [default: default]
    #[arg(long, value_name = "default|paper")]
    preset: Option<Preset>,
    /// Settings in TOML, which the options here override
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// A label for each sample (.npy, IDX or CSV)
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Fit on these classes only
    #[arg(long, value_name = "0,3", value_delimiter = ',')]
    classes: Vec<String>,
    /// Fit on these columns only, also any that would be left out [default: numbers and categories]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Do not fit on these columns
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        conflicts_with = "columns"
    )]
    ignore: Vec<String>,
    /// The column of times that makes a table a log, or none if the order means nothing
    /// [default: one that is in order, if the rows depend on those before]
    #[arg(long, value_name = "COLUMN|none")]
    time: Option<String>,
    /// Score each row with the N - 1 before it, to find stuck, lagging or oscillating readings
    /// [default: 6 for a log]
    #[arg(long, value_name = "N", value_parser = positive())]
    window: Option<usize>,
    /// The pretrained network to learn from: auto, none, dinov2-small, dinov2-base, resnet18 or a folder
    /// [default: auto, which is dinov2-small for images larger than 64 px and for scenes]
    #[arg(long, value_name = "NAME|DIR")]
    backbone: Option<String>,
    /// Use only its patch features, which find a defect or a wrong layout
    #[arg(long, conflicts_with = "whole_image")]
    patches: bool,
    /// Use only its whole-image features, which find a wrong object
    #[arg(long)]
    whole_image: bool,
    /// Each sample's part or lot, which then stays on one side of the calibration split: a file like
    /// that of --labels, or a pattern in the images' paths such as 'part(\d+)_', or none
    /// [default: copies and near-copies are found]
    #[arg(long, value_name = "FILE|REGEX|none")]
    groups: Option<String>,
    /// The share of normal samples to flag [default: 0.05, or the least that few samples can keep]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    false_alarm_rate: Option<f64>,
    /// Set the threshold from these normal samples, and not from a part of DATA
    #[arg(long, value_name = "DATA")]
    calibration: Option<PathBuf>,
    /// Resize images to about N x N, or keep their full size and judge them in tiles, which finds
    /// the smallest defects and is slow [default: with a backbone, their own size up to 448]
    #[arg(long, value_name = "N|full", value_parser = size)]
    size: Option<Size>,
    /// An image that is white where the images are to be judged, and black elsewhere
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// What large matrix products are rounded to: auto, f32, bf16 or int16
    /// [default: auto, which is int16 for a backbone and for wide paper networks]
    #[arg(long, value_name = "NAME")]
    precision: Option<PrecisionChoice>,
    /// Passes over the data
    #[arg(long, value_name = "N", value_parser = positive())]
    epochs: Option<usize>,
    /// Channels of the first convolution
    #[arg(long, value_name = "N", value_parser = positive())]
    width: Option<usize>,
    /// The manifold's dimension
    #[arg(long, value_name = "N", value_parser = positive())]
    latent: Option<usize>,
    /// The source of all randomness [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Go on from MODEL.checkpoint, and refuse one from other data or settings; of a backbone's
    /// features, those that fit are used
    #[arg(long)]
    resume: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Side(usize),
    Full,
}

fn size(text: &str) -> Result<Size, &'static str> {
    match text.parse() {
        Ok(side @ 1..) => Ok(Size::Side(side)),
        _ if text.eq_ignore_ascii_case("full") => Ok(Size::Full),
        _ => Err("a size is a number of pixels, such as 224, or full"),
    }
}

fn methods() -> impl TypedValueParser<Value = Method> {
    let described = |method: Method| PossibleValue::new(method.to_string()).help(method.summary());
    PossibleValuesParser::new(Method::ALL.map(described)).try_map(|name| name.parse())
}

impl Fit {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let (config, rate_is_named) = self.config()?;
        let (labels, groups) = (self.labels.as_deref(), self.groups.as_deref());
        let normal = super::open_grouped(&self.data, labels, groups, console)?;
        let normal = self.keep_classes(normal, console)?;
        let normal = match self.columns.is_empty() {
            true => normal.ignore_columns(&self.ignore)?,
            false => normal.keep_columns(&self.columns)?,
        };
        let calibration = self
            .calibration
            .as_deref()
            .map(|path| super::open(path, None, console))
            .transpose()?;
        for data in calibration.iter().chain([&normal]) {
            protect_inputs(
                &self.output,
                data,
                self.labels
                    .iter()
                    .chain(&self.config)
                    .chain(&self.mask)
                    .map(PathBuf::as_path)
                    .chain(self.groups.iter().map(Path::new)),
            )?;
        }
        if let BackboneChoice::Folder(folder) = &config.backbone {
            protect_weights(&self.output, folder)?;
        }
        AtomicFile::create(&self.output)?;
        let classes = normal
            .labels()
            .filter(|_| config.method.uses_labels())
            .map_or(&[][..], |labels| labels.classes());
        ensure!(
            !classes
                .iter()
                .any(|class| class.eq_ignore_ascii_case(super::UNKNOWN)),
            "a class is called {}, which is the answer for a novel sample; rename it, or leave it out with --classes",
            super::UNKNOWN
        );

        let has_backbone = announce_backbone(&config, &normal, console)?;
        let trains = !has_backbone && !config.uses_neighbours(&normal);
        let checkpoint = self.output.with_added_extension("checkpoint");
        if self.resume && !checkpoint.exists() {
            console.say(format_args!(
                "There is no {}, so this starts from the beginning.",
                checkpoint.display()
            ));
        }
        let mut fit = gpnd_core::Fit::new(&normal, &config)
            .device(device)
            .download_observer(console.downloads());
        if let Some(mask) = &self.mask {
            fit = fit.region_of_interest(RegionOfInterest::open(mask)?);
        }
        if rate_is_named {
            fit = fit.strict_rate();
        }
        fit = if self.resume {
            fit.resume(&checkpoint)
        } else {
            fit.checkpoint(&checkpoint)
        };
        fit = match calibration {
            Some(data) if data.labels().is_some() => {
                fit.calibration(&self.keep_classes(data, console)?)
            }
            Some(data) if !self.classes.is_empty() => bail!(
                "{} has no labels, so --classes cannot choose its normal samples; if all are normal, fit without it and then use gpnd calibrate",
                data.origin()
            ),
            Some(data) => fit.calibration(&data),
            None => fit,
        };
        let fitted = fit.observer(show_progress(trains, console));
        let detector = fitted.run().inspect_err(|error| {
            // Resuming would only fail the same way.
            if matches!(
                error,
                Error::Identical | Error::Manifold(manifold::Error::Diverged { .. })
            ) {
                let _ = fs::remove_file(&checkpoint);
            }
        })?;
        detector.save(&self.output)?;
        if trains || has_backbone {
            let _ = fs::remove_file(&checkpoint);
        }
        self.describe(&detector, &normal, console)
    }

    /// Also gives whether the user named the false-alarm rate.
    fn config(&self) -> Result<(Config, bool)> {
        let (mut file, mut rate_is_named) = (Config::default(), self.false_alarm_rate.is_some());
        if let Some(path) = &self.config {
            let text = fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            file = toml::from_str(&text)
                .map_err(|error| anyhow!("{}: {}", path.display(), error.to_string().trim_end()))?;
            rate_is_named |= text
                .parse::<toml::Table>()?
                .contains_key("false_alarm_rate");
        }
        let config = Config {
            method: self.method.unwrap_or(file.method),
            preset: self.preset.unwrap_or(file.preset),
            false_alarm_rate: self.false_alarm_rate.unwrap_or(file.false_alarm_rate),
            seed: self.seed.unwrap_or(file.seed),
            precision: self.precision.unwrap_or(file.precision),
            backbone: self.backbone.clone().map_or(file.backbone, Into::into),
            features: self
                .patches
                .then_some(Features::Patches)
                .or(self.whole_image.then_some(Features::WholeImage))
                .or(file.features),
            time: self.time.clone().or(file.time),
            window: self.window.or(file.window),
            size: match self.size {
                Some(Size::Side(side)) => Some(side),
                Some(Size::Full) => None,
                None => file.size,
            },
            full_size: self.size.map_or(file.full_size, |size| size == Size::Full),
            epochs: self.epochs.or(file.epochs),
            width: self.width.or(file.width),
            latent: self.latent.or(file.latent),
            ..file
        };
        Ok((config, rate_is_named))
    }

    fn keep_classes(&self, data: Dataset, console: &Console) -> Result<Dataset> {
        if !self.classes.is_empty() {
            return Ok(data.keep_classes(&self.classes)?);
        }
        super::normal_samples(data, "; --classes keeps only some", console)
    }

    fn describe(&self, detector: &Detector, normal: &Dataset, console: &Console) -> Result<()> {
        if console.quiet {
            return Ok(());
        }
        let account = super::columns::account(detector.table_columns());
        if !account.is_empty() && !matches!(detector.series(), Some(Series::Windows(_))) {
            let lines = account.join("\n  ");
            console.say(format_args!(
                "The columns (--columns or --ignore chooses others):\n  {lines}"
            ));
        }
        super::say_notes(detector, console);
        let samples = detector.summary().samples;
        let source = match detector.summary().folds {
            0 => format!(
                "{} training, {} held-out and {} calibration samples",
                samples.training, samples.held_out, samples.calibration
            ),
            1 if detector.series().is_some() => format!(
                "{} rows, calibrated on the last {} by a model of the earlier ones",
                samples.training, samples.calibration
            ),
            folds => format!(
                "{} samples, cross-fitted in {folds} folds",
                samples.training
            ),
        };
        console.say(format_args!(
            "Saved {}: a model of {}, from {source}.",
            self.output.display(),
            detector.input_shape(),
        ));
        list_suspects(detector, normal, console)
    }
}

fn show_progress(trains: bool, console: &Console) -> impl FnMut(&Progress) -> ControlFlow<()> {
    let (task, mut bar) = (if trains { "Training" } else { "Reading" }, None);
    move |progress| {
        let bar = bar.get_or_insert_with(|| console.progress(task, progress.iterations));
        let before = progress.iteration as u64 - 1;
        if before > bar.position() {
            bar.suspend(|| console.say(format_args!("Resumed after iteration {before}.")));
            bar.set_position(before);
            bar.reset_eta();
        }
        if trains {
            bar.set_message(format!("(loss {:.4})", progress.losses.reconstruction));
        }
        bar.inc(1);
        ControlFlow::Continue(())
    }
}

fn list_suspects(detector: &Detector, normal: &Dataset, console: &Console) -> Result<()> {
    let suspects = match detector.out_of_fold_scores() {
        [] => (detector.most_novel(normal, SUSPECTS_LISTED)?.iter())
            .map(|(index, verdict)| (*index, verdict.score))
            .collect(),
        scores => scores[..scores.len().min(SUSPECTS_LISTED)].to_vec(),
    };
    console.say(format_args!(
        "The most suspicious samples in the data (the threshold is {:.4}). Check that they are normal:",
        detector.threshold()
    ));
    for (index, score) in suspects {
        console.say(format_args!("  {score:>11.4}  {}", normal.id(index)));
    }
    Ok(())
}

/// Gives whether there is one.
fn announce_backbone(config: &Config, normal: &Dataset, console: &Console) -> Result<bool> {
    let Some((backbone, features)) = config.backbone_for(normal)? else {
        let is_forced = config.backbone == BackboneChoice::Auto && config.size.is_none();
        if is_forced && Config::default().backbone_for(normal)?.is_some() {
            console.say("The robust method and the paper preset learn from shrunken pixels, which misses most defects in photographs.");
        }
        return Ok(false);
    };
    console.say(format_args!(
        "Learning from the backbone {}, on {}. With --backbone none it would learn from pixels.",
        String::from(backbone),
        super::describe(features)
    ));
    Ok(true)
}
