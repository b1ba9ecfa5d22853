//! What normal running leads one to expect of a row, and the residuals from that.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::channels::Channels;
use super::dynamics::Dynamics;
use super::evidence::Evidence;
use super::kernels::Points;
use super::season::Season;
use super::track::{Moment, Summed, Track};
use super::view::{Kind, View};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Predictor {
    pub dynamics: Dynamics,
    pub season: Option<Season>,
    /// For each view: its normal states, or each judged channel's normal shapes, or nothing.
    points: Vec<Vec<Points>>,
    /// What each channel is multiplied by in the states. One that wanders counts little, or it would leave a row
    /// few neighbours once it has gone beyond its range.
    emphases: Vec<f32>,
}

/// One view's residuals of some rows: a value for each channel, and then the pace. A row that the view
/// cannot judge has NaN.
pub(super) type Residuals = Vec<f32>;

impl Predictor {
    /// From all folds but the one that is `held_out`.
    pub fn fit(
        evidence: &Evidence,
        channels: &Channels,
        views: &[View],
        held_out: Option<usize>,
    ) -> Self {
        let folds = (0..evidence.folds.len()).filter(move |&fold| Some(fold) != held_out);
        let width = channels.all.len();
        let levels = evidence.unseen_levels();
        let emphases: Vec<f32> = (0..width)
            .map(|at| (1.0 + levels[(at, at)]).recip() as f32)
            .collect();
        let points = views.iter().zip(&evidence.windows).map(|(view, windows)| {
            let (sets, dim) = view.points(channels);
            let overlapping = held_out.map_or(0..0, |fold| {
                evidence.folds[fold].start..evidence.folds[fold].end + view.rows - 1
            });
            let factors = if view.kind == Kind::State {
                &emphases[..]
            } else {
                &[1.0]
            };
            let values: Vec<f32> = windows
                .values
                .iter()
                .zip(factors.iter().cycle())
                .map(|(value, factor)| value * factor)
                .collect();
            let of_set = |set: usize| {
                let all = values
                    .chunks_exact(dim)
                    .skip(set)
                    .step_by(sets)
                    .zip(&windows.ends);
                let mut seen = HashSet::new();
                let points = all
                    .filter(|(_, end)| !overlapping.contains(end))
                    .map(|(point, _)| point);
                let distinct = points
                    .filter(|point| seen.insert(pulp::bytemuck::cast_slice::<f32, u32>(point)));
                Points::new(&distinct.collect::<Vec<_>>(), dim)
            };
            (0..sets).map(of_set).collect()
        });
        Self {
            dynamics: Dynamics::fit(width, folds.clone().map(|fold| &evidence.products[fold])),
            season: (evidence.seasons.as_ref()).map(|(cycle, tallies)| {
                Season::fit(*cycle, width, folds.map(|fold| &tallies[fold]))
            }),
            points: points.collect(),
            emphases,
        }
    }

    pub fn is_sound(&self, channels: &Channels, views: &[View]) -> bool {
        let suits = |(points, view): (&Vec<Points>, &View)| {
            let (sets, dim) = view.points(channels);
            points.len() == sets && points.iter().all(|points| points.is_sound(dim))
        };
        self.dynamics.is_sound(channels.all.len())
            && self
                .season
                .as_ref()
                .is_none_or(|season| season.is_sound(channels.all.len()))
            && self.emphases.len() == channels.all.len()
            && self.points.len() == views.len()
            && self.points.iter().zip(views).all(suits)
    }

