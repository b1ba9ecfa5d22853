//! Goes through a dataset in bounded memory: batch by batch, or in time for a log.

use super::Judged;
use crate::{Detector, Error, Inspection, Note, Outputs, Result, Verdict};
use gpnd_data::{Batch, Batches, Dataset, Reader};
use gpnd_series::{Event, Stream};
use rayon::prelude::*;

/// The values of the samples that are explained at a time, which bounds the memory of their explanations.
const VALUES_EXPLAINED: usize = 8 << 20;

/// The iterator of [`Detector::stream`].
#[derive(Debug)]
pub struct Verdicts(pub(super) Inspections);

impl Iterator for Verdicts {
    type Item = Result<Verdict>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map(|inspection| inspection.verdict))
    }
}

/// The iterator of [`Detector::inspect`].
#[derive(Debug)]
pub struct Inspections(Source);

#[derive(Debug)]
enum Source {
    Samples(Box<Batched>),
    Log(Detector, Outputs, Box<Stream>),
}

impl Inspections {
    /// For `samples` that the `detector` has formed.
    pub(super) fn new(detector: &Detector, samples: Dataset, outputs: Outputs) -> Result<Self> {
        if let Some(stream) = detector.log_stream(&samples, outputs)? {
            return Ok(Self(Source::Log(detector.clone(), outputs, stream.into())));
        }
        detector.prepare(|_| std::ops::ControlFlow::Continue(()))?;
        // Asking for the number of threads starts them, which one sample is not worth.
        let mut batch_size = if samples.len() > 1 {
            detector.model.batch_size()
        } else {
            1
        };
        if outputs != Outputs::default() {
            batch_size = batch_size
                .min(VALUES_EXPLAINED / detector.input_shape().len())
                .min(1024);
        }
        Ok(Self(Source::Samples(Box::new(Batched {
            detector: detector.clone(),
            outputs,
            reader: detector.preprocessing().reader(&samples)?,
            batches: Some(samples.batches(batch_size)),
            samples,
            ready: Vec::new().into_iter(),
        }))))
    }

    /// Takes the events that have ended so far, if they were asked for. After the last row, all have.
    pub fn events(&mut self) -> Vec<Event> {
        match &mut self.0 {
            Source::Log(.., stream) => stream.events(),
            Source::Samples(_) => Vec::new(),
        }
    }

    /// What the user should know of the samples so far.
    pub fn note(&self) -> Option<Note> {
        match &self.0 {
            Source::Log(.., stream) if stream.is_mostly_gaps() => Some(Note::MostlyGaps),
            Source::Log(.., stream) if stream.may_be_shuffled() => Some(Note::MayBeShuffled),
            Source::Log(.., stream) => stream
                .unfilled_window()
                .map(|window| Note::ShorterThanWindow { window }),
            Source::Samples(_) => None,
        }
    }
}

impl Iterator for Inspections {
    type Item = Result<Inspection>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Source::Samples(samples) => samples.next(),
            Source::Log(detector, outputs, stream) => Some(
                stream
                    .next()?
                    .map_err(Error::from)
                    .and_then(|row| detector.log_inspection(row, *outputs)),
            ),
        }
    }
}

/// Independent samples, batch by batch.
#[derive(Debug)]
struct Batched {
    detector: Detector,
    outputs: Outputs,
    samples: Dataset,
    reader: Reader,
    /// Gone once an error has ended the stream.
    batches: Option<Batches>,
    ready: std::vec::IntoIter<Result<Inspection>>,
}

impl Batched {
    fn of_batch(&self, batch: &Batch) -> Result<Vec<Result<Inspection>>> {
        let Self {
            detector,
            outputs,
            samples,
            reader,
            ..
        } = self;
        let load = |index, values: &mut [f32]| Ok(reader.read(batch, index, values)?);
        let judged = detector.judge(batch.len(), &load, *outputs, |index| {
            samples.id(batch.start() + index)
        })?;
        let complete = |(index, judged): (usize, Result<Judged>)| {
            let size = || Ok(samples.image_size(batch.start() + index)?);
            detector.complete(
                judged?,
                *outputs,
                |column| reader.text(batch, index, column),
                size,
            )
        };
        if *outputs == Outputs::default() {
            return Ok(judged.into_iter().enumerate().map(complete).collect());
        }
        Ok(judged.into_par_iter().enumerate().map(complete).collect())
    }
}

impl Iterator for Batched {
    type Item = Result<Inspection>;

    fn next(&mut self) -> Option<Self::Item> {
        let batches = self.batches.as_mut()?;
        if self.ready.len() == 0 {
            let batch = batches.next()?.map_err(Error::from);
            let verdicts = batch.and_then(|batch| self.of_batch(&batch));
            self.ready = verdicts
                .unwrap_or_else(|error| vec![Err(error)])
                .into_iter();
        }
        let verdict = self.ready.next()?;
        if verdict
            .as_ref()
            .is_err_and(|error| !error.concerns_one_sample())
        {
            self.batches = None;
        }
        Some(verdict)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::patches::Patches;
    use std::sync::Arc;

    fn released(kind: &str) -> Detector {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models");
        Detector::load(format!("{folder}/v1-{kind}.safetensors")).unwrap()
    }

    /// Six grey pictures, of which the second cannot be read.
    fn pictures() -> Dataset {
        let mut pixels = vec![0.5f32; 6 * 144];
        pixels[200] = f32::NAN;
        Dataset::from_vec(pixels, [6, 12, 12]).unwrap()
    }

    fn stream_in_pairs() -> Batched {
        let samples = pictures();
        let verdicts = released("gpndi-default-images").stream(&samples).unwrap();
        let Source::Samples(verdicts) = verdicts.0.0 else {
            panic!("pictures are no log");
        };
        Batched {
            batches: Some(samples.batches(2)),
            ..*verdicts
        }
    }

    fn successes(verdicts: Batched) -> Vec<bool> {
        verdicts.map(|verdict| verdict.is_ok()).collect()
    }

    #[test]
    fn the_stream_goes_on_after_a_bad_sample() {
        assert_eq!(
            successes(stream_in_pairs()),
            [true, false, true, true, true, true]
        );
    }

    #[test]
    fn the_stream_ends_when_the_model_fails_on_a_batch() {
        let mut verdicts = stream_in_pairs();
        assert_eq!(verdicts.by_ref().take(2).count(), 2);
        // A model whose weights are nowhere to be found.
        let other = released("open-set-backbone-images");
        let mut patches = other.model::<Patches>().unwrap().clone();
        patches.backbone.folder = None;
        verdicts.detector.model = Arc::new(patches);
        assert_eq!(successes(verdicts), [false]);
    }

    #[test]
    fn the_stream_ends_at_a_fatal_error_in_the_place_of_one_sample() {
        let mut verdicts = stream_in_pairs();
        // A reader refuses each sample of a dataset that is not its own.
        verdicts.reader = stream_in_pairs().reader;
        assert_eq!(successes(verdicts), [false]);
    }
}
