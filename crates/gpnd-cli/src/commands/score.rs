use super::{FAILURES_NAMED, report_failures};
use crate::arguments::rate;
use crate::console::{self, Console};
use crate::output::{Output, is_same_target, protect_inputs};
use anyhow::{Context, Result, ensure};
use clap::Args;
use gpnd_core::candle::Device;
use gpnd_core::data::printable;
use gpnd_core::photo::Region;
use gpnd_core::{Event, EventRate, Explanation, Inspection, Outputs, Reason, Verdict};
use gpnd_eval::{HeatMaps, check_has_heat};
use serde::Serialize;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// When at least this many samples are all novel, a mistake is likelier than a bad day.
const FLOOD: usize = 20;
const EVENTS_SAID: usize = 10;
/// The pixels of the heat maps that wait, so that several can be drawn side by side.
const PIXELS_WAITING: usize = 1 << 21;

/// Give each sample a score, a p-value and a verdict, as CSV
#[derive(Args)]
#[command(after_help = "\
A model that classifies adds the column class, which is unknown for a novel sample.
A sample that cannot be read is named on standard error and has no row. The others are still
scored, and the exit status is 1.

Examples:
  gpnd score line3.safetensors parts/today -o today.csv --heat-maps maps
  gpnd score sensors.safetensors today.csv --explain --keep serial
  gpnd score pump.safetensors april.csv -o april-scores.csv --events april.jsonl --false-alarms 1/week
  gpnd score line3.safetensors part-0417.png --false-alarm-rate 0.01")]
pub struct Score {
    #[command(flatten)]
    saved: super::Saved,
    /// The samples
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
        let samples = super::open(&self.data, None, console)?;
        let formed = super::form(&detector, &samples, console)?;
        let explanation = self.heat_maps.is_some() || self.regions.is_some();
        let has_more = explanation || self.events.is_some();
        let mut inspections = detector.inspect(
            &formed,
            Outputs {
                explanation,
                reasons: self.explain,
                events: self.events.is_some(),
            },
        )?;
        let kept = (!self.keep.is_empty()).then(|| samples.cells(&self.keep));
        let mut kept = kept.transpose()?.into_iter().flatten();
        for path in self.output.iter().chain(&self.regions).chain(&self.events) {
            protect_inputs(path, &samples, [self.saved.model.as_path()])?;
        }
        if self.regions.is_some() {
            check_has_heat(&detector)?;
        }
        let mut regions = self.open_beside(self.regions.as_deref(), "regions")?;
        let events = self.open_beside(self.events.as_deref(), "events")?;
        let mut output = Output::open(self.output.as_deref())?;
        let mut drawing = self
            .heat_maps
            .as_ref()
            .map(|folder| HeatMaps::new(&detector, &samples, folder).map(Drawing::new))
            .transpose()?;

        // On a terminal, a bar would break into the rows.
        let shows_rows = self.output.is_none() && io::IsTerminal::is_terminal(&io::stdout());
        let bar = Console {
            quiet: console.quiet || shows_rows,
        }
        .progress("Scoring", samples.len());
        let mut rows = BufWriter::new(output.writer());
        // A reader that leaves early wants no more rows, but the other files are still owed.
        let mut reader_left = false;
        let mut written = |result: io::Result<()>| match result {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && has_more => {
                reader_left = true;
                Ok(())
            }
            result => result.context("cannot write the results"),
        };
        let (mut scored, mut flagged, mut failures) = (0, 0, Vec::new());
        for (index, result) in bar.wrap_iter(inspections.by_ref()).enumerate() {
            let mut cells = kept.next().transpose()?.unwrap_or_default();
            let Inspection {
                verdict,
                explanation,
                reasons,
                ..
            } = match result {
                Ok(inspection) => inspection,
                Err(error) if !error.concerns_one_sample() => return Err(error.into()),
                Err(error) => {
                    failures.extend((failures.len() < FAILURES_NAMED).then_some(error));
                    continue;
                }
            };
            if self.explain {
                let reasons: Vec<_> = reasons.iter().map(Reason::to_string).collect();
                cells.insert(0, reasons.join("; "));
            }
            if scored == 0 {
                written(self.write_header(&mut rows, detector.classes()))?;
            }
            let id = &samples.id(index);
            written(write_row(
                &mut rows,
                id,
                verdict,
                detector.classes(),
                &cells,
            ))?;
            scored += 1;
            flagged += usize::from(verdict.is_novel);
            if let Some((file, explanation)) = regions.as_mut().zip(explanation.as_ref()) {
                let layout = explanation
                    .layout_region()
                    .map(|region| (region, Some("layout")));
                let spots = explanation.regions.iter().map(|&region| (region, None));
                for (region, cause) in layout.into_iter().chain(spots) {
                    let line = serde_json::to_string(&Defect { id, region, cause })?;
                    writeln!(file.writer(), "{line}").context("cannot write the regions")?;
                }
            }
            if let Some((drawing, explanation)) = drawing.as_mut().zip(explanation) {
                drawing.add(index, *explanation);
            }
        }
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
            write_events(file, &inspections.events(), console)?;
        }
        let drawn = drawing.map_or(Ok(()), |drawing| drawing.finish(scored));
        if !reader_left {
            console.say(tally(flagged, scored, detector.false_alarm_rate()));
        }
        report_failures(&failures, samples.len() - scored, samples.len()).and(drawn)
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
        Output::open(Some(path)).map(Some)
    }

    fn write_header(&self, rows: &mut impl Write, classes: &[String]) -> io::Result<()> {
        let mut names = Vec::from(["id", "score", "p_value", "novel"].map(String::from));
        names.extend((!classes.is_empty()).then(|| "class".to_owned()));
        names.extend(self.explain.then(|| "why".to_owned()));
        for mut name in self.keep.iter().map(|name| name.trim().to_owned()) {
            while names.contains(&name) {
                name.insert_str(0, "kept_");
            }
            names.push(name);
        }
        write!(rows, "{}", names[0])?;
        (names[1..].iter()).try_for_each(|name| write_cell(rows, name))?;
        writeln!(rows)
    }
}

