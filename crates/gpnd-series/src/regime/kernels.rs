//! The two loops that take the time. Each sum has a fixed order, so it is the same in any batch.

use pulp::{Arch, Simd, WithSimd};
use serde::{Deserialize, Serialize};

/// Points that are compared at once.
const LANES: usize = 32;
/// Queries that share each load of those.
const QUERIES: usize = 4;

/// Writes the `row` times the row-major `matrix` to `out`.
pub(super) fn product(row: &[f32], matrix: &[f32], out: &mut [f32]) {
    struct Product<'a>(&'a [f32], &'a [f32], &'a mut [f32]);
    impl WithSimd for Product<'_> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) {
            let Self(row, matrix, out) = self;
            let width = out.len();
            let done = columns::<32>(row, matrix, out, 0);
            let done = columns::<8>(row, matrix, out, done);
            let done = columns::<1>(row, matrix, out, done);
            debug_assert_eq!(done, width);
        }
    }

    /// Goes on from column `first` in runs of `N`, whose sums stay in registers.
    #[inline(always)]
    fn columns<const N: usize>(
        row: &[f32],
        matrix: &[f32],
        out: &mut [f32],
        mut first: usize,
    ) -> usize {
        while first + N <= out.len() {
            let mut sums = [0.0f32; N];
            for (factor, line) in row.iter().zip(matrix.chunks_exact(out.len())) {
                for (sum, entry) in sums.iter_mut().zip(&line[first..first + N]) {
                    *sum = factor.mul_add(*entry, *sum);
                }
            }
            out[first..first + N].copy_from_slice(&sums);
            first += N;
        }
        first
    }
    Arch::new().dispatch(Product(row, matrix, out));
}

/// A value for each point of a run. A vector that straddles cache lines takes twice as long to load.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(transparent)]
#[repr(align(64))]
struct Lanes([f32; LANES]);

/// Normal points, among which the nearest is searched for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Points {
    dim: usize,
    /// For each run of points: half of their squared lengths, and then each coordinate, side by side.
    blocks: Vec<Lanes>,
}

impl Points {
    /// Without any, there is the origin.
    pub fn new(points: &[&[f32]], dim: usize) -> Self {
        let mut blocks = vec![Lanes([0.0; LANES]); points.len().div_ceil(LANES).max(1) * (dim + 1)];
        for (number, block) in blocks.chunks_exact_mut(dim + 1).enumerate() {
            // The last block is filled up from the start.
            for (lane, point) in points
                .iter()
                .cycle()
                .skip(number * LANES)
                .take(LANES)
                .enumerate()
            {
                block[0].0[lane] = 0.5 * point.iter().map(|value| value * value).sum::<f32>();
                block[1..]
                    .iter_mut()
                    .zip(*point)
                    .for_each(|(lanes, value)| lanes.0[lane] = *value);
            }
        }
        Self { dim, blocks }
    }

    pub fn is_sound(&self, dim: usize) -> bool {
        self.dim == dim && !self.blocks.is_empty() && self.blocks.len().is_multiple_of(dim + 1)
    }

    pub fn point(&self, index: usize) -> impl Iterator<Item = f32> {
        let block = &self.blocks[index / LANES * (self.dim + 1)..][1..=self.dim];
        block.iter().map(move |lanes| lanes.0[index % LANES])
    }

    /// The index of the point nearest to each of the `queries`, which lie end to end.
    pub fn nearest(&self, queries: &[f32]) -> Vec<usize> {
        struct Search<'a>(&'a Points, &'a [f32]);
        impl WithSimd for Search<'_> {
            type Output = Vec<usize>;

            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) -> Vec<usize> {
                let Self(points, queries) = self;
                let mut found = Vec::with_capacity(queries.len() / points.dim);
                let groups = queries.chunks_exact(QUERIES * points.dim);
                let rest = groups.remainder().chunks_exact(points.dim);
                for group in groups {
                    found.extend(points.search::<S, QUERIES>(simd, group));
                }
                for query in rest {
                    found.extend(points.search::<S, 1>(simd, query));
                }
                found
            }
        }
        Arch::new().dispatch(Search(self, queries))
    }

    /// The nearest point `p` to `q` has the least `|p|² / 2 - p q`. Of equally near ones, the first wins.
    #[inline(always)]
    fn search<S: Simd, const N: usize>(&self, simd: S, queries: &[f32]) -> [usize; N] {
        let queries: [&[f32]; N] =
            std::array::from_fn(|number| &queries[number * self.dim..][..self.dim]);
        let mut least = [simd.splat_f32s(f32::INFINITY); N];
        let mut places = [simd.splat_u32s(0); N];
        for (number, block) in self.blocks.chunks_exact(self.dim + 1).enumerate() {
            for part in (0..LANES / S::F32_LANES).step_by(2) {
                let load = |Lanes(lanes): &Lanes| {
                    let vectors = S::as_simd_f32s(lanes).0;
                    [vectors[part], vectors[part + 1]]
                };
                let mut sums = [load(&block[0]); N];
                for (axis, lanes) in block[1..].iter().enumerate() {
                    let coordinates = load(lanes);
                    for query in 0..N {
                        let factor = simd.splat_f32s(queries[query][axis]);
                        for half in 0..2 {
                            sums[query][half] = simd.negate_mul_add_f32s(
                                factor,
                                coordinates[half],
                                sums[query][half],
                            );
                        }
                    }
                }
                for half in [0, 1] {
                    let place =
                        simd.splat_u32s((number * LANES + (part + half) * S::F32_LANES) as u32);
                    for query in 0..N {
                        let is_nearer = simd.less_than_f32s(sums[query][half], least[query]);
                        least[query] = simd.select_f32s(is_nearer, sums[query][half], least[query]);
                        places[query] = simd.select_u32s(is_nearer, place, places[query]);
                    }
                }
            }
        }
        let mut found = [0; N];
        for query in 0..N {
            let lowest = simd.reduce_min_f32s(least[query]);
            let values: &[f32] = pulp::bytemuck::cast_slice(&least[query..=query]);
            let places: &[u32] = pulp::bytemuck::cast_slice(&places[query..=query]);
            let mut first = u32::MAX;
            for lane in 0..S::F32_LANES {
                first = first.min(if values[lane] <= lowest {
                    places[lane] + lane as u32
                } else {
                    u32::MAX
                });
            }
            found[query] = if first == u32::MAX { 0 } else { first as usize };
        }
        found
    }
}
