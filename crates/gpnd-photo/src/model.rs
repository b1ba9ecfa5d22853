//! From a photograph's features to its score and heat map.

use crate::legacy::{self, Planes};
use crate::{Area, Error, ImageFeatures, Layout, MemoryBank, Result};
use crate::{Equivalent, LinearManifolds, ScoreMap};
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

impl Pooling {
    /// That of a [`MemoryBank`], for an image of so many `cells`.
    pub fn usual(cells: usize) -> Self {
        Self {
            blur: 0.55,
            scores_blurred: true,
            // A count and not a share, so that a large picture does not drown a small defect.
            worst: cells.min(5),
        }
    }

    /// The one distance, and the smoothed map.
    fn apply(self, sharp: &ScoreMap) -> (f64, ScoreMap) {
        let smooth = sharp.blurred(self.blur);
        let scored = if self.scores_blurred { &smooth } else { sharp };
        (scored.mean_of_highest(self.worst), smooth)
    }
}

impl PatchModel {
    /// For an image of so many `cells`.
    pub fn pooling(&self, cells: usize) -> Pooling {
        match self {
            Self::MemoryBank(_) => Pooling::usual(cells),
            Self::Planes(_) => Planes::pooling(cells),
        }
    }

    fn distances(&self, features: &ImageFeatures) -> Result<ScoreMap> {
        let (patches, dim) = (&features.patches, features.patch_len()?);
        let values = match self {
            Self::MemoryBank(bank) => bank.distances(patches)?,
            Self::Planes(planes) => planes.distances(patches, dim)?,
        };
        features.map(&features.seen, &values)
    }
}

/// What a [`PhotoModel`] makes of a photograph.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PhotoScore {
    /// The named terms of the score. Those of colours and of the layout are what they add to the ones before.
    pub terms: Vec<(&'static str, f64)>,
    /// The nearest class, for a model of whole images that was fitted with classes.
    pub class: Option<usize>,
    /// How unusual each cell is: its smoothed distance over the [unit](PhotoModel::heat_unit), squared.
    /// There is none without patches.
    pub heat: Option<ScoreMap>,
}

impl PhotoScore {
    /// The name of the layout's term.
    pub const LAYOUT: &str = "layout";

    /// The sum of the terms. Higher is more novel.
    pub fn score(&self) -> f64 {
        self.terms.iter().map(|(_, term)| term).sum()
    }
}

/// A photograph's distances from normal ones, for each part that the model has.
#[derive(Debug, Default)]
pub(crate) struct Distances {
    whole: Option<f64>,
    class: Option<usize>,
    pub patches: Option<f64>,
    pub colours: Vec<f64>,
    pub layout: Option<f64>,
    /// Those of each cell's patch, and then of its colour in each area.
    pub maps: Vec<ScoreMap>,
}

/// Finds a local defect, a wrong colour, a part that is missing or misplaced, and another kind of scene.
///
/// The score is the logarithm of the worst patches' distance, or the [`Equivalent`] of the colours' or the
/// layout's if that is higher, plus `(whole distance)^4`. The whole distance is between unit vectors: among
/// shots of one product it stays near 0.3, where its fourth power adds almost no noise, and for another
/// kind of object it nears 1, and decides.
#[derive(Debug, Clone)]
pub struct PhotoModel {
    pub(crate) whole: Option<LinearManifolds>,
    pub(crate) classes: Vec<usize>,
    pub(crate) patches: Option<PatchModel>,
    pub(crate) colours: Vec<MemoryBank>,
    pub(crate) layout: Option<Layout>,
    pub(crate) heat_unit: f64,
}

impl PhotoModel {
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

    /// The colours of normal cells, for each [`Area`] that photographs have.
    pub fn colours(&self) -> &[MemoryBank] {
        &self.colours
    }

    /// What brings the distances of each of those [colours](Self::colours) to the scale of the patches'.
    pub fn colour_equivalents(&self) -> impl Iterator<Item = Equivalent> {
        self.colours
            .iter()
            .filter_map(|bank| self.equivalent(bank, Equivalent::COLOUR_WEIGHT))
    }

    /// The same for the layout. In a model of format version 2, that has a [term](legacy::layout_term) of its own.
    pub fn layout_equivalent(&self) -> Option<Equivalent> {
        self.equivalent(self.layout()?.density(), Equivalent::LAYOUT_WEIGHT)
    }

