//! Reads a dataset's raw samples in order, in bounded memory.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::ahead::{Parts, read_ahead};
use crate::formats::source::{ArrayValues, Storage};
use crate::formats::stream::Stream;
use crate::formats::table::{Cursor, Row};
use crate::limits::MAX_BATCH_BYTES;
use crate::{Dataset, Error, Fault, Result};

/// The most memory that [`Dataset::holding`] takes.
const MAX_HELD_BYTES: usize = 2 * MAX_BATCH_BYTES;

impl Dataset {
    /// The samples in order, in batches of at most `max_len` (at least one) and at most
    /// [`MAX_BATCH_BYTES`]. An error ends the iteration.
    pub fn batches(&self, max_len: usize) -> Batches {
        Batches::new(self.clone(), max_len)
    }

    /// The same samples, of which those at `indices` are [held](crate::Screened::hold).
    pub(crate) fn holding(&self, indices: &[usize]) -> Result<Self> {
        let (some, mut all) = (self.select(indices)?, self.clone());
        if let Storage::Table(table) = &self.source.storage
            && 2 * some.len() <= self.source.len
            && some.len() * table.row_bytes <= MAX_HELD_BYTES
        {
            let wanted = some.rows_and_slots(0..some.len());
            let rows = table.read(&mut None, &wanted)?;
            let places = (0..some.len()).map(|index| some.row(index));
            all.held = Arc::new(places.zip(rows).collect());
        }
        Ok(all)
    }

    /// The row of each sample at `indices` and its place among those, sorted by row.
    fn rows_and_slots(&self, indices: Range<usize>) -> Vec<(usize, usize)> {
        let mut wanted: Vec<_> = indices.map(|index| self.row(index)).zip(0..).collect();
        wanted.sort_unstable();
        wanted
    }

    /// What `map` makes of each sample in turn, given its batch and its index in that.
    pub(crate) fn map_samples<T, F: FnMut(&Batch, usize) -> T>(
        &self,
        batch_len: usize,
        mut map: F,
    ) -> impl Iterator<Item = Result<T>> + use<T, F> {
        self.batches(batch_len).flat_map(move |batch| match batch {
            Ok(batch) => (0..batch.len()).map(|at| Ok(map(&batch, at))).collect(),
            Err(error) => vec![Err(error)],
        })
    }
}

/// Consecutive samples of a dataset, not yet decoded. A [`Reader`](crate::Reader) decodes them.
#[derive(Clone)]
pub struct Batch {
    pub(crate) dataset: Dataset,
    indices: Range<usize>,
    window: Arc<Window>,
}

/// What was read from a file for a run of samples. One or more batches share it.
#[derive(Default)]
struct Window {
    indices: Range<usize>,
    bytes: Vec<u8>,
    table_rows: Vec<Row>,
}

impl Batch {
    /// The number of samples.
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    /// Whether there are no samples. [`Batches`] never yields such a batch.
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// The index of the first sample in its dataset.
    pub fn start(&self) -> usize {
        self.indices.start
    }

    /// A sample's [position in its source](Dataset::row).
    pub fn row(&self, index: usize) -> usize {
        self.dataset.row(self.start() + index)
    }

    fn slot(&self, index: usize) -> usize {
        self.start() + index - self.window.indices.start
    }

    /// A sample of an array, in row-major order and this machine's byte order.
    pub(crate) fn bytes(&self, index: usize) -> &[u8] {
        let size = self.dataset.source.sample_bytes();
        match &self.dataset.source.storage {
            Storage::Array {
                values: ArrayValues::Memory(values),
                ..
            } => &values.bytes()[self.row(index) * size..][..size],
            _ => &self.window.bytes[self.slot(index) * size..][..size],
        }
    }

    /// A sample's values in row-major order, if it is an array's, and otherwise none.
    pub fn array_values(&self, index: usize) -> Vec<f64> {
        let Storage::Array { shape, number, .. } = &self.dataset.source.storage else {
            return Vec::new();
        };
        let mut values = vec![0.0; shape.len()];
        number.to_f64(self.bytes(index), &mut values);
        values
    }

    pub(crate) fn table_row(&self, index: usize) -> &Row {
        &self.window.table_rows[self.slot(index)]
    }

