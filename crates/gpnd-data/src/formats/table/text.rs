//! Splits a text file into rows of trimmed cells.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use csv::{ByteRecord, ReaderBuilder};
use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;
use memchr::memchr;

use super::sheet::{SNIFFED_ROWS, Sheet, commonest, trim};
use super::{Row, Value, cell, quotes};
use crate::limits::{self, MAX_ROW_BYTES, MAX_VECTOR_LEN};
use crate::{Error, Result};

/// The rows of a CSV file, or of one with another separator. Blank rows are passed over.
struct Lines {
    path: PathBuf,
    reader: csv::Reader<io::Take<Box<dyn Read + Send>>>,
    separator: u8,
    /// The usual number of cells, once it is known.
    width: Option<usize>,
    record: ByteRecord,
}

impl Lines {
    fn open(path: &Path, separator: u8, width: Option<usize>) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        let is_packed = super::super::extension(path) == "gz";
        let bytes: Box<dyn Read + Send> = if is_packed {
            Box::new(MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        };
        let text = DecodeReaderBytes::new(bytes);
        let text: Box<dyn Read + Send> = Box::new(LineFeeds {
            text: text.chain(&b"\n"[..]),
            after_return: false,
        });
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.take(0));
        Ok(Self {
            path: path.into(),
            reader,
            separator,
            width,
            record: ByteRecord::new(),
        })
    }

    fn read(&mut self) -> Result<Option<Row>> {
        let failed = |error: csv::Error| Error::io(&self.path)(error.into());
        let mut empty_rows = 0;
        loop {
            self.reader.get_mut().set_limit(MAX_ROW_BYTES as u64);
            let has_row = self
                .reader
                .read_byte_record(&mut self.record)
                .map_err(failed)?;
            if self.reader.get_ref().limit() == 0 {
                let line = self.record.position().map_or(1, |start| start.line());
                return Err(Error::at_line(
                    &self.path,
                    line,
                    &format!("is longer than the limit of {MAX_ROW_BYTES} bytes for a row"),
                ));
            }
            if !has_row {
                return Ok(None);
            }
            let (line, width) = (self.reader.position().line() - 1, self.record.len());
            limits::check(self.path.display(), "columns", width, MAX_VECTOR_LEN)?;
            self.refuse_stray_quote()?;
            // Spaces also line columns up, and NumPy starts its header with a lone `#`.
            let is_padding = |cell: &[u8]| self.separator == b' ' && matches!(cell, b"" | b"#");
            // To check and copy a whole row is many times as fast as to do so for each cell.
            let text = str::from_utf8(self.record.as_slice()).unwrap_or_default();
            let (mut row, mut end) = (Row::with_text(line, width, text), 0);
            for cell in &self.record {
                end += cell.len();
                match text.get(end - cell.len()..end) {
                    _ if is_padding(cell) => {}
                    Some(cell) => row.push_part(text, trim(cell)),
                    None => row.push(Value::Text(trim(&String::from_utf8_lossy(cell)))),
                }
            }
            if row.width() > 0 && !row.text(0).starts_with("```") {
                row.empty_rows_before = empty_rows;
                return Ok(Some(row));
            }
            empty_rows += u32::from(row.len() > 1 && empty_rows < u32::MAX);
        }
    }

    fn refuse_stray_quote(&self) -> Result<()> {
        let Some(width) = self
            .width
            .filter(|_| memchr(b'\n', self.record.as_slice()).is_some())
        else {
            return Ok(());
        };
        let cells: Vec<_> = self.record.iter().map(String::from_utf8_lossy).collect();
        let text = cells.join(&char::from(self.separator).to_string());
        if !quotes::swallows_rows(&text, self.separator, width) {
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

/// Finds the separator.
pub(super) fn open(path: &Path) -> Result<Sheet> {
    let (mut most_agreeing, mut best) = (0, (b',', 1));
    // A tie goes to the earlier: the comma is also a decimal mark, and names hold spaces.
    for separator in *b"\t;|, " {
        let lines = Lines::open(path, separator, None)?;
        let rows: Vec<_> = lines.take(SNIFFED_ROWS).collect::<Result<_>>()?;
        let width = commonest(rows.iter().map(Row::len));
        // By lines, so that rows which a stray quote swallowed still count.
        let agreeing = rows.iter().filter(|row| row.len() == width);
        let agreeing = agreeing.map(Row::line_count).sum();
        let is_numeric = |row: &Row| {
            row.texts()
                .all(|text| cell::is_number(&text) || cell::is_missing(&text))
        };
        let plausible = separator != b' ' || rows.last().is_some_and(is_numeric);
        if plausible && width > 1 && agreeing > most_agreeing {
            (most_agreeing, best) = (agreeing, (separator, width));
        }
    }
    let (path, (separator, width)) = (path.to_owned(), best);
    let mut sheet = Sheet::new(move || Ok(Box::new(Lines::open(&path, separator, Some(width))?)));
    sheet.separator = Some(separator);
    Ok(sheet)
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
            if !self.after_return && memchr(b'\r', &buffer[..len]).is_none() {
                return Ok(len);
            }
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
