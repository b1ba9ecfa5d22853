//! Features on disk, so that no image goes through the backbone twice.

use crate::{Error, Result};
use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A record starts with its key, the number of its values, and their CRC-32.
type Header = [u64; 3];

/// Remembers images' features in a file, by their pixels, backbone and size.
///
/// Clones share their contents. The file grows by 2 kB for each image, and by 1.5 MB with
/// DINOv2-small's patches at 448 px. The default is a temporary file, which goes with the last clone.
#[derive(Clone, Debug, Default)]
pub struct FeatureCache(Arc<Mutex<Records>>);

#[derive(Debug, Default)]
struct Records {
    /// A temporary file has no path, and is made at first use.
    path: Option<PathBuf>,
    file: Option<File>,
    starts: HashMap<u64, u64>,
    end: u64,
}

impl FeatureCache {
    /// What its file starts with.
    pub const SIGNATURE: &[u8] = b"gpnd.features\0\0\0";

    /// Keeps them in the file at `path`, with all that were written whole there before.
    ///
    /// # Errors
    /// [`Error::NotACache`] if the file holds something else, and if it cannot be written or
    /// another process has it open.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut records = Records {
            path: Some(path.as_ref().into()),
            ..Records::default()
        };
        match records.load(path.as_ref()) {
            Ok(true) => Ok(Self(Arc::new(Mutex::new(records)))),
            Ok(false) => Err(Error::NotACache(path.as_ref().into())),
            Err(cause) => Err(records.error(cause)),
        }
    }

    /// `source` is all else that the features depend on.
    pub(crate) fn key(source: impl Hash, image: &[f32]) -> u64 {
        let mut hasher = DefaultHasher::new();
        (source, bytemuck::cast_slice::<_, u8>(image)).hash(&mut hasher);
        hasher.finish()
    }

    pub(crate) fn contains(&self, key: u64) -> bool {
        self.records().starts.contains_key(&key)
    }

    pub(crate) fn get(&self, key: u64) -> Result<Vec<f32>> {
        let mut records = self.records();
        let found = match records.starts.get(&key) {
            Some(&start) => records.read(start),
            None => Err(io::ErrorKind::NotFound.into()),
        };
        Ok(found.map_err(|cause| records.error(cause))?.1)
    }

    pub(crate) fn insert(&self, key: u64, values: &[f32]) -> Result<()> {
        let mut records = self.records();
        let written = records.append(key, values);
        written.map_err(|cause| records.error(cause))
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Records {
    /// Gives whether the file is a cache, or is empty and so becomes one.
    fn load(&mut self, path: &Path) -> io::Result<bool> {
        let mut options = File::options();
        let mut file = (options.read(true).write(true).create(true)).open(path)?;
        // Any other failure means that the file system has no locks, as some network shares do not.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another fit is using it"));
        }
        let (len, mut start) = (file.metadata()?.len(), Vec::new());
        let mut next = FeatureCache::SIGNATURE.len() as u64;
        (&file).take(next).read_to_end(&mut start)?;
        if len == 0 {
            file.write_all(FeatureCache::SIGNATURE)?;
        } else if start != FeatureCache::SIGNATURE {
            return Ok(false);
        }
        (self.file, self.end) = (Some(file), len);
        // A kill may have cut the last record short.
        while let Ok((key, values)) = self.read(next) {
            self.starts.insert(key, next);
            next += record_len(&values);
        }
        self.end = next;
        self.at(next)?.set_len(next).map(|()| true)
    }

    fn read(&mut self, start: u64) -> io::Result<(u64, Vec<f32>)> {
        let (room, mut header) = (self.end.saturating_sub(start) / 4, Header::default());
        let file = self.at(start)?;
        file.read_exact(bytemuck::cast_slice_mut(&mut header))?;
        let [key, len, checksum] = header;
        let mut values = vec![0.0; len.min(room) as usize];
        file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
        if len == 0 || checksum != u64::from(crc32fast::hash(bytemuck::cast_slice(&values))) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok((key, values))
    }

    fn append(&mut self, key: u64, values: &[f32]) -> io::Result<()> {
        let bytes = bytemuck::cast_slice(values);
        let header: Header = [key, values.len() as u64, crc32fast::hash(bytes).into()];
        let file = self.at(self.end)?;
        file.write_all(bytemuck::cast_slice(&header))?;
        file.write_all(bytes)?;
        self.starts.insert(key, self.end);
        self.end += record_len(values);
        Ok(())
    }

    fn at(&mut self, position: u64) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let file = self.file.insert(file);
        file.seek(SeekFrom::Start(position))?;
        Ok(file)
    }

    fn error(&self, cause: io::Error) -> Error {
        let path = self.path.clone().unwrap_or_else(tempfile::env::temp_dir);
        Error::Cache { path, cause }
    }
}

fn record_len(values: &[f32]) -> u64 {
    (size_of::<Header>() + size_of_val(values)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_was_cut_short_is_dropped_and_the_others_stay() -> Result<()> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = FeatureCache::open(&file)?;
        cache.insert(1, &[1.0, 2.0])?;
        cache.insert(2, &[3.0; 9])?;
        assert!(FeatureCache::open(&file).is_err());
        drop(cache);
        let len = file.as_file().metadata().unwrap().len();
        file.as_file().set_len(len - 5).unwrap();

        FeatureCache::open(&file)?.insert(3, &[4.0])?;
        let cache = FeatureCache::open(&file)?;
        assert_eq!([cache.get(1)?, cache.get(3)?].concat(), [1.0, 2.0, 4.0]);
        assert!(!cache.contains(2));
        Ok(())
    }

    #[test]
    fn another_file_is_left_as_it_is() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "notes").unwrap();
        let outcome = FeatureCache::open(&file);
        assert!(matches!(outcome, Err(Error::NotACache(_))));
        assert_eq!(std::fs::read(&file).unwrap(), b"notes");
    }
}
