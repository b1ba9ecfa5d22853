//! Exact nearest neighbours, by comparing a row with every reference.

use pulp::{Arch, Simd, WithSimd};

/// References that are compared at once. Their sums stay in registers.
const BLOCK: usize = 64;

/// A reference's index, and its distance.
pub(super) type Neighbour = (usize, f64);

/// The references' positions, in blocks that hold each input's values side by side.
#[derive(Clone, Debug)]
pub(super) struct Index {
    blocks: Vec<[f32; BLOCK]>,
    dim: usize,
    len: usize,
}

/// Far values are drawn in, so that a heavy tail in one input does not drown the others.
pub(super) fn position(value: f32) -> f32 {
    libm::asinhf(value)
}

impl Index {
    pub fn new(rows: &[f32], dim: usize) -> Self {
        let len = rows.len() / dim;
        let mut blocks = vec![[0.0; BLOCK]; len.div_ceil(BLOCK) * dim];
        for (index, row) in rows.chunks_exact(dim).enumerate() {
            for (lanes, &value) in blocks[index / BLOCK * dim..].iter_mut().zip(row) {
                lanes[index % BLOCK] = position(value);
            }
        }
        Self { blocks, dim, len }
    }

    /// The `count` nearest references to each of the `rows`, nearest first, among those that
    /// `admits(row, reference)`. A distance is the root of the mean square over the inputs that the
    /// row has. Of equally near references, the earlier wins.
    pub fn nearest(
        &self,
        rows: &[f32],
        count: usize,
        admits: impl Fn(usize, usize) -> bool,
    ) -> Vec<Vec<Neighbour>> {
        let positions = Vec::from_iter(rows.iter().copied().map(position));
        let found = Arch::new().dispatch(Search {
            index: self,
            positions: &positions,
            count,
            admits,
        });
        let finish = |(found, row): (Vec<(usize, f32)>, &[f32])| {
            let present = row.iter().filter(|value| !value.is_nan()).count().max(1);
            let distance = |sum| (f64::from(sum) / present as f64).sqrt();
            Vec::from_iter(found.into_iter().map(|(at, sum)| (at, distance(sum))))
        };
        let rows = rows.chunks_exact(self.dim);
        found.into_iter().zip(rows).map(finish).collect()
    }
}

struct Search<'a, F> {
    index: &'a Index,
    positions: &'a [f32],
    count: usize,
    admits: F,
}

impl<F: Fn(usize, usize) -> bool> WithSimd for Search<'_, F> {
    type Output = Vec<Vec<(usize, f32)>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        let (Index { blocks, dim, len }, count) = (self.index, self.count);
        let rows = self.positions.chunks_exact(*dim);
        let mut found = vec![Vec::<(usize, f32)>::new(); rows.len()];
        // Each block serves all rows while it is in the cache.
        for (first, block) in (0..).step_by(BLOCK).zip(blocks.chunks_exact(*dim)) {
            for (number, (row, found)) in rows.clone().zip(&mut found).enumerate() {
                let sums = squared_distances(block, row);
                let worst = found.get(count - 1).map_or(f32::INFINITY, |last| last.1);
                let mut nearer = 0u64;
                for (lane, &sum) in sums.iter().enumerate() {
                    nearer |= u64::from(sum < worst) << lane;
                }
                while nearer != 0 {
                    let lane = nearer.trailing_zeros() as usize;
                    nearer &= nearer - 1;
                    if first + lane < *len && (self.admits)(number, first + lane) {
                        let place = found.partition_point(|other| other.1 <= sums[lane]);
                        found.insert(place, (first + lane, sums[lane]));
                        found.truncate(count);
                    }
                }
            }
        }
        found
    }
}

/// Each sum is taken in the inputs' order, so it is the same in any batch and on any processor.
#[inline(always)]
fn squared_distances(block: &[[f32; BLOCK]], row: &[f32]) -> [f32; BLOCK] {
    let mut sums = [0.0f32; BLOCK];
    for (lanes, &value) in block.iter().zip(row) {
        if !value.is_nan() {
            for lane in 0..BLOCK {
                let gap = lanes[lane] - value;
                sums[lane] = gap.mul_add(gap, sums[lane]);
            }
        }
    }
    sums
}
