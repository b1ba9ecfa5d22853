//! The header of the IDX format, in which MNIST and its relatives come.

use super::array::{ArrayFile, Item, Order};
use super::stream::Location;
use crate::element::Number;
use crate::{Error, Result};

pub(super) fn header(location: Location) -> Result<ArrayFile> {
    let mut stream = location.open()?;
    let [_, _, code, rank] = stream.read_array(0)?;
    let number = match code {
        0x08 => Number::U8,
        0x09 => Number::I8,
        0x0b => Number::I16,
        0x0c => Number::I32,
        0x0d => Number::F32,
        0x0e => Number::F64,
        _ => {
            let reason =
                format!("unknown format: it starts like IDX, but {code:#04x} is no IDX value type");
            return Err(Error::format(&location.path, reason));
        }
    };
    let offset = 4 + 4 * u64::from(rank);
    let dims = (4..offset)
        .step_by(4)
        .map(|at| Ok(u32::from_be_bytes(stream.read_array(at)?) as usize))
        .collect::<Result<_>>()?;
    Ok(ArrayFile {
        location,
        offset,
        dims,
        item: Item::Number(number),
        big_endian: true,
        order: Order::RowMajor,
    })
}
