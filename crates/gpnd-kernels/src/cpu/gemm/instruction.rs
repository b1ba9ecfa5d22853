//! The instruction at the heart of a product, chosen at run time.

#[cfg(test)]
use super::emulated::{EmulatedBf16, EmulatedInt16};
#[cfg(target_arch = "x86_64")]
use super::x86::{Avx2Int16, Avx512Bf16, Avx512Vnni, AvxVnni};
use crate::Precision;
use crate::cpu::simd::{Isa, Simd};

/// With a side shorter than this, rounding the operands costs what the product saves.
const LEAST_NARROW_SIDE: usize = 32;

pub(super) type Vector<M> = <<M as MultiplyAdd>::Simd as Simd>::Vector;

/// Holding a value proves that this processor has the instruction.
pub(super) trait MultiplyAdd: Copy {
    type Simd: Simd;
    const PRECISION: Precision;

    fn simd(self) -> Self::Simd;

    /// Calls `kernel` with the instruction enabled for all that is inlined into it.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.simd().enable(kernel)
    }

    /// In each lane, `sum` plus the product of two values, or the dot product of two 16-bit pairs.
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
    #[cfg(test)]
    EmulatedBf16(EmulatedBf16),
    #[cfg(test)]
    EmulatedInt16(EmulatedInt16),
}

/// Evaluates `$kernel` with the instruction enabled, and `$it` bound to its [`MultiplyAdd`] value.
macro_rules! with_instruction {
    ($instruction:expr, $it:ident => $kernel:expr) => {{
        #[cfg(target_arch = "x86_64")]
        use $crate::cpu::gemm::instruction::MultiplyAdd;
        use $crate::cpu::gemm::instruction::{Floats, Instruction};
        match $instruction {
            Instruction::F32(isa) => $crate::cpu::simd::with_simd!(isa, simd => {
                let $it = Floats(simd);
                $kernel
            }),
            #[cfg(target_arch = "x86_64")]
            Instruction::Avx512Bf16($it) => MultiplyAdd::enable($it, #[inline(always)] || $kernel),
            #[cfg(target_arch = "x86_64")]
            Instruction::Avx512Vnni($it) => MultiplyAdd::enable($it, #[inline(always)] || $kernel),
            #[cfg(target_arch = "x86_64")]
            Instruction::AvxVnni($it) => MultiplyAdd::enable($it, #[inline(always)] || $kernel),
            #[cfg(target_arch = "x86_64")]
            Instruction::Avx2Int16($it) => MultiplyAdd::enable($it, #[inline(always)] || $kernel),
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
        let pays = depth.min(columns) >= LEAST_NARROW_SIDE;
        let narrow = Self::narrow(isa, precision).find(|_| pays);
        narrow.unwrap_or(Self::F32(isa))
    }

    /// The 16-bit instructions for `precision` on the vectors of `isa`, the fastest first.
    pub(super) fn narrow(isa: Isa, precision: Precision) -> impl Iterator<Item = Self> {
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

    pub(crate) fn is_narrow(self) -> bool {
        !matches!(self, Self::F32(_))
    }

    /// How often it runs for each sum of `depth` products.
    pub(super) fn steps(self, depth: usize) -> usize {
        depth.div_ceil(if self.is_narrow() { 2 } else { 1 })
    }

    /// The words that hold `depth` values, and their unit if they are narrowed.
    pub(crate) fn stored_depth(self, depth: usize) -> usize {
        self.steps(depth) + usize::from(self.is_narrow())
    }
}
