mod drawing;
mod lines;
mod stream;

use self::drawing::Drawing;
use self::lines::Lines;
use super::{FAILURES_NAMED, report_failures};
use crate::arguments::rate;
use crate::console::Console;
use crate::output::{Output, is_same_target, protect_inputs};
use anyhow::{Context, Result, ensure};
use clap::Args;
use gpnd_core::candle::Device;
use gpnd_core::data::{self, Dataset};
use gpnd_core::series::SeriesModel;
use gpnd_core::{Detector, Error, Event, EventRate, Outputs, Verdict};
use gpnd_eval::{HeatMaps, check_has_heat};
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// When at least this many samples are all novel, a mistake is likelier than a bad day.
const FLOOD: usize = 20;
const EVENTS_SAID: usize = 10;

/// Give each sample a score, a p-value and a verdict, as CSV or JSON lines
#[derive(Args)]
#[command(after_help = "\
A model that classifies adds the column class, which is unknown for a novel sample.
A sample that cannot be read is named on standard error and has no row. The others are still
scored, and the exit status is 1.

With - for DATA, it answers each line of standard input at once: a row, a JSON object or an
image's path. A line that cannot be read is answered with its error.

Examples:
  gpnd score line3.safetensors parts/today -o today.csv --heat-maps maps
  gpnd score sensors.safetensors today.csv --explain --keep serial
  gpnd score pump.safetensors april.csv -o april-scores.csv --events april.jsonl --false-alarms 1/week
  gpnd score line3.safetensors part-0417.png --false-alarm-rate 0.01 --fail-on-novel
  tail -n +1 -F pump.csv | gpnd score pump.safetensors - --json")]
pub struct Score {
    #[command(flatten)]
    saved: super::Saved,
    /// The samples, or - for standard input
    data: PathBuf,
    /// Write here, and not to standard output
    #[arg(short, long, value_name = "FILE.csv")]
    output: Option<PathBuf>,
    /// The share of normal samples to flag [default: the model's]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    false_alarm_rate: Option<f64>,
    /// For a log, how often a false event may come, such as 1/week
    #[arg(long, value_name = "N/TIME", conflicts_with = "false_alarm_rate")]
    false_alarms: Option<EventRate>,
    /// Write a line for each event in a log: its start, end and peak, and the columns to blame
    #[arg(long, value_name = "FILE.jsonl", conflicts_with = "regions")]
    events: Option<PathBuf>,
    /// Write a picture of where each image departs from normal
    #[arg(long, value_name = "DIR")]
    heat_maps: Option<PathBuf>,
    /// Write a line for each defect in a novel image: its id, box, area and score, in its own pixels
    #[arg(long, value_name = "FILE.jsonl")]
    regions: Option<PathBuf>,
    /// Add the column why: the columns of a row that are most to blame, with the values expected
    #[arg(long)]
    explain: bool,
    /// Copy these columns of a table into the results, such as an id
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    /// Write a JSON object for each sample, with any boxes, the model's id and the threshold
    #[arg(long)]
    json: bool,
    /// Exit with status 3 if any sample is novel
    #[arg(long)]
    fail_on_novel: bool,
}

/// Ends a run with `--fail-on-novel`.
#[derive(Debug)]
pub struct FoundNovel;

impl fmt::Display for FoundNovel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sample is novel")
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    scored: usize,
    flagged: usize,
    failed: usize,
}

impl Tally {
    fn add(&mut self, verdict: Verdict) {
        self.scored += 1;
        self.flagged += usize::from(verdict.is_novel);
    }

    fn describe(self, rate: Option<f64>) -> String {
        let Self {
            scored, flagged, ..
        } = self;
        let expected = rate.map_or(String::new(), |rate| {
            let (count, percent) = (rate * scored as f64, (1e5 * rate).round() / 1e3);
            let decimals = usize::from(count < 10.0);
            format!(
                " Expect about {count:.decimals$} false alarms if all are normal, at {percent}%."
            )
        });
        format!("{flagged} of {scored} samples are novel.{expected}")
    }
}

impl Score {
    pub fn run(&self, device: &Device, console: &Console) -> Result<()> {
        let mut detector = self.saved.load(self.output.as_deref(), device, console)?;
        if let Some(rate) = self.false_alarm_rate {
            detector = detector.with_false_alarm_rate(rate)?;
        }
        if let Some(rate) = self.false_alarms {
            detector = detector.with_false_alarms(rate)?;
        }
        if self.regions.is_some() || self.heat_maps.is_some() {
            check_has_heat(&detector)?;
        }
        let tally = if self.is_stream() {
            ensure!(
                self.events.is_none() || detector.model::<SeriesModel>().is_some(),
                Error::NoEvents
            );
            let tally = self
                .run_on_stream(&detector, console)
                .map_err(|error| self.unless_verdict_is_owed(error))?;
            console.say(tally.describe(detector.false_alarm_rate()));
            report_failures(&[], tally.failed, tally.scored + tally.failed)?;
            tally
        } else {
            self.run_on_file(&detector, console)?
        };
        ensure!(!self.fail_on_novel || tally.flagged == 0, FoundNovel);
        Ok(())
    }

    fn is_stream(&self) -> bool {
        self.data == Path::new("-")
    }

    /// A reader that leaves early is no failure, unless the exit status would then say that nothing was novel.
    fn unless_verdict_is_owed(&self, error: anyhow::Error) -> anyhow::Error {
        if self.fail_on_novel {
            anyhow::anyhow!("{error:#}")
        } else {
            error
        }
    }

