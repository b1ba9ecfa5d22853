//! From a photograph's features to its score and heat map.

use crate::legacy::Planes;
use crate::{Error, ImageFeatures, Layout, MemoryBank, Result};
use crate::{LinearManifolds, ScoreMap};
use candle_core::Device;

/// A whole image this near to normal ones adds under 0.02 to the score, so an update passes it over.
const NEAR: f64 = 0.375;
/// Each manifold of whole images takes 100 kB.
const MOST_MANIFOLDS: usize = 128;

/// What a [`PhotoModel`] measures patches against.
#[derive(Debug, Clone)]
pub enum PatchModel {
    /// A coreset of normal patches. This is what a fit gives.
    MemoryBank(MemoryBank),
    /// The model of format version 1.
    Planes(Planes),
}

/// How the distances of an image's patches become one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pooling {
    /// The deviation, in cells, of the smoothing of heat maps.
    pub blur: f32,
    /// Whether the score is taken from the smoothed distances too.
    pub scores_blurred: bool,
    /// The score is from the mean of this many of the highest.
    pub worst: usize,
}

impl PatchModel {
    /// For an image of so many `cells`.
    pub fn pooling(&self, cells: usize) -> Pooling {
        match self {
            // A count and not a share, so that a large picture does not drown a small defect.
            Self::MemoryBank(_) => Pooling {
                blur: 0.55,
                scores_blurred: true,
                worst: cells.min(5),
            },
            Self::Planes(_) => Planes::pooling(cells),
        }
    }

    fn distances(&self, features: &ImageFeatures) -> Result<ScoreMap> {
        let (patches, dim) = (&features.patches, features.patch_len()?);
        let values = match self {
            Self::MemoryBank(bank) => bank.distances(patches)?,
            Self::Planes(planes) => planes.distances(patches, dim)?,
        };
        Ok(ScoreMap::new(values, features.size[0], features.size[1])?)
    }
}

/// What a [`PhotoModel`] makes of a photograph. A distance is `None` if the model lacks its term.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct PhotoScore {
    /// The whole image's distance from normal ones.
    pub whole: Option<f64>,
    /// The distance of its worst patches.
    pub patches: Option<f64>,
    /// The distance of its layout, or the usual one if that is more: a very typical layout must not
    /// hide a defect.
    pub layout: Option<f64>,
    /// The nearest class, for a model of whole images that was fitted with classes.
    pub class: Option<usize>,
    /// Each patch's distance, smoothed.
    pub distances: Option<ScoreMap>,
}

impl PhotoScore {
    /// The named terms of the score.
    pub fn terms(&self) -> Vec<(&'static str, f64)> {
        let log = |distance: f64| distance.max(PhotoModel::LEAST_DISTANCE).ln();
        let layout = |distance| PhotoModel::LAYOUT_WEIGHT * log(distance);
        let terms = [
            ("whole image", self.whole.map(|distance| distance.powi(4))),
            ("patches", self.patches.map(log)),
            ("layout", self.layout.map(layout)),
        ];
        let present = |(name, term): (_, Option<f64>)| Some((name, term?));
        terms.into_iter().filter_map(present).collect()
    }

    /// Their sum. Higher is more novel.
    pub fn score(&self) -> f64 {
        self.terms().iter().map(|(_, term)| term).sum()
    }
}

/// Finds a local defect, a part that is missing or misplaced, and another kind of scene.
///
/// The score is `ln(patch distance) + w ln(layout distance) + (whole distance)^4`. No term needs a
/// scale fitted on held-out images, of which there may be only a handful. The whole distance is
/// between unit vectors: among shots of one product it stays near 0.3, where its fourth power adds
/// almost no noise, and for another kind of object it nears 1, and decides.
#[derive(Debug, Clone)]
pub struct PhotoModel {
    pub(crate) whole: Option<LinearManifolds>,
    pub(crate) classes: Vec<usize>,
    pub(crate) patches: Option<PatchModel>,
    pub(crate) layout: Option<Layout>,
    pub(crate) heat_unit: f64,
}

