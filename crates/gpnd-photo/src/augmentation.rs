//! Copies of a photograph as another shot might have shown it: turned, shifted, blurred and brightened.

use crate::points::{squared_distance, squared_length};
use gpnd_backbone::Grid;
use gpnd_kernels::frozen::vectorised;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use std::f32::consts::{PI, TAU};

/// The most that a part in a fixture turns, three degrees.
const MOST_TURN: f32 = 3.0 * PI / 180.0;
/// In pixels. Half a patch brings every place into the middle of one.
const MOST_SHIFT: f32 = 7.0;
/// Of the logarithm of the brightness.
const MOST_GAIN: f32 = 0.15;
/// Few photographs get more copies, to about this many views in all, with at most so many copies each.
const FIXED_VIEWS: (usize, usize) = (96, 3);
/// The same for a loose part.
const LOOSE_VIEWS: (usize, usize) = (512, 23);
/// A part is loose if turning brings its photographs this much nearer to each other.
const LOOSE: f32 = 0.7;

/// Which copies of each photograph a fit learns from. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Augmentation {
    /// How many. The first is always a slight one.
    pub copies: usize,
    /// Whether the part may lie any way round, so that the other copies do too.
    pub is_loose: bool,
    seed: u64,
}

impl Augmentation {
    /// For `count` photographs, of which these `images` of the shape `grid` are some.
    pub(crate) fn new(count: usize, images: &[Vec<f32>], grid: Grid, seed: u64) -> Self {
        let is_loose = is_loose(images, grid);
        let (views, most) = if is_loose { LOOSE_VIEWS } else { FIXED_VIEWS };
        Self {
            copies: (views / count.max(1)).clamp(2, most + 1) - 1,
            is_loose,
            seed,
        }
    }

    /// Makes `image`, the photograph with this `index`, into one of its copies, which count from 1.
    pub(crate) fn apply(self, index: usize, copy: usize, image: &mut [f32], grid: Grid) {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream((index as u64) << 8 | copy as u64);
        let mut within = |most: f32| rng.random_range(-most..most);
        let is_turned = self.is_loose && copy > 1;
        let (sin, cos) = within(if is_turned { PI } else { MOST_TURN }).sin_cos();
        let (shift, gain) = (
            [within(MOST_SHIFT), within(MOST_SHIFT)],
            within(MOST_GAIN).exp(),
        );
        let (blur, original) = (within(1.0).abs(), image.to_vec());
        let middle = [grid.height, grid.width].map(|len| (len - 1) as f32 / 2.0);
        let white = original.iter().copied().fold(1.0, f32::max);
        let (channels, line_len) = (grid.channels, grid.width * grid.channels);
        let (mut rows, mut columns) = (Taps::new(grid.width), Taps::new(grid.width));
        for (y, line) in image.chunks_exact_mut(line_len).enumerate() {
            let y = y as f32 - middle[0];
            rows.place(middle[0] + shift[0] + cos * y - sin * middle[1], sin, blur);
            columns.place(middle[1] + shift[1] - cos * middle[1] - sin * y, cos, blur);
            for (x, pixel) in line.chunks_exact_mut(channels).enumerate() {
                let (rows, down) = rows.at(x, grid.height, is_turned);
                let (columns, across) = columns.at(x, grid.width, is_turned);
                for (channel, value) in pixel.iter_mut().enumerate() {
                    let mut sums = [0.0; 4];
                    for (row, weight) in rows.into_iter().zip(down) {
                        for (sum, column) in sums.iter_mut().zip(columns) {
                            *sum += weight * original[row * line_len + column * channels + channel];
                        }
                    }
                    let sum: f32 = (0..4).map(|tap| across[tap] * sums[tap]).sum();
                    *value = (gain * sum).min(white);
                }
            }
        }
    }
}

/// Along one axis, the four pixels that each pixel of a copy's line is made of.
struct Taps {
    second: Vec<f32>,
    weights: Vec<[f32; 4]>,
}

impl Taps {
    fn new(len: usize) -> Self {
        Self {
            second: vec![0.0; len],
            weights: vec![[0.0; 4]; len],
        }
    }

    /// For a line that comes from `start`, and from a `step` further for each pixel.
    fn place(&mut self, start: f32, step: f32, blur: f32) {
        vectorised(
            #[inline(always)]
            || {
                for (x, (second, weights)) in
                    self.second.iter_mut().zip(&mut self.weights).enumerate()
                {
                    let place = start + step * x as i32 as f32;
                    *second = place.floor();
                    *weights = cubic_weights(place - *second, blur);
                }
            },
        )
    }

    /// Their places among `len`, and their weights.
    #[inline(always)]
    fn at(&self, x: usize, len: usize, is_turned: bool) -> ([usize; 4], [f32; 4]) {
        let (second, last) = (self.second[x] as isize, len as isize - 1);
        let mut places = [second - 1, second, second + 1, second + 2];
        if second < 1 || second + 2 > last {
            for at in &mut places {
                // A mirror continues a surface, but would put a second part into the corners.
                let inside = if is_turned {
                    *at
                } else {
                    last - (last - at.abs()).abs()
                };
                *at = inside.clamp(0, last);
            }
        }
        (places.map(|at| at as usize), self.weights[x])
    }
}

