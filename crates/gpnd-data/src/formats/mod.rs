//! Recognises a file's format and hands it to its reader.

pub(crate) mod array;
mod cifar;
pub(crate) mod folder;
mod idx;
pub(crate) mod image_file;
pub(crate) mod mask_file;
mod npy;
mod npz;
pub(crate) mod source;
pub(crate) mod stream;
pub(crate) mod table;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use self::array::ArrayFile;
use self::source::Source;
use self::stream::Location;
use crate::{Error, Labels, Result};

pub(crate) fn open(path: &Path) -> Result<Source> {
    let (path, part) = split_part(path);
    if path.is_dir() {
        return match cifar::training_files(path) {
            Some(files) => cifar::open(path, files),
            None => folder::open(path),
        };
    }
    match recognise(path)? {
        Format::Image => Ok(folder::of_one_image(path)),
        Format::Array(array) => array.into_source(),
        Format::Npz => npz::open(path, part),
        Format::Cifar => cifar::open(path, vec![path.into()]),
        Format::Table => table::open(path, table::open_sheet(path, part)?),
    }
}

/// The tables in these `files`, as one.
pub(crate) fn open_tables(origin: &Path, files: &[PathBuf]) -> Result<Source> {
    for file in files {
        if !matches!(recognise(file)?, Format::Table) {
            return Err(Error::format(
                file,
                "only tables can be read as one; give images as a folder",
            ));
        }
    }
    table::open(origin, table::open_parts(origin, files)?)
}

/// The file that `path` stands for: `file.npz` for `file.npz:name`, the same for a workbook's sheet,
/// and otherwise itself.
pub fn file_of(path: &Path) -> &Path {
    split_part(path).0
}

/// Splits off the name of an array or a sheet, unless a file of that very name exists.
fn split_part(path: &Path) -> (&Path, Option<&str>) {
    let has_parts = |file: &str| matches!(&*extension(file.as_ref()), "npz" | "xlsx" | "xlsm");
    match path.to_str().and_then(|text| text.rsplit_once(':')) {
        Some((file, part)) if has_parts(file) && !path.exists() => (file.as_ref(), Some(part)),
        _ => (path, None),
    }
}

/// What a file's labels say about each sample, which decides the column to read from a table.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Meaning {
    Class,
    Group,
}

pub(crate) fn open_labels(path: &Path, meaning: Meaning) -> Result<Labels> {
    let (path, part) = split_part(path);
    match recognise(path)? {
        Format::Array(array) => array.into_labels(),
        Format::Npz => npz::open_labels(path, part),
        Format::Table => table::open_labels(path, &table::open_sheet(path, part)?, meaning),
        Format::Image | Format::Cifar => Err(Error::format(
            path,
            "labels must be a .npy, .npz or IDX file, or a table",
        )),
    }
}

enum Format {
    Image,
    /// A `.npy` or IDX file.
    Array(ArrayFile),
    Npz,
    Cifar,
    Table,
}

fn recognise(path: &Path) -> Result<Format> {
    let refuse = |reason| Err(Error::format(path, reason));
    if !path.metadata().map_err(Error::io(path))?.is_file() {
        return refuse(
            "this is not a regular file; data is read more than once, so it cannot be a pipe",
        );
    }
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(2).read_to_end(&mut start))
        .map_err(Error::io(path))?;
    let location = match start[..] {
        [] => return refuse("the file is empty"),
        [0x1f, 0x8b] => Location::gzip(path)?,
        _ => Location::plain(path)?,
    };
    match extension(path).as_str() {
        _ if image_file::has_image_extension(path) => Ok(Format::Image),
        "npy" => npy::header(location).map(Format::Array),
        "npz" => Ok(Format::Npz),
        "bin" => Ok(Format::Cifar),
        _ if table::has_table_extension(path) => Ok(Format::Table),
        "xls" | "xlsb" | "ods" | "numbers" => {
            refuse("this kind of workbook is not read; save it as .xlsx or CSV")
        }
        // IDX files have no settled extension.
        _ => match location.open()?.read_array(0) {
            Ok([0, 0, _, (1..)]) => idx::header(location).map(Format::Array),
            Ok([0x93, b'N', b'U', b'M']) => npy::header(location).map(Format::Array),
            _ => refuse(
                "unknown format; data is an image (PNG, JPEG, TIFF, BMP, WebP), a folder of images, \
                 .npy, .npz, IDX, CIFAR .bin, .csv, .tsv, .parquet or .xlsx",
            ),
        },
    }
}

/// A path's extension in lower case.
fn extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}
