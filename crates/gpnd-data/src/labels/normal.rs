//! The one rule for which classes are normal, in fitting, calibration and evaluation.

use super::Labels;

const NORMAL_WORDS: [&str; 9] = [
    "good", "normal", "ok", "okay", "pass", "passed", "healthy", "benign", "intact",
];
/// A class whose name has a word that starts with one of these may be a kind of fault.
const FAULT_STEMS: [&str; 16] = [
    "abnormal", "anomal", "attack", "bad", "broken", "crack", "damage", "defect", "fail", "fault",
    "ng", "nio", "nok", "outlier", "reject", "scratch",
];
const NEGATIONS: [&str; 4] = ["no", "not", "non", "without"];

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
    /// The classes that are normal, if their names or their column's heading tell. They are those with
    /// a name such as `good`, `ok` or `pass`; 0, false, no, `none` and blank under a heading such as
    /// `anomaly`; 1, true and yes under one such as `is_normal`; and 0 beside 1 under `target`.
    pub fn normal_classes(&self) -> Option<Vec<&str>> {
        let classes = || self.classes.iter().map(String::as_str);
        let are_flags = classes().all(|class| flag(class).is_some());
        let is_normal = |class: &&str| match self.marks {
            _ if names_normal(class) => true,
            Marks::Classes => false,
            Marks::Flags => are_flags && flag(class) == Some(false),
            Marks::Faults => {
                flag(class) == Some(false) || matches!(&*class.to_lowercase(), "" | "-" | "none")
            }
            Marks::Passes => flag(class) == Some(true),
        };
        let normal: Vec<&str> = classes().filter(is_normal).collect();
        let are_all_faults = are_flags && self.marks != Marks::Classes;
        (!normal.is_empty() || are_all_faults).then_some(normal)
    }

    /// Whether some class is likely to be a fault, though [`Self::normal_classes`] cannot say which.
    pub(crate) fn hint_at_faults(&self) -> bool {
        let is_sign = |class: &String| flag(class).is_some() || class == "-1";
        matches!(self.marks, Marks::Faults | Marks::Passes)
            || (self.classes.len() == 2 && self.classes.iter().all(is_sign))
            || self.classes.iter().any(|class| names_fault(class))
    }

    /// Whether every class is called normal or faulty, as `PASS` and `FAIL` are.
    pub(crate) fn are_verdicts(&self) -> bool {
        self.classes
            .iter()
            .all(|class| class.is_empty() || names_normal(class) || names_fault(class))
    }

    /// Whether the classes that are not normal are surely faults, even if they are the most.
    pub(crate) fn are_plain(&self) -> bool {
        matches!(self.marks, Marks::Faults | Marks::Passes)
            || self.classes.iter().any(|class| names_fault(class))
    }
}

/// Whether a class is normal by its name alone, as `good`, `OK_lot2` and `no_defects` are.
pub fn names_normal(class: &str) -> bool {
    verdict(class) == Some(true)
}

fn names_fault(class: &str) -> bool {
    verdict(class) == Some(false)
}

/// Whether the words of a name call it normal, if they tell.
fn verdict(class: &str) -> Option<bool> {
    let class = class.to_lowercase();
    let words = class
        .split(|c: char| !c.is_alphanumeric())
        .map(|word| word.trim_end_matches(char::is_numeric));
    let is_fault = |word: &str| {
        FAULT_STEMS
            .iter()
            .any(|&stem| word == stem || (stem.len() > 3 && word.starts_with(stem)))
    };
    let is_negated = words
        .clone()
        .any(|word| NEGATIONS.contains(&word) || word == "free" || word.ends_with("tless"));
    if words.clone().any(is_fault) {
        Some(is_negated)
    } else {
        words
            .clone()
            .any(|word| NORMAL_WORDS.contains(&word))
            .then_some(!is_negated)
    }
}

fn flag(class: &str) -> Option<bool> {
    match class.to_lowercase().as_str() {
        "0" | "false" | "no" | "n" | "f" => Some(false),
        "1" | "true" | "yes" | "y" | "t" => Some(true),
        _ => None,
    }
}
