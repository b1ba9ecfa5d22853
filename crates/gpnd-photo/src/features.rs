//! What a backbone makes of an image.

use crate::points::{squared_length, sum};
use crate::{Error, Result, ScoreMap};
use gpnd_kernels::Precision;
use gpnd_kernels::frozen::vectorised;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Which of a backbone's features a model looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Features {
    /// Both of the others.
    Both,
    /// Those of the whole image, which tell one kind of scene from another, and name classes.
    WholeImage,
    /// Those of each patch, which find a defect or a wrong layout, and give heat maps.
    Patches,
}

gpnd_density::named_values!(Features: Both, WholeImage, Patches);

impl Features {
    /// Whether they include the whole image's.
    pub fn has_whole_image(self) -> bool {
        self != Self::Patches
    }

    /// Whether they include the patches'.
    pub fn has_patches(self) -> bool {
        self != Self::WholeImage
    }
}

/// How features are taken from a backbone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extraction {
    /// Which ones.
    pub features: Features,
    /// The most patches in a [tile](crate::Tiling), if images are cut into tiles.
    pub tile_cells: Option<usize>,
    /// If a transformer sees only so many of an image's cells, the most [salient](crate::Saliency).
    /// An image is then one tile.
    pub tokens: Option<usize>,
    /// A transformer's patch is the mean of its token and those of so many earlier blocks, each with
    /// mean 0 and length 1. With none, it is the token as it is.
    pub earlier_blocks: usize,
    /// That of the backbone's products on the CPU.
    pub precision: Precision,
}

impl Extraction {
    /// The patches along a square image, by default and in a tile. More cost much more time.
    pub const USUAL_SIDE: usize = 32;
    /// Added to a token's variance before it is scaled.
    pub const LEAST_VARIANCE: f32 = 1e-12;

    /// For images of so many `cells`. Tiles lose the wider context, so they wait until the whole
    /// image would be much slower.
    pub fn new(features: Features, cells: usize) -> Self {
        let usual = Self::USUAL_SIDE.pow(2);
        Self {
            features,
            tile_cells: (features.has_patches() && cells > 3 * usual).then_some(usual),
            tokens: None,
            earlier_blocks: 3,
            precision: Precision::F32,
        }
    }

    /// The same, but seeing only so many `tokens` of an image, if any.
    #[must_use]
    pub fn with_tokens(self, tokens: Option<usize>) -> Self {
        Self {
            tile_cells: self.tile_cells.filter(|_| tokens.is_none()),
            tokens,
            ..self
        }
    }

    /// Those that it uses of a backbone's `earlier` features.
    pub fn blended<T>(self, earlier: &[T]) -> &[T] {
        &earlier[earlier.len().saturating_sub(self.earlier_blocks)..]
    }

    /// The patches' features, from those that a backbone gives.
    pub(crate) fn patches(self, mut later: Vec<f32>, earlier: &[Vec<f32>], dim: usize) -> Vec<f32> {
        let earlier = self.blended(earlier);
        if earlier.is_empty() {
            return later;
        }
        let share = 1.0 / (1 + earlier.len()) as f32;
        let patches = later.par_chunks_mut(dim).enumerate().with_min_len(64);
        patches.for_each_init(
            || vec![0.0; dim],
            |centred, (at, patch)| {
                vectorised(
                    #[inline(always)]
                    || {
                        standardise(patch, share);
                        for tokens in earlier {
                            centred.copy_from_slice(&tokens[at * dim..][..dim]);
                            standardise(centred, share);
                            patch
                                .iter_mut()
                                .zip(&*centred)
                                .for_each(|(sum, value)| *sum += value);
                        }
                    },
                )
            },
        );
        later
    }
}

/// Gives a token the mean 0, and this `length`.
#[inline(always)]
fn standardise(token: &mut [f32], length: f32) {
    let dim = token.len() as f32;
    let mean = sum(token) / dim;
    token.iter_mut().for_each(|value| *value -= mean);
    let scale = length / (squared_length(token) + dim * Extraction::LEAST_VARIANCE).sqrt();
    token.iter_mut().for_each(|value| *value *= scale);
}

/// One image's features. A kind that is not in use is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct ImageFeatures {
    /// Of the whole image.
    pub whole: Vec<f32>,
    /// Of the patch in each cell that is seen.
    pub patches: Vec<f32>,
    /// The cells that the backbone sees, counted row by row, in ascending order.
    pub seen: Vec<usize>,
    /// The mean red, green and blue of every cell.
    pub colours: Vec<f32>,
    /// The rows and columns of cells.
    pub size: [usize; 2],
}

impl ImageFeatures {
    /// The whole image's, with length 1: the direction says what the image is of.
    pub(crate) fn direction(&self) -> Vec<f32> {
        let squares = self.whole.iter().map(|&value| f64::from(value).powi(2));
        let length = squares.sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        Vec::from_iter(self.whole.iter().map(|&it| (f64::from(it) / length) as f32))
    }

    pub(crate) fn cells(&self) -> usize {
        self.size[0].saturating_mul(self.size[1])
    }

    /// The length of a patch's features, if they and the colours suit the cells.
    pub(crate) fn patch_len(&self) -> Result<usize> {
        let is_inside = self.seen.last().is_some_and(|&last| last < self.cells());
        let has_colours = self.colours.len() == self.cells().saturating_mul(3);
        if !(is_inside && has_colours && self.seen.is_sorted_by(|a, b| a < b)) {
            return Err(Error::Misshapen("the grid of patches"));
        }
        Error::check_rows("the patches' features", &self.patches, self.seen.len())
    }

    /// A map with these `values` in these `cells`, and the least of them elsewhere.
    pub(crate) fn map(&self, cells: &[usize], values: &[f32]) -> Result<ScoreMap> {
        let mut all = vec![values.iter().copied().fold(f32::INFINITY, f32::min); self.cells()];
        cells
            .iter()
            .zip(values)
            .for_each(|(&cell, &value)| all[cell] = value);
        Ok(ScoreMap::new(all, self.size[0], self.size[1])?)
    }
}
