//! The samples most worth a look.

use crate::{Evaluation, Result, picture};
use gpnd_core::data::{Dataset, Shape};
use gpnd_core::{Detector, Reason};
use maud::{Markup, html};

const SHOWN: usize = 12;

pub(super) fn sections(evaluation: &Evaluation) -> Result<Markup> {
    let Evaluation {
        verdicts, is_novel, ..
    } = evaluation;
    let mut ranked: Vec<_> = verdicts
        .iter()
        .map(|verdict| verdict.score)
        .enumerate()
        .collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let those = |novel: bool, flagged: bool| {
        let is_such = move |&(index, _): &(usize, _)| {
            is_novel[index] == novel && verdicts[index].is_novel == flagged
        };
        ranked.iter().copied().filter(is_such)
    };
    let section =
        |title, chosen: Vec<_>| section(title, &chosen, &evaluation.detector, &evaluation.samples);
    Ok(html! {
        (section("Most novel", ranked.clone())?)
        (section("Missed, the least suspected first", those(true, false).rev().collect())?)
        (section("Falsely flagged", those(false, true).collect())?)
    })
}

/// Shows the first of the `chosen` samples, each given by its index and its score.
pub(super) fn section(
    title: &str,
    chosen: &[(usize, f64)],
    detector: &Detector,
    samples: &Dataset,
) -> Result<Markup> {
    let chosen = &chosen[..chosen.len().min(SHOWN)];
    let indices: Vec<_> = chosen.iter().map(|&(index, _)| index).collect();
    let evidence = evidence(detector, &samples.select(&indices)?)?;
    let is_photograph = detector.summary().backbone.is_some();
    Ok(html! {
        h2 { (title) }
        p {
            @match detector.input_shape() {
                _ if indices.is_empty() => "None.",
                _ if is_photograph => "Each sample as the model sees it, and where it is unusual.",
                Shape::Image { .. } => "Each sample as the model sees it, its reconstruction, and where they differ.",
                _ => "The columns most to blame in each sample, with what the others lead the model to expect.",
            }
        }
        div.gallery.photographs[is_photograph && detector.input_shape().dims()[1..].iter().any(|&side| side > 224)] {
            @for (&(index, score), evidence) in chosen.iter().zip(&evidence) {
                figure {
                    (evidence)
                    figcaption {
                        code { (samples.id(index)) }
                        @if let Some(labels) = samples.labels() { " (" (labels.get(index)) ")" }
                        br;
                        (format!(
                            "score {score:.4}, threshold {:.4}, p = {:.3}",
                            detector.threshold(),
                            detector.calibration().p_value(score)
                        ))
                    }
                }
            }
        }
    })
}

/// What to show of each of the `samples`.
fn evidence(detector: &Detector, samples: &Dataset) -> Result<Vec<Markup>> {
    let shape = detector.input_shape();
    if let Shape::Vector { .. } = shape {
        let listed = |reasons: Vec<Reason>| html! { @for reason in &reasons { div { (reason) } } };
        return detector
            .reasons(samples)?
            .map(|it| Ok(listed(it?)))
            .collect();
    }
    // One at a time, since a photograph's explanation may be large.
    let pictures = |index| {
        let explanation = &detector.explain(&samples.select(&[index])?)?[0];
        Ok(html! {
            div.panels {
                @for (name, panel) in &picture::panels(explanation, shape)? {
                    img alt=(name) src=(picture::data_url(panel)?);
                }
            }
            @if explanation.has_wrong_layout {
                strong { "Novel for its layout: a piece is missing, extra or misplaced." }
            }
        })
    };
    (0..samples.len()).map(pictures).collect()
}
