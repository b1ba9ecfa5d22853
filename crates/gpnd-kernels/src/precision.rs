//! The number formats of a matrix product's operands.

use serde::{Deserialize, Serialize};

/// What the operands of large matrix products are rounded to on the CPU. Sums, weights and all
/// other values keep 32 bits.
///
/// It is a permission: a processor with no instruction for it, and a GPU, compute in `f32`.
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
}

gpnd_density::named_values!(Precision: F32, Bf16, Int16);
