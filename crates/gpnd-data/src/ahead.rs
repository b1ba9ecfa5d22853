//! Reads the next part of a table on a thread of its own, while the last is worked on.

use std::sync::{Arc, mpsc};
use std::{iter, panic, thread};

use crate::Result;

pub(crate) type Parts<T> = Box<dyn Iterator<Item = Result<Arc<T>>> + Send>;

/// The same `parts`. They are read ahead if they `are_many`, unless there is to be only one thread.
pub(crate) fn read_ahead<T: Send + Sync + 'static>(
    parts: impl Iterator<Item = Result<T>> + Send + 'static,
    are_many: bool,
) -> Parts<T> {
    let parts = parts.map(|part| part.map(Arc::new));
    if !are_many || rayon::current_num_threads() == 1 {
        return Box::new(parts);
    }
    let (sender, receiver) = mpsc::sync_channel(1);
    let mut reader = Some(thread::spawn(move || {
        // This thread is the last to hold each part. If another freed the rows, both would fight over the allocator's lock.
        let mut in_use = [None, None];
        for part in parts {
            let (next, is_last) = (part.as_ref().ok().cloned(), part.is_err());
            if sender.send(part).is_err() || is_last {
                break;
            }
            in_use = [in_use[1].take(), next];
        }
    }));
    Box::new(iter::from_fn(move || {
        let part = receiver.recv().ok();
        if part.is_none()
            && let Err(cause) = reader.take()?.join()
        {
            panic::resume_unwind(cause);
        }
        part
    }))
}
