//! Scoring in bounded memory.

use crate::model::{Judged, Model};
use crate::{Detector, Error, Result, Verdict};
use gpnd_data::{Batch, Batches, Dataset, Reader};

/// The iterator of [`Detector::stream`].
#[derive(Debug)]
pub struct Verdicts {
    detector: Detector,
    samples: Dataset,
    reader: Reader,
    /// Gone once an error has ended the stream.
    batches: Option<Batches>,
    ready: std::vec::IntoIter<Result<Verdict>>,
}

impl Verdicts {
    pub(crate) fn new(detector: Detector, samples: &Dataset) -> Result<Self> {
        let model = &detector.model;
        detector.prepare(|_| std::ops::ControlFlow::Continue(()))?;
        // Asking for the number of threads starts them, which one sample is not worth.
        let batch_size = if samples.len() > 1 {
            model.engine.batch_size()
        } else {
            1
        };
        Ok(Self {
            reader: detector.preprocessing().reader(samples)?,
            batches: Some(samples.batches(batch_size)),
            samples: samples.clone(),
            ready: Vec::new().into_iter(),
            detector,
        })
    }

    fn score(&self, batch: &Batch) -> Result<Vec<Result<Verdict>>> {
        let scores = judge(&self.detector.model, &self.reader, &self.samples, batch)?;
        Ok(scores
            .map(|judged| judged.map(|(score, class)| self.detector.verdict(score, class)))
            .collect())
    }
}

/// The scores of a `batch` of `samples`, each of which is finite or an error.
pub(crate) fn judge(
    model: &Model,
    reader: &Reader,
    samples: &Dataset,
    batch: &Batch,
) -> Result<impl Iterator<Item = Result<Judged>>> {
    let all = model.engine.judge(batch.len(), &|index, sample| {
        Ok(reader.read(batch, index, sample)?)
    })?;
    Ok((batch.start()..)
        .zip(all)
        .map(|(index, judged)| match judged? {
            (score, class) if score.is_finite() => Ok((score, class)),
            _ => Err(Error::Overflow {
                id: samples.id(index),
            }),
        }))
}

impl Iterator for Verdicts {
    type Item = Result<Verdict>;

    fn next(&mut self) -> Option<Self::Item> {
        let batches = self.batches.as_mut()?;
        if self.ready.len() == 0 {
            let batch = batches.next()?.map_err(Error::from);
            let verdicts = batch.and_then(|batch| self.score(&batch));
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
    use crate::model::Engine;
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

    fn stream_in_pairs() -> Verdicts {
        let samples = pictures();
        Verdicts {
            batches: Some(samples.batches(2)),
            ..released("gpndi-default-images").stream(&samples).unwrap()
        }
    }

    fn successes(verdicts: Verdicts) -> Vec<bool> {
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
    fn the_stream_ends_when_the_engine_fails_on_a_batch() {
        let mut verdicts = stream_in_pairs();
        assert_eq!(verdicts.by_ref().take(2).count(), 2);
        // An engine whose weights are nowhere to be found.
        let other = released("open-set-backbone-images");
        let (Engine::Photos(photos), Some(mut record)) =
            (&other.model.engine, other.summary().backbone.clone())
        else {
            panic!("the model has a backbone");
        };
        record.folder = None;
        let engine = Engine::Photos(photos.with_backbone(record).into());
        verdicts.detector.model = Arc::new(other.model.with_engine(engine));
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
