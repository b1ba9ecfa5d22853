//! What a mask's name and folder say about it and its image.

use std::path::Path;

use crate::labels::fold;

/// Words that name a mask. Where an image has masks under two of them, the earlier counts.
const MASK_WORDS: [&str; 13] = [
    "mask",
    "gt",
    "groundtruth",
    "ground_truth",
    "ground-truth",
    "ground truth",
    // Photographs, too, can be named with the rest.
    "label",
    "lbl",
    "seg",
    "segmentation",
    "ann",
    "annotation",
    "truth",
];
const FIRST_AMBIGUOUS: usize = 6;

/// Words in an image's name that its mask's name replaces: `img_7` has `mask_7`.
const IMAGE_WORDS: [&str; 2] = ["image", "img"];

const SEPARATORS: [char; 4] = ['_', '-', '.', ' '];

/// A name, split into a mask word and the rest.
pub(crate) struct Marked {
    /// The word's place in [`MASK_WORDS`].
    pub rank: usize,
    /// The name of the image that a mask of this name belongs to.
    pub image: String,
}

impl Marked {
    pub fn is_ambiguous(&self) -> bool {
        self.rank >= FIRST_AMBIGUOUS
    }
}

/// Each way to read `name` as a mask's.
pub(crate) fn as_mask(name: &str) -> impl Iterator<Item = Marked> {
    let words = MASK_WORDS.into_iter().enumerate();
    words.filter_map(move |(rank, word)| without(word, name).map(|image| Marked { rank, image }))
}

pub(crate) fn without_image_word(name: &str) -> Option<String> {
    IMAGE_WORDS.into_iter().find_map(|word| without(word, name))
}

/// Whether a folder is named for masks or for images, and for nothing else.
pub(crate) fn is_only_a_word(name: &str) -> bool {
    let rests = as_mask(name).map(|marked| marked.image);
    rests
        .chain(without_image_word(name))
        .any(|rest| rest.is_empty())
}

pub(crate) fn stem(file: &Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

/// `name`, folded, less the last place where `word` or its plural stands as a word of its own, as
/// in `a_mask`, `masks7` and `partMask`.
fn without(word: &str, name: &str) -> Option<String> {
    let mut places = name.as_bytes().windows(word.len()).enumerate().rev();
    places.find_map(|(at, letters)| {
        if !letters.eq_ignore_ascii_case(word.as_bytes()) {
            return None;
        }
        let (before, after) = (&name[..at], &name[at + word.len()..]);
        let after = after.strip_prefix(['s', 'S']).unwrap_or(after);
        let starts_word = !before.ends_with(char::is_alphabetic)
            || (before.ends_with(char::is_lowercase) && letters[0].is_ascii_uppercase());
        let rest = match before.strip_suffix(SEPARATORS).unwrap_or(before) {
            "" => after.trim_start_matches(SEPARATORS).into(),
            before => format!("{before}{after}"),
        };
        (starts_word && !after.starts_with(char::is_alphabetic)).then(|| fold(&rest))
    })
}
