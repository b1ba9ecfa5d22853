//! The samples most worth a look.

use crate::{Evaluation, Result, picture};
use base64::prelude::{BASE64_STANDARD, Engine};
use gpnd_core::data::{Dataset, Shape};
use gpnd_core::{Detector, Explanation, Reason};
use maud::{Markup, html};

const SHOWN: usize = 12;

pub(super) fn sections(evaluation: &Evaluation) -> Result<Markup> {
    let Evaluation {
        verdicts, is_novel, ..
    } = evaluation;
    let mut ranked: Vec<usize> = (0..verdicts.len()).collect();
    ranked.sort_by(|&a, &b| verdicts[b].score.total_cmp(&verdicts[a].score));
    let misjudged = |novel: bool| {
        ranked
            .iter()
            .copied()
            .filter(move |&index| is_novel[index] == novel && verdicts[index].is_novel != novel)
    };
    Ok(html! {
        (section("Most novel", ranked.iter().copied(), evaluation)?)
        (section("Missed, the least suspected first", misjudged(true).rev(), evaluation)?)
        (section("Falsely flagged", misjudged(false), evaluation)?)
    })
}

fn section(
    title: &str,
    indices: impl Iterator<Item = usize>,
    evaluation: &Evaluation,
) -> Result<Markup> {
    let (detector, samples) = (&evaluation.detector, &evaluation.samples);
    let verdicts = &evaluation.verdicts;
    let indices: Vec<usize> = indices.take(SHOWN).collect();
    let evidence = evidence(detector, &samples.select(&indices)?)?;
    Ok(html! {
        h2 { (title) }
        p {
            @match detector.input_shape() {
                _ if indices.is_empty() => "None.",
                _ if detector.summary().backbone.is_some() => "Each sample as the model sees it, and where it is unusual.",
                Shape::Image { .. } => "Each sample as the model sees it, its reconstruction, and where they differ.",
                _ => "The columns most to blame in each sample, with what the others lead the model to expect.",
            }
        }
        div.gallery {
            @for (&index, evidence) in indices.iter().zip(&evidence) {
                figure {
                    (evidence)
                    figcaption {
                        code { (samples.id(index)) }
                        @if let Some(labels) = samples.labels() { " (" (labels.get(index)) ")" }
                        br;
                        (format!("score {:.1}, p = {:.3}", verdicts[index].score, verdicts[index].p_value))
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
    let pictures = |explanation: &Explanation| {
        let panels = picture::panels(explanation, shape)?;
        Ok(html! {
            div.panels {
                @for (name, panel) in &panels {
                    img alt=(name) src={ "data:image/png;base64," (BASE64_STANDARD.encode(picture::png(panel)?)) };
                }
            }
        })
    };
    // One at a time, since a photograph's explanation may be large.
    let one = |index| pictures(&detector.explain(&samples.select(&[index])?)?[0]);
    (0..samples.len()).map(one).collect()
}
