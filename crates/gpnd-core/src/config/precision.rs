//! The precision that a fit computes in.

use crate::{Precision, Preset, Recipe};
use gpnd_data::Shape;
use serde::{Deserialize, Serialize};

/// Narrower networks have few products large enough to gain.
const LEAST_WIDTH: usize = 32;

/// The [`Precision`] of a model's large matrix products, in fitting and in scoring.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PrecisionChoice {
    /// `int16` for a backbone, and for `paper` networks on images from width 32 unless the score has
    /// a Jacobian. Otherwise `f32`.
    #[default]
    Auto,
    /// [`Precision::F32`].
    F32,
    /// [`Precision::Bf16`].
    Bf16,
    /// [`Precision::Int16`].
    Int16,
}

gpnd_density::named_values!(PrecisionChoice: Auto, F32, Bf16, Int16);

impl PrecisionChoice {
    pub(crate) fn for_backbone(self) -> Precision {
        self.or(Precision::Int16)
    }

    pub(crate) fn for_networks(self, recipe: &Recipe, shape: Shape) -> Precision {
        let gains = recipe.preset == Preset::Paper && recipe.width >= LEAST_WIDTH;
        // A vector's residual can be tiny beside its values, and a Jacobian jumps where rounding
        // takes a unit across zero.
        let is_safe = matches!(shape, Shape::Image { .. }) && recipe.jacobian.is_none();
        self.or(match gains && is_safe {
            true => Precision::Int16,
            false => Precision::F32,
        })
    }

    pub(crate) fn asks_for_16_bits(self) -> bool {
        self.or(Precision::F32) != Precision::F32
    }

    fn or(self, usual: Precision) -> Precision {
        match self {
            Self::Auto => usual,
            Self::F32 => Precision::F32,
            Self::Bf16 => Precision::Bf16,
            Self::Int16 => Precision::Int16,
        }
    }
}
