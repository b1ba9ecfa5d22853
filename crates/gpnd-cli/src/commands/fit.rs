use crate::arguments::{positive, rate};
use crate::console::Console;
use crate::output::{Output, is_same_target, protect_inputs, protect_weights};
use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use gpnd_core::candle::Device;
use gpnd_core::data::{Dataset, RegionOfInterest, printable};
use gpnd_core::manifold::Progress;
use gpnd_core::series::Series;
use gpnd_core::{
    AtomicFile, BackboneChoice, Config, Detector, Error, EventRate, Features, Method, ModelChoice,
    PrecisionChoice, Preset, manifold,
};
use std::fs;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

// The headings of the help.
const FALSE_ALARMS: &str = "False alarms";
const LABELS: &str = "Labels";
const TABLES: &str = "Tables";
const LOGS: &str = "Logs";
const PHOTOGRAPHS: &str = "Photographs and other images";
const NETWORKS: &str = "The papers' methods and networks";

/// Learn from normal samples, and save a model
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpnd fit parts/good -o line3.safetensors --false-alarm-rate 0.01
  gpnd fit train-images.gz --labels train-labels.gz --classes 7 -o sevens.safetensors
  gpnd fit parts/by-kind -o kinds.safetensors --method open-set
  gpnd fit sensors.csv --dry-run
  gpnd fit march.csv april.csv -o pumps.safetensors --by pump --false-alarms 1/week
  gpnd fit sensors.csv -o sensors.safetensors --calibration last-week.csv")]
pub struct Fit {
    /// The normal samples; several tables are read as one
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Where to save the model
    #[arg(short, long, value_name = "MODEL", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// A memory bank of patch features (patches), a log's dynamics (series), k nearest rows (neighbours), or the papers' networks
    /// (autoencoder) [default: auto, by the data and the other options]
    #[arg(long, value_name = "NAME", value_parser = models(), hide_possible_values = true)]
    model: Option<ModelChoice>,
    /// Print the plan, and fit nothing
    #[arg(long)]
    dry_run: bool,
    /// Settings in TOML, which the options here override
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// The source of all randomness [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Go on from MODEL.checkpoint, and refuse one from other data or settings; of a backbone's
    /// features, those that fit are used
    #[arg(long)]
    resume: bool,
    /// What large matrix products are rounded to: auto, f32, bf16, int16 or int8
    /// [default: auto, which is int8 or int16 for a backbone and for wide paper networks]
    #[arg(long, value_name = "NAME")]
    precision: Option<PrecisionChoice>,
    /// The share of normal samples to flag [default: 0.05, or the least that few samples can keep]
    #[arg(long, value_name = "RATE", value_parser = rate, help_heading = FALSE_ALARMS)]
    false_alarm_rate: Option<f64>,
    /// Set the threshold from these normal samples, and not from a part of DATA
    #[arg(long, value_name = "DATA", help_heading = FALSE_ALARMS)]
    calibration: Option<PathBuf>,
    /// Say how many of these are caught, and what other thresholds would do. They are not learned
    #[arg(long, value_name = "DATA", help_heading = FALSE_ALARMS)]
    known_defects: Option<PathBuf>,
    /// Learn even the samples that score far beyond the rest, such as a standby pump's
    #[arg(long, help_heading = FALSE_ALARMS)]
    keep_outliers: bool,
    /// Each sample's part or lot, which then stays on one side of the calibration split: a file like
    /// that of --labels, or a pattern in the images' paths such as 'part(\d+)_', or none
    /// [default: near-duplicates are found]
    #[arg(long, value_name = "FILE|REGEX|none", help_heading = FALSE_ALARMS)]
    groups: Option<String>,
    /// A label for each sample (.npy, IDX or CSV)
    #[arg(long, value_name = "FILE", help_heading = LABELS)]
    labels: Option<PathBuf>,
    /// Fit on these classes only
    #[arg(long, value_name = "0,3", value_delimiter = ',', help_heading = LABELS)]
    classes: Vec<String>,
    /// Fit on these columns only, also any that would be left out [default: numbers and categories]
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = TABLES)]
    columns: Vec<String>,
    /// Do not fit on these columns
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        conflicts_with = "columns", help_heading = TABLES)]
    ignore: Vec<String>,
    /// The column of times that makes a table a log, or none if the order means nothing
    /// [default: one that is in order, if the rows depend on those before]
    #[arg(long, value_name = "COLUMN|none", help_heading = LOGS)]
    time: Option<String>,
    /// The most rows that are compared with normal ones at once [default: 256, or less in a short log]
    #[arg(long, value_name = "N", value_parser = positive(), help_heading = LOGS)]
    window: Option<usize>,
    /// The column that names each row's machine or tag, which is judged against its own history. In a plain
    /// table, a column of categories such as products
    /// [default: one whose values plainly have a course each]
    #[arg(long, value_name = "COLUMN|none", help_heading = LOGS)]
    by: Option<String>,
    /// Columns that help to predict the others and are never blamed, such as a set point
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = LOGS)]
    given: Vec<String>,
    /// Set the threshold by how often a false event may come, such as 1/week
    #[arg(long, value_name = "N/TIME", conflicts_with = "false_alarm_rate", help_heading = LOGS)]
    false_alarms: Option<EventRate>,
    /// The pretrained network to learn from: auto, none, dinov2-small, dinov2-base, resnet18 or a folder
    /// [default: auto, which is dinov2-small for images larger than 64 px and for scenes]
    #[arg(long, value_name = "NAME|DIR", help_heading = PHOTOGRAPHS)]
    backbone: Option<String>,
    /// Put the backbone's weights in the model's file, for a machine without a network
    #[arg(long, help_heading = PHOTOGRAPHS)]
    embed_backbone: bool,
    /// Use only its patch features, which find a defect or a wrong layout
    #[arg(long, conflicts_with = "whole_image", help_heading = PHOTOGRAPHS)]
    patches: bool,
    /// Use only its whole-image features, which find a wrong object
    #[arg(long, help_heading = PHOTOGRAPHS)]
    whole_image: bool,
    /// Resize images to about N x N, or keep their full size and judge them in tiles, which finds
    /// the smallest defects and is slow [default: with a backbone, their own size up to 448,
    /// or more for a part on a plain background]
    #[arg(long, value_name = "N|full", value_parser = size, help_heading = PHOTOGRAPHS)]
    size: Option<Size>,
    /// An image that is white where the images are to be judged, and black elsewhere
    #[arg(long, value_name = "FILE", help_heading = PHOTOGRAPHS)]
    mask: Option<PathBuf>,
    /// Also write a page with pictures of the most suspicious samples
    #[arg(long, value_name = "FILE.html", help_heading = PHOTOGRAPHS)]
    report: Option<PathBuf>,
    /// The method, which asks for the autoencoder unless a backbone suits [default: none, or gpndi]
    #[arg(long, value_parser = methods(), help_heading = NETWORKS)]
    method: Option<Method>,
    /// Where the settings come from: our most accurate ones, or the papers', which are slow
    /// unless --width is 16 or 32 [default: default]
    #[arg(long, value_name = "default|paper", help_heading = NETWORKS)]
    preset: Option<Preset>,
    /// Passes over the data
    #[arg(long, value_name = "N", value_parser = positive(), help_heading = NETWORKS)]
    epochs: Option<usize>,
    /// Channels of the first convolution
    #[arg(long, value_name = "N", value_parser = positive(), help_heading = NETWORKS)]
    width: Option<usize>,
    /// The manifold's dimension
    #[arg(long, value_name = "N", value_parser = positive(), help_heading = NETWORKS)]
    latent: Option<usize>,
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

