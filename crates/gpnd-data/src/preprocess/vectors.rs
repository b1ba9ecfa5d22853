//! Encodes the columns of vectors and tables.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::encoding::MAX_STANDARDISED;
use super::flat_pixels::{FlatPixels, may_name_pixels};
use super::moments::Moments;
use super::raw_rows::{self, MAX_RAW, RawRows};
use super::{Categories, EncodedColumn, Encoding, Scaling, profiles, wrong_shape};
use crate::formats::source::Storage;
use crate::formats::table::{Value, cell};
use crate::limits::{self, MAX_CATEGORIES};
use crate::{Batch, Cell, ColumnUse, Dataset, Error, Fault, Result, Shape, columns, dimensions};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub(super) struct VectorSteps {
    stored: Arc<Stored>,
    /// There is at least one.
    pub columns: Arc<[EncodedColumn]>,
}

/// Column by column, which is short for a long vector.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    names: Option<Vec<String>>,
    centre: Vec<f64>,
    scale: Vec<f64>,
    pixels: Option<FlatPixels>,
    /// By their columns' positions. Those columns' centres and scales are not used.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    categories: BTreeMap<usize, Categories>,
    /// Without them, no value may be missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    missing_shares: Option<Vec<f64>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    account: Vec<ColumnUse>,
}

impl VectorSteps {
    pub fn fit(dataset: &Dataset) -> Result<Self> {
        let rows = RawRows::of_fitted_columns(dataset)?;
        let mut moments = vec![Moments::default(); rows.len];
        let categories = (0..rows.len).filter(|&column| rows.is_category[column]);
        let mut spellings = BTreeMap::from_iter(categories.map(|at| (at, HashMap::new())));
        let (mut pixels, mut extremes) = (None, [f64::MAX, f64::MIN]);
        rows.for_each(dataset, |batch, index, values| {
            let values = values.map_err(|fault| batch.sample_error(index, fault))?;
            let scale = FlatPixels::of(values);
            let is_blank = values.iter().all(|&value| value == 0.0);
            if batch.start() + index == 0 {
                pixels = scale;
            } else if scale != pixels && !is_blank {
                pixels = None;
            }
            for (value, moments) in values.iter().zip(&mut moments).filter(|it| !it.0.is_nan()) {
                moments.add(*value);
                extremes = [extremes[0].min(*value), extremes[1].max(*value)];
            }
            for (&column, counts) in spellings.iter_mut().filter(|it| !values[*it.0].is_nan()) {
                let text = rows.text(batch, index, column).unwrap_or_default();
                if let Some(count) = counts.get_mut(&*text) {
                    *count += 1;
                    continue;
                }
                counts.insert(text.into_owned(), 1);
                let place = rows.place(column);
                limits::check(place, "categories or more", counts.len(), MAX_CATEGORIES)?;
            }
            Ok(())
        })?;
        let missing_share = |moments: &Moments| 1.0 - moments.count / dataset.len() as f64;
        let mut scale: Vec<_> = moments.iter().map(Moments::scale).collect();
        spellings.keys().for_each(|&column| scale[column] = 1.0);
        Self::try_from(Stored {
            centre: moments.iter().map(|moments| moments.mean).collect(),
            scale,
            pixels: pixels.filter(|scale| scale.is_spanned_by(&extremes)),
            categories: (spellings.into_iter())
                .map(|(column, counts)| {
                    let describe = |categories: &Categories| {
                        profiles::fit(dataset, &rows, column, categories, &moments)
                    };
                    Ok((column, Categories::fit(counts, describe)?))
                })
                .collect::<Result<_>>()?,
            missing_shares: (rows.takes_missing_values)
                .then(|| moments.iter().map(missing_share).collect()),
            account: dataset.columns.to_vec(),
            names: rows.names,
        })
    }

    pub fn scaling(&self) -> Scaling {
        let (offsets, scales) = self.columns.iter().flat_map(EncodedColumn::scaling).unzip();
        Scaling {
            offsets,
            scales,
            limit: MAX_STANDARDISED,
        }
    }

