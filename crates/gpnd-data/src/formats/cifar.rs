//! The binary versions of CIFAR-10 and CIFAR-100. They have no header, only records.

use std::path::{Path, PathBuf};

use super::array::{ArrayFile, Item, Order};
use super::source::Source;
use super::stream::{Container, Location};
use crate::element::Number;
use crate::{Error, Labels, Result};

const SIDE: usize = 32;
const IMAGE_BYTES: usize = 3 * SIDE * SIDE;

/// The number of classes for each label byte of a record. The last byte is the one used.
const LAYOUTS: [&[u8]; 2] = [&[10], &[20, 100]];

/// The files of CIFAR-10's training set, if `folder` holds it.
pub(super) fn training_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let files: Vec<_> = (1..=5)
        .map(|part| folder.join(format!("data_batch_{part}.bin")))
        .collect();
    files[0].is_file().then_some(files)
}

pub(super) fn open(path: &Path, files: Vec<PathBuf>) -> Result<Source> {
    let parts = files.iter().map(|file| Location::plain(file));
    let parts: Vec<_> = parts.collect::<Result<_>>()?;
    for class_counts in LAYOUTS {
        let Some(labels) = read_labels(&parts, class_counts)? else {
            continue;
        };
        let stored_len = parts.iter().map(|part| part.stored_len).sum();
        let container = if files == [path] {
            Container::Plain
        } else {
            Container::Concatenated(files)
        };
        let array = ArrayFile {
            location: Location {
                path: path.into(),
                stored_len,
                container,
            },
            offset: 0,
            dims: vec![labels.len(), SIDE, SIDE, 3],
            item: Item::Number(Number::U8),
            big_endian: false,
            order: Order::Planar {
                label_bytes: class_counts.len(),
            },
        };
        return Ok(Source {
            labels: Some(Labels::new(labels)),
            ..array.into_source()?
        });
    }
    let rule = "this is not whole CIFAR data, which is records of 3073 bytes that start with a class below 10, \
                or of 3074 bytes that start with classes below 20 and 100";
    Err(Error::format(path, rule))
}

/// Every record's label, or `None` if the files do not have this layout.
fn read_labels(parts: &[Location], class_counts: &[u8]) -> Result<Option<Vec<u8>>> {
    let record_len = class_counts.len() + IMAGE_BYTES;
    let mut labels = Vec::new();
    let mut classes = class_counts.to_vec();
    for part in parts {
        if !part.stored_len.is_multiple_of(record_len as u64) {
            return Ok(None);
        }
        let mut stream = part.open()?;
        for offset in (0..part.stored_len).step_by(record_len) {
            stream.read_at(offset, &mut classes)?;
            let mut pairs = classes.iter().zip(class_counts);
            if pairs.any(|(class, count)| class >= count) {
                return Ok(None);
            }
            labels.extend(classes.last());
        }
    }
    Ok(Some(labels))
}
