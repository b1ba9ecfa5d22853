//! `gpnd._native`, which the package in `python/gpnd` wraps and `_native.pyi` describes.

mod dataset;
mod detector;
mod error;
mod live;
mod results;
mod worker;

#[pyo3::pymodule]
mod _native {
    #[pyo3::pyfunction]
    fn printable(text: &str) -> String {
        gpnd_core::data::printable(text)
    }

    #[pymodule_export]
    const VERSION: &str = gpnd_core::VERSION;
    #[pymodule_export]
    use crate::{dataset::Dataset, detector::Detector, error::Error, live::Live, results::Results};
}
