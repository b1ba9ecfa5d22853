//! Streams a Parquet file, a few rows of each column at a time.

use std::fs::File;
use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::parquet_metadata::{durations, index_columns};
use super::parquet_value::{Meaning, double, single};
use super::sheet::{SNIFFED_ROWS, Sheet, trim};
use super::{Row, Value, cell};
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
    let durations = durations(metadata).unwrap_or_default();
    let (mut read, mut names, mut nested) = (Vec::new(), Vec::new(), Vec::new());
    for (position, column) in columns.iter().enumerate() {
        let parts = column.path().parts();
        let name = parts.first().map_or("", |name| trim(name));
        let meaning = durations
            .get(column.name())
            .map_or(Meaning::of(column), |&steps| Meaning::Duration(steps));
        if parts.len() == 1 && column.max_rep_level() == 0 {
            read.push(Column {
                position,
                meaning,
                list: None,
            });
            names.push(name.to_owned());
        } else if let Some(len) = guarded(path, || vector_len(&file, position))? {
            limits::check(&origin, "columns", names.len() + len, MAX_VECTOR_LEN)?;
            read.push(Column {
                position,
                meaning,
                list: Some((name.to_owned(), len)),
            });
            names.extend((0..len).map(|at| format!("{name}[{at}]")));
        } else {
            nested.push(name.to_owned());
        }
    }
    let width = names.len();
    let path = path.to_owned();
    let mut sheet = Sheet::with_schema(&names, move || {
        let mut chunks = Chunks {
            file: open_reader(&path)?,
            columns: read.clone(),
            width,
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
    sheet.row_names = index_columns(metadata);
    nested.dedup();
    if !nested.is_empty() {
        let nested = listed(&nested);
        sheet.notes = vec![format!(
            "columns of records, or of lists that are not vectors, are not read: {nested}"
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

/// The length of the lists in a column, if it holds floats and its first lists are equally long.
fn vector_len(file: &SerializedFileReader<File>, position: usize) -> ParquetResult<Option<usize>> {
    let column = file
        .metadata()
        .file_metadata()
        .schema_descr()
        .column(position);
    if column.max_rep_level() != 1 || column.path().parts().len() > 3 || file.num_row_groups() == 0
    {
        return Ok(None);
    }
    let (mut levels, mut repeats) = (Vec::new(), Vec::new());
    match file.get_row_group(0)?.get_column_reader(position)? {
        ColumnReader::FloatColumnReader(mut reader) => reader.read_records(
            SNIFFED_ROWS,
            Some(&mut levels),
            Some(&mut repeats),
            &mut Vec::new(),
        )?,
        ColumnReader::DoubleColumnReader(mut reader) => reader.read_records(
            SNIFFED_ROWS,
            Some(&mut levels),
            Some(&mut repeats),
            &mut Vec::new(),
        )?,
        _ => return Ok(None),
    };
    // A missing list has one entry.
    let mut lengths = repeats
        .chunk_by(|_, &repeat| repeat > 0)
        .map(<[_]>::len)
        .filter(|&len| len > 1);
    Ok(lengths
        .next()
        .filter(|&first| lengths.all(|len| len == first)))
}

/// A column that is read.
#[derive(Clone)]
struct Column {
    position: usize,
    meaning: Meaning,
    /// Its name and the length of its vectors, if it has those.
    list: Option<(String, usize)>,
}

struct Chunks {
    file: SerializedFileReader<File>,
    columns: Vec<Column>,
    /// The cells in a row.
    width: usize,
    next_group: usize,
    /// Of the row group that is being read.
    readers: Vec<ColumnReader>,
    rows_left: usize,
    line: u64,
}

impl Chunks {
    fn read(&mut self) -> ParquetResult<Option<Vec<Row>>> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() || self.columns.is_empty() {
                return Ok(None);
            }
            let group = self.file.get_row_group(self.next_group)?;
            let readers = self
                .columns
                .iter()
                .map(|column| group.get_column_reader(column.position));
            self.readers = readers.collect::<ParquetResult<_>>()?;
            self.rows_left = group.metadata().num_rows().try_into()?;
            self.next_group += 1;
        }
        let len = self.rows_left.min(CHUNK_CELLS.div_ceil(self.width));
        let new_row = |row| Row::with_capacity(self.line + row, self.width, 0);
        let mut rows: Vec<_> = (1..=len as u64).map(new_row).collect();
        let schema = self.file.metadata().file_metadata().schema_descr();
        for (reader, column) in self.readers.iter_mut().zip(&self.columns) {
            append_column(
                reader,
                column,
                schema.column(column.position).max_def_level(),
                &mut rows,
            )?;
        }
        self.rows_left -= len;
        self.line += len as u64;
        Ok(Some(rows))
    }
}

/// Adds a column's next cell, or vector, to each of the `rows`. A value is there at the level `present`.
fn append_column(
    reader: &mut ColumnReader,
    column: &Column,
    present: i16,
    rows: &mut [Row],
) -> ParquetResult<()> {
    let meaning = column.meaning;
    use ColumnReader::*;
    match reader {
        BoolColumnReader(reader) => append(reader, column, present, rows, |&value, row| {
            row.push(Value::Text(if value { "true" } else { "false" }));
        }),
        FloatColumnReader(reader) => append(reader, column, present, rows, |&value, row| {
            row.push(single(value))
        }),
        DoubleColumnReader(reader) => append(reader, column, present, rows, |&value, row| {
            row.push(double(value))
        }),
        Int32ColumnReader(reader) => append(reader, column, present, rows, |&value, row| {
            meaning.push_integer(value.into(), 32, row);
        }),
        Int64ColumnReader(reader) => append(reader, column, present, rows, |&value, row| {
            meaning.push_integer(value, 64, row);
        }),
        Int96ColumnReader(reader) => append(reader, column, present, rows, |value, row| {
            Meaning::Timestamp(1_000_000).push_integer(value.to_micros(), 64, row);
        }),
        ByteArrayColumnReader(reader) => append(reader, column, present, rows, |value, row| {
            meaning.push_bytes(value.data(), row);
        }),
        FixedLenByteArrayColumnReader(reader) => {
            append(reader, column, present, rows, |value, row| {
                meaning.push_bytes(value.data(), row);
            })
        }
    }
}

fn append<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    column: &Column,
    present: i16,
    rows: &mut [Row],
    push: impl Fn(&T::T, &mut Row),
) -> ParquetResult<()> {
    let (mut levels, mut repeats, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let (found, ..) = reader.read_records(
        rows.len(),
        Some(&mut levels),
        Some(&mut repeats),
        &mut values,
    )?;
    if found != rows.len() {
        return Err(damage());
    }
    let (mut values, mut entry) = (values.iter(), 0);
    let wanted = column.list.as_ref().map_or(1, |&(_, len)| len);
    for row in rows {
        // A column without lists has no repeats, and one that cannot be null no levels.
        let len = 1 + repeats
            .iter()
            .skip(entry + 1)
            .take_while(|&&repeat| repeat > 0)
            .count();
        let is_present = |entry: usize| levels.get(entry).is_none_or(|&level| level == present);
        for at in 0..len.max(wanted) {
            let value =
                (at < len && is_present(entry + at)).then(|| values.next().ok_or_else(damage));
            match value.transpose()? {
                _ if at >= wanted => {}
                Some(value) => push(value, row),
                None => row.push(Value::EMPTY),
            }
        }
        if let Some((name, _)) = column
            .list
            .as_ref()
            .filter(|_| len != wanted && (len > 1 || is_present(entry)))
        {
            row.fault = Some(
                cell::fault(
                    name,
                    &format!("{len} values"),
                    "but its first rows have another number",
                )
                .into(),
            );
        }
        entry += len;
    }
    Ok(())
}
