//! Groups of samples that a split must keep together, such as those of one part or lot.

use std::path::Path;

use regex::Regex;

use crate::formats::source::Storage;
use crate::formats::table::same_heading;
use crate::formats::{self, Meaning};
use crate::printable::path_text;
use crate::{ColumnKind, Dataset, Error, Labels, Result, matching};

/// Text that ends in one of these was meant as a file, even if there is none.
const FILE_ENDINGS: [&str; 8] = [
    ".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".npy", ".npz", ".gz",
];

impl Dataset {
    /// The same samples with a group each, matched as by [`Self::with_labels`]. A selection keeps
    /// them. A table's column with the groups' heading is no longer fitted on.
    ///
    /// # Errors
    /// If there is not one group per sample, or one is blank.
    pub fn with_groups(&self, groups: Labels) -> Result<Self> {
        let heading = (groups.table.as_ref()).and_then(|table| table.heading.as_deref());
        let is_table = matches!(self.source.storage, Storage::Table(_));
        let mut columns = self.columns.to_vec();
        for column in columns.iter_mut().filter(|_| is_table) {
            if same_heading(Some(&column.name), heading) {
                column.kind = ColumnKind::Group;
            }
        }
        let (groups, note) = matching::in_sample_order(self, &groups, Meaning::Group)?;
        if groups.len() != self.len() {
            return Err(Error::GroupCount {
                origin: self.origin().into(),
                samples: self.len(),
                groups: groups.len(),
            });
        }
        if let Some(index) = (0..self.len()).find(|&index| groups.get(index).is_empty()) {
            let rule = format!("the group of sample {} is blank", self.id(index));
            return Err(Error::invalid("groups", rule));
        }
        let mut grouped = self.with_notes(note);
        grouped.columns = columns.into();
        grouped.groups = Some(groups);
        Ok(grouped)
    }

    /// The same samples with the groups that a file or a regular expression gives.
    ///
    /// A file is read as for [`Labels::open`], but a table's column is called `group`, `part`,
    /// `lot`, `batch` or `serial`. A regular expression is searched for in each image's path inside
    /// the data's folder, written with `/`. The group is what its parentheses capture, or else all
    /// that it matches: `^[^/]+` groups by subfolder, and `part(\d+)_` by a number in the name.
    /// The word `none` declares the samples independent: each is a group of its own.
    ///
    /// # Errors
    /// As [`Self::with_groups`], and if the file cannot be read, the expression is invalid, or a
    /// path does not match it.
    pub fn with_groups_from(&self, file_or_pattern: &str) -> Result<Self> {
        let (path, lower) = (Path::new(file_or_pattern), file_or_pattern.to_lowercase());
        let names_file = FILE_ENDINGS.iter().any(|ending| lower.ends_with(ending));
        if lower == "none" {
            self.with_groups(Labels::new(0..self.len()))
        } else if path.is_file() || names_file || formats::file_of(path) != path {
            self.with_groups(formats::open_labels(path, Meaning::Group)?)
        } else {
            self.with_groups(self.groups_matching(file_or_pattern)?)
        }
    }

    /// The samples' indices in each group, if the user named groups.
    pub fn named_groups(&self) -> Option<Vec<Vec<usize>>> {
        let named = self.groups.as_ref()?;
        let mut groups = vec![Vec::new(); named.classes().len()];
        for index in 0..self.len() {
            groups[named.class_index(index)].push(index);
        }
        Some(groups)
    }

    fn groups_matching(&self, pattern: &str) -> Result<Labels> {
        let invalid = |why: String| {
            let rule = format!("there is no file `{pattern}`, and as a regular expression {why}");
            Error::invalid("groups", rule)
        };
        let regex = Regex::new(pattern).map_err(|cause| {
            let cause = cause.to_string();
            let summary = cause.rsplit("error: ").next().unwrap_or_default();
            invalid(format!("it is invalid ({summary})"))
        })?;
        let group = |index| {
            let file = self
                .relative_file(index)
                .ok_or_else(|| invalid(format!("it needs image files, not {}", self.origin())))?;
            let names: Vec<_> = file.iter().map(path_text).collect();
            let path = names.join("/");
            let captures = regex.captures(&path);
            let captures = captures.ok_or_else(|| invalid(format!("it does not match {path}")))?;
            let parts = captures
                .iter()
                .skip(usize::from(captures.len() > 1))
                .flatten();
            Ok(Vec::from_iter(parts.map(|part| part.as_str())).join("/"))
        };
        let groups: Result<Vec<_>> = (0..self.len()).map(group).collect();
        groups.map(Labels::new)
    }
}
