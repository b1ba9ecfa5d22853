//! Opens datasets and labels by path.

use std::path::Path;

use crate::{Dataset, Labels, Result, formats};

/// Opens an image, a folder of images, a table (CSV, Parquet or `.xlsx`), or a `.npy`, `.npz`, IDX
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

impl Labels {
    /// Reads labels from a `.npy`, `.npz` or IDX file, or from a table.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        formats::open_labels(path.as_ref(), formats::Meaning::Class)
    }
}
