//! The affine warps that the critic learns to recognise.

use gpnd_kernels::Grid;

const SHIFT: f32 = 0.14;
const ZOOM: f32 = 0.74;
const SHEAR: f32 = 0.39;

/// Each `[a, b, c, d, x, y]` reads position `(u, v)` from `(a u + b v + x, c u + d v + y)`, measured
/// from the centre in fractions of the image's sides. The first changes nothing.
pub(crate) const WARPS: [[f32; 6]; 16] = [
    [1.0, 0.0, 0.0, 1.0, 0.0, 0.0],
    [1.0, 0.0, 0.0, 1.0, SHIFT, 0.0],
    [1.0, 0.0, 0.0, 1.0, -SHIFT, 0.0],
    [1.0, 0.0, 0.0, 1.0, 0.0, SHIFT],
    [1.0, 0.0, 0.0, 1.0, 0.0, -SHIFT],
    [ZOOM, 0.0, 0.0, 1.0, 0.0, 0.0],
    [1.0 / ZOOM, 0.0, 0.0, 1.0, 0.0, 0.0],
    [1.0, 0.0, 0.0, ZOOM, 0.0, 0.0],
    [1.0, 0.0, 0.0, 1.0 / ZOOM, 0.0, 0.0],
    [1.0, SHEAR, 0.0, 1.0, 0.0, 0.0],
    [1.0, -SHEAR, 0.0, 1.0, 0.0, 0.0],
    [1.0, 0.0, SHEAR, 1.0, 0.0, 0.0],
    [1.0, 0.0, -SHEAR, 1.0, 0.0, 0.0],
    [0.0, 1.0, -1.0, 0.0, 0.0, 0.0],
    [-1.0, 0.0, 0.0, -1.0, 0.0, 0.0],
    [0.0, -1.0, 1.0, 0.0, 0.0, 0.0],
];

/// One warp for one image size: bilinear, with the edge pixels continued outward.
pub(crate) struct Warp {
    channels: usize,
    /// For each pixel, the offsets and weights of the four that it mixes.
    sources: Vec<([u32; 4], [f32; 4])>,
}

impl Warp {
    pub(crate) fn new([a, b, c, d, x, y]: [f32; 6], grid: Grid) -> Self {
        let centred = |index: usize, side: usize| (index as f32 + 0.5) / side as f32 - 0.5;
        let neighbours = |centred: f32, side: usize| {
            let at = ((centred + 0.5) * side as f32 - 0.5).clamp(0.0, (side - 1) as f32);
            [
                (at as usize, 1.0 - at.fract()),
                ((at as usize + 1).min(side - 1), at.fract()),
            ]
        };
        let sources = (0..grid.pixels()).map(|pixel| {
            let (u, v) = (
                centred(pixel % grid.width, grid.width),
                centred(pixel / grid.width, grid.height),
            );
            let columns = neighbours(a * u + b * v + x, grid.width);
            let rows = neighbours(c * u + d * v + y, grid.height);
            let corners = [0, 1, 2, 3].map(|corner| (rows[corner / 2], columns[corner % 2]));
            (
                corners
                    .map(|(row, column)| ((row.0 * grid.width + column.0) * grid.channels) as u32),
                corners.map(|(row, column)| row.1 * column.1),
            )
        });
        Self {
            channels: grid.channels,
            sources: sources.collect(),
        }
    }

    pub(crate) fn apply(&self, image: &[f32], target: &mut [f32]) {
        for channel in 0..self.channels {
            let values = target[channel..].iter_mut().step_by(self.channels);
            for (value, (offsets, weights)) in values.zip(&self.sources) {
                *value = (0..4)
                    .map(|i| weights[i] * image[offsets[i] as usize + channel])
                    .sum();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warped(matrix: [f32; 6], image: &[f32], grid: Grid) -> Vec<i32> {
        let mut target = vec![0.0; image.len()];
        Warp::new(matrix, grid).apply(image, &mut target);
        target.iter().map(|value| value.round() as i32).collect()
    }

    #[test]
    fn turns_move_whole_pixels_and_shifts_blend_them() {
        let grid = Grid {
            height: 2,
            width: 2,
            channels: 2,
        };
        let image = [10.0, 1.0, 20.0, 1.0, 30.0, 3.0, 40.0, 3.0];
        assert_eq!(warped(WARPS[0], &image, grid), [10, 1, 20, 1, 30, 3, 40, 3]);
        assert_eq!(
            warped(WARPS[13], &image, grid),
            [30, 3, 10, 1, 40, 3, 20, 1]
        );
        assert_eq!(
            warped([1.0, 0.0, 0.0, 1.0, 0.25, 0.0], &image, grid),
            [15, 1, 20, 1, 35, 3, 40, 3]
        );
    }
}
