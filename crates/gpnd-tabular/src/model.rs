//! Nearest neighbours as a [`Learner`] and a [`Model`].

use gpnd_calibrate::{AnyError, Assessed, Assessment, Inputs, Learner, Model, Outputs, Training};
use gpnd_data::Encoding;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::{Context, NeighbourModel, NeighbourScore};

/// Fits a [`NeighbourModel`] on as many random training rows as it has room for.
#[derive(Clone, Debug, Default)]
pub struct NeighbourLearner {
    /// The names of the columns that help to predict the others, and are never blamed.
    pub given: Vec<String>,
}

impl Learner for NeighbourLearner {
    type Model = NeighbourModel;

    fn learn(&mut self, mut training: Training) -> Result<NeighbourModel, AnyError> {
        let dim = training.preprocessing.shape().len();
        let mut rows: Vec<usize> = (0..training.samples.len()).collect();
        rows.shuffle(training.rng);
        rows.truncate(NeighbourModel::capacity(dim));
        rows.sort_unstable();
        training.samples = training.samples.select(&rows)?;
        let groups: Vec<usize> = rows.iter().map(|&row| training.groups[row]).collect();

        let mut context = Context {
            zeros: vec![None; dim],
            ..Context::default()
        };
        for column in training.preprocessing.encoding() {
            match column.encoding {
                Encoding::Number { centre, scale } => {
                    context.zeros[column.span.start] = Some((-centre / scale) as f32)
                }
                Encoding::Category(_) => context.categories.push(column.span.clone()),
            }
            if self.given.contains(&column.name) {
                context.given.extend(column.span.clone());
            }
        }
        Ok(NeighbourModel::fit_mixed(
            &training.values()?,
            dim,
            Some(&groups),
            &context,
        )?)
    }
}

impl Model for NeighbourModel {
    fn assess(&self, inputs: Inputs, outputs: Outputs) -> Assessed {
        let assess_from = |first: usize| -> Assessed {
            let mut rows = vec![0.0; Self::BATCH.min(inputs.count - first) * self.dim()];
            let places = rows.chunks_exact_mut(self.dim()).zip(first..);
            let loaded: Vec<_> = places
                .map(|(row, index)| (inputs.load)(index, row))
                .collect();
            let scored = rows.chunks_exact(self.dim()).zip(self.score(&rows)?);
            let assessments = scored.zip(loaded).map(|((row, score), loaded)| {
                loaded.and_then(|()| self.assessment(row, score, inputs, outputs))
            });
            Ok(assessments.collect())
        };
        // A few samples are not worth waking other threads for.
        if inputs.count <= Self::BATCH {
            return assess_from(0);
        }
        let batches = (0..inputs.count)
            .into_par_iter()
            .step_by(Self::BATCH)
            .with_max_len(1)
            .map(assess_from);
        let batches = batches.collect::<Result<Vec<_>, _>>()?;
        Ok(batches.into_iter().flatten().collect())
    }

    fn batch_size(&self) -> usize {
        // More rows would leave the cache before they are scored.
        ((1 << 20) / self.dim()).clamp(1, 1024 * rayon::current_num_threads().min(8))
    }
}

impl NeighbourModel {
    fn assessment(
        &self,
        row: &[f32],
        score: NeighbourScore,
        inputs: Inputs,
        outputs: Outputs,
    ) -> Result<Assessment, AnyError> {
        let mut assessment = Assessment::new(score.total());
        if outputs.reasons {
            assessment.blames = self.blame_scored(row, &score, &inputs.column_spans())?;
        }
        if outputs.explanation {
            assessment.terms = score.terms().to_vec();
            assessment.reconstruction = score.expected;
        }
        Ok(assessment)
    }
}
