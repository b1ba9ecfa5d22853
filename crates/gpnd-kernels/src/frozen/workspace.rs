//! The memory that layers write their results to.

use crate::cpu::pool::{Buffer, Pool};
use crate::cpu::simd::{Isa, with_simd};
use std::fmt;
use std::ops::{Deref, DerefMut};

/// Working memory that is reused from one sample to the next. Threads can share one.
#[derive(Clone, Debug, Default)]
pub struct Workspace(pub(super) Pool);

impl Workspace {
    /// `len` values with arbitrary contents.
    pub fn take(&self, len: usize) -> Values {
        Values(self.0.take(len))
    }
}

/// A slice of `f32` that returns to its [`Workspace`] when dropped.
pub struct Values(Buffer);

impl Deref for Values {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.0
    }
}

impl DerefMut for Values {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.0
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Values").field(&self.len()).finish()
    }
}

/// Runs `work` with this processor's widest vectors. The compiler uses them for the plain loops that
/// are inlined into it, so mark it and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    with_simd!(isa(), work())
}

#[cfg(test)]
thread_local!(pub(super) static TESTED_ISA: std::cell::Cell<Option<Isa>> = Default::default());

/// The fastest instruction set, unless a test on this thread asks for another.
pub(super) fn isa() -> Isa {
    #[cfg(test)]
    if let Some(isa) = TESTED_ISA.get() {
        return isa;
    }
    Isa::best()
}
