//! Scoring in bounded memory.

use crate::projection::project;
use crate::{Detector, Error, Result, Verdict};
use gpnd_data::{Batch, Batches, Dataset, Reader};

/// Groups that each thread takes from one batch. The threads wait for each other between batches.
const GROUPS_PER_THREAD: usize = 64;

/// The iterator of [`Detector::stream`].
#[derive(Debug)]
pub struct Verdicts {
    detector: Detector,
    samples: Dataset,
    reader: Reader,
    batches: Batches,
    ready: std::vec::IntoIter<Result<Verdict>>,
}

impl Verdicts {
    pub(crate) fn new(detector: Detector, samples: &Dataset) -> Result<Self> {
        let model = &detector.model;
        let threads = if samples.len() > 1 {
            rayon::current_num_threads()
        } else {
            1
        };
        Ok(Self {
            reader: model.preprocessing.reader(samples)?,
            batches: samples
                .batches(model.frozen.projector.group_size() * GROUPS_PER_THREAD * threads),
            samples: samples.clone(),
            ready: Vec::new().into_iter(),
            detector,
        })
    }

    fn score(&self, batch: &Batch) -> Result<Vec<Result<Verdict>>> {
        let Self {
            detector,
            samples,
            reader,
            ..
        } = self;
        project(
            &detector.model.frozen,
            batch.len(),
            |index, sample| Ok(reader.read(batch, index, sample)?),
            |index, projection| match detector.model.scorer.score(projection) {
                Some(score) => Ok(detector.verdict(score)),
                None => Err(Error::Overflow {
                    id: samples.id(batch.start() + index),
                }),
            },
        )
    }
}

impl Iterator for Verdicts {
    type Item = Result<Verdict>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.len() == 0 {
            let batch = self.batches.next()?.map_err(Error::from);
            match batch.and_then(|batch| self.score(&batch)) {
                Ok(verdicts) => self.ready = verdicts.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.next()
    }
}
