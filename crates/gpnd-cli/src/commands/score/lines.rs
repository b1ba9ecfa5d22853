//! Results, boxes and events as lines of CSV or JSON.

use super::Score;
use crate::commands::{UNKNOWN, escaped};
use gpnd_core::data::printable;
use gpnd_core::photo::Region;
use gpnd_core::{Detector, Event, Explanation, Inspection, Reason};
use serde::Serialize;
use serde_json::{Map, Value};
use std::fmt::Display;
use std::io::{self, Write};

/// How one run writes its lines.
pub struct Lines<'a> {
    pub options: &'a Score,
    pub detector: &'a Detector,
}

/// A JSON line, with what made it.
#[derive(Serialize)]
struct Signed<'a, T> {
    #[serde(flatten)]
    content: T,
    model_id: Option<&'a str>,
    threshold: f64,
}

#[derive(Serialize)]
struct Answer<'a> {
    id: &'a str,
    score: f64,
    p_value: f64,
    novel: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<&'a [Reason]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    regions: Option<Vec<Defect>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    kept: Map<String, Value>,
}

#[derive(Serialize)]
struct Defect {
    #[serde(flatten)]
    region: Region,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'static str>,
}

/// Something of one sample.
#[derive(Serialize)]
struct Of<'a, T> {
    id: &'a str,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize)]
struct Described<'a> {
    #[serde(rename = "event")]
    text: String,
    ended: bool,
    #[serde(flatten)]
    event: &'a Event,
}

fn defects(explanation: &Explanation) -> impl Iterator<Item = Defect> {
    let layout = explanation.layout_region().map(|region| Defect {
        region,
        cause: Some("layout"),
    });
    layout
        .into_iter()
        .chain(explanation.regions.iter().map(|&region| Defect {
            region,
            cause: None,
        }))
}

impl Lines<'_> {
    /// In one write, so that a reader never sees half a line.
    pub fn json(&self, out: &mut dyn Write, content: impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(&Signed {
            content,
            model_id: self.detector.id(),
            threshold: self.detector.threshold(),
        })?;
        out.write_all((escaped(&line) + "\n").as_bytes())
    }

    pub fn regions(
        &self,
        out: &mut dyn Write,
        id: &str,
        explanation: &Explanation,
    ) -> io::Result<()> {
        defects(explanation).try_for_each(|content| self.json(out, Of { id, content }))
    }

    pub fn event(&self, out: &mut dyn Write, event: &Event, ended: bool) -> io::Result<()> {
        self.json(
            out,
            Described {
                text: event.to_string(),
                ended,
                event,
            },
        )
    }

    fn column_names(&self) -> Vec<String> {
        let mut names = Vec::from(["id", "score", "p_value", "novel"].map(String::from));
        names.extend((!self.detector.classes().is_empty()).then(|| "class".to_owned()));
        names.extend(self.options.explain.then(|| "why".to_owned()));
        let last = self.options.is_stream().then(|| "error".to_owned());
        for mut name in self.options.keep.iter().map(|name| name.trim().to_owned()) {
            while names.contains(&name) || last.as_ref() == Some(&name) {
                name.insert_str(0, "kept_");
            }
            names.push(name);
        }
        names.extend(last);
        names
    }

    pub fn header(&self, out: &mut impl Write) -> io::Result<()> {
        if self.options.json {
            return Ok(());
        }
        write!(out, "id")?;
        self.column_names()[1..]
            .iter()
            .try_for_each(|name| write_cell(out, name))?;
        writeln!(out)
    }

    /// `kept` has the cells of the columns to keep.
    pub fn result(
        &self,
        out: &mut impl Write,
        id: &str,
        inspection: &Inspection,
        kept: Vec<String>,
    ) -> io::Result<()> {
        let (verdict, classes) = (inspection.verdict, self.detector.classes());
        let class =
            (!classes.is_empty()).then(|| verdict.class.map_or(UNKNOWN, |class| &classes[class]));
        let why = self.options.explain.then_some(&inspection.reasons[..]);
        if self.options.json {
            let regions = inspection
                .explanation
                .as_deref()
                .map(|explanation| defects(explanation).collect());
            let kept = self
                .options
                .keep
                .iter()
                .cloned()
                .zip(kept.into_iter().map(Value::from))
                .collect();
            return self.json(
                out,
                Answer {
                    id,
                    score: verdict.score,
                    p_value: verdict.p_value,
                    novel: verdict.is_novel,
                    class,
                    why,
                    regions,
                    kept,
                },
            );
        }
        write_id(out, id)?;
        write!(
            out,
            ",{},{},{}",
            verdict.score, verdict.p_value, verdict.is_novel
        )?;
        let why = why.map(|reasons| {
            reasons
                .iter()
                .map(Reason::to_string)
                .collect::<Vec<_>>()
                .join("; ")
        });
        let mut cells = class
            .into_iter()
            .chain(why.as_deref())
            .chain(kept.iter().map(String::as_str));
        cells.try_for_each(|cell| write_cell(out, cell))?;
        writeln!(out, "{}", if self.options.is_stream() { "," } else { "" })
    }

    /// A stream's answer to a sample that could not be scored.
    pub fn error(&self, out: &mut impl Write, id: &str, error: impl Display) -> io::Result<()> {
        if self.options.json {
            return self.json(
                out,
                Of {
                    id,
                    content: serde_json::json!({ "error": error.to_string() }),
                },
            );
        }
        write_id(out, id)?;
        write!(out, "{}", ",".repeat(self.column_names().len() - 2))?;
        write_cell(out, &error.to_string())?;
        writeln!(out)
    }
}

fn write_id(out: &mut impl Write, id: &str) -> io::Result<()> {
    // This prefix keeps the same path.
    write_text(out, id, "./")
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
