//! Exact nearest neighbours, by comparing a row with every reference.

use std::borrow::Cow;
use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use crate::vectorised;

/// References that are compared at once.
const BLOCK: usize = 128;
/// Sums that are sifted at once, with a bit for each.
const WORD: usize = 64;

/// A reference's number, and its distance.
pub(crate) type Neighbour = (usize, f64);

/// A value for each reference of a block. A vector that straddles cache lines takes twice as long to load.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Lanes([f32; BLOCK]);

/// The references' positions, in blocks that hold each input's values side by side.
#[derive(Clone, Debug)]
pub(crate) struct Index {
    blocks: Vec<Lanes>,
    dim: usize,
    /// What the caller calls each reference, in ascending order.
    numbers: Vec<usize>,
}

/// Far values are drawn in, so that a heavy tail in one input does not drown the others.
pub(crate) fn position(value: f32) -> f32 {
    libm::asinhf(value)
}

impl Index {
    /// Of the references with these `numbers`, each at its `position`.
    pub fn new<P: Iterator<Item = f32>>(
        numbers: Vec<usize>,
        dim: usize,
        position: impl Fn(usize) -> P,
    ) -> Self {
        let mut blocks = vec![Lanes([f32::INFINITY; BLOCK]); numbers.len().div_ceil(BLOCK) * dim];
        for (at, &number) in numbers.iter().enumerate() {
            for (lanes, value) in blocks[at / BLOCK * dim..].iter_mut().zip(position(number)) {
                lanes.0[at % BLOCK] = value;
            }
        }
        Self {
            blocks,
            dim,
            numbers,
        }
    }

    /// The position of the reference at this `place`.
    pub fn reference(&self, place: usize) -> impl Iterator<Item = f32> {
        self.blocks[place / BLOCK * self.dim..][..self.dim]
            .iter()
            .map(move |lanes| lanes.0[place % BLOCK])
    }

    /// An index that holds the `count` nearest references to a `position` without any one of these `spans` of its
    /// inputs. Leaving a span out brings no reference further, and none nearer by more than its farthest span.
    /// This index must hold every number.
    pub fn narrowed(
        &self,
        position: &[f32],
        spans: &[Range<usize>],
        count: usize,
    ) -> Cow<'_, Self> {
        let row: Vec<_> = present(position).collect();
        let within = |span: &Range<usize>| {
            let [start, end] =
                [span.start, span.end].map(|at| row.partition_point(|(input, _)| *input < at));
            &row[start..end]
        };
        let spans: Vec<_> = spans.iter().map(within).collect();
        // The rest of a sum may be off by this share of the whole, through rounding.
        let rounding = 4.0 * self.dim as f32 * f32::EPSILON;
        let mut wholes = vec![Lanes([0.0; BLOCK]); self.blocks.len() / self.dim];
        let mut rests = wholes.clone();
        let (mut near, len) = (Vec::new(), self.numbers.len());
        vectorised(
            #[inline(always)]
            || {
                let sums = wholes.iter_mut().zip(&mut rests);
                for (block, (whole, rest)) in self.blocks.chunks_exact(self.dim).zip(sums) {
                    squared_distances::<WORD, 1>(block, [&row], [whole]);
                    let (mut part, mut farthest) = (*rest, [0.0f32; BLOCK]);
                    for span in &spans {
                        squared_distances::<WORD, 1>(block, [span], [&mut part]);
                        for (farthest, part) in farthest.iter_mut().zip(&part.0) {
                            *farthest = if *part > *farthest { *part } else { *farthest };
                        }
                    }
                    for (lane, rest) in rest.0.iter_mut().enumerate() {
                        *rest = (1.0 - rounding) * whole.0[lane] - farthest[lane];
                    }
                }
                let bound = bound_of_least(&wholes, count);
                sift(&rests, bound, len, |place| place < len, &mut near);
            },
        );
        // To copy many would take longer than to search all.
        if row.is_empty() || 4 * near.len() > len {
            return Cow::Borrowed(self);
        }
        let near = near.into_iter().map(place_of).collect();
        Cow::Owned(Self::new(near, self.dim, |number| self.reference(number)))
    }

    /// The `count` nearest references to each of the `positions`, nearest first, among those that
    /// `admits(row, reference)`. A distance is the root of the mean square over the inputs that the
    /// row has. Of equally near references, the earlier wins.
    pub fn nearest(
        &self,
        positions: &[f32],
        count: usize,
        admits: impl Fn(usize, usize) -> bool,
    ) -> Vec<Vec<Neighbour>> {
        Arch::new().dispatch(Search {
            index: self,
            positions,
            count,
            admits,
        })
    }
}

