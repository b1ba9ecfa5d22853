//! Four-lane arrays, which the compiler turns into SSE2, NEON or whatever the target has.

use super::Simd;
use std::array::from_fn;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Portable;

/// Where fusing is no instruction of the target, `mul_add` is a slow library call.
const FUSES: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

impl Simd for Portable {
    type Vector = [f32; 4];
    const LANES: usize = 4;
    // Arm has 32 vector registers, and SSE2 has 16.
    const PANEL_VECTORS: usize = if cfg!(target_arch = "aarch64") { 4 } else { 2 };

    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; 4] {
        [value; 4]
    }

    #[inline(always)]
    fn add(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        from_fn(|i| a[i] + b[i])
    }

    #[inline(always)]
    fn sub(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        from_fn(|i| a[i] - b[i])
    }

    #[inline(always)]
    fn mul(self, a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
        from_fn(|i| a[i] * b[i])
    }

    #[inline(always)]
    fn mul_add(self, a: [f32; 4], b: [f32; 4], c: [f32; 4]) -> [f32; 4] {
        if FUSES {
            from_fn(|i| a[i].mul_add(b[i], c[i]))
        } else {
            self.add(self.mul(a, b), c)
        }
    }

    #[inline(always)]
    unsafe fn read_first(self, source: *const f32, len: usize) -> [f32; 4] {
        // SAFETY: the caller vouches for the first `len` values.
        let values = unsafe { std::slice::from_raw_parts(source, len) };
        from_fn(|i| values.get(i).copied().unwrap_or(0.0))
    }

    #[inline(always)]
    unsafe fn write_first(self, target: *mut f32, len: usize, vector: [f32; 4]) {
        for (i, value) in vector.into_iter().enumerate().take(len) {
            // SAFETY: only the first `len` values are written, as the caller allows.
            unsafe { *target.add(i) = value };
        }
    }
}
