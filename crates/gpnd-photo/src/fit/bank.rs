//! Fits memory banks. The images come in parts, each of which is read once into a summary of bounded
//! size, and a bank is made from any choice of those.

use super::View;
use crate::manifolds::{centred, mean, mean_square};
use crate::points::{Points, farthest, select};
use crate::whitening::whitening;
use crate::{MemoryBank, Projection, Result};
use rand::seq::index;
use rand::{Rng, RngExt};

/// A part's candidates are thinned to a coreset whenever there are this many.
const MOST_CANDIDATES: usize = 32_768;
/// Random patches from each part, for the covariance of the residuals.
const SAMPLED: usize = 4096;
/// Coresets are chosen along this many random directions, which keep distances well enough.
const SKETCH_LEN: usize = 128;
/// Residuals count as at least this share of the patches' variance. Smaller ones, as of a drawing's
/// flat colours, would be lost in the rounding of `f32`.
const LEAST_RESIDUAL: f64 = 0.01;

/// What a bank is made of. Its points are called patches here, though they may be cells' colours.
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    /// The length of a patch.
    pub dim: usize,
    /// The most patches in a coreset.
    pub len: usize,
    /// Added to each variance before whitening, as a share of their mean.
    pub ridge: f64,
}

/// Gives the patches of an image.
type Source<'a> = &'a dyn Fn(View) -> Result<Vec<f32>>;

pub(super) struct BankParts {
    samples: Samples,
    /// Each part's own coreset.
    candidates: Vec<Vec<f32>>,
    /// Whitens patches, and shortens them.
    sketch: Projection,
}

/// Random patches from each part.
struct Samples {
    recipe: Recipe,
    by_part: Vec<Points>,
    /// For each part and each other one, the nearest patch there to each of its own.
    nearest: Vec<Vec<Vec<(usize, f32)>>>,
}

impl BankParts {
    /// From at least two `parts`.
    pub fn read(
        source: Source,
        parts: &[Vec<View>],
        recipe: Recipe,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let Recipe { dim, len, .. } = recipe;
        let samples = Samples::read(source, parts, recipe, rng)?;
        let sketch = shortened(&samples.whitening(None)?, rng)?;
        let candidates = parts.iter().map(|part| {
            let mut candidates = Vec::new();
            for &image in part {
                for patches in source(image)?.chunks(len * dim) {
                    candidates.extend_from_slice(patches);
                    if candidates.len() >= MOST_CANDIDATES * dim {
                        candidates = thinned(&candidates, &sketch, len)?;
                    }
                }
            }
            if candidates.len() <= len * dim {
                return Ok(candidates);
            }
            thinned(&candidates, &sketch, len)
        });
        Ok(Self {
            candidates: candidates.collect::<Result<_>>()?,
            samples,
            sketch,
        })
    }

    /// From all parts but one that is `left_out`: the bank, and its coreset before whitening, in the order of its choice.
    pub fn fit(&self, left_out: Option<usize>) -> Result<(MemoryBank, Vec<f32>)> {
        let parts = self.samples.parts(left_out);
        let candidates: Vec<_> = parts.map(|part| &self.candidates[part][..]).collect();
        let coreset = thinned(&candidates.concat(), &self.sketch, self.samples.recipe.len)?;
        let whitening = self.samples.whitening(left_out)?;
        let whitened = whitening.apply(&coreset)?;
        Ok((
            MemoryBank::new(whitening, whitened, Vec::new(), 0.0)?,
            coreset,
        ))
    }

    /// Random patches of the same parts.
    pub fn sample(&self, left_out: Option<usize>) -> Vec<f32> {
        self.samples.joined(left_out)
    }
}

