//! Splits a text file into rows of trimmed cells.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use csv::{ByteRecord, ReaderBuilder, StringRecord};
use encoding_rs_io::DecodeReaderBytes;

use super::sheet::{Row, Rows, SNIFFED_ROWS, Sheet, commonest, trim};
use super::{cell, quotes};
use crate::limits::{self, MAX_VECTOR_LEN};
use crate::{Error, Result};

/// A CSV file, or one with another separator. Its blank rows are passed over.
pub(super) struct TextFile {
    path: PathBuf,
    layout: Layout,
}

impl Sheet for TextFile {
    fn rows(&self) -> Result<Rows> {
        Ok(Box::new(Lines::open(&self.path, self.layout)?))
    }

    fn separator(&self) -> Option<u8> {
        Some(self.layout.separator)
    }
}

/// How a file's lines are split into cells.
#[derive(Clone, Copy)]
struct Layout {
    separator: u8,
    /// The usual number of cells, once it is known.
    width: Option<usize>,
}

struct Lines {
    path: PathBuf,
    reader: csv::Reader<Box<dyn Read + Send>>,
    layout: Layout,
    record: ByteRecord,
}

impl Lines {
    fn open(path: &Path, layout: Layout) -> Result<Self> {
        let text = DecodeReaderBytes::new(File::open(path).map_err(Error::io(path))?);
        let text: Box<dyn Read + Send> = Box::new(LineFeeds {
            text: text.chain(&b"\n"[..]),
            after_return: false,
        });
        let reader = ReaderBuilder::new()
            .delimiter(layout.separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text);
        Ok(Self {
            path: path.into(),
            reader,
            layout,
            record: ByteRecord::new(),
        })
    }

    fn read(&mut self) -> Result<Option<Row>> {
        while self
            .reader
            .read_byte_record(&mut self.record)
            .map_err(|error| Error::io(&self.path)(error.into()))?
        {
            limits::check(
                self.path.display(),
                "columns",
                self.record.len() as u128,
                MAX_VECTOR_LEN,
            )?;
            self.refuse_stray_quote()?;
            let mut cells =
                StringRecord::with_capacity(self.record.as_slice().len(), self.record.len());
            // Spaces also line columns up, and NumPy starts its header with a lone `#`.
            let is_padding =
                |cell: &[u8]| self.layout.separator == b' ' && matches!(cell, b"" | b"#");
            for cell in self.record.iter().filter(|cell| !is_padding(cell)) {
                cells.push_field(trim(&String::from_utf8_lossy(cell)));
            }
            let row = Row {
                fault: None,
                line: self.reader.position().line() - 1,
                cells,
            };
            if row.width() > 0 && !row.cell(0).starts_with("```") {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    fn refuse_stray_quote(&self) -> Result<()> {
        let Layout { separator, width } = self.layout;
        let Some(width) = width.filter(|_| self.record.as_slice().contains(&b'\n')) else {
            return Ok(());
        };
        let cells: Vec<_> = self.record.iter().map(String::from_utf8_lossy).collect();
        let text = cells.join(&char::from(separator).to_string());
        if !quotes::swallows_rows(&text, separator, width) {
            return Ok(());
        }
        let (opening, _) =
            (cells.iter().find_map(|cell| cell.split_once('\n'))).unwrap_or_default();
        let opening: String = opening.chars().take(30).collect();
        // The record's own position is before any blank lines, and its end may be the file's.
        let from_end = self.reader.position().line() - 1 - text.matches('\n').count() as u64;
        let line = from_end.max(self.record.position().map_or(1, |start| start.line()));
        let reason = format!(
            "the quote before {opening:?} is never closed on line {line}, so it swallows the rows below; remove it"
        );
        Err(Error::format(&self.path, reason))
    }
}

impl Iterator for Lines {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

/// Finds the layout.
pub(super) fn open(path: &Path) -> Result<TextFile> {
    let first_rows = |separator| {
        Lines::open(
            path,
            Layout {
                separator,
                width: None,
            },
        )?
        .take(SNIFFED_ROWS)
        .collect::<Result<Vec<_>>>()
    };
    let (mut most_agreeing, mut best) = (0, (b',', 1));
    // A tie goes to the earlier: the comma is also a decimal mark, and names hold spaces.
    for separator in *b"\t;|, " {
        let rows = first_rows(separator)?;
        let width = commonest(rows.iter().map(|row| row.cells.len()));
        // By lines, so that rows which a stray quote swallowed still count.
        let agreeing: usize = (rows.iter().filter(|row| row.cells.len() == width))
            .map(|row| row.cells.as_slice().lines().count())
            .sum();
        let plausible = separator != b' '
            || rows.last().is_some_and(|row| {
                row.cells
                    .iter()
                    .all(|it| cell::is_number(it) || cell::is_missing(it))
            });
        if plausible && width > 1 && agreeing > most_agreeing {
            (most_agreeing, best) = (agreeing, (separator, width));
        }
    }
    let (separator, width) = (best.0, Some(best.1));
    Ok(TextFile {
        path: path.into(),
        layout: Layout { separator, width },
    })
}

/// Turns every kind of line end into a line feed, the only kind that `csv` counts lines by.
struct LineFeeds<R> {
    text: R,
    after_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.text.read(buffer)?;
            let mut kept = 0;
            for index in 0..len {
                let byte = buffer[index];
                if !(self.after_return && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.after_return = byte == b'\r';
            }
            if kept > 0 || len == 0 {
                return Ok(kept);
            }
        }
    }
}
