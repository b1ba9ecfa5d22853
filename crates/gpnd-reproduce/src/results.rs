//! An experiment's runs, and their file of JSON lines.

use crate::Protocol;
use crate::{Error, Result};
use gpnd_core::{AtomicFile, Precision};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

/// One contender on one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The protocol.
    pub protocol: Protocol,
    /// The benchmark's name.
    pub data: String,
    /// The CRC-32 of its samples and labels.
    pub checksum: u32,
    /// The contender's name.
    pub contender: String,
    /// The settings and sizes that differ from the default.
    pub settings: serde_json::Value,
    /// The task's name.
    pub task: String,
    /// A detector's [`FORMAT_VERSION`](gpnd_core::FORMAT_VERSION), since presets change with it.
    /// Version 1 did not record it, and a baseline has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_format: Option<u64>,
    /// Whether it ran on a GPU.
    pub on_gpu: bool,
    /// What a detector's products were rounded to. A baseline has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
    /// The time to fit, score and measure, beside any other jobs.
    pub seconds: f64,
    /// What was measured.
    pub figures: Vec<Figure>,
}

/// The measures of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Figure {
    /// The case's condition.
    pub condition: String,
    /// The part of the score that was measured, or empty for the whole.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub part: String,
    /// Fractions by name. Normal is the positive class. `false_alarms` and `accuracy`, which is
    /// among accepted normal samples, are at the detector's own threshold.
    pub measures: BTreeMap<String, f64>,
}

/// The runs of one protocol on one benchmark.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Results {
    /// In the order in which they finished.
    pub runs: Vec<Run>,
}

impl Results {
    /// Reads the file of an [`Experiment`](super::Experiment).
    ///
    /// # Errors
    /// If it cannot be read, or holds anything else.
    pub fn open(file: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(file).map_err(gpnd_core::Error::io("read", file))?;
        let runs = serde_json::Deserializer::from_str(&text)
            .into_iter()
            .collect::<Result<_, _>>();
        Ok(Self {
            runs: runs.map_err(|error| Error::OtherResults {
                path: file.to_owned(),
                reason: error.to_string(),
            })?,
        })
    }

    pub(crate) fn open_or_empty(file: &Path) -> Result<Self> {
        if file.exists() {
            Self::open(file)
        } else {
            Ok(Self::default())
        }
    }

    /// Adds `run`, if any, to what `file` holds now, since another process may be adding to it too.
    pub(crate) fn add(file: &Path, run: Option<&Run>) -> Result<Self> {
        // The file itself is replaced on each save, so its own lock would not last.
        let path = file.with_added_extension("lock");
        let lock = std::fs::File::create(&path).map_err(gpnd_core::Error::io("write", file))?;
        lock.lock().map_err(gpnd_core::Error::io("lock", &path))?;
        let mut results = Self::open_or_empty(file)?;
        if let Some(run) = run
            && !results.has(run, file)?
        {
            results.runs.push(run.clone());
        }
        results.save(file)?;
        Ok(results)
    }

    fn save(&self, file: &Path) -> Result<()> {
        let mut output = AtomicFile::create(file)?;
        let line = |run| format!("{}\n", serde_json::json!(run));
        let lines: String = self.runs.iter().map(line).collect();
        output
            .write_all(lines.as_bytes())
            .map_err(gpnd_core::Error::io("write", file))?;
        Ok(output.commit()?)
    }

    /// Whether `wanted` has been run. A mean over runs that are not alike would mislead, so those are an error.
    pub(crate) fn has(&self, wanted: &Run, file: &Path) -> Result<bool> {
        let refuse = |reason| {
            Err(Error::OtherResults {
                path: file.to_owned(),
                reason,
            })
        };
        for run in &self.runs {
            if (run.protocol, &run.data, run.checksum)
                != (wanted.protocol, &wanted.data, wanted.checksum)
            {
                return refuse(format!(
                    "it is from another protocol, or other samples or labels ({} on {})",
                    run.protocol, run.data
                ));
            }
            if run.contender != wanted.contender {
                continue;
            }
            if run.model_format != wanted.model_format {
                return refuse(format!("it has {} from another version", run.contender));
            }
            if run.settings != wanted.settings {
                return refuse(format!(
                    "it has {} with the settings {}",
                    run.contender, run.settings
                ));
            }
        }
        let is_wanted = |run: &Run| run.contender == wanted.contender && run.task == wanted.task;
        Ok(self.runs.iter().any(is_wanted))
    }
}
