//! Where a dataset's samples live.

use std::path::PathBuf;

use image::DynamicImage;

use crate::element::{Number, Values};
use crate::formats::array::ArrayFile;
use crate::formats::table::Table;
use crate::{Error, Fault, Shape};

pub(crate) const IN_MEMORY: &str = "data in memory";

/// Everything that was opened, before any selection. A "row" is a position in it.
pub(crate) struct Source {
    /// What messages call it.
    pub origin: String,
    pub len: usize,
    pub storage: Storage,
    pub notes: Vec<String>,
}

pub(crate) enum Storage {
    Array {
        shape: Shape,
        number: Number,
        values: ArrayValues,
    },
    Table(Table),
    ImageFiles(Vec<PathBuf>),
    Images(Vec<DynamicImage>),
}

pub(crate) enum ArrayValues {
    Memory(Box<dyn Values>),
    File(ArrayFile),
}

impl Source {
    pub fn id(&self, row: usize) -> String {
        match &self.storage {
            Storage::ImageFiles(paths) => paths[row].display().to_string(),
            _ => row.to_string(),
        }
    }

    /// The bytes that one sample occupies in a batch, roughly so for a table.
    pub fn sample_bytes(&self) -> usize {
        match &self.storage {
            Storage::Array { shape, number, .. } => shape.len() * number.size(),
            Storage::Table(table) => table.row_bytes,
            Storage::ImageFiles(_) | Storage::Images(_) => size_of::<usize>(),
        }
    }

    pub fn sample_error(&self, row: usize, line: Option<u64>, fault: Fault) -> Error {
        let place = match (&self.storage, line) {
            (Storage::ImageFiles(_), _) => self.id(row),
            (_, Some(line)) => format!("{}, sample {row} (line {line})", self.origin),
            (_, None) => format!("{}, sample {row}", self.origin),
        };
        Error::Sample { place, fault }
    }
}