/// The weights of four pixels for a place that is `past` the second: Catmull and Rom's sharp ones at a
/// `blur` of 0, and the smooth B-spline's at 1.
#[inline(always)]
fn cubic_weights(past: f32, blur: f32) -> [f32; 4] {
    let outer = |t: f32| (1.0 - t).powi(2) * (blur * (1.0 - t) / 6.0 - (1.0 - blur) * t / 2.0);
    let inner = |t: f32| 1.0 - blur / 3.0 + t * t * (1.5 * blur - 2.5 + (1.5 - blur) * t);
    [
        outer(past),
        inner(past),
        inner(1.0 - past),
        outer(1.0 - past),
    ]
}

/// Whether the `images` differ mostly by a turn about their middle.
fn is_loose(images: &[Vec<f32>], grid: Grid) -> bool {
    let rings: Vec<_> = images.iter().map(|image| polar(image, grid)).collect();
    let (mut as_shot, mut turned) = (0.0, 0.0);
    for (at, first) in rings.iter().enumerate() {
        for second in &rings[..at] {
            let twice = second.repeat(2);
            let distance = |sector: usize| {
                squared_distance(first, &twice[sector * RINGS..][..first.len()]).sqrt()
            };
            as_shot += distance(0);
            turned += (0..SECTORS).map(distance).fold(f32::INFINITY, f32::min);
        }
    }
    turned < LOOSE * as_shot
}

const SECTORS: usize = 24;
const RINGS: usize = 6;

/// The brightness in each sector's rings of the largest circle, with mean 0 and length 1.
fn polar(image: &[f32], grid: Grid) -> Vec<f32> {
    let radius = grid.height.min(grid.width) as f32 / 2.0;
    let mut bins = [(0.0, 0.0f32); SECTORS * RINGS];
    // An odd step, which falls on each channel in turn.
    for (at, value) in image.iter().enumerate().step_by(7) {
        let y = (at / grid.channels / grid.width) as f32 - grid.height as f32 / 2.0;
        let x = (at / grid.channels % grid.width) as f32 - grid.width as f32 / 2.0;
        let ring = (x.hypot(y) / radius * RINGS as f32) as usize;
        let sector = ((y.atan2(x) / TAU + 1.0) * SECTORS as f32) as usize % SECTORS;
        if ring < RINGS {
            let (sum, count) = &mut bins[sector * RINGS + ring];
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
    }
    let means = bins.map(|(sum, count)| sum / count.max(1.0));
    let level = means.iter().sum::<f32>() / means.len() as f32;
    let centred = means.map(|mean| mean - level);
    let length = squared_length(&centred).sqrt().max(f32::MIN_POSITIVE);
    centred.map(|value| value / length).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRID: Grid = Grid {
        height: 200,
        width: 240,
        channels: 1,
    };

    /// A bright pin from the middle, at an `angle`.
    fn pin(angle: f32) -> Vec<f32> {
        let shade = |at: usize| {
            let (y, x) = ((at / 240) as f32 - 100.0, (at % 240) as f32 - 120.0);
            let (along, off) = (
                x * angle.cos() + y * angle.sin(),
                y * angle.cos() - x * angle.sin(),
            );
            if (0.0..80.0).contains(&along) && off.abs() < 14.0 {
                0.8
            } else {
                0.2
            }
        };
        (0..GRID.size()).map(shade).collect()
    }

    #[test]
    fn only_a_part_that_was_shot_any_way_round_is_turned_far() {
        for (step, is_loose) in [(0.01, false), (0.9, true)] {
            let images: Vec<_> = (0..8u8).map(|at| pin(step * f32::from(at))).collect();
            let augmentation = Augmentation::new(8, &images, GRID, 0);
            assert_eq!(augmentation.is_loose, is_loose);
            let stays = |copy| {
                let mut image = pin(0.0);
                augmentation.apply(0, copy, &mut image, GRID);
                assert!(image != images[0] && (0.17..0.24).contains(&image[0]));
                image[100 * 240 + 180] > 0.6
            };
            assert!(stays(1));
            assert_eq!((2..=augmentation.copies).all(stays), !is_loose);
        }
    }

    #[test]
    fn the_weights_keep_a_slope_at_any_blur() {
        for (past, blur) in [(0.0, 0.0), (0.3, 0.0), (0.7, 0.4), (0.2, 1.0)] {
            let line = cubic_weights(past, blur)
                .into_iter()
                .zip([4.0, 5.0, 6.0, 7.0]);
            let value: f32 = line.map(|(weight, value)| weight * value).sum();
            assert!((value - 5.0 - past).abs() < 1e-5);
        }
    }
}
