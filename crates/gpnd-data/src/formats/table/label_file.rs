//! A table that is opened for its labels, and for the ids beside them.

use std::collections::HashSet;
use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;

use super::Row;
use super::cell::{is_missing, is_number, is_quantity};
use super::headings::{self, group_rank, is_file_name, is_id_name, is_label_name, label_heading};
use super::sheet::{Sheet, commonest};
use super::survey::refuse_totals;
use crate::formats::Meaning;
use crate::formats::image_file::has_image_extension;
use crate::labels::{Column, LabelTable, MAX_ID_COLUMNS};
use crate::{Error, Labels, Result};

pub(crate) fn open_labels(path: &Path, sheet: &Sheet, meaning: Meaning) -> Result<Labels> {
    let first_rows = sheet.first_rows()?;
    let found = match meaning {
        Meaning::Class => find_label_column(&first_rows)
            .ok_or("cannot tell which column holds the labels; name it label or class"),
        Meaning::Group => find_group_columns(&first_rows)
            .ok_or("cannot tell which column holds the groups; name it group, part or lot"),
    }
    .map_err(|reason| Error::format(path, reason))?;
    let (before, data) = first_rows.split_at(found.rows_before);
    let header = before.last().filter(|_| found.has_header);
    let first = data.first().cloned().unwrap_or_default();
    let width = header.map_or(first.width(), Row::width);

    let column = |position| {
        let heading = header.map(|header| header.text(position));
        headings::column(position, heading.as_deref(), &first)
    };
    let mut columns: Vec<_> = (0..width.max(found.columns[0] + 1)).map(column).collect();
    let rank = |column: &Column| found.columns.iter().position(|&at| at == column.position);
    columns.sort_by_key(|column| (rank(column).unwrap_or(usize::MAX), column.role));
    columns.truncate(found.columns.len() + MAX_ID_COLUMNS);

    let (mut lines, mut last) = (Vec::new(), Row::default());
    for row in sheet.rows()?.skip(found.rows_before) {
        last = row?;
        if last.width() > width {
            let fault = format!("must have {width} cells");
            return Err(Error::at_line(path, last.line, &fault));
        }
        for column in &mut columns {
            column.cells.push_field(&last.text(column.position));
        }
        lines.push(last.line);
    }
    refuse_totals(path, &last)?;

    // Of part_id and lot, the one that differs in every row is the id.
    let repeats = |column: &Column| !are_distinct(&column.cells);
    let chosen = columns[..found.columns.len()].iter().position(repeats);
    let labels = columns.remove(chosen.unwrap_or(0));
    if let Some(blank) = labels.cells.iter().position(str::is_empty) {
        let fault = format!("must have a label in cell {}", labels.position + 1);
        return Err(Error::at_line(path, lines[blank], &fault));
    }
    columns.sort_by_key(|column| column.role);
    let mut read = Labels::new(&labels.cells);
    read.marks = super::marks_under(labels.heading.as_deref().unwrap_or_default());
    read.table = Some(Arc::new(LabelTable {
        path: path.into(),
        heading: labels.heading,
        columns,
    }));
    Ok(read)
}

/// Where the labels are.
struct Place {
    rows_before: usize,
    has_header: bool,
    /// The columns that may hold them, the likeliest first. There is at least one.
    columns: Vec<usize>,
}

fn find_label_column(rows: &[Row]) -> Option<Place> {
    let mut place = find_named_columns(rows, label_rank)
        .or_else(|| find_only_column(rows))
        .or_else(|| find_flag_column(rows))?;
    place.columns.truncate(1);
    Some(place)
}

/// Only in the first row, and once: `anomaly` and `good` are labels too.
fn find_flag_column(rows: &[Row]) -> Option<Place> {
    let (first, rest) = rows
        .split_first()
        .filter(|(first, _)| !first.has_number())?;
    let (_, column) = (first.texts().enumerate())
        .filter(|(column, name)| rest.iter().all(|row| row.text(*column) != *name))
        .filter_map(|(column, name)| Some((label_heading(&name)?, column)))
        .min()?;
    Some(Place {
        rows_before: 1,
        has_header: true,
        columns: vec![column],
    })
}

/// A column of classes is not one of groups: it would make a few huge ones.
fn find_group_columns(rows: &[Row]) -> Option<Place> {
    let has_classes = find_named_columns(rows, label_rank).is_some();
    let mut place = find_named_columns(rows, group_rank)
        .or_else(|| find_only_column(rows).filter(|_| !has_classes))?;
    // In part_id,oven the heading of the ids looks like that of groups.
    if let Some(only) = find_only_column(rows).filter(|_| !has_classes)
        && only.rows_before == place.rows_before
        && !place.columns.contains(&only.columns[0])
    {
        place.columns.extend(only.columns);
    }
    Some(place)
}

fn label_rank(heading: &str) -> Option<usize> {
    is_label_name(heading).then_some(0)
}

fn find_named_columns(rows: &[Row], rank: fn(&str) -> Option<usize>) -> Option<Place> {
    let width = commonest(rows.iter().map(Row::width));
    rows.iter().enumerate().find_map(|(index, row)| {
        let mut named: Vec<_> = (row.texts().enumerate())
            .filter_map(|(column, heading)| Some((rank(&heading)?, column)))
            .collect();
        named.sort_unstable();
        // A title, or a defect, may be called "label" too.
        let is_header = row.width() >= width && !row.filled().any(|cell| is_image_file(&cell));
        (is_header && !named.is_empty()).then(|| Place {
            rows_before: index + 1,
            has_header: true,
            columns: named.into_iter().map(|(_, column)| column).collect(),
        })
    })
}

/// The one column, or the one beside the samples' names.
fn find_only_column(rows: &[Row]) -> Option<Place> {
    let is_comment = |row: &&Row| row.text(0).starts_with("# ");
    let comments = rows.iter().take_while(is_comment).count();
    let (first, rest) = rows[comments..].split_first()?;
    let corner = &*first.text(0);
    let cells = |column| rows[comments..].iter().map(move |row| row.text(column));
    let (column, has_header) = match commonest(rows[comments..].iter().map(Row::width)) {
        1 => {
            let unique_word = !is_number(corner) && rest.iter().all(|row| row.text(0) != corner);
            let above_numbers = !is_quantity(corner)
                && !is_missing(corner)
                && !rest.is_empty()
                && rest.iter().all(|row| is_number(&row.text(0)));
            let usual_name = ["y", "target"].contains(&corner.to_lowercase().as_str());
            (0, unique_word && (above_numbers || usual_name))
        }
        2 if is_image_file(corner) => (1, false),
        2 if corner.is_empty() || is_id_name(corner) || is_file_name(corner) => (1, true),
        2 if are_distinct(cells(0))
            && !are_distinct(cells(1))
            && cells(0).all(|id| id.contains(char::is_numeric) && !id.contains(['.', ','])) =>
        {
            (1, false)
        }
        _ => return None,
    };
    Some(Place {
        rows_before: comments + usize::from(has_header),
        has_header,
        columns: vec![column],
    })
}

fn is_image_file(cell: &str) -> bool {
    has_image_extension(Path::new(cell))
}

fn are_distinct(cells: impl IntoIterator<Item: Hash + Eq>) -> bool {
    let mut seen = HashSet::new();
    cells.into_iter().all(|cell| seen.insert(cell))
}
