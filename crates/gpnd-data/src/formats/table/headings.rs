//! Tells from a column's name what it is for.

use crate::labels::Marks;
use std::path::Path;

use super::Row;
use super::cell::is_number;
use crate::formats::image_file::has_image_extension;
use crate::labels::{Column, Role, fold};

/// Headings of a column of groups, the most explicit first.
const GROUP_NAMES: [&str; 5] = ["group", "part", "lot", "batch", "serial"];
const COUNTER_NAMES: [&str; 6] = [
    "index",
    "__index_level_0__",
    "unnamed: 0",
    "#",
    "no.",
    "row",
];
const TIME_NAMES: [&str; 3] = ["date", "datetime", "timestamp"];
const ID_NAMES: [&str; 8] = [
    "sample",
    "serial",
    "serial number",
    "serial_number",
    "name",
    "file",
    "filename",
    "path",
];

pub(super) fn is_label_name(name: &str) -> bool {
    matches!(fold(name).as_str(), "label" | "labels" | "class")
}

/// What the heading of a label column says, from the best labels to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LabelHeading {
    Class,
    /// True for a novel row.
    Fault,
    /// True for a normal row.
    Pass,
    Target,
    Y,
    /// True where a fault begins or ends.
    Change,
}

impl LabelHeading {
    pub fn marks(self) -> Marks {
        match self {
            Self::Class => Marks::Classes,
            Self::Fault => Marks::Faults,
            Self::Pass => Marks::Passes,
            Self::Target | Self::Y | Self::Change => Marks::Flags,
        }
    }
}

/// What the heading `name` says of a label column's values.
pub(crate) fn marks_under(name: &str) -> Marks {
    label_heading(name).map_or(Marks::Classes, LabelHeading::marks)
}

/// For a heading such as `anomaly`, `is_fraud` or `Failure flag`.
pub(super) fn label_heading(name: &str) -> Option<LabelHeading> {
    if is_label_name(name) {
        return Some(LabelHeading::Class);
    }
    let name = bare(name);
    let stem = ["is", "has", "machine"]
        .iter()
        .find_map(|it| name.strip_prefix(it));
    let stem = stem.unwrap_or(&name);
    let short = ["flag", "label", "type"]
        .iter()
        .find_map(|it| stem.strip_suffix(it));
    match short.unwrap_or(stem) {
        "anomaly" | "anomalous" | "abnormal" | "outlier" | "novel" | "novelty" | "fraud"
        | "fraudulent" | "fault" | "faulty" | "failure" | "failed" | "defect" | "defective"
        | "attack" => Some(LabelHeading::Fault),
        "normal" | "good" | "ok" | "pass" | "passed" => Some(LabelHeading::Pass),
        "target" | "truth" | "groundtruth" | "outcome" | "ytrue" | "true" | "class" => {
            Some(LabelHeading::Target)
        }
        "y" => Some(LabelHeading::Y),
        "changepoint" => Some(LabelHeading::Change),
        _ => None,
    }
}

/// Such as `result` or `QC status`. A `status` may hold anything, so the values must agree.
pub(crate) fn hints_at_verdicts(name: &str) -> bool {
    let name = bare(name);
    ["result", "status", "verdict", "quality", "inspection", "qc"]
        .iter()
        .any(|word| name.contains(word))
}

pub(super) fn is_time_name(name: &str) -> bool {
    TIME_NAMES.contains(&&*fold(name))
}

/// Such as `time` or `created_at`. A `cycle_time` is a measurement, so the values must agree.
pub(super) fn hints_at_time(name: &str) -> bool {
    let name = fold(name);
    let is_word = |word| {
        [
            "t", "ts", "at", "s", "sec", "secs", "seconds", "minute", "hour", "day", "year",
        ]
        .contains(&word)
    };
    ["time", "date", "epoch", "elapsed"]
        .iter()
        .any(|it| name.contains(it))
        || name.rsplit([' ', '_']).next().is_some_and(is_word)
}

