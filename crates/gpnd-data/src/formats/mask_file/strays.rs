//! Finds the masks among a folder's images.
//!
//! A name alone proves nothing: `bottle_label.jpg` may be a photograph of a label. So a file is a
//! mask only if it is named as one, looks drawn, and so do most of the files named as it is.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::levels::Levels;
use super::names::{self, Marked};
use crate::formats::image_file;
use crate::labels::fold;

/// How many files of each kind are decoded to decide whether they are masks.
const LOOKED_AT: usize = 15;

/// Files that are named alike: their folder, their extension, and the ranks of their mask words.
type Kind<'a> = (Option<&'a Path>, Option<&'a OsStr>, Vec<usize>);

/// For each of the image files under `root`, whether it is the mask of others. A folder of masks
/// alone has none, since they are what was asked for.
pub(crate) fn find(root: &Path, files: &[PathBuf]) -> Vec<bool> {
    let words: Vec<_> = files
        .par_iter()
        .map(|file| mask_words(root, file))
        .collect();
    let fewest = words.iter().map(Vec::len).min().unwrap_or(0);
    let mut images = HashSet::new();
    let mut namesakes = HashMap::<_, Vec<_>>::new();
    let named = || files.iter().zip(&words);
    for (file, _) in named().filter(|(_, words)| words.len() == fewest) {
        let stem = names::stem(file);
        images.extend(names::without_image_word(&stem));
        images.insert(fold(&stem));
        let name = file.with_extension("");
        namesakes.entry(name).or_default().push(file);
    }

    let mut kinds = HashMap::<Kind, Vec<_>>::new();
    for (index, (file, words)) in named().enumerate() {
        let is_candidate = if words.len() > fewest {
            let is_telling = |word: &Marked| !word.is_ambiguous() || images.contains(&word.image);
            words.iter().any(is_telling)
        } else {
            namesakes[&file.with_extension("")].len() > 1
        };
        if is_candidate {
            let ranks = words.iter().map(|word| word.rank).collect();
            let kind = (file.parent(), file.extension(), ranks);
            kinds.entry(kind).or_default().push(index);
        }
    }

    let is_mask = |&index: &usize| {
        let file = &files[index];
        // `7.png` can be the mask of `7.jpg`, but not of a copy of itself.
        let has_photograph = || {
            let mut others = namesakes[&file.with_extension("")].iter();
            others.any(|other| looks_drawn(other) == Some(false))
        };
        looks_drawn(file) == Some(true) && (words[index].len() > fewest || has_photograph())
    };
    let masks: HashSet<usize> = kinds
        .into_par_iter()
        .map(|(_, kind)| kind)
        .filter(|kind| {
            let some = kind.iter().step_by(kind.len().div_ceil(LOOKED_AT));
            2 * some.clone().filter(|index| is_mask(index)).count() >= some.len()
        })
        .flatten()
        .filter(is_mask)
        .collect();
    (0..files.len())
        .map(|index| masks.contains(&index))
        .collect()
}

/// The mask words in a file's stem, and in its folders below `root`.
fn mask_words(root: &Path, file: &Path) -> Vec<Marked> {
    let stem = names::stem(file);
    let mut words: Vec<_> = names::as_mask(&stem).collect();
    let folders = file.strip_prefix(root).ok().and_then(Path::parent);
    for folder in folders.into_iter().flatten() {
        words.extend(
            names::as_mask(&folder.to_string_lossy()).map(|word| Marked {
                image: fold(&stem),
                ..word
            }),
        );
    }
    words
}

/// `None` for a file that cannot be read. It stays, and fails as a sample.
fn looks_drawn(file: &Path) -> Option<bool> {
    Some(Levels::of(image_file::decode(file).ok()?).look_drawn())
}
