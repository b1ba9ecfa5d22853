//! Reads some columns of vectors or of a table, without encoding them.

use std::borrow::Cow;

use crate::formats::source::Storage;
use crate::formats::table::{Table, Value, cell};
use crate::{Batch, ColumnKind, Dataset, Error, Fault, Result, Shape};

/// Raw values stop here, so that sums of their squares stay finite in `f64`.
pub(crate) const MAX_RAW: f64 = 1e140;

/// Gives a value for each column: NaN if it is missing, and otherwise 0 for a category.
#[derive(Debug, Clone)]
pub struct RawRows {
    /// The number of columns.
    pub len: usize,
    pub(super) names: Option<Vec<String>>,
    /// Where the data has each column. Empty for an array that is read in order.
    pub(super) positions: Vec<usize>,
    pub(super) is_category: Vec<bool>,
    /// For each column, whether `None` is a value. It is unless a model does not know it.
    pub(super) takes_none: Vec<bool>,
    /// Each column's centre, if there is a model.
    pub(super) usual: Option<Vec<f64>>,
    pub(super) takes_missing_values: bool,
}

impl RawRows {
    /// For the columns that hold numbers or categories.
    ///
    /// # Errors
    /// If there are none.
    pub fn of_fitted_columns(dataset: &Dataset) -> Result<Self> {
        let columns = &dataset.columns;
        let positions =
            Vec::from_iter((0..columns.len()).filter(|&at| columns[at].kind.is_fitted()));
        let len = match dataset.array_shape() {
            Some(shape @ Shape::Sequence { .. }) => {
                let reason = format!("it holds {shape}, which only a model of time series takes");
                return Err(Error::format(dataset.origin().as_ref(), reason));
            }
            Some(shape) if columns.is_empty() => shape.len(),
            _ => positions.len(),
        };
        if len == 0 {
            let mut reason = String::from("there is no column of numbers or categories");
            for column in columns.iter().take(30) {
                let contents = column.kind.contents();
                reason += &format!("; column {:?} holds {contents}", column.name);
            }
            return Err(Error::format(dataset.origin().as_ref(), reason));
        }
        let fitted = || positions.iter().map(|&at| &columns[at]);
        let mut is_category = Vec::from_iter(fitted().map(|it| it.kind == ColumnKind::Category));
        is_category.resize(len, false);
        Ok(Self {
            len,
            names: (dataset.has_names()).then(|| fitted().map(|it| it.name.clone()).collect()),
            takes_none: is_category.clone(),
            is_category,
            positions,
            usual: None,
            takes_missing_values: matches!(dataset.source.storage, Storage::Table(_)),
        })
    }

    /// What messages call a column.
    pub fn place(&self, column: usize) -> String {
        place(self.names.as_deref(), column)
    }

    /// `samples` is the dataset that this was made for, or a selection of it.
    pub fn for_each(
        &self,
        samples: &Dataset,
        mut visit: impl FnMut(&Batch, usize, Result<&[f64], Fault>) -> Result<()>,
    ) -> Result<()> {
        let mut values = vec![0.0; self.len];
        for batch in samples.batches(1024) {
            let batch = batch?;
            for index in 0..batch.len() {
                let outcome = self.read(&batch, index, &mut values);
                visit(&batch, index, outcome.map(|()| &values[..]))?;
            }
        }
        Ok(())
    }

    /// A cell as its table has it.
    pub fn text<'a>(&self, batch: &'a Batch, index: usize, column: usize) -> Option<Cow<'a, str>> {
        let is_table = matches!(batch.dataset.source.storage, Storage::Table(_));
        let position = self.positions.get(column).filter(|_| is_table)?;
        Some(batch.table_row(index).text(*position))
    }

    /// Writes a value for each column to `out`.
    pub fn read(&self, batch: &Batch, index: usize, out: &mut [f64]) -> Result<(), Fault> {
        match &batch.dataset.source.storage {
            Storage::Table(table) => self.read_row(table, batch, index, out)?,
            Storage::Array { number, .. } if self.positions.is_empty() => {
                number.to_f64(batch.bytes(index), out)
            }
            Storage::Array { number, .. } => {
                let bytes = batch.bytes(index);
                for (out, column) in out.chunks_mut(1).zip(&self.positions) {
                    number.to_f64(&bytes[column * number.size()..], out);
                }
            }
            Storage::ImageFiles(_) | Storage::Images(_) => unreachable!("images have no columns"),
        }
        check_finite(out, self.takes_missing_values, self.names.as_deref())?;
        (out.iter_mut()).for_each(|value| *value = value.clamp(-MAX_RAW, MAX_RAW));
        Ok(())
    }

    fn read_row(
        &self,
        table: &Table,
        batch: &Batch,
        index: usize,
        out: &mut [f64],
    ) -> Result<(), Fault> {
        let row = batch.table_row(index);
        table.check_length(row)?;
        for (column, (out, &at)) in out.iter_mut().zip(&self.positions).enumerate() {
            *out = if self.is_category[column] {
                category(row.value(at), self.takes_none[column])
                    .map_err(|rule| table.bad_cell(row, at, rule))?
            } else {
                match table.number(row, at, self.usual.as_ref().map(|usual| usual[column])) {
                    Err(_)
                        if batch.dataset.takes_status_words
                            && cell::is_status_word(&row.text(at)) =>
                    {
                        f64::NAN
                    }
                    number => number?,
                }
            };
            if out.is_nan() && !self.takes_missing_values {
                return Err(table.bad_cell(row, at, cell::broken_rule("")));
            }
        }
        Ok(())
    }
}

/// The raw value of a category, or the rule that it breaks.
pub(super) fn category(value: Value, takes_none: bool) -> Result<f64, &'static str> {
    match value {
        // It would pass for a new category.
        Value::Text(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
            Err("which is not UTF-8; save the file as CSV UTF-8")
        }
        Value::Text(text) if takes_none && cell::is_none(text) => Ok(0.0),
        _ if value.is_missing() => Ok(f64::NAN),
        _ => Ok(0.0),
    }
}

pub(super) fn check_finite(
    values: &[f64],
    takes_missing_values: bool,
    names: Option<&[String]>,
) -> Result<(), Fault> {
    let is_bad = |value: &f64| value.is_infinite() || (value.is_nan() && !takes_missing_values);
    values.iter().position(is_bad).map_or(Ok(()), |column| {
        Err(Fault::NotFinite {
            at: place(names, column),
            value: values[column],
        })
    })
}

fn place(names: Option<&[String]>, column: usize) -> String {
    match names {
        Some(names) => format!("column {:?}", names[column]),
        None => format!("column {column}"),
    }
}
