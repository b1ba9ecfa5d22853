//! The lists of tags in a TIFF file, and a view of the file in which some are changed.
//!
//! The `tiff` crate knows every compression, but refuses palettes and packed samples, and drops
//! extra bands. Shown other tags, it hands over the samples as they are stored.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use tiff::tags::Tag;

use crate::formats::image_file::Decoding;

const SHORT: u64 = 3;
const LONG: u64 = 4;
const LONG8: u64 = 16;
const MOST_ENTRIES: u64 = 4096;
/// The tags of TIFF 6.0, which the decoder sets memory aside for by their stated lengths.
const STANDARD_TAGS: std::ops::RangeInclusive<u64> = 254..=532;

/// The tags of one page, thumbnail or level of a pyramid.
pub(super) struct Directory {
    pub offset: u64,
    /// Where the next one is, or 0.
    pub next: u64,
    entries: Vec<Entry>,
}

struct Entry {
    tag: u64,
    position: u64,
    /// Its value, if that is one unsigned number.
    number: Option<u64>,
}

impl Directory {
    fn entry(&self, tag: Tag) -> Option<&Entry> {
        let tag = u64::from(tag.to_u16());
        self.entries.iter().rfind(|entry| entry.tag == tag)
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.entry(tag).is_some()
    }

    pub fn number(&self, tag: Tag) -> Option<u64> {
        self.entry(tag)?.number
    }
}

/// A TIFF file, as read with the changes made so far. The file itself is never written.
pub(super) struct View {
    file: BufReader<File>,
    pub len: u64,
    position: u64,
    is_big_endian: bool,
    /// Bytes in an offset: 4, or 8 in BigTIFF.
    word: usize,
    changes: Vec<(u64, Vec<u8>)>,
}

impl View {
    /// Also gives the offset of the first directory.
    pub fn open(file: BufReader<File>) -> Decoding<(Self, u64)> {
        let mut view = Self {
            len: file.get_ref().metadata()?.len(),
            file,
            position: 0,
            is_big_endian: false,
            word: 4,
            changes: Vec::new(),
        };
        view.is_big_endian = view.read_number(2)? == u64::from(u16::from_le_bytes(*b"MM"));
        view.word = match view.read_number(2)? {
            42 => 4,
            43 => 8,
            _ => return Err("it is not a TIFF file".into()),
        };
        view.seek(SeekFrom::Start(view.word as u64))?;
        let first = view.read_number(view.word)?;
        Ok((view, first))
    }

    pub fn directory(&mut self, offset: u64) -> Decoding<Directory> {
        self.read_directory(offset)
            .map_err(|_| "the TIFF file's list of pages and tags is truncated or damaged".into())
    }

    fn read_directory(&mut self, offset: u64) -> io::Result<Directory> {
        self.seek(SeekFrom::Start(offset))?;
        let count = self.read_number(if self.word == 4 { 2 } else { 8 })?;
        if !(1..=MOST_ENTRIES).contains(&count) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let entries = (0..count).map(|_| self.read_entry());
        Ok(Directory {
            offset,
            entries: entries.collect::<io::Result<_>>()?,
            next: self.read_number(self.word)?,
        })
    }

    fn read_entry(&mut self) -> io::Result<Entry> {
        let position = self.position;
        let (tag, kind) = (self.read_number(2)?, self.read_number(2)?);
        let count = self.read_number(self.word)?;
        if count > self.len && STANDARD_TAGS.contains(&tag) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let len = match (kind, count) {
            (SHORT, 1) => 2,
            (LONG, 1) => 4,
            (LONG8, 1) if self.word == 8 => 8,
            _ => 0,
        };
        let number = Some(self.read_number(len)?).filter(|_| len > 0);
        self.read_number(self.word - len)?;
        Ok(Entry {
            tag,
            position,
            number,
        })
    }

    /// Makes `directory` the file's first.
    pub fn start_at(&mut self, directory: &Directory) {
        let offset = self.bytes_of(directory.offset, self.word);
        self.changes.push((self.word as u64, offset));
    }

    /// Gives a tag another value, if `directory` has that tag.
    pub fn set(&mut self, directory: &Directory, tag: Tag, value: u32) {
        if let Some(entry) = directory.entry(tag) {
            let fields = [(LONG, 2), (1, self.word), (value.into(), 4)];
            let bytes = fields.map(|(number, len)| self.bytes_of(number, len));
            self.changes.push((entry.position + 2, bytes.concat()));
        }
    }

    fn read_number(&mut self, len: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.read_exact(&mut bytes[..len])?;
        if self.is_big_endian {
            bytes[..len].reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }

    fn bytes_of(&self, number: u64, len: usize) -> Vec<u8> {
        let mut bytes = number.to_le_bytes()[..len].to_vec();
        if self.is_big_endian {
            bytes.reverse();
        }
        bytes
    }
}

impl Read for View {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(out)?;
        let span = self.position..self.position + len as u64;
        for (start, bytes) in &self.changes {
            for at in span.start.max(*start)..span.end.min(start + bytes.len() as u64) {
                out[(at - span.start) as usize] = bytes[(at - start) as usize];
            }
        }
        self.position = span.end;
        Ok(len)
    }
}

impl Seek for View {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.file.seek(to)?;
        Ok(self.position)
    }
}
