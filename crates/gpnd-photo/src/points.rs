//! Searches among points. Matrices are flat, with a row for each point.

use crate::Result;
use gpnd_kernels::Precision;
use gpnd_kernels::frozen::{Linear, Workspace, vectorised};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use rayon::prelude::*;

/// Rows that one thread takes at a time, so that their products stay in cache.
pub(crate) const BLOCK: usize = 48;
/// Points that those are compared with at a time, likewise.
const SLAB: usize = 512;
/// The points fall into this many interleaved groups, whose nearest members bound the search.
const GROUPS: usize = 32;
/// The farthest points that are compared with each other in one round of [`farthest`].
const SHORTLIST: usize = 512;

/// A point's index, and its squared distance.
pub(crate) type Neighbour = (usize, f32);

/// At least one point, packed for finding the nearest. Rounded products rule most of them out,
/// and the rest are measured in `f32`, so the result is the same on any processor.
#[derive(Debug)]
pub(crate) struct Points {
    pub rows: Vec<f32>,
    dim: usize,
    /// Each gives `x . p - |p|^2 / 2` for some points `p`, which is highest for the nearest.
    slabs: Vec<Linear>,
    /// Both sides of that product are multiplied by these, which leaves it as it is. Without them the
    /// rotation of bytes would gather a positive point into one value, and round the others away.
    signs: Vec<f32>,
    /// Six deviations of what rounding does to a closeness, as a share of the two points' lengths.
    rounding: f32,
    workspace: Workspace,
}

impl Points {
    pub fn new(rows: Vec<f32>, dim: usize) -> Result<Self> {
        // Bytes suit only the lengths that the product can rotate.
        let (precision, rounding) = match dim % Precision::ROTATED {
            0 => (Precision::Int8, 0.06 / (dim as f32).sqrt()),
            _ => (Precision::Int16, 1e-4),
        };
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let signs = Vec::from_iter((0..dim).map(|_| if rng.random() { 1.0 } else { -1.0 }));
        let slabs = rows.chunks(SLAB * dim).map(|rows| {
            let bias = Vec::from_iter(rows.chunks(dim).map(|row| -0.5 * squared_length(row)));
            Linear::with_precision(&flipped(rows, &signs), &bias, precision)
        });
        Ok(Self {
            slabs: slabs.collect::<Result<_, _>>()?,
            signs,
            rows,
            dim,
            rounding,
            workspace: Workspace::default(),
        })
    }

    pub fn len(&self) -> usize {
        self.rows.len() / self.dim
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.rows[index * self.dim..][..self.dim]
    }

