//! The crates' errors as exceptions.

use gpnd_core::data;
use pyo3::PyErr;
use pyo3::exceptions::PyValueError;
use std::io;

pyo3::create_exception!(
    gpnd,
    Error,
    PyValueError,
    "Data, a setting or a model file cannot be used. The message says why."
);

pub type Result<T> = std::result::Result<T, Exception>;

/// What `?` makes of an error: an `OSError` if the system refused a file, and otherwise an [`Error`].
pub struct Exception(PyErr);

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        exception.0
    }
}

impl From<PyErr> for Exception {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<gpnd_core::Error> for Exception {
    fn from(error: gpnd_core::Error) -> Self {
        Self(match &error {
            gpnd_core::Error::Io { cause, .. }
            | gpnd_core::Error::Data(data::Error::Io { cause, .. }) => {
                io::Error::new(cause.kind(), error.to_string()).into()
            }
            _ => Error::new_err(error.to_string()),
        })
    }
}

impl From<data::Error> for Exception {
    fn from(error: data::Error) -> Self {
        gpnd_core::Error::from(error).into()
    }
}

impl From<gpnd_eval::Error> for Exception {
    fn from(error: gpnd_eval::Error) -> Self {
        Self(Error::new_err(error.to_string()))
    }
}
