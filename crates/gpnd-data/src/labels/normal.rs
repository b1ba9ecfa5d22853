//! The one rule for which classes are normal, in fitting, calibration and evaluation.

use super::Labels;

const NORMAL_WORDS: [&str; 6] = ["good", "normal", "ok", "pass", "passed", "healthy"];
/// A class whose name has a word that starts with one of these may be a kind of fault.
const FAULT_STEMS: [&str; 12] = [
    "abnormal", "anomal", "bad", "broken", "damage", "defect", "fail", "fault", "ng", "nok",
    "outlier", "reject",
];

/// What the heading of a label column says of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marks {
    /// Nothing, as for folders or under `label`.
    Classes,
    /// If they are all flags, false is normal, as under `target`. Otherwise they may be any classes.
    Flags,
    /// False and "none" are normal, and all else is a fault, as under `anomaly`.
    Faults,
    /// True is normal, and all else is a fault, as under `passed`.
    Passes,
}

impl Labels {
    /// The classes that are normal, if their names or their column's heading tell. They are those called
    /// `good`, `normal`, `ok`, `pass` or `healthy`; 0, false, no, `none` and blank under a heading such as
    /// `anomaly`; 1, true and yes under one such as `is_normal`; and 0 beside 1 under `target`.
    pub fn normal_classes(&self) -> Option<Vec<&str>> {
        let classes = || self.classes.iter().map(String::as_str);
        let are_flags = classes().all(|class| flag(class).is_some());
        let is_normal = |class: &&str| match self.marks {
            _ if names_normal(class) => true,
            Marks::Classes => false,
            Marks::Flags => are_flags && flag(class) == Some(false),
            Marks::Faults => flag(class) == Some(false) || says_no_fault(class),
            Marks::Passes => flag(class) == Some(true),
        };
        let normal: Vec<&str> = classes().filter(is_normal).collect();
        let are_all_faults = are_flags && self.marks != Marks::Classes;
        (!normal.is_empty() || are_all_faults).then_some(normal)
    }

    /// Whether some class is likely to be a fault, though [`Self::normal_classes`] cannot say which.
    pub(crate) fn hint_at_faults(&self) -> bool {
        let is_sign = |class: &String| flag(class).is_some() || class == "-1";
        let names_fault = |class: &String| {
            let is_stem = |word: &str, stem: &&str| {
                word == *stem || (stem.len() > 3 && word.starts_with(stem))
            };
            words(&class.to_lowercase())
                .any(|word| FAULT_STEMS.iter().any(|stem| is_stem(word, stem)))
        };
        matches!(self.marks, Marks::Faults | Marks::Passes)
            || (self.classes.len() == 2 && self.classes.iter().all(is_sign))
            || self.classes.iter().any(names_fault)
    }
}

/// Whether a class is normal by its name alone, as `good` and `OK_lot2` are.
pub fn names_normal(class: &str) -> bool {
    words(&class.to_lowercase())
        .next()
        .is_some_and(|word| NORMAL_WORDS.contains(&word))
}

fn says_no_fault(class: &str) -> bool {
    matches!(
        words(&class.to_lowercase()).next(),
        None | Some("none" | "no")
    ) && class.parse::<f64>().is_err()
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
}

fn flag(class: &str) -> Option<bool> {
    match class.to_lowercase().as_str() {
        "0" | "false" | "no" | "n" | "f" => Some(false),
        "1" | "true" | "yes" | "y" | "t" => Some(true),
        _ => None,
    }
}