    pub fn shape(&self) -> Shape {
        let len = self.columns.last().map_or(0, |column| column.span.end);
        Shape::Vector { len }
    }

    /// That of a row before it is encoded.
    pub fn raw_shape(&self) -> Shape {
        let len = self.columns.len();
        Shape::Vector { len }
    }

    pub fn names(&self) -> Option<&[String]> {
        self.stored.names.as_deref()
    }

    pub fn account(&self) -> &[ColumnUse] {
        &self.stored.account
    }

    pub fn takes_missing_values(&self) -> bool {
        self.stored.missing_shares.is_some()
    }

    pub fn raw_rows(&self, dataset: &Dataset) -> Result<RawRows> {
        let is_category = Vec::from_iter(self.columns.iter().map(is_category));
        let is_table = matches!(dataset.source.storage, Storage::Table(_));
        if let Some(column) = is_category.iter().position(|&it| it && !is_table) {
            let name = &self.columns[column].name;
            let reason =
                format!("the model takes categories in column {name:?}, so it needs a table");
            return Err(Error::format(dataset.origin().as_ref(), reason));
        }

        Ok(RawRows {
            len: self.columns.len(),
            names: self.names().map(Vec::from),
            positions: self.find_columns(dataset)?,
            is_category,
            takes_none: self.columns.iter().map(takes_none).collect(),
            usual: Some(self.stored.centre.clone()),
            takes_missing_values: self.takes_missing_values(),
        })
    }

    /// Where the data has each column: by name if both sides have names, otherwise in order. The
    /// result is empty for an array that is read in order.
    fn find_columns(&self, dataset: &Dataset) -> Result<Vec<usize>> {
        if let Some(wanted) = self.names().filter(|_| dataset.has_names()) {
            return columns::find(dataset, wanted);
        }
        if dataset.array_shape() == Some(self.raw_shape()) {
            return Ok(Vec::new());
        }
        let fitted_of = |columns: &[ColumnUse]| {
            Vec::from_iter((0..columns.len()).filter(|&at| columns[at].kind.is_fitted()))
        };
        let width = match dataset.array_shape() {
            Some(Shape::Vector { len }) if dataset.columns.is_empty() => len,
            _ => dataset.columns.len(),
        };
        // A few rows may not show which columns are categories, so the fitted data's layout is first.
        let as_fitted = (width == self.account().len()).then(|| fitted_of(self.account()));
        let all = (!dataset.has_names()).then(|| Vec::from_iter(0..width));
        [as_fitted, Some(fitted_of(&dataset.columns)), all]
            .into_iter()
            .flatten()
            .find(|positions| positions.len() == self.columns.len())
            .ok_or_else(|| wrong_shape(dataset, self.raw_shape()))
    }

    pub fn apply(
        &self,
        rows: &RawRows,
        batch: &Batch,
        index: usize,
        out: &mut [f32],
    ) -> Result<(), Fault> {
        let mut values = vec![0.0; rows.len];
        rows.read(batch, index, &mut values)?;
        let text = |column| rows.text(batch, index, column).unwrap_or_default();
        self.encode(&values, text, out)
    }

    /// There is a cell for each column.
    pub fn apply_to_cells(&self, cells: &[Cell], out: &mut [f32]) -> Result<(), Fault> {
        self.encode(
            &self.raw_cells(cells)?,
            |column| trimmed(cells[column]).text(),
            out,
        )
    }

    /// The values that [`RawRows`] would give for a cell in each column.
    pub fn raw_cells(&self, cells: &[Cell]) -> Result<Vec<f64>, Fault> {
        let mut values = Vec::with_capacity(cells.len());
        for (&cell, column) in cells.iter().zip(self.columns.iter()) {
            let fault = |rule| cell::fault(&column.name, &cell.to_string(), rule);
            values.push(match cell {
                _ if is_category(column) => {
                    raw_rows::category(trimmed(cell), takes_none(column)).map_err(fault)?
                }
                Cell::Number(value) if value.is_finite() => value.clamp(-MAX_RAW, MAX_RAW),
                Cell::Number(value) => value,
                Cell::Text(text) if !cell::is_missing(text) => {
                    return Err(fault("which is text, but the model takes a number"));
                }
                _ => f64::NAN,
            });
        }
        raw_rows::check_finite(&values, self.takes_missing_values(), self.names())?;
        Ok(values)
    }

