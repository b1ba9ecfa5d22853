//! Finds an image's mask in a folder of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::formats::mask_file::names;
use crate::labels::fold;

/// A file named as its image, and then a folder so named, rank after every mask word.
const SAME_NAME: usize = usize::MAX - 1;
const FOLDER: usize = usize::MAX;

/// A mask: one file, or a folder with one for each defect.
pub(super) struct Entry {
    pub path: PathBuf,
    pub files: Vec<PathBuf>,
    rank: usize,
    /// The folders that the image must be in, such as its class's.
    folders: Vec<OsString>,
    /// Those folders, without any that are only called `masks`, `images` or the like.
    classes: Vec<OsString>,
}

/// Masks by the name of the image that they may belong to.
pub(super) struct Finder(HashMap<String, Vec<Entry>>);

impl Finder {
    pub fn new(root: &Path, files: &[PathBuf]) -> Self {
        let mut entries = HashMap::<_, Vec<_>>::new();
        let mut add = |image, rank, path: &Path, files| {
            let folders = folders(path.strip_prefix(root).unwrap_or(Path::new("")));
            entries.entry(image).or_default().push(Entry {
                path: path.into(),
                files,
                rank,
                classes: classes(&folders),
                folders,
            });
        };
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            let stem = names::stem(file);
            add(fold(&stem), SAME_NAME, file, vec![file.clone()]);
            for word in names::as_mask(&stem) {
                add(word.image, word.rank, file, vec![file.clone()]);
            }
            if let Some(folder) = file.parent().filter(|&folder| folder != root) {
                by_folder.entry(folder).or_default().push(file.clone());
            }
        }
        for (folder, files) in by_folder {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            add(fold(&name), FOLDER, folder, files);
        }
        Self(entries)
    }

    /// The masks that fit `image` best: by the first word that any has, and then by the most
    /// folders in common.
    pub fn best_for(&self, image: &Path) -> Vec<&Entry> {
        let stem = names::stem(image);
        let image_folders = folders(&std::path::absolute(image).unwrap_or_default());
        let image_classes = classes(&image_folders);
        // Neither the image itself nor the folder of its class is its mask.
        let is_own = |entry: &Entry| match entry.rank {
            FOLDER => image_folders.last() == Some(&stem.to_ascii_lowercase().into()),
            _ => entry.path.canonicalize().ok() == image.canonicalize().ok(),
        };
        let named = |name: Option<String>| {
            name.and_then(|name| self.0.get(&name))
                .into_iter()
                .flatten()
        };
        let by_name = named(Some(fold(&stem))).map(|entry| (entry, false));
        let by_rest =
            named(names::without_image_word(&stem)).filter(|entry| entry.rank < SAME_NAME);
        let fitting: Vec<_> = by_name
            .chain(by_rest.map(|entry| (entry, true)))
            .filter(|(entry, _)| image_classes.ends_with(&entry.classes) && !is_own(entry))
            .map(|(entry, is_by_rest)| {
                // A class can be named "label" too.
                let is_elsewhere = !image_folders.ends_with(&entry.folders);
                let common = Reverse((entry.classes.len(), !is_elsewhere, entry.folders.len()));
                ((is_by_rest, entry.rank, common), entry)
            })
            .collect();
        let best = fitting.iter().map(|&(order, _)| order).min();
        let fitting = fitting
            .into_iter()
            .filter(|&(order, _)| Some(order) == best);
        fitting.map(|(_, entry)| entry).collect()
    }
}

fn folders(path: &Path) -> Vec<OsString> {
    let parent = path.parent().into_iter().flatten();
    parent.map(|name| name.to_ascii_lowercase()).collect()
}

fn classes(folders: &[OsString]) -> Vec<OsString> {
    let is_class = |name: &&OsString| !names::is_only_a_word(&name.to_string_lossy());
    folders.iter().filter(is_class).cloned().collect()
}
