//! Standardises the columns of vectors.

use serde::{Deserialize, Serialize};

use super::wrong_shape;
use crate::source::Storage;
use crate::{Batch, Dataset, Error, Fault, Result, Shape};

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
}

impl VectorSteps {
    pub fn fit(dataset: &Dataset) -> Result<Self> {
        let (len, names, columns) = match &dataset.source.storage {
            Storage::Table(table) => {
                let names = table.has_names().then(|| {
                    table
                        .features
                        .iter()
                        .map(|&column| table.name(column))
                        .collect()
                });
                (table.features.len(), names, &table.features[..])
            }
            Storage::Array { shape, .. } => (shape.len(), None, &[][..]),
            _ => (0, None, &[][..]),
        };
        if len == 0 {
            let reason = [&["there is no column of numbers".into()], dataset.notes()]
                .concat()
                .join("; ");
            return Err(Error::format(dataset.origin().as_ref(), reason));
        }

        // Welford's method, which is exact for a constant column.
        let (mut values, mut centre, mut squares) =
            (vec![0.0; len], vec![0.0; len], vec![0.0; len]);
        for batch in dataset.batches(1024) {
            let batch = batch?;
            for index in 0..batch.len() {
                read_raw(&batch, index, columns, &mut values)
                    .map_err(|fault| batch.sample_error(index, fault))?;
                let count = (batch.start() + index + 1) as f64;
                for ((value, mean), squares) in values.iter().zip(&mut centre).zip(&mut squares) {
                    let step = value - *mean;
                    *mean += step / count;
                    *squares += step * (value - *mean);
                }
            }
        }
        let deviations = squares
            .iter()
            .map(|squares| (squares / dataset.len() as f64).sqrt());
        let scale = centre
            .iter()
            .zip(deviations)
            .map(|(&centre, deviation)| scale(centre, deviation))
            .collect();
        Ok(Self {
            names,
            centre,
            scale,
        })
    }

    pub fn validate(&self) -> Result<()> {
        let len = self.centre.len();
        self.shape().check_limit("the model's input")?;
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

    /// Where a table has each column: by name if both sides have names, otherwise in order.
    pub fn find_columns(&self, dataset: &Dataset) -> Result<Vec<usize>> {
        match (&dataset.source.storage, self.names()) {
            (Storage::Table(table), Some(names)) if table.has_names() => table.find_columns(names),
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
        read_raw(batch, index, columns, &mut values)?;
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

fn read_raw(batch: &Batch, index: usize, columns: &[usize], out: &mut [f64]) -> Result<(), Fault> {
    match &batch.dataset.source.storage {
        Storage::Table(table) => table.parse(batch.table_row(index), columns, out)?,
        Storage::Array { number, .. } => number.to_f64(batch.bytes(index), out),
        Storage::ImageFiles(_) | Storage::Images(_) => {
            unreachable!("`find_columns` refuses images")
        }
    }
    if let Some(column) = out.iter().position(|value| !value.is_finite()) {
        return Err(Fault::NotFinite {
            at: format!("column {column}"),
            value: out[column],
        });
    }
    out.iter_mut()
        .for_each(|value| *value = value.clamp(-MAX_RAW, MAX_RAW));
    Ok(())
}

/// The standard deviation, unless the column is constant up to rounding. Then the scale is small
/// enough that another value stands out, and large enough that rounding to `f32` does not.
fn scale(centre: f64, deviation: f64) -> f64 {
    let size = centre.abs();
    if deviation > 1e-12 * size {
        deviation
    } else if size.is_normal() {
        (1e-3 * size.min(1.0)).max(1e-6 * size)
    } else {
        1e-3
    }
}
