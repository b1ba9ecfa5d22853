//! Opens datasets and labels by path.

use std::path::{Path, PathBuf};

use crate::{Dataset, Error, Labels, Result, formats};

/// Opens an image, a folder of images, a table (CSV, Parquet or `.xlsx`), a folder of tables, or a `.npy`, `.npz`, IDX
/// or CIFAR file.
///
/// Arrays are `(N, D)` vectors, `(N, H, W)` grey images or `(N, H, W, C)` images. `file.npz:name`
/// chooses one array of an archive, and `file.xlsx:name` one sheet. Labels come from subfolder names
/// or from the file itself.
///
/// Only headers, listings and labels are kept, and a worksheet. [`Dataset::batches`] reads the values.
pub fn open(path: impl AsRef<Path>) -> Result<Dataset> {
    formats::open(path.as_ref()).map(Dataset::new)
}

/// Opens several tables with the same columns as one, in this order. One path is [opened](open) as ever.
pub fn open_all(paths: &[PathBuf]) -> Result<Dataset> {
    match paths {
        [] => Err(Error::invalid("paths", "there are none")),
        [path] => open(path),
        [first, others @ ..] => {
            let origin = format!("{} and {} more", first.display(), others.len());
            formats::open_tables(origin.as_ref(), paths).map(Dataset::new)
        }
    }
}

impl Labels {
    /// Reads labels from a `.npy`, `.npz` or IDX file, or from a table.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        formats::open_labels(path.as_ref(), formats::Meaning::Class)
    }
}
