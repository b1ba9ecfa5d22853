//! Streams a Parquet file, a few rows of each column at a time.

use std::fs::File;
use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::parquet_value::{Meaning, double, single};
use super::sheet::{Sheet, trim};
use super::{Row, Value};
use crate::error::listed;
use crate::limits::{self, MAX_SAMPLES, MAX_VECTOR_LEN};
use crate::{Error, Result};

/// Cells that are decoded at a time.
const CHUNK_CELLS: usize = 1 << 14;

pub(super) fn open(path: &Path) -> Result<Sheet> {
    let (file, origin) = (open_reader(path)?, path.display());
    let metadata = file.metadata().file_metadata();
    let columns = metadata.schema_descr().columns();
    let rows = metadata.num_rows().unsigned_abs();
    limits::check(&origin, "rows", rows, MAX_SAMPLES)?;
    limits::check(&origin, "columns", columns.len(), MAX_VECTOR_LEN)?;
    let (mut flat, mut names, mut nested) = (Vec::new(), Vec::new(), Vec::new());
    for (position, column) in columns.iter().enumerate() {
        match column.path().parts() {
            [name] if column.max_rep_level() == 0 => {
                flat.push(position);
                names.push(trim(name));
            }
            parts => nested.extend(parts.first().cloned()),
        }
    }
    let path = path.to_owned();
    let mut sheet = Sheet::with_schema(&names, move || {
        let mut chunks = Chunks {
            file: open_reader(&path)?,
            flat: flat.clone(),
            next_group: 0,
            readers: Vec::new(),
            rows_left: 0,
            line: 0,
        };
        let path = path.clone();
        let chunks = iter::from_fn(move || guarded(&path, || chunks.read()).transpose());
        Ok(Box::new(chunks.flat_map(|chunk| match chunk {
            Ok(rows) => rows.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })))
    });
    nested.dedup();
    if !nested.is_empty() {
        let nested = listed(&nested);
        sheet.notes = vec![format!(
            "columns of lists or records are not read: {nested}"
        )];
    }
    Ok(sheet)
}

fn open_reader(path: &Path) -> Result<SerializedFileReader<File>> {
    let file = File::open(path).map_err(Error::io(path))?;
    guarded(path, || SerializedFileReader::new(file))
}

/// The decoders panic on some kinds of damage.
fn guarded<T>(path: &Path, decode: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(damage()));
    outcome.map_err(|cause| Error::format(path, format!("cannot decode the file ({cause})")))
}

fn damage() -> ParquetError {
    ParquetError::General("it is damaged".into())
}

struct Chunks {
    file: SerializedFileReader<File>,
    /// The columns to read: those that hold no lists or records.
    flat: Vec<usize>,
    next_group: usize,
    /// Of the row group that is being read.
    readers: Vec<ColumnReader>,
    rows_left: usize,
    line: u64,
}

impl Chunks {
    fn read(&mut self) -> ParquetResult<Option<Vec<Row>>> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() || self.flat.is_empty() {
                return Ok(None);
            }
            let group = self.file.get_row_group(self.next_group)?;
            let readers = self.flat.iter().map(|&at| group.get_column_reader(at));
            self.readers = readers.collect::<ParquetResult<_>>()?;
            self.rows_left = group.metadata().num_rows().try_into()?;
            self.next_group += 1;
        }
        let len = self.rows_left.min(CHUNK_CELLS.div_ceil(self.flat.len()));
        let new_row = |row| Row::with_capacity(self.line + row, self.flat.len(), 0);
        let mut rows: Vec<_> = (1..=len as u64).map(new_row).collect();
        let schema = self.file.metadata().file_metadata().schema_descr();
        for (reader, &at) in self.readers.iter_mut().zip(&self.flat) {
            append_column(reader, Meaning::of(&schema.column(at)), &mut rows)?;
        }
        self.rows_left -= len;
        self.line += len as u64;
        Ok(Some(rows))
    }
}

/// Adds a column's next cell to each of the `rows`.
fn append_column(
    reader: &mut ColumnReader,
    meaning: Meaning,
    rows: &mut [Row],
) -> ParquetResult<()> {
    use ColumnReader::*;
    match reader {
        BoolColumnReader(reader) => append(reader, rows, |&value, row| {
            row.push(Value::Text(if value { "true" } else { "false" }));
        }),
        FloatColumnReader(reader) => append(reader, rows, |&value, row| row.push(single(value))),
        DoubleColumnReader(reader) => append(reader, rows, |&value, row| row.push(double(value))),
        Int32ColumnReader(reader) => append(reader, rows, |&value, row| {
            meaning.push_integer(value.into(), 32, row);
        }),
        Int64ColumnReader(reader) => append(reader, rows, |&value, row| {
            meaning.push_integer(value, 64, row);
        }),
        Int96ColumnReader(reader) => append(reader, rows, |value, row| {
            Meaning::Timestamp(1_000_000).push_integer(value.to_micros(), 64, row);
        }),
        ByteArrayColumnReader(reader) => append(reader, rows, |value, row| {
            meaning.push_bytes(value.data(), row);
        }),
        FixedLenByteArrayColumnReader(reader) => append(reader, rows, |value, row| {
            meaning.push_bytes(value.data(), row);
        }),
    }
}

fn append<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: &mut [Row],
    push: impl Fn(&T::T, &mut Row),
) -> ParquetResult<()> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (found, ..) = reader.read_records(rows.len(), Some(&mut levels), None, &mut values)?;
    if found != rows.len() {
        return Err(damage());
    }
    let mut values = values.iter();
    for (at, row) in rows.iter_mut().enumerate() {
        // A column that cannot be null has no levels.
        match levels.get(at) {
            Some(0) => row.push(Value::EMPTY),
            _ => push(values.next().ok_or_else(damage)?, row),
        }
    }
    Ok(())
}
