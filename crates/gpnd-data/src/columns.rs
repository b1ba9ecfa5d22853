//! The columns of tables and vectors: naming them, choosing them, and finding a model's.

use std::collections::{HashMap, HashSet};

use crate::formats::source::{IN_MEMORY, Storage};
use crate::formats::table::{self, Sheet};
use crate::labels::plain_spelling;
use crate::{Cells, ColumnKind, ColumnUse, Dataset, Error, Result, Shape, limits};

impl Dataset {
    /// A table of named columns. It is read as a file with these headings and values would be.
    ///
    /// ```
    /// use gpnd_data::{Cells, ColumnKind, Dataset};
    ///
    /// let table = Dataset::from_columns([
    ///     ("serial", Cells::from(vec!["A1", "A2", "A3", "A4"])),
    ///     ("machine", Cells::from(vec!["mill", "lathe", "mill", "lathe"])),
    ///     ("heat", Cells::from(vec![20.5, 31.0, f64::NAN, 30.2])),
    /// ])?;
    /// let kinds = Vec::from_iter(table.columns().iter().map(|column| column.kind));
    /// assert_eq!(kinds, [ColumnKind::Identifier, ColumnKind::Category, ColumnKind::Number]);
    /// # Ok::<(), gpnd_data::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the columns differ in length, or a name is blank or repeated.
    pub fn from_columns(
        columns: impl IntoIterator<Item = (impl AsRef<str>, Cells)>,
    ) -> Result<Self> {
        let (names, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let names = checked_names(names)?;
        limits::check(IN_MEMORY, "columns", names.len(), limits::MAX_VECTOR_LEN)?;
        if let Some(at) = columns.iter().position(|it| it.len() != columns[0].len()) {
            let [first, other] =
                [0, at].map(|at| format!("{:?} has {}", names[at], columns[at].len()));
            let rule = format!("{first} values, but {other}");
            return Err(Error::invalid("columns", rule));
        }
        let sheet = Sheet::in_memory(&names, columns.into());
        table::open(IN_MEMORY.as_ref(), sheet).map(Self::new)
    }

    /// What a fit makes of each column. There are none for images, or for an array without names.
    pub fn columns(&self) -> &[ColumnUse] {
        &self.columns
    }

    /// The same samples, to be fitted on these columns alone. One that would be left out, such as a
    /// counter, is then a number or a category. Dates and times stay times.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn keep_columns(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let mut columns = self.columns.to_vec();
        for column in columns.iter_mut().filter(|column| column.kind.is_fitted()) {
            column.kind = ColumnKind::Ignored;
        }
        for at in self.positions(names)? {
            columns[at].kind = match (self.columns[at].kind, &self.source.storage) {
                (kind, _) if kind.is_fitted() => kind,
                (_, Storage::Table(table)) => table.plain_kinds[at],
                _ => ColumnKind::Number,
            };
        }
        Ok(self.with_uses(columns))
    }

