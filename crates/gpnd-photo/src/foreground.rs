//! Tells a part from a plain background, so that a transformer can spend its tokens on the part.

use crate::colours::cell_means;
use crate::{Result, ScoreMap};
use gpnd_backbone::Grid;
use gpnd_density::quantile;
use rayon::prelude::*;

/// A background's standard deviation within a cell is below this, eight grey levels.
const PLAIN: f64 = 8.0 / 255.0;
/// A part's is at least this many times as high. A surface with a grain has no such two sides.
const STANDS_OUT: f64 = 5.0;

/// How likely each cell of an image is to belong to a part: the variance of the pixels around it, or
/// that of the outline which encloses it. So a part's plain face counts with its edge.
#[derive(Clone, Debug)]
pub struct Saliency(Vec<f32>);

impl Saliency {
    /// The deviation, in cells, of the smoothing of the variances. It gives a part a margin.
    pub const BLUR: f32 = 0.8;
    /// This share of a cell's own variance ranks the cells within one outline.
    pub const OWN_SHARE: f32 = 0.01;

    /// For a channels-last `image` of whole cells, `cell` pixels wide.
    pub(crate) fn of(image: &[f32], grid: Grid, cell: usize) -> Result<Self> {
        let [rows, columns] = [grid.height / cell, grid.width / cell];
        let own = ScoreMap::new(variances(image, grid, cell), rows, columns)?.blurred(Self::BLUR);
        let own = own.values();
        let mut enclosed = vec![f32::INFINITY; own.len()];
        let mut sweep = |line: &mut dyn Iterator<Item = usize>| {
            let mut highest = 0.0f32;
            for at in line {
                highest = highest.max(own[at]);
                enclosed[at] = enclosed[at].min(highest);
            }
        };
        let across = (0..rows).map(|row| (row * columns..(row + 1) * columns).step_by(1));
        let down = (0..columns).map(|column| (column..own.len()).step_by(columns));
        for line in across.chain(down) {
            sweep(&mut line.clone());
            sweep(&mut line.rev());
        }
        let terms = enclosed.iter().zip(own).zip(Self::tie_breaks(own.len()));
        let sums = terms.map(|((enclosed, own), tie)| enclosed + Self::OWN_SHARE * own + tie);
        Ok(Self(sums.collect()))
    }

    /// Added to each of so many `cells`, so that rounding does not rank those that are quite flat.
    pub fn tie_breaks(cells: usize) -> impl Iterator<Item = f32> {
        (0..cells).map(move |at| 1e-7 * (cells - at) as f32 / cells as f32)
    }

    /// The `count` most salient cells, in ascending order.
    pub(crate) fn highest(&self, count: usize) -> Vec<usize> {
        let mut cells: Vec<_> = (0..self.0.len()).collect();
        cells.sort_by(|&a, &b| self.0[b].total_cmp(&self.0[a]));
        cells.truncate(count);
        cells.sort_unstable();
        cells
    }

    /// The number of the part's cells. That is all, unless it stands out from a plain background.
    pub(crate) fn part_len(&self) -> usize {
        let deviations = self.0.iter().map(|&variance| f64::from(variance).sqrt());
        let level = PLAIN.min(quantile(deviations.clone(), 0.99) / STANDS_OUT);
        let (part, background): (Vec<_>, Vec<_>) = deviations.partition(|&value| value > level);
        let median = |values: &[f64]| quantile(values.iter().copied(), 0.5);
        if !background.is_empty() && median(&part) > STANDS_OUT * median(&background) {
            part.len()
        } else {
            self.0.len()
        }
    }
}

/// Each cell's, as a mean over the channels.
fn variances(image: &[f32], grid: Grid, cell: usize) -> Vec<f32> {
    let (channels, line_len) = (grid.channels, grid.width * grid.channels);
    let count = (cell * cell * channels) as f32;
    let bands = image.par_chunks_exact(cell * line_len).map(|band| {
        let means = cell_means(band, grid, cell);
        let mut centre: Vec<f32> = Vec::with_capacity(line_len);
        for colour in means.chunks(channels) {
            centre.extend(colour.iter().cycle().take(cell * channels));
        }
        let mut sums = vec![0.0; line_len];
        for line in band.chunks_exact(line_len) {
            for ((sum, value), mean) in sums.iter_mut().zip(line).zip(&centre) {
                *sum += (value - mean).powi(2);
            }
        }
        let cells = sums.chunks_exact(cell * channels);
        Vec::from_iter(cells.map(|sums| sums.iter().sum::<f32>() / count))
    });
    bands.collect::<Vec<_>>().concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a grey picture with 30 x 30 cells of 4 px, whose rows and columns `shade` is given.
    fn saliency(shade: impl Fn(usize, usize) -> f32) -> Saliency {
        let grid = Grid {
            height: 120,
            width: 120,
            channels: 1,
        };
        let noise = |at: usize| 0.01 * gpnd_data::hash::uniform(at as u64) as f32;
        let image = (0..grid.size()).map(|at| shade(at / 120, at % 120) + noise(at));
        Saliency::of(&image.collect::<Vec<_>>(), grid, 4).unwrap()
    }

    fn plate(row: usize, column: usize) -> f32 {
        let is_inside = (42..82).contains(&row) && (42..82).contains(&column);
        if is_inside { 0.8 } else { 0.3 }
    }

    #[test]
    fn a_plain_part_is_chosen_whole_and_so_is_a_stray_object() {
        let len = saliency(plate).part_len();
        assert!((11 * 11..=15 * 15).contains(&len), "{len}");
        let stray = |row, column| f32::from((9..12).contains(&row) && (101..104).contains(&column));
        let chosen =
            saliency(|row, column| plate(row, column) + 0.3 * stray(row, column)).highest(len);
        let mut part = (10..21).flat_map(|row| (10..21).map(move |column| row * 30 + column));
        assert!(part.all(|cell| chosen.contains(&cell)) && chosen.contains(&(2 * 30 + 25)));
    }

    #[test]
    fn a_surface_has_no_background_whether_it_is_plain_or_has_a_grain() {
        let grain = |_, column: usize| 0.5 + 0.1 * (column as f32 / 15.0).sin().powi(8);
        assert_eq!(saliency(|_, _| 0.5).part_len(), 900);
        assert_eq!(saliency(grain).part_len(), 900);
    }
}
