//! What a detector does differently for a log, whose rows depend on those before.

use crate::detector::{Findings, ThresholdRule};
use crate::normal::{name_outliers, note_left_out, unmarked};
use crate::recalibrate::choose_rate;
use crate::record::Record;
use crate::{
    Detector, Error, Explanation, Inspection, Note, Outputs, Reason, Result, Verdict, reasons,
};
use gpnd_calibrate::Assessment;
use gpnd_data::{Cell, Dataset, Encoding, Sample, listed};
use gpnd_series::{Detail, Event, EventRate, Log, Memory, Scored, SeriesModel, Stream};
use std::any::Any;
use std::sync::Arc;

impl Detector {
    /// The events in a log: runs of novel rows, each with its times and the columns to blame. They come in
    /// the order in which they end. Rows that cannot be read are passed over.
    ///
    /// # Errors
    /// If it is no model of a log, or as [`Self::stream`].
    pub fn events(&self, samples: &Dataset) -> Result<Vec<Event>> {
        let mut rows = self.inspect(
            samples,
            Outputs {
                events: true,
                ..Outputs::default()
            },
        )?;
        for row in rows.by_ref() {
            row.map(drop).or_else(|error| {
                if error.concerns_one_sample() {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        }
        Ok(rows.events())
    }

    /// The same model of a log, raising on average at most this `rate` of false events, from all its machines together.
    ///
    /// # Errors
    /// If it is no model of a log with dates, or that log was too short for the rate.
    pub fn with_false_alarms(&self, rate: EventRate) -> Result<Self> {
        let dependence = self.record.dependence.as_ref().filter(|_| {
            self.model::<SeriesModel>()
                .is_some_and(SeriesModel::is_dated)
        });
        let events = &dependence
            .ok_or(Error::unused(
                "a rate of false alarms in time",
                "a model that was not fitted on a log with dates",
            ))?
            .events;
        let threshold =
            events
                .threshold(rate.per_second())
                .ok_or_else(|| Error::TooShortForRate {
                    rate: rate.to_string(),
                    needed: rate.in_words(1.0 / rate.per_second()),
                    found: rate.in_words(events.duration),
                })?;
        self.with_rule(ThresholdRule::FalseAlarms { rate, threshold })
    }

    /// The rate of false events that the threshold was set for, if it was.
    pub fn false_alarms(&self) -> Option<EventRate> {
        match self.rule {
            ThresholdRule::FalseAlarms { rate, .. } => Some(rate),
            _ => None,
        }
    }

    pub(crate) fn shared_series_model(&self) -> Option<Arc<SeriesModel>> {
        (self.model.clone() as Arc<dyn Any + Send + Sync>)
            .downcast()
            .ok()
    }

    /// The stream of its rows, if it is a model of a log.
    pub(crate) fn log_stream(&self, samples: &Dataset, outputs: Outputs) -> Result<Option<Stream>> {
        let Some(model) = self.shared_series_model() else {
            return if outputs.events {
                Err(Error::NoEvents)
            } else {
                Ok(None)
            };
        };
        Ok(Some(Stream::new(
            model,
            samples,
            detail(outputs),
            outputs.events.then(|| self.threshold()),
        )?))
    }

    /// Also gives the event that the `row` ends.
    pub(crate) fn next_of_log(
        &self,
        model: &SeriesModel,
        memory: &mut Memory,
        time: Option<f64>,
        row: Sample,
        outputs: Outputs,
    ) -> Result<(Inspection, Option<Event>)> {
        let cells = match row {
            Sample::Values(values) => values.iter().map(|&value| Cell::from_f32(value)).collect(),
            Sample::Cells(cells) => cells.to_vec(),
            _ => return Err(Error::unused("an image", "a model of a log")),
        };
        let (scored, ended) =
            model.score_next(memory, time, &cells, detail(outputs), self.threshold())?;
        Ok((self.log_inspection(scored, outputs)?, ended))
    }

    pub(crate) fn log_inspection(&self, row: Scored, outputs: Outputs) -> Result<Inspection> {
        let (score, suspects) = (row.finding.score, &row.finding.suspects);
        if !score.is_finite() {
            return Err(Error::Overflow {
                id: format!("at time {}", row.time),
            });
        }
        let is_novel = score > self.threshold();
        let verdict = Verdict {
            score,
            p_value: self.calibration.p_value(score),
            is_novel,
            class: None,
            brightness: None,
            missing: row.missing,
        };
        let columns = self.preprocessing().encoding();
        let reasons: Vec<Reason> = if outputs.reasons {
            reasons::of_suspects(columns, suspects)
        } else {
            Vec::new()
        };
        let explanation = outputs.explanation.then(|| {
            let mut assessment = Assessment {
                terms: row.finding.terms.named().to_vec(),
                ..Assessment::new(score)
            };
            let mut sample = vec![f32::NAN; self.input_shape().len()];
            assessment.reconstruction = sample.clone();
            for suspect in suspects.iter().filter(|suspect| !suspect.is_rate) {
                let column = &columns[suspect.column];
                if let Encoding::Number { centre, scale } = column.encoding {
                    sample[column.span.start] = ((suspect.value - centre) / scale) as f32;
                    assessment.reconstruction[column.span.start] =
                        ((suspect.expected - centre) / scale) as f32;
                }
            }
            Explanation::new(
                sample,
                self.input_shape(),
                None,
                assessment,
                self.threshold(),
            )
            .map(Box::new)
        });
        Ok(Inspection {
            verdict,
            explanation: explanation.transpose()?,
            reasons,
            time: Some(row.time).filter(|time| !time.is_nan()),
            machine: row.machine,
        })
    }

    /// Measures the detection limits on a normal `log`, unless it has them for this threshold.
    pub(crate) fn with_limits_of(mut self, log: &Log) -> Self {
        if let Some(model) = self
            .model::<SeriesModel>()
            .filter(|_| self.detection_limits().is_none())
        {
            let limits = model.detection_limits(log, self.threshold());
            Arc::make_mut(&mut self.record).detection_limits =
                Some(limits).filter(|limits| !limits.limits.is_empty());
        }
        self
    }

    /// As [`Self::calibrate_with`], but for its last check.
    pub(crate) fn calibrated_on_log(
        &self,
        model: &SeriesModel,
        normal: &Dataset,
        rate: Option<f64>,
        keep_outliers: bool,
    ) -> Result<Self> {
        let mut notes = Vec::new();
        let mut log = model.read(&unmarked(normal, false, &mut notes)?.0)?;
        let (known, origin) = (model.known_rows(&log), normal.origin().to_owned());
        if 4 * known > log.rows() {
            return Err(Error::SharedSamples {
                origin,
                known,
                samples: log.rows(),
            });
        }
        if !keep_outliers {
            log.leave_out_excursions();
        }
        let held_out = model.held_out(&mut log, !keep_outliers);
        note_reading(&log, &mut notes);
        let found = held_out.scores().count();
        if found < log.fewest_rows() {
            return Err(Error::LogTooShort {
                origin,
                window: log.window(found),
                needed: log.fewest_rows(),
                found,
            });
        }
        let calibration = held_out.calibration()?;
        let rule = ThresholdRule::from(&choose_rate(rate, normal, calibration.len(), &mut notes)?);
        let record = Record {
            dependence: Some((&held_out).into()),
            detection_limits: None,
            ..Record::clone(&self.record)
        };
        let mut new = Self::new(
            self.model.clone(),
            record,
            calibration,
            rule,
            Findings {
                notes,
                ..Findings::default()
            },
        )?;
        if let Some(own) = self.false_alarms().filter(|_| rate.is_none()) {
            new = new.with_false_alarms(own)?;
        }
        Ok(new.with_limits_of(&log))
    }

    /// As [`Self::update`].
    pub(crate) fn updated_with_log(&self, model: &SeriesModel, normal: &Dataset) -> Result<Self> {
        let mut notes = Vec::new();
        let mut log = model.read(&unmarked(normal, false, &mut notes)?.0)?;
        note_reading(&log, &mut notes);
        let needed = log.fewest_rows();
        let (long, short): (Vec<_>, Vec<_>) = log
            .machines()
            .filter(|&(_, rows)| rows > 0)
            .partition(|&(_, rows)| rows >= needed);
        if long.is_empty() {
            let found = short.iter().map(|&(_, rows)| rows).max().unwrap_or(0);
            return Err(Error::LogTooShort {
                origin: normal.origin().to_owned(),
                window: log.window(found),
                needed,
                found,
            });
        }
        let names: Vec<String> = short.iter().map(|&(name, _)| name.to_owned()).collect();
        notes.extend((!names.is_empty()).then(|| Note::ShortMachines {
            names: listed(&names),
            needed,
        }));
        let mut record = Record {
            detection_limits: None,
            ..Record::clone(&self.record)
        };
        record.summary.samples.training += long.iter().map(|(_, rows)| rows).sum::<usize>();
        let findings = Findings {
            notes,
            ..Findings::default()
        };
        Ok(Self::new(
            Arc::new(model.updated(&mut log)?),
            record,
            self.calibration.clone(),
            self.rule,
            findings,
        )?
        .with_limits_of(&log))
    }
}

/// What a model of a log must find out to give these `outputs`.
pub(crate) fn detail(outputs: Outputs) -> Detail {
    match outputs {
        Outputs {
            explanation: true, ..
        } => Detail::Everything,
        Outputs { reasons: true, .. } => Detail::Suspects,
        _ => Detail::Score,
    }
}

/// Tells the user what was left out of a `log`.
pub(crate) fn note_reading(log: &Log, notes: &mut Vec<Note>) {
    note_left_out(&log.left_out, notes);
    if log.passed_over > 0 {
        notes.push(Note::Stretches {
            rows: log.data.len(),
            kept: log.data.len() - log.passed_over,
        });
    }
    if !log.outliers.is_empty() {
        notes.push(name_outliers(&log.data, &log.outliers, true));
    }
}
