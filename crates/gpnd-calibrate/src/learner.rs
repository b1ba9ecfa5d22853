//! What makes a model from normal samples.

use gpnd_data::{Dataset, Preprocessing, TrainingSet};
use rand::rngs::ChaCha8Rng;

use crate::{AnyError, Error, FoldLearner, Model, Run, Scores, Split, score_at};

/// Fits the preprocessing to a run's training samples.
pub type Preprocess<'a> = &'a dyn Fn(&Dataset) -> Result<Preprocessing, AnyError>;

/// Makes a [`Model`] from normal samples. A cross-fit calls it once for each fold, and once more.
pub trait Learner {
    /// What it makes.
    type Model: Model;

    /// Learns from these samples, and no others.
    fn learn(&mut self, training: Training) -> Result<Self::Model, AnyError>;
}

/// The normal samples of one run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Training<'a> {
    /// The samples, as they are in their file.
    pub samples: Dataset,
    /// Each one's group. Those with the same number are near-duplicates, or of one lot.
    pub groups: Vec<usize>,
    /// It was fitted on these samples, and prepares the model's inputs.
    pub preprocessing: &'a Preprocessing,
    /// Whether this run gives the model that is kept.
    pub is_last: bool,
    /// The source of all randomness.
    pub rng: &'a mut ChaCha8Rng,
}

impl Training<'_> {
    /// The preprocessed samples, end to end. NaN is a missing value.
    ///
    /// # Errors
    /// If a sample cannot be read, or the last run's samples are all identical.
    pub fn values(&self) -> Result<Vec<f32>, Error> {
        let set = TrainingSet::load(&self.samples, self.preprocessing)?;
        if self.is_last && set.are_identical() {
            return Err(Error::Identical);
        }
        let mut values = vec![0.0; set.len() * set.shape().len()];
        for (index, sample) in values.chunks_exact_mut(set.shape().len()).enumerate() {
            set.copy(index, sample);
        }
        Ok(values)
    }
}

/// A model before its calibration.
#[derive(Clone, Debug)]
pub struct Fitted<M> {
    /// The last run's model.
    pub model: M,
    /// What prepares its inputs.
    pub preprocessing: Preprocessing,
    /// The score of each sample in the folds, by a model that had not seen it.
    pub held_out: Scores,
}

impl<M> Fitted<M> {
    /// The same, with the model wrapped or converted.
    pub fn map<N>(self, convert: impl FnOnce(M) -> N) -> Fitted<N> {
        Fitted {
            model: convert(self.model),
            preprocessing: self.preprocessing,
            held_out: self.held_out,
        }
    }
}

impl Split {
    /// [Cross-fits](Self::cross_fit) a `learner` on the `samples` that this split divides. `observer`
    /// is told of each run once it has learned, and can stop the fit with an error.
    ///
    /// # Errors
    /// Those of the arguments, and if a sample cannot be read or scored.
    pub fn fit<L: Learner>(
        &self,
        samples: &Dataset,
        learner: &mut L,
        preprocess: Preprocess,
        rng: &mut ChaCha8Rng,
        observer: &mut dyn FnMut(&Run) -> Result<(), AnyError>,
    ) -> Result<Fitted<L::Model>, AnyError> {
        let mut group_of = vec![0; samples.len()];
        for (number, group) in self.learned_groups.iter().enumerate() {
            group.iter().for_each(|&index| group_of[index] = number);
        }
        let mut learner = ByScores {
            learner,
            samples,
            group_of,
            preprocess,
            rng,
            observer,
        };
        let ((model, preprocessing), held_out) = self.cross_fit(&mut learner)?;
        Ok(Fitted {
            model,
            preprocessing,
            held_out,
        })
    }
}

/// A [`Learner`] as a [`FoldLearner`], whose measurements are already scores.
struct ByScores<'a, L> {
    learner: &'a mut L,
    samples: &'a Dataset,
    group_of: Vec<usize>,
    preprocess: Preprocess<'a>,
    rng: &'a mut ChaCha8Rng,
    observer: &'a mut dyn FnMut(&Run) -> Result<(), AnyError>,
}

impl<L: Learner> FoldLearner for ByScores<'_, L> {
    type Draft = (L::Model, Preprocessing);
    type Measurement = f64;
    type Model = Self::Draft;
    type Error = AnyError;

    fn learn(&mut self, run: &Run) -> Result<Self::Draft, AnyError> {
        let samples = self.samples.select(&run.training)?;
        let preprocessing = (self.preprocess)(&samples)?;
        let model = self.learner.learn(Training {
            samples,
            groups: run
                .training
                .iter()
                .map(|&index| self.group_of[index])
                .collect(),
            preprocessing: &preprocessing,
            is_last: run.is_last,
            rng: self.rng,
        })?;
        (self.observer)(run)?;
        Ok((model, preprocessing))
    }

    fn measure(
        &mut self,
        (model, preprocessing): &Self::Draft,
        held_out: &[usize],
    ) -> Result<Vec<f64>, AnyError> {
        let scores = score_at(model, preprocessing, self.samples, held_out.to_vec())?;
        Ok(scores.into_values().collect())
    }

    fn finish(
        &mut self,
        draft: Self::Draft,
        scores: Vec<f64>,
    ) -> Result<(Self::Draft, Vec<f64>), AnyError> {
        Ok((draft, scores))
    }
}
