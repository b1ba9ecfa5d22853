//! Reused working memory.
//!
//! The system allocator hands large blocks back to the kernel, and faulting them in again costs
//! as much as a layer's arithmetic. A library cannot choose its user's allocator, so it keeps them.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Floats in a cache line.
pub(crate) const LINE: usize = 16;

struct Idle {
    memory: Vec<f32>,
    /// The pool thread whose cache last held this memory.
    thread: Option<usize>,
}

/// Holds no more buffers than were ever in use at once, and frees them with its last clone.
#[derive(Clone, Default)]
pub(crate) struct Pool(Arc<Mutex<Vec<Idle>>>);

impl Pool {
    /// `len` values with arbitrary contents, aligned to a cache line.
    pub(crate) fn take(&self, len: usize) -> Buffer {
        let memory = match len {
            0 => Vec::new(),
            _ => self
                .reuse(len + LINE)
                .unwrap_or_else(|| vec![0.0; len + LINE]),
        };
        let start = memory
            .as_ptr()
            .align_offset(4 * LINE)
            .min(memory.len() - len);
        Buffer {
            memory,
            start,
            len,
            pool: self.clone(),
        }
    }

    pub(crate) fn zeros(&self, len: usize) -> Buffer {
        let mut buffer = self.take(len);
        buffer.fill(0.0);
        buffer
    }

    pub(crate) fn copy(&self, values: &[f32]) -> Buffer {
        let mut buffer = self.take(values.len());
        buffer.copy_from_slice(values);
        buffer
    }

    pub(crate) fn clear(&self) {
        self.idle().clear();
    }

    fn reuse(&self, capacity: usize) -> Option<Vec<f32>> {
        let thread = rayon::current_thread_index();
        let mut idle = self.idle();
        let fitting = (0..idle.len())
            .rev()
            .filter(|&i| idle[i].memory.len() >= capacity)
            .min_by_key(|&i| (idle[i].memory.len().ilog2(), idle[i].thread != thread));
        if fitting.is_none() && !idle.is_empty() {
            // The new buffer replaces the one longest unused.
            idle.remove(0);
        }
        fitting.map(|i| idle.remove(i).memory)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pool")
    }
}

/// Memory that returns to its pool when dropped.
pub(crate) struct Buffer {
    memory: Vec<f32>,
    start: usize,
    len: usize,
    pool: Pool,
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.memory[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.memory[self.start..][..self.len]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.len > 0 {
            let memory = std::mem::take(&mut self.memory);
            let thread = rayon::current_thread_index();
            self.pool.idle().push(Idle { memory, thread });
        }
    }
}
