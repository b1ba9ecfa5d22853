//! Short vectors that stand for samples when they are compared with each other.

use rayon::prelude::*;

use crate::hash::mix;
use crate::{Dataset, EncodedColumn, Encoding, ImageSize, Preprocessing, Result};

const THUMBNAIL_SIDE: usize = 16;
/// Longer vectors are projected down to this many values, which keeps distances within about 10%.
const LONGEST_VECTOR: usize = 128;
/// An image with less contrast than this is blank.
const LEAST_CONTRAST: f32 = 1e-5;
/// Stands for the logarithm of its contrast, 0.
const BLANK: f32 = -1e9;

/// A sketch of each sample. That of an image is a grey thumbnail with mean zero and length one, so
/// that exposure does not count. That of a vector has a value for each column.
#[derive(Clone, Debug)]
pub struct Sketches {
    /// The length of a sketch.
    pub dim: usize,
    /// Whether they are of images.
    pub are_thumbnails: bool,
    /// Whether they are of vectors that hold only whole numbers.
    pub are_whole: bool,
    /// For each row, a hash of its categories' values. It is empty if there is no category.
    pub categories: Vec<u64>,
    values: Vec<f32>,
}

/// What the sketch of an image leaves out: its brightness, and the logarithm of its contrast.
pub(crate) type Exposure = [f64; 2];

impl Sketches {
    /// The sketches of the readable images, and each image's exposure or error.
    pub(crate) fn of_images(images: &Dataset) -> Result<(Self, Vec<Result<Exposure>>)> {
        let thumbnails = Preprocessing::fit(images, ImageSize::Square(THUMBNAIL_SIDE))?;
        Self::read(images, &thumbnails, THUMBNAIL_SIDE.pow(2), thumbnail)
    }

    /// Sketches vectors that are standardised by `scaling`.
    ///
    /// # Errors
    /// If a vector cannot be read.
    pub fn of_vectors(vectors: &Dataset, scaling: &Preprocessing) -> Result<Self> {
        let columns = scaling.encoding();
        let categories = Vec::from_iter(
            columns
                .iter()
                .filter(|column| matches!(column.encoding, Encoding::Category(_))),
        );
        let sketch = |vector: &[f32], out: &mut [f32]| {
            project(columns.iter().map(|column| one_value(column, vector)), out);
            let slots = categories
                .iter()
                .flat_map(|column| &vector[column.span.clone()]);
            slots.fold(0, |hash, slot| mix(hash ^ u64::from(slot.to_bits())))
        };
        let dim = columns.len().min(LONGEST_VECTOR);
        let (mut sketches, outcomes) = Self::read(vectors, scaling, dim, sketch)?;
        for hash in outcomes {
            sketches
                .categories
                .extend(Some(hash?).filter(|_| !categories.is_empty()));
        }
        Ok(sketches)
    }

    fn read<T: Send>(
        samples: &Dataset,
        preprocessing: &Preprocessing,
        dim: usize,
        sketch: impl Fn(&[f32], &mut [f32]) -> T + Sync,
    ) -> Result<(Self, Vec<Result<T>>)> {
        let (reader, shape) = (preprocessing.reader(samples)?, preprocessing.shape());
        let (mut values, mut outcomes) = (Vec::new(), Vec::new());
        for batch in samples.batches(4096) {
            let batch = batch?;
            let mut sketches = vec![0.0; batch.len() * dim];
            let read = sketches.par_chunks_mut(dim).enumerate().map_init(
                || vec![0.0; shape.len()],
                |sample, (index, out)| {
                    reader.read(&batch, index, sample)?;
                    Ok(sketch(sample, out))
                },
            );
            let read: Vec<Result<T>> = read.collect();
            for (sketch, outcome) in sketches.chunks(dim).zip(read) {
                if outcome.is_ok() {
                    values.extend_from_slice(sketch);
                }
                outcomes.push(outcome);
            }
        }
        let sketches = Self {
            dim,
            are_thumbnails: samples.holds_images(),
            are_whole: false,
            categories: Vec::new(),
            values,
        };
        Ok((sketches, outcomes))
    }

    /// The number of samples.
    #[expect(clippy::len_without_is_empty, reason = "screening refuses empty data")]
    pub fn len(&self) -> usize {
        self.values.len() / self.dim
    }

    /// One sample's sketch.
    pub fn get(&self, index: usize) -> &[f32] {
        &self.values[index * self.dim..][..self.dim]
    }

    /// A copy of the sketches at `indices`.
    pub fn select(&self, indices: &[usize]) -> Self {
        let mut values = Vec::with_capacity(indices.len() * self.dim);
        for &index in indices {
            values.extend_from_slice(self.get(index));
        }
        Self {
            values,
            categories: indices
                .iter()
                .filter_map(|&index| self.categories.get(index).copied())
                .collect(),
            ..*self
        }
    }

    /// Between two samples' sketches. It is summed in lanes, so that it vectorises.
    #[inline]
    pub fn squared_distance(&self, a: usize, b: usize) -> f32 {
        let ((a, a_rest), (b, b_rest)) =
            (self.get(a).as_chunks::<8>(), self.get(b).as_chunks::<8>());
        let mut sums = [0.0; 8];
        for (a, b) in a.iter().zip(b) {
            for ((sum, a), b) in sums.iter_mut().zip(a).zip(b) {
                *sum += (a - b) * (a - b);
            }
        }
        let rest = a_rest.iter().zip(b_rest).map(|(a, b)| (a - b) * (a - b));
        sums.iter().sum::<f32>() + rest.sum::<f32>()
    }
}

fn thumbnail(values: &[f32], out: &mut [f32]) -> Exposure {
    let (pixels, channels) = (out.len() as f32, values.len() / out.len());
    for (grey, pixel) in out.iter_mut().zip(values.chunks(channels)) {
        *grey = pixel.iter().sum::<f32>() / channels as f32;
    }
    let mean = out.iter().sum::<f32>() / pixels;
    let variance = out.iter().map(|grey| (grey - mean).powi(2)).sum::<f32>() / pixels;
    let contrast = variance.sqrt();
    let factor = match contrast > LEAST_CONTRAST {
        true => (contrast * pixels.sqrt()).recip(),
        false => 0.0,
    };
    out.iter_mut()
        .for_each(|grey| *grey = (*grey - mean) * factor);
    let log_contrast = if factor > 0.0 { contrast.ln() } else { BLANK };
    [mean.into(), log_contrast.into()]
}

/// A category is its slot's number, at about the spread of a standardised value. Slots of their own
/// would depend on each other, and so make the rows of one category look like relatives.
fn one_value(column: &EncodedColumn, vector: &[f32]) -> f32 {
    let slots = &vector[column.span.clone()];
    match column.encoding {
        _ if slots[0].is_nan() => 0.0,
        Encoding::Number { .. } => slots[0],
        Encoding::Category(ref categories) => {
            let slot = slots.iter().position(|&value| value != 0.0).unwrap_or(0);
            4.0 * (slot + 1) as f32 / categories.slots() as f32
        }
    }
}

/// Adds up the values with random signs, in turn. A short vector stays as it is, signs aside.
fn project(values: impl Iterator<Item = f32>, out: &mut [f32]) {
    for (position, value) in values.enumerate() {
        let is_even = mix(position as u64).is_multiple_of(2);
        out[position % out.len()] += if is_even { value } else { -value };
    }
}
