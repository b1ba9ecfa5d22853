//! [`data::Dataset`], from what `_data.py` makes of Python's objects.

use crate::error::{Error, Result};
use crate::worker;
use gpnd_core::data::image::{DynamicImage, ImageBuffer};
use gpnd_core::data::{self, Cells, ColumnKind, Labels};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyList;
use std::path::PathBuf;

/// A table of so many cells is read too soon to be worth a worker's threads.
const FEW_CELLS: usize = 10_000;

#[pyclass(frozen, module = "gpnd._native")]
pub struct Dataset(pub data::Dataset);

#[pymethods]
impl Dataset {
    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> Result<Self> {
        worker::run(py, None, move |_| Ok(Self(data::open(path)?)))
    }

    #[staticmethod]
    fn from_image_files(paths: Vec<PathBuf>) -> Self {
        Self(data::Dataset::from_image_files(paths))
    }

    #[staticmethod]
    fn from_array(values: &Bound<PyAny>, dims: Vec<usize>) -> Result<Self> {
        macro_rules! try_each {
            ($($number:ty),*) => {$(
                if let Some(values) = copy::<$number>(values) {
                    return Ok(Self(data::Dataset::from_vec(values, dims)?));
                }
            )*};
        }
        try_each!(f32, f64, u8, u16, u32, u64, i8, i16, i32, i64);
        Err(PyTypeError::new_err("an array must hold real numbers").into())
    }

    #[staticmethod]
    fn from_images(images: Vec<(Bound<PyAny>, Vec<u32>)>) -> Result<Self> {
        let images = images.iter().map(|(values, dims)| {
            image(values, dims).ok_or_else(|| {
                Error::new_err(format!(
                    "an image has dimensions {dims:?}, but must be (H, W) or (H, W, C) with 1 to 4 channels"
                ))
            })
        });
        let images = images.collect::<PyResult<_>>()?;
        Ok(Self(data::Dataset::from_images(images)?))
    }

    #[staticmethod]
    fn from_columns(py: Python, columns: Vec<(String, Bound<PyAny>, bool)>) -> Result<Self> {
        let (mut copies, mut count) = (Vec::new(), 0);
        for (name, cells, is_category) in columns {
            count += cells.len()?;
            let singles = || Some(Cells::from_f32(&copy::<f32>(&cells)?));
            copies.push(match copy(&cells).map(Cells::Numbers).or_else(singles) {
                Some(numbers) => (name, numbers),
                None if is_category => (name, Cells::Text(cells.extract()?)),
                None => (name, Cells::Untyped(cells.extract()?)),
            });
        }
        let survey = || Ok(Self(data::Dataset::from_columns(copies)?));
        if count <= FEW_CELLS {
            return py.detach(survey);
        }
        worker::run(py, None, |_| survey())
    }

    fn with_labels(&self, labels: Vec<String>) -> Result<Self> {
        Ok(Self(self.0.with_labels(Labels::new(labels))?))
    }

    fn with_labels_from(&self, path: PathBuf) -> Result<Self> {
        Ok(Self(self.0.with_labels(Labels::open(path)?)?))
    }

    fn with_groups(&self, groups: Vec<String>) -> Result<Self> {
        Ok(Self(self.0.with_groups(Labels::new(groups))?))
    }

    fn with_groups_from(&self, file_or_pattern: &str) -> Result<Self> {
        Ok(Self(self.0.with_groups_from(file_or_pattern)?))
    }

    fn keep_classes(&self, classes: Vec<String>) -> Result<Self> {
        Ok(Self(self.0.keep_classes(&classes)?))
    }

    fn keep_columns(&self, names: Vec<String>) -> Result<Self> {
        Ok(Self(self.0.keep_columns(&names)?))
    }

    fn ignore_columns(&self, names: Vec<String>) -> Result<Self> {
        Ok(Self(self.0.ignore_columns(&names)?))
    }

    fn is_in_files(&self) -> bool {
        !self.0.files().is_empty()
    }

    fn has_times(&self) -> bool {
        (self.0.columns().iter()).any(|column| column.kind == ColumnKind::Time)
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, (0..self.0.len()).map(|index| self.0.id(index)))
    }

    fn notes(&self) -> &[String] {
        self.0.notes()
    }

    fn origin(&self) -> &str {
        self.0.origin()
    }
}

/// The values, if they are an array of this type.
fn copy<T: Element>(values: &Bound<PyAny>) -> Option<Vec<T>> {
    PyBuffer::get(values).ok()?.to_vec(values.py()).ok()
}

fn image(values: &Bound<PyAny>, dims: &[u32]) -> Option<DynamicImage> {
    let (height, width, channels) = match *dims {
        [height, width] => (height, width, 1),
        [height, width, channels] => (height, width, channels),
        _ => return None,
    };
    macro_rules! either {
        ($narrow:ident, $wide:ident) => {
            match copy(values) {
                Some(bytes) => DynamicImage::$narrow(ImageBuffer::from_raw(width, height, bytes)?),
                None => DynamicImage::$wide(ImageBuffer::from_raw(width, height, copy(values)?)?),
            }
        };
    }
    Some(match channels {
        1 => either!(ImageLuma8, ImageLuma16),
        2 => either!(ImageLumaA8, ImageLumaA16),
        3 => either!(ImageRgb8, ImageRgb16),
        4 => either!(ImageRgba8, ImageRgba16),
        _ => return None,
    })
}
