//! Novelty detection in time series.
//!
//! [`Log::find`] tells a log from a table, and reads it machine by machine. A [`SeriesModel`] learns what
//! normal running predicts, and scores the residuals. Its [`Stream`] also gives alarms as [`Event`]s.
//! [`Windows`] turns an array of short windows into rows for any other model.

mod clock;
mod columns;
mod event_rate;
mod events;
mod excursions;
mod find;
mod finding;
mod held_out;
pub mod legacy;
mod limits;
mod log;
mod model;
mod readings;
mod regime;
mod series;
mod stream;
mod windows;

pub use self::clock::is_in_time_order;
pub use self::event_rate::EventRate;
pub use self::events::{Cause, Event, EventCounts, Instant, LULL};
pub use self::find::{Settings, is_log};
pub use self::finding::{Detail, Finding, Suspect, Symptom, Terms};
pub use self::held_out::HeldOut;
pub use self::log::Log;
pub use self::model::SeriesModel;
pub use self::regime::FOLDS;
pub use self::series::Series;
pub use self::stream::{Memory, Scored, Stream};
pub use self::windows::Windows;
use gpnd_data::limits::MAX_WINDOW;
use gpnd_data::{ColumnKind, ColumnUse, Error, Result};

/// The `time` which says that the order of the readings means nothing.
pub const NO_TIME: &str = "none";

fn check_window(window: usize) -> Result<()> {
    if (1..=MAX_WINDOW).contains(&window) {
        return Ok(());
    }
    let rule = format!("it is {window}, but must be from 1 to {}", MAX_WINDOW);
    Err(Error::invalid("window", rule))
}

/// The logarithm of a size in units of its `usual` one. It stops short of minus infinity, but a size
/// of zero still lies far out.
fn log_ratio(size: f64, usual: f64) -> f64 {
    (0.1 + size / usual).ln() - 1.1f64.ln()
}

/// Of those that are not NaN.
fn root_mean_square(values: impl Iterator<Item = f64>) -> f64 {
    mean(values.map(|value| value * value)).sqrt()
}

/// Of those that are not NaN.
fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values = values.filter(|value| !value.is_nan());
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

fn number_column(name: String) -> ColumnUse {
    ColumnUse::new(name, ColumnKind::Number)
}
