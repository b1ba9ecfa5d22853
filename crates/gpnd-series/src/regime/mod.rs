//! The model of one machine in one way of running: what it predicts, and the density of the residuals.

mod channels;
mod density;
mod dynamics;
mod evidence;
mod judge;
mod kernels;
mod predictor;
mod season;
mod track;
mod view;

use std::ops::Range;

use faer::Mat;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::channels::Channels;
use self::density::Density;
use self::dynamics::Dynamics;
use self::evidence::{Evidence, is_drawn};
use self::predictor::{Predictor, Residuals};
use self::season::Cycle;
pub(crate) use self::track::Track;
use self::view::{Kind, View};
use crate::readings::{Readings, Role, Row};
use crate::{Detail, Finding};
use gpnd_density::quantile;

/// A log is cut into so many stretches, and each is scored by a model of the others.
pub const FOLDS: usize = 10;
/// Rows that are followed before their residuals are taken, which bounds a track's memory.
const CHUNK: usize = 512;
/// Rows whose residuals one thread takes at a time.
const PIECE: usize = 64;
/// The held-out residuals of a view that its density is fitted on.
const MOST_HELD: usize = 1 << 20;
/// The normal rows that are kept, and about how many normal shapes of each length, over all channels.
const STATES: usize = 1024;
const SHAPES: usize = 10_240;
/// No channel is trusted to be more exact than this share of its standard deviation.
const FINEST: f64 = 0.01;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Regime {
    channels: Channels,
    views: Vec<View>,
    predictor: Predictor,
    /// One for each view.
    densities: Vec<Density>,
    /// For each judged channel, a run of one reading and a run of missing ones that have the size 1.
    patience: Vec<[f32; 2]>,
    /// What the score is divided by.
    unit: f32,
}

/// Some rows as a predictor sees them.
#[derive(Default)]
struct Measured {
    residuals: Vec<Residuals>,
    /// Each judged channel's standardised value, row by row.
    values: Vec<f32>,
    /// The size of each one's run, which is negative for one of missing readings.
    runs: Vec<f32>,
}

