//! NEON, which every 64-bit Arm processor with an operating system has.

use super::{Isa, Simd};
use std::arch::aarch64::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Neon;

macro_rules! methods {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: this module is compiled only for targets with NEON.
            unsafe { $body }
        }
    )*};
}

impl Simd for Neon {
    type Vector = float32x4_t;
    const LANES: usize = 4;
    // Its 32 registers hold a tile of 6 x 4 sums, and their operands.
    const PANEL_VECTORS: usize = 4;

    fn isa(self) -> Isa {
        Isa::Neon(self)
    }

    methods! {
        splat(value: f32) -> float32x4_t = vdupq_n_f32(value);
        add(a: float32x4_t, b: float32x4_t) -> float32x4_t = vaddq_f32(a, b);
        sub(a: float32x4_t, b: float32x4_t) -> float32x4_t = vsubq_f32(a, b);
        mul(a: float32x4_t, b: float32x4_t) -> float32x4_t = vmulq_f32(a, b);
        max(a: float32x4_t, b: float32x4_t) -> float32x4_t = vmaxq_f32(a, b);
        mul_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t = vfmaq_f32(c, a, b);
        sum_of_lanes(vector: float32x4_t) -> f32 = vaddvq_f32(vector);
    }
}
