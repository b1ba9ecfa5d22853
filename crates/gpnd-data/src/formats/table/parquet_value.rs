//! Writes Parquet's values as what they stand for.

use std::fmt::{self, Write};

use chrono::DateTime;
use half::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::schema::types::ColumnDescriptor;

#[derive(Clone, Copy)]
pub(super) enum Spelling {
    Plain,
    Unsigned,
    /// With this many digits after the point.
    Decimal(i32),
    Date,
    /// In this many steps a second.
    Clock(i64),
    Timestamp(i64),
    Half,
    Uuid,
}

impl Spelling {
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
    pub fn integer(self, value: i64, bits: u32, out: &mut String) -> fmt::Result {
        let time = |steps: i64| {
            let nanoseconds = value.rem_euclid(steps) * (1_000_000_000 / steps);
            DateTime::from_timestamp(value.div_euclid(steps), nanoseconds as u32)
        };
        match self {
            Self::Unsigned => write!(out, "{}", value as u64 & (u64::MAX >> (64 - bits))),
            Self::Decimal(scale) => decimal(value.into(), scale, out),
            Self::Date => DateTime::from_timestamp(value.saturating_mul(86_400), 0)
                .map_or(Ok(()), |it| write!(out, "{}", it.date_naive())),
            Self::Clock(steps) => time(steps).map_or(Ok(()), |it| write!(out, "{}", it.time())),
            Self::Timestamp(steps) => {
                time(steps).map_or(Ok(()), |it| write!(out, "{}", it.naive_utc()))
            }
            _ => write!(out, "{value}"),
        }
    }

    pub fn bytes(self, bytes: &[u8], out: &mut String) -> fmt::Result {
        match (self, bytes) {
            (Self::Half, &[low, high]) => write!(out, "{}", f16::from_le_bytes([low, high])),
            (Self::Decimal(scale), [first, rest @ ..]) => {
                let shift_in = |value: i128, &byte: &u8| value << 8 | i128::from(byte);
                decimal(
                    rest.iter().fold((*first as i8).into(), shift_in),
                    scale,
                    out,
                )
            }
            (Self::Uuid, _) => bytes.iter().enumerate().try_for_each(|(at, byte)| {
                let dash = if matches!(at, 4 | 6 | 8 | 10) {
                    "-"
                } else {
                    ""
                };
                write!(out, "{dash}{byte:02x}")
            }),
            _ => out.write_str(&String::from_utf8_lossy(bytes)),
        }
    }
}

/// The shortest digits that read back, several times as fast as `Display` gives them.
pub(super) fn float(value: impl ryu::Float, out: &mut String) -> fmt::Result {
    let mut buffer = ryu::Buffer::new();
    let digits = buffer.format(value);
    out.write_str(digits.strip_suffix(".0").unwrap_or(digits))
}

/// By way of text, which rounds only once.
fn decimal(digits: i128, scale: i32, out: &mut String) -> fmt::Result {
    let value = format!("{digits}e{}", -i64::from(scale)).parse::<f64>();
    write!(out, "{}", value.map_err(|_| fmt::Error)?)
}