impl Regime {
    /// Also gives each row's score by a predictor that has not seen its tenth of the log. The model keeps
    /// a `share` of the windows that one for a single machine would.
    pub fn fit(readings: &Readings, roles: &[Role], window: usize, share: f64) -> (Self, Vec<f64>) {
        let channels = Channels::fit(readings, roles);
        let (rows, width, judged) = (readings.len(), channels.all.len(), channels.judged);
        let cycle = channels
            .usual_step
            .and_then(|step| Cycle::of(&readings.times, step, width));
        let views = View::all(window, cycle.is_some());
        let wanted = |view: View| {
            let most = if view.kind == Kind::State {
                STATES
            } else {
                (SHAPES / judged).clamp(256, 6144)
            };
            ((share * most as f64) as usize).max(128)
        };
        let gather = |filler: &Dynamics| {
            Evidence::gather(readings, &channels, &views, cycle, filler, wanted)
        };
        let mut evidence = gather(&Dynamics::still(width));
        if readings.values.iter().any(|value| value.is_nan()) {
            let filler = Dynamics::fit(width, evidence.products.iter());
            drop(evidence);
            evidence = gather(&filler);
        }
        // The more of the log that a run fills, the less the log shows of how long one can be.
        let patience = |longest: u32| match longest as f32 / rows as f32 {
            0.5.. => f32::INFINITY,
            share => (1.5 + 30.0 * share) * longest as f32 + 3.0,
        };
        let mut regime = Self {
            predictor: Predictor::fit(&evidence, &channels, &views, None),
            patience: evidence
                .longest_runs
                .iter()
                .map(|longest| longest.map(patience))
                .collect(),
            channels,
            views,
            densities: Vec::new(),
            unit: 1.0,
        };

        let folds = evidence.folds.par_iter().enumerate().map(|(fold, range)| {
            let predictor = Predictor::fit(&evidence, &regime.channels, &regime.views, Some(fold));
            let mut measured = Measured::default();
            let is_held = |row| is_drawn(row, MOST_HELD / width, rows);
            regime.replay(&predictor, readings, range.clone(), is_held, |more| {
                measured.append(more)
            });
            (predictor, measured)
        });
        let folds: Vec<_> = folds.collect();
        let levels = evidence.unseen_levels();
        let response = regime.predictor.dynamics.response();
        let innovations = &response * &levels * response.transpose();
        let densities = regime.views.par_iter().enumerate().map(|(number, &view)| {
            let held_out: Vec<_> = folds
                .iter()
                .map(|(_, measured)| &measured.residuals[number])
                .collect();
            let mut unseen = match view.kind {
                Kind::Dynamics => innovations.clone(),
                Kind::State | Kind::Season => levels.clone(),
                Kind::Shape | Kind::SeasonChange | Kind::Calm => Mat::zeros(width, width),
            };
            (0..width).for_each(|at| unseen[(at, at)] += FINEST.powi(2) / view.rows as f64);
            Density::fit(view, &held_out, judged, rows, &unseen)
        });
        let mut densities: Vec<Vec<Density>> = densities.collect();
        let mut take_last =
            || -> Vec<Density> { densities.iter_mut().filter_map(Vec::pop).collect() };
        regime.densities = take_last();
        let folds: Vec<_> = folds
            .into_iter()
            .rev()
            .map(|fold| (fold, take_last()))
            .collect();

        let scores = folds
            .into_par_iter()
            .rev()
            .zip(&evidence.folds)
            .flat_map_iter(|(((predictor, measured), densities), range)| {
                let mut scores = Vec::new();
                let mut score = |measured: Measured| {
                    scores.extend(
                        regime
                            .judge(&densities, &measured, Detail::Score)
                            .map(|finding| finding.score),
                    )
                };
                if measured.runs.len() == range.len() * judged {
                    score(measured);
                } else {
                    regime.replay(&predictor, readings, range.clone(), |_| true, score);
                }
                scores
            });
        let mut scores: Vec<f64> = scores.collect();
        regime.unit = quantile(scores.iter().copied(), 0.95).max(0.05) as f32;
        scores
            .iter_mut()
            .for_each(|score| *score /= f64::from(regime.unit));
        (regime, scores)
    }

    /// Whether one that was read from a file suits a log of so many `columns`.
    pub fn is_sound(&self, columns: usize) -> bool {
        let (width, judged) = (self.channels.all.len(), self.channels.judged);
        let suits = |(view, density): (&View, &Density)| {
            let longest = if view.kind == Kind::State {
                view::PRESENT
            } else {
                gpnd_data::limits::MAX_WINDOW
            };
            (1..=longest).contains(&view.rows)
                && view.rows.is_multiple_of(view.block())
                && density.is_sound(width, judged, view.kind)
        };
        (1..=width).contains(&judged)
            && self
                .channels
                .all
                .iter()
                .all(|channel| channel.column < columns)
            && self.patience.len() == judged
            && self.densities.len() == self.views.len()
            && self.views.iter().zip(&self.densities).all(suits)
            && self.predictor.is_sound(&self.channels, &self.views)
    }

    /// The most rows that a view takes.
    pub fn window(&self) -> usize {
        self.views.iter().map(|view| view.rows).max().unwrap_or(1)
    }

    /// The days in the cycle that it knows, or 0.
    pub fn season_days(&self) -> usize {
        self.predictor
            .season
            .as_ref()
            .map_or(0, |season| season.cycle.days)
    }

    /// The time from one row to the next, or `None` across a gap. Without times it is 1.
    pub fn elapsed(&self, before: f64, time: f64) -> Option<f64> {
        Some(self.channels.step(before, time)? * self.channels.usual_step.unwrap_or(1.0))
    }

