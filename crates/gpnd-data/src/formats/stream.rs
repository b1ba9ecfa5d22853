//! Reads bytes at given offsets from plain, gzipped, archived or split files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::CrcReader;
use flate2::read::{DeflateDecoder, MultiGzDecoder};

use crate::{Error, Result};

/// Deflate cannot expand data by more than this, which exposes a header that claims too much.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// Where a run of bytes is stored.
#[derive(Clone)]
pub(crate) struct Location {
    pub path: PathBuf,
    /// The length on disk.
    pub stored_len: u64,
    pub container: Container,
}

#[derive(Clone)]
pub(crate) enum Container {
    Plain,
    Gzip,
    ZipMember {
        start: u64,
        deflated: bool,
        len: u64,
        crc: u32,
    },
    Concatenated(Vec<PathBuf>),
}

impl Location {
    pub fn plain(path: &Path) -> Result<Self> {
        let stored_len = path.metadata().map_err(Error::io(path))?.len();
        Ok(Self {
            path: path.into(),
            stored_len,
            container: Container::Plain,
        })
    }

    pub fn gzip(path: &Path) -> Result<Self> {
        Ok(Self {
            container: Container::Gzip,
            ..Self::plain(path)?
        })
    }

    pub fn files(&self) -> &[PathBuf] {
        match &self.container {
            Container::Concatenated(paths) => paths,
            _ => std::slice::from_ref(&self.path),
        }
    }

    /// Checks the length that a header implies, without reading the contents.
    pub fn check_len(&self, claimed: u128) -> Result<()> {
        let inflated = self.stored_len.saturating_mul(MAX_DEFLATE_RATIO);
        let (least, most) = match self.container {
            Container::Gzip => (0, inflated),
            Container::ZipMember {
                deflated: true,
                len,
                ..
            } => (len.min(inflated), len.min(inflated)),
            _ => (self.stored_len, self.stored_len),
        };
        match claimed.clamp(least.into(), most.into()) {
            len if len == claimed => Ok(()),
            len => Err(wrong_len(&self.path, claimed, len as u64)),
        }
    }

    pub fn open(&self) -> Result<Stream> {
        let input = self.input().map_err(Error::io(&self.path))?;
        Ok(Stream {
            location: self.clone(),
            input,
            position: 0,
        })
    }

    fn input(&self) -> io::Result<Input> {
        let sequential: Box<dyn Read + Send> = match &self.container {
            Container::Plain => {
                return Ok(Input::Seekable(BufReader::new(File::open(&self.path)?)));
            }
            Container::Gzip => Box::new(MultiGzDecoder::new(File::open(&self.path)?)),
            Container::ZipMember {
                start, deflated, ..
            } => {
                let mut file = File::open(&self.path)?;
                file.seek(SeekFrom::Start(*start))?;
                let member = file.take(self.stored_len);
                if *deflated {
                    Box::new(DeflateDecoder::new(member))
                } else {
                    Box::new(member)
                }
            }
            Container::Concatenated(paths) => {
                let mut chain: Box<dyn Read + Send> = Box::new(io::empty());
                for path in paths {
                    chain = Box::new(chain.chain(File::open(path)?));
                }
                chain
            }
        };
        let buffered = BufReader::with_capacity(1 << 16, CrcReader::new(sequential));
        Ok(Input::Sequential(buffered))
    }
}

enum Input {
    Seekable(BufReader<File>),
    Sequential(BufReader<CrcReader<Box<dyn Read + Send>>>),
}

/// An open [`Location`]. Reading forwards is cheap; going back may start the file again.
pub(crate) struct Stream {
    location: Location,
    input: Input,
    position: u64,
}

impl Stream {
    pub fn read_at(&mut self, offset: u64, out: &mut [u8]) -> Result<()> {
        if offset < self.position && matches!(self.input, Input::Sequential(_)) {
            *self = self.location.open()?;
        }
        let gap = offset.wrapping_sub(self.position);
        self.position = offset + out.len() as u64;
        match &mut self.input {
            Input::Seekable(file) => file
                .seek_relative(gap as i64)
                .and_then(|()| file.read_exact(out)),
            Input::Sequential(input) if gap == 0 => input.read_exact(out),
            Input::Sequential(input) => {
                io::copy(&mut input.take(gap), &mut io::sink()).and_then(|_| input.read_exact(out))
            }
        }
        .map_err(Error::io(&self.location.path))
    }

    pub fn read_array<const LEN: usize>(&mut self, offset: u64) -> Result<[u8; LEN]> {
        let mut bytes = [0; LEN];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Reads to the end of a compressed or archived file, where damage and a wrong length show.
    pub fn verify_end(&mut self, claimed: u128) -> Result<()> {
        let Input::Sequential(input) = &mut self.input else {
            return Ok(());
        };
        let path = &self.location.path;
        self.position += io::copy(input, &mut io::sink()).map_err(Error::io(path))?;
        match self.location.container {
            Container::ZipMember { crc, .. } if crc != input.get_ref().crc().sum() => Err(
                Error::format(path, "the archive is damaged: a checksum does not match"),
            ),
            _ if claimed != self.position.into() => Err(wrong_len(path, claimed, self.position)),
            _ => Ok(()),
        }
    }
}

fn wrong_len(path: &Path, claimed: u128, len: u64) -> Error {
    let reason = if claimed > len.into() {
        format!(
            "the file is truncated: its header describes {claimed} bytes, but it holds at most {len}"
        )
    } else {
        format!("the header describes {claimed} bytes, but the file holds {len}")
    };
    Error::format(path, reason)
}
