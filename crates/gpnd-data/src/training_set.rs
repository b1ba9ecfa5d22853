//! Preprocessed samples held in memory for training.

use std::fmt;

use rayon::prelude::*;

use crate::element::{from_byte, from_word};
use crate::{Dataset, Error, Preprocessing, Result, Shape};

/// Values preprocessed at a time, which bounds the memory used beside the set itself.
const CHUNK_VALUES: usize = 1 << 20;

/// Every sample of a dataset, preprocessed, in the narrowest type that loses nothing: one byte per
/// value for 8-bit images, two for 16-bit or resized ones, otherwise four.
#[derive(Clone)]
pub struct TrainingSet {
    shape: Shape,
    len: usize,
    values: Packed,
}

impl TrainingSet {
    /// Reads and preprocesses all samples in parallel. The first unusable sample is the error.
    pub fn load(dataset: &Dataset, preprocessing: &Preprocessing) -> Result<Self> {
        let reader = preprocessing.reader(dataset)?;
        let shape = preprocessing.shape();
        let total = dataset.len().saturating_mul(shape.len());
        let mut values = Packed::Bytes(reserve(total)?);
        let mut chunk = Vec::new();
        for batch in dataset.batches((CHUNK_VALUES / shape.len()).max(rayon::current_num_threads()))
        {
            let batch = batch?;
            chunk.resize(batch.len() * shape.len(), 0.0);
            let samples = chunk.par_chunks_mut(shape.len()).enumerate();
            if let Some(error) =
                samples.find_map_first(|(index, out)| reader.read(&batch, index, out).err())
            {
                return Err(error);
            }
            while !values.try_extend(&chunk) {
                values = values.widen(total)?;
            }
        }
        Ok(Self {
            shape,
            len: dataset.len(),
            values,
        })
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The shape of each sample.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Whether all samples are the same, once their missing values are filled.
    pub fn are_identical(&self) -> bool {
        let sample = |index| {
            let mut sample = vec![0.0; self.shape.len()];
            self.copy(index, &mut sample);
            crate::fill_missing_values(&mut sample);
            sample
        };
        (1..self.len).all(|index| sample(index) == sample(0))
    }

    /// The memory that the samples occupy.
    pub fn size_in_bytes(&self) -> usize {
        match &self.values {
            Packed::Bytes(values) => size_of_val(&values[..]),
            Packed::Words(values) => size_of_val(&values[..]),
            Packed::Floats(values) => size_of_val(&values[..]),
        }
    }

    /// Writes a sample to `out`, with exactly the values that [`Reader::read`](crate::Reader::read) gives.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len), or `out` is not one sample long.
    pub fn copy(&self, index: usize, out: &mut [f32]) {
        assert_eq!(out.len(), self.shape.len(), "`out` must be one sample long");
        let range = index * out.len()..(index + 1) * out.len();
        match &self.values {
            Packed::Bytes(values) => out
                .iter_mut()
                .zip(&values[range])
                .for_each(|(out, &value)| *out = from_byte(value)),
            Packed::Words(values) => out
                .iter_mut()
                .zip(&values[range])
                .for_each(|(out, &value)| *out = from_word(value)),
            Packed::Floats(values) => out.copy_from_slice(&values[range]),
        }
    }
}

impl fmt::Debug for TrainingSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TrainingSet")
            .field("shape", &self.shape)
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}

#[derive(Clone)]
enum Packed {
    Bytes(Vec<u8>),
    Words(Vec<u16>),
    Floats(Vec<f32>),
}

impl Packed {
    /// Appends all of `chunk`, or nothing if a value would change.
    fn try_extend(&mut self, chunk: &[f32]) -> bool {
        let to_byte = |value| (value * 255.0 + 0.5) as u8;
        let to_word = |value| (value * 65535.0 + 0.5) as u16;
        match self {
            Self::Bytes(values) => try_pack(values, chunk, to_byte, from_byte),
            Self::Words(values) => try_pack(values, chunk, to_word, from_word),
            Self::Floats(values) => try_pack(values, chunk, |value| value, |value| value),
        }
    }

    fn widen(self, capacity: usize) -> Result<Self> {
        Ok(match self {
            // 257 / 65535 is exactly 1 / 255.
            Self::Bytes(values) => Self::Words(converted(&values, capacity, |value| {
                u16::from(value) * 257
            })?),
            Self::Words(values) => Self::Floats(converted(&values, capacity, from_word)?),
            Self::Floats(_) => self,
        })
    }
}

fn try_pack<T: Copy>(
    values: &mut Vec<T>,
    chunk: &[f32],
    pack: impl Fn(f32) -> T,
    unpack: impl Fn(T) -> f32,
) -> bool {
    let start = values.len();
    values.extend(chunk.iter().map(|&value| pack(value)));
    let pairs = values[start..].iter().zip(chunk);
    let lossless = pairs.fold(true, |same, (&packed, value)| {
        same & (unpack(packed).to_bits() == value.to_bits())
    });
    if !lossless {
        values.truncate(start);
    }
    lossless
}

fn converted<A: Copy, B>(
    values: &[A],
    capacity: usize,
    convert: impl Fn(A) -> B,
) -> Result<Vec<B>> {
    let mut wider = reserve(capacity)?;
    wider.extend(values.iter().map(|&value| convert(value)));
    Ok(wider)
}

fn reserve<T>(capacity: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let bytes = capacity as u128 * size_of::<T>() as u128;
    values
        .try_reserve_exact(capacity)
        .map_err(|_| Error::OutOfMemory { bytes })?;
    Ok(values)
}