struct Search<'a, F> {
    index: &'a Index,
    positions: &'a [f32],
    count: usize,
    admits: F,
}

impl<F: Fn(usize, usize) -> bool> WithSimd for Search<'_, F> {
    type Output = Vec<Vec<Neighbour>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        let (Index { dim, numbers, .. }, count) = (self.index, self.count);
        let blocks = self.index.blocks.chunks_exact(*dim);
        // Each block serves several rows while it is in the cache, which their sums should not crowd.
        let together = (dim / 4).clamp(8, 32).min(self.positions.len() / dim);
        let mut sums = vec![Lanes([0.0; BLOCK]); together * blocks.len()];
        let mut rows = vec![Vec::with_capacity(*dim); together];
        let (mut found, mut keys) = (Vec::new(), Vec::with_capacity(3 * count));
        for positions in self.positions.chunks(together.max(1) * dim) {
            rows.truncate(positions.len() / dim);
            for (row, position) in rows.iter_mut().zip(positions.chunks_exact(*dim)) {
                row.clear();
                row.extend(present(position));
            }
            for (at, block) in blocks.clone().enumerate() {
                for (pair, sums) in rows.chunks(2).zip(sums.chunks_mut(2 * blocks.len())) {
                    let (first, second) = sums.split_at_mut(blocks.len());
                    match pair {
                        // Two whole rows share each load, where the registers hold the sums of both.
                        [a, b] if S::F32_LANES >= 16 && a.len() == *dim && b.len() == *dim => {
                            let out = [&mut first[at], &mut second[at]];
                            squared_distances::<BLOCK, 2>(block, [a, b], out);
                        }
                        _ => {
                            for (row, sums) in pair.iter().zip([first, second]) {
                                squared_distances::<WORD, 1>(block, [row], [&mut sums[at]]);
                            }
                        }
                    }
                }
            }
            for (row, sums) in rows.iter().zip(sums.chunks_exact(blocks.len())) {
                let admits = |at: usize| {
                    (numbers.get(at)).is_some_and(|&number| (self.admits)(found.len(), number))
                };
                // One more allows for a row that is itself a reference.
                for bound in [bound_of_least(sums, count + 1), f32::INFINITY] {
                    sift(sums, bound, count, admits, &mut keys);
                    if keys.len() >= count {
                        break;
                    }
                }
                keys.sort_unstable();
                let neighbour = |&key: &u64| {
                    let mean_square = f64::from(sum_of(key)) / row.len().max(1) as f64;
                    (numbers[place_of(key)], mean_square.sqrt())
                };
                found.push(keys.iter().take(count).map(neighbour).collect());
            }
        }
        found
    }
}

/// The inputs that a `position` has, with their values.
fn present(position: &[f32]) -> impl Iterator<Item = (usize, f32)> {
    position
        .iter()
        .copied()
        .enumerate()
        .filter(|(_, value)| !value.is_nan())
}

/// Each sum is taken in the inputs' order, so it is the same in any batch and on any processor.
#[inline(always)]
fn squared_distances<const WIDTH: usize, const ROWS: usize>(
    block: &[Lanes],
    rows: [&[(usize, f32)]; ROWS],
    out: [&mut Lanes; ROWS],
) {
    for part in 0..BLOCK / WIDTH {
        let mut sums = [[0.0f32; WIDTH]; ROWS];
        for (at, &(input, _)) in rows[0].iter().enumerate() {
            let lanes = &block[input].0.as_chunks::<WIDTH>().0[part];
            for row in 0..ROWS {
                let value = rows[row][at].1;
                for lane in 0..WIDTH {
                    let gap = lanes[lane] - value;
                    sums[row][lane] = gap.mul_add(gap, sums[row][lane]);
                }
            }
        }
        for row in 0..ROWS {
            out[row].0.as_chunks_mut::<WIDTH>().0[part] = sums[row];
        }
    }
}