    /// A table's cell in the column at `position`, unless it is missing.
    ///
    /// # Panics
    /// If the data is no table.
    pub fn text(&self, index: usize, position: usize) -> Option<Cow<'_, str>> {
        let value = self.table_row(index).value(position);
        (!value.is_missing()).then(|| value.text())
    }

    /// Where a table has the sample.
    pub(crate) fn line(&self, index: usize) -> Option<u64> {
        Some(self.window.table_rows.get(self.slot(index))?.line)
    }

    /// The error for a sample with a `fault`, which says where the sample is.
    pub fn sample_error(&self, index: usize, fault: Fault) -> Error {
        (self.dataset.source).sample_error(self.row(index), self.line(index), fault)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("indices", &self.indices)
            .finish_non_exhaustive()
    }
}

/// The iterator of [`Dataset::batches`].
pub struct Batches {
    dataset: Dataset,
    batch_len: usize,
    next: usize,
    window: Arc<Window>,
    windows: Parts<Window>,
}

/// Reads one window after the other.
struct WindowReader {
    dataset: Dataset,
    stream: Option<Stream>,
    rows: Option<Cursor>,
}

impl Batches {
    fn new(dataset: Dataset, max_len: usize) -> Self {
        let fitting = (MAX_BATCH_BYTES / dataset.source.sample_bytes()).max(1);
        let batch_len = max_len.clamp(1, fitting);
        // Scattered samples cost a pass over the file for each read, so read far ahead for them.
        let selection = dataset.selection.as_deref().unwrap_or_default();
        let ascending = selection.is_sorted_by(|a, b| a < b);
        let column_major = matches!(
            &dataset.source.storage,
            Storage::Array { values: ArrayValues::File(file), .. } if file.is_column_major()
        );
        let window_len = if ascending && !column_major {
            batch_len
        } else {
            fitting / batch_len * batch_len
        };
        let len = dataset.len();
        let mut reader = WindowReader {
            dataset: dataset.clone(),
            stream: None,
            rows: None,
        };
        let starts = (0..len).step_by(window_len);
        // Only a table's rows take long to read, and a window of scattered ones is too large to hold twice.
        let are_many =
            matches!(dataset.source.storage, Storage::Table(_)) && ascending && starts.len() > 2;
        let windows = starts.map(move |start| reader.read(start..len.min(start + window_len)));
        Self {
            dataset,
            batch_len,
            next: 0,
            window: Arc::default(),
            windows: read_ahead(windows, are_many),
        }
    }
}

impl WindowReader {
    fn read(&mut self, indices: Range<usize>) -> Result<Window> {
        let dataset = &self.dataset;
        let mut window = Window {
            indices: indices.clone(),
            ..Window::default()
        };
        let rows_and_slots = || dataset.rows_and_slots(indices.clone());
        match &dataset.source.storage {
            Storage::Array {
                values: ArrayValues::File(file),
                ..
            } => {
                let stream = match &mut self.stream {
                    Some(stream) => stream,
                    none => none.insert(file.location.open()?),
                };
                window.bytes = file.read(stream, &rows_and_slots())?;
                if indices.end == dataset.len() {
                    stream.verify_end(file.claimed_len())?;
                }
            }
            Storage::Table(table) => {
                let held = |index| dataset.held.get(&dataset.row(index)).cloned();
                window.table_rows = match indices.clone().map(held).collect() {
                    Some(rows) => rows,
                    None => table.read(&mut self.rows, &rows_and_slots())?,
                }
            }
            _ => {}
        }
        Ok(window)
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.next == self.dataset.len() {
            return None;
        }
        if self.next == self.window.indices.end {
            self.window = Arc::default(); // Frees the last window before the next is allocated.
            match self.windows.next()? {
                Ok(window) => self.window = window,
                Err(error) => {
                    self.next = self.dataset.len();
                    return Some(Err(error));
                }
            }
        }
        let indices = self.next..self.window.indices.end.min(self.next + self.batch_len);
        self.next = indices.end;
        Some(Ok(Batch {
            dataset: self.dataset.clone(),
            indices,
            window: self.window.clone(),
        }))
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches")
            .field("dataset", &self.dataset)
            .field("next", &self.next)
            .finish_non_exhaustive()
    }
}
