//! Standardises the columns of vectors.

use serde::{Deserialize, Serialize};

use super::flat_pixels::{FlatPixels, may_name_pixels};
use super::moments::Moments;
use super::{Preprocessing, Steps, wrong_shape};
use crate::formats::source::Storage;
use crate::{Batch, Dataset, Error, Fault, Result, Shape, columns, dimensions};

/// Standardised values stop here, so that their squares stay finite in `f32`.
const MAX_STANDARDISED: f64 = 1e6;

/// Raw values stop here, so that sums of their squares stay finite in `f64`.
const MAX_RAW: f64 = 1e140;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VectorSteps {
    names: Option<Vec<String>>,
    centre: Vec<f64>,
    scale: Vec<f64>,
    pixels: Option<FlatPixels>,
}

impl VectorSteps {
    pub fn scaling(&self) -> super::Scaling {
        super::Scaling {
            offsets: self.centre.clone(),
            scales: self.scale.clone(),
            limit: MAX_STANDARDISED,
        }
    }

    pub fn fit(dataset: &Dataset) -> Result<Self> {
        let rows = RawRows::new(dataset, None)?;
        let mut moments = vec![Moments::default(); rows.len];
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
            for (value, moments) in values.iter().zip(&mut moments) {
                moments.add(*value);
                extremes = [extremes[0].min(*value), extremes[1].max(*value)];
            }
            Ok(())
        })?;
        let pixels = pixels.filter(|scale| scale.is_spanned_by(&extremes));
        let (centre, scale) = moments
            .iter()
            .map(|moments| (moments.mean, moments.scale()))
            .unzip();
        Ok(Self {
            names: rows.names,
            centre,
            scale,
            pixels,
        })
    }

    pub fn validate(&self) -> Result<()> {
        let len = self.centre.len();
        dimensions::check_limits("the model's input", self.shape())?;
        let rule = if len == 0
            || self.scale.len() != len
            || self.names().is_some_and(|names| names.len() != len)
        {
            "there must be at least one column, each with one centre, scale and name"
        } else if !self.centre.iter().all(|centre| centre.is_finite()) {
            "every centre must be finite"
        } else if !self
            .scale
            .iter()
            .all(|&scale| scale.is_finite() && scale > 0.0)
        {
            "every scale must be finite and positive"
        } else {
            return Ok(());
        };
        Err(Error::invalid("preprocessing", rule))
    }

    pub fn shape(&self) -> Shape {
        Shape::Vector {
            len: self.centre.len(),
        }
    }

    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// Where the data has each column: by name if both sides have names, otherwise in order. The
    /// result is empty for an array that is read in order.
    pub fn find_columns(&self, dataset: &Dataset) -> Result<Vec<usize>> {
        if let (Some(names), Some(wanted)) = (&dataset.column_names, self.names()) {
            return columns::find(dataset.origin(), names, wanted);
        }
        match (&dataset.source.storage, self.names()) {
            (Storage::Table(table), Some(wanted)) if table.has_names() => {
                columns::find(dataset.origin(), &table.names(), wanted)
            }
            (Storage::Table(table), _) if table.features.len() == self.centre.len() => {
                Ok(table.features.clone())
            }
            (Storage::Array { shape, .. }, _) if *shape == self.shape() => Ok(Vec::new()),
            _ => Err(wrong_shape(dataset, self.shape())),
        }
    }

    pub fn apply(
        &self,
        batch: &Batch,
        index: usize,
        columns: &[usize],
        out: &mut [f32],
    ) -> Result<(), Fault> {
        let mut values = vec![0.0; out.len()];
        read_raw(batch, index, columns, Some(&self.centre), &mut values)?;
        self.standardise(&values, out)
    }

    /// `values` has one for each column.
    pub fn apply_to_values(&self, values: &[f32], out: &mut [f32]) -> Result<(), Fault> {
        let values: Vec<f64> = values.iter().map(|&value| value.into()).collect();
        check_finite(&values, |column| Some(&self.names()?[column]))?;
        self.standardise(&values, out)
    }

    fn standardise(&self, values: &[f64], out: &mut [f32]) -> Result<(), Fault> {
        if let Some(pixels) = self.pixels.filter(|_| may_name_pixels(self.names())) {
            pixels.check(values)?;
        }
        for (((out, value), centre), scale) in out
            .iter_mut()
            .zip(values)
            .zip(&self.centre)
            .zip(&self.scale)
        {
            *out = ((value - centre) / scale).clamp(-MAX_STANDARDISED, MAX_STANDARDISED) as f32;
        }
        Ok(())
    }
}

