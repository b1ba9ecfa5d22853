//! Where an image has edges, and in which direction they face.
//!
//! Reconstruction spends the codes on large, bright shapes, so it overlooks a faint seam or weave.
//! Square roots give those their weight. The descriptor is a plain form of Dalal and Triggs,
//! "Histograms of Oriented Gradients for Human Detection".

use crate::{Error, Result, Samples};
use candle_core::{Device, Tensor};
use gpnd_kernels::{Grid, squared_distance};

/// Brighter to the right, to the left, below and above.
const DIRECTIONS: usize = 4;
const MOST_CELLS: usize = 7;
const LEAST_SIDE: usize = 8;
/// More do not improve the mean.
const MOST_IMAGES: usize = 8192;

/// Measures how far an image's edges are from those of normal images.
///
/// An image becomes the square root of its grey level. Each of up to 7 x 7 cells gives the root of
/// its mean rise in four directions, and that descriptor is scaled to length 1.
#[derive(Clone, Debug)]
pub struct Edges {
    grid: Grid,
    mean: Vec<f32>,
}

impl Edges {
    /// Added to a grey level, or its root would make an edge of invisible noise on a black ground.
    pub const LEVEL_FLOOR: f32 = 0.05;
    /// Added to a cell's mean rise, likewise.
    pub const RISE_FLOOR: f32 = 0.005;

    /// Whether images of this shape have room for cells.
    pub fn suit(grid: Grid) -> bool {
        grid.height.min(grid.width) >= LEAST_SIDE
    }

    /// From the stored `mean` descriptor of images with the shape `grid`.
    ///
    /// # Errors
    /// [`Error::Mismatched`] if no such images have that mean.
    pub fn new(grid: Grid, mean: Vec<f32>) -> Result<Self> {
        let is_possible = mean.iter().all(|value| (0.0..=1.0).contains(value));
        if !(Self::suit(grid) && mean.len() == descriptor_len(grid) && is_possible) {
            return Err(Error::Mismatched("the edges are not of such images"));
        }
        Ok(Self { grid, mean })
    }

    /// The `images` have the shape `grid`, which must [suit](Self::suit).
    pub(crate) fn fit(images: &dyn Samples, grid: Grid) -> Result<Self> {
        let chosen = (0..images.count()).step_by(images.count().div_ceil(MOST_IMAGES));
        let share = 1.0 / chosen.len() as f32;
        let (mut image, mut mean) = (vec![0.0; grid.size()], vec![0.0; descriptor_len(grid)]);
        for index in chosen {
            images.copy(index, &mut image);
            for (mean, value) in mean.iter_mut().zip(describe(&image, grid)) {
                *mean += share * value;
            }
        }
        Self::new(grid, mean)
    }

    /// That of normal images' descriptors. They go by direction, then by the cells' rows and columns.
    pub fn mean(&self) -> &[f32] {
        &self.mean
    }

    /// The row-major matrices that take the mean rise in each cell, down and across. Each has a row
    /// for each step between pixels, and comes with its shape.
    pub fn pooling(&self) -> [(Vec<f32>, [usize; 2]); 2] {
        [self.grid.height, self.grid.width].map(|side| {
            let cells = cells(side);
            let mut matrix = vec![0.0; (side - 1) * cells.len()];
            for (column, cell) in cells.clone().enumerate() {
                for step in cell.clone() {
                    matrix[step * cells.len() + column] = 1.0 / cell.len() as f32;
                }
            }
            (matrix, [side - 1, cells.len()])
        })
    }

    /// The squared distance of an `image`'s descriptor from the mean.
    pub(crate) fn distance(&self, image: &[f32]) -> f64 {
        squared_distance(&describe(image, self.grid), &self.mean)
    }

