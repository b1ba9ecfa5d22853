//! The instruction at the heart of a product, chosen at run time.

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
use super::arm::NeonBytes;
#[cfg(test)]
use super::emulated::{EmulatedBf16, EmulatedBytes, EmulatedInt16};
#[cfg(target_arch = "x86_64")]
use super::x86::{Avx2Int16, Avx512Bf16, Avx512Bytes, Avx512Vnni, AvxBytes, AvxVnni};
use crate::Precision;
use crate::cpu::simd::{Isa, Simd};

/// With a side shorter than this, rounding the operands costs what the product saves.
const LEAST_NARROW_SIDE: usize = 32;
/// No sum of this many products of bytes can overflow.
const MOST_BYTES: usize = 1 << 16;

pub(super) type Vector<M> = <<M as MultiplyAdd>::Simd as Simd>::Vector;

/// Holding a value proves that this processor has the instruction.
pub(super) trait MultiplyAdd: Copy {
    type Simd: Simd;
    const PRECISION: Precision;
    /// What is added to each left byte of an `int8` product, for an instruction that takes them unsigned.
    const LEFT_OFFSET: u8 = 128;

    fn simd(self) -> Self::Simd;

    /// Calls `kernel` with the instruction enabled for all that is inlined into it.
    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.simd().enable(kernel)
    }

    /// In each lane, `sum` plus the product of two values, or the dot product of two words of narrow ones.
    fn multiply_add(self, a: Vector<Self>, b: Vector<Self>, sum: Vector<Self>) -> Vector<Self>;

    /// The sums as `f32`.
    #[inline(always)]
    fn floats(self, sum: Vector<Self>) -> Vector<Self> {
        sum
    }
}

#[derive(Clone, Copy)]
pub(super) struct Floats<S>(pub S);

impl<S: Simd> MultiplyAdd for Floats<S> {
    type Simd = S;
    const PRECISION: Precision = Precision::F32;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn multiply_add(self, a: S::Vector, b: S::Vector, sum: S::Vector) -> S::Vector {
        self.0.mul_add(a, b, sum)
    }
}

/// One of the instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Instruction {
    F32(Isa),
    #[cfg(target_arch = "x86_64")]
    Avx512Bf16(Avx512Bf16),
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni(Avx512Vnni),
    #[cfg(target_arch = "x86_64")]
    AvxVnni(AvxVnni),
    #[cfg(target_arch = "x86_64")]
    Avx2Int16(Avx2Int16),
    #[cfg(target_arch = "x86_64")]
    Avx512Bytes(Avx512Bytes),
    #[cfg(target_arch = "x86_64")]
    AvxBytes(AvxBytes),
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    NeonBytes(NeonBytes),
    #[cfg(test)]
    EmulatedBytes(EmulatedBytes),
    #[cfg(test)]
    EmulatedBf16(EmulatedBf16),
    #[cfg(test)]
    EmulatedInt16(EmulatedInt16),
}

