//! Answers the lines of standard input as they come.

use super::drawing::Drawing;
use super::lines::Lines;
use super::{Score, Tally};
use crate::commands::form;
use crate::console::{self, Console};
use crate::output::Output;
use anyhow::{Result, ensure};
use gpnd_core::data::{self, Dataset, Feed};
use gpnd_core::{Detector, Error, ErrorKind, Event, Live};
use gpnd_eval::{HeatMaps, effect_of_drift};
use serde_json::json;
use std::io::{self, BufWriter, StdoutLock, Write};

/// A run that lasts as long as its input.
struct Resident<'a> {
    lines: Lines<'a>,
    console: &'a Console,
    live: Live,
    out: BufWriter<StdoutLock<'static>>,
    regions: Option<Output>,
    events: Option<Output>,
    tally: Tally,
}

impl Score {
    pub(super) fn run_on_stream(&self, detector: &Detector, console: &Console) -> Result<Tally> {
        ensure!(
            self.output.is_none(),
            "a stream is answered on standard output; add that to a file with >>"
        );
        let mut resident = Resident {
            lines: Lines {
                options: self,
                detector,
            },
            console,
            live: detector.live(),
            out: BufWriter::new(io::stdout().lock()),
            regions: self.open_beside(self.regions.as_deref(), "regions")?,
            events: self.open_beside(self.events.as_deref(), "events")?,
            tally: Tally::default(),
        };
        resident.lines.header(&mut resident.out)?;
        resident.out.flush()?;
        for samples in Feed::new(io::stdin(), "standard input", detector.table_columns()) {
            resident.answer(&samples?)?;
            // The next lines are read only after this, so a slow reader holds the stream back.
            resident.out.flush()?;
        }
        for event in resident.live.open_events() {
            resident.tell(&event, true)?;
        }
        resident.out.flush()?;
        Ok(resident.tally)
    }
}

impl Resident<'_> {
    fn answer(&mut self, samples: &Dataset) -> Result<()> {
        let Lines { options, detector } = self.lines;
        let before = self.tally;
        if before.scored + before.failed == 0 {
            form(detector, samples, self.console)?;
        }
        let had_drifted = self.live.drift().is_some();
        let results = match self.live.inspect(samples, options.outputs(detector)) {
            Ok(results) => results
                .into_iter()
                .map(|result| result.map_err(|error| error.to_string()))
                .collect(),
            // Such as a time that cannot be read, in the only row that has come.
            Err(error)
                if error.kind() == ErrorKind::Data
                    && !matches!(error, Error::Data(data::Error::MissingColumn { .. })) =>
            {
                vec![Err(error.to_string()); samples.len()]
            }
            Err(error) => return Err(error.into()),
        };
        let mut kept = options.kept_cells(samples)?;
        let mut drawing = options
            .heat_maps
            .as_ref()
            .map(|folder| HeatMaps::new(detector, samples, folder).map(Drawing::new))
            .transpose()?;
        for (index, result) in results.into_iter().enumerate() {
            let (id, cells) = (
                samples.id(index),
                kept.next().transpose()?.unwrap_or_default(),
            );
            let inspection = match result {
                Ok(inspection) => inspection,
                Err(error) => {
                    self.tally.failed += 1;
                    self.lines.error(&mut self.out, &id, error)?;
                    continue;
                }
            };
            self.tally.add(inspection.verdict);
            self.lines.result(&mut self.out, &id, &inspection, cells)?;
            if let Some((file, explanation)) =
                self.regions.as_mut().zip(inspection.explanation.as_ref())
            {
                self.lines.regions(file.writer(), &id, explanation)?;
            }
            if let Some((drawing, explanation)) = drawing.as_mut().zip(inspection.explanation) {
                drawing.add(index, *explanation);
            }
        }
        // A full disk should not stop the verdicts.
        drawing
            .map_or(Ok(()), |drawing| drawing.finish(samples.len()))
            .unwrap_or_else(console::error);

        for event in self.live.ended_events().to_vec() {
            self.tell(&event, true)?;
        }
        if self.tally.flagged > before.flagged {
            let is_new = |event: &Event| event.start.row >= (before.scored + before.failed) as u64;
            self.live
                .open_events()
                .iter()
                .filter(|event| is_new(event))
                .try_for_each(|event| self.tell(event, false))?;
        }
        if let Some(alert) = self.live.drift().filter(|_| !had_drifted) {
            let text = format!(
                "Drift at sample {}, since about {}. {}.",
                alert.at,
                alert.since,
                effect_of_drift(alert)
            );
            self.console.say(&text);
            if options.json {
                let line = json!({ "drift": text, "at": alert.at, "since": alert.since, "signal": alert.signal, "direction": alert.direction });
                self.lines.json(&mut self.out, line)?;
            }
        }
        Ok(())
    }

    fn tell(&mut self, event: &Event, has_ended: bool) -> io::Result<()> {
        self.console.say(format_args!(
            "{}: {event}",
            if has_ended {
                "Event"
            } else {
                "An event has begun"
            }
        ));
        if let Some(file) = self.events.as_mut().filter(|_| has_ended) {
            self.lines.event(file.writer(), event, true)?;
        }
        if self.lines.options.json {
            self.lines.event(&mut self.out, event, has_ended)?;
        }
        Ok(())
    }
}
