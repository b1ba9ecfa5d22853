//! Shares groups of samples among the CPU's threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

/// Groups of `size` that shrink toward the end, so that the threads finish together.
pub(super) fn groups(count: usize, size: usize, threads: usize) -> Vec<Range<usize>> {
    let least = if threads == 1 {
        size
    } else {
        size.div_ceil(3).min(count.div_ceil(threads))
    };
    let next = |start: usize| {
        let len = ((count - start) / (threads + 1)).clamp(least, size);
        (start < count).then(|| start..count.min(start + len))
    };
    std::iter::successors(next(0), |group| next(group.end)).collect()
}

/// Runs each task below `tasks`, and gives the results in order. The caller is one of the
/// `threads`: a parallel iterator would put it to sleep, and waking threads is slow beside a task.
pub(super) fn share<T: Send>(
    tasks: usize,
    threads: usize,
    run: impl Fn(usize) -> T + Sync,
) -> impl Iterator<Item = T> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work = || {
        let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&task| task < tasks);
        let mut done = mine.map(|task| (task, run(task))).collect();
        results
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .append(&mut done);
    };
    rayon::in_place_scope(|scope| {
        for _ in 1..threads.min(tasks) {
            scope.spawn(|_| work());
        }
        work();
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_unstable_by_key(|(task, _)| *task);
    results.into_iter().map(|(_, result)| result)
}
