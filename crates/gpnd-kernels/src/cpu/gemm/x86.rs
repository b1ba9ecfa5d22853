//! The instructions that multiply pairs of 16-bit numbers, or fours of bytes.

use super::instruction::{MultiplyAdd, Vector};
use crate::Precision;
use crate::cpu::simd::{Avx2, Avx512};
use std::arch::asm;
use std::arch::x86_64::*;

macro_rules! instruction {
    ($name:ident($simd:ident, $($feature:tt),+): $precision:ident, $step:ident, $floats:path) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct $name($simd);

        impl $name {
            pub(super) fn detect(simd: $simd) -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&+).then_some(Self(simd))
            }
        }

        impl MultiplyAdd for $name {
            type Simd = $simd;
            const PRECISION: Precision = Precision::$precision;

            #[inline(always)]
            fn simd(self) -> $simd {
                self.0
            }

            #[inline(always)]
            fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
                $(#[target_feature(enable = $feature)])+
                fn call<R>(kernel: impl FnOnce() -> R) -> R {
                    kernel()
                }
                // SAFETY: `self` exists only where these features were detected.
                unsafe { call(kernel) }
            }

            #[inline(always)]
            fn multiply_add(self, a: Vector<Self>, b: Vector<Self>, sum: Vector<Self>) -> Vector<Self> {
                // SAFETY: `self` exists only where the function's features were detected.
                unsafe { $step(a, b, sum) }
            }

            #[inline(always)]
            fn floats(self, sum: Vector<Self>) -> Vector<Self> {
                // SAFETY: `self` exists only where the function's features were detected.
                unsafe { $floats(sum) }
            }
        }
    };
}

instruction!(Avx512Bf16(Avx512, "avx512vl", "avx512bf16"): Bf16, dot_bf16, unchanged);
instruction!(Avx512Vnni(Avx512, "avx512vl", "avx512vnni"): Int16, dot_vnni_512, floats_512);
instruction!(AvxVnni(Avx2, "fma", "avxvnni"): Int16, dot_vnni_256, floats_256);
instruction!(Avx512Bytes(Avx512, "avx512vl", "avx512vnni"): Int8, dot_bytes_512, floats_512);
instruction!(AvxBytes(Avx2, "fma", "avxvnni"): Int8, dot_bytes_256, floats_256);
instruction!(Avx2Int16(Avx2, "fma", "avx2"): Int16, dot_avx2, floats_256);

/// In assembly, since the compiler splits the VNNI intrinsics into two instructions each.
macro_rules! dot {
    ($name:ident($vector:ty, $register:ident, $features:literal) = $code:literal) => {
        #[inline]
        #[target_feature(enable = $features)]
        fn $name(a: $vector, b: $vector, mut sum: $vector) -> $vector {
            // SAFETY: the features are enabled, and the instruction touches only these registers.
            unsafe {
                asm!($code, inout($register) sum, in($register) a, in($register) b,
                    options(pure, nomem, nostack, preserves_flags));
            }
            sum
        }
    };
}

dot!(dot_bf16(__m512, zmm_reg, "avx512bf16,avx512f") = "vdpbf16ps {}, {}, {}");
dot!(dot_vnni_512(__m512, zmm_reg, "avx512vnni") = "vpdpwssd {}, {}, {}");
dot!(dot_vnni_256(__m256, ymm_reg, "avxvnni") = "{{vex}} vpdpwssd {}, {}, {}");
dot!(dot_bytes_512(__m512, zmm_reg, "avx512vnni") = "vpdpbusd {}, {}, {}");
dot!(dot_bytes_256(__m256, ymm_reg, "avxvnni") = "{{vex}} vpdpbusd {}, {}, {}");

#[inline]
#[target_feature(enable = "avx2")]
fn dot_avx2(a: __m256, b: __m256, sum: __m256) -> __m256 {
    let products = _mm256_madd_epi16(_mm256_castps_si256(a), _mm256_castps_si256(b));
    _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sum), products))
}

#[inline]
#[target_feature(enable = "avx512f")]
fn unchanged(sum: __m512) -> __m512 {
    sum
}

#[inline]
#[target_feature(enable = "avx512f")]
fn floats_512(sum: __m512) -> __m512 {
    _mm512_cvtepi32_ps(_mm512_castps_si512(sum))
}

#[inline]
#[target_feature(enable = "avx2")]
fn floats_256(sum: __m256) -> __m256 {
    _mm256_cvtepi32_ps(_mm256_castps_si256(sum))
}
