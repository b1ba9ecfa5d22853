//! Gives each sample its row of a table of labels or groups, by the ids that the two share.

mod lookup;

use std::cmp::Reverse;
use std::collections::HashMap;

use self::lookup::Found;
use crate::formats::Meaning;
use crate::formats::source::Storage;
use crate::formats::table::{Table, same_heading};
use crate::labels::{Column, LabelTable, Role, plain_spelling};
use crate::printable::path_text;
use crate::{Dataset, Error, Labels, Result};

impl Dataset {
    /// The same samples with these labels. Those from a table with ids are matched by them: to the
    /// names of image files, to a table's own ids, or to row numbers. Others are taken in order.
    ///
    /// # Errors
    /// If a sample has no label, or several.
    pub fn with_labels(&self, labels: Labels) -> Result<Self> {
        let (labels, note) = in_sample_order(self, &labels, Meaning::Class)?;
        if labels.len() != self.len() {
            return Err(Error::LabelCount {
                origin: self.origin().into(),
                samples: self.len(),
                labels: labels.len(),
            });
        }
        let mut labelled = self.with_notes(note);
        labelled.labels = Some(labels);
        Ok(labelled)
    }
}

/// Puts `labels` in the order of `samples`. The note warns of ids that could not be used.
pub(crate) fn in_sample_order(
    samples: &Dataset,
    labels: &Labels,
    meaning: Meaning,
) -> Result<(Labels, Option<String>)> {
    let Some(table) = &labels.table else {
        return Ok((labels.clone(), None));
    };
    let matcher = Matcher {
        samples,
        labels,
        table,
        meaning,
    };
    let rows = match &samples.source.storage {
        _ if table.columns.is_empty() => None,
        Storage::ImageFiles(_) => matcher.by_file_names()?,
        Storage::Table(own) => matcher.by_shared_columns(own)?,
        Storage::Array { .. } | Storage::Images(_) => matcher.by_row_numbers(&[0, 1])?,
    };
    if let Some(rows) = rows {
        return Ok((labels.select(&rows), None));
    }
    let unused = table.columns.iter().find(|ids| ids.role < Role::Counter);
    let note = unused.map(|ids| {
        format!(
            "the samples have nothing to match column {} of {} with, so its rows are taken in order",
            ids.name(),
            path_text(&table.path)
        )
    });
    Ok((labels.select(&Vec::from_iter(0..labels.len())), note))
}

/// Each way of matching gives every sample's row, or `None` if only the order is left to go by.
struct Matcher<'a> {
    samples: &'a Dataset,
    labels: &'a Labels,
    table: &'a LabelTable,
    meaning: Meaning,
}

