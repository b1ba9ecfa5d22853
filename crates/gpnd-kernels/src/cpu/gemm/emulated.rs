//! The narrow instructions as Intel's manual defines them, so that any processor can test the code
//! around them.

use super::instruction::MultiplyAdd;
use crate::Precision;
use crate::cpu::simd::Portable;
use std::array::from_fn;

/// `vdpbf16ps`, but for its flushing of subnormal numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EmulatedBf16;

/// `vpdpwssd`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EmulatedInt16;

/// `vpdpbusd`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EmulatedBytes;

impl MultiplyAdd for EmulatedBf16 {
    type Simd = Portable;
    const PRECISION: Precision = Precision::Bf16;

    fn simd(self) -> Portable {
        Portable
    }

    fn multiply_add(self, a: [f32; 4], b: [f32; 4], sum: [f32; 4]) -> [f32; 4] {
        let high = |pair: f32| f32::from_bits(pair.to_bits() & 0xffff_0000);
        let low = |pair: f32| f32::from_bits(pair.to_bits() << 16);
        // A product of two such numbers is exact in `f32`, so it needs no fusing.
        from_fn(|i| sum[i] + high(a[i]) * high(b[i]) + low(a[i]) * low(b[i]))
    }
}

impl MultiplyAdd for EmulatedInt16 {
    type Simd = Portable;
    const PRECISION: Precision = Precision::Int16;

    fn simd(self) -> Portable {
        Portable
    }

    /// Panics in a debug build where the instruction would wrap around.
    fn multiply_add(self, a: [f32; 4], b: [f32; 4], sum: [f32; 4]) -> [f32; 4] {
        let high = |pair: f32| pair.to_bits() as i32 >> 16;
        let low = |pair: f32| i32::from(pair.to_bits() as i16);
        let dot = |i: usize| high(a[i]) * high(b[i]) + low(a[i]) * low(b[i]);
        from_fn(|i| f32::from_bits((sum[i].to_bits() as i32 + dot(i)) as u32))
    }

    fn floats(self, sum: [f32; 4]) -> [f32; 4] {
        sum.map(|it| it.to_bits() as i32 as f32)
    }
}

impl MultiplyAdd for EmulatedBytes {
    type Simd = Portable;
    const PRECISION: Precision = Precision::Int8;

    fn simd(self) -> Portable {
        Portable
    }

    fn multiply_add(self, a: [f32; 4], b: [f32; 4], sum: [f32; 4]) -> [f32; 4] {
        from_fn(|i| {
            let pairs = a[i].to_le_bytes().into_iter().zip(b[i].to_le_bytes());
            let dot: i32 = pairs.map(|(a, b)| i32::from(a) * i32::from(b as i8)).sum();
            f32::from_bits((sum[i].to_bits() as i32 + dot) as u32)
        })
    }

    fn floats(self, sum: [f32; 4]) -> [f32; 4] {
        EmulatedInt16.floats(sum)
    }
}
