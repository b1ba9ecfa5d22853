//! The CPU kernels, on plain channels-last `f32` slices.

pub(crate) mod channels;
pub(crate) mod conv;
pub(crate) mod exp;
pub(crate) mod gemm;
pub(crate) mod logistic;
pub(crate) mod norm;
pub(crate) mod pool;
pub(crate) mod reduce;
pub(crate) mod simd;
pub(crate) mod transpose;

/// Adding this to a small number leaves the nearest integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;

/// Below this many values, a pass over memory ends sooner than another thread wakes.
const VALUES_PER_TASK: usize = 1 << 14;

/// Length of the parts that share a pass over `len` values among the threads, in whole `unit`s.
pub(crate) fn part_len(len: usize, unit: usize) -> usize {
    let shared = len.div_ceil(rayon::current_num_threads());
    shared.max(VALUES_PER_TASK).next_multiple_of(unit)
}

/// Runs `work` on a pool thread, where forking is far cheaper than from outside the pool.
pub(crate) fn in_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::scope(|_| work())
}
