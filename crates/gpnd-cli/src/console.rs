//! Messages and progress, on standard error.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::Write;

pub struct Console {
    pub quiet: bool,
}

impl Console {
    pub fn say(&self, message: impl Display) {
        if !self.quiet {
            write(message);
        }
    }

    /// A bar with the time left. It shows only on a terminal.
    pub fn progress(&self, task: &'static str, len: usize) -> ProgressBar {
        if self.quiet {
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len}, {eta} left {msg}");
        ProgressBar::new(len as u64)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_prefix(task)
            .with_finish(ProgressFinish::AndClear)
    }
}

pub fn error(message: impl Display) {
    write(format_args!("error: {message}"));
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
fn write(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
