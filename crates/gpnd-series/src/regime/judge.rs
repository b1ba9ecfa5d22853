//! From a row's residuals to its score, and the columns to blame.

use super::channels::Source;
use super::density::Density;
use super::view::{Kind, PRESENT};
use super::{Measured, Regime};
use crate::finding::rounded;
use crate::{Detail, Finding, Suspect, Symptom, Terms};

/// A long view's length stops here, or at that of the short views, so that what is past cannot outrank
/// what is happening.
const LONGEST_ECHO: f32 = 1.5;
/// Sizes stop here, so that their powers stay finite.
const MAX_SIZE: f32 = 1e9;

impl Regime {
    /// Each view has a length `r`, and the score is a weighted mean of `ln(1 + r³)`: the negative log density of
    /// heavy-tailed residuals. The longest run adds to it.
    pub(super) fn judge<'a>(
        &'a self,
        densities: &'a [Density],
        measured: &'a Measured,
        detail: Detail,
    ) -> impl Iterator<Item = Finding> + 'a {
        let (width, judged) = (self.channels.all.len(), self.channels.judged);
        let mut sizes = vec![0.0; self.views.len() * judged];
        let mut terms = vec![0.0f32; self.views.len()];
        measured
            .runs
            .chunks_exact(judged)
            .enumerate()
            .map(move |(row, runs)| {
                let residual =
                    |view: usize| &measured.residuals[view][row * (width + 1)..][..=width];
                for (view, sizes) in sizes.chunks_exact_mut(judged).enumerate() {
                    terms[view] = if residual(view)[0].is_nan() {
                        sizes.fill(0.0);
                        densities[view].usual
                    } else {
                        densities[view].sizes(residual(view), sizes);
                        densities[view].length(sizes).min(MAX_SIZE)
                    };
                }
                let present = self
                    .views
                    .iter()
                    .zip(&terms)
                    .filter(|(view, _)| view.rows <= PRESENT);
                let cap = present.fold(LONGEST_ECHO, |cap, (_, &length)| cap.max(length));
                let share = 1.0 / (self.views.len() as f32 * self.unit);
                let mut sums = Terms::default();
                for (view, term) in self.views.iter().zip(&mut terms) {
                    // Calm has no echo, since one real change ends it.
                    let cap = if view.kind == Kind::Calm {
                        MAX_SIZE
                    } else {
                        cap
                    };
                    *term = share * view.weight() * libm::log1pf(term.min(cap).powi(3));
                    *match view.kind {
                        Kind::Dynamics => &mut sums.dynamics,
                        Kind::Shape | Kind::Calm => &mut sums.shape,
                        Kind::State => &mut sums.state,
                        Kind::Season | Kind::SeasonChange => &mut sums.season,
                    } += f64::from(*term);
                }
                let longest = runs
                    .iter()
                    .fold(0.0f32, |longest, run| longest.max(run.abs()));
                sums.run = f64::from(share * libm::log1pf(longest.min(MAX_SIZE).powi(4)));

                let mut finding = Finding::new(sums);
                finding.is_after_gap = residual(0)[0].is_nan();
                if detail >= Detail::Suspects {
                    let suspect = |channel: usize| {
                        let value = measured.values[row * judged + channel];
                        let run = sums.run
                            * f64::from(runs[channel] / longest.max(f32::MIN_POSITIVE)).powi(4);
                        (channel, value, run, runs[channel] < 0.0)
                    };
                    finding.suspects =
                        self.suspects(&sizes, &terms, (0..judged).map(suspect), residual, detail);
                }
                finding
            })
    }

    /// Each view's term is shared among the channels by their squared sizes. `channels` gives each one's
    /// position, value, share of the term for runs, and whether that run is of missing readings.
    fn suspects<'a>(
        &self,
        sizes: &[f32],
        terms: &[f32],
        channels: impl Iterator<Item = (usize, f32, f64, bool)>,
        residual: impl Fn(usize) -> &'a [f32],
        detail: Detail,
    ) -> Vec<Suspect> {
        let by_view = || sizes.chunks_exact(self.channels.judged);
        let total = |sizes: &[f32]| {
            sizes
                .iter()
                .map(|&size| f64::from(size).powi(2))
                .sum::<f64>()
                .max(f64::MIN_POSITIVE)
        };
        let rates: Vec<f64> = by_view()
            .zip(terms)
            .map(|(sizes, &term)| f64::from(term) / total(sizes))
            .collect();
        let share = |view: usize, channel: usize| {
            rates[view] * f64::from(sizes[view * self.channels.judged + channel]).powi(2)
        };
        let mut ranked: Vec<_> = channels
            .map(|channel| {
                (
                    channel,
                    channel.2
                        + (0..terms.len())
                            .map(|view| share(view, channel.0))
                            .sum::<f64>(),
                )
            })
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        if detail == Detail::Suspects {
            ranked.truncate(Finding::MOST_SUSPECTS);
        }
        let describe =
            |((channel, value, run, is_missing), weight): ((usize, f32, f64, bool), f64)| {
                let linear = || {
                    (0..terms.len()).filter(|&view| {
                        self.views[view].kind.is_linear() && !residual(view)[0].is_nan()
                    })
                };
                let size = |view: usize| sizes[view * self.channels.judged + channel];
                // The view in which it stands out most says what was expected. The state's always has a residual.
                let worst = linear().max_by(|&a, &b| size(a).abs().total_cmp(&size(b).abs()));
                let [departure, tolerance] = worst.map_or([0.0; 2], |view| {
                    self.densities[view].departure(residual(view), channel)
                });
                let level: f64 = linear().map(|view| share(view, channel)).sum();
                let symptom = if 3.0 * run > weight {
                    if is_missing {
                        Symptom::Missing
                    } else {
                        Symptom::Stuck
                    }
                } else if 4.0 * level < weight {
                    Symptom::Erratic
                } else if departure > 0.0 {
                    Symptom::High
                } else {
                    Symptom::Low
                };
                let channel = &self.channels.all[channel];
                // A channel that was never read has an infinite scale, and nothing to show.
                let in_units = |value: f32| {
                    if value == 0.0 {
                        0.0
                    } else {
                        f64::from(value) * channel.scale
                    }
                };
                Suspect {
                    column: channel.column,
                    weight,
                    symptom,
                    is_rate: channel.source == Source::Rate,
                    value: rounded(channel.centre + in_units(value), in_units(tolerance)),
                    name: None,
                    expected: channel.centre
                        + if channel.is_constant {
                            0.0
                        } else {
                            in_units(value - departure)
                        },
                    tolerance: in_units(tolerance),
                }
            };
        ranked.into_iter().map(describe).collect()
    }
}