    /// Each view's residuals at these `moments`.
    pub fn residuals(
        &self,
        views: &[View],
        width: usize,
        track: &Track,
        moments: &[Moment],
    ) -> Vec<Residuals> {
        let of_view = |(&view, points): (&View, &Vec<Points>)| {
            let mut residuals = vec![0.0; moments.len() * (width + 1)];
            for (row, moment) in residuals.chunks_exact_mut(width + 1).zip(moments) {
                // The innovations before a gap count as zero.
                let rows = view.rows.min(moment.age);
                let share = rows as f64 / view.rows as f64;
                row[width] = track.pace(moment.at, rows) as f32;
                let mut write = |what| {
                    row.iter_mut()
                        .zip(track.means(what, moment.at, rows))
                        .for_each(|(out, mean)| *out = (mean * share) as f32)
                };
                match view.kind {
                    Kind::Dynamics if moment.age > 1 => write(Summed::Innovation),
                    Kind::Season if moment.has_season => write(Summed::Seasonal),
                    Kind::SeasonChange if moment.has_season => {
                        write(Summed::Seasonal);
                        row.iter_mut()
                            .zip(track.means(Summed::Seasonal, moment.at - 1, 2))
                            .for_each(|(out, mean)| *out -= mean as f32);
                    }
                    Kind::Calm if moment.age >= view.rows => {
                        write(Summed::Change);
                        row[..width].iter_mut().for_each(|change| {
                            *change = libm::logf(1.1 / (0.1 + *change)).max(0.0)
                        });
                    }
                    Kind::State => {}
                    Kind::Shape if view.shape_end(*moment).is_some() => {}
                    _ => row.fill(f32::NAN),
                }
            }
            let rows = residuals.chunks_exact_mut(width + 1).zip(moments);
            match view.kind {
                Kind::State => {
                    from_nearest_states(view, &points[0], &self.emphases, track, rows.collect())
                }
                Kind::Shape => from_nearest_shapes(view, points, track, rows.collect()),
                _ => {}
            }
            residuals
        };
        views.iter().zip(&self.points).map(of_view).collect()
    }
}

impl View {
    /// How many sets of points it searches, and their dimension.
    fn points(self, channels: &Channels) -> (usize, usize) {
        match self.kind {
            Kind::State => (1, channels.all.len()),
            Kind::Shape => (channels.judged, self.blocks()),
            _ => (0, 1),
        }
    }
}

fn from_nearest_states(
    view: View,
    points: &Points,
    emphases: &[f32],
    track: &Track,
    rows: Vec<(&mut [f32], &Moment)>,
) {
    let mut places: Vec<usize> = rows
        .iter()
        .flat_map(|(_, moment)| moment.at + 1 - view.rows..=moment.at)
        .collect();
    places.sort_unstable();
    places.dedup();
    let mut gaps: Vec<f32> = places
        .iter()
        .flat_map(|&at| track.means(Summed::Value, at, 1))
        .zip(emphases.iter().cycle())
        .map(|(value, emphasis)| value as f32 * emphasis)
        .collect();
    let (nearest, width) = (points.nearest(&gaps), emphases.len());
    for (gaps, nearest) in gaps.chunks_exact_mut(width).zip(nearest) {
        for ((gap, normal), emphasis) in gaps.iter_mut().zip(points.point(nearest)).zip(emphases) {
            *gap = (*gap - normal) / emphasis;
        }
    }
    for (row, moment) in rows {
        let end = places.partition_point(|&at| at <= moment.at);
        for gaps in gaps[(end - view.rows) * width..end * width].chunks_exact(width) {
            row.iter_mut()
                .zip(gaps)
                .for_each(|(mean, gap)| *mean += gap / view.rows as f32);
        }
    }
}

fn from_nearest_shapes(
    view: View,
    points: &[Points],
    track: &Track,
    rows: Vec<(&mut [f32], &Moment)>,
) {
    let mut rows: Vec<_> = rows
        .into_iter()
        .filter_map(|(row, moment)| Some((row, view.shape_end(*moment)?)))
        .collect();
    let mut by_end: Vec<_> = rows.chunk_by_mut(|a, b| a.1 == b.1).collect();
    let mut shapes = Vec::new();
    for (channel, points) in points.iter().enumerate() {
        shapes.clear();
        by_end
            .iter()
            .for_each(|rows| view.shape(track, channel, rows[0].1, &mut shapes));
        let found = shapes
            .chunks_exact(view.blocks())
            .zip(points.nearest(&shapes));
        for (rows, (shape, nearest)) in by_end.iter_mut().zip(found) {
            let squares: f32 = shape
                .iter()
                .zip(points.point(nearest))
                .map(|(a, b)| (a - b) * (a - b))
                .sum();
            let size = (squares / view.blocks() as f32).sqrt();
            rows.iter_mut().for_each(|(row, _)| row[channel] = size);
        }
    }
}
