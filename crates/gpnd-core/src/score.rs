//! From samples to verdicts.

use crate::{Detector, Error, Result, Verdict, brightness};
use gpnd_data::{Batch, Batches, Dataset, Reader, Sample};
use std::sync::OnceLock;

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
        Verdicts::new(self.clone(), &self.form(samples)?)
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
        match self.series() {
            Some(series) => self.score_formed(Sample::Cells(&series.cells(sample.into())?)),
            None => self.score_formed(sample.into()),
        }
    }

    pub(crate) fn score_formed(&self, sample: Sample) -> Result<Verdict> {
        let load = |_, values: &mut [f32]| Ok(self.preprocessing().apply(sample, values)?);
        self.judge(1, load, |index| index.to_string())?.remove(0)
    }

    /// The verdicts for what [`Engine::score`](crate::model::Engine::score) gives.
    fn judge(
        &self,
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
        id: impl Fn(usize) -> String,
    ) -> Result<Vec<Result<Verdict>>> {
        let images = if self.model.brightness.is_some() {
            count
        } else {
            0
        };
        let levels = vec![OnceLock::new(); images];
        let load = |index: usize, values: &mut [f32]| {
            load(index, values)?;
            if let Some(level) = levels.get(index) {
                level.get_or_init(|| brightness::of_image(values));
            }
            Ok(())
        };
        let all = self.model.engine.score(count, load, id)?.into_iter();
        let level = |index: usize| levels.get(index)?.get().copied();
        Ok(all
            .enumerate()
            .map(|(index, scored)| Ok(self.verdict(scored?, level(index))))
            .collect())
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
    fn new(detector: Detector, samples: &Dataset) -> Result<Self> {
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
        let reader = &self.reader;
        let load = |index, values: &mut [f32]| Ok(reader.read(batch, index, values)?);
        let id = |index| self.samples.id(batch.start() + index);
        self.detector.judge(batch.len(), load, id)
    }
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
    use crate::model::{Engine, Model};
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
        let mut model = Model::clone(&other.model);
        let Engine::Photos(photos) = &mut model.engine else {
            panic!("the model has a backbone");
        };
        Arc::make_mut(photos).backbone.folder = None;
        verdicts.detector.model = Arc::new(model);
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
