//! A 3 x 3 convolution by Winograd's F(4 x 4, 3 x 3), with a quarter of the multiplications.
//!
//! Along one axis, `y = A^T [(G g) * (B^T d)]` gives four outputs from six products. See Lavin and
//! Gray, "Fast Algorithms for Convolutional Neural Networks", section 4.3.

use super::workspace::isa;
use super::{Window, Workspace};
use crate::Grid;
use crate::cpu::gemm::{Instruction, Output, Panels};
use crate::cpu::pool::{LINE, Pool};
use crate::cpu::simd::{MOST_LANES, Simd, with_simd};

const WINDOW: Window = Window {
    side: 3,
    stride: 1,
    padding: 1,
};
/// The inputs under a tile of 4 x 4 outputs.
const TILE: Window = Window {
    side: 6,
    stride: 4,
    padding: 1,
};
/// Tiles that are transformed at a time, so that they stay in cache.
const TILE_BLOCK: usize = 36;
/// The transformed weights are four times as many. Wider layers than this see few tiles, and would
/// spend longer reading them than they save.
const MAX_CHANNEL_PAIRS: usize = 256 * 256;
const G: [[f32; 3]; 6] = [
    [1.0 / 4.0, 0.0, 0.0],
    [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    [0.0, 0.0, 1.0],
];

#[derive(Debug)]
pub(super) struct Winograd {
    /// One for each of the 6 x 6 elements of `G g G^T`.
    weights: Vec<Panels>,
    bias: Vec<f32>,
}

impl Winograd {
    pub fn suits(window: Window, inputs: usize, outputs: usize) -> bool {
        let fills_vectors = inputs.is_multiple_of(MOST_LANES) && outputs.is_multiple_of(MOST_LANES);
        window == WINDOW && fills_vectors && inputs * outputs <= MAX_CHANNEL_PAIRS
    }

    pub fn new(weight: &[f32], bias: &[f32]) -> Self {
        let filters = weight.as_chunks::<9>().0;
        let size = [filters.len() / bias.len(), bias.len()];
        let matrix = |element: usize| {
            let factors: [f32; 9] =
                std::array::from_fn(|tap| G[element / 6][tap / 3] * G[element % 6][tap % 3]);
            let transformed = filters.iter().map(|taps| {
                let terms = taps.iter().zip(factors);
                terms.map(|(tap, factor)| tap * factor).sum()
            });
            let columns = (&Vec::from_iter(transformed)[..], size[0]);
            Panels::from_columns(Instruction::F32(isa()), size, columns, &Pool::default())
        };
        Self {
            weights: (0..36).map(matrix).collect(),
            bias: bias.to_vec(),
        }
    }

    pub fn add_to(&self, input: &[f32], grid: Grid, total: &mut [f32], workspace: &Workspace) {
        let (inputs, outputs) = (grid.channels, self.bias.len());
        let across = grid.width.div_ceil(4);
        let per_sample = grid.height.div_ceil(4) * across;
        let tiles = input.len() / grid.size() * per_sample;
        let block = tiles.div_ceil(tiles.div_ceil(TILE_BLOCK));
        // The extra line keeps a tile's 36 elements out of one cache set.
        let [lowered_len, product_len] = [inputs, outputs].map(|len| block * len + LINE);
        let mut lowered = workspace.take(36 * lowered_len);
        let mut products = workspace.take(36 * product_len);

        for first in (0..tiles).step_by(block) {
            let rows = block.min(tiles - first);
            let first_pixel = |row: usize| (first + row) / per_sample * grid.pixels();
            let position =
                |row: usize| [(first + row) % per_sample / across, (first + row) % across];
            with_simd!(isa(), simd => for row in 0..rows {
                let input = &input[first_pixel(row) * inputs..];
                let lowered = &mut lowered[row * inputs..];
                lower(simd, input, grid, position(row), lowered, lowered_len);
            });
            for (element, weight) in self.weights.iter().enumerate() {
                let product = Output::replacing(&mut products[element * product_len..], outputs);
                weight.multiply(
                    0,
                    rows,
                    (&lowered[element * lowered_len..], inputs),
                    product,
                );
            }
            with_simd!(isa(), simd => for row in 0..rows {
                let products = &products[row * outputs..];
                let total = &mut total[first_pixel(row) * outputs..];
                self.raise(simd, products, product_len, grid, position(row), total);
            });
        }
    }

    /// Adds `A^T m A` and the bias to a tile of `total`.
    #[inline(always)]
    fn raise<S: Simd>(
        &self,
        simd: S,
        products: &[f32],
        element_stride: usize,
        grid: Grid,
        [y, x]: [usize; 2],
        total: &mut [f32],
    ) {
        let zero = simd.splat(0.0);
        for channel in (0..self.bias.len()).step_by(S::LANES) {
            let mut columns = [[zero; 4]; 6];
            for (j, column) in columns.iter_mut().enumerate() {
                let mut line = [zero; 6];
                for (i, value) in line.iter_mut().enumerate() {
                    *value = simd.load(products, (i * 6 + j) * element_stride + channel);
                }
                *column = raise_line(simd, line);
            }
            let bias = simd.load(&self.bias, channel);
            for (i, row) in (4 * y..grid.height).take(4).enumerate() {
                let [a, b, c, d, e, f] = &columns;
                let line = raise_line(simd, [a[i], b[i], c[i], d[i], e[i], f[i]]);
                for (value, column) in line.into_iter().zip(4 * x..grid.width) {
                    let at = (row * grid.width + column) * self.bias.len() + channel;
                    let sum = simd.add(simd.load(total, at), simd.add(value, bias));
                    simd.store(total, at, sum);
                }
            }
        }
    }
}

/// Writes `B^T d B` for a tile of `input`.
#[inline(always)]
fn lower<S: Simd>(
    simd: S,
    input: &[f32],
    grid: Grid,
    [y, x]: [usize; 2],
    lowered: &mut [f32],
    element_stride: usize,
) {
    let zero = simd.splat(0.0);
    let (rows, top) = TILE.covered(y, grid.height);
    let (columns, left) = TILE.covered(x, grid.width);
    for channel in (0..grid.channels).step_by(S::LANES) {
        let mut tile = [[zero; 6]; 6];
        for (row, transformed) in rows.clone().zip(&mut tile[top..]) {
            let mut line = [zero; 6];
            for (j, value) in line.iter_mut().enumerate() {
                let column = (columns.start + j).wrapping_sub(left);
                if column < columns.end {
                    *value =
                        simd.load(input, (row * grid.width + column) * grid.channels + channel);
                }
            }
            *transformed = lower_line(simd, line);
        }
        for j in 0..6 {
            let [a, b, c, d, e, f] = &tile;
            let line = lower_line(simd, [a[j], b[j], c[j], d[j], e[j], f[j]]);
            for (i, value) in line.into_iter().enumerate() {
                simd.store(lowered, (i * 6 + j) * element_stride + channel, value);
            }
        }
    }
}

/// `B^T`.
#[inline(always)]
fn lower_line<S: Simd>(s: S, [a, b, c, d, e, f]: [S::Vector; 6]) -> [S::Vector; 6] {
    let (even, odd) = (plus(s, e, -4.0, c), plus(s, d, -4.0, b));
    let (near_even, near_odd) = (s.sub(e, c), s.sub(d, b));
    [
        plus(s, plus(s, e, -5.0, c), 4.0, a),
        s.add(even, odd),
        s.sub(even, odd),
        plus(s, near_even, 2.0, near_odd),
        plus(s, near_even, -2.0, near_odd),
        plus(s, plus(s, f, -5.0, d), 4.0, b),
    ]
}

/// `A^T`.
#[inline(always)]
fn raise_line<S: Simd>(s: S, [a, b, c, d, e, f]: [S::Vector; 6]) -> [S::Vector; 4] {
    let (near_even, near_odd) = (s.add(b, c), s.sub(b, c));
    let (far_even, far_odd) = (s.add(d, e), s.sub(d, e));
    [
        s.add(a, s.add(near_even, far_even)),
        plus(s, near_odd, 2.0, far_odd),
        plus(s, near_even, 4.0, far_even),
        plus(s, s.add(near_odd, f), 8.0, far_odd),
    ]
}

/// `base + factor * vector`.
#[inline(always)]
fn plus<S: Simd>(simd: S, base: S::Vector, factor: f32, vector: S::Vector) -> S::Vector {
    simd.mul_add(simd.splat(factor), vector, base)
}