    /// `values` are as [`RawRows`] gives them.
    fn encode<'a>(
        &self,
        values: &[f64],
        text: impl Fn(usize) -> Cow<'a, str>,
        out: &mut [f32],
    ) -> Result<(), Fault> {
        if let Some(pixels) = self.stored.pixels.filter(|_| may_name_pixels(self.names())) {
            pixels.check(values)?;
        }
        for (at, (column, &value)) in self.columns.iter().zip(values).enumerate() {
            column.encode(value, || text(at), out);
        }
        Ok(())
    }
}

fn trimmed(cell: Cell) -> Value {
    match cell {
        Cell::Text(text) => Value::Text(text.trim()),
        _ => cell.into(),
    }
}

fn is_category(column: &EncodedColumn) -> bool {
    matches!(column.encoding, Encoding::Category(_))
}

fn takes_none(column: &EncodedColumn) -> bool {
    matches!(&column.encoding, Encoding::Category(categories) if categories.knows_none())
}

impl Stored {
    fn validate(&self) -> Result<()> {
        let (len, shares) = (self.centre.len(), self.missing_shares.as_deref());
        let fitted = self.account.iter().filter(|column| column.kind.is_fitted());
        let rule = if len == 0
            || self.scale.len() != len
            || self.names.as_ref().is_some_and(|names| names.len() != len)
            || shares.is_some_and(|shares| shares.len() != len)
        {
            "there must be at least one column, each with one centre, scale and name"
        } else if !self.centre.iter().all(|centre| centre.is_finite()) {
            "every centre must be finite"
        } else if !(self.scale.iter()).all(|&scale| scale.is_finite() && scale > 0.0) {
            "every scale must be finite and positive"
        } else if !(shares.into_iter().flatten()).all(|share| (0.0..=1.0).contains(share)) {
            "every share of missing values must be from 0 to 1"
        } else if self.categories.keys().any(|&column| column >= len)
            || (!self.account.is_empty() && fitted.count() != len)
        {
            "the categories and the account must be of the model's columns"
        } else {
            return Ok(());
        };
        Err(Error::invalid("preprocessing", rule))
    }
}

impl TryFrom<Stored> for VectorSteps {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        stored.validate()?;
        let mut fitted = stored
            .account
            .iter()
            .filter(|column| column.kind.is_fitted());
        let (shares, mut end) = (stored.missing_shares.as_ref(), 0);
        let columns = (0..stored.centre.len()).map(|at| {
            let (centre, scale) = (stored.centre[at], stored.scale[at]);
            let (slots, encoding) = match stored.categories.get(&at).cloned() {
                Some(categories) => (
                    categories.slots() + categories.profile_len(),
                    Encoding::Category(categories),
                ),
                None => (1, Encoding::Number { centre, scale }),
            };
            end += slots;
            let name = stored.names.as_ref().map(|names| &names[at]);
            let name = name.or(fitted.next().map(|column| &column.name));
            EncodedColumn {
                name: name.cloned().unwrap_or_else(|| format!("#{}", at + 1)),
                span: end - slots..end,
                missing_share: shares.map_or(0.0, |shares| shares[at]),
                encoding,
            }
        });
        let steps = Self {
            columns: columns.collect(),
            stored: stored.into(),
        };
        dimensions::check_limits("the model's input", steps.shape())?;
        Ok(steps)
    }
}

impl From<VectorSteps> for Stored {
    fn from(steps: VectorSteps) -> Self {
        Arc::unwrap_or_clone(steps.stored)
    }
}
