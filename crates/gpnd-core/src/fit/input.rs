//! Decides what kind of input the normal data is, if it is no log.

use crate::{Config, Decision, Error, Input, ModelChoice, Note, Result};
use gpnd_data::{Dataset, Screened};
use gpnd_series::{NO_TIME, Series, Windows, is_log};

/// Also gives the screened samples, and what forms them, if anything.
pub(super) fn find(
    config: &Config,
    normal: &Dataset,
    has_own_model: bool,
    notes: &mut Vec<Note>,
) -> Result<(Option<Series>, Screened, Decision<Input>)> {
    let asks_for_images = normal.holds_images()
        && (config.model == ModelChoice::Patches
            || config.first_backbone_setting().is_some()
            || config.size.is_some());
    let time = config
        .time
        .as_deref()
        .or(asks_for_images.then_some(NO_TIME));
    let windows = Windows::find(normal, time, config.window)?;
    let subject = if normal.holds_images() {
        "images"
    } else {
        "independent samples"
    };
    let for_logs = [
        ("window", config.window.is_some() && windows.is_none()),
        (
            "time",
            time.is_some_and(|time| !time.eq_ignore_ascii_case(NO_TIME)) && windows.is_none(),
        ),
        ("false_alarms", config.false_alarms.is_some()),
        (
            "by",
            config.named_by().is_some()
                && (windows.is_some() || normal.array_shape().is_some() || normal.holds_images()),
        ),
    ];
    if let Some((name, _)) = for_logs.into_iter().find(|&(_, is_given)| is_given) {
        return Err(Error::unused(name, subject));
    }
    let (samples, input) = match &windows {
        Some(windows) => {
            let [readings, sensors] = windows.dims();
            notes.push(Note::Windows {
                origin: normal.origin().to_owned(),
                readings,
                sensors,
            });
            (
                windows.samples(normal)?,
                Decision::inferred(
                    Input::Windows { readings, sensors },
                    "the last axis is unlike a picture's",
                ),
            )
        }
        None if normal.holds_images() => (
            normal.clone(),
            Decision::inferred(Input::Images, "each sample is a picture"),
        ),
        None if has_own_model
            || config.model != ModelChoice::Auto
            || config.first_method_setting().is_some() =>
        {
            if config.time.is_none() && is_log(normal) {
                notes.push(Note::TakenAsIndependent {
                    origin: normal.origin().to_owned(),
                });
            }
            (
                normal.clone(),
                Decision::inferred(Input::Rows, "this model takes no log"),
            )
        }
        None => (
            normal.clone(),
            Decision::inferred(Input::Rows, "nothing shows them to depend on those before"),
        ),
    };
    Ok((
        windows.map(Series::Windows),
        samples.screen(None)?,
        input.given_if(config.time.is_some() || config.window.is_some()),
    ))
}
