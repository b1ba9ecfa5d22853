//! Folders of images, with subfolders as labels, and folders of tables.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::extension;
use super::image_file::has_image_extension;
use super::mask_file::strays;
use super::source::{Source, Storage};
use super::table::has_table_extension;
use crate::{Error, Labels, Result};

/// The label of images that lie beside the subfolders.
const TOP_LEVEL: &str = ".";

/// Folders that archivers and file servers fill with thumbnails and metadata.
const HOUSEKEEPING: [&str; 2] = ["__MACOSX", "@eaDir"];

/// Pictures that cannot be decoded. Unlike stray files, the user should hear about them.
const OTHER_IMAGES: [&str; 12] = [
    "gif", "heic", "heif", "avif", "jxl", "jp2", "pgm", "ppm", "dcm", "dng", "cr2", "nef",
];

pub(super) fn of_one_image(path: &Path) -> Source {
    of_files(path, vec![path.into()])
}

pub(super) fn open(root: &Path) -> Result<Source> {
    let mut all = list(root)?;
    let is_table = |path: &PathBuf| has_table_extension(path) && !is_aside(path);
    if !all
        .iter()
        .any(|path| has_image_extension(path) || is_other_image(path))
        && all.iter().any(is_table)
    {
        all.retain(is_table);
        // So that day 9 comes before day 10.
        all.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
        return super::open_tables(root, &all);
    }
    let (mut files, note) = image_files(root, all)?;
    let mut is_mask = strays::find(root, &files).into_iter();
    let masks: Vec<_> = files
        .extract_if(.., |_| is_mask.next() == Some(true))
        .collect();
    let on_masks = note_on(&masks, "left out", "masks of other images");
    let labels = Labels::new(files.iter().map(|file| subfolder(root, file)));
    Ok(Source {
        labels: (labels.classes() != [TOP_LEVEL]).then_some(labels),
        notes: note.into_iter().chain(on_masks).collect(),
        ..of_files(root, files)
    })
}

/// Every image in a folder of masks, or the one mask at `path`.
pub(crate) fn mask_files(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() && !has_image_extension(path) {
        return Err(Error::format(path, "masks must be image files"));
    }
    Ok(image_files(path, list(path)?)?.0)
}

/// Notes beside a folder's tables, and the files that Spark and Excel keep there.
fn is_aside(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    extension(path) == "txt" || name.starts_with(['_', '~'])
}

fn is_other_image(path: &Path) -> bool {
    OTHER_IMAGES.contains(&extension(path).as_str())
}

/// The images among `all` files under `root`, and a note on any that are in other formats.
fn image_files(root: &Path, all: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Option<String>)> {
    let (files, mut others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|path| has_image_extension(path));
    others.retain(|path| is_other_image(path));
    let note = note_on(&others, "passed over", "images in other formats");
    if files.is_empty() {
        let note = note.map_or(String::new(), |note| format!("; {note}"));
        let reason = format!("the folder is empty of PNG, JPEG, TIFF, BMP and WebP images{note}");
        return Err(Error::format(root, reason));
    }
    Ok((files, note))
}

/// Says what was `done` with some `files`, if there are any.
fn note_on(files: &[PathBuf], done: &str, what: &str) -> Option<String> {
    let (count, first) = (files.len(), files.first()?.display());
    Some(format!("{done} {count} {what}, such as {first}"))
}

fn of_files(origin: &Path, files: Vec<PathBuf>) -> Source {
    Source::new(origin.display(), files.len(), Storage::ImageFiles(files))
}

/// Every visible file under `root`, in name order. A folder that links reach twice is listed once.
fn list(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut visited = HashSet::new();
    let walk = WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let mut walk = walk.filter_entry(|entry| entry.depth() == 0 || is_visible(entry));
    while let Some(entry) = walk.next() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                let folder = entry.path();
                if visited.insert(folder.canonicalize().map_err(Error::io(folder))?) {
                    refuse_splits(folder)?;
                } else {
                    walk.skip_current_dir();
                }
            }
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(root).to_path_buf();
                match error.into_io_error() {
                    None => {} // A link back to a parent.
                    // A broken link to an image fails later, as that one sample.
                    Some(_) if path.is_symlink() && !path.exists() => {
                        files.extend(Some(path).filter(|path| !is_hidden(path)))
                    }
                    Some(cause) => return Err(Error::Io { path, cause }),
                }
            }
        }
    }
    Ok(files)
}

fn is_visible(entry: &DirEntry) -> bool {
    !is_hidden(entry.path()) && !HOUSEKEEPING.iter().any(|name| entry.file_name() == *name)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Training images, test images and masks, as in MVTec's layout, must not become one dataset.
fn refuse_splits(folder: &Path) -> Result<()> {
    let subfolders = folder.read_dir().map_err(Error::io(folder))?.flatten();
    let is_split =
        |name: &String| ["train", "test", "ground_truth"].contains(&name.to_lowercase().as_str());
    let mut splits: Vec<_> = subfolders
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| is_split(name) && folder.join(name).is_dir())
        .collect();
    splits.sort();
    let [_, .., last] = &splits[..] else {
        return Ok(());
    };
    let reason = format!(
        "the subfolders {} must not be mixed; choose one, such as {}",
        splits.join(", "),
        folder.join(last).display()
    );
    Err(Error::format(folder, reason))
}

fn subfolder(root: &Path, file: &Path) -> String {
    let folders = file.strip_prefix(root).ok().and_then(Path::parent);
    folders
        .and_then(|folders| folders.iter().next())
        .map_or(TOP_LEVEL.into(), |name| name.to_string_lossy().into())
}