pub(super) fn is_period_name(name: &str) -> bool {
    let periods = ["year", "season", "quarter", "month", "week"];
    periods.iter().any(|period| is_numbered(name, period))
}

/// Whether a heading is such as `index` or `row`.
pub fn names_row_numbers(name: &str) -> bool {
    COUNTER_NAMES.contains(&&*fold(name))
}

pub(super) fn is_remark_name(name: &str) -> bool {
    let name = bare(name);
    ["note", "comment", "remark"].contains(&name.trim_end_matches('s'))
}

pub(super) fn is_id_name(name: &str) -> bool {
    let folded = fold(name);
    let camel_case = ["Id", "ID"]
        .iter()
        .filter_map(|id| name.strip_suffix(id))
        .any(|stem| stem.ends_with(char::is_lowercase));
    (ID_NAMES.iter().chain(&COUNTER_NAMES).chain(&TIME_NAMES)).any(|&id| id == folded)
        || folded.rsplit([' ', '_', '-', '.']).next() == Some("id")
        || camel_case
}

/// Such as `image` or `file_name`. Only a table of labels is sure to mean ids by these.
pub(super) fn is_file_name(name: &str) -> bool {
    let name = bare(name);
    let is_kind = |kind: &&str| {
        (name.strip_prefix(kind)).is_some_and(|rest| ["", "name", "file", "path"].contains(&rest))
    };
    ["file", "image", "img", "photo"].iter().any(is_kind)
}

/// How explicitly a heading announces groups, from zero, if it does.
pub(super) fn group_rank(name: &str) -> Option<usize> {
    let is_named = |group: &&str| is_numbered(name, group) || bare(name) == format!("{group}s");
    GROUP_NAMES.iter().position(is_named)
}

/// Lots are numbered as they are made, so a model that learned the numbers would flag every new one.
pub(super) fn is_lot_name(name: &str) -> bool {
    is_numbered(name, "lot") || is_numbered(name, "batch")
}

/// Whether `name` is `thing`, or such as `thing_id` or `Thing No.`.
fn is_numbered(name: &str, thing: &str) -> bool {
    let endings = ["", "id", "no", "nr", "num", "number", "name", "code"];
    (bare(name).strip_prefix(thing)).is_some_and(|rest| endings.contains(&rest))
}

/// Whether two tables' headings are one, as `Part ID` and `part_id` are.
pub(crate) fn same_heading(a: Option<&str>, b: Option<&str>) -> bool {
    // pandas gives an unnamed index this name when it reads the file back.
    let key = |name| bare(name).replace("unnamed0", "");
    a.zip(b).is_some_and(|(a, b)| key(a) == key(b))
}

fn bare(name: &str) -> String {
    fold(name).replace(|c: char| !c.is_alphanumeric(), "")
}

/// A column that may hold ids, as yet without its cells. `first` is the first row of data.
pub(super) fn column(position: usize, heading: Option<&str>, first: &Row) -> Column {
    Column {
        position,
        heading: heading.map(String::from),
        role: role(heading, &first.text(position)),
        cells: Default::default(),
    }
}

/// What a column holds, going by its heading and its first cell.
fn role(heading: Option<&str>, first: &str) -> Role {
    let is_one_of = |names: &[&str]| heading.is_some_and(|name| names.contains(&&*fold(name)));
    if has_image_extension(Path::new(first)) {
        Role::Id
    } else if is_one_of(&COUNTER_NAMES) || heading == Some("") {
        if is_number(first) {
            Role::Counter
        } else {
            Role::Id
        }
    } else if is_one_of(&TIME_NAMES) {
        Role::Time
    } else if heading.is_none_or(|name| is_id_name(name) || is_file_name(name)) {
        Role::Id
    } else if is_number(first) {
        Role::Number
    } else {
        Role::Text
    }
}
