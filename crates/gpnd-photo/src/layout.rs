//! What is in a photograph, and where. No single patch shows that a part is missing or misplaced.

use crate::manifolds::{centred, mean, mean_square, principal_axes};
use crate::points::Points;
use crate::whitening::{LEAST_VARIANCE, Projection, whitening};
use crate::{Error, ImageFeatures, MemoryBank, Result};
use std::sync::Arc;

/// Kinds of patch whose presence is measured.
const KINDS: usize = 256;
/// Principal components of the patches that are averaged over each zone.
const COMPONENTS: usize = 64;
/// The most zones along a strip.
const MOST_ZONES: f64 = 8.0;
/// Added to each variance, as a share of their mean. Images are few beside a description's length.
/// It must not depend on their number, or the folds' models would score on another scale.
const RIDGE: f64 = 0.5;

/// Describes a photograph by the distance from each of some kinds of patch to its nearest patch,
/// followed by the mean of the patches' principal components in each of a few zones, and by the mean
/// colour in each of some smaller ones, over the photograph's brightness.
#[derive(Debug)]
pub struct Descriptor {
    components: Projection,
    kinds: Vec<f32>,
    has_colours: bool,
}

/// A memory bank of photographs' descriptions. So each photograph is judged against those of the variant
/// that it is nearest to, and a mixture of two variants is far from both.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(crate) descriptor: Arc<Descriptor>,
    pub(crate) density: MemoryBank,
}

impl Descriptor {
    /// The zones along the side of a square image, for the patches.
    pub const PATCH_ZONES: f64 = 2.0;
    /// The same for the colours.
    pub const COLOUR_ZONES: f64 = 4.0;
    /// Added to a photograph's brightness, which may be 0.
    pub const LEAST_BRIGHTNESS: f32 = 1e-3;

    /// `kinds` have the origin of the `components` subtracted.
    pub(crate) fn new(components: Projection, kinds: Vec<f32>, has_colours: bool) -> Result<Self> {
        let dim = components.origin().len();
        Error::check_rows("the kinds of patch", &kinds, dim)?;
        Ok(Self {
            components,
            kinds,
            has_colours,
        })
    }

    /// From a random `sample` of patches, and a `coreset` of them in the order of its choice. Its first
    /// points are the most distinct patches, however rare, such as those of a small label.
    pub(crate) fn fit(sample: &[f32], coreset: &[f32], dim: usize) -> Result<Self> {
        let origin = mean(sample, dim);
        let axes = principal_axes(&centred(sample, &origin), dim)?.into_iter();
        let axes = axes.take(COMPONENTS).flat_map(|(_, axis)| axis);
        // Each kind is the mean of the coreset's patches nearest to it, so that it is no one image's own.
        let coreset = centred(coreset, &origin);
        let first = Points::new(coreset[..coreset.len().min(KINDS * dim)].into(), dim)?;
        let mut clusters = vec![Vec::new(); first.len()];
        for (patch, (kind, _)) in coreset.chunks(dim).zip(first.nearest(&coreset)?) {
            clusters[kind].extend_from_slice(patch);
        }
        let kinds = clusters.iter().filter(|rows| !rows.is_empty());
        let kinds = kinds.flat_map(|rows| mean(rows, dim)).collect();
        let components = Projection::new(origin, axes.map(|value| value as f32).collect())?;
        Self::new(components, kinds, true)
    }

    /// The map from a patch to its principal components.
    pub fn components(&self) -> &Projection {
        &self.components
    }

    /// The kinds of patch, row by row, less the origin of the components.
    pub fn kinds(&self) -> &[f32] {
        &self.kinds
    }

    /// Whether a description has colours, as it has since format version 3.
    pub fn has_colours(&self) -> bool {
        self.has_colours
    }

    /// For each of about `side` x `side` zones, the weight of each of the `size` rows and columns of cells.
    /// Zones overlap, so that a part which moves a little changes the description a little.
    pub fn zones(size: [usize; 2], side: f64) -> Vec<Vec<f32>> {
        let [rows, columns] = [0, 1].map(|axis| {
            let (len, aspect) = (size[axis], size[axis] as f64 / size[1 - axis] as f64);
            let count = (side * aspect.sqrt()).round().clamp(1.0, MOST_ZONES) as usize;
            let count = count.min(len);
            let tent = move |zone: usize, cell: usize| {
                let place = (cell as f32 + 0.5) / len as f32 * count as f32;
                (1.0 - (place - zone as f32 - 0.5).abs()).max(0.0)
            };
            Vec::from_iter((0..count).map(|zone| {
                let total: f32 = (0..len).map(|cell| tent(zone, cell)).sum();
                Vec::from_iter((0..len).map(|cell| tent(zone, cell) / total))
            }))
        });
        let zone = |down: &[f32], across: &[f32]| {
            Vec::from_iter(down.iter().flat_map(|a| across.iter().map(move |b| a * b)))
        };
        let pairs = rows
            .iter()
            .flat_map(|down| columns.iter().map(move |across| (down, across)));
        pairs.map(|(down, across)| zone(down, across)).collect()
    }

