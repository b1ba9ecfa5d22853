//! The samples most worth a look.

use crate::{Evaluation, Result, picture};
use base64::prelude::{BASE64_STANDARD, Engine};
use gpnd_core::data::Shape;
use gpnd_core::{Detector, Explanation};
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
    let Evaluation {
        detector,
        samples,
        verdicts,
        ..
    } = evaluation;
    let indices: Vec<usize> = indices.take(SHOWN).collect();
    let explanations = detector.explain(&samples.select(&indices)?)?;
    Ok(html! {
        h2 { (title) }
        p {
            @match detector.input_shape() {
                _ if indices.is_empty() => "None.",
                _ if detector.summary().backbone.is_some() => "Each sample as the model sees it, and where it is unusual.",
                Shape::Image { .. } => "Each sample as the model sees it, its reconstruction, and where they differ.",
                Shape::Vector { .. } => "Each sample's most unusual columns, in standard deviations from their means.",
            }
        }
        div.gallery {
            @for (&index, explanation) in indices.iter().zip(&explanations) {
                figure {
                    (evidence(detector, explanation)?)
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

fn evidence(detector: &Detector, explanation: &Explanation) -> Result<Markup> {
    let shape = detector.input_shape();
    if let Shape::Image { .. } = shape {
        let panels = picture::panels(explanation, shape)?;
        return Ok(html! {
            div.panels {
                @for (name, panel) in &panels {
                    img alt=(name) src={ "data:image/png;base64," (BASE64_STANDARD.encode(picture::png(panel)?)) };
                }
            }
        });
    }
    let Explanation {
        sample,
        reconstruction,
        ..
    } = explanation;
    let oddness =
        |column: usize| sample[column].abs() + (sample[column] - reconstruction[column]).abs();
    let mut columns: Vec<usize> = (0..sample.len()).collect();
    columns.sort_by(|&a, &b| oddness(b).total_cmp(&oddness(a)));
    let encoding = detector.preprocessing().encoding();
    let name = |value: usize| &encoding[encoding.partition_point(|it| it.span.end <= value)].name;
    Ok(html! {
        @for &column in columns.iter().take(3) {
            div {
                (name(column))
                (format!(": {:+.1}, reconstructed as {:+.1}", sample[column], reconstruction[column]))
            }
        }
    })
}
