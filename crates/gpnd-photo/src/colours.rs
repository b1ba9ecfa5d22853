//! The colours of a photograph's cells. A backbone is trained to disregard colour, and does not see
//! the background at all.

use crate::{ImageFeatures, Result, ScoreMap};
use gpnd_backbone::Grid;

/// One of the two sets of cells whose colours are judged, each against its own kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// The cells that the backbone sees.
    Part,
    /// Any others.
    Background,
}

impl Area {
    /// In the order of [`PhotoModel::colours`](crate::PhotoModel::colours).
    pub const ALL: [Self; 2] = [Self::Part, Self::Background];
    /// Added to a colour before its logarithm, so that the noise of dark cells does not count.
    pub const BLACK: f32 = 0.05;
    /// The deviations, in cells, of the smoothing that gives a cell's own colour and its surroundings'.
    pub const BLURS: [f32; 2] = [0.7, 2.5];
    /// The length of a cell's description.
    pub(crate) const DIM: usize = 6;

    /// That of its term of the score.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Part => "colour",
            Self::Background => "background",
        }
    }

    /// In ascending order.
    pub(crate) fn cells(self, features: &ImageFeatures) -> Vec<usize> {
        let is_inside =
            |cell: &usize| features.seen.binary_search(cell).is_ok() == (self == Self::Part);
        (0..features.cells()).filter(is_inside).collect()
    }

    /// For each of its cells, the logarithms of red, green and blue less their mean over the area, and
    /// then less those of the cell's surroundings. A brighter lamp changes neither.
    pub(crate) fn describe(self, features: &ImageFeatures) -> Result<Vec<f32>> {
        let cells = self.cells(features);
        let map = |value: &dyn Fn(usize) -> f32| {
            let mut values = vec![0.0; features.cells()];
            cells.iter().for_each(|&cell| values[cell] = value(cell));
            let map = ScoreMap::new(values, features.size[0], features.size[1]);
            map.map(|map| Self::BLURS.map(|blur| map.blurred(blur)))
        };
        let weights = map(&|_| 1.0)?;
        let mut points = vec![0.0; cells.len() * Self::DIM];
        for channel in 0..3 {
            let colour = |cell: usize| features.colours[3 * cell + channel];
            let sums = map(&|cell| (colour(cell).max(0.0) + Self::BLACK).ln())?;
            for (point, &cell) in points.chunks_mut(Self::DIM).zip(&cells) {
                let [own, around] =
                    [0, 1].map(|at| sums[at].values()[cell] / weights[at].values()[cell]);
                (point[channel], point[3 + channel]) = (own, own - around);
            }
        }
        let own = points.chunks(Self::DIM).flat_map(|point| &point[..3]);
        let level = own.map(|&value| f64::from(value)).sum::<f64>() / (3 * cells.len()) as f64;
        for point in points.chunks_mut(Self::DIM) {
            point[..3]
                .iter_mut()
                .for_each(|value| *value -= level as f32);
        }
        Ok(points)
    }
}

/// The mean red, green and blue of each cell of a grey or RGB `image`.
pub(crate) fn of_cells(image: &[f32], grid: Grid, cell: usize) -> Vec<f32> {
    let means = cell_means(image, grid, cell);
    let colours = means.chunks(grid.channels);
    colours
        .flat_map(|colour| colour.iter().cycle().take(3))
        .copied()
        .collect()
}

/// The mean of each channel in each cell of `image`, which are `cell` pixels wide.
pub(crate) fn cell_means(image: &[f32], grid: Grid, cell: usize) -> Vec<f32> {
    let (channels, line_len) = (grid.channels, grid.width * grid.channels);
    let mut means = Vec::with_capacity(image.len() / (cell * cell));
    for band in image.chunks_exact(cell * line_len) {
        let mut sums = vec![0.0; line_len];
        for line in band.chunks_exact(line_len) {
            sums.iter_mut()
                .zip(line)
                .for_each(|(sum, value)| *sum += value);
        }
        for sums in sums.chunks_exact(cell * channels) {
            let total = |channel: usize| sums[channel..].iter().step_by(channels).sum::<f32>();
            means.extend((0..channels).map(|channel| total(channel) / (cell * cell) as f32));
        }
    }
    means
}