impl Matcher<'_> {
    fn by_file_names(&self) -> Result<Option<Vec<usize>>> {
        let (counters, others): (Vec<_>, Vec<_>) = (self.table.columns.iter())
            .map(|ids| (ids, lookup::by_paths(self.samples, self.labels, ids)))
            .partition(|(ids, _)| ids.role == Role::Counter);
        // A running number can match files called 1.png and 2.png by accident.
        let best = others.iter().min_by_key(|(ids, found)| {
            let is_running_number = self.names_most(found) && ids.counts_up();
            Reverse((
                self.names_most(found),
                !is_running_number,
                lookup::count(found),
            ))
        });
        let complete = (counters.iter()).find(|(_, found)| !found.contains(&Found::Nothing));
        let (ids, found) = match (best, complete) {
            (Some(best), _) if self.names_most(&best.1) || self.ids().is_some() => best,
            (_, Some(counter)) => counter,
            _ => return self.by_row_numbers(&[0, 1]),
        };
        let rows = self.rows(found, ids, |index| self.samples.id(index))?;
        self.unless_in_doubt(rows, ids).map(Some)
    }

    fn by_shared_columns(&self, table: &Table) -> Result<Option<Vec<usize>>> {
        let columns = &self.table.columns;
        let own = table.id_columns(columns)?;
        let all_pairs = || (columns.iter()).flat_map(|ids| own.iter().map(move |own| (own, ids)));
        let mut pairs: Vec<_> = all_pairs()
            .filter(|(own, ids)| same_heading(own.heading.as_deref(), ids.heading.as_deref()))
            .collect();
        if pairs.first().is_none_or(|(_, ids)| ids.role != Role::Id) {
            // The same ids may stand under two headings, such as id and part_id.
            let renamed = all_pairs().find(|&(own, ids)| {
                ids.could_name_rows()
                    && self.names_most(&lookup::by_cells(self.samples, self.labels, &[(own, ids)]))
            });
            pairs.splice(..0, renamed);
        }
        let has_pair = (pairs.first()).is_some_and(|(_, ids)| ids.role < Role::Counter);
        match (own.iter().find(|own| own.names_rows()), self.ids()) {
            (Some(own), Some(ids)) if !has_pair => match self.by_row_numbers(&[0])? {
                Some(rows) if ids.whole_numbers().is_some() => Ok(Some(rows)),
                _ => self.join(&[(own, ids)]).map(Some),
            },
            _ if pairs.is_empty() => self.by_row_numbers(&[0, 1]),
            _ => self.join(&pairs).map(Some),
        }
    }

    /// By as many of `pairs` as it takes to tell the rows apart, such as a machine and then a time.
    fn join(&self, pairs: &[(&Column, &Column)]) -> Result<Vec<usize>> {
        let Self { samples, .. } = self;
        let agree_row_by_row = |(own, ids): &(&Column, &Column)| {
            ids.cells.iter().enumerate().all(|(index, id)| {
                let own = &own.cells[samples.row(index)];
                own == id || plain_spelling(own) == plain_spelling(id)
            })
        };
        if samples.len() == self.labels.len() && pairs.iter().all(agree_row_by_row) {
            return Ok((0..samples.len()).collect());
        }
        let mut used = 1;
        let mut found = lookup::by_cells(samples, self.labels, &pairs[..used]);
        while used < pairs.len() && found.contains(&Found::Conflict) {
            used += 1;
            found = lookup::by_cells(samples, self.labels, &pairs[..used]);
        }
        self.rows(&found, pairs[used - 1].1, |index| {
            let row = samples.row(index);
            let cells = pairs[..used].iter().map(|(own, _)| &own.cells[row]);
            format!("{:?}", Vec::from_iter(cells).join(", "))
        })
    }

    /// By a column that numbers the samples, from one of `starts`.
    fn by_row_numbers(&self, starts: &[usize]) -> Result<Option<Vec<usize>>> {
        let len = self.samples.source.len;
        let numbered = self.table.columns.iter().find_map(|ids| {
            let numbers = ids.whole_numbers()?;
            let start = usize::from(!numbers.contains(&0));
            let suits = (ids.role == Role::Counter || ids.names_rows())
                && starts.contains(&start)
                && numbers.iter().all(|&number| number <= len);
            suits.then_some((ids, start))
        });
        let Some((ids, start)) = numbered else {
            return Ok(None);
        };
        if ids.counts_up() && self.labels.len() == self.samples.len() && self.samples.len() < len {
            return Ok(None); // The numbers are positions in the selection, not in the source.
        }
        let own = Column {
            position: 0,
            heading: None,
            role: Role::Counter,
            cells: (start..start + len).map(|row| row.to_string()).collect(),
        };
        self.unless_in_doubt(self.join(&[(&own, ids)])?, ids)
            .map(Some)
    }

    /// pandas writes its index whether or not the samples were shuffled along with the labels.
    fn unless_in_doubt(&self, rows: Vec<usize>, ids: &Column) -> Result<Vec<usize>> {
        let is_index = ids.role == Role::Counter && same_heading(ids.heading.as_deref(), Some(""));
        if is_index && !rows.is_sorted() && self.samples.selection.is_none() {
            let reason = format!(
                "the numbers in column {} give another order than the rows have; \
                 name it id to match by them, or remove it to match in order",
                ids.name()
            );
            return Err(Error::format(&self.table.path, reason));
        }
        Ok(rows)
    }

    /// Refuses unless every sample was found. `id` gives what a sample was looked up by.
    fn rows(
        &self,
        found: &[Found],
        ids: &Column,
        id: impl Fn(usize) -> String,
    ) -> Result<Vec<usize>> {
        let what = match self.meaning {
            Meaning::Class => "labels",
            Meaning::Group => "groups",
        };
        let sample = self.samples.file(0).map_or("sample", |_| "file");
        let mut owners = HashMap::new();
        let row = |(index, &row): (usize, &Found)| {
            let fault = match row {
                Found::Row(row) => match *owners.entry(row).or_insert(index) {
                    // Views of one part may well share a group.
                    other
                        if other != index
                            && self.meaning == Meaning::Class
                            && id(other) != id(index) =>
                    {
                        format!(
                            "has only {:?} for both it and {}",
                            &ids.cells[row],
                            id(other)
                        )
                    }
                    _ => return Ok(row),
                },
                Found::Conflict => format!("names it several times, with different {what}"),
                Found::Nothing => format!(
                    "lacks it; the column names {} of the {} samples, and starts with {:?}",
                    lookup::count(found),
                    found.len(),
                    ids.cells.get(0).unwrap_or_default()
                ),
            };
            let reason = format!(
                "{}: the {what} must name this {sample} once, but column {} {fault}",
                id(index),
                ids.name()
            );
            Err(Error::format(&self.table.path, reason))
        };
        found.iter().enumerate().map(row).collect()
    }

    /// The column that is meant to name the samples, if there is one.
    fn ids(&self) -> Option<&Column> {
        self.table.columns.iter().find(|ids| ids.names_rows())
    }

    fn names_most(&self, found: &[Found]) -> bool {
        2 * lookup::count(found) > self.samples.len()
    }
}
