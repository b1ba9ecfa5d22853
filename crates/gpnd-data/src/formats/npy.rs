//! The header of NumPy's `.npy` format.
//!
//! It is a Python dictionary with three fixed keys. General parsers of Python literals recurse and
//! allocate as the file tells them to, so the three values are picked out here.

use super::array::{ArrayFile, Item, Order};
use super::stream::Location;
use crate::element::Number;
use crate::limits::{self, MAX_HEADER_BYTES};
use crate::{Error, Result};

pub(super) fn header(location: Location) -> Result<ArrayFile> {
    let path = &location.path;
    let mut stream = location.open()?;
    let refuse = |reason: &str| Error::format(path, reason);
    let [0x93, b'N', b'U', b'M', b'P', b'Y', major, minor] = stream.read_array(0)? else {
        return Err(refuse(
            "this is not a .npy array: it lacks NumPy's signature",
        ));
    };
    let (start, len) = match major {
        1 => (10, u16::from_le_bytes(stream.read_array(8)?).into()),
        2 | 3 => (12, u32::from_le_bytes(stream.read_array(8)?)),
        _ => {
            let reason = format!(".npy version {major}.{minor} is unknown; 1 to 3 are read");
            return Err(refuse(&reason));
        }
    };
    limits::check(path.display(), "header bytes", len, MAX_HEADER_BYTES)?;
    let mut text = vec![0; len as usize];
    stream.read_at(start, &mut text)?;
    let text: String = String::from_utf8_lossy(&text)
        .replace('"', "'")
        .split_whitespace()
        .collect();

    let damaged = |key: &str| {
        refuse(&format!(
            "the .npy header is damaged: it has no valid '{key}'"
        ))
    };
    let value = |key: &str| match text.split_once(&format!("'{key}':")) {
        Some((_, rest)) => Ok(rest),
        None => Err(damaged(key)),
    };
    let dims = parse_dims(value("shape")?).ok_or_else(|| damaged("shape"))?;
    let order = match value("fortran_order")? {
        rest if rest.starts_with("True") => Order::ColumnMajor,
        rest if rest.starts_with("False") => Order::RowMajor,
        _ => return Err(damaged("fortran_order")),
    };
    let (dtype, _) = (value("descr")?.strip_prefix('\''))
        .and_then(|rest| rest.split_once('\''))
        .ok_or_else(|| refuse("the array has named fields; save a plain array of numbers"))?;
    let item = parse_item(dtype).ok_or_else(|| {
        let rule = "only booleans, integers, floats of up to 64 bits and fixed-width text are read; convert it with astype";
        refuse(&format!("the array's dtype is {dtype:?}, but {rule}"))
    })?;
    Ok(ArrayFile {
        location,
        offset: start + u64::from(len),
        dims,
        item,
        big_endian: dtype.starts_with('>'),
        order,
    })
}

fn parse_dims(text: &str) -> Option<Vec<usize>> {
    let (tuple, _) = text.strip_prefix('(')?.split_once(')')?;
    // Python 2 wrote long integers as 28L.
    tuple
        .split_terminator(',')
        .map(|dim| dim.trim_end_matches('L').parse().ok())
        .collect()
}

fn parse_item(dtype: &str) -> Option<Item> {
    let (kind, size) = dtype
        .strip_prefix(['<', '>', '|', '='])?
        .split_at_checked(1)?;
    Some(Item::Number(match (kind, size.parse().ok()?) {
        ("b", 1) => Number::Bool,
        ("u", 1) => Number::U8,
        ("u", 2) => Number::U16,
        ("u", 4) => Number::U32,
        ("u", 8) => Number::U64,
        ("i", 1) => Number::I8,
        ("i", 2) => Number::I16,
        ("i", 4) => Number::I32,
        ("i", 8) => Number::I64,
        ("f", 2) => Number::F16,
        ("f", 4) => Number::F32,
        ("f", 8) => Number::F64,
        ("S", len @ 1..=MAX_HEADER_BYTES) => return Some(Item::Text { unit: 1, len }),
        ("U", len @ 1..) if len <= MAX_HEADER_BYTES / 4 => {
            return Some(Item::Text { unit: 4, len });
        }
        _ => return None,
    }))
}
