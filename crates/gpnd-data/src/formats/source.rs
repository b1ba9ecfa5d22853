//! Where samples are stored: in a file of one of the formats, or in memory.

use std::path::PathBuf;
use std::sync::Arc;

use image::DynamicImage;

use super::array::ArrayFile;
use super::table::Table;
use crate::element::{Number, Values};
use crate::printable::path_text;
use crate::{Error, Fault, Labels, Shape, printable};

pub(crate) const IN_MEMORY: &str = "data in memory";

/// Everything that was opened, before any selection. A "row" is a position in it.
pub(crate) struct Source {
    /// What messages call it.
    pub origin: String,
    pub len: usize,
    pub storage: Storage,
    /// The labels that came with the data, one for each row.
    pub labels: Option<Labels>,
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

#[derive(Clone)]
pub(crate) enum ArrayValues {
    Memory(Arc<dyn Values>),
    File(ArrayFile),
}

impl Source {
    /// Without labels or notes.
    pub fn new(origin: impl ToString, len: usize, storage: Storage) -> Self {
        Self {
            origin: origin.to_string(),
            len,
            storage,
            labels: None,
            notes: Vec::new(),
        }
    }

    pub fn id(&self, row: usize) -> String {
        match &self.storage {
            Storage::ImageFiles(paths) => path_text(&paths[row]),
            Storage::Table(table) => (table.first_id + row).to_string(),
            _ => row.to_string(),
        }
    }

    pub fn files(&self) -> &[PathBuf] {
        match &self.storage {
            Storage::Array {
                values: ArrayValues::File(file),
                ..
            } => file.location.files(),
            Storage::Table(table) => table.files(),
            Storage::ImageFiles(paths) => paths,
            Storage::Array { .. } | Storage::Images(_) => &[],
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
        let origin = printable(&self.origin);
        let place = match (&self.storage, line) {
            (Storage::ImageFiles(_), _) => self.id(row),
            (Storage::Table(table), Some(line)) if table.has_lines => {
                format!("{origin}, sample {} (line {line})", self.id(row))
            }
            _ => format!("{origin}, sample {row}"),
        };
        Error::Sample { place, fault }
    }
}
