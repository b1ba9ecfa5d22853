//! A log's scores over time.

use super::chart::Axis;
use crate::Evaluation;
use gpnd_core::metrics::Events;
use maud::{Markup, html};

/// The plotting area inside a 1080 x 270 picture: left, right, bottom and top.
const AREA: [f64; 4] = [56.0, 1066.0, 230.0, 10.0];

pub(super) fn render(evaluation: &Evaluation, events: &Events) -> Markup {
    let [left, right, bottom, top] = AREA;
    let threshold = evaluation.detector.threshold();
    let scores = Vec::from_iter(evaluation.verdicts.iter().map(|verdict| verdict.score));
    let low = scores.iter().copied().fold(threshold, f64::min);
    // Far scores would flatten the rest, so they are drawn at the top.
    let most = scores.iter().copied().fold(threshold, f64::max);
    let high = match threshold > low {
        true => most.min(low + 5.0 * (threshold - low)),
        false => most,
    };
    let x = Axis::new([0.0, scores.len() as f64], left, right);
    let y = Axis::new([low, high], bottom, top);

    // Each pixel's least and greatest score, so that a long log keeps its spikes.
    let per_pixel = scores.len().div_ceil((right - left) as usize);
    let mut points = Vec::from_iter(scores.chunks(per_pixel).enumerate().flat_map(|(at, run)| {
        let across = x.place((at * per_pixel) as f64);
        let ends = [f64::min, f64::max].map(|pick| run.iter().copied().fold(run[0], pick));
        ends.map(|score| format!("{across},{}", y.place(score.min(high))))
    }));
    points.dedup();
    let spans = events.faults.iter().map(|fault| &fault.samples);
    let ends = spans.map(|rows| [rows.start, rows.end].map(|row| x.place(row as f64)));
    let mut stretches: Vec<_> = ends.collect();
    stretches.dedup();
    html! {
        h2 { "Score over time" }
        svg viewBox="0 0 1080 270" role="img" aria-label="Score over time" {
            @for [start, end] in stretches {
                rect.fault x=(start) y=(top) width=((end - start).max(1.0)) height=(bottom - top) {}
            }
            @for (at, label) in x.ticks() {
                text x=(at) y=(bottom + 15.0) text-anchor="middle" { (label) }
            }
            @for (at, label) in y.ticks() {
                line x1=(left) x2=(right) y1=(at) y2=(at) {}
                text x=(left - 5.0) y=(at + 4.0) text-anchor="end" { (label) }
            }
            text x=((left + right) / 2.0) y="264" text-anchor="middle" { "row" }
            polyline fill="none" stroke="#0072b2" points=(points.join(" ")) {}
            line.mark x1=(left) x2=(right) y1=(y.place(threshold)) y2=(y.place(threshold)) {}
        }
        p { "The dashed line is the threshold, and labelled faults are shaded. Scores beyond the top are drawn there." }
    }
}
