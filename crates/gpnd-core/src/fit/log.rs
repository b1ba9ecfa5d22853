//! The plan and the fit of a log.

use super::Fit;
use super::prepare::account;
use super::run::{PreparedFit, best_f1};
use crate::detector::{Findings, MOST_SUSPECTS, ThresholdRule};
use crate::log::note_reading;
use crate::normal::name_outliers;
use crate::recalibrate::choose_rate;
use crate::record::Record;
use crate::{
    Config, Decision, Detector, Division, Error, Grouping, Input, ModelChoice, Note, Parts, Plan,
    Recalibration, Result, Summary,
};
use gpnd_data::{Dataset, listed};
use gpnd_series::{FOLDS, Log, NO_TIME, SeriesModel, Settings};
use std::sync::Arc;

const SUBJECT: &str = "a model of a log";

/// The log that the `normal` rows are, unless the settings ask for another model.
pub(super) fn find(config: &Config, normal: &Dataset, has_own_model: bool) -> Result<Option<Log>> {
    let settings = Settings {
        is_log: config.model == ModelChoice::Series || config.false_alarms.is_some(),
        time: config.time.as_deref(),
        window: config.window,
        by: config.by.as_deref(),
        given: &config.given,
    };
    // An array of windows takes a `window` too.
    if normal.holds_images()
        || normal
            .array_shape()
            .is_some_and(|shape| shape.dims().len() > 1)
    {
        return Ok(None);
    }
    let wants_other_model =
        has_own_model || ![ModelChoice::Auto, ModelChoice::Series].contains(&config.model);
    if !settings.ask_for_log() && (wants_other_model || config.first_method_setting().is_some()) {
        return Ok(None);
    }
    if wants_other_model {
        return Err(Error::unused(
            "a log's time, window or false alarms",
            "another model than series, which takes rows as independent",
        ));
    }
    let log = Log::find(normal, &settings)?;
    if log.is_some() {
        config.check_without_networks(SUBJECT)?;
        let others = [
            ("cross_fit", config.cross_fit == Some(false)),
            ("calibration_share", config.given_share().is_some()),
            ("the full size", config.full_size),
        ];
        if let Some((name, _)) = others.into_iter().find(|&(_, is_given)| is_given) {
            return Err(Error::unused(name, SUBJECT));
        }
    }
    Ok(log)
}

/// `source_rows` has the index in the user's data of each row of the `log`'s table.
pub(super) fn prepare<'a>(
    fit: Fit<'a>,
    mut log: Log,
    source_rows: Vec<usize>,
    mut notes: Vec<Note>,
) -> Result<PreparedFit<'a>> {
    let (config, origin) = (&fit.config, log.data.origin().to_owned());
    if fit.region.is_some() {
        return Err(Error::unused("a mask", SUBJECT));
    }
    let read = log.rows();
    if config.seeks_outliers() {
        log.leave_out_excursions();
    }
    let (long, short): (Vec<_>, Vec<_>) = log
        .machines()
        .partition(|&(_, rows)| rows >= log.fewest_rows());
    let (rows, longest) = (
        long.iter().map(|(_, rows)| rows).sum(),
        log.machines().map(|(_, rows)| rows).max().unwrap_or(0),
    );
    if long.is_empty() {
        return Err(Error::LogTooShort {
            origin,
            window: log.window(longest),
            needed: log.fewest_rows(),
            found: longest,
        });
    }
    let mut order = log
        .time_column()
        .map_or("its rows".into(), |name| format!("column {name:?}"));
    if log.is_newest_first {
        order += ", newest first";
    }
    notes.push(Note::Log {
        origin: origin.clone(),
        order: order.clone(),
    });
    notes.extend(log.by().map(|column| Note::Machines {
        column: column.to_owned(),
        count: long.len(),
    }));
    if !short.is_empty() {
        let names: Vec<String> = short.iter().map(|&(name, _)| name.to_owned()).collect();
        notes.push(Note::ShortMachines {
            names: listed(&names),
            needed: log.fewest_rows(),
        });
    }
    if log.shares_times() {
        notes.push(Note::SharedTimes {
            origin: origin.clone(),
        });
    }
    note_reading(&log, &mut notes);
    let sets_rate =
        fit.outliers.is_none() && config.false_alarms.is_none() && fit.calibration.is_none();
    let rate = sets_rate
        .then(|| choose_rate(config.given_rate(), &log.data, rows, &mut notes))
        .transpose()?;

    let input = Input::Log {
        time: log.time_column().map(String::from),
        by: log.by().map(String::from),
        window: log.window(longest),
    };
    let is_given = config.window.is_some()
        || config
            .time
            .as_ref()
            .is_some_and(|time| !time.eq_ignore_ascii_case(NO_TIME));
    let counts = [
        fit.normal.len(),
        log.data.len(),
        log.data.len() - log.left_out.len(),
        read,
    ];
    let mut samples = Decision::inferred(rows, account(counts));
    if rows < read {
        samples.reason += &format!(
            ", less {} far beyond the rest or of short-lived machines",
            read - rows
        );
    }
    let plan = Plan {
        input: Decision::inferred(
            input,
            format!("the rows are in the order of {order}, and depend on those before"),
        )
        .given_if(is_given),
        columns: log.data.columns().to_vec(),
        samples,
        groups: Decision::inferred(
            Grouping::Stretches(FOLDS * long.len()),
            "nearer rows depend on each other",
        ),
        model: Decision::inferred(
            ModelChoice::Series.to_string(),
            "it judges a row by those before",
        )
        .given_if(config.model == ModelChoice::Series),
        backbone: None,
        features: None,
        split: Decision::inferred(division(rows), "the folds cost little"),
        false_alarm_rate: rate,
    };
    let said = notes.clone();
    Ok(PreparedFit::new(plan.clone(), said, false, move || {
        run(fit, log, plan, &source_rows, notes)
    }))
}

