//! The number formats of a matrix product's operands.

use crate::cpu::gemm::Instruction;
use crate::cpu::simd::Isa;
use serde::{Deserialize, Serialize};

/// What the operands of large matrix products are rounded to on the CPU. Sums, weights and all
/// other values keep 32 bits.
///
/// It is a permission: a processor with no instruction for it computes with more bits, and a GPU in `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// Nothing is rounded.
    #[default]
    F32,
    /// Eight significant bits. It needs AVX-512 BF16.
    Bf16,
    /// Integers, with a scale for each row of one operand and each column of the other. It is as
    /// fast as `bf16` and errs about a fifth as much. It needs AVX2, or with AVX-512 its VNNI.
    Int16,
    /// Likewise in bytes, after a rotation that evens out the channels. It is twice as fast as `int16`,
    /// and errs about ten times as much. It needs VNNI or Arm's dot products. It is for a transformer's
    /// dense layers and logits, and a frozen [`Plan`](crate::Plan). All else, such as training, takes `int16`.
    Int8,
}

gpnd_density::named_values!(Precision: F32, Bf16, Int16, Int8);

impl Precision {
    /// [`Self::Int8`] rotates rows in blocks of this length, and rounds any other row as it is.
    pub const ROTATED: usize = 128;

    /// Whether this processor has instructions for it.
    pub fn is_available(self) -> bool {
        self == Self::F32 || Instruction::narrow(Isa::best(), self).next().is_some()
    }

    pub(crate) fn at_least_16_bits(self) -> Self {
        match self {
            Self::Int8 => Self::Int16,
            wider => wider,
        }
    }
}
