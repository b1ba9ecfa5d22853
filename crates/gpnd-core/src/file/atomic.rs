//! Replacing a file all at once.

use crate::{Error, Result};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A file that takes its place only when it is complete. Until [`Self::commit`] succeeds, whatever
/// is at the path stays as it was.
///
/// Creating and dropping one tells early whether a path can be written.
#[derive(Debug)]
pub struct AtomicFile {
    draft: NamedTempFile,
    path: PathBuf,
}

impl AtomicFile {
    /// Starts a draft beside `path`. A symbolic link to an existing file is followed.
    ///
    /// # Errors
    /// If the folder cannot be written, or `path` is read-only or not a regular file.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::draft(path).map_err(Error::io("write", path))
    }

    fn draft(path: &Path) -> io::Result<Self> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let old = match fs::metadata(&path) {
            Ok(old) if !old.is_file() => return Err(io::Error::other("it is not a regular file")),
            Ok(old) if old.permissions().readonly() => {
                return Err(io::Error::other("it is read-only"));
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            old => old.ok(),
        };
        let folder = path.parent().filter(|_| {
            !path
                .as_os_str()
                .to_string_lossy()
                .ends_with(std::path::is_separator)
        });
        let folder = folder.ok_or_else(|| io::Error::other("it names a folder"))?;
        // Made like any other new file, since a temporary one is readable by its owner alone.
        let draft = tempfile::Builder::new()
            .prefix(".gpnd-")
            .make_in(folder, |path| fs::File::create_new(path))?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { draft, path })
    }

    /// Writes the draft through to the disk, and moves it into place.
    ///
    /// # Errors
    /// If either step fails, as on a full disk.
    pub fn commit(self) -> Result<()> {
        let failed = Error::io("write", &self.path);
        match self.draft.as_file().sync_all() {
            // Some network shares cannot sync.
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::Unsupported | io::ErrorKind::InvalidInput
                ) => {}
            synced => synced.map_err(&failed)?,
        }
        self.draft
            .persist(&self.path)
            .map_err(|error| failed(error.error))?;
        // Makes the rename durable too, on the systems that can sync a folder.
        let _ = self
            .path
            .parent()
            .map(|folder| fs::File::open(folder)?.sync_all());
        Ok(())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.draft.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.draft.as_file_mut().flush()
    }
}

/// Renames a file to the first free one of `path.1`, `path.2` and so on.
pub(crate) fn move_aside(path: &Path) -> Result<()> {
    let mut number = 1;
    while path.with_added_extension(number.to_string()).exists() {
        number += 1;
    }
    let free = path.with_added_extension(number.to_string());
    std::fs::rename(path, free).map_err(Error::io("move", path))
}