fn division(rows: usize) -> Division {
    Division {
        folds: FOLDS,
        samples: Parts {
            training: rows,
            held_out: rows,
            calibration: rows,
        },
    }
}

fn run(
    mut fit: Fit,
    mut log: Log,
    mut plan: Plan,
    source_rows: &[usize],
    mut notes: Vec<Note>,
) -> Result<Detector> {
    let config = &fit.config;
    fit.options.report_step(1, 2)?;
    // Those so far have been named.
    log.outliers.clear();
    let (model, held_out) = SeriesModel::fit(&mut log, config.seeks_outliers());
    fit.options.report_step(2, 2)?;
    if !log.outliers.is_empty() {
        plan.samples.value -= log.outliers.len();
        plan.samples.reason += &format!(", less {} outliers", log.outliers.len());
        plan.split.value = division(plan.samples.value);
        notes.push(name_outliers(&log.data, &log.outliers, true));
    }
    let counters = model.counters();
    notes.extend((!counters.is_empty()).then(|| Note::Counters {
        columns: listed(&counters),
    }));

    let calibration = held_out
        .calibration()?
        .counting_outliers(log.outliers.len(), config.rate());
    let rate = choose_rate(
        config.given_rate().filter(|_| fit.calibration.is_none()),
        &log.data,
        calibration.len(),
        &mut Vec::new(),
    )?;
    let record = Record {
        summary: Summary::new(None, plan.split.value),
        plan: Some(plan),
        series: None,
        preprocessing: model.columns().clone(),
        classes: Vec::new(),
        fingerprints: None,
        brightness: None,
        envelope: None,
        detection_limits: None,
        dependence: Some((&held_out).into()),
    };
    let suspects = held_out
        .suspects(MOST_SUSPECTS)
        .into_iter()
        .map(|(row, score)| (source_rows[row], score));
    let mut findings = Findings {
        notes,
        suspects: suspects.collect(),
        ..Findings::default()
    };
    let mut detector = Detector::new(
        Arc::new(model),
        record,
        calibration,
        ThresholdRule::from(&rate),
        Findings::default(),
    )?;
    if let Some(other) = &fit.calibration {
        let options = Recalibration {
            false_alarm_rate: config.given_rate(),
            keep_outliers: config.keep_outliers,
            force: config.keep_outliers,
        };
        detector = detector
            .with_limits_of(&log)
            .calibrate_with(other, options)
            .map_err(|error| match error {
                Error::WouldGoBlind { origin, .. } => Error::UnlikeTraining { origin },
                error => error,
            })?;
        findings.notes.extend_from_slice(detector.notes());
    }
    if let Some(outliers) = &fit.outliers {
        let novel = detector
            .score(outliers)?
            .into_iter()
            .map(|verdict| verdict.score);
        detector = detector.with_rule(best_f1(held_out.scores(), novel)?)?;
    } else if let Some(rate) = config.false_alarms {
        detector = detector.with_false_alarms(rate)?;
    }
    Ok(detector.with_limits_of(&log).with_findings(findings))
}
