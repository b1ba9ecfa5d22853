//! What a backbone makes of an image.

use crate::points::squared_length;
use crate::{Error, Result};
use gpnd_kernels::Precision;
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
    /// Whether a transformer's patch is the mean of two blocks' tokens, each with mean 0 and length 1.
    /// Otherwise it is the later block's, as it is.
    pub blends_blocks: bool,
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
            blends_blocks: true,
            precision: Precision::F32,
        }
    }

    /// The patches' features, from those that a backbone gives.
    pub(crate) fn patches(self, mut later: Vec<f32>, earlier: &[f32], dim: usize) -> Vec<f32> {
        if !self.blends_blocks || earlier.is_empty() {
            return later;
        }
        let halved_unit = |token: &[f32]| {
            let mean = token.iter().sum::<f32>() / dim as f32;
            let centred = Vec::from_iter(token.iter().map(|value| value - mean));
            let squares = squared_length(&centred) + dim as f32 * Self::LEAST_VARIANCE;
            let scale = 0.5 / squares.sqrt();
            centred.into_iter().map(move |value| value * scale)
        };
        for (later, earlier) in later.chunks_mut(dim).zip(earlier.chunks(dim)) {
            let pairs = halved_unit(later).zip(halved_unit(earlier));
            (later.iter_mut().zip(pairs)).for_each(|(value, (a, b))| *value = a + b);
        }
        later
    }
}

/// One image's features. A kind that is not in use is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct ImageFeatures {
    /// Of the whole image.
    pub whole: Vec<f32>,
    /// Of each patch, row by row.
    pub patches: Vec<f32>,
    /// The rows and columns of patches.
    pub size: [usize; 2],
}

impl ImageFeatures {
    /// The whole image's, with length 1: the direction says what the image is of.
    pub(crate) fn direction(&self) -> Vec<f32> {
        let squares = self.whole.iter().map(|&value| f64::from(value).powi(2));
        let length = squares.sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        Vec::from_iter(self.whole.iter().map(|&it| (f64::from(it) / length) as f32))
    }

    /// The length of a patch's features.
    pub(crate) fn patch_len(&self) -> Result<usize> {
        let cells = self.size[0].saturating_mul(self.size[1]);
        Error::check_rows("the patches' features", &self.patches, cells)
    }
}
