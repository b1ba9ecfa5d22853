//! Tells from a column's name what it is for.

use std::path::Path;

use super::cell::is_number;
use crate::formats::image_file::has_image_extension;
use crate::labels::{Role, fold};

/// Headings of a column of groups, the most explicit first.
const GROUP_NAMES: [&str; 5] = ["group", "part", "lot", "batch", "serial"];
const COUNTER_NAMES: [&str; 5] = ["index", "unnamed: 0", "#", "no.", "row"];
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

/// What a column holds, going by its heading and its first cell.
pub(super) fn role(heading: Option<&str>, first: &str) -> Role {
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
