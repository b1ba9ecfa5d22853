//! Long work, away from the interpreter.

use crate::error::Result;
use gpnd_core::backbone::Download;
use gpnd_core::rayon::ThreadPoolBuilder;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(100);
/// How long stopped work gets to save its checkpoint before the caller goes on without it.
const GRACE: Duration = Duration::from_secs(2);

/// The task, its steps so far and its steps in all.
type Step = (&'static str, usize, usize);

/// What the work and its caller tell each other.
#[derive(Default)]
pub struct Watch {
    latest: Mutex<Option<Step>>,
    is_stopped: AtomicBool,
}

impl Watch {
    /// Breaks once the caller has been interrupted.
    pub fn report(&self, task: &'static str, done: usize, total: usize) -> ControlFlow<()> {
        if let Ok(mut latest) = self.latest.lock() {
            *latest = Some((task, done, total));
        }
        match self.is_stopped.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    pub fn download(&self, download: Download) -> ControlFlow<()> {
        let [done, total] = [download.done, download.total.unwrap_or(0)].map(|it| it / 1_000_000);
        self.report("Downloading, MB", done as usize, total as usize)
    }

    /// Takes the `total` results, or fewer if the caller is interrupted and so wants none.
    pub fn collect<T, E>(
        &self,
        task: &'static str,
        total: usize,
        results: impl Iterator<Item = std::result::Result<T, E>>,
    ) -> std::result::Result<Vec<T>, E> {
        let wanted = (1..).take_while(|&done| self.report(task, done, total).is_continue());
        results.zip(wanted).map(|(result, _)| result).collect()
    }
}

/// Runs `work` without the interpreter's lock, while this thread handles signals and calls `show`
/// with each [`Step`]. After an exception such as `KeyboardInterrupt`, the work ends at its next report.
pub fn run<T: Send + 'static>(
    py: Python,
    show: Option<&Bound<PyAny>>,
    work: impl FnOnce(&Watch) -> Result<T> + Send + 'static,
) -> Result<T> {
    let watch = Arc::new(Watch::default());
    let (sender, mut receiver) = mpsc::channel();
    // Rayon's global pool would have no threads in a forked process, as in `multiprocessing`.
    let pool = ThreadPoolBuilder::new().build();
    let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    let shared = watch.clone();
    pool.spawn(move || {
        let _ = sender.send(panic::catch_unwind(AssertUnwindSafe(|| work(&shared))));
    });
    let mut wait = |limit| {
        // A receiver is `Send`, but not `Sync`.
        let receiver = &mut receiver;
        py.detach(move || receiver.recv_timeout(limit).ok())
    };
    loop {
        if let Some(outcome) = wait(POLL) {
            return outcome.unwrap_or_else(|cause| panic::resume_unwind(cause));
        }
        let step = watch.latest.lock().ok().and_then(|latest| *latest);
        let attended = py.check_signals().and_then(|()| match show.zip(step) {
            Some((show, step)) => show.call1(step).map(drop),
            None => Ok(()),
        });
        if let Err(error) = attended {
            watch.is_stopped.store(true, Ordering::Relaxed);
            wait(GRACE);
            return Err(error.into());
        }
    }
}
