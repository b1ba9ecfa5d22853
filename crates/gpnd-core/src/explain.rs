//! Where a sample departs from normal.

use crate::projection::{Projection, project};
use crate::{Detector, Result};
use gpnd_data::Dataset;

/// A sample beside what the model expected. Images are rows of pixels, channels last, in `[0, 1]`,
/// at [`Detector::input_shape`]. Vectors are standardised.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The preprocessed sample.
    pub sample: Vec<f32>,
    /// Its latent code.
    pub code: Vec<f32>,
    /// Its projection onto the manifold of normal samples.
    pub reconstruction: Vec<f32>,
    /// For each pixel, the size of the residual around it. The scale is the same for the whole
    /// model: nine normal images in ten stay below 1 everywhere.
    pub heat: Vec<f32>,
    /// The named terms whose sum is the score.
    pub terms: Vec<(&'static str, f64)>,
}

impl Detector {
    /// Explains each sample. The result is several times the samples' size, so
    /// [`select`](Dataset::select) those of interest first.
    ///
    /// # Errors
    /// As [`Self::score`].
    pub fn explain(&self, samples: &Dataset) -> Result<Vec<Explanation>> {
        let model = &self.model;
        let reader = model.preprocessing.reader(samples)?;
        let explain = |_, projection: Projection| {
            let heat = local_residual(projection);
            Ok(Explanation {
                sample: projection.sample.to_vec(),
                terms: model.scorer.terms(projection).collect(),
                code: projection.code.to_vec(),
                reconstruction: projection.nearest.to_vec(),
                heat: heat
                    .into_iter()
                    .map(|value| value / model.usual_peak)
                    .collect(),
            })
        };
        let mut explanations = Vec::new();
        for batch in samples.batches(1024) {
            let batch = batch?;
            let read = |index, sample: &mut [f32]| Ok(reader.read(&batch, index, sample)?);
            explanations.extend(project(&model.frozen, batch.len(), read, explain)?);
        }
        explanations.into_iter().collect()
    }
}

/// The root mean square of the residual in the 3 x 3 window around each pixel.
pub(crate) fn local_residual(projection: Projection) -> Vec<f32> {
    let grid = projection.grid;
    let pixels = projection
        .sample
        .chunks(grid.channels)
        .zip(projection.nearest.chunks(grid.channels));
    let squares: Vec<f32> = pixels
        .map(|(a, b)| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum())
        .collect();
    let around = |at: usize, side: usize| at.saturating_sub(1)..side.min(at + 2);
    let windows = (0..grid.pixels()).map(|pixel| {
        let (rows, columns) = (
            around(pixel / grid.width, grid.height),
            around(pixel % grid.width, grid.width),
        );
        let count = rows.len() * columns.len() * grid.channels;
        let sum: f32 = rows
            .flat_map(|row| &squares[row * grid.width..][columns.clone()])
            .sum();
        (sum / count as f32).sqrt()
    });
    windows.collect()
}

/// The unit of [`Explanation::heat`], from the peak local residuals of normal samples.
pub(crate) fn usual_peak(mut peaks: Vec<f32>) -> f32 {
    peaks.sort_by(f32::total_cmp);
    peaks
        .get(peaks.len() * 9 / 10)
        .map_or(1.0, |peak| peak.max(1e-6))
}