    /// What `convert` makes of each query and up to `count` of the points, nearest first.
    pub fn search<T: Send>(
        &self,
        queries: &[f32],
        count: usize,
        convert: impl Fn(&[f32], &[Neighbour]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let blocks = queries.par_chunks(BLOCK * self.dim).map(|block| {
            let (rows, flipped) = (block.len() / self.dim, flipped(block, &self.signs));
            let mut closeness = self.workspace.take(rows * self.len());
            for (slab, output) in self.slabs.iter().zip(closeness.chunks_mut(rows * SLAB)) {
                slab.write_to(&flipped, output)?;
            }
            let (mut shortlist, mut near) = (Shortlist::default(), Vec::new());
            let closeness = &*closeness;
            let found = block.chunks(self.dim).enumerate().map(|(row, query)| {
                let len = self.len();
                let to_slab = |slab: usize| {
                    let len = SLAB.min(len - slab * SLAB);
                    &closeness[slab * rows * SLAB + row * len..][..len]
                };
                near.clear();
                vectorised(
                    #[inline(always)]
                    || {
                        let reached = shortlist.survey(self.slabs.len(), to_slab, count);
                        for &index in shortlist.reaching(self.floor(query, reached), to_slab) {
                            near.push((index, squared_distance(query, self.row(index))));
                        }
                    },
                );
                near.sort_unstable_by_key(|&(index, squared)| {
                    u64::from(squared.to_bits()) << 32 | index as u64
                });
                convert(query, &near[..count.min(near.len())])
            });
            Ok(Vec::from_iter(found))
        });
        let blocks = blocks.collect::<Result<Vec<_>>>()?;
        Ok(blocks.into_iter().flatten().collect())
    }

    /// No point below this closeness can be wanted, if enough points have `reached` that one.
    #[inline(always)]
    fn floor(&self, query: &[f32], reached: f32) -> f32 {
        let squared = squared_length(query);
        let longest = squared.sqrt() + (squared - 2.0 * reached).max(0.0).sqrt();
        reached - self.rounding * squared.sqrt() * longest
    }

    /// Each query's nearest point.
    pub fn nearest(&self, queries: &[f32]) -> Result<Vec<Neighbour>> {
        self.search(queries, 1, |_, near| near[0])
    }
}

fn flipped(rows: &[f32], signs: &[f32]) -> Vec<f32> {
    let mut rows = rows.to_vec();
    for row in rows.chunks_mut(signs.len()) {
        row.iter_mut()
            .zip(signs)
            .for_each(|(value, sign)| *value *= sign);
    }
    rows
}

/// Finds the points that may be among a query's nearest, by their rounded closeness.
#[derive(Default)]
struct Shortlist {
    /// For each slab, the highest closeness in each group.
    highest: Vec<[f32; GROUPS]>,
    groups: Vec<usize>,
    points: Vec<usize>,
}

impl Shortlist {
    /// Takes a query's `closeness` to each of so many `slabs`, and gives one that `count` points reach.
    #[inline(always)]
    fn survey<'a>(
        &mut self,
        slabs: usize,
        closeness: impl Fn(usize) -> &'a [f32],
        count: usize,
    ) -> f32 {
        let mut overall = [f32::NEG_INFINITY; GROUPS];
        self.highest.clear();
        for slab in 0..slabs {
            let (whole, rest) = closeness(slab).as_chunks::<GROUPS>();
            let mut highest = [f32::NEG_INFINITY; GROUPS];
            highest[..rest.len()].copy_from_slice(rest);
            for values in whole {
                highest = higher(highest, values);
            }
            overall = higher(overall, &highest);
            self.highest.push(highest);
        }
        // As integers, whose maximum vectorises. Equal values count once, which is safe.
        let (mut keys, mut reached) = ([0; GROUPS], i32::MAX);
        for group in 0..GROUPS {
            keys[group] = ordered(overall[group].to_bits() as i32);
        }
        let least = ordered(f32::NEG_INFINITY.to_bits() as i32);
        for _ in 0..count {
            let above = std::mem::replace(&mut reached, least);
            for key in keys {
                reached = reached.max(if key < above { key } else { least });
            }
        }
        f32::from_bits(ordered(reached) as u32)
    }

    /// After a survey, the points that are not below the `floor`.
    #[inline(always)]
    fn reaching<'a>(&mut self, floor: f32, closeness: impl Fn(usize) -> &'a [f32]) -> &[usize] {
        let highest = self.highest.as_flattened();
        self.groups.resize(highest.len(), 0);
        self.points.resize(self.highest.len() * SLAB, 0);
        // Each is written and then kept or not, since a branch would be mispredicted. Nothing is below NaN.
        let (mut groups, mut points) = (0, 0);
        for (group, &value) in highest.iter().enumerate() {
            self.groups[groups] = group;
            groups += 1 - usize::from(value < floor);
        }
        for &group in &self.groups[..groups] {
            let (slab, values) = (group / GROUPS, closeness(group / GROUPS));
            for at in (group % GROUPS..values.len()).step_by(GROUPS) {
                self.points[points] = slab * SLAB + at;
                points += 1 - usize::from(values[at] < floor);
            }
        }
        &self.points[..points]
    }
}

/// Takes a float's bits to an integer of the same order, and back.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}

#[inline(always)]
fn higher(mut a: [f32; GROUPS], b: &[f32; GROUPS]) -> [f32; GROUPS] {
    for group in 0..GROUPS {
        a[group] = if b[group] > a[group] {
            b[group]
        } else {
            a[group]
        };
    }
    a
}

