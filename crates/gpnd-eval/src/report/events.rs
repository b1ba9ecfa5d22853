//! The columns to blame for a log's events, against the band that the model expected.

use super::chart::Axis;
use crate::{Evaluation, Result};
use gpnd_core::Event;
use gpnd_core::series::{Detail, SeriesModel};
use maud::{Markup, html};

const SHOWN: usize = 8;
/// The rows before an event, and at most those from its start on.
const BEFORE: usize = 60;
const AFTER: usize = 300;
/// The plotting area inside a 360 x 200 picture: left, right, bottom and top.
const AREA: [f64; 4] = [56.0, 346.0, 165.0, 10.0];

pub(super) fn section(evaluation: &Evaluation) -> Result<Markup> {
    let Some((model, timeline)) = evaluation
        .detector
        .model::<SeriesModel>()
        .zip(evaluation.timeline.as_ref())
    else {
        return Ok(html! {});
    };
    let samples = &evaluation.samples;
    let mut events: Vec<&Event> = evaluation.alarms.iter().collect();
    events.sort_by(|a, b| b.score.total_cmp(&a.score));
    events.truncate(SHOWN);
    // The samples around each event, and the positions among them of its first and last row.
    let around = |event: &Event| {
        timeline.machines.iter().find_map(|indices| {
            let place = |row: u64| {
                indices
                    .iter()
                    .position(|&index| samples.row(index) as u64 == row)
            };
            let (start, end) = (place(event.start.row)?, place(event.end.row)?);
            let first = start.saturating_sub(BEFORE);
            let shown = indices.get(first..indices.len().min(end + BEFORE).min(start + AFTER))?;
            Some((shown, [start - first, end.min(start + AFTER) - first]))
        })
    };
    let stretches: Vec<_> = events
        .iter()
        .map(|event| around(event).unwrap_or_default())
        .collect();
    let indices: Vec<usize> = stretches
        .iter()
        .flat_map(|(shown, _)| *shown)
        .copied()
        .collect();
    let mut rows = model.stream(&samples.select(&indices)?, Detail::Everything)?;
    let mut figures = Vec::new();
    for (event, (shown, span)) in events.iter().zip(stretches) {
        let rows = rows
            .by_ref()
            .take(shown.len())
            .collect::<Result<Vec<_>, _>>()?;
        let charts = event
            .causes
            .iter()
            .filter(|cause| cause.name.is_none())
            .map(|cause| {
                let suspects = rows.iter().map(|row| {
                    row.finding.suspects.iter().find(|suspect| {
                        suspect.title(&model.columns().encoding()[suspect.column].name)
                            == cause.column
                    })
                });
                let points = suspects.map(|suspect| {
                    suspect.map_or([f64::NAN; 3], |own| {
                        [
                            own.value,
                            own.expected - own.tolerance,
                            own.expected + own.tolerance,
                        ]
                    })
                });
                chart(&cause.column, &points.collect::<Vec<_>>(), span)
            });
        figures.push(html! { h3 { (event) } div.charts { @for chart in charts { (chart) } } });
    }
    Ok(html! {
        h2 { "Events" }
        p { (events.len()) " of " (evaluation.alarms.len()) ", the highest first. The event is shaded. The band is where the model expected the reading, given the other columns and the rows before." }
        @for figure in figures { (figure) }
    })
}

/// Each of the `points` is a reading and the two edges of its band.
fn chart(column: &str, points: &[[f64; 3]], [start, end]: [usize; 2]) -> Markup {
    let [left, right, bottom, top] = AREA;
    let values = || {
        points
            .as_flattened()
            .iter()
            .copied()
            .filter(|value| value.is_finite())
    };
    let y = Axis::new(
        [
            values().fold(f64::MAX, f64::min),
            values().reduce(f64::max).unwrap_or(0.0),
        ],
        bottom,
        top,
    );
    let x = Axis::new(
        [-(start as f64), points.len() as f64 - start as f64],
        left,
        right,
    );
    let across = |row: usize| x.place(row as f64 - start as f64);
    let line = |part: usize| -> Vec<String> {
        let known = points
            .iter()
            .enumerate()
            .filter(|(_, point)| point[part].is_finite());
        known
            .map(|(row, point)| format!("{},{}", across(row), y.place(point[part])))
            .collect()
    };
    let band: Vec<String> = line(1)
        .into_iter()
        .chain(line(2).into_iter().rev())
        .collect();
    html! {
        figure {
            figcaption { (column) }
            svg viewBox="0 0 360 200" role="img" aria-label=(column) {
                rect.event x=(across(start)) y=(top) width=((across(end + 1) - across(start)).max(1.0)) height=(bottom - top) {}
                @for (at, label) in x.ticks() { text x=(at) y=(bottom + 15.0) text-anchor="middle" { (label) } }
                @for (at, label) in y.ticks() { text x=(left - 5.0) y=(at + 4.0) text-anchor="end" { (label) } }
                text x=((left + right) / 2.0) y="195" text-anchor="middle" { "rows from its start" }
                polygon.band points=(band.join(" ")) {}
                polyline fill="none" stroke="#0072b2" points=(line(0).join(" ")) {}
            }
        }
    }
}