    /// The same samples, to be fitted without these columns.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn ignore_columns(&self, names: &[impl AsRef<str>]) -> Result<Self> {
        let mut columns = self.columns.to_vec();
        for at in self.positions(names)? {
            columns[at].kind = ColumnKind::Ignored;
        }
        Ok(self.with_uses(columns))
    }

    /// The same samples, where the column `name` holds this `kind` of value.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn with_kind(&self, name: &str, kind: ColumnKind) -> Result<Self> {
        let mut columns = self.columns.to_vec();
        columns[self.positions(&[name])?[0]].kind = kind;
        Ok(self.with_uses(columns))
    }

    /// The same rows, where a word in a column of numbers, such as a historian's `I/O Timeout`, is a
    /// missing value and no fault.
    #[must_use]
    pub fn with_status_words(&self) -> Self {
        let mut changed = self.clone();
        changed.takes_status_words = true;
        changed
    }

    /// A label column that is put to another use gives no labels.
    fn with_uses(&self, columns: Vec<ColumnUse>) -> Self {
        let mut changed = self.clone();
        changed.labels.take_if(|labels| {
            let holds_them = |column: &&ColumnUse| Some(&*column.name) == labels.column();
            (columns.iter().find(holds_them)).is_some_and(|it| it.kind != ColumnKind::Label)
        });
        changed.columns = columns.into();
        changed
    }

    /// Where the columns are that a user named.
    pub fn positions(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        find(self, &trimmed(names)).map_err(|error| match error {
            Error::MissingColumn {
                origin,
                name,
                found,
            } => Error::UnknownColumn {
                origin,
                name,
                found,
            },
            error => error,
        })
    }

    /// As [`Self::positions`], for columns that must be among those that are fitted on.
    pub fn fitted_positions(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let positions = self.positions(names)?;
        match positions
            .iter()
            .map(|&at| &self.columns[at])
            .find(|column| !column.kind.is_fitted())
        {
            Some(ColumnUse { name, kind }) => Err(Error::invalid(
                "column",
                format!("{name:?} is left out, as it holds {}", kind.contents()),
            )),
            None => Ok(positions),
        }
    }

    /// Whether the columns have names of their own, and not only positions.
    pub(crate) fn has_names(&self) -> bool {
        match &self.source.storage {
            Storage::Table(table) => table.has_names(),
            _ => !self.columns.is_empty(),
        }
    }

    /// The same vectors with a name for each column, like a table with a header.
    ///
    /// A model that is fitted on them stores the names. When both a model and the data that it scores
    /// have names, columns are matched by name and extra ones are ignored. Otherwise they are taken in
    /// order. Unlike a table's, every column is fitted on, even one called `id` or `label`.
    ///
    /// ```
    /// use gpnd_data::{Dataset, ImageSize, Preprocessing};
    ///
    /// let rows = Dataset::from_slice(&[20.5, 1.1, 21.0, 1.3], [2, 2])?;
    /// let named = rows.with_columns(["temperature", "pressure"])?;
    /// let preprocessing = Preprocessing::fit(&named, ImageSize::AtMost(64))?;
    /// assert_eq!(preprocessing.columns().unwrap(), ["temperature", "pressure"]);
    /// # Ok::<(), gpnd_data::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the samples are not an array of vectors, there is not one name per column, or a name is
    /// blank or repeated.
    pub fn with_columns(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let (origin, invalid) = (self.origin(), |rule| Error::invalid("column names", rule));
        let Some(Shape::Vector { len }) = self.array_shape() else {
            return Err(invalid(match self.array_shape() {
                _ if self.holds_images() => format!("{origin} holds images, which have no columns"),
                Some(shape) => format!("{origin} holds {shape}, which have no columns"),
                None => format!("{origin} is a table, so only its header can name its columns"),
            }));
        };
        let names = checked_names(names)?;
        if names.len() != len {
            let rule = format!("{origin} has {len} columns, but {} are named", names.len());
            return Err(invalid(rule));
        }
        let number = |name| ColumnUse::new(name, ColumnKind::Number);
        Ok(self.with_uses(names.into_iter().map(number).collect()))
    }
}

fn trimmed(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let names = names.into_iter();
    names.map(|name| name.as_ref().trim().into()).collect()
}

fn checked_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<String>> {
    let names = trimmed(names);
    let mut seen = HashSet::new();
    let rule = if let Some(column) = names.iter().position(String::is_empty) {
        format!("the name of column {column} is blank")
    } else if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
        format!("more than one column is named {name:?}")
    } else {
        return Ok(names);
    };
    Err(Error::invalid("column names", rule))
}

/// The position of each `wanted` column. Letter case counts only where it tells columns apart, as
/// with `t` and `T`.
pub(crate) fn find(dataset: &Dataset, wanted: &[String]) -> Result<Vec<usize>> {
    let origin = dataset.origin();
    let names = Vec::from_iter(dataset.columns.iter().map(|column| column.name.clone()));
    let mut by_spelling = HashMap::<_, Vec<_>>::new();
    for (column, name) in names.iter().enumerate() {
        let similar = by_spelling.entry(plain_spelling(name)).or_default();
        similar.push(column);
    }
    let all_wanted: HashSet<_> = wanted.iter().collect();
    let position = |name: &String| {
        let similar = by_spelling.get(&plain_spelling(name)).into_iter().flatten();
        let (exact, mut others): (Vec<usize>, Vec<usize>) =
            similar.partition(|&&column| names[column] == *name);
        // `t` cannot stand in for a missing `T` if the model takes both.
        others.retain(|&column| !all_wanted.contains(&names[column]));
        match (&exact[..], &others[..]) {
            (&[column], _) | (&[], &[column]) => Ok(column),
            ([], []) => Err(Error::MissingColumn {
                origin: origin.into(),
                name: name.clone(),
                found: names.clone(),
            }),
            _ => Err(Error::format(
                origin.as_ref(),
                format!("more than one column is named {name:?}; rename one"),
            )),
        }
    };
    wanted.iter().map(position).collect()
}