fn models() -> impl TypedValueParser<Value = ModelChoice> {
    PossibleValuesParser::new(ModelChoice::ALL.map(|model| model.to_string()))
        .try_map(|name| name.parse())
}

impl Fit {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let config = self.config()?;
        let normal = super::open_grouped(
            &self.data,
            self.labels.as_deref(),
            self.groups.as_deref(),
            console,
        )?;
        let normal = self.keep_classes(normal)?;
        let normal = if self.columns.is_empty() {
            normal.ignore_columns(&self.ignore)?
        } else {
            normal.keep_columns(&self.columns)?
        };
        let calibration = self
            .calibration
            .as_deref()
            .map(|path| super::open(path, None, console))
            .transpose()?;
        let defects = self
            .known_defects
            .as_deref()
            .map(|path| super::open(path, None, console))
            .transpose()?;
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

        let mut fit = gpnd_core::Fit::new(&normal, &config).device(device);
        if let Some(mask) = &self.mask {
            fit = fit.region_of_interest(RegionOfInterest::open(mask)?);
        }
        if let Some(data) = &calibration {
            ensure!(
                data.labels().is_some() || self.classes.is_empty(),
                "{} has no labels, so --classes cannot choose its normal samples; if all are normal, fit without it and then use gpnd calibrate",
                data.origin()
            );
            fit = fit.calibration(&self.keep_classes(data.clone())?);
        }
        let Some(output) = self.output.as_deref().filter(|_| !self.dry_run) else {
            let prepared = fit.prepare()?;
            super::say_notes(prepared.notes(), console);
            return Ok(writeln!(io::stdout(), "{}", prepared.plan())?);
        };

