//! Arrays of fixed-size values in a file, whatever header described them.

use super::source::{ArrayValues, Source, Storage};
use super::stream::{Location, Stream};
use crate::element::Number;
use crate::limits::{self, MAX_SAMPLES};
use crate::{Error, Labels, Result, dimensions};

/// What one element of an array is.
#[derive(Clone, Copy)]
pub(crate) enum Item {
    Number(Number),
    /// Text padded with zeros to `len` units: bytes of UTF-8, or code points of four bytes.
    Text {
        unit: usize,
        len: usize,
    },
}

/// How the values of the samples follow one another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    RowMajor,
    ColumnMajor,
    /// Each image is some label bytes, then one plane per channel.
    Planar {
        label_bytes: usize,
    },
}

#[derive(Clone)]
pub(crate) struct ArrayFile {
    pub location: Location,
    /// Where the first sample starts.
    pub offset: u64,
    pub dims: Vec<usize>,
    pub item: Item,
    pub big_endian: bool,
    pub order: Order,
}

impl ArrayFile {
    pub fn is_column_major(&self) -> bool {
        self.order == Order::ColumnMajor
    }

    pub fn into_source(self) -> Result<Source> {
        let Item::Number(number) = self.item else {
            let reason = "the array holds text, but samples must be numbers";
            return Err(Error::format(&self.location.path, reason));
        };
        let origin = self.location.path.display().to_string();
        let (len, shape) = dimensions::split(&origin, &self.dims)?;
        self.location.check_len(self.claimed_len())?;
        let storage = Storage::Array {
            shape,
            number,
            values: ArrayValues::File(self),
        };
        Ok(Source::new(origin, len, storage))
    }

    pub fn into_labels(self) -> Result<Labels> {
        let origin = self.location.path.display().to_string();
        let ([len] | [len, 1]) = self.dims[..] else {
            let rule = "labels must be (N,) or (N, 1): one number or name per sample".into();
            return Err(Error::Dimensions {
                origin,
                dims: self.dims,
                rule,
            });
        };
        limits::check(origin, "labels", len, MAX_SAMPLES)?;
        self.location.check_len(self.claimed_len())?;
        let mut stream = self.location.open()?;
        let mut bytes = vec![0; self.item_size()];
        let mut failure = None;
        let labels = Labels::new((0..len as u64).map_while(|index| {
            let offset = self.offset + index * bytes.len() as u64;
            failure = stream.read_at(offset, &mut bytes).err();
            self.to_native_order(&mut bytes);
            failure.is_none().then(|| self.item.to_text(&bytes))
        }));
        failure.map_or_else(|| stream.verify_end(self.claimed_len()), Err)?;
        Ok(labels)
    }

    /// Reads samples as row-major values in this machine's byte order. `wanted` holds each sample's
    /// row in the file and its slot in the result, sorted by row.
    pub fn read(&self, stream: &mut Stream, wanted: &[(usize, usize)]) -> Result<Vec<u8>> {
        let (item_size, size) = (self.item_size(), self.sample_size());
        let mut bytes = vec![0; wanted.len() * size];
        let repeats = || wanted.chunk_by(|a, b| a.0 == b.0);
        let distinct = || repeats().map(|repeats| (repeats[0].0 as u64, repeats[0].1));
        match self.order {
            Order::RowMajor => {
                for (row, slot) in distinct() {
                    let sample = &mut bytes[slot * size..][..size];
                    stream.read_at(self.offset + row * size as u64, sample)?;
                }
            }
            Order::ColumnMajor => {
                let column_bytes = self.dims[0] as u64 * item_size as u64;
                for column in 0..size / item_size {
                    let start = self.offset + column as u64 * column_bytes;
                    let within = row_major_index(column, &self.dims[1..]) * item_size;
                    for (row, slot) in distinct() {
                        let item = &mut bytes[slot * size + within..][..item_size];
                        stream.read_at(start + row * item_size as u64, item)?;
                    }
                }
            }
            Order::Planar { label_bytes } => {
                let channels = self.dims[3];
                let mut record = vec![0; label_bytes + size];
                for (row, slot) in distinct() {
                    stream.read_at(self.offset + row * record.len() as u64, &mut record)?;
                    let planes = record[label_bytes..].chunks(size / channels);
                    for (channel, plane) in planes.enumerate() {
                        let out = bytes[slot * size + channel..].iter_mut().step_by(channels);
                        out.zip(plane).for_each(|(out, &value)| *out = value);
                    }
                }
            }
        }
        for pair in wanted.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            bytes.copy_within(pair[0].1 * size..(pair[0].1 + 1) * size, pair[1].1 * size);
        }
        self.to_native_order(&mut bytes);
        Ok(bytes)
    }

    fn item_size(&self) -> usize {
        match self.item {
            Item::Number(number) => number.size(),
            Item::Text { unit, len } => unit * len,
        }
    }

    fn sample_size(&self) -> usize {
        self.dims[1..].iter().product::<usize>() * self.item_size()
    }

    /// The length of the whole file, going by its header.
    pub fn claimed_len(&self) -> u128 {
        let label_bytes = match self.order {
            Order::Planar { label_bytes } => label_bytes,
            _ => 0,
        };
        let values = limits::product(&[self.dims[0], label_bytes + self.sample_size()]);
        u128::from(self.offset) + values
    }

    fn to_native_order(&self, bytes: &mut [u8]) {
        let unit = match self.item {
            Item::Number(number) => number.size(),
            Item::Text { unit, .. } => unit,
        };
        if unit > 1 && self.big_endian != cfg!(target_endian = "big") {
            bytes.chunks_exact_mut(unit).for_each(<[u8]>::reverse);
        }
    }
}

impl Item {
    fn to_text(self, bytes: &[u8]) -> String {
        let text: String = match self {
            Self::Number(number) => return number.to_text(bytes),
            Self::Text { unit: 1, .. } => String::from_utf8_lossy(bytes).into(),
            Self::Text { .. } => (bytes.as_chunks().0.iter())
                .map(|&unit| char::from_u32(u32::from_ne_bytes(unit)))
                .map(|code| code.unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect(),
        };
        text.trim_end_matches('\0').into()
    }
}

/// Where the value at a column-major position goes in row-major order.
fn row_major_index(mut column_major: usize, dims: &[usize]) -> usize {
    dims.iter().fold(0, |index, &dim| {
        let coordinate = column_major % dim;
        column_major /= dim;
        index * dim + coordinate
    })
}
