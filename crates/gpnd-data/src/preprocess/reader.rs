//! Applies stored preprocessing to the samples of one dataset.

use std::borrow::Cow;
use std::sync::Arc;

use super::{RawRows, Steps};
use crate::{Batch, Dataset, Error, Preprocessing, Result, Shape};

/// Decodes and preprocesses the samples of a dataset that [`Preprocessing::reader`] has checked.
/// Many threads can share one.
#[derive(Debug, Clone)]
pub struct Reader {
    preprocessing: Preprocessing,
    dataset: Dataset,
    /// Where each of the model's columns is, unless it takes images.
    rows: Option<RawRows>,
}

impl Preprocessing {
    /// Checks that `dataset` suits the model, and returns what reads its samples.
    pub fn reader(&self, dataset: &Dataset) -> Result<Reader> {
        let rows = match &self.0 {
            Steps::Images(steps) => steps.check(dataset).map(|()| None)?,
            Steps::Vectors(steps) => Some(steps.raw_rows(dataset)?),
        };
        Ok(Reader {
            preprocessing: self.clone(),
            dataset: dataset.clone(),
            rows,
        })
    }
}

impl Reader {
    /// The shape of a preprocessed sample.
    pub fn shape(&self) -> Shape {
        self.preprocessing.shape()
    }

    /// A cell of sample `index` as the table has it. `column` counts the model's
    /// [columns](Preprocessing::encoding). `None` if there is no such cell, or the data is no table.
    pub fn text<'a>(&self, batch: &'a Batch, index: usize, column: usize) -> Option<Cow<'a, str>> {
        self.check(batch, index).ok()?;
        self.rows.as_ref()?.text(batch, index, column)
    }

    fn check(&self, batch: &Batch, index: usize) -> Result<()> {
        if !Arc::ptr_eq(&batch.dataset.source, &self.dataset.source) {
            let rule = "it is from another dataset than the reader was made for";
            return Err(Error::invalid("batch", rule));
        }
        if index >= batch.len() {
            let rule = format!("{index} is beyond a batch of {}", batch.len());
            return Err(Error::invalid("sample index", rule));
        }
        Ok(())
    }

    /// Writes sample `index` of `batch` to `out`, which must be one sample long. Every value is finite,
    /// but for the NaN of a [missing](Preprocessing::takes_missing_values) one.
    ///
    /// An [`Error::Sample`] concerns this sample alone, and leaves `out` unspecified.
    pub fn read(&self, batch: &Batch, index: usize, out: &mut [f32]) -> Result<()> {
        self.check(batch, index)?;
        self.preprocessing.check_output(out)?;
        match &self.preprocessing.0 {
            Steps::Images(steps) => steps.apply(batch, index, out),
            Steps::Vectors(steps) => {
                let rows = self.rows.as_ref().expect("a reader of vectors has columns");
                steps.apply(rows, batch, index, out)
            }
        }
        .map_err(|fault| batch.sample_error(index, fault))
    }
}