        for data in calibration.iter().chain(&defects).chain([&normal]) {
            let files = self
                .labels
                .iter()
                .chain(&self.config)
                .chain(&self.mask)
                .map(PathBuf::as_path);
            let files = files.chain(self.groups.iter().map(Path::new));
            for path in self.report.as_deref().into_iter().chain([output]) {
                protect_inputs(path, data, files.clone())?;
            }
        }
        if let BackboneChoice::Folder(folder) = &config.backbone {
            protect_weights(output, folder)?;
        }
        AtomicFile::create(output)?;
        let page = self.report.as_deref().map(|path| {
            ensure!(
                !is_same_target(path, Some(output)),
                "the model and the report cannot both go to {}",
                path.display()
            );
            Output::open(Some(path))
        });
        let page = page.transpose()?;
        let detector = self.fit_and_save(fit, output, console)?;
        if let Some(mut page) = page {
            let html = gpnd_eval::suspects_report(&detector, &normal)?;
            page.writer()
                .write_all(html.as_bytes())
                .context("cannot write the report")?;
            page.finish()?;
        }
        describe(&detector, &normal, output, console)?;
        super::say_what_it_catches(&detector, defects.as_ref(), console)
    }

    fn fit_and_save<'a>(
        &self,
        fit: gpnd_core::Fit<'a>,
        output: &Path,
        console: &'a Console,
    ) -> Result<Detector> {
        let checkpoint = output.with_added_extension("checkpoint");
        if self.resume && !checkpoint.exists() {
            console.say(format_args!(
                "There is no {}, so this starts from the beginning.",
                checkpoint.display()
            ));
        }
        let fit = if self.resume {
            fit.resume(&checkpoint)
        } else {
            fit.checkpoint(&checkpoint)
        };
        let prepared = fit
            .download_observer(console.downloads())
            .observer(show_progress(console))
            .prepare()?;
        super::say_notes(prepared.notes(), console);
        console.say(format_args!("Fitting the model {}.", prepared.plan().model));
        if let Some(backbone) = &prepared.plan().backbone {
            console.say(format_args!("Learning from the backbone {backbone}. With --backbone none it would learn from pixels."));
        }
        anyhow::ensure!(
            !self.embed_backbone || prepared.plan().backbone.is_some(),
            "--embed-backbone does not apply, since this model has no backbone"
        );
        let (said, uses_checkpoint) = (prepared.notes().len(), prepared.uses_checkpoint());
        let remove_checkpoint = || uses_checkpoint.then(|| fs::remove_file(&checkpoint));
        let mut detector = prepared.run().inspect_err(|error| {
            // Resuming would only fail the same way.
            if matches!(
                error,
                Error::Identical | Error::Manifold(manifold::Error::Diverged { .. })
            ) {
                remove_checkpoint();
            }
        })?;
        if self.embed_backbone {
            detector = detector.with_backbone_embedded()?;
        }
        detector.save(output)?;
        remove_checkpoint();
        super::say_notes(&detector.notes()[said..], console);
        Ok(detector)
    }

    fn config(&self) -> Result<Config> {
        let mut file = Config::default();
        if let Some(path) = &self.config {
            let text = fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            file = toml::from_str(&text)
                .map_err(|error| anyhow!("{}: {}", path.display(), error.to_string().trim_end()))?;
        }
        Ok(Config {
            model: self.model.unwrap_or(file.model),
            method: self.method.unwrap_or(file.method),
            preset: self.preset.unwrap_or(file.preset),
            false_alarm_rate: self.false_alarm_rate.unwrap_or(file.false_alarm_rate),
            keep_outliers: self.keep_outliers || file.keep_outliers,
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
            by: self.by.clone().or(file.by),
            given: if self.given.is_empty() {
                file.given
            } else {
                self.given.clone()
            },
            false_alarms: self.false_alarms.or(file.false_alarms),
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
        })
    }

    fn keep_classes(&self, data: Dataset) -> Result<Dataset> {
        Ok(if self.classes.is_empty() {
            data
        } else {
            data.keep_classes(&self.classes)?
        })
    }
}

fn show_progress(console: &Console) -> impl FnMut(&Progress) -> ControlFlow<()> {
    let mut bar = None;
    move |progress| {
        if progress.iteration == 1 {
            bar = None;
        }
        let bar = bar.get_or_insert_with(|| console.progress("Fitting", progress.iterations));
        bar.set_length(progress.iterations as u64);
        let before = progress.iteration as u64 - 1;
        if before > bar.position() {
            bar.suspend(|| console.say(format_args!("Resumed after iteration {before}.")));
            bar.set_position(before);
            bar.reset_eta();
        }
        if progress.losses.reconstruction > 0.0 {
            bar.set_message(format!("(loss {:.4})", progress.losses.reconstruction));
        }
        bar.inc(1);
        ControlFlow::Continue(())
    }
}

fn describe(detector: &Detector, normal: &Dataset, output: &Path, console: &Console) -> Result<()> {
    let Some(plan) = detector.plan().filter(|_| !console.quiet) else {
        return Ok(());
    };
    let account = super::columns::account(detector.table_columns());
    if !account.is_empty() && !matches!(detector.series(), Some(Series::Windows(_))) {
        let lines = account.join("\n  ");
        console.say(format_args!(
            "The columns (--columns or --ignore chooses others):\n  {lines}"
        ));
    }
    console.say(format_args!(
        "Saved {}: a model of {}, from {}.",
        output.display(),
        detector.input_shape(),
        plan.split.value
    ));
    super::say_if_it_holds_rows(detector, output, console);
    let suspects = detector.listed_suspects(normal)?;
    console.say(format_args!(
        "The most suspicious samples in the data (the threshold is {:.4}). Check that they are normal:",
        detector.threshold()
    ));
    for (index, score, reasons) in suspects {
        let why = reasons
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("; ");
        console
            .say(format!("  {score:>11.4}  {}  {}", normal.id(index), printable(&why)).trim_end());
    }
    Ok(())
}