    pub(crate) fn describe(&self, features: &ImageFeatures) -> Result<Vec<f32>> {
        let codes = self.components.apply(&features.patches)?;
        let origin = self.components.origin();
        let mut description = vec![f32::INFINITY; self.kinds.len() / origin.len()];
        for patches in features.patches.chunks(4096 * origin.len()) {
            let patches = Points::new(centred(patches, origin), origin.len())?;
            for (least, (_, squared)) in description.iter_mut().zip(patches.nearest(&self.kinds)?) {
                *least = least.min(squared.sqrt());
            }
        }

        for weights in Self::zones(features.size, Self::PATCH_ZONES) {
            let weights = features.seen.iter().map(|&cell| weights[cell]);
            description.extend(weighted_sum(&codes, self.components.outputs(), weights));
        }
        if self.has_colours {
            let colours = &features.colours;
            let brightness = mean(colours, 1)[0].abs() + Self::LEAST_BRIGHTNESS;
            for weights in Self::zones(features.size, Self::COLOUR_ZONES) {
                let sums = weighted_sum(colours, 3, weights.into_iter());
                description.extend(sums.into_iter().map(|sum| sum / brightness));
            }
        }
        Ok(description)
    }

    /// Where the three parts of a description end, for images with `size` rows and columns of cells.
    fn ends(&self, size: [usize; 2]) -> [usize; 3] {
        let zones = |side| Self::zones(size, side).len();
        let kinds = self.kinds.len() / self.components.origin().len();
        let patches = kinds + zones(Self::PATCH_ZONES) * self.components.outputs();
        [kinds, patches, patches + 3 * zones(Self::COLOUR_ZONES)]
    }
}

fn weighted_sum(rows: &[f32], dim: usize, weights: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut sums = vec![0.0; dim];
    for (row, weight) in rows.chunks(dim).zip(weights) {
        (sums.iter_mut().zip(row)).for_each(|(sum, value)| *sum += weight * value);
    }
    sums
}

impl Layout {
    /// From what the `descriptor` makes of normal photographs with `size` rows and columns of cells. Each
    /// of the `parts` holds some descriptions, and no near-duplicate of another part's.
    pub(crate) fn fit(
        descriptor: Descriptor,
        parts: &[Vec<f32>],
        size: [usize; 2],
    ) -> Result<Self> {
        let (descriptions, ends) = (parts.concat(), descriptor.ends(size));
        let (dim, count) = (ends[2], descriptions.len() / ends[2]);
        let origin = mean(&descriptions, dim);
        let deviations = centred(&descriptions, &origin);
        // The description's three parts are in different units, and get equal shares of the variance.
        let mut scales = Vec::new();
        for part in [0..ends[0], ends[0]..ends[1], ends[1]..dim] {
            let squares = deviations
                .chunks(dim)
                .map(|row| mean_square(&row[part.clone()]));
            let variance = squares.sum::<f64>() * part.len() as f64 / (count.max(2) - 1) as f64;
            scales.resize(part.end, variance.max(LEAST_VARIANCE).sqrt().recip() as f32);
        }
        let scaled = |mut rows: Vec<f32>| {
            (rows.iter_mut().zip(scales.iter().cycle())).for_each(|(value, scale)| *value *= scale);
            rows
        };
        let parts: Vec<_> = parts
            .iter()
            .map(|part| scaled(centred(part, &origin)))
            .collect();
        let residuals = residuals(&parts, dim)?;
        // Variants may be exact copies, which leave no residual to measure by.
        let ridge = RIDGE * mean_square(&residuals).max(1e-4 / dim as f64);
        let whitening = Projection::new(origin, scaled(whitening(&residuals, dim, ridge)?))?;
        let points = whitening.apply(&descriptions)?;
        Ok(Self {
            descriptor: descriptor.into(),
            density: MemoryBank::new(whitening, points, Vec::new(), 0.0)?,
        })
    }

    /// What describes a photograph.
    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// The descriptions. In a model of format version 2, the one point is their mean.
    pub fn density(&self) -> &MemoryBank {
        &self.density
    }

    pub(crate) fn distance(&self, features: &ImageFeatures) -> Result<f32> {
        features.patch_len()?;
        let description = self.descriptor.describe(features)?;
        if description.len() != self.density.whitening().origin().len() {
            return Err(Error::Misshapen("the grid of patches"));
        }
        Ok(self.density.distances(&description)?[0])
    }
}

/// Each point of the `parts`, less its place among those of the other parts. A lone part's are as they are.
fn residuals(parts: &[Vec<f32>], dim: usize) -> Result<Vec<f32>> {
    let mut residuals = Vec::new();
    for (at, part) in parts.iter().enumerate() {
        let others = [parts[..at].concat(), parts[at + 1..].concat()].concat();
        if others.is_empty() {
            return Ok(part.clone());
        }
        let others = Points::new(others, dim)?;
        let residual = |point: &[f32], near: &[_]| MemoryBank::residual(&others, point, near);
        residuals.extend(
            others
                .search(part, MemoryBank::NEIGHBOURS, residual)?
                .concat(),
        );
    }
    Ok(residuals)
}
