//! Fits the default model of vectors.

use super::{Fit, Fitted};
use crate::model::{Engine, Model, Scores};
use crate::normal::Normal;
use crate::samples::LoadedSamples;
use crate::{Error, Result};
use gpnd_data::{Dataset, Encoding, Split, thin_groups};
use gpnd_density::{Calibration, NeighbourModel};
use gpnd_manifold::{Losses, Progress};
use rand::Rng;
use rand::seq::SliceRandom;

/// More rows would hardly change the columns' scales or the threshold, and would enlarge the file.
const MOST_USED: usize = 100_000;

impl Fit<'_> {
    /// Leaves out the rows that a model of neighbours has no use for.
    pub(super) fn thin(
        &self,
        normal: &mut Normal,
        notes: &mut Vec<String>,
        rng: &mut impl Rng,
    ) -> Result<()> {
        let (all, needed) = (
            normal.samples().len(),
            Calibration::samples_needed(self.config.false_alarm_rate)?,
        );
        let most = MOST_USED.max(needed.saturating_mul(7));
        if all > most && self.train_own.is_none() && self.config.uses_neighbours(normal.samples()) {
            normal.groups = thin_groups(std::mem::take(&mut normal.groups), most, rng);
            notes.push(format!(
                "Of the {all} rows, about {most} were drawn at random to fit and calibrate on."
            ));
        }
        Ok(())
    }

    pub(super) fn fit_neighbours(
        &mut self,
        samples: &Dataset,
        split: &Split,
        rng: &mut impl Rng,
    ) -> Result<Fitted> {
        if self.config.precision.asks_for_16_bits() {
            return Err(Error::unused("precision", "a model of nearest rows"));
        }
        let mut group_of = vec![0; samples.len()];
        for (number, group) in split.learned_groups.iter().enumerate() {
            group.iter().for_each(|&index| group_of[index] = number);
        }
        let (refits, mut held_out) = (split.refits(), Scores::new());
        let mut run = |number: usize| -> Result<Model> {
            let mut rows = match refits.get(number) {
                Some(fold) => split.training_without(fold),
                None => split.training.clone(),
            };
            let size = self.config.image_size()?;
            let preprocessing = self.preprocessing(&samples.select(&rows)?, size)?;
            let dim = preprocessing.shape().len();
            rows.shuffle(rng);
            rows.truncate(NeighbourModel::capacity(dim));
            rows.sort_unstable();

            let loaded = LoadedSamples::new(&samples.select(&rows)?, &preprocessing)?;
            if number == refits.len() && loaded.are_identical() {
                return Err(Error::Identical);
            }
            let groups = Vec::from_iter(rows.iter().map(|&row| group_of[row]));
            let columns = preprocessing.encoding().iter();
            let categories = columns.filter(|it| matches!(it.encoding, Encoding::Category(_)));
            let categories = Vec::from_iter(categories.map(|column| column.span.clone()));
            let fitted =
                NeighbourModel::fit_mixed(&loaded.values(), dim, Some(&groups), &categories)?;
            let fitted = self.excuse_gaps(fitted, &preprocessing)?;
            let model = Model {
                series: None,
                preprocessing,
                classes: Vec::new(),
                summary: self.summary(split),
                fingerprints: None,
                brightness: None,
                engine: Engine::Neighbours(fitted.into()),
            };
            // The last run of a cross-fit has no fold.
            if let Some(fold) = split.folds.get(number) {
                held_out.extend(model.scores(samples, fold.clone())?);
            }
            self.report(&Progress {
                iteration: number + 1,
                iterations: refits.len() + 1,
                epoch: 0,
                losses: Losses::default(),
            })?;
            Ok(model)
        };
        for number in 0..refits.len() {
            run(number)?;
        }
        let model = run(refits.len())?;
        Ok(Fitted {
            preprocessing: model.preprocessing,
            summary: model.summary,
            engine: model.engine,
            held_out,
        })
    }
}
