//! The connected parts of a map that stand out.

use std::mem;

use serde::Serialize;

use crate::ScoreMap;

/// A region reaches as far as its scores stay above this share of its peak.
const OUTLINE: f32 = 0.5;
/// A lesser peak under this share of one that it is joined to is only a ripple in that one's halo.
const HALO: f32 = 0.1;
/// A region of fewer pixels than this, a quarter of a patch, is only where the heat grazes the level.
const LEAST_AREA: usize = 49;
/// In a small picture, the least region is one of this many parts of it.
const LEAST_PARTS: usize = 1024;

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
    /// All of an image with so many rows and columns.
    pub fn whole([height, width]: [usize; 2], score: f32) -> Self {
        Self {
            x: 0,
            y: 0,
            width,
            height,
            area: height * width,
            score,
        }
    }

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
    /// The [segments](Self::segments) above `level` but for specks, in an image of `size` rows and columns.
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
        let least = LEAST_AREA.min(self.values().len() / LEAST_PARTS);
        let segments = self.segments(level).into_iter();
        segments
            .filter(|cells| cells.len() >= least)
            .map(region)
            .collect()
    }

    /// The connected cells that are above both `level` and half of the peak that they lie under, highest
    /// first. So a defect's lesser lobe is part of it, and its halo is not.
    pub fn segments(&self, level: f32) -> Vec<Vec<usize>> {
        let values = self.values();
        let mut cells: Vec<_> = (0..values.len()).filter(|&at| values[at] > level).collect();
        cells.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        // The height of the peak that the steepest ascent from each cell leads to.
        let mut peaks = values.to_vec();
        for &cell in &cells {
            let uphill = self
                .around(cell)
                .max_by(|&a, &b| values[a].total_cmp(&values[b]));
            peaks[cell] = peaks[uphill.unwrap_or(cell)];
        }
        let mut is_inside = vec![false; values.len()];
        for halo in self.connected(&cells) {
            let least = HALO * values[halo[0]];
            for cell in halo {
                is_inside[cell] = values[cell] > OUTLINE * peaks[cell] && peaks[cell] > least;
            }
        }
        cells.retain(|&cell| is_inside[cell]);
        self.connected(&cells)
    }

    /// The `cells` in groups that touch. Each group starts with the earliest of its cells.
    fn connected(&self, cells: &[usize]) -> Vec<Vec<usize>> {
        let mut is_open = vec![false; self.values().len()];
        cells.iter().for_each(|&cell| is_open[cell] = true);
        let mut segments = Vec::new();
        for &first in cells {
            if !mem::take(&mut is_open[first]) {
                continue;
            }
            let (mut segment, mut next) = (vec![first], 0);
            while let Some(&cell) = segment.get(next) {
                segment.extend(
                    self.around(cell)
                        .filter(|&near| mem::take(&mut is_open[near])),
                );
                next += 1;
            }
            segments.push(segment);
        }
        segments
    }

    /// A cell, and those that touch it at a side or a corner.
    fn around(&self, cell: usize) -> impl Iterator<Item = usize> {
        let [rows, columns] = self.size();
        let near = |at: usize, len: usize| at.saturating_sub(1)..len.min(at + 2);
        near(cell / columns, rows)
            .flat_map(move |row| near(cell % columns, columns).map(move |x| row * columns + x))
    }
}