    /// Each judged column with its standard deviation, and whether it is a counter.
    pub fn judged_columns(&self) -> impl Iterator<Item = (usize, f64, bool)> {
        let judged = self.channels.all[..self.channels.judged].iter();
        judged.map(|channel| {
            (
                channel.column,
                channel.scale,
                channel.source == channels::Source::Rate,
            )
        })
    }

    pub fn track(&self) -> Track {
        Track::new(self.channels.all.len())
    }

    pub fn suits(&self, track: &Track) -> bool {
        track.is_sound(self.channels.all.len(), self.window())
    }

    /// Follows the `rows` on a `track`, and judges those that are wanted.
    pub fn follow(&self, track: &mut Track, rows: &[(Row, bool)], detail: Detail) -> Vec<Finding> {
        let mut findings = Vec::new();
        for chunk in rows.chunks(CHUNK) {
            let judged = self.measure(&self.predictor, track, chunk, |measured| {
                self.judge(&self.densities, &measured, detail)
                    .collect::<Vec<_>>()
            });
            findings.extend(judged.into_iter().flatten());
        }
        findings
    }

    /// Shows `visit` the wanted rows in a `range` of a log, having followed those before it.
    fn replay(
        &self,
        predictor: &Predictor,
        readings: &Readings,
        range: Range<usize>,
        is_wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(Measured),
    ) {
        let mut track = self.track();
        for first in
            (range.start.saturating_sub(track::memory(self.window()))..range.end).step_by(CHUNK)
        {
            let rows = (first..range.end.min(first + CHUNK))
                .map(|row| (readings.row(row), row >= range.start && is_wanted(row)));
            self.measure(
                predictor,
                &mut track,
                &rows.collect::<Vec<_>>(),
                |measured| measured,
            )
            .into_iter()
            .for_each(&mut visit);
        }
    }

    /// Follows the `rows` in turn, and then measures pieces of the wanted ones side by side.
    fn measure<T: Send>(
        &self,
        predictor: &Predictor,
        track: &mut Track,
        rows: &[(Row, bool)],
        finish: impl Fn(Measured) -> T + Sync,
    ) -> Vec<T> {
        track.forget(self.window());
        let (mut moments, mut runs) = (Vec::new(), Vec::new());
        for &(row, is_wanted) in rows {
            let moment = track.advance(
                row,
                &self.channels,
                &predictor.dynamics,
                predictor.season.as_ref(),
            );
            if is_wanted {
                moments.push(moment);
                runs.extend(track.runs().iter().zip(&self.patience).map(
                    |(&(reading, run), [same, missing])| {
                        if reading.is_nan() {
                            -(run as f32 + 1.0) / missing
                        } else {
                            run as f32 / same
                        }
                    },
                ));
            }
        }
        let judged = self.channels.judged;
        let piece = |(moments, runs): (&[track::Moment], &[f32])| {
            let values = moments
                .iter()
                .flat_map(|moment| track.means(track::Summed::Value, moment.at, 1).take(judged));
            finish(Measured {
                residuals: predictor.residuals(
                    &self.views,
                    self.channels.all.len(),
                    track,
                    moments,
                ),
                values: values.map(|value| value as f32).collect(),
                runs: runs.to_vec(),
            })
        };
        // A few rows are not worth waking other threads for.
        if moments.len() <= PIECE {
            return vec![piece((&moments, &runs))];
        }
        moments
            .par_chunks(PIECE)
            .zip(runs.par_chunks(PIECE * judged))
            .with_max_len(1)
            .map(piece)
            .collect()
    }
}

impl Measured {
    fn append(&mut self, more: Self) {
        self.residuals.resize(more.residuals.len(), Vec::new());
        self.residuals
            .iter_mut()
            .zip(more.residuals)
            .for_each(|(all, more)| all.extend(more));
        self.values.extend(more.values);
        self.runs.extend(more.runs);
    }
}
