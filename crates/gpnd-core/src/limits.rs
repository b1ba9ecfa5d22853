//! Measures a detector's detection limits.

use crate::{Detector, Outputs, Result};
use gpnd_calibrate::{DetectionLimits, Load, SyntheticFault};
use gpnd_data::{Dataset, Encoding, TrainingSet};
use gpnd_series::Series;
use std::sync::Arc;

impl Detector {
    /// Measures them on the `normal` samples at `indices`. That takes at most about a fifth of the time of a fit.
    pub(crate) fn with_detection_limits(
        mut self,
        normal: &Dataset,
        mut indices: Vec<usize>,
    ) -> Result<Self> {
        let (mut faults, shape) = (self.synthetic_faults(), self.input_shape());
        let training = self.summary().samples.training.min(10_000);
        // A backbone sees each image only once in a fit, and the other models see each sample many times.
        let budget = if self.summary().backbone.is_some() {
            training / 3
        } else {
            (2 * training).max((400_000 / shape.len()).min(3000))
        };
        let count = DetectionLimits::afford(&mut faults, budget);
        indices.sort_unstable();
        let chosen = (0..count.min(indices.len()))
            .map(|at| indices[at * indices.len() / count.min(indices.len())]);
        let set = TrainingSet::load(
            &normal.select(&chosen.collect::<Vec<_>>())?,
            self.preprocessing(),
        )?;
        let mut probes = vec![vec![0.0; shape.len()]; set.len()];
        probes
            .iter_mut()
            .enumerate()
            .for_each(|(index, probe)| set.copy(index, probe));

        let scores = |count: usize, load: Load| -> Result<Vec<f64>> {
            let mut scores = Vec::new();
            for first in (0..count).step_by(self.model.batch_size()) {
                let load = |index, sample: &mut [f32]| load(first + index, sample);
                let count = self.model.batch_size().min(count - first);
                let judged = self.judge(count, &load, Outputs::default(), |_| String::new())?;
                // A fault that overflows the model is an error when it is scored, so it does not pass.
                scores.extend(
                    judged
                        .into_iter()
                        .map(|judged| judged.map_or(f64::INFINITY, |judged| judged.verdict.score)),
                );
            }
            Ok(scores)
        };
        let limits = DetectionLimits::measure(
            &faults,
            &probes,
            self.preprocessing(),
            self.threshold(),
            scores,
        )?;
        Arc::make_mut(&mut self.record).detection_limits =
            Some(limits).filter(|limits| !limits.limits.is_empty());
        Ok(self)
    }

    /// A spot for images, or a shift of each column of numbers in the user's own data.
    fn synthetic_faults(&self) -> Vec<SyntheticFault> {
        let columns = self.preprocessing().encoding();
        if columns.is_empty() {
            return vec![SyntheticFault::Spot];
        }
        let names = self.series().map_or_else(
            || columns.iter().map(|column| column.name.clone()).collect(),
            Series::origins,
        );
        let follows_level = self
            .series()
            .map_or(vec![true; columns.len()], Series::follows_level);
        let mut faults = Vec::new();
        for ((column, origin), follows_level) in columns.iter().zip(names).zip(follows_level) {
            let (Encoding::Number { scale, .. }, true) = (&column.encoding, follows_level) else {
                continue;
            };
            let value = (column.span.start, *scale);
            match faults.last_mut() {
                Some(SyntheticFault::Shift { name, values }) if *name == origin => {
                    values.push(value)
                }
                _ => faults.push(SyntheticFault::Shift {
                    name: origin,
                    values: vec![value],
                }),
            }
        }
        faults
    }
}
