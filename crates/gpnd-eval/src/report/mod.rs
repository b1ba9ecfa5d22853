//! One self-contained HTML page. Maud escapes every value, so users' names stay text.

mod chart;
mod charts;
mod events;
mod gallery;
mod timeline;

pub use chart::Chart;

use crate::{Evaluation, Result};
use gpnd_core::Detector;
use gpnd_core::data::Dataset;
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// A page with the figures, the curves, and the samples most worth a look. It has no script and
/// loads nothing.
///
/// # Errors
/// If a sample that was scored can no longer be read.
pub fn report(evaluation: &Evaluation) -> Result<String> {
    let (detector, origin) = (&evaluation.detector, evaluation.samples.origin());
    let summary = detector.summary();
    let body = html! {
        p {
            (evaluation.verdicts.len()) " samples of " code { (origin) } ". The model takes "
            (detector.input_shape()) ", trained on " (summary.samples.training)
            " samples and was calibrated on " (detector.calibration().len()) "."
        }
        pre { (evaluation) }
        @if let Some(events) = &evaluation.events { (timeline::render(evaluation, events)) }
        (events::section(evaluation)?)
        @if let Some(limits) = detector.detection_limits() {
            h2 { "Detection limits" }
            p { "The least synthetic fault that the model catches nine times in ten." }
            ul { @for limit in &limits.limits { li { (limit) } } }
        }
        h2 { "Curves" }
        div.charts { (charts::of_scores(evaluation)) }
        (gallery::sections(evaluation)?)
        @if !summary.losses.is_empty() {
            h2 { "Training losses" }
            div.charts { (charts::of_losses(summary)) }
        }
        @if !evaluation.failures.is_empty() {
            h2 { "Could not be scored" }
            ul { @for failure in evaluation.failures.iter().take(100) { li { (failure) } } }
        }
    };
    Ok(page("Novelty report", detector, origin, body))
}

/// A page like [`report`] of the [suspects](Detector::suspects) among the `normal` samples that a `detector` was just fitted on.
///
/// # Errors
/// If one of them can no longer be read.
pub fn suspects_report(detector: &Detector, normal: &Dataset) -> Result<String> {
    let body = html! {
        p {
            "The highest scores in " code { (normal.origin()) } ". Check that these are normal. "
            "The model has learned most of them, so their heat is low."
        }
        (gallery::section("Suspects", detector.suspects(), detector, normal)?)
    };
    Ok(page("Training report", detector, normal.origin(), body))
}

/// A page like [`report`] of the first `chosen` samples, each given by its index and its score.
///
/// # Errors
/// If one of them can no longer be read.
pub fn samples_report(
    detector: &Detector,
    samples: &Dataset,
    chosen: &[(usize, f64)],
) -> Result<String> {
    Ok(page(
        "Results",
        detector,
        samples.origin(),
        gallery::section("Most novel", chosen, detector, samples)?,
    ))
}

fn page(title: &str, detector: &Detector, origin: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) ": " (origin) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                p { @if let Some(id) = detector.id() { "Model " code { (id) } ". " } "Threshold " (detector.threshold()) "." }
                (body)
            }
        }
    };
    page.into_string()
}
