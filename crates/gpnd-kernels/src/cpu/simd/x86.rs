//! AVX-512 and AVX2.

use super::{Isa, Simd};
use std::arch::x86_64::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Avx512(());

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Avx2(());

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl");
        (present && Avx2::detect().is_some()).then_some(Self(()))
    }

    #[inline(always)]
    fn first(len: usize) -> __mmask16 {
        ((1u32 << len) - 1) as __mmask16
    }
}

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    #[inline(always)]
    fn first(self, len: usize) -> __m256i {
        // SAFETY: `self` exists only where AVX2 was detected.
        unsafe {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            _mm256_cmpgt_epi32(_mm256_set1_epi32(len as i32), lanes)
        }
    }
}

macro_rules! shared_methods {
    ($features:literal, $($name:ident($($argument:ident: $type:ty),*) = $intrinsic:ident;)*) => {
        #[inline(always)]
        fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
            #[target_feature(enable = $features)]
            fn call<R>(kernel: impl FnOnce() -> R) -> R {
                kernel()
            }
            // SAFETY: `self` exists only where these features were detected.
            unsafe { call(kernel) }
        }

        $(
            #[inline(always)]
            fn $name(self, $($argument: $type),*) -> Self::Vector {
                // SAFETY: `self` exists only where the intrinsic's features were detected.
                unsafe { $intrinsic($($argument),*) }
            }
        )*
    };
}

impl Simd for Avx512 {
    type Vector = __m512;
    const LANES: usize = 16;
    const PANEL_VECTORS: usize = 4;

    shared_methods! {
        "avx512f,avx512vl,avx2,fma",
        splat(value: f32) = _mm512_set1_ps;
        add(a: __m512, b: __m512) = _mm512_add_ps;
        sub(a: __m512, b: __m512) = _mm512_sub_ps;
        mul(a: __m512, b: __m512) = _mm512_mul_ps;
        mul_add(a: __m512, b: __m512, c: __m512) = _mm512_fmadd_ps;
        max(a: __m512, b: __m512) = _mm512_max_ps;
    }

    fn isa(self) -> Isa {
        Isa::Avx512(self)
    }

    /// Narrower vectors are slow enough for the processor's own prefetching to keep up.
    #[inline(always)]
    fn prefetch(self, address: *const f32) {
        // SAFETY: a prefetch never faults, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }

    #[inline(always)]
    fn sum_of_lanes(self, vector: __m512) -> f32 {
        // SAFETY: `self` exists only where AVX-512 was detected.
        unsafe { _mm512_reduce_add_ps(vector) }
    }

    #[inline(always)]
    unsafe fn read_first(self, source: *const f32, len: usize) -> __m512 {
        // SAFETY: AVX-512 was detected, and lanes past `len` are masked, so never read.
        unsafe { _mm512_maskz_loadu_ps(Self::first(len), source) }
    }

    #[inline(always)]
    unsafe fn write_first(self, target: *mut f32, len: usize, vector: __m512) {
        // SAFETY: AVX-512 was detected, and lanes past `len` are masked, so never written.
        unsafe { _mm512_mask_storeu_ps(target, Self::first(len), vector) }
    }
}

impl Simd for Avx2 {
    type Vector = __m256;
    const LANES: usize = 8;
    const PANEL_VECTORS: usize = 2;

    shared_methods! {
        "avx2,fma",
        splat(value: f32) = _mm256_set1_ps;
        add(a: __m256, b: __m256) = _mm256_add_ps;
        sub(a: __m256, b: __m256) = _mm256_sub_ps;
        mul(a: __m256, b: __m256) = _mm256_mul_ps;
        mul_add(a: __m256, b: __m256, c: __m256) = _mm256_fmadd_ps;
        max(a: __m256, b: __m256) = _mm256_max_ps;
    }

    fn isa(self) -> Isa {
        Isa::Avx2(self)
    }

    #[inline(always)]
    fn sum_of_lanes(self, vector: __m256) -> f32 {
        // SAFETY: `self` exists only where AVX2 was detected.
        unsafe {
            let high = _mm256_extractf128_ps::<1>(vector);
            let four = _mm_add_ps(_mm256_castps256_ps128(vector), high);
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }

    #[inline(always)]
    unsafe fn read_first(self, source: *const f32, len: usize) -> __m256 {
        // SAFETY: AVX2 was detected, and lanes past `len` are masked, so never read.
        unsafe { _mm256_maskload_ps(source, self.first(len)) }
    }

    #[inline(always)]
    unsafe fn write_first(self, target: *mut f32, len: usize, vector: __m256) {
        // SAFETY: AVX2 was detected, and lanes past `len` are masked, so never written.
        unsafe { _mm256_maskstore_ps(target, self.first(len), vector) }
    }
}