/// Evaluates `$kernel` with the instruction enabled, and `$it` bound to its [`MultiplyAdd`] value.
macro_rules! with_instruction {
    ($instruction:expr, $it:ident => $kernel:expr) => {{
        use $crate::cpu::gemm::instruction::{Floats, Instruction};
        match $instruction {
            Instruction::F32(isa) => $crate::cpu::simd::with_simd!(isa, simd => {
                let $it = Floats(simd);
                $kernel
            }),
            #[cfg(target_arch = "x86_64")]
            Instruction::Avx512Bf16($it) => $it.enable(#[inline(always)] || $kernel),
            #[cfg(target_arch = "x86_64")]
            Instruction::Avx512Vnni($it) => $it.enable(#[inline(always)] || $kernel),
            #[cfg(target_arch = "x86_64")]
            Instruction::AvxVnni($it) => $it.enable(#[inline(always)] || $kernel),
            #[cfg(target_arch = "x86_64")]
            Instruction::Avx2Int16($it) => $it.enable(#[inline(always)] || $kernel),
            #[cfg(target_arch = "x86_64")]
            Instruction::Avx512Bytes($it) => $it.enable(#[inline(always)] || $kernel),
            #[cfg(target_arch = "x86_64")]
            Instruction::AvxBytes($it) => $it.enable(#[inline(always)] || $kernel),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Instruction::NeonBytes($it) => $it.enable(#[inline(always)] || $kernel),
            #[cfg(test)]
            Instruction::EmulatedBytes($it) => $kernel,
            #[cfg(test)]
            Instruction::EmulatedBf16($it) => $kernel,
            #[cfg(test)]
            Instruction::EmulatedInt16($it) => $kernel,
        }
    }};
}
pub(super) use with_instruction;

impl Instruction {
    /// The fastest for a product of this depth and so many columns.
    pub(crate) fn new(isa: Isa, precision: Precision, [depth, columns]: [usize; 2]) -> Self {
        let fits_bytes = depth.is_multiple_of(4) && depth <= MOST_BYTES;
        let fastest = Self::narrow(isa, precision).filter(|_| fits_bytes);
        let mut narrow = fastest.chain(Self::narrow(isa, precision.at_least_16_bits()));
        let pays = depth.min(columns) >= LEAST_NARROW_SIDE;
        narrow.find(|_| pays).unwrap_or(Self::F32(isa))
    }

    /// The narrow instructions for `precision` on the vectors of `isa`, the fastest first.
    pub(crate) fn narrow(isa: Isa, precision: Precision) -> impl Iterator<Item = Self> {
        let found = match (isa, precision) {
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(simd), Precision::Bf16) => {
                [Avx512Bf16::detect(simd).map(Self::Avx512Bf16), None]
            }
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(simd), Precision::Int16) => {
                [Avx512Vnni::detect(simd).map(Self::Avx512Vnni), None]
            }
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2(simd), Precision::Int16) => [
                AvxVnni::detect(simd).map(Self::AvxVnni),
                Avx2Int16::detect(simd).map(Self::Avx2Int16),
            ],
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512(simd), Precision::Int8) => {
                [Avx512Bytes::detect(simd).map(Self::Avx512Bytes), None]
            }
            // Plain AVX2 needs as many multiplying instructions for bytes as for `int16`.
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2(simd), Precision::Int8) => {
                [AvxBytes::detect(simd).map(Self::AvxBytes), None]
            }
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            (Isa::Neon(_), Precision::Int8) => [NeonBytes::detect().map(Self::NeonBytes), None],
            #[cfg(test)]
            (Isa::Portable(_), Precision::Int8) => [Some(Self::EmulatedBytes(EmulatedBytes)), None],
            #[cfg(test)]
            (Isa::Portable(_), Precision::Bf16) => [Some(Self::EmulatedBf16(EmulatedBf16)), None],
            #[cfg(test)]
            (Isa::Portable(_), Precision::Int16) => {
                [Some(Self::EmulatedInt16(EmulatedInt16)), None]
            }
            _ => [None, None],
        };
        found.into_iter().flatten()
    }

    pub(crate) fn isa(self) -> Isa {
        with_instruction!(self, it => it.simd().isa())
    }

    pub(crate) fn precision(self) -> Precision {
        fn of<M: MultiplyAdd>(_: M) -> Precision {
            M::PRECISION
        }
        with_instruction!(self, it => of(it))
    }

    pub(super) fn left_offset(self) -> u8 {
        fn of<M: MultiplyAdd>(_: M) -> u8 {
            M::LEFT_OFFSET
        }
        with_instruction!(self, it => of(it))
    }

    pub(crate) fn is_narrow(self) -> bool {
        !matches!(self, Self::F32(_))
    }

    /// How often it runs for each sum of `depth` products.
    pub(super) fn steps(self, depth: usize) -> usize {
        depth.div_ceil(self.values_in_word())
    }

    /// The words that hold `depth` values, with the one after them for 16 bits, or the two for bytes.
    pub(crate) fn stored_depth(self, depth: usize) -> usize {
        self.steps(depth) + self.values_in_word() / 2
    }

    fn values_in_word(self) -> usize {
        match self.precision() {
            Precision::F32 => 1,
            Precision::Bf16 | Precision::Int16 => 2,
            Precision::Int8 => 4,
        }
    }
}
