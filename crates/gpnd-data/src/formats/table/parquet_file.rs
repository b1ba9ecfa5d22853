//! Streams a Parquet file, a few rows of each column at a time.

use std::fmt::Write;
use std::fs::File;
use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use csv::StringRecord;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::parquet_value::{Spelling, float};
use super::sheet::{Row, Rows, Sheet, trim};
use crate::error::listed;
use crate::limits::{self, MAX_SAMPLES, MAX_VECTOR_LEN};
use crate::{Error, Result};

/// Cells that are decoded at a time.
const CHUNK_CELLS: usize = 1 << 14;

pub(super) struct ParquetFile {
    path: PathBuf,
    /// The columns of lists or records, which are not read.
    nested: Vec<String>,
}

pub(super) fn open(path: &Path) -> Result<ParquetFile> {
    let file = open_reader(path)?;
    let metadata = file.metadata().file_metadata();
    let columns = metadata.schema_descr().columns();
    let rows = metadata.num_rows().unsigned_abs();
    limits::check(path.display(), "rows", rows.into(), MAX_SAMPLES)?;
    limits::check(
        path.display(),
        "columns",
        columns.len() as u128,
        MAX_VECTOR_LEN,
    )?;
    let nested = columns.iter().filter(|column| !is_flat(column));
    let mut nested = Vec::from_iter(nested.filter_map(|it| it.path().parts().first().cloned()));
    nested.dedup();
    let path = path.into();
    Ok(ParquetFile { path, nested })
}

fn is_flat(column: &ColumnDescriptor) -> bool {
    column.max_rep_level() == 0 && column.path().parts().len() == 1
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

impl Sheet for ParquetFile {
    fn rows(&self) -> Result<Rows> {
        let file = open_reader(&self.path)?;
        let columns = file.metadata().file_metadata().schema_descr().columns();
        let flat = Vec::from_iter((0..columns.len()).filter(|&at| is_flat(&columns[at])));
        let cells = flat.iter().map(|&at| trim(columns[at].name())).collect();
        let mut chunks = Chunks {
            file,
            flat,
            next_group: 0,
            readers: Vec::new(),
            rows_left: 0,
            line: 0,
        };
        let path = self.path.clone();
        let chunks = iter::from_fn(move || guarded(&path, || chunks.read()).transpose());
        let rows = chunks.flat_map(|chunk| match chunk {
            Ok(rows) => Vec::from_iter(rows.into_iter().map(Ok)),
            Err(error) => vec![Err(error)],
        });
        Ok(Box::new(
            iter::once(Ok(Row {
                line: 0,
                cells,
                fault: None,
            }))
            .chain(rows),
        ))
    }

    fn has_schema(&self) -> bool {
        true
    }

    fn notes(&self) -> Vec<String> {
        let note = format!(
            "columns of lists or records are not read: {}",
            listed(&self.nested)
        );
        Vec::from_iter((!self.nested.is_empty()).then_some(note))
    }
}

struct Chunks {
    file: SerializedFileReader<File>,
    /// The columns to read.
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
        let mut rows = Vec::from_iter((1..=len as u64).map(|row| Row {
            line: self.line + row,
            fault: None,
            cells: StringRecord::with_capacity(20 * self.flat.len(), self.flat.len()),
        }));
        let schema = self.file.metadata().file_metadata().schema_descr();
        for (reader, &at) in self.readers.iter_mut().zip(&self.flat) {
            let (column, rows) = (schema.column(at), &mut rows[..]);
            let spell = Spelling::of(&column);
            match reader {
                ColumnReader::BoolColumnReader(it) => {
                    append(it, rows, |value, out| write!(out, "{value}"))
                }
                ColumnReader::FloatColumnReader(it) => {
                    append(it, rows, |&value, out| float(value, out))
                }
                ColumnReader::DoubleColumnReader(it) => {
                    append(it, rows, |&value, out| float(value, out))
                }
                ColumnReader::Int32ColumnReader(it) => {
                    append(it, rows, |&value, out| spell.integer(value.into(), 32, out))
                }
                ColumnReader::Int64ColumnReader(it) => {
                    append(it, rows, |&value, out| spell.integer(value, 64, out))
                }
                ColumnReader::Int96ColumnReader(it) => append(it, rows, |value, out| {
                    Spelling::Timestamp(1_000_000).integer(value.to_micros(), 64, out)
                }),
                ColumnReader::ByteArrayColumnReader(it) => {
                    append(it, rows, |value, out| spell.bytes(value.data(), out))
                }
                ColumnReader::FixedLenByteArrayColumnReader(it) => {
                    append(it, rows, |value, out| spell.bytes(value.data(), out))
                }
            }?;
        }
        self.rows_left -= len;
        self.line += len as u64;
        Ok(Some(rows))
    }
}

/// Adds a column's next cell to each of the `rows`.
fn append<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    rows: &mut [Row],
    spell: impl Fn(&T::T, &mut String) -> std::fmt::Result,
) -> ParquetResult<()> {
    let (mut levels, mut values, mut text) = (Vec::new(), Vec::new(), String::new());
    let (found, ..) = reader.read_records(rows.len(), Some(&mut levels), None, &mut values)?;
    if found != rows.len() {
        return Err(damage());
    }
    let mut values = values.iter();
    for (at, row) in rows.iter_mut().enumerate() {
        text.clear();
        // A column that cannot be null has no levels.
        if levels.get(at) != Some(&0) {
            spell(values.next().ok_or_else(damage)?, &mut text).map_err(|_| damage())?;
        }
        row.cells.push_field(trim(&text));
    }
    Ok(())
}