    fn equivalent(&self, bank: &MemoryBank, weight: f32) -> Option<Equivalent> {
        match self.patches()? {
            PatchModel::MemoryBank(patches) => Equivalent::new(bank, patches, weight),
            PatchModel::Planes(_) => None,
        }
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
        let distances = self.measure(features)?;
        Ok(PhotoScore {
            heat: self.heat(&distances.maps),
            ..self.judge(&distances)
        })
    }

    pub(crate) fn measure(&self, features: &ImageFeatures) -> Result<Distances> {
        // Side by side, since each has steps that take only one thread.
        let layout = || self.layout().map(|layout| layout.distance(features));
        let (found, layout) = rayon::join(|| self.measure_but_layout(features), layout);
        let found = found?;
        Ok(Distances {
            layout: layout.transpose()?.map(f64::from),
            ..found
        })
    }

    fn measure_but_layout(&self, features: &ImageFeatures) -> Result<Distances> {
        let mut found = Distances::default();
        if let Some(whole) = &self.whole {
            let [(nearest, distance)] = whole.nearest(&features.direction())?[..] else {
                return Err(Error::Misshapen("the image's features"));
            };
            found.whole = Some(distance.into());
            found.class = self.classes.get(nearest).copied();
        }
        if let Some(patches) = &self.patches {
            let sharp = patches.distances(features)?;
            let (distance, map) = patches.pooling(features.cells()).apply(&sharp);
            found.patches = Some(distance);
            found.maps.push(map);
        }
        for (area, bank) in Area::ALL.into_iter().zip(&self.colours) {
            let distances = bank.distances(&area.describe(features)?)?;
            let sharp = features.map(&area.cells(features), &distances)?;
            let (distance, map) = Pooling::usual(features.cells()).apply(&sharp);
            found.colours.push(distance);
            found.maps.push(map);
        }
        Ok(found)
    }

    /// All but the heat.
    pub(crate) fn judge(&self, distances: &Distances) -> PhotoScore {
        let log = |distance: f64| distance.max(Self::LEAST_DISTANCE).ln();
        let mut terms = Vec::new();
        terms.extend(
            distances
                .whole
                .map(|distance| ("whole image", distance.powi(4))),
        );
        if let Some(mut highest) = distances.patches.map(log) {
            terms.push(("patches", highest));
            let mut rise = |equivalent: Equivalent, distance: f64| {
                let rise = (log(equivalent.of(distance as f32).into()) - highest).max(0.0);
                highest += rise;
                rise
            };
            let colours = self.colour_equivalents().zip(&distances.colours);
            for (area, (equivalent, &distance)) in Area::ALL.into_iter().zip(colours) {
                terms.push((area.name(), rise(equivalent, distance)));
            }
            if let Some((layout, distance)) = self.layout().zip(distances.layout) {
                let term = match self.layout_equivalent() {
                    Some(equivalent) => rise(equivalent, distance),
                    None => {
                        // The term of a usual layout goes to the patches, so that this one says what is unusual.
                        let usual = layout.density.usual.into();
                        let [usual, own] = [usual, distance.max(usual)].map(legacy::layout_term);
                        terms
                            .last_mut()
                            .into_iter()
                            .for_each(|(_, term)| *term += usual);
                        own - usual
                    }
                };
                terms.push((PhotoScore::LAYOUT, term));
            }
        }
        PhotoScore {
            terms,
            class: distances.class,
            heat: None,
        }
    }

    fn heat(&self, maps: &[ScoreMap]) -> Option<ScoreMap> {
        let (patches, colours) = maps.split_first()?;
        let colours = self.colour_equivalents().zip(colours);
        let highest = colours.fold(patches.clone(), |highest, (equivalent, map)| {
            highest.max(&map.clone().mapped(|distance| equivalent.of(distance)))
        });
        let unit = self.heat_unit as f32;
        Some(highest.mapped(|distance| (distance / unit).powi(2).min(1e30)))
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
        let whole_distance = self.measure(features)?.whole;
        bank.add(&features.patches)?;
        for (area, bank) in Area::ALL.into_iter().zip(&mut updated.colours) {
            bank.add(&area.describe(features)?)?;
        }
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
