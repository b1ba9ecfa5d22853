//! Why a row scores as it does, in the user's own columns and units.

use crate::model::Engine;
use crate::{Detector, Error, Result};
use gpnd_data::{Batch, Cell, Dataset, EncodedColumn, Encoding, Reader, fill_holes};
use gpnd_density::{Blame, Wanted};
use gpnd_manifold::ManifoldModel;
use rayon::prelude::*;
use serde::Serialize;
use std::fmt;

const MOST_REASONS: usize = 3;
/// A column with less than this share of the first one's weight is not worth naming.
const LEAST_SHARE: f64 = 1.0 / 3.0;

/// A column that is to blame for a row's score. It displays as `heat = 35.1 (expected 20.3)`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// Its name, or else its position from one, such as `#3`.
    pub column: String,
    /// Its cell as the table has it, or `None` if that is missing.
    pub value: Option<String>,
    /// What the row's other columns lead the model to expect.
    pub expected: String,
    /// How much lower the score is without it. With networks, the square of its residual.
    pub weight: f64,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{} = {value}", self.column)?,
            None => write!(f, "{} is missing", self.column)?,
        }
        write!(f, " (expected {})", self.expected)
    }
}

impl Detector {
    /// For each row, in order and in bounded memory, one to three columns, the most to blame first.
    /// A row that is not novel has them too. Errors are those of [`Self::stream`], in the same places.
    ///
    /// ```
    /// use gpnd_core::{Config, Detector, data::Dataset};
    ///
    /// let gauges = |i: u16| [1.0, 2.0, 3.0].map(|gain| gain * f32::from(i).sin());
    /// let normal = Dataset::from_vec((0..300).flat_map(gauges).collect(), [300, 3])?;
    /// let detector = Detector::fit(&normal, &Config::default())?;
    ///
    /// let new = Dataset::from_slice(&[0.5f32, -1.0, 1.5], [1, 3])?;
    /// let reasons = detector.reasons(&new)?.next().unwrap()?;
    /// assert_eq!(reasons[0].to_string(), "#2 = -1 (expected 1)");
    /// # Ok::<(), gpnd_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model takes images, or the data does not suit it.
    pub fn reasons(
        &self,
        samples: &Dataset,
    ) -> Result<impl Iterator<Item = Result<Vec<Reason>>> + use<>> {
        if self.preprocessing().encoding().is_empty() {
            return Err(Error::NoColumns);
        }
        let samples = &self.form(samples)?;
        let (detector, reader) = (self.clone(), self.preprocessing().reader(samples)?);
        Ok(samples.batches(1024).flat_map(move |batch| match batch {
            Ok(batch) => {
                let of_row = |index| detector.reasons_of_row(&reader, &batch, index);
                (0..batch.len()).into_par_iter().map(of_row).collect()
            }
            Err(error) => vec![Err(error.into())],
        }))
    }

    fn reasons_of_row(&self, reader: &Reader, batch: &Batch, index: usize) -> Result<Vec<Reason>> {
        let columns = self.preprocessing().encoding();
        let mut row = vec![0.0; reader.shape().len()];
        reader.read(batch, index, &mut row)?;
        let spans = Vec::from_iter(columns.iter().map(|column| column.span.clone()));
        let blames = match &self.model.engine {
            Engine::Neighbours(model) => model.blame(&row, &spans)?,
            Engine::Autoencoder(model) => {
                Blame::by_residual(&row, &reconstruction(model, &row)?, &spans)?
            }
            Engine::Photos(_) => return Err(Error::NoColumns),
        };
        let (least, limit) = (
            LEAST_SHARE * blames[0].weight,
            self.preprocessing().scaling().limit,
        );
        let others = blames[1..]
            .iter()
            .take_while(|it| it.weight > least.max(0.0));
        let reason = |blame: &Blame| {
            let column = &columns[blame.column];
            let is_computed = self.series().is_some_and(|series| {
                let log = series.log();
                log.is_none_or(|log| log.looks_back().nth(blame.column) == Some(true))
            });
            let value = match (
                reader.text(batch, index, blame.column),
                row[column.span.start],
            ) {
                (_, value) if value.is_nan() => None,
                // A computed number has more digits than anyone wants.
                (Some(_), _) if is_computed => Some(shown(column, &row, 3)),
                (Some(text), _) => Some(text.trim().to_owned()),
                (_, value) if f64::from(value.abs()) >= limit => {
                    Some(format!("beyond {}", shown(column, &row, 0)))
                }
                _ => Some(shown(column, &row, 4)),
            };
            Reason {
                column: column.name.clone(),
                value,
                expected: shown(column, &blame.expected, 2),
                weight: blame.weight,
            }
        };
        let named = blames[..1].iter().chain(others).take(MOST_REASONS);
        Ok(named.map(reason).collect())
    }
}

fn reconstruction(model: &ManifoldModel, row: &[f32]) -> Result<Vec<f32>> {
    let wanted = Wanted {
        reconstruction: true,
        ..Wanted::default()
    };
    let load = |_, sample: &mut [f32]| -> Result<()> {
        sample.copy_from_slice(row);
        fill_holes(sample);
        Ok(())
    };
    let measured = (model.measurer()).measure(wanted, 1, load, |it| it.reconstruction);
    measured?.remove(0)
}

/// The `column`'s cell in a `vector`. A number has so many `digits` below its standard deviation's first.
fn shown(column: &EncodedColumn, vector: &[f32], digits: i32) -> String {
    match (column.decode(vector), &column.encoding) {
        (Cell::Number(value), Encoding::Number { scale, .. }) => {
            let decimals = (digits - scale.log10().floor() as i32).max(0) as usize;
            let rounded = format!("{value:.decimals$}").parse().unwrap_or(value);
            // Adding zero turns -0 into 0.
            (rounded + 0.0).to_string()
        }
        (cell, _) => cell.to_string(),
    }
}
