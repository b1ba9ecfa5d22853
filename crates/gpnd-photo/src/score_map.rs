//! A score for each position in an image.

use gpnd_density::{Result, check};

/// The most values in a map: those of a 16,384 px square.
const MAX_LEN: usize = 1 << 28;

/// Scores on a grid of equal cells that cover an image, row by row.
#[derive(Debug, Clone, PartialEq)]
pub struct ScoreMap {
    values: Vec<f32>,
    height: usize,
    width: usize,
}

impl ScoreMap {
    /// Takes `height` rows of `width` values.
    ///
    /// # Errors
    /// There are not that many, there are none or over 2^28, or one is not finite.
    pub fn new(values: Vec<f32>, height: usize, width: usize) -> Result<Self> {
        check::length("the map", values.len(), checked_len(height, width)?)?;
        check::finite("the map", &values)?;
        Ok(Self {
            values,
            height,
            width,
        })
    }

    /// The scores, row by row.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The numbers of rows and columns.
    pub fn size(&self) -> [usize; 2] {
        [self.height, self.width]
    }

    /// The map of the same image on another grid, such as its pixels: linear between the cells'
    /// middles, and level beyond the outermost.
    ///
    /// # Errors
    /// It would have no values, or over 2^28.
    pub fn resized(&self, height: usize, width: usize) -> Result<Self> {
        checked_len(height, width)?;
        Ok(self.filtered([height, width], |from, to, index| {
            let centre = ((index as f64 + 0.5) * from as f64 / to as f64 - 0.5).max(0.0);
            let (before, past) = (centre as usize, centre.fract() as f32);
            vec![(before, 1.0 - past), ((before + 1).min(from - 1), past)]
        }))
    }

    /// Smoothed by a Gaussian whose deviation is `cells`, with no padding at the edges.
    pub fn blurred(&self, cells: f32) -> Self {
        let reach = (3.0 * cells).ceil() as usize;
        self.filtered(self.size(), |len, _, index| {
            let near = index.saturating_sub(reach)..len.min(index + reach + 1);
            let weight = |at: usize| (-0.5 * (at.abs_diff(index) as f32 / cells).powi(2)).exp();
            let total: f32 = near.clone().map(weight).sum();
            near.map(|at| (at, weight(at) / total)).collect()
        })
    }

    /// The mean of the highest `count` values: of at least one, and at most all.
    pub fn mean_of_highest(&self, count: usize) -> f64 {
        let count = count.clamp(1, self.values.len());
        let mut values = self.values.clone();
        values.select_nth_unstable_by(count - 1, |a, b| b.total_cmp(a));
        values[..count].iter().copied().map(f64::from).sum::<f64>() / count as f64
    }

    /// Each score changed by `map`, which must keep it finite.
    pub fn mapped(mut self, map: impl Fn(f32) -> f32) -> Self {
        self.values
            .iter_mut()
            .for_each(|value| *value = map(*value));
        self
    }

    /// The higher score of each cell, here and in an `other` map of the same size.
    pub(crate) fn max(mut self, other: &Self) -> Self {
        for (value, other) in self.values.iter_mut().zip(&other.values) {
            *value = value.max(*other);
        }
        self
    }

    /// Along each axis, `taps(old length, new length, index)` gives the positions to sum, weighted.
    fn filtered(
        &self,
        [height, width]: [usize; 2],
        taps: impl Fn(usize, usize, usize) -> Vec<(usize, f32)>,
    ) -> Self {
        let across: Vec<_> = (0..width).map(|x| taps(self.width, width, x)).collect();
        let mut rows = Vec::with_capacity(self.height * width);
        for row in self.values.chunks(self.width) {
            let sum = |taps: &Vec<(usize, f32)>| -> f32 {
                taps.iter().map(|&(x, weight)| weight * row[x]).sum()
            };
            rows.extend(across.iter().map(sum));
        }
        // This pass comes last, since it vectorises and a heat map has many more rows than cells.
        let mut values = vec![0.0; height * width];
        for (y, line) in values.chunks_mut(width).enumerate() {
            for (row, weight) in taps(self.height, height, y) {
                for (sum, value) in line.iter_mut().zip(&rows[row * width..]) {
                    *sum += weight * value;
                }
            }
        }
        Self {
            values,
            height,
            width,
        }
    }
}

fn checked_len(height: usize, width: usize) -> Result<usize> {
    let len = height.saturating_mul(width);
    check::within("the cells in a map", len as f64, 1.0..=MAX_LEN as f64)?;
    Ok(len)
}
