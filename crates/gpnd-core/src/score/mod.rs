//! From samples to verdicts.

mod inspections;

pub use inspections::{Inspections, Verdicts};

use crate::{Detector, Error, Explanation, Outputs, Reason, Result, Verdict, brightness, reasons};
use gpnd_calibrate::{AnyError, Assessment, Inputs, Load, TradeOff};
use gpnd_data::{Dataset, Sample, Shape};
use gpnd_series::{Memory, SeriesModel};
use std::sync::OnceLock;

/// All that one pass through the model gives of a sample.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Inspection {
    /// The same as [`Detector::score`] gives.
    pub verdict: Verdict,
    /// The score's terms, the heat map and the regions, if they were asked for.
    pub explanation: Option<Box<Explanation>>,
    /// The columns to blame, if they were asked for.
    pub reasons: Vec<Reason>,
    /// The time of a log's row, in seconds or the column's own unit.
    pub time: Option<f64>,
    /// The number of its machine, if the model knows that.
    pub machine: Option<usize>,
}

impl Detector {
    /// A verdict for each sample, in order.
    ///
    /// # Errors
    /// If the data does not suit the model, or at the first sample that cannot be read. To go on
    /// past such samples, use [`Self::stream`].
    pub fn score(&self, samples: &Dataset) -> Result<Vec<Verdict>> {
        self.stream(samples)?.collect()
    }

    /// A result for each sample, in order and in bounded memory. After an error that does not
    /// [concern one sample](Error::concerns_one_sample), the stream ends.
    ///
    /// # Errors
    /// If the data is not of the kind and shape that the model was fitted on.
    pub fn stream(&self, samples: &Dataset) -> Result<Verdicts> {
        Ok(Verdicts(self.inspect(samples, Outputs::default())?))
    }

    /// As [`Self::stream`], with the `outputs` beside each verdict. The model runs once for them all.
    ///
    /// # Errors
    /// Also if reasons are asked of a model of images, or events of one that is not of a log.
    pub fn inspect(&self, samples: &Dataset, outputs: Outputs) -> Result<Inspections> {
        self.check_outputs(outputs)?;
        let samples = self.form(samples)?;
        Inspections::new(self, samples, outputs)
    }

    /// Explains each sample. The result is several times the samples' size, so
    /// [`select`](Dataset::select) those of interest first, or use [`Self::inspect`].
    ///
    /// # Errors
    /// As [`Self::score`].
    pub fn explain(&self, samples: &Dataset) -> Result<Vec<Explanation>> {
        let inspections = self.inspect(
            samples,
            Outputs {
                explanation: true,
                ..Outputs::default()
            },
        )?;
        let explanations =
            inspections.filter_map(|found| found.map(|found| found.explanation).transpose());
        explanations.map(|explanation| Ok(*explanation?)).collect()
    }

    /// For each row, in order and in bounded memory, one to three columns, the most to blame first.
    /// A row that is not novel has them too. Errors are those of [`Self::stream`], in the same places.
    ///
    /// ```
    /// use gpnd_core::{Config, Detector, data::Dataset};
    ///
    /// let gauges = |i: u16| [1.0, 2.0, 3.0].map(|gain| gain * f32::from(i).sin());
    /// let normal = Dataset::from_vec((0..300).flat_map(gauges).collect(), [300, 3])?;
    /// let detector = Detector::fit(&normal, &Config::default())?;
    ///
    /// let new = Dataset::from_slice(&[0.5f32, -1.0, 1.5], [1, 3])?;
    /// let reasons = detector.reasons(&new)?.next().unwrap()?;
    /// assert_eq!(reasons[0].to_string(), "#2 = -1 (expected 1)");
    /// # Ok::<(), gpnd_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model takes images, or the data does not suit it.
    pub fn reasons(
        &self,
        samples: &Dataset,
    ) -> Result<impl Iterator<Item = Result<Vec<Reason>>> + use<>> {
        let inspections = self.inspect(
            samples,
            Outputs {
                reasons: true,
                ..Outputs::default()
            },
        )?;
        Ok(inspections.map(|inspection| Ok(inspection?.reasons)))
    }