/// `usual` holds each column's centre, once that is known.
fn read_raw(
    batch: &Batch,
    index: usize,
    columns: &[usize],
    usual: Option<&[f64]>,
    out: &mut [f64],
) -> Result<(), Fault> {
    match &batch.dataset.source.storage {
        Storage::Table(table) => {
            table.parse(batch.table_row(index), columns, out)?;
            table.refuse_thousands(batch.table_row(index), columns, usual)?;
        }
        Storage::Array { number, .. } if columns.is_empty() => {
            number.to_f64(batch.bytes(index), out)
        }
        Storage::Array { number, .. } => {
            let bytes = batch.bytes(index);
            for (out, column) in out.chunks_mut(1).zip(columns) {
                number.to_f64(&bytes[column * number.size()..], out);
            }
        }
        Storage::ImageFiles(_) | Storage::Images(_) => {
            unreachable!("`find_columns` refuses images")
        }
    }
    let names = batch.dataset.column_names.as_deref();
    check_finite(out, |at| Some(&names?[*columns.get(at).unwrap_or(&at)]))?;
    out.iter_mut()
        .for_each(|value| *value = value.clamp(-MAX_RAW, MAX_RAW));
    Ok(())
}

/// `name` gives the name of the column at a position in `values`, if it has one.
fn check_finite<'a>(
    values: &[f64],
    name: impl Fn(usize) -> Option<&'a String>,
) -> Result<(), Fault> {
    let Some(column) = values.iter().position(|value| !value.is_finite()) else {
        return Ok(());
    };
    Err(Fault::NotFinite {
        at: match name(column) {
            Some(name) => format!("column {name:?}"),
            None => format!("column {column}"),
        },
        value: values[column],
    })
}

/// Reads vectors without standardising them.
pub(crate) struct RawRows {
    pub len: usize,
    pub names: Option<Vec<String>>,
    /// As [`VectorSteps::find_columns`] gives them.
    columns: Vec<usize>,
    /// Each column's centre, if there is a model.
    usual: Option<Vec<f64>>,
}

impl RawRows {
    /// For the columns that `model` takes, or else all that hold measurements.
    pub fn new(dataset: &Dataset, model: Option<&Preprocessing>) -> Result<Self> {
        let (len, names, columns) = match (model, &dataset.source.storage) {
            (Some(Preprocessing(Steps::Vectors(steps))), _) => (
                steps.centre.len(),
                steps.names.clone(),
                steps.find_columns(dataset)?,
            ),
            (Some(model), _) => return Err(wrong_shape(dataset, model.shape())),
            (None, Storage::Table(table)) => {
                let mut columns = table.features.clone();
                columns.retain(|&column| Some(column) != dataset.group_column);
                let names = columns.iter().map(|&column| table.name(column));
                let names = table.has_names().then(|| names.collect());
                (columns.len(), names, columns)
            }
            (None, Storage::Array { shape, .. }) => {
                let names = dataset.column_names.as_deref().map(Vec::from);
                (shape.len(), names, Vec::new())
            }
            (None, _) => (0, None, Vec::new()),
        };
        if len == 0 {
            let reason = [&["there is no column of numbers".into()], dataset.notes()]
                .concat()
                .join("; ");
            return Err(Error::format(dataset.origin().as_ref(), reason));
        }
        Ok(Self {
            len,
            names,
            columns,
            usual: model.map(|model| model.scaling().offsets),
        })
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
                let outcome = read_raw(
                    &batch,
                    index,
                    &self.columns,
                    self.usual.as_deref(),
                    &mut values,
                );
                visit(&batch, index, outcome.map(|()| &values[..]))?;
            }
        }
        Ok(())
    }
}
