//! The class of each sample.

mod normal;
mod table;

use std::collections::HashMap;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

pub(crate) use self::normal::Marks;
pub use self::normal::names_normal;
pub(crate) use self::table::{Column, LabelTable, MAX_ID_COLUMNS, Role};
use crate::{Error, Result};

/// One class per sample, as a number or a name.
///
/// Spellings of a number agree (`3`, `3.0`, `03`). So do names that differ only in surrounding
/// space, Unicode form or letter case, except single letters: `a` and `A` are two classes.
///
/// ```
/// let labels = gpnd_data::Labels::new(["3.0", "10", "3"]);
/// assert_eq!(labels.classes(), ["3", "10"]);
/// assert_eq!(labels.is_in(&["3"])?, [true, false, true]);
/// # Ok::<(), gpnd_data::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Labels {
    classes: Arc<[String]>,
    class_indices: Arc<[u32]>,
    /// The table that they were read from, until they are matched to samples.
    pub(crate) table: Option<Arc<LabelTable>>,
    /// What their column's heading says of them, if anything.
    pub(crate) marks: Marks,
    pub(crate) column: Option<Arc<str>>,
}

impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        self.classes == other.classes && self.class_indices == other.class_indices
    }
}

impl Eq for Labels {}

impl Labels {
    /// Takes one label per sample.
    pub fn new(labels: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut classes = Vec::new();
        let mut by_key = HashMap::new();
        let mut by_spelling = HashMap::new();
        let mut class_index = |spelling: &String| {
            let name = tidy(spelling);
            *by_key.entry(key(&name)).or_insert_with(|| {
                classes.push(name);
                classes.len() as u32 - 1
            })
        };
        let mut class_indices = Vec::new();
        for label in labels {
            let known = by_spelling.entry(label.to_string());
            class_indices.push(*known.or_insert_with_key(&mut class_index));
        }
        Self::sorted(&classes, class_indices)
    }

    /// Keeps the classes in use, numbers first.
    fn sorted(classes: &[String], class_indices: Vec<u32>) -> Self {
        let mut used = class_indices.clone();
        used.sort_unstable();
        used.dedup();
        used.sort_by(|&a, &b| {
            let (a, b) = (&classes[a as usize], &classes[b as usize]);
            let rank = |name: &str| number(name).unwrap_or(f64::INFINITY);
            rank(a).total_cmp(&rank(b)).then_with(|| a.cmp(b))
        });
        let mut renumbered = vec![0; classes.len()];
        for (&old, new) in used.iter().zip(0..) {
            renumbered[old as usize] = new;
        }
        let name = |&old: &u32| classes[old as usize].clone();
        let renumber = |&old: &u32| renumbered[old as usize];
        Self {
            classes: used.iter().map(name).collect(),
            class_indices: class_indices.iter().map(renumber).collect(),
            table: None,
            marks: Marks::Classes,
            column: None,
        }
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.class_indices.len()
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.class_indices.is_empty()
    }

    /// A sample's class.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn get(&self, index: usize) -> &str {
        &self.classes[self.class_index(index)]
    }

    /// The position of a sample's class in [`classes`](Self::classes).
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn class_index(&self, index: usize) -> usize {
        self.class_indices[index] as usize
    }

    /// The distinct classes: numbers in ascending order, then names.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// For each sample, whether it is of one of `classes`. A class that no sample has is an error,
    /// and so is a blank label.
    pub fn is_in(&self, classes: &[impl AsRef<str>]) -> Result<Vec<bool>> {
        if let Some(index) = (0..self.len()).find(|&index| self.get(index).is_empty()) {
            return Err(Error::BlankLabel { index });
        }
        let positions: HashMap<_, _> = self.classes.iter().map(|name| key(name)).zip(0..).collect();
        let mut chosen = vec![false; self.classes.len()];
        for class in classes.iter().map(AsRef::as_ref) {
            let unknown = || Error::UnknownClass {
                class: class.into(),
                classes: self.classes.to_vec(),
            };
            chosen[*positions.get(&key(&tidy(class))).ok_or_else(unknown)?] = true;
        }
        let is_chosen = |&class: &u32| chosen[class as usize];
        Ok(self.class_indices.iter().map(is_chosen).collect())
    }

    /// The heading of the samples' own column that holds the labels, if one does.
    pub fn column(&self) -> Option<&str> {
        self.column.as_deref()
    }

    pub(crate) fn select(&self, indices: &[usize]) -> Self {
        let class_indices = indices.iter().map(|&index| self.class_indices[index]);
        Self {
            marks: self.marks,
            column: self.column.clone(),
            ..Self::sorted(&self.classes, class_indices.collect())
        }
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// The spelling under which a class is shown.
fn tidy(label: &str) -> String {
    let label = label.trim();
    match (label.parse::<i128>(), number(label)) {
        (Ok(integer), _) => integer.to_string(),
        // Adding zero turns -0 into 0. Larger numbers are more likely codes, such as 12e45.
        (_, Some(value)) if value.abs() < 1e15 => (value + 0.0).to_string(),
        _ => label.nfc().collect(),
    }
}

/// What two spellings of a class have in common.
fn key(name: &str) -> String {
    if name.chars().count() == 1 {
        name.into()
    } else {
        fold(name)
    }
}

/// What the spellings of a category have in common. They agree as those of a class do.
pub fn category_key(name: &str) -> String {
    key(&tidy(name))
}

/// What the spellings of an id or a heading have in common: `007` and `7.0`, or `P1` and `p1`.
pub(crate) fn plain_spelling(name: &str) -> String {
    fold(&tidy(name))
}

/// A name with its Unicode form, letter case and spacing normalised.
pub(crate) fn fold(name: &str) -> String {
    let name = name.nfkc().collect::<String>().to_lowercase();
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}