/// Also says the highest of them.
fn write_events(mut file: Output, events: &[Event], console: &Console) -> Result<()> {
    for event in events {
        let line = serde_json::to_string(&Described {
            text: event.to_string(),
            event,
        })?;
        writeln!(file.writer(), "{line}").context("cannot write the events")?;
    }
    file.finish()?;
    let mut highest: Vec<&Event> = events.iter().collect();
    highest.sort_by(|a, b| b.score.total_cmp(&a.score));
    console.say(format_args!("Events: {}", events.len()));
    for event in highest.into_iter().take(EVENTS_SAID) {
        console.say(format_args!("  {:>8.2}  {event}", event.score));
    }
    Ok(())
}

/// A line of `--events`.
#[derive(Serialize)]
struct Described<'a> {
    #[serde(rename = "event")]
    text: String,
    #[serde(flatten)]
    event: &'a Event,
}

fn tally(flagged: usize, scored: usize, rate: Option<f64>) -> String {
    let expected = rate.map_or(String::new(), |rate| {
        let (count, percent) = (rate * scored as f64, (1e5 * rate).round() / 1e3);
        let decimals = usize::from(count < 10.0);
        format!(" Expect about {count:.decimals$} false alarms if all are normal, at {percent}%.")
    });
    format!("{flagged} of {scored} samples are novel.{expected}")
}

/// A line of `--regions`.
#[derive(Serialize)]
struct Defect<'a> {
    id: &'a str,
    #[serde(flatten)]
    region: Region,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'a str>,
}

/// Writes heat maps as their explanations come, and goes on past one that cannot be written.
struct Drawing {
    heat_maps: HeatMaps,
    waiting: Vec<(usize, Explanation)>,
    failed: usize,
}

impl Drawing {
    fn new(heat_maps: HeatMaps) -> Self {
        Self {
            heat_maps,
            waiting: Vec::new(),
            failed: 0,
        }
    }

    fn add(&mut self, index: usize, explanation: Explanation) {
        let is_enough = (self.waiting.len() + 1) * explanation.heat.len() >= PIXELS_WAITING;
        self.waiting.push((index, explanation));
        if is_enough {
            self.draw();
        }
    }

    fn draw(&mut self) {
        let failures = self.heat_maps.draw(&std::mem::take(&mut self.waiting));
        let unnamed = FAILURES_NAMED.saturating_sub(self.failed);
        failures.iter().take(unnamed).for_each(console::error);
        self.failed += failures.len();
    }

    fn finish(mut self, total: usize) -> Result<()> {
        self.draw();
        ensure!(
            self.failed == 0,
            "{} of {total} heat maps could not be written",
            self.failed
        );
        Ok(())
    }
}

fn write_row(
    rows: &mut impl Write,
    id: &str,
    verdict: Verdict,
    classes: &[String],
    more: &[String],
) -> io::Result<()> {
    // This prefix keeps the same path.
    write_text(rows, id, "./")?;
    write!(
        rows,
        ",{},{},{}",
        verdict.score, verdict.p_value, verdict.is_novel
    )?;
    if !classes.is_empty() {
        let class = verdict
            .class
            .map_or(super::UNKNOWN, |class| &classes[class]);
        write_cell(rows, class)?;
    }
    more.iter().try_for_each(|cell| write_cell(rows, cell))?;
    writeln!(rows)
}

/// Adds the user's own text to a row. A number stays a number.
fn write_cell(rows: &mut impl Write, text: &str) -> io::Result<()> {
    let is_number = (text.replacen(',', ".", 1).parse::<f64>()).is_ok_and(f64::is_finite);
    write!(rows, ",")?;
    write_text(rows, &printable(text), if is_number { "" } else { "'" })
}

/// A spreadsheet runs a cell that starts like a formula, so such a one gets the `guard` before it.
/// `text` has no control characters.
fn write_text(rows: &mut impl Write, text: &str, guard: &str) -> io::Result<()> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let prefix = if is_formula { guard } else { "" };
    // Semicolons too, since some spreadsheets split on them.
    if text.contains([',', ';', '"']) {
        write!(rows, "\"{prefix}{}\"", text.replace('"', "\"\""))
    } else {
        write!(rows, "{prefix}{text}")
    }
}
