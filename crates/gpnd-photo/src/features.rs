//! What a backbone makes of an image.

use gpnd_density::PhotoFeatures;
use serde::{Deserialize, Serialize};

/// Which of a backbone's features a model looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Features {
    /// Both of the others.
    Both,
    /// Those of the whole image, which find a wrong object and name classes.
    WholeImage,
    /// Those of each patch, which find a local defect and give heat maps.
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

/// One image's features.
#[derive(Clone, Debug, PartialEq)]
pub struct ImageFeatures {
    pub(crate) whole: Vec<f32>,
    pub(crate) patches: Vec<f32>,
    pub(crate) size: [usize; 2],
}

impl ImageFeatures {
    /// As a [`PhotoModel`](crate::PhotoModel) takes them.
    pub fn view(&self) -> PhotoFeatures<'_> {
        PhotoFeatures {
            whole: &self.whole,
            patches: &self.patches,
            size: self.size,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.whole[..]) + size_of_val(&self.patches[..])
    }
}