    /// The same for `(N, H, W, C)` images on the CPU, in operations that candle can differentiate.
    pub(crate) fn distances(&self, images: &Tensor) -> candle_core::Result<Tensor> {
        let [rows, columns] = [self.grid.height - 1, self.grid.width - 1];
        let levels = (images.mean(3)?.relu()? + f64::from(Self::LEVEL_FLOOR))?.sqrt()?;
        let from = |row, column| levels.narrow(1, row, rows)?.narrow(2, column, columns);
        let (right, below) = ((from(0, 1)? - from(0, 0)?)?, (from(1, 0)? - from(0, 0)?)?);
        let rises = Tensor::stack(&[&right, &right.neg()?, &below, &below.neg()?], 1)?.relu()?;
        let [down, across] =
            (self.pooling()).map(|(matrix, shape)| Tensor::from_vec(matrix, &shape, &Device::Cpu));
        let means = (down?.t()?).broadcast_matmul(&rises.broadcast_matmul(&across?)?)?;
        let squares = (means.flatten_from(1)? + f64::from(Self::RISE_FLOOR))?;
        let descriptors = squares.broadcast_div(&squares.sum_keepdim(1)?)?.sqrt()?;
        let mean = Tensor::new(&self.mean[..], &Device::Cpu)?;
        descriptors.broadcast_sub(&mean)?.sqr()?.sum(1)
    }
}

/// The steps between pixels that each cell along a `side` has.
fn cells(side: usize) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + Clone {
    let count = MOST_CELLS.min((side - 1) / 2);
    let start = move |cell: usize| (cell * (side - 1)).div_ceil(count);
    (0..count).map(move |cell| start(cell)..start(cell + 1))
}

fn descriptor_len(grid: Grid) -> usize {
    DIRECTIONS * cells(grid.height).len() * cells(grid.width).len()
}

fn describe(image: &[f32], grid: Grid) -> Vec<f32> {
    let (width, share) = (grid.width, 1.0 / grid.channels as f32);
    let mut levels = match grid.channels {
        1 => image.to_vec(),
        channels => Vec::from_iter(image.chunks(channels).map(|it| it.iter().sum())),
    };
    for level in &mut levels {
        *level = ((*level * share).max(0.0) + Edges::LEVEL_FLOOR).sqrt();
    }

    let columns = Vec::from_iter(cells(width));
    let mut squares: Vec<f32> = Vec::with_capacity(descriptor_len(grid));
    // Whole rows are added up first, which the compiler can vectorise.
    let mut sums = vec![0.0; width - 1];
    for (low, high) in [(0, 1), (1, 0), (0, width), (width, 0)] {
        for rows in cells(grid.height) {
            sums.fill(0.0);
            for row in rows.clone() {
                let steps = (levels[row * width + low..].iter()).zip(&levels[row * width + high..]);
                for (sum, (low, high)) in sums.iter_mut().zip(steps) {
                    *sum += (high - low).max(0.0);
                }
            }
            squares.extend(columns.iter().map(|cell| {
                let sum: f32 = sums[cell.clone()].iter().sum();
                sum / (rows.len() * cell.len()) as f32 + Edges::RISE_FLOOR
            }));
        }
    }
    let total: f32 = squares.iter().sum();
    for square in &mut squares {
        *square = (*square / total).sqrt();
    }
    squares
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    #[test]
    fn a_step_fills_one_direction_of_the_cells_that_it_crosses() {
        let grid = Grid {
            height: 9,
            width: 9,
            channels: 1,
        };
        // Cells of 2 x 2 steps. The third row of them has the step, which rises upward.
        let image = Vec::from_iter((0..81).map(|at| f32::from(at / 9 < 5)));
        let rise = (1.05f64.sqrt() - 0.05f64.sqrt()) / 2.0;
        let total = 4.0 * rise + 64.0 * 0.005;
        let found = describe(&image, grid);
        assert_eq!(found.len(), 64);
        for (at, value) in found.into_iter().enumerate() {
            let square = 0.005 + if (56..60).contains(&at) { rise } else { 0.0 };
            assert!(
                (f64::from(value) - (square / total).sqrt()).abs() < 1e-6,
                "{at}"
            );
        }
    }

    #[test]
    fn candle_gives_the_same_distances_for_an_oblong_colour_image() -> Result<()> {
        let grid = Grid {
            height: 10,
            width: 19,
            channels: 3,
        };
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut image = || -> [f32; 570] { std::array::from_fn(|_| rng.random()) };
        let (normal, new) = (Vec::from_iter((0..40).map(|_| image())), image());
        let edges = Edges::fit(&normal, grid)?;
        let batch = Tensor::from_slice(&new, &grid.batch(1), &Device::Cpu)?;
        let found = f64::from(edges.distances(&batch)?.to_vec1::<f32>()?[0]);
        assert!((found / edges.distance(&new) - 1.0).abs() < 1e-3, "{found}");
        assert!(Edges::new(Grid { height: 19, ..grid }, edges.mean).is_err());
        Ok(())
    }
}
