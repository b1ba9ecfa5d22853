//! Where a sample departs from normal.

use crate::model::Engine;
use crate::photos::Photos;
use crate::samples::LoadedSamples;
use crate::{Detector, Error, Result, neighbours};
use candle_core::Tensor;
use gpnd_data::{Dataset, Shape};
use gpnd_density::{Measurement, NeighbourScore, Region, ScoreMap, Wanted};
use gpnd_kernels::Loss;
use gpnd_manifold::ManifoldModel;
use gpnd_photo::ImageFeatures;
use serde::Serialize;

/// A sample beside what the model expected. Images are rows of pixels, channels last, in `[0, 1]`,
/// at [`Detector::input_shape`]. Vectors are standardised: [`Detector::reasons`] has their own units.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The preprocessed sample.
    pub sample: Vec<f32>,
    /// Its latent code, or a backbone's features of the whole image. It is empty with neighbours.
    pub code: Vec<f32>,
    /// Its projection onto the manifold of normal samples. It is empty with a backbone.
    pub reconstruction: Vec<f32>,
    /// For each pixel, how unusual its surroundings are. The scale is the same for the whole model:
    /// nine normal images in ten stay below 1 everywhere. It is empty with whole-image features alone.
    pub heat: Vec<f32>,
    /// The defects of a novel image, worst first, in its own pixels: where the heat is above 1, and
    /// above half of its nearest peak. One that is novel only as a whole may have none.
    pub regions: Vec<Region>,
    /// The rows and columns of those pixels, for an image.
    pub source_size: Option<[usize; 2]>,
    /// The named terms whose sum is the score.
    pub terms: Vec<(&'static str, f64)>,
    /// The angle in radians between its code and that of its projection, which is OAAE's own score.
    /// There is none without networks.
    pub angle: Option<f64>,
}

impl Detector {
    /// Explains each sample. The result is several times the samples' size, so
    /// [`select`](Dataset::select) those of interest first.
    ///
    /// # Errors
    /// As [`Self::score`].
    pub fn explain(&self, samples: &Dataset) -> Result<Vec<Explanation>> {
        let samples = &self.form(samples)?;
        let (reader, mut explanations) = (self.preprocessing().reader(samples)?, Vec::new());
        for batch in samples.batches(1024) {
            let batch = batch?;
            let load = |index, sample: &mut [f32]| Ok(reader.read(&batch, index, sample)?);
            explanations.extend(match &self.model.engine {
                Engine::Autoencoder(model) => {
                    let load = |index, sample: &mut [f32]| {
                        load(index, sample).map(|()| gpnd_data::fill_holes(sample))
                    };
                    let wanted = Wanted {
                        reconstruction: true,
                        angle: true,
                        ..model.scorer().wanted()
                    };
                    (model.measurer())
                        .measure(wanted, batch.len(), load, |it| of_measurement(model, it))?
                }
                Engine::Neighbours(model) => {
                    neighbours::score(model, batch.len(), load, of_neighbours)?
                }
                Engine::Photos(photos) => {
                    (photos.extractor()?).extract(batch.len(), load, |image, it| {
                        of_features(photos, image, it)
                    })?
                }
            });
        }
        let all = explanations.into_iter().enumerate();
        all.map(|(index, explanation)| self.with_regions(explanation?, samples, index))
            .collect()
    }

    fn with_regions(
        &self,
        mut explanation: Explanation,
        samples: &Dataset,
        index: usize,
    ) -> Result<Explanation> {
        let Shape::Image { height, width, .. } = self.input_shape() else {
            return Ok(explanation);
        };
        explanation.source_size = samples.image_size(index)?;
        let score: f64 = explanation.terms.iter().map(|(_, term)| term).sum();
        if score > self.threshold() && !explanation.heat.is_empty() {
            let heat = ScoreMap::new(explanation.heat.clone(), height, width)?;
            explanation.regions = heat.regions(1.0, explanation.source_size.unwrap_or(heat.size()));
        }
        Ok(explanation)
    }

    /// The samples as the networks see them: `(N, H, W, C)` on the detector's device.
    ///
    /// # Errors
    /// As [`Self::score`].
    pub fn preprocess(&self, samples: &Dataset) -> Result<Tensor> {
        LoadedSamples::new(&self.form(samples)?, self.preprocessing())?.to_tensor(self.device())
    }

    /// The score of each [preprocessed](Self::preprocess) sample with its gradient, as an
    /// [`Attack`](gpnd_robust::Attack) takes them.
    ///
    /// # Errors
    /// As [`ManifoldModel::differentiate`], and if the model has no networks.
    pub fn differentiate(&self, batch: &Tensor) -> Result<Loss> {
        Ok(self
            .manifold_model()
            .ok_or(Error::NotDifferentiable)?
            .differentiate(batch)?)
    }
}

fn of_measurement(model: &ManifoldModel, measurement: Measurement) -> Explanation {
    Explanation {
        terms: model
            .scorer()
            .terms(&measurement, model.measurer().jacobian().is_some()),
        heat: model.heat(&measurement),
        regions: Vec::new(),
        source_size: None,
        code: measurement.code.iter().map(|&value| value as f32).collect(),
        angle: Some(measurement.angle),
        sample: measurement.sample,
        reconstruction: measurement.reconstruction,
    }
}

fn of_neighbours(sample: &[f32], score: NeighbourScore) -> Explanation {
    Explanation {
        sample: sample.to_vec(),
        code: Vec::new(),
        heat: Vec::new(),
        regions: Vec::new(),
        source_size: None,
        terms: score.terms().to_vec(),
        angle: None,
        reconstruction: score.expected,
    }
}

fn of_features(photos: &Photos, image: &[f32], features: ImageFeatures) -> Result<Explanation> {
    let (score, grid) = (photos.model.score(&features)?, photos.grid);
    let heat = photos.model.heat(&score);
    let heat = heat.map(|heat| heat.resized(grid.height, grid.width));
    Ok(Explanation {
        sample: image.to_vec(),
        code: features.whole,
        reconstruction: Vec::new(),
        heat: (heat.transpose()?).map_or(Vec::new(), |heat| heat.values().to_vec()),
        regions: Vec::new(),
        source_size: None,
        terms: score.terms(),
        angle: None,
    })
}
