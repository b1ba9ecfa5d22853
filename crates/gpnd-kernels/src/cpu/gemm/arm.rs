//! NEON's dot product of bytes.

use super::instruction::MultiplyAdd;
use crate::Precision;
use crate::cpu::simd::Neon;
use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

#[derive(Clone, Copy, Debug)]
pub(crate) struct NeonBytes(());

impl NeonBytes {
    pub(super) fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }
}

impl MultiplyAdd for NeonBytes {
    type Simd = Neon;
    const PRECISION: Precision = Precision::Int8;
    const LEFT_OFFSET: u8 = 0;

    #[inline(always)]
    fn simd(self) -> Neon {
        Neon
    }

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "dotprod")]
        fn call<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` exists only where the feature was detected.
        unsafe { call(kernel) }
    }

    #[inline(always)]
    fn multiply_add(self, a: float32x4_t, b: float32x4_t, sum: float32x4_t) -> float32x4_t {
        // SAFETY: `self` exists only where the feature was detected.
        unsafe { dot(a, b, sum) }
    }

    #[inline(always)]
    fn floats(self, sum: float32x4_t) -> float32x4_t {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { vcvtq_f32_s32(vreinterpretq_s32_f32(sum)) }
    }
}

/// In assembly, since the intrinsic is not stable.
#[inline]
#[target_feature(enable = "dotprod")]
fn dot(a: float32x4_t, b: float32x4_t, mut sum: float32x4_t) -> float32x4_t {
    // SAFETY: the feature is enabled, and the instruction touches only these registers.
    unsafe {
        asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sum, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack, preserves_flags));
    }
    sum
}
