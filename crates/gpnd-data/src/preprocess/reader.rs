//! Applies stored preprocessing to the samples of one dataset.

use std::sync::Arc;

use super::Steps;
use crate::{Batch, Dataset, Error, Preprocessing, Result, Shape};

/// Decodes and preprocesses the samples of a dataset that [`Preprocessing::reader`] has checked.
/// Many threads can share one.
#[derive(Debug, Clone)]
pub struct Reader {
    preprocessing: Preprocessing,
    dataset: Dataset,
    /// Where each of the model's columns is. Empty for an array that is read in order.
    columns: Vec<usize>,
}

impl Reader {
    pub(super) fn new(preprocessing: &Preprocessing, dataset: &Dataset) -> Result<Self> {
        let columns = match &preprocessing.0 {
            Steps::Images(steps) => steps.check(dataset).map(|()| Vec::new())?,
            Steps::Vectors(steps) => steps.find_columns(dataset)?,
        };
        Ok(Self {
            preprocessing: preprocessing.clone(),
            dataset: dataset.clone(),
            columns,
        })
    }

    /// The shape of a preprocessed sample.
    pub fn shape(&self) -> Shape {
        self.preprocessing.shape()
    }

    /// Writes sample `index` of `batch` to `out`, which must be one sample long. Every value is finite.
    ///
    /// An [`Error::Sample`] concerns this sample alone, and leaves `out` unspecified.
    pub fn read(&self, batch: &Batch, index: usize, out: &mut [f32]) -> Result<()> {
        if !Arc::ptr_eq(&batch.dataset.source, &self.dataset.source) {
            return Err(Error::invalid(
                "batch",
                "it is from another dataset than the reader was made for",
            ));
        }
        if index >= batch.len() {
            return Err(Error::invalid(
                "sample index",
                format!("{index} is beyond a batch of {}", batch.len()),
            ));
        }
        self.preprocessing.check_output(out)?;
        match &self.preprocessing.0 {
            Steps::Images(steps) => steps.apply(batch, index, out),
            Steps::Vectors(steps) => steps.apply(batch, index, &self.columns, out),
        }
        .map_err(|fault| batch.sample_error(index, fault))
    }
}
