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
/// Zones along the side of a square image, and at most along a strip.
const ZONES: [f64; 2] = [2.0, 8.0];
/// Added to each variance, as a share of their mean. Images are few beside a description's length.
/// It must not depend on their number, or the folds' models would score on another scale.
const RIDGE: f64 = 0.5;

/// Describes a photograph by the distance from each of some kinds of patch to its nearest patch,
/// followed by the mean of the patches' principal components in each of a few zones.
#[derive(Debug)]
pub struct Descriptor {
    components: Projection,
    kinds: Vec<f32>,
}

/// One Gaussian on photographs' descriptions.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(crate) descriptor: Arc<Descriptor>,
    pub(crate) density: MemoryBank,
}

impl Descriptor {
    /// `kinds` have the origin of the `components` subtracted.
    pub(crate) fn new(components: Projection, kinds: Vec<f32>) -> Result<Self> {
        let dim = components.origin().len();
        Error::check_rows("the kinds of patch", &kinds, dim)?;
        Ok(Self { components, kinds })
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
        Self::new(components, kinds)
    }

    /// The map from a patch to its principal components.
    pub fn components(&self) -> &Projection {
        &self.components
    }

    /// The kinds of patch, row by row, less the origin of the components.
    pub fn kinds(&self) -> &[f32] {
        &self.kinds
    }

    /// For each zone, the weight of each of the `size` rows and columns of patches. Zones overlap,
    /// so that a part which moves a little changes the description a little.
    pub fn zones(size: [usize; 2]) -> Vec<Vec<f32>> {
        let [rows, columns] = [0, 1].map(|axis| {
            let (len, aspect) = (size[axis], size[axis] as f64 / size[1 - axis] as f64);
            let count = (ZONES[0] * aspect.sqrt()).round().clamp(1.0, ZONES[1]) as usize;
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

        for weights in Self::zones(features.size) {
            let mut sums = vec![0.0; self.components.outputs()];
            for (code, weight) in codes.chunks(sums.len()).zip(weights) {
                (sums.iter_mut().zip(code)).for_each(|(sum, value)| *sum += weight * value);
            }
            description.extend(sums);
        }
        Ok(description)
    }
}

impl Layout {
    /// From what the `descriptor` makes of normal photographs.
    pub(crate) fn fit(descriptor: Descriptor, descriptions: &[Vec<f32>]) -> Result<Self> {
        let (count, dim) = (descriptions.len(), descriptions[0].len());
        let origin = mean(&descriptions.concat(), dim);
        let mut deviations = centred(&descriptions.concat(), &origin);
        // The description's two parts are in different units, and get equal shares of the variance.
        let mut scales = Vec::new();
        let kinds = descriptor.kinds.len() / descriptor.components.origin().len();
        for part in [0..kinds, kinds..dim] {
            let squares = deviations
                .chunks(dim)
                .map(|row| mean_square(&row[part.clone()]));
            let variance = squares.sum::<f64>() * part.len() as f64 / (count.max(2) - 1) as f64;
            scales.resize(part.end, variance.max(LEAST_VARIANCE).sqrt().recip() as f32);
        }
        let scale = |rows: &mut [f32]| {
            (rows.iter_mut().zip(scales.iter().cycle())).for_each(|(value, scale)| *value *= scale);
        };
        scale(&mut deviations);
        let mut matrix = whitening(&deviations, dim, RIDGE * 2.0 / dim as f64)?;
        scale(&mut matrix);
        let whitening = Projection::new(origin, matrix)?;
        Ok(Self {
            descriptor: descriptor.into(),
            density: MemoryBank::new(whitening, vec![0.0; dim], Vec::new(), 0.0)?,
        })
    }

    /// What describes a photograph.
    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// The Gaussian, as a memory bank whose one point is the mean.
    pub fn density(&self) -> &MemoryBank {
        &self.density
    }

    pub(crate) fn distance(&self, features: &ImageFeatures) -> Result<f32> {
        let description = self.descriptor.describe(features)?;
        if description.len() != self.density.whitening().origin().len() {
            return Err(Error::Misshapen("the grid of patches"));
        }
        Ok(self.density.distances(&description)?[0])
    }
}
