//! The cross-fit, on which the false-alarm rate rests: each held-out sample is scored by a model that
//! has seen neither it nor a near-duplicate of it.

use std::collections::BTreeMap;

use crate::Split;

/// Scores by their samples' indices.
pub type Scores = BTreeMap<usize, f64>;

/// One of the trainings of a fit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// Its position among [`Split::runs`]. Unless it is the last, that is also its fold's.
    pub number: usize,
    /// Whether it gives the model that is kept.
    pub is_last: bool,
    /// The samples to train on, in ascending order.
    pub training: Vec<usize>,
    /// The samples that its model then measures, in ascending order. A cross-fit's last run has none.
    pub held_out: Vec<usize>,
}

/// A learner whose score is only complete once it has measured all held-out samples, since it takes
/// the scales of its terms from them. Any other is simpler as a [`Learner`](crate::Learner).
pub trait FoldLearner {
    /// What one run learns.
    type Draft;
    /// What a draft makes of a held-out sample.
    type Measurement;
    /// The complete model.
    type Model;
    /// Why it failed or was stopped.
    type Error;

    /// Learns from the run's training samples, and no others.
    fn learn(&mut self, run: &Run) -> Result<Self::Draft, Self::Error>;

    /// Measures each of the `held_out` samples, of which there is at least one.
    fn measure(
        &mut self,
        draft: &Self::Draft,
        held_out: &[usize],
    ) -> Result<Vec<Self::Measurement>, Self::Error>;

    /// Completes the last run's draft, and gives the score of each measurement.
    fn finish(
        &mut self,
        draft: Self::Draft,
        measurements: Vec<Self::Measurement>,
    ) -> Result<(Self::Model, Vec<f64>), Self::Error>;
}

impl Split {
    /// One run without each fold of a cross-fit, and then the run on all training samples.
    pub fn runs(&self) -> Vec<Run> {
        let refits = self.refits();
        let trainings = refits.iter().map(|fold| self.training_without(fold));
        let run = |(number, training)| Run {
            number,
            is_last: number == refits.len(),
            training,
            held_out: self.folds.get(number).cloned().unwrap_or_default(),
        };
        trainings
            .chain([self.training.clone()])
            .enumerate()
            .map(run)
            .collect()
    }

    /// Takes `learner` through the [runs](Self::runs). Gives its model, and the scores of the folds.
    ///
    /// # Errors
    /// The learner's.
    pub fn cross_fit<L: FoldLearner>(
        &self,
        learner: &mut L,
    ) -> Result<(L::Model, Scores), L::Error> {
        let mut measurements = Vec::new();
        for run in self.runs() {
            let draft = learner.learn(&run)?;
            if !run.held_out.is_empty() {
                measurements.extend(learner.measure(&draft, &run.held_out)?);
            }
            if run.is_last {
                let (model, scores) = learner.finish(draft, measurements)?;
                return Ok((model, self.folds.concat().into_iter().zip(scores).collect()));
            }
        }
        unreachable!("every split has a last run")
    }
}
