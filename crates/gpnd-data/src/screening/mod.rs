//! A first look at normal samples: which to leave out.

mod gross_outliers;

pub use gross_outliers::gross_outliers;
use gross_outliers::{GrossOutliers, sampling_step};

use crate::preprocess::{MAX_RAW, RawRows};
use crate::sketch::Sketches;
use crate::{
    Dataset, EncodedColumn, Encoding, Error, Fault, ImageSize, Preprocessing, Result, limits,
};

/// Unreadable samples that an error names.
const NAMED: usize = 20;

/// Samples' indices, each with the reason to leave it out.
type Reasons = Vec<(usize, Error)>;

/// The samples of a dataset that are fit to learn from. [`Dataset::screen`] gives it.
#[derive(Debug)]
pub struct Screened {
    samples: Dataset,
    indices: Vec<usize>,
    left_out: Reasons,
    sketches: Sketches,
    /// That of the sketches, for vectors.
    scaling: Option<Preprocessing>,
}

impl Dataset {
    /// Reads every sample, and leaves out those that cannot be read and gross outliers.
    ///
    /// ```
    /// use gpnd_data::Dataset;
    ///
    /// let mut values: Vec<f64> = (0..200).map(|i| f64::from(i).sin()).collect();
    /// (values[14], values[81]) = (999_999.0, f64::NAN);
    /// let screened = Dataset::from_vec(values, [100, 2])?.screen(None)?;
    ///
    /// let rows: Vec<usize> = screened.left_out().iter().map(|(row, _why)| *row).collect();
    /// assert_eq!((rows, screened.samples().len()), (vec![7, 40], 98));
    /// # Ok::<(), gpnd_data::Error>(())
    /// ```
    ///
    /// Given a `model`'s preprocessing, it looks only at the columns that the model takes.
    ///
    /// # Errors
    /// If the dataset is empty or does not suit the model, or [many](Self::refuse_many) samples cannot be read.
    pub fn screen(&self, model: Option<&Preprocessing>) -> Result<Screened> {
        if self.is_empty() {
            return Err(Error::Empty {
                origin: self.origin().into(),
            });
        }
        if let Some(model) = model {
            model.reader(self)?;
        }
        match self.holds_images() {
            true => self.screen_images(),
            false => self.screen_vectors(model),
        }
    }

