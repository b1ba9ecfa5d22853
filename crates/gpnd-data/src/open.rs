//! Opens datasets and labels by path.

use std::path::Path;

use crate::{Dataset, Labels, Result, formats};

/// Opens an image, a folder of images, or a `.npy`, `.npz`, IDX, CIFAR or CSV file.
///
/// Arrays are `(N, D)` vectors, `(N, H, W)` grey images or `(N, H, W, C)` images. `file.npz:name`
/// chooses one array of an archive. Labels come from subfolder names or from the file itself.
///
/// Only headers, listings and labels are kept. [`Dataset::batches`] reads the values.
pub fn open(path: impl AsRef<Path>) -> Result<Dataset> {
    formats::open(path.as_ref()).map(Dataset::new)
}

impl Labels {
    /// Reads labels from a `.npy`, `.npz`, IDX or CSV file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        formats::open_labels(path.as_ref(), formats::Meaning::Class)
    }
}
