//! Vector instructions, chosen at run time.
//!
//! A kernel is written once, generic over [`Simd`], and marked `#[inline(always)]`.
//! [`with_simd!`] compiles it into one function per instruction set.

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub(crate) use neon::Neon;
pub(crate) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx2, Avx512};

/// The lanes of the widest vector.
pub(crate) const MOST_LANES: usize = 16;

/// An instruction set. Holding a value proves that this processor has it.
pub(crate) trait Simd: Copy {
    type Vector: Copy;
    const LANES: usize;
    /// Vectors across the widest register tile of the matrix product.
    const PANEL_VECTORS: usize;

    fn isa(self) -> Isa;

    /// Calls `kernel` with this instruction set enabled for all that is inlined into it.
    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    fn splat(self, value: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sum_of_lanes(self, vector: Self::Vector) -> f32;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;

    /// The same for plain loops, which the compiler vectorises but never fuses by itself.
    #[inline(always)]
    fn fused(self, a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }

    /// Reads `len <= LANES` values; the other lanes are zero.
    ///
    /// # Safety
    /// `source` must be readable for `len` values.
    #[inline(always)]
    unsafe fn read_first(self, source: *const f32, len: usize) -> Self::Vector {
        let mut lanes = [0.0; MOST_LANES];
        for (i, lane) in lanes[..Self::LANES].iter_mut().enumerate().take(len) {
            // SAFETY: the caller vouches for the first `len` values.
            *lane = unsafe { *source.add(i) };
        }
        self.load(&lanes, 0)
    }

    /// Writes the first `len <= LANES` lanes.
    ///
    /// # Safety
    /// `target` must be writable for `len` values.
    #[inline(always)]
    unsafe fn write_first(self, target: *mut f32, len: usize, vector: Self::Vector) {
        let mut lanes = [0.0; MOST_LANES];
        self.store(&mut lanes, 0, vector);
        for (i, &lane) in lanes[..Self::LANES].iter().enumerate().take(len) {
            // SAFETY: only the first `len` values are written, as the caller allows.
            unsafe { *target.add(i) = lane };
        }
    }

    /// # Safety
    /// `source` must be readable for `LANES` values.
    #[inline(always)]
    unsafe fn read(self, source: *const f32) -> Self::Vector {
        // SAFETY: a vector is `LANES` plain floats, which the caller vouches for.
        unsafe { source.cast::<Self::Vector>().read_unaligned() }
    }

    /// # Safety
    /// `target` must be writable for `LANES` values.
    #[inline(always)]
    unsafe fn write(self, target: *mut f32, vector: Self::Vector) {
        // SAFETY: a vector is `LANES` plain floats, which the caller vouches for.
        unsafe { target.cast::<Self::Vector>().write_unaligned(vector) }
    }

    #[inline(always)]
    fn load(self, source: &[f32], at: usize) -> Self::Vector {
        // SAFETY: the slice is checked to hold `LANES` values.
        unsafe { self.read(source[at..at + Self::LANES].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, target: &mut [f32], at: usize, vector: Self::Vector) {
        // SAFETY: the slice is checked to hold `LANES` values.
        unsafe { self.write(target[at..at + Self::LANES].as_mut_ptr(), vector) }
    }

    /// Hints that `address`, which need not be valid, will be read soon.
    #[inline(always)]
    fn prefetch(self, _address: *const f32) {}
}

/// One of the instruction sets that this processor has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon(Neon),
    Portable(Portable),
}

impl Isa {
    /// Every usable instruction set, the fastest first.
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Some(Self::Neon(Neon)),
            Some(Self::Portable(Portable)),
        ]
        .into_iter()
        .flatten()
    }

    pub(crate) fn best() -> Self {
        Self::available().next().unwrap_or(Self::Portable(Portable))
    }

    pub(crate) fn lanes(self) -> usize {
        self.widths().0
    }

    /// Columns of the matrix product's widest register tile.
    pub(crate) fn panel_width(self) -> usize {
        self.widths().1
    }

    fn widths(self) -> (usize, usize) {
        fn of<S: Simd>(_: S) -> (usize, usize) {
            (S::LANES, S::LANES * S::PANEL_VECTORS)
        }
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => of(simd),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => of(simd),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Self::Neon(simd) => of(simd),
            Self::Portable(simd) => of(simd),
        }
    }
}

/// Evaluates `$kernel` with `$isa` enabled and `$simd` bound to its [`Simd`] value.
/// Without a binding, it lets the compiler vectorise plain loops for `$isa`.
macro_rules! with_simd {
    ($isa:expr, $simd:ident => $kernel:expr) => {{
        use $crate::cpu::simd::{Isa, Simd};
        match $isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512($simd) => Simd::enable($simd, #[inline(always)] || $kernel),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2($simd) => Simd::enable($simd, #[inline(always)] || $kernel),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Isa::Neon($simd) => Simd::enable($simd, #[inline(always)] || $kernel),
            Isa::Portable($simd) => Simd::enable($simd, #[inline(always)] || $kernel),
        }
    }};
    ($isa:expr, $kernel:expr) => {
        $crate::cpu::simd::with_simd!($isa, simd => $kernel)
    };
}
pub(crate) use with_simd;