impl PhotoModel {
    /// The `w` of the score. A faulty layout is far beyond normal ones, but those shift between lots.
    pub const LAYOUT_WEIGHT: f64 = 0.2;
    /// Keeps a logarithm and a quotient finite where all patches are alike.
    pub const LEAST_DISTANCE: f64 = 1e-6;

    /// The manifolds of whole images' directions.
    pub fn whole(&self) -> Option<&LinearManifolds> {
        self.whole.as_ref()
    }

    /// The class of each of those manifolds, or none.
    pub fn classes(&self) -> &[usize] {
        &self.classes
    }

    /// The model of patches.
    pub fn patches(&self) -> Option<&PatchModel> {
        self.patches.as_ref()
    }

    /// The model of layouts.
    pub fn layout(&self) -> Option<&Layout> {
        self.layout.as_ref()
    }

    /// The smoothed distance that nine normal photographs in ten stay below everywhere.
    pub fn heat_unit(&self) -> f64 {
        self.heat_unit
    }

    /// The same model, searching its [`MemoryBank`] of patches on `device`.
    ///
    /// # Errors
    /// If the device has no room.
    pub fn to_device(mut self, device: &Device) -> Result<Self> {
        if let Some(PatchModel::MemoryBank(bank)) = &mut self.patches {
            bank.move_to(device)?;
        }
        Ok(self)
    }

    /// Scores one photograph. The result depends on nothing else.
    ///
    /// # Errors
    /// If the features have other lengths than at fitting, or hold NaN or a huge value.
    pub fn score(&self, features: &ImageFeatures) -> Result<PhotoScore> {
        let mut score = PhotoScore::default();
        if let Some(whole) = &self.whole {
            let [(nearest, distance)] = whole.nearest(&features.direction())?[..] else {
                return Err(Error::Misshapen("the image's features"));
            };
            score.whole = Some(distance.into());
            score.class = self.classes.get(nearest).copied();
        }
        if let Some(patches) = &self.patches {
            let sharp = patches.distances(features)?;
            let pooling = patches.pooling(sharp.values().len());
            let smooth = sharp.blurred(pooling.blur);
            let scored = if pooling.scores_blurred {
                &smooth
            } else {
                &sharp
            };
            score.patches = Some(scored.mean_of_highest(pooling.worst));
            score.distances = Some(smooth);
        }
        if let Some(layout) = &self.layout {
            score.layout = Some(layout.distance(features)?.max(layout.density.usual).into());
        }
        Ok(score)
    }

    /// Each cell's smoothed distance over the [unit](Self::heat_unit), squared. `None` without the
    /// patch term.
    pub fn heat(&self, score: &PhotoScore) -> Option<ScoreMap> {
        let (unit, distances) = (self.heat_unit as f32, score.distances.clone()?);
        Some(distances.mapped(|distance| (distance / unit).powi(2).min(1e30)))
    }

    /// Learns one more normal photograph, which then scores at most as a typical normal one does.
    /// No photograph's score rises, so a threshold flags no more normal ones than before.
    ///
    /// # Errors
    /// [`Error::NotUpdatable`] or [`Error::Full`] if the model must be fitted again, and as
    /// [`Self::score`]. The model is then as it was.
    pub fn update(&mut self, features: &ImageFeatures) -> Result<()> {
        let mut updated = self.clone();
        let (Some(PatchModel::MemoryBank(bank)), Some(layout), []) =
            (&mut updated.patches, &mut updated.layout, &self.classes[..])
        else {
            return Err(Error::NotUpdatable);
        };
        let whole_distance = self.score(features)?.whole;
        bank.add(&features.patches)?;
        layout.density.add(&layout.descriptor.describe(features)?)?;
        if let Some(whole) = self.whole().filter(|_| whole_distance > Some(NEAR)) {
            if whole.count() >= MOST_MANIFOLDS {
                return Err(Error::Full);
            }
            updated.whole = Some(whole.with_point(&features.direction())?);
        }
        *self = updated;
        Ok(())
    }
}
