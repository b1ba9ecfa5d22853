//! Finds each sample's row in a table of labels, in linear time.

use std::collections::HashMap;
use std::path::Path;

use crate::formats::image_file::has_image_extension;
use crate::labels::{Column, plain_spelling};
use crate::printable::path_text;
use crate::{Dataset, Labels, printable};

/// The folders further up a path than this play no part.
const MAX_DEPTH: usize = 32;

/// Starts the key of a path's end, as opposed to a whole path.
const ANY_FOLDER: &str = "\0";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Found {
    Nothing,
    Row(usize),
    /// Several rows, which disagree.
    Conflict,
}

/// Tried in turn, so that an extension, letter case or leading zeros count only where they tell
/// samples apart.
type Spelling = fn(&str) -> String;
const SPELLINGS: [Spelling; 3] = [
    str::to_owned,
    |name| without_extension(name).to_owned(),
    |name| plain_spelling(without_extension(name)),
];

fn without_extension(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((stem, _)) if has_image_extension(Path::new(name)) => stem,
        _ => name,
    }
}

/// By the cells of one or more columns. Each of `pairs` is the samples' column, then the labels'.
pub(super) fn by_cells(
    samples: &Dataset,
    labels: &Labels,
    pairs: &[(&Column, &Column)],
) -> Vec<Found> {
    let key = |cells: Vec<String>| {
        let is_blank = cells.iter().all(String::is_empty);
        Vec::from_iter((!is_blank).then(|| cells.join("\0")))
    };
    find(
        samples,
        labels,
        |index, spell| {
            let cells = pairs.iter().map(|(own, _)| &own.cells[samples.row(index)]);
            key(cells.map(spell).collect())
        },
        |row, spell| {
            key(Vec::from_iter(
                pairs.iter().map(|(_, ids)| spell(&ids.cells[row])),
            ))
        },
    )
}

/// By file names. An id is the end of a file's full path, or ends in the path that was opened.
pub(super) fn by_paths(samples: &Dataset, labels: &Labels, ids: &Column) -> Vec<Found> {
    let here = std::env::current_dir().unwrap_or_default();
    find(
        samples,
        labels,
        |index, spell| {
            let file = samples.file(index).unwrap_or(Path::new(""));
            let mut keys = path_endings(&path_text(here.join(file)), spell);
            let opened = path_endings(&path_text(file), spell).into_iter().next();
            keys.extend(opened.map(|opened| ANY_FOLDER.to_owned() + &opened));
            keys
        },
        |row, spell| {
            let mut keys = path_endings(&printable(&ids.cells[row]), spell);
            (keys.iter_mut().skip(1)).for_each(|key| key.insert_str(0, ANY_FOLDER));
            keys
        },
    )
}

/// `a/b/c` gives itself, `b/c` and `c`.
fn path_endings(path: &str, spell: Spelling) -> Vec<String> {
    let names = path.rsplit(['/', '\\']);
    let names = names.filter(|name| !matches!(*name, "" | "." | ".."));
    let mut names: Vec<_> = names.take(MAX_DEPTH).map(spell).collect();
    names.reverse();
    Vec::from_iter((0..names.len()).map(|start| names[start..].join("/")))
}

/// A sample gets the row that has the first of its keys.
fn find(
    samples: &Dataset,
    labels: &Labels,
    keys_of_sample: impl Fn(usize, Spelling) -> Vec<String>,
    keys_of_row: impl Fn(usize, Spelling) -> Vec<String>,
) -> Vec<Found> {
    let mut found = vec![Found::Nothing; samples.len()];
    for spell in SPELLINGS {
        if !found.contains(&Found::Nothing) {
            break;
        }
        let mut rows = HashMap::new();
        for row in 0..labels.len() {
            for key in keys_of_row(row, spell) {
                let entry = rows.entry(key).or_insert(Found::Row(row));
                if matches!(*entry, Found::Row(first) if labels.class_index(first) != labels.class_index(row))
                {
                    *entry = Found::Conflict;
                }
            }
        }
        for (index, found) in found.iter_mut().enumerate() {
            if *found == Found::Nothing {
                let keys = keys_of_sample(index, spell);
                *found = *keys.iter().find_map(|key| rows.get(key)).unwrap_or(found);
            }
        }
    }
    found
}

/// How many samples are named at all.
pub(super) fn count(found: &[Found]) -> usize {
    found.iter().filter(|&&row| row != Found::Nothing).count()
}