/// Chooses points one by one, each time that farthest from all chosen before: the greedy k-centre
/// coreset of Gonzalez (1985). It stops at `count`, or when none is beyond the squared `reach`.
/// `gaps` are the squared distances to any points that were chosen earlier.
pub(crate) fn farthest(
    points: &[f32],
    mut gaps: Vec<f32>,
    count: usize,
    reach: f32,
) -> Result<Vec<usize>> {
    let (dim, mut chosen) = (points.len() / gaps.len().max(1), Vec::new());
    while chosen.len() < count && !gaps.is_empty() {
        // No point outside the shortlist can be the farthest while one in it is beyond `floor`. So
        // many are chosen for each pass over all points, and that pass is a matrix product.
        let mut order = Vec::from_iter(0..gaps.len());
        let last = SHORTLIST.min(gaps.len()) - 1;
        order.select_nth_unstable_by(last, |&a, &b| gaps[b].total_cmp(&gaps[a]).then(a.cmp(&b)));
        let floor = gaps[order[last]];
        let mut shortlist = order[..=last].to_vec();
        shortlist.sort_unstable();

        let (before, row) = (chosen.len(), |at: usize| &points[at * dim..][..dim]);
        while chosen.len() < count {
            let next = shortlist
                .iter()
                .max_by(|&&a, &&b| gaps[a].total_cmp(&gaps[b]));
            let Some(&next) = next.filter(|&&at| gaps[at] >= floor && gaps[at] > reach) else {
                break;
            };
            chosen.push(next);
            shortlist.retain(|&at| {
                gaps[at] = gaps[at].min(squared_distance(row(at), row(next)));
                gaps[at] >= floor
            });
        }
        if chosen.len() == before {
            break;
        }
        let nearest = Points::new(select(points, dim, &chosen[before..]), dim)?.nearest(points)?;
        for (gap, (_, squared)) in gaps.iter_mut().zip(nearest) {
            *gap = gap.min(squared);
        }
    }
    Ok(chosen)
}

pub(crate) fn select(rows: &[f32], dim: usize, indices: &[usize]) -> Vec<f32> {
    let chosen = indices.iter().map(|index| &rows[index * dim..][..dim]);
    Vec::from_iter(chosen).concat()
}

#[inline(always)]
pub(crate) fn squared_length(values: &[f32]) -> f32 {
    sum_of_terms(values, values, |value, _| value * value)
}

#[inline(always)]
pub(crate) fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    sum_of_terms(a, b, |a, b| (a - b) * (a - b))
}

#[inline(always)]
pub(crate) fn sum(values: &[f32]) -> f32 {
    sum_of_terms(values, values, |value, _| value)
}

/// In separate sums, so that it vectorises.
#[inline(always)]
fn sum_of_terms(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum();
    if a.is_empty() {
        return rest;
    }
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    sums.into_iter().fold(rest, |total, sum| total + sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_chosen_point_is_the_farthest_from_those_before() -> Result<()> {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let points = Vec::from_iter((0..3 * 2000).map(|_| rng.random::<f32>()));
        let chosen = farthest(&points, vec![f32::INFINITY; 2000], 900, 0.0)?;
        assert_eq!(chosen.len(), 900);
        let mut gaps = vec![f32::INFINITY; 2000];
        for index in chosen {
            assert!(gaps[index] >= 0.999 * gaps.iter().copied().fold(0.0, f32::max));
            for (gap, point) in gaps.iter_mut().zip(points.chunks(3)) {
                let squares = (0..3).map(|axis| (point[axis] - points[3 * index + axis]).powi(2));
                *gap = gap.min(squares.sum());
            }
        }
        Ok(())
    }

    #[test]
    fn the_search_finds_what_sorting_all_distances_does() -> Result<()> {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let many = 2 * SLAB + 7;
        for (len, dim, far) in [
            (1, 48, 20.0),
            (5, 48, 20.0),
            (many, 48, 20.0),
            (many, 6, 20.0),
            (40, 128, 3.0),
            (many, 384, 3.0),
        ] {
            // Far from the origin, where rounding reorders the nearest.
            let mut draw =
                |count: usize| Vec::from_iter((0..count * dim).map(|_| far + rng.random::<f32>()));
            let (points, queries) = (Points::new(draw(len), dim)?, draw(100));
            let found = points.search(&queries, 9, |_, near| near.to_vec())?;
            for (query, found) in queries.chunks(dim).zip(found) {
                let all = (0..len).map(|at| (at, squared_distance(query, points.row(at))));
                let mut all = Vec::from_iter(all);
                all.sort_by(|a, b| a.1.total_cmp(&b.1));
                assert_eq!(found, all[..len.min(9)]);
            }
        }
        Ok(())
    }

    #[test]
    fn the_choice_stops_at_copies_and_at_the_reach() -> Result<()> {
        let line = [0.0, 0.0, 0.4, 5.0, 5.0];
        let count = |reach| farthest(&line, vec![f32::INFINITY; 5], 9, reach).map(|it| it.len());
        assert_eq!([count(0.0)?, count(1.0)?], [3, 2]);
        Ok(())
    }
}
