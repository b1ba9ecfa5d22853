//! The connected parts of a map that stand out.

use serde::Serialize;

use crate::ScoreMap;

/// A region reaches as far as its scores stay above this share of its peak.
const OUTLINE: f32 = 0.5;

/// A defect, in pixels from the image's top left corner.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Region {
    /// The first column of its box.
    pub x: usize,
    /// The first row of its box.
    pub y: usize,
    /// The columns in its box.
    pub width: usize,
    /// The rows in its box.
    pub height: usize,
    /// The pixels inside its outline.
    pub area: usize,
    /// Its highest score.
    pub score: f32,
}

impl Region {
    /// The same place when an image of `from` rows and columns is resized `to` those.
    pub fn resized(self, from: [usize; 2], to: [usize; 2]) -> Self {
        let span = |axis: usize, start: usize, len: usize| {
            let first = start * to[axis] / from[axis];
            let end = ((start + len) * to[axis]).div_ceil(from[axis]);
            (first, end - first)
        };
        let ((y, height), (x, width)) = (span(0, self.y, self.height), span(1, self.x, self.width));
        let scale = (to[0] * to[1]) as f64 / (from[0] * from[1]) as f64;
        Self {
            x,
            y,
            width,
            height,
            area: (self.area as f64 * scale).ceil() as usize,
            score: self.score,
        }
    }
}

impl ScoreMap {
    /// The [segments](Self::segments) above `level`, in an image of `size` rows and columns.
    pub fn regions(&self, level: f32, size: [usize; 2]) -> Vec<Region> {
        let columns = self.size()[1];
        let region = |cells: Vec<usize>| {
            let span = |along: &dyn Fn(&usize) -> usize| {
                let first = cells.iter().map(along).min().unwrap_or(0);
                let last = cells.iter().map(along).max().unwrap_or(0);
                (first, last + 1 - first)
            };
            let ((y, height), (x, width)) = (span(&|at| at / columns), span(&|at| at % columns));
            let region = Region {
                x,
                y,
                width,
                height,
                area: cells.len(),
                score: self.values()[cells[0]],
            };
            region.resized(self.size(), size)
        };
        self.segments(level).into_iter().map(region).collect()
    }

    /// The cells around each peak, highest first, that are above both `level` and half of that peak.
    /// Cells that touch at a corner are connected. A lesser peak that joins a higher one is part of
    /// its slope, and has no segment.
    pub fn segments(&self, level: f32) -> Vec<Vec<usize>> {
        let (values, [rows, columns]) = (self.values(), self.size());
        let mut peaks = Vec::from_iter((0..values.len()).filter(|&at| values[at] > level));
        peaks.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        // The peak from which each cell was reached.
        let (mut owners, mut segments) = (vec![usize::MAX; values.len()], Vec::new());
        for peak in peaks {
            if owners[peak] != usize::MAX {
                continue;
            }
            owners[peak] = peak;
            let floor = level.max(OUTLINE * values[peak]);
            let (mut cells, mut next, mut is_slope) = (vec![peak], 0, false);
            while let Some(&cell) = cells.get(next) {
                let around = |at: usize, len: usize| at.saturating_sub(1)..len.min(at + 2);
                for row in around(cell / columns, rows) {
                    for near in around(cell % columns, columns).map(|x| row * columns + x) {
                        if owners[near] == usize::MAX && values[near] > floor {
                            owners[near] = peak;
                            cells.push(near);
                        }
                        is_slope |= owners[near] != usize::MAX && owners[near] != peak;
                    }
                }
                next += 1;
            }
            segments.extend((!is_slope).then_some(cells));
        }
        segments
    }
}