    fn outputs(&self, detector: &Detector) -> Outputs {
        let explanation = self.heat_maps.is_some()
            || self.regions.is_some()
            || (self.json && check_has_heat(detector).is_ok());
        Outputs {
            explanation,
            reasons: self.explain,
            events: self.events.is_some(),
        }
    }

    fn kept_cells(
        &self,
        samples: &Dataset,
    ) -> Result<impl Iterator<Item = data::Result<Vec<String>>> + use<>> {
        Ok((!self.keep.is_empty())
            .then(|| samples.cells(&self.keep))
            .transpose()?
            .into_iter()
            .flatten())
    }

    fn run_on_file(&self, detector: &Detector, console: &Console) -> Result<Tally> {
        let samples = super::open(&self.data, None, console)?;
        let formed = super::form(detector, &samples, console)?;
        let has_more = self.heat_maps.is_some()
            || self.regions.is_some()
            || self.events.is_some()
            || self.fail_on_novel;
        let mut inspections = detector.inspect(&formed, self.outputs(detector))?;
        let (lines, mut kept) = (
            Lines {
                options: self,
                detector,
            },
            self.kept_cells(&samples)?,
        );
        for path in self.output.iter().chain(&self.regions).chain(&self.events) {
            protect_inputs(path, &samples, [self.saved.model.as_path()])?;
        }
        let mut regions = self.open_beside(self.regions.as_deref(), "regions")?;
        let events = self.open_beside(self.events.as_deref(), "events")?;
        let mut output = Output::open(self.output.as_deref())?;
        let mut drawing = self
            .heat_maps
            .as_ref()
            .map(|folder| HeatMaps::new(detector, &samples, folder).map(Drawing::new))
            .transpose()?;

        // On a terminal, a bar would break into the rows.
        let shows_rows = self.output.is_none() && io::IsTerminal::is_terminal(&io::stdout());
        let bar = Console {
            quiet: console.quiet || shows_rows,
        }
        .progress("Scoring", samples.len());
        let mut rows = BufWriter::new(output.writer());
        // A reader that leaves early wants no more rows, but the other files and the exit status are still owed.
        let mut reader_left = false;
        let mut written = |result: io::Result<()>| match result {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && has_more => {
                reader_left = true;
                Ok(())
            }
            result => result.context("cannot write the results"),
        };
        let (mut tally, mut failures) = (Tally::default(), Vec::new());
        for (index, result) in bar.wrap_iter(inspections.by_ref()).enumerate() {
            let cells = kept.next().transpose()?.unwrap_or_default();
            let inspection = match result {
                Ok(inspection) => inspection,
                Err(error) if !error.concerns_one_sample() => return Err(error.into()),
                Err(error) => {
                    failures.extend((failures.len() < FAILURES_NAMED).then_some(error));
                    continue;
                }
            };
            if tally.scored == 0 {
                written(lines.header(&mut rows))?;
            }
            let id = &samples.id(index);
            written(lines.result(&mut rows, id, &inspection, cells))?;
            tally.add(inspection.verdict);
            if let Some((file, explanation)) = regions.as_mut().zip(inspection.explanation.as_ref())
            {
                lines
                    .regions(file.writer(), id, explanation)
                    .context("cannot write the regions")?;
            }
            if let Some((drawing, explanation)) = drawing.as_mut().zip(inspection.explanation) {
                drawing.add(index, *explanation);
            }
        }
        let Tally {
            scored, flagged, ..
        } = tally;
        written(rows.flush())?;
        drop((rows, bar));
        if scored == 0 && !failures.is_empty() {
            return Err(failures.swap_remove(0)).context("no sample could be scored");
        }
        output.finish()?;
        if scored >= FLOOD && flagged == scored {
            console.say("Every sample is novel. If that is a surprise, check their scale, units and bit depth.");
        }

        regions.map(Output::finish).transpose()?;
        super::say_notes(inspections.note().as_slice(), console);
        if let Some(file) = events {
            write_events(&lines, file, &inspections.events(), console)?;
        }
        let drawn = drawing.map_or(Ok(()), |drawing| drawing.finish(scored));
        if !reader_left {
            console.say(tally.describe(detector.false_alarm_rate()));
        }
        report_failures(&failures, samples.len() - scored, samples.len()).and(drawn)?;
        Ok(tally)
    }

    /// Refuses now what would fail after the scoring.
    fn open_beside(&self, path: Option<&Path>, what: &str) -> Result<Option<Output>> {
        let Some(path) = path else {
            return Ok(None);
        };
        ensure!(
            !is_same_target(path, self.output.as_deref()),
            "the results and the {what} cannot both go to {}",
            path.display()
        );
        Ok(Some(if self.is_stream() {
            Output::append(path)?
        } else {
            Output::open(Some(path))?
        }))
    }
}

/// Also says the highest of them.
fn write_events(
    lines: &Lines,
    mut file: Output,
    events: &[Event],
    console: &Console,
) -> Result<()> {
    events
        .iter()
        .try_for_each(|event| lines.event(file.writer(), event, true))
        .context("cannot write the events")?;
    file.finish()?;
    let mut highest: Vec<&Event> = events.iter().collect();
    highest.sort_by(|a, b| b.score.total_cmp(&a.score));
    console.say(format_args!("Events: {}", events.len()));
    for event in highest.into_iter().take(EVENTS_SAID) {
        console.say(format_args!("  {:>8.2}  {event}", event.score));
    }
    Ok(())
}
