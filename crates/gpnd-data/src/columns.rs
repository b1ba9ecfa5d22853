//! The names of vectors' columns, and finding a model's columns by them.

use std::collections::{HashMap, HashSet};

use crate::labels::plain_spelling;
use crate::{Dataset, Error, Result, Shape};

impl Dataset {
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
            return Err(invalid(match self.holds_images() {
                true => format!("{origin} holds images, which have no columns"),
                false => format!("{origin} is a table, so only its header can name its columns"),
            }));
        };
        let names = Vec::from_iter(
            names
                .into_iter()
                .map(|name| name.as_ref().trim().to_owned()),
        );
        if names.len() != len {
            let count = names.len();
            return Err(invalid(format!(
                "{origin} has {len} columns, but {count} are named"
            )));
        }
        if let Some(column) = names.iter().position(String::is_empty) {
            return Err(invalid(format!("the name of column {column} is blank")));
        }
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            return Err(invalid(format!("more than one column is named {name:?}")));
        }
        let mut named = self.clone();
        named.column_names = Some(names.into());
        Ok(named)
    }
}

/// The position in `names` of each `wanted` name. Letter case counts only where it tells columns
/// apart, as with `t` and `T`.
pub(crate) fn find(origin: &str, names: &[String], wanted: &[String]) -> Result<Vec<usize>> {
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
                found: names.into(),
            }),
            _ => Err(Error::format(
                origin.as_ref(),
                format!("more than one column is named {name:?}; rename one"),
            )),
        }
    };
    wanted.iter().map(position).collect()
}
