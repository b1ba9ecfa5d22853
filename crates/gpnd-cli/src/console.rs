//! Messages and progress, on standard error.

use gpnd_core::backbone::Download;
use gpnd_core::data::printable;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::Write;
use std::ops::ControlFlow;

pub struct Console {
    pub quiet: bool,
}

impl Console {
    pub fn say(&self, message: impl Display) {
        if !self.quiet {
            write(message);
        }
    }

    /// Says that a download has begun, and shows a bar for it.
    pub fn downloads(&self) -> impl FnMut(Download) -> ControlFlow<()> {
        let mut bar = None;
        move |download| {
            let bar = bar.get_or_insert_with(|| {
                let repository = download.model.repository();
                self.say(format_args!(
                    "Downloading {repository} into the Hugging Face cache."
                ));
                self.progress("Downloading, MB", 0)
            });
            bar.set_length(download.total.unwrap_or(0).div_ceil(1_000_000));
            bar.set_position(download.done / 1_000_000);
            if Some(download.done) == download.total {
                bar.finish_and_clear();
            }
            ControlFlow::Continue(())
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

/// Writes a message with its control characters escaped, since it may quote any name. Unlike
/// `eprintln!`, this does not panic when standard error is closed.
pub fn write(message: impl Display) {
    for line in message.to_string().lines() {
        let _ = writeln!(std::io::stderr(), "{}", printable(line));
    }
}
