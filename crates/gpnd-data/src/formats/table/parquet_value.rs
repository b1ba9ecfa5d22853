//! Reads Parquet's stored values as what they stand for.

use chrono::DateTime;
use half::f16;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::schema::types::ColumnDescriptor;

use super::sheet::trim;
use super::{Row, Value};
use crate::cell::widen;
use crate::limits::MAX_CELL_BYTES;

/// The widest decimals that programs write take 32 bytes. Printing far wider ones would be slow.
const MAX_DECIMAL_BYTES: usize = 128;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Plain,
    Unsigned,
    /// With this many digits after the point.
    Decimal(i32),
    Date,
    /// In this many steps a second.
    Clock(i64),
    Timestamp(i64),
    Duration(i64),
    Half,
    Uuid,
}

impl Meaning {
    pub fn of(column: &ColumnDescriptor) -> Self {
        let steps = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000,
            TimeUnit::MICROS => 1_000_000,
            TimeUnit::NANOS => 1_000_000_000,
        };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => Self::Timestamp(steps(&time.unit)),
            (Some(LogicalType::Time(time)), _) => Self::Clock(steps(&time.unit)),
            (Some(LogicalType::Float16), _) => Self::Half,
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Timestamp(1_000),
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Timestamp(1_000_000),
            (_, ConvertedType::TIME_MILLIS) => Self::Clock(1_000),
            (_, ConvertedType::TIME_MICROS) => Self::Clock(1_000_000),
            (_, ConvertedType::DATE) => Self::Date,
            (_, ConvertedType::DECIMAL) => Self::Decimal(column.type_scale()),
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ => Self::Plain,
        }
    }

    /// `value` was stored in so many `bits`. A time beyond the calendar is missing.
    pub fn push_integer(self, value: i64, bits: u32, row: &mut Row) {
        let time = |steps: i64| {
            let nanoseconds = value.rem_euclid(steps) * (1_000_000_000 / steps);
            DateTime::from_timestamp(value.div_euclid(steps), nanoseconds as u32)
        };
        match self {
            Self::Unsigned => push_whole((value as u64 & (u64::MAX >> (64 - bits))).into(), row),
            Self::Decimal(scale) => row.push(decimal(&value.into(), scale)),
            Self::Date => {
                let midnight = DateTime::from_timestamp(value.saturating_mul(86_400), 0);
                push_text(midnight.map(|time| time.date_naive()), row);
            }
            Self::Clock(steps) => push_text(time(steps).map(|time| time.time()), row),
            Self::Timestamp(steps) => {
                let time = time(steps).map(|time| time.naive_utc());
                row.push(time.map_or(Value::EMPTY, Value::Timestamp));
            }
            Self::Duration(steps) => row.push(Value::number(value as f64 / steps as f64)),
            _ => push_whole(value.into(), row),
        }
    }

    pub fn push_bytes(self, bytes: &[u8], row: &mut Row) {
        match (self, bytes) {
            // Its text breaks ties between shortest decimals upwards, which `widen` does not.
            (Self::Half, &[low, high]) => push_text(Some(f16::from_le_bytes([low, high])), row),
            (Self::Decimal(scale), _) if (1..=MAX_DECIMAL_BYTES).contains(&bytes.len()) => {
                row.push(decimal(&BigInt::from_signed_bytes_be(bytes), scale));
            }
            // One byte more than a cell may have is enough to refuse it.
            _ if bytes.len() > MAX_CELL_BYTES => {
                row.push(Value::Text(&"?".repeat(MAX_CELL_BYTES + 1)))
            }
            (Self::Uuid, _) => {
                let digits = bytes.iter().enumerate().map(|(at, byte)| match at {
                    4 | 6 | 8 | 10 => format!("-{byte:02x}"),
                    _ => format!("{byte:02x}"),
                });
                row.push(Value::Text(&digits.collect::<String>()));
            }
            _ => row.push(Value::Text(trim(&String::from_utf8_lossy(bytes)))),
        }
    }
}

pub(super) fn single(value: f32) -> Value<'static> {
    Value::Number(widen(value), |value| shortest(value as f32))
}

pub(super) fn double(value: f64) -> Value<'static> {
    Value::Number(value, shortest)
}

/// The shortest digits that read back, with an exponent for a very small or large value.
fn shortest(value: impl ryu::Float) -> String {
    let mut buffer = ryu::Buffer::new();
    let digits = buffer.format(value);
    digits.strip_suffix(".0").unwrap_or(digits).into()
}

fn push_text(value: Option<impl ToString>, row: &mut Row) {
    let text = value.map_or(String::new(), |value| value.to_string());
    row.push(Value::Text(&text));
}

/// An integer that `f64` would round stays text, since an identifier needs all of its digits.
fn push_whole(value: i128, row: &mut Row) {
    if value.abs() <= 1 << f64::MANTISSA_DIGITS {
        row.push(Value::number(value as i64 as f64));
    } else {
        push_text(Some(value), row);
    }
}

/// The nearest `f64`. A division gives it where both of its operands are exact.
fn decimal(digits: &BigInt, scale: i32) -> Value<'static> {
    Value::number(match (i64::try_from(digits), scale) {
        (Ok(small), 0..=18) if digits.bits() <= f64::MANTISSA_DIGITS.into() => {
            small as f64 / 10i64.pow(scale as u32) as f64
        }
        _ => (format!("{digits}e{}", -i64::from(scale)).parse()).unwrap_or(f64::NAN),
    })
}