impl Samples {
    fn read(
        source: Source,
        parts: &[Vec<View>],
        recipe: Recipe,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let dim = recipe.dim;
        let by_part = parts
            .iter()
            .map(|part| Points::new(sample(source, part, dim, rng)?, dim));
        let by_part = by_part.collect::<Result<Vec<_>>>()?;
        let nearest = |part: usize, other: usize| match other == part {
            true => Ok(Vec::new()),
            false => by_part[other].nearest(&by_part[part].rows),
        };
        let of_part = |part| (0..parts.len()).map(|other| nearest(part, other)).collect();
        Ok(Self {
            recipe,
            nearest: (0..parts.len()).map(of_part).collect::<Result<_>>()?,
            by_part,
        })
    }

    fn parts(&self, left_out: Option<usize>) -> impl Iterator<Item = usize> {
        (0..self.by_part.len()).filter(move |&part| Some(part) != left_out)
    }

    fn joined(&self, left_out: Option<usize>) -> Vec<f32> {
        let rows = |part: usize| &self.by_part[part].rows[..];
        self.parts(left_out).map(rows).collect::<Vec<_>>().concat()
    }

    /// A residual leads to the nearest patch of another part, since a new photograph has no
    /// near-duplicate in the model. So it takes two parts, and the only other one is not left out.
    fn whitening(&self, left_out: Option<usize>) -> Result<Projection> {
        let Recipe { dim, ridge, .. } = self.recipe;
        let (left_out, mut residuals) = (left_out.filter(|_| self.by_part.len() > 2), Vec::new());
        for part in self.parts(left_out) {
            for (at, patch) in self.by_part[part].rows.chunks(dim).enumerate() {
                let others = self.parts(left_out).filter(|&other| other != part);
                let found = others.map(|other| (other, self.nearest[part][other][at]));
                if let Some((other, (index, _))) = found.min_by(|a, b| a.1.1.total_cmp(&b.1.1)) {
                    residuals.extend(centred(patch, self.by_part[other].row(index)));
                }
            }
        }
        let sample = self.joined(left_out);
        let origin = mean(&sample, dim);
        let least = LEAST_RESIDUAL * mean_square(&centred(&sample, &origin));
        let ridge = ridge * mean_square(&residuals).max(least);
        Projection::new(origin, whitening(&residuals, dim, ridge)?)
    }
}

/// A coreset of at most `len` `patches`, in the order of its choice.
fn thinned(patches: &[f32], sketch: &Projection, len: usize) -> Result<Vec<f32>> {
    let dim = sketch.origin().len();
    let gaps = vec![f32::INFINITY; patches.len() / dim];
    let chosen = farthest(&sketch.apply(patches)?, gaps, len, 0.0)?;
    Ok(select(patches, dim, &chosen))
}

/// About equally many random patches from each of the `images`.
fn sample(source: Source, images: &[View], dim: usize, rng: &mut impl Rng) -> Result<Vec<f32>> {
    let mut rows = Vec::new();
    for (at, &image) in images.iter().enumerate() {
        let count =
            ((at + 1) * SAMPLED).div_ceil(images.len()) - (at * SAMPLED).div_ceil(images.len());
        if count > 0 {
            let patches = source(image)?;
            let cells = patches.len() / dim;
            let chosen = index::sample(rng, cells, count.min(cells)).into_vec();
            rows.extend(select(&patches, dim, &chosen));
        }
    }
    Ok(rows)
}

/// Adds each of the `whitening`'s outputs, with a random sign, to one of fewer.
fn shortened(whitening: &Projection, rng: &mut impl Rng) -> Result<Projection> {
    let dim = whitening.origin().len();
    let mut matrix = vec![0.0; SKETCH_LEN.min(dim) * dim];
    for (output, row) in whitening.matrix().chunks(dim).enumerate() {
        let sign = if rng.random() { 1.0 } else { -1.0 };
        let sums = matrix[output % SKETCH_LEN * dim..].iter_mut();
        sums.zip(row).for_each(|(sum, value)| *sum += sign * value);
    }
    Projection::new(whitening.origin().into(), matrix)
}
