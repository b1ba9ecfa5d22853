//! Judges a fitted [`Detector`](gpnd_core::Detector), and shows what it found.
//!
//! [`Evaluation`] counts false alarms and misses on labelled data, [`report`] makes a page of
//! that, and [`HeatMaps`] shows where each image departs from normal. [`Drift`] says when the data's
//! source has changed.
//!
//! ```no_run
//! use gpnd_core::{Detector, data};
//! use gpnd_eval::Evaluation;
//!
//! let detector = Detector::load("line3.safetensors")?;
//! let evaluation = Evaluation::new(&detector, &data::open("parts/test")?, &["good"])?;
//! println!("{evaluation}");
//! std::fs::write("report.html", gpnd_eval::report(&evaluation)?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod drift;
mod error;
mod evaluation;
mod heat_maps;
mod in_time;
mod json;
pub mod picture;
mod pixels;
mod report;
mod share;

pub use drift::{ColumnChange, Drift, effect_of_drift};
pub use error::{Error, Result};
pub use evaluation::{Evaluation, MEASURES};
pub use heat_maps::{HeatMaps, check_has_heat};
pub use in_time::TimeInFalseAlarm;
pub use pixels::pixel_ranking;
pub use report::{Chart, report, samples_report, suspects_report};
pub use share::Share;
