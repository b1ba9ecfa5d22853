//! Exact nearest neighbours, by comparing a row with every reference.

use pulp::{Arch, Simd, WithSimd};

/// References that are compared at once. Their sums stay in registers.
const BLOCK: usize = 64;

/// A reference's index, and its distance.
pub(crate) type Neighbour = (usize, f64);

/// The references' positions, in blocks that hold each input's values side by side.
#[derive(Clone, Debug)]
pub(crate) struct Index {
    blocks: Vec<[f32; BLOCK]>,
    dim: usize,
    len: usize,
}

/// Far values are drawn in, so that a heavy tail in one input does not drown the others.
pub(crate) fn position(value: f32) -> f32 {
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

    /// A reference's position.
    pub fn reference(&self, index: usize) -> impl Iterator<Item = f32> {
        self.blocks[index / BLOCK * self.dim..][..self.dim]
            .iter()
            .map(move |lanes| lanes[index % BLOCK])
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
        let finish = |(found, row): (Nearest, &[f32])| {
            let present = row.iter().filter(|value| !value.is_nan()).count().max(1);
            let distance = |sum| (f64::from(sum) / present as f64).sqrt();
            Vec::from_iter(found.sorted().map(|(at, sum)| (at, distance(sum))))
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
    type Output = Vec<Nearest>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        let Index { blocks, dim, len } = self.index;
        let rows = self.positions.chunks_exact(*dim);
        let mut found = Vec::from_iter(rows.clone().map(|_| Nearest::new(self.count)));
        // Each block serves all rows while it is in the cache.
        for (first, block) in (0..).step_by(BLOCK).zip(blocks.chunks_exact(*dim)) {
            for (number, (row, found)) in rows.clone().zip(&mut found).enumerate() {
                let sums = squared_distances(block, row);
                let mut nearer = below(&sums, found.bound);
                while nearer != 0 {
                    let lane = nearer.trailing_zeros() as usize;
                    nearer &= nearer - 1;
                    if first + lane < *len && (self.admits)(number, first + lane) {
                        found.push(first + lane, sums[lane]);
                    }
                }
            }
        }
        found
    }
}

/// Candidates for the `count` nearest. To cull them now and then is quicker than to keep them sorted.
struct Nearest {
    /// A squared distance's bits above an index, which sort as the pair does.
    keys: Vec<u64>,
    count: usize,
    /// Only a nearer reference can be among them.
    bound: f32,
}

impl Nearest {
    fn new(count: usize) -> Self {
        Self {
            keys: Vec::with_capacity(3 * count),
            count,
            bound: f32::INFINITY,
        }
    }

    #[inline(always)]
    fn push(&mut self, index: usize, sum: f32) {
        self.keys
            .push(u64::from(sum.to_bits()) << 32 | index as u64);
        if self.keys.len() == 3 * self.count {
            self.bound = Self::unpack(*self.keys.select_nth_unstable(self.count - 1).1).1;
            self.keys.truncate(self.count);
        }
    }

    fn unpack(key: u64) -> (usize, f32) {
        (key as u32 as usize, f32::from_bits((key >> 32) as u32))
    }

    fn sorted(mut self) -> impl Iterator<Item = (usize, f32)> {
        self.keys.sort_unstable();
        self.keys.into_iter().take(self.count).map(Self::unpack)
    }
}

/// A bit for each of the `sums` that is below the `bound`. Halves vectorise better than the whole.
#[inline(always)]
fn below(sums: &[f32; BLOCK], bound: f32) -> u64 {
    let mut halves = [0u32; 2];
    for lane in 0..32 {
        halves[0] |= u32::from(sums[lane] < bound) << lane;
        halves[1] |= u32::from(sums[lane + 32] < bound) << lane;
    }
    u64::from(halves[1]) << 32 | u64::from(halves[0])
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