/// A value that at least `count` of the `sums` are below, and seldom many more. It takes no branch: of the
/// lanes' least sums, it is just above the one with that rank.
#[inline(always)]
fn bound_of_least(sums: &[Lanes], count: usize) -> f32 {
    // The bits of a sum of squares sort as it does.
    let mut least = [u32::MAX; WORD];
    for lanes in sums {
        for word in lanes.0.as_chunks::<WORD>().0 {
            for lane in 0..WORD {
                least[lane] = least[lane].min(word[lane].to_bits());
            }
        }
    }
    let mut ranks = [0u32; WORD];
    for other in least {
        for lane in 0..WORD {
            ranks[lane] += u32::from(other < least[lane]);
        }
    }
    let mut bound = 0;
    for lane in 0..WORD {
        bound = bound.max(least[lane] * u32::from(ranks[lane] < count as u32));
    }
    f32::from_bits(bound).next_up()
}

/// Gives `keys` the least `count` of the `sums` that are below the `bound` and admitted, and some more. A key is
/// a sum's bits above its place, which sort as the pair does.
#[inline(always)]
fn sift(
    sums: &[Lanes],
    mut bound: f32,
    count: usize,
    admits: impl Fn(usize) -> bool,
    keys: &mut Vec<u64>,
) {
    keys.clear();
    for word in 0..sums.len() * (BLOCK / WORD) {
        let sums = &sums[word * WORD / BLOCK].0.as_chunks::<WORD>().0[word % (BLOCK / WORD)];
        if !sums.iter().fold(false, |any, &sum| any | (sum < bound)) {
            continue;
        }
        let mut nearer = below(sums, bound);
        while nearer != 0 {
            let lane = nearer.trailing_zeros() as usize;
            nearer &= nearer - 1;
            if admits(word * WORD + lane) {
                keys.push(u64::from(sums[lane].to_bits()) << 32 | (word * WORD + lane) as u64);
            }
            if keys.len() == 3 * count {
                bound = sum_of(*keys.select_nth_unstable(count - 1).1);
                keys.truncate(count);
            }
        }
    }
}

fn place_of(key: u64) -> usize {
    key as u32 as usize
}

fn sum_of(key: u64) -> f32 {
    f32::from_bits((key >> 32) as u32)
}

/// A bit for each of the `sums` that is below the `bound`. Halves vectorise better than the whole.
#[inline(always)]
fn below(sums: &[f32; WORD], bound: f32) -> u64 {
    let mut halves = [0u32; 2];
    for lane in 0..32 {
        halves[0] |= u32::from(sums[lane] < bound) << lane;
        halves[1] |= u32::from(sums[lane + 32] < bound) << lane;
    }
    u64::from(halves[1]) << 32 | u64::from(halves[0])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::neighbourhood::without_each;
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    /// Few levels make ties. Admitting few references defeats the first bound.
    #[test]
    fn the_search_is_exact_among_ties_few_admitted_and_in_a_narrowed_index() {
        let (dim, count, spans) = (12, 17, [0..1, 1..4, 11..12]);
        let (mut rng, mut narrowed) = (ChaCha8Rng::seed_from_u64(0), 0);
        for (len, levels, step) in [(20, 1000, 1), (1500, 2, 1), (1500, 1000, 1), (1500, 3, 40)] {
            let all: Vec<f32> = (0..(len + 20) * dim)
                .map(|_| rng.random_range(0..levels) as f32 / 7.0)
                .collect();
            let reference = |number: usize| all[number * dim..][..dim].iter().copied();
            let index = Index::new((0..len).collect(), dim, reference);
            let plain = |row: &[f32]| -> Vec<usize> {
                let sum = |number| {
                    let gaps = reference(number).zip(row).map(|(a, b)| a - b);
                    gaps.filter(|gap| !gap.is_nan())
                        .fold(0.0, |sum, gap| gap.mul_add(gap, sum))
                };
                let mut numbers: Vec<usize> = (0..len).step_by(step).collect();
                numbers.sort_by_cached_key(|&number| f32::to_bits(sum(number)));
                numbers[..count].to_vec()
            };
            for row in all[len * dim..].chunks(dim) {
                let index = if step == 1 {
                    index.narrowed(row, &spans, count)
                } else {
                    Cow::Borrowed(&index)
                };
                narrowed += usize::from(index.numbers.len() < len);
                let rows = [row, &without_each(row, &spans)].concat();
                let found = index.nearest(&rows, count, |_, number| number % step == 0);
                for (row, found) in rows.chunks(dim).zip(found) {
                    assert!(found.iter().map(|&(number, _)| number).eq(plain(row)));
                }
            }
        }
        assert!(narrowed >= 20, "{narrowed}");
    }
}
