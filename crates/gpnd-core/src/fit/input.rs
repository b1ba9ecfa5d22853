//! Decides what kind of input the normal data is.

use crate::{Config, Decision, Error, Input, ModelChoice, Note, Result};
use gpnd_data::{Dataset, listed};
use gpnd_series::{Doubt, Found, Series};

/// In fewer windows than this, the rows before the calibration's would hold hardly one.
const FEWEST_WINDOWS: usize = 5;

/// Also screens the samples, which is the first step of telling a log from a table.
pub(super) fn find(
    config: &Config,
    normal: &Dataset,
    notes: &mut Vec<Note>,
) -> Result<(Found, Decision<Input>)> {
    let rules_out_series = if normal.holds_images() {
        config.model == ModelChoice::Patches
            || config.first_backbone_setting().is_some()
            || config.size.is_some()
    } else {
        config.method.uses_labels() && config.window.is_none()
    };
    let time = config
        .time
        .as_deref()
        .or(rules_out_series.then_some(Series::NO_TIME));
    let found = Series::find(normal, time, config.window)?;
    let origin = || normal.origin().to_owned();
    notes.extend(found.doubts.iter().cloned().map(|doubt| match doubt {
        Doubt::NewestFirst(column) => Note::NewestFirst {
            origin: origin(),
            column,
        },
        Doubt::SeveralMachines(column) => Note::SeveralMachines { column },
    }));

    let input = match &found.series {
        Some(Series::Log(log)) => {
            let (window, rows) = (log.window(), found.screened.samples().len());
            if rows < FEWEST_WINDOWS * window {
                return Err(Error::LogTooShort {
                    origin: origin(),
                    window,
                    needed: FEWEST_WINDOWS * window,
                    found: rows,
                });
            }
            let order = log
                .time_column()
                .map_or("its rows".into(), |name| format!("column {name:?}"));
            let reason =
                format!("the rows are in the order of {order}, and depend on those before");
            notes.push(Note::Log {
                origin: origin(),
                order,
                window,
            });
            let non_stationary = log.non_stationary();
            if !non_stationary.is_empty() {
                notes.push(Note::NonStationary {
                    columns: listed(&non_stationary),
                });
            }
            let time = log.time_column().map(String::from);
            Decision::inferred(
                Input::Log {
                    time,
                    window,
                    non_stationary,
                },
                reason,
            )
        }
        Some(Series::Windows(windows)) => {
            let [readings, sensors] = windows.dims();
            notes.push(Note::Windows {
                origin: origin(),
                readings,
                sensors,
            });
            Decision::inferred(
                Input::Windows { readings, sensors },
                "the last axis is unlike a picture's",
            )
        }
        None if config.window.is_some() => return Err(Error::unused("window", "images")),
        None if time.is_some_and(|time| !time.eq_ignore_ascii_case(Series::NO_TIME)) => {
            return Err(Error::unused("time", "images"));
        }
        None if normal.holds_images() => {
            Decision::inferred(Input::Images, "each sample is a picture")
        }
        None if rules_out_series => {
            Decision::inferred(Input::Rows, "a method with labels takes no log")
        }
        None => Decision::inferred(
            Input::Rows,
            "no time column shows them to depend on each other",
        ),
    };
    Ok((
        found,
        input.given_if(config.time.is_some() || config.window.is_some()),
    ))
}
