//! What a fitted model does.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;

use gpnd_data::{Dataset, Preprocessing};
use rayon::prelude::*;

use crate::{AnyError, Error, Scores};

/// A result for each sample, which fails alone if it cannot be loaded. The outer error is the model's.
pub type Assessed = Result<Vec<Result<Assessment, AnyError>>, AnyError>;

/// Writes the preprocessed sample that has an index. NaN is a missing value.
pub type Load<'a> = &'a (dyn Fn(usize, &mut [f32]) -> Result<(), AnyError> + Sync);

/// Gives each sample a score. Higher is more novel, and a score never depends on the rest of its batch.
pub trait Model: Any + Debug + Send + Sync {
    /// Assesses each sample in one pass. [`Inputs::score_each`] does for a model that has only scores.
    fn assess(&self, inputs: Inputs, outputs: Outputs) -> Assessed;

    /// Enough samples to keep all threads, or a GPU, busy.
    fn batch_size(&self) -> usize {
        1024
    }

    /// What the model file keeps of it. Without this, its detector cannot be saved.
    fn to_bytes(&self) -> Result<Vec<u8>, AnyError> {
        Err("this model cannot be saved, since it does not implement `Model::to_bytes`".into())
    }
}

/// What is asked for beside the score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outputs {
    /// The score's terms, what the model expected, and an image's heat map.
    pub explanation: bool,
    /// The columns to blame.
    pub reasons: bool,
    /// A log's alarms as events.
    pub events: bool,
}

/// A batch of samples. Each is loaded on demand, so that a model can decode on its own threads.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// The number of samples.
    pub count: usize,
    /// It gives their shape and their columns.
    pub preprocessing: &'a Preprocessing,
    /// Takes any index below `count`.
    pub load: Load<'a>,
}

impl Inputs<'_> {
    /// One preprocessed sample.
    pub fn sample(&self, index: usize) -> Result<Vec<f32>, AnyError> {
        let mut values = vec![0.0; self.preprocessing.shape().len()];
        (self.load)(index, &mut values).map(|()| values)
    }

    /// Where each column of a table lies in a sample. A category takes several values.
    pub fn column_spans(&self) -> Vec<Range<usize>> {
        let columns = self.preprocessing.encoding().iter();
        columns.map(|column| column.span.clone()).collect()
    }

    /// Calls `score` on each sample, in parallel.
    pub fn score_each(self, score: impl Fn(&[f32]) -> f64 + Sync) -> Assessed {
        let assess = |index| Ok(Assessment::new(score(&self.sample(index)?)));
        Ok((0..self.count).into_par_iter().map(assess).collect())
    }

    /// As [`Model::assess`], but a score that is not finite is an error, in which `id` names the sample.
    pub fn assessed_by(
        self,
        model: &dyn Model,
        outputs: Outputs,
        id: impl Fn(usize) -> String,
    ) -> Assessed {
        let mut results = model.assess(self, outputs)?;
        Error::unless(
            results.len() == self.count,
            "a model must give one result for each sample",
        )?;
        for (index, result) in results.iter_mut().enumerate() {
            if result
                .as_ref()
                .is_ok_and(|assessment| !assessment.score.is_finite())
            {
                *result = Err(Error::Overflow { id: id(index) }.into());
            }
        }
        Ok(results)
    }
}

/// What a model makes of one sample. What was not [asked for](Outputs), or the model lacks, is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    /// Higher is more novel.
    pub score: f64,
    /// The likeliest class, for a model that tells classes apart.
    pub class: Option<usize>,
    /// The named terms whose sum is the score.
    pub terms: Vec<(&'static str, f64)>,
    /// The sample's latent code or features.
    pub code: Vec<f32>,
    /// What the model expected in its place.
    pub reconstruction: Vec<f32>,
    /// For each pixel, how unusual it is. Nine normal images in ten stay below 1 everywhere.
    pub heat: Vec<f32>,
    /// The angle in radians between its code and that of its reconstruction.
    pub angle: Option<f64>,
    /// Columns, the most to blame first.
    pub blames: Vec<Blame>,
}

impl Assessment {
    /// A score alone.
    pub fn new(score: f64) -> Self {
        Self {
            score,
            ..Self::default()
        }
    }
}

/// One column's part in a score.
#[derive(Clone, Debug, PartialEq)]
pub struct Blame {
    /// The column's position in [`Preprocessing::encoding`].
    pub column: usize,
    /// How much lower the score is without the column, or its squared residual.
    pub weight: f64,
    /// A whole preprocessed row, which has in this column what the other columns lead one to expect.
    pub expected: Vec<f32>,
}

/// The `model`'s scores of the `samples` at `indices`.
///
/// # Errors
/// At the first sample that cannot be read or scored.
pub fn score_at(
    model: &dyn Model,
    preprocessing: &Preprocessing,
    samples: &Dataset,
    mut indices: Vec<usize>,
) -> Result<Scores, AnyError> {
    indices.sort_unstable();
    let samples = samples.select(&indices)?;
    let reader = preprocessing.reader(&samples)?;
    let mut scores = Vec::new();
    for batch in samples.batches(model.batch_size()) {
        let batch = batch?;
        let load = &|index, values: &mut [f32]| Ok(reader.read(&batch, index, values)?);
        let inputs = Inputs {
            count: batch.len(),
            preprocessing,
            load,
        };
        let id = |index| samples.id(batch.start() + index);
        for assessment in inputs.assessed_by(model, Outputs::default(), id)? {
            scores.push(assessment?.score);
        }
    }
    Ok(indices.into_iter().zip(scores).collect())
}
