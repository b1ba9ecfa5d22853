//! `gpnd._native`, which the package in `python/gpnd` wraps and `_native.pyi` describes.

mod dataset;
mod detector;
mod error;
mod worker;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{dataset::Dataset, detector::Detector, error::Error};
}
