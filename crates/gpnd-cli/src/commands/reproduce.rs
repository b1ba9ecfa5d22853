use crate::arguments::positive;
use crate::console::Console;
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use gpnd_core::candle::Device;
use gpnd_core::{AtomicFile, PrecisionChoice, Preset};
use gpnd_reproduce::{self as reproduce, Benchmark, Contender, Experiment, Model, Scope};
use std::io::Write;
use std::path::PathBuf;

/// Run one of the papers' experiments, and write its table and plot
#[derive(Args)]
#[command(after_help = "\
It saves each fit's figures as it goes. Run it again to go on, or to add classes, folds or contenders.

Examples:
  gpnd reproduce one-class --data mnist --folds 1 --width 16
  gpnd reproduce other-data --data cifar10 --outliers tinyimagenet_crop.npz
  gpnd reproduce leave-one-out --data parts/by-kind --contenders oaae,neighbours")]
pub struct Reproduce {
    protocol: Protocol,
    /// A folder with MNIST's four files or CIFAR's binary ones, or any labelled data
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Other data sets, for other-data
    #[arg(long, value_name = "DATA", num_args = 1..)]
    outliers: Vec<PathBuf>,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR", default_value = "results")]
    output: PathBuf,
    /// Methods such as gpndi or gpndi-paper, neighbours and pca [default: the protocol's]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    contenders: Vec<String>,
    /// Only the tasks of these classes
    #[arg(long, value_name = "0,3", value_delimiter = ',')]
    classes: Vec<String>,
    /// Only the first N folds or draws
    #[arg(long, value_name = "N", value_parser = positive())]
    folds: Option<usize>,
    /// At most N training and N/5 test samples of each class
    #[arg(long, value_name = "N", value_parser = positive())]
    per_class: Option<usize>,
    /// The width of the paper preset's networks [default: 128, or 64 for open-set]
    #[arg(long, value_name = "N", value_parser = positive())]
    width: Option<usize>,
    /// The paper preset's epochs [default: 35 to 100, by the method]
    #[arg(long, value_name = "N", value_parser = positive())]
    epochs: Option<usize>,
    /// What the networks' large products are rounded to: auto, f32, bf16, int16 or int8 [default: auto]
    #[arg(long, value_name = "NAME")]
    precision: Option<PrecisionChoice>,
    /// Fits to run at once; several keep a GPU busy
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
    /// The source of all randomness
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Protocol {
    /// Each class normal, among 10% to 50% of outliers, in five folds
    OneClass,
    /// The same at 50%, by parts of the score and of the training
    Ablation,
    /// 1, 4 or 7 of COIL-100's objects normal, in 30 draws
    Objects,
    /// All classes normal, against other data sets
    OtherData,
    /// Six of ten classes known, at growing openness
    OpenSet,
    /// Each class novel in turn
    LeaveOneOut,
    /// Each class normal, against the whole test set
    EachClass,
    /// The same, under a gradient attack
    Attack,
}

impl Reproduce {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let protocol = match self.protocol {
            Protocol::OneClass => reproduce::Protocol::OneClass,
            Protocol::Ablation => reproduce::Protocol::Ablation,
            Protocol::Objects => reproduce::Protocol::Objects,
            Protocol::OtherData => reproduce::Protocol::OtherData,
            Protocol::OpenSet => reproduce::Protocol::OpenSet,
            Protocol::LeaveOneOut => reproduce::Protocol::LeaveOneOut,
            Protocol::EachClass => reproduce::Protocol::EachClass,
            Protocol::Attack => reproduce::Protocol::Attack,
        };
        let given: Vec<&str> = self.contenders.iter().map(String::as_str).collect();
        let names = if given.is_empty() {
            Contender::usual(protocol)
        } else {
            &given
        };
        let mut contenders: Vec<_> = names
            .iter()
            .map(|name| self.contender(name))
            .collect::<Result<_>>()?;
        let is_paper = |contender: &Contender| matches!(&contender.model, Model::Detector(config) if config.preset == Preset::Paper);
        ensure!(
            self.width.or(self.epochs).is_none() || contenders.iter().any(is_paper),
            "--width and --epochs apply to the paper preset, which no contender has"
        );
        let benchmark = Benchmark::open(&self.data, &self.outliers)?;
        for contender in &mut contenders {
            // The default on vectors has no large matrix products to round.
            if let Model::Detector(config) = &mut contender.model
                && (benchmark.samples().holds_images() || **config != gpnd_core::Config::default())
            {
                config.precision = self.precision.unwrap_or_default();
            }
        }
        let mut experiment = Experiment::new(protocol, benchmark, contenders);
        experiment.scope = Scope {
            classes: self.classes.clone(),
            folds: self.folds,
            per_class: self.per_class,
            seed: self.seed,
        };
        (experiment.device, experiment.jobs) = (device.clone(), self.jobs.into());

        std::fs::create_dir_all(&self.output)
            .with_context(|| format!("cannot write {}", self.output.display()))?;
        let stem = self
            .output
            .join(format!("{protocol}-{}", experiment.benchmark.name()));
        let results = experiment.run(&stem.with_added_extension("jsonl"), &|run| {
            console.say(format_args!(
                "{}, {}: {} s",
                run.contender, run.task, run.seconds
            ));
        })?;
        for (extension, text) in [("md", results.tables()), ("svg", results.plot())] {
            let mut file = AtomicFile::create(stem.with_added_extension(extension))?;
            file.write_all(text.as_bytes())
                .context("cannot write the results")?;
            file.commit()?;
        }
        console.say(format_args!(
            "Saved {}.jsonl, .md and .svg.",
            stem.display()
        ));
        Ok(write!(std::io::stdout(), "{}", results.tables())?)
    }

    fn contender(&self, name: &str) -> Result<Contender> {
        let mut contender = Contender::named(name)?;
        if let Model::Detector(config) = &mut contender.model {
            config.seed = self.seed;
            if config.preset == Preset::Paper {
                (config.width, config.epochs) = (self.width, self.epochs);
            }
        }
        Ok(contender)
    }
}
