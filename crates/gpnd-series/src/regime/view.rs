//! The ways in which a row is compared with what is expected.

use serde::{Deserialize, Serialize};

use super::track::{Moment, Track};

/// A window is cut into at most so many blocks, so a long one costs no more than a short one.
const MOST_BLOCKS: usize = 16;
/// Views of at most so many rows see what is happening now.
pub(super) const PRESENT: usize = 4;

/// One kind of residual, over a number of rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct View {
    pub kind: Kind,
    pub rows: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    /// The mean of the innovations.
    Dynamics,
    /// For each channel alone, the distance of its course from the nearest normal one.
    Shape,
    /// The mean of the rows, each less the nearest normal one.
    State,
    /// The row, less what is usual at its time.
    Season,
    /// That, less its mean over the two rows before.
    SeasonChange,
    /// For each channel alone, how much less it changes than usual, as a sensor that lags does.
    Calm,
}

impl Kind {
    /// Whether its residuals are in the channels' own units, have a sign, and are correlated.
    pub fn is_linear(self) -> bool {
        !matches!(self, Self::Shape | Self::Calm)
    }
}

impl View {
    /// Those that fit in a `window`.
    pub fn all(window: usize, has_season: bool) -> Vec<Self> {
        let of = |kind, rows| Self { kind, rows };
        let means = [1, 4, 16, 64].into_iter().filter(|&rows| rows <= window);
        let shapes = [4, 16, 64, 256]
            .into_iter()
            .filter(|&rows| 2 * rows <= window)
            .chain([window]);
        let mut views: Vec<Self> = means.map(|rows| of(Kind::Dynamics, rows)).collect();
        views.extend(shapes.filter(|&rows| rows > 1).map(|rows| {
            of(
                Kind::Shape,
                if rows > MOST_BLOCKS {
                    rows - rows % MOST_BLOCKS
                } else {
                    rows
                },
            )
        }));
        views.dedup();
        views.extend((window > PRESENT).then(|| of(Kind::Calm, window.min(16))));
        views.push(of(Kind::State, PRESENT.min(window)));
        views.extend(
            [Kind::Season, Kind::SeasonChange]
                .into_iter()
                .filter(|_| has_season)
                .map(|kind| of(kind, 1)),
        );
        views
    }

    /// Its weight in the score.
    pub fn weight(self) -> f32 {
        match self.kind {
            // A spike shows in this one alone.
            Kind::Dynamics if self.rows == 1 => 2.0,
            Kind::Dynamics | Kind::State | Kind::Calm => 1.0,
            Kind::Season => 0.7,
            Kind::Shape => 2.0,
            Kind::SeasonChange => 3.0,
        }
    }

    /// The rows in one block of a shape.
    pub fn block(self) -> usize {
        self.rows.div_ceil(MOST_BLOCKS)
    }

    /// The blocks in a shape.
    pub fn blocks(self) -> usize {
        self.rows / self.block()
    }

    /// Where the latest whole shape ends. A long one is looked at only once in each block.
    pub fn shape_end(self, moment: Moment) -> Option<usize> {
        (moment.age >= self.rows).then(|| moment.at - moment.age % self.block())
    }

    /// Adds to `out` the block means of a `channel`'s window that ends `at` a place, less their mean.
    pub fn shape(self, track: &Track, channel: usize, at: usize, out: &mut Vec<f32>) {
        let (start, block) = (at - self.rows, self.block());
        let total = track.totals(channel, start, block);
        let (mean, share) = (
            (total(self.blocks()) - total(0)) / self.rows as f64,
            1.0 / block as f64,
        );
        let mut before = total(0);
        out.extend((1..self.blocks() + 1).map(move |number| {
            let sum = total(number) - std::mem::replace(&mut before, total(number));
            (sum * share - mean) as f32
        }));
    }
}
