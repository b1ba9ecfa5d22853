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
use std::path::Path;

use self::source::Source;
use self::stream::Location;
use crate::{Error, Labels, Result};

pub(crate) fn open(path: &Path) -> Result<Source> {
    if let Some((archive, array)) = npz::split_array_name(path) {
        return npz::open(archive, Some(array));
    }
    if path.is_dir() {
        return match cifar::training_files(path) {
            Some(files) => cifar::open(path, files),
            None => folder::open(path),
        };
    }
    match recognise(path)? {
        Format::Image => Ok(folder::of_one_image(path)),
        Format::Npy(location) => npy::header(location)?.into_source(),
        Format::Idx(location) => idx::header(location)?.into_source(),
        Format::Npz => npz::open(path, None),
        Format::Cifar => cifar::open(path, vec![path.into()]),
        Format::Table => table::open(path, table::open_sheet(path)?),
    }
}

/// The file that `path` stands for: `file.npz` for `file.npz:name`, and otherwise itself.
pub fn file_of(path: &Path) -> &Path {
    npz::split_array_name(path).map_or(path, |(archive, _)| archive)
}

/// What a file's labels say about each sample, which decides the column to read from a table.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Meaning {
    Class,
    Group,
}

pub(crate) fn open_labels(path: &Path, meaning: Meaning) -> Result<Labels> {
    if let Some((archive, array)) = npz::split_array_name(path) {
        return npz::open_labels(archive, Some(array));
    }
    match recognise(path)? {
        Format::Npy(location) => npy::header(location)?.into_labels(),
        Format::Idx(location) => idx::header(location)?.into_labels(),
        Format::Npz => npz::open_labels(path, None),
        Format::Table => table::open_labels(path, &*table::open_sheet(path)?, meaning),
        Format::Image | Format::Cifar => Err(Error::format(
            path,
            "labels must be a .npy, .npz, IDX or CSV file",
        )),
    }
}

enum Format {
    Image,
    Npy(Location),
    Idx(Location),
    Npz,
    Cifar,
    Table,
}

fn recognise(path: &Path) -> Result<Format> {
    if !path.metadata().map_err(Error::io(path))?.is_file() {
        return Err(Error::format(
            path,
            "this is not a regular file; data is read more than once, so it cannot be a pipe",
        ));
    }
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(2).read_to_end(&mut start))
        .map_err(Error::io(path))?;
    let location = match start[..] {
        [] => return Err(Error::format(path, "the file is empty")),
        [0x1f, 0x8b] => Location::gzip(path)?,
        _ => Location::plain(path)?,
    };
    Ok(match extension(path).as_str() {
        _ if image_file::has_image_extension(path) => Format::Image,
        "npy" => Format::Npy(location),
        "npz" => Format::Npz,
        "bin" => Format::Cifar,
        "csv" | "tsv" | "txt" => Format::Table,
        // IDX files have no settled extension.
        _ => match location.open()?.read_array(0) {
            Ok([0, 0, _, (1..)]) => Format::Idx(location),
            Ok([0x93, b'N', b'U', b'M']) => Format::Npy(location),
            _ => {
                let known = "unknown format; data is an image (PNG, JPEG, TIFF, BMP, WebP), a folder of images, \
                             .npy, .npz, IDX, CIFAR .bin, .csv or .tsv";
                return Err(Error::format(path, known));
            }
        },
    })
}

/// A path's extension in lower case.
fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}