    fn screen_images(&self) -> Result<Screened> {
        let (sketches, outcomes) = Sketches::of_images(self)?;
        let (mut readable, mut exposures, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        for (index, outcome) in outcomes.into_iter().enumerate() {
            match outcome {
                Ok(exposure) => {
                    readable.push(index);
                    exposures.push(exposure);
                }
                Err(error) => unreadable.push((index, error)),
            }
        }
        let mut outliers = GrossOutliers::new(exposures.as_flattened(), 2);
        for (&index, exposure) in readable.iter().zip(&exposures) {
            outliers.check(index, exposure, |_| {
                (self.source).sample_error(self.row(index), None, Fault::OutlyingExposure)
            });
        }
        let (indices, left_out) = self.leave_out(unreadable, outliers)?;
        let kept = (0..readable.len()).filter(|&at| indices.binary_search(&readable[at]).is_ok());
        Ok(Screened {
            samples: self.select(&indices)?,
            sketches: sketches.select(&Vec::from_iter(kept)),
            scaling: None,
            indices,
            left_out,
        })
    }

    fn screen_vectors(&self, model: Option<&Preprocessing>) -> Result<Screened> {
        let rows = match model {
            Some(model) => model.raw_rows(self)?,
            None => RawRows::of_fitted_columns(self)?,
        };
        let bytes = limits::product(&[self.len(), 4 * rows.len.min(128) + 128]);
        limits::check(
            self.origin(),
            "bytes to screen, so fit on fewer of its rows",
            bytes,
            limits::MAX_SCREENING_BYTES,
        )?;
        let step = sampling_step(self.len(), rows.len);
        let (some, mut held) = (Vec::from_iter((0..self.len()).step_by(step)), Vec::new());
        rows.for_each(&self.select(&some)?, |_, _, values| {
            held.extend(values.unwrap_or_default());
            Ok(())
        })?;

        let (mut outliers, mut unreadable) = (GrossOutliers::new(&held, rows.len), Vec::new());
        rows.for_each(self, |batch, at, values| {
            let index = batch.start() + at;
            match values {
                Ok(values) => outliers.check(index, values, |column| {
                    let value = values[column];
                    batch.sample_error(
                        at,
                        Fault::OutlyingValue {
                            at: rows.place(column),
                            value,
                        },
                    )
                }),
                Err(fault) => unreadable.push((index, batch.sample_error(at, fault))),
            }
            Ok(())
        })?;
        let (indices, left_out) = self.leave_out(unreadable, outliers)?;
        let samples = self.select(&indices)?;
        let scaling = match model {
            Some(model) => model.clone(),
            None => Preprocessing::fit(&samples, ImageSize::AtMost(1))?,
        };
        // Values are cut off there, so such a column would pass for a constant or a flag.
        let is_huge = |column: &&EncodedColumn| matches!(column.encoding, Encoding::Number { centre, scale } if centre.abs() + scale > 0.5 * MAX_RAW);
        if let Some(column) = scaling.encoding().iter().find(is_huge) {
            let reason = format!(
                "column {:?} holds values beyond 1e140; give it in a larger unit",
                column.name
            );
            return Err(Error::format(self.origin().as_ref(), reason));
        }
        let mut sketches = Sketches::of_vectors(&samples, &scaling)?;
        sketches.are_whole = held
            .iter()
            .all(|value| value.is_nan() || value.fract() == 0.0);
        Ok(Screened {
            sketches,
            scaling: Some(scaling),
            samples,
            indices,
            left_out,
        })
    }

    /// Refuses to go on without these `unreadable` samples if they are more than a few: three or one in
    /// twenty, and at most a quarter.
    ///
    /// # Errors
    /// [`Error::ManyUnreadable`].
    pub fn refuse_many(&self, unreadable: &[(usize, Error)]) -> Result<()> {
        let allowed = (self.len() / 20).max(3).min(self.len() / 4);
        if unreadable.len() > allowed {
            let first = unreadable.iter().take(NAMED);
            return Err(Error::ManyUnreadable {
                origin: self.origin().into(),
                count: unreadable.len(),
                samples: self.len(),
                allowed,
                first: first.map(|(_, error)| error.to_string()).collect(),
            });
        }
        Ok(())
    }

    /// The indices of the samples that stay, and the reasons for the others.
    fn leave_out(
        &self,
        mut unreadable: Reasons,
        outliers: GrossOutliers<Error>,
    ) -> Result<(Vec<usize>, Reasons)> {
        self.refuse_many(&unreadable)?;
        let mut left_out = outliers.finish(self.len());
        left_out.append(&mut unreadable);
        left_out.sort_by_key(|&(index, _)| index);
        let stays = |index: &usize| left_out.binary_search_by_key(index, |it| it.0).is_err();
        Ok(((0..self.len()).filter(stays).collect(), left_out))
    }
}

impl Screened {
    /// The samples that stay.
    pub fn samples(&self) -> &Dataset {
        &self.samples
    }

    /// Keeps the [samples](Self::samples) at `indices` in memory, if they are a small part of a table. A fit
    /// passes over its rows many times, and each pass would otherwise read all the others too.
    ///
    /// # Errors
    /// If an index is beyond the samples, or the file cannot be read.
    pub fn hold(&mut self, indices: &[usize]) -> Result<()> {
        self.samples = self.samples.holding(indices)?;
        Ok(())
    }

    /// The index of each of those in the dataset that was screened.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }

    /// The others' indices in that dataset, each with an [`Error::Sample`] that says why.
    pub fn left_out(&self) -> &[(usize, Error)] {
        &self.left_out
    }

    /// How vectors were standardised, to screen other data by the same columns.
    pub fn scaling(&self) -> Option<&Preprocessing> {
        self.scaling.as_ref()
    }

    /// A short vector for each of the samples, by which near-duplicates are found.
    pub fn sketches(&self) -> &Sketches {
        &self.sketches
    }
}
