//! Several files as one table, such as a log's days or the parts that Spark writes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::header::Header;
use super::sheet::{Rows, Sheet};
use super::{Row, Value, open_sheet};
use crate::labels::plain_spelling;
use crate::{Error, Result, listed};

struct Part {
    sheet: Sheet,
    header: Header,
    /// Where it has each of the first part's columns.
    positions: Vec<usize>,
    /// The values that its folders give, as `line=a` does.
    keys: Vec<String>,
}

/// The rows of the `files` in turn. Columns are matched by name. Folders below `root` with names such
/// as `line=a` add a column.
pub(crate) fn open_parts(root: &Path, files: &[PathBuf]) -> Result<Sheet> {
    let (mut parts, mut first) = (Vec::new(), None);
    for file in files {
        let sheet = open_sheet(file, None)?;
        let header = Header::of(file, &sheet)?;
        let own: Vec<String> = (0..header.width)
            .map(|column| header.name(column))
            .collect();
        let (key_names, keys): (Vec<_>, Vec<_>) = partition_keys(root, file).into_iter().unzip();
        let (names, first_keys) = first.get_or_insert_with(|| (own.clone(), key_names.clone()));
        let position = |(at, name): (usize, &String)| match own.get(at) {
            Some(same) if same == name => Some(at),
            _ => own
                .iter()
                .position(|other| plain_spelling(other) == plain_spelling(name)),
        };
        let positions = names
            .iter()
            .enumerate()
            .map(position)
            .collect::<Option<Vec<_>>>();
        let Some(positions) =
            positions.filter(|_| own.len() == names.len() && *first_keys == key_names)
        else {
            let [own, names] = [[own, key_names], [names.clone(), first_keys.clone()]]
                .map(|names| listed(&names.concat()));
            let reason = format!(
                "its columns are {own}, but those of {} are {names}",
                files[0].display()
            );
            return Err(Error::format(file, reason));
        };
        parts.push(Arc::new(Part {
            sheet,
            header,
            positions,
            keys,
        }));
    }
    let (names, key_names) = first.unwrap_or_default();
    let has_points = parts.iter().all(|part| part.sheet.has_points);
    let separator = parts.iter().find_map(|part| part.sheet.separator);
    let row_names = parts
        .iter()
        .flat_map(|part| part.sheet.row_names.clone())
        .collect();
    let rows =
        move || -> Result<Rows> { Ok(Box::new(parts.clone().into_iter().flat_map(rows_of))) };
    let mut sheet = Sheet::with_schema(&[names, key_names].concat(), rows);
    (sheet.has_points, sheet.separator, sheet.files) = (has_points, separator, files.to_vec());
    sheet.row_names = row_names;
    Ok(sheet)
}

fn rows_of(part: Arc<Part>) -> Rows {
    let rows = match part.sheet.rows() {
        Ok(rows) => rows.skip(part.header.rows),
        Err(error) => return Box::new(std::iter::once(Err(error))),
    };
    Box::new(rows.map(move |row| {
        let row = row?;
        let mut arranged = Row::with_capacity(row.line, part.positions.len() + part.keys.len(), 0);
        arranged.fault = row
            .fault
            .clone()
            .or(part.header.check_length(&row).err().map(Box::new));
        arranged.empty_rows_before = row.empty_rows_before;
        part.positions
            .iter()
            .for_each(|&at| arranged.push(row.value(at)));
        part.keys
            .iter()
            .for_each(|key| arranged.push(Value::Text(key)));
        Ok(arranged)
    }))
}

/// The name and the value in each folder such as `line=a`, between `root` and the `file`.
fn partition_keys(root: &Path, file: &Path) -> Vec<(String, String)> {
    let folders = file.strip_prefix(root).ok().and_then(Path::parent);
    let key = |folder: &std::ffi::OsStr| {
        let (name, value) = folder.to_str()?.split_once('=')?;
        let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        Some((
            name.to_owned(),
            value.replace("__HIVE_DEFAULT_PARTITION__", ""),
        ))
    };
    folders.into_iter().flatten().filter_map(key).collect()
}
