//! The precision that a fit computes in.

use crate::Precision;
use serde::{Deserialize, Serialize};

/// The [`Precision`] of a model's large matrix products, in fitting and in scoring.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PrecisionChoice {
    /// `int16` for a backbone, and for `paper` networks on images from width 32 unless the score has
    /// a Jacobian; or `int8`, if the fit finds that this barely moves the scores. Otherwise `f32`.
    #[default]
    Auto,
    /// [`Precision::F32`].
    F32,
    /// [`Precision::Bf16`].
    Bf16,
    /// [`Precision::Int16`].
    Int16,
    /// [`Precision::Int8`].
    Int8,
}

gpnd_density::named_values!(PrecisionChoice: Auto, F32, Bf16, Int16, Int8);

impl PrecisionChoice {
    pub(crate) fn asks_for_rounding(self) -> bool {
        self.or(Precision::F32) != Precision::F32
    }

    /// The one that is chosen, or `usual` for `Auto`.
    pub(crate) fn or(self, usual: Precision) -> Precision {
        match self {
            Self::Auto => usual,
            Self::F32 => Precision::F32,
            Self::Bf16 => Precision::Bf16,
            Self::Int16 => Precision::Int16,
            Self::Int8 => Precision::Int8,
        }
    }
}