    /// The first ten [suspects](Self::suspects) among the `normal` data that it was fitted on: each one's
    /// index, score and any [reasons](Self::reasons).
    ///
    /// # Errors
    /// If `normal` has too few samples to be that data.
    pub fn listed_suspects(&self, normal: &Dataset) -> Result<Vec<(usize, f64, Vec<Reason>)>> {
        let suspects = self.suspects().iter().take(10);
        let indices: Vec<usize> = suspects.clone().map(|&(index, _)| index).collect();
        // Images have no reasons.
        let mut reasons = self
            .reasons(&normal.select(&indices)?)
            .into_iter()
            .flatten();
        let mut next = || reasons.next().and_then(Result::ok).unwrap_or_default();
        Ok(suspects
            .map(|&(index, score)| (index, score, next()))
            .collect())
    }

    /// The verdict for one vector, image or camera frame, the same as [`Self::score`] gives it. On the
    /// CPU it takes no lock, so many threads can call it at once. A log's row is judged without
    /// those before it, so use [`Self::live`] for those.
    ///
    /// ```no_run
    /// use gpnd_core::Detector;
    ///
    /// let detector = Detector::load("sensors.safetensors")?;
    /// let verdict = detector.score_one(&[20.5f32, 1.3, 230.0][..])?;
    /// # Ok::<(), gpnd_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the sample does not suit the model.
    pub fn score_one<'a>(&self, sample: impl Into<Sample<'a>>) -> Result<Verdict> {
        Ok(self.inspect_one(sample, Outputs::default())?.verdict)
    }

    /// As [`Self::score_one`], with the `outputs` beside the verdict.
    ///
    /// # Errors
    /// If the sample does not suit the model.
    pub fn inspect_one<'a>(
        &self,
        sample: impl Into<Sample<'a>>,
        outputs: Outputs,
    ) -> Result<Inspection> {
        match (self.model::<SeriesModel>(), self.series()) {
            (Some(model), _) => Ok(self
                .next_of_log(model, &mut Memory::default(), None, sample.into(), outputs)?
                .0),
            (_, Some(series)) => {
                self.inspect_formed(Sample::Cells(&series.cells(sample.into())?), outputs)
            }
            _ => self.inspect_formed(sample.into(), outputs),
        }
    }

    pub(crate) fn inspect_formed(&self, sample: Sample, outputs: Outputs) -> Result<Inspection> {
        self.check_outputs(outputs)?;
        let load = |_, values: &mut [f32]| Ok(self.preprocessing().apply(sample, values)?);
        let judged = self
            .judge(1, &load, outputs, |index| index.to_string())?
            .remove(0)?;
        let text = |column: usize| match sample {
            Sample::Cells(cells) => Some(cells[column].to_string()),
            _ => None,
        };
        let size = || match self.input_shape() {
            Shape::Image { height, width, .. } => Ok(sample.image_size().or(Some([height, width]))),
            _ => Ok(None),
        };
        self.complete(judged, outputs, text, size)
    }

    fn check_outputs(&self, outputs: Outputs) -> Result<()> {
        if outputs.reasons && self.preprocessing().encoding().is_empty() {
            return Err(Error::NoColumns);
        }
        Ok(())
    }

    /// `text` gives a row's cell in a column, and `size` an image's own.
    fn complete<T: AsRef<str>>(
        &self,
        judged: Judged,
        outputs: Outputs,
        text: impl Fn(usize) -> Option<T>,
        size: impl FnOnce() -> Result<Option<[usize; 2]>>,
    ) -> Result<Inspection> {
        let mut inspection = Inspection {
            verdict: judged.verdict,
            explanation: None,
            reasons: Vec::new(),
            time: None,
            machine: None,
        };
        if let Some(details) = judged.details {
            let (sample, assessment) = *details;
            inspection.reasons = reasons::of_row(&self.record, &sample, &assessment.blames, text);
            if outputs.explanation {
                inspection.explanation = Some(
                    Explanation::new(
                        sample,
                        self.input_shape(),
                        size()?,
                        assessment,
                        self.threshold(),
                    )?
                    .into(),
                );
            }
        }
        Ok(inspection)
    }

    /// Has `load` write each sample below `count`, and judges it. `id` names one in an error.
    pub(crate) fn judge(
        &self,
        count: usize,
        load: Load,
        outputs: Outputs,
        id: impl Fn(usize) -> String,
    ) -> Result<Vec<Result<Judged>>> {
        // The model loads on its own threads, so what else needs the values takes them as they pass.
        let glances = vec![OnceLock::new(); count];
        let mut samples = vec![
            OnceLock::new();
            if outputs == Outputs::default() {
                0
            } else {
                count
            }
        ];
        let load = &|index: usize, values: &mut [f32]| {
            load(index, values)?;
            glances[index].get_or_init(|| self.glance(values));
            if let Some(sample) = samples.get(index) {
                sample.get_or_init(|| values.to_vec());
            }
            Ok(())
        };
        let inputs = Inputs {
            count,
            preprocessing: self.preprocessing(),
            load,
        };
        let assessments = inputs.assessed_by(&*self.model, outputs, id)?;
        let judge = |(index, assessment): (usize, Result<Assessment, AnyError>)| {
            let mut assessment = assessment?;
            let glance = glances[index].get().copied().unwrap_or_default();
            if let Some(floor) = glance.floor.filter(|&floor| floor > assessment.score) {
                assessment.terms.extend(
                    outputs
                        .explanation
                        .then_some(("out of range", floor - assessment.score)),
                );
                assessment.score = floor;
            }
            let is_novel = assessment.score > self.threshold();
            let verdict = Verdict {
                score: assessment.score,
                p_value: self.calibration.p_value(assessment.score),
                is_novel,
                class: assessment
                    .class
                    .filter(|&class| !is_novel && class < self.classes().len()),
                brightness: glance.brightness,
                missing: glance.missing,
            };
            let sample = samples.get_mut(index).and_then(OnceLock::take);
            Ok(Judged {
                verdict,
                details: sample.map(|sample| Box::new((sample, assessment))),
            })
        };
        Ok(assessments.into_iter().enumerate().map(judge).collect())
    }

    fn glance(&self, values: &[f32]) -> Glance {
        let envelope = self.record.envelope.as_ref();
        Glance {
            brightness: self
                .record
                .brightness
                .as_ref()
                .map(|_| brightness::of_image(values)),
            missing: envelope.map_or(0, |envelope| envelope.missing(values)),
            floor: envelope
                .filter(|envelope| !envelope.holds(values))
                .map(|envelope| envelope.floor),
        }
    }

    /// How many of some known `defects` it catches, and what other thresholds would do.
    ///
    /// # Errors
    /// As [`Self::score`], and if there is no defect.
    pub fn trade_off(&self, defects: &Dataset) -> Result<TradeOff> {
        // A test set, or a table with a column of marks, holds normal samples too.
        let mut indices = defects.marked_rows()?;
        if indices.is_empty() {
            indices.extend(0..defects.len());
        }
        let verdicts = self.score(&defects.select(&indices)?)?;
        let scores: Vec<f64> = verdicts.iter().map(|verdict| verdict.score).collect();
        Ok(TradeOff::new(
            self.calibration(),
            &scores,
            self.threshold(),
        )?)
    }

    /// The indices and verdicts of the `count` highest-scoring samples, highest first. On the data
    /// of the fit, these are the samples most likely not to belong there. A sample that cannot be
    /// read is passed over.
    ///
    /// # Errors
    /// As [`Self::stream`], and if that ends with an error.
    pub fn most_novel(&self, samples: &Dataset, count: usize) -> Result<Vec<(usize, Verdict)>> {
        let mut ranked = Vec::new();
        for (index, verdict) in self.stream(samples)?.enumerate() {
            match verdict {
                Err(error) if error.concerns_one_sample() => {}
                verdict => ranked.push((index, verdict?)),
            }
        }
        ranked.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        ranked.truncate(count);
        Ok(ranked)
    }
}

/// What a preprocessed sample shows without a model.
#[derive(Clone, Copy, Default)]
struct Glance {
    brightness: Option<f64>,
    missing: u64,
    /// The least score that it gets, if it is outside the envelope.
    floor: Option<f64>,
}

pub(crate) struct Judged {
    pub verdict: Verdict,
    /// The preprocessed sample and its assessment, if more than the verdict is wanted.
    details: Option<Box<(Vec<f32>, Assessment)>>,
}
