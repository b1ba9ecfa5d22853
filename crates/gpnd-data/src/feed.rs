//! Samples from lines of text, as they arrive.

use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use crate::formats::source::{Source, Storage};
use crate::formats::table::{LiveText, Row};
use crate::limits::MAX_ROW_BYTES;
use crate::{Dataset, Error, Fault, Preprocessing, Result};

const BUFFER_BYTES: usize = 1 << 18;
/// More photographs at once would keep the first waiting.
const MOST_IMAGES: usize = 8;
/// No system has longer paths.
const MAX_PATH_BYTES: usize = 1 << 15;

/// Reads a pipe or a socket in constant memory. Each item holds the lines that had arrived, so none waits for the next.
///
/// For a model of images a line is a file's path. Otherwise it is a row of separated values, or a JSON object. Without a
/// header, rows have the columns of the fitted table. A line that cannot be read is a sample that fails alone.
///
/// ```
/// use gpnd_data::{Cells, Dataset, Feed, ImageSize, Preprocessing};
///
/// let normal = Dataset::from_columns([("heat", Cells::Numbers(vec![20.0, 22.0]))])?;
/// let preprocessing = Preprocessing::fit(&normal, ImageSize::AtMost(1))?;
/// let mut feed = Feed::new("Heat\n21\n25\n".as_bytes(), "the pipe", &preprocessing);
/// assert_eq!(feed.next().unwrap()?.len(), 2);
/// # Ok::<(), gpnd_data::Error>(())
/// ```
#[derive(Debug)]
pub struct Feed<R> {
    reader: BufReader<R>,
    origin: String,
    /// `None` for images.
    text: Option<LiveText>,
    lines: u64,
    samples: usize,
}

impl<R: Read> Feed<R> {
    /// For a model with this `preprocessing`. Messages call the `reader` its `origin`.
    pub fn new(reader: R, origin: &str, preprocessing: &Preprocessing) -> Self {
        let (names, width) = (
            preprocessing.columns().unwrap_or_default(),
            preprocessing.encoding().len(),
        );
        Self {
            reader: BufReader::with_capacity(BUFFER_BYTES, reader),
            origin: origin.into(),
            text: (width > 0).then(|| LiveText::new(names, width, preprocessing.account())),
            lines: 0,
            samples: 0,
        }
    }

    fn has_line_waiting(&self) -> bool {
        self.reader.buffer().contains(&b'\n')
    }

    /// The next line, if there is one, and whether it is longer than `limit`. The rest of such a line is passed over.
    fn line(&mut self, limit: usize) -> io::Result<Option<(String, bool)>> {
        let mut bytes = Vec::new();
        let len = self
            .reader
            .by_ref()
            .take(limit as u64)
            .read_until(b'\n', &mut bytes)?;
        let is_cut = len == limit && !bytes.ends_with(b"\n");
        if is_cut {
            self.reader.skip_until(b'\n')?;
        }
        self.lines += 1;
        let text = String::from_utf8_lossy(&bytes);
        Ok((len > 0).then(|| {
            (
                text.trim_start_matches('\u{feff}')
                    .trim_end_matches(['\r', '\n'])
                    .to_owned(),
                is_cut,
            )
        }))
    }

    fn images(&mut self) -> io::Result<Option<Dataset>> {
        let mut paths = Vec::new();
        while paths.is_empty() || (paths.len() < MOST_IMAGES && self.has_line_waiting()) {
            let Some((line, _)) = self.line(MAX_PATH_BYTES)? else {
                break;
            };
            paths.extend((!line.trim().is_empty()).then(|| PathBuf::from(line)));
        }
        Ok((!paths.is_empty()).then(|| Dataset::from_image_files(paths)))
    }

    fn rows(&mut self, text: &mut LiveText) -> io::Result<Option<Dataset>> {
        let (mut rows, mut header) = (Vec::new(), None);
        while header.is_none() && (rows.is_empty() || self.has_line_waiting()) {
            let Some((line, is_cut)) = self.line(MAX_ROW_BYTES)? else {
                break;
            };
            let row = match is_cut {
                true => Row::faulty(Fault::Line {
                    reason: format!(
                        "it is longer than the limit of {MAX_ROW_BYTES} bytes for a row"
                    ),
                }),
                false => text.split(&line),
            };
            if row.fault.is_some() || !text.is_header(&row) {
                rows.extend(text.accept(row).map(|mut row| {
                    row.line = self.lines;
                    row
                }));
            } else if rows.is_empty() {
                text.set_header(&row);
            } else {
                // The rows before it still have the last one.
                header = Some(row);
            }
        }
        let len = rows.len();
        let table = text.table(&self.origin, rows, self.samples);
        self.samples += len;
        header.inspect(|row| text.set_header(row));
        Ok((len > 0).then(|| Dataset::new(Source::new(&self.origin, len, Storage::Table(table)))))
    }
}

impl<R: Read> Iterator for Feed<R> {
    type Item = Result<Dataset>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut text = self.text.take();
        let samples = match &mut text {
            Some(text) => self.rows(text),
            None => self.images(),
        };
        self.text = text;
        samples.map_err(Error::io(self.origin.as_ref())).transpose()
    }
}
