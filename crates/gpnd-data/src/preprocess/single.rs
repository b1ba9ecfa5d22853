//! Applies stored preprocessing to one borrowed sample.

use std::borrow::Cow;

use image::DynamicImage;

use super::Steps;
use crate::element::Number;
use crate::{Cell, Error, Fault, Preprocessing, Result, Sample, dimensions};

/// What messages call a sample that is in no dataset.
const ORIGIN: &str = "the sample";

impl Preprocessing {
    /// Writes `sample` to `out`, which must be one [`shape`](Self::shape) long. The values are
    /// exactly those that a [`Reader`](crate::Reader) gives for the same sample in a dataset.
    ///
    /// ```
    /// use gpnd_data::{Dataset, ImageSize, Preprocessing, Sample};
    ///
    /// let training = Dataset::from_slice(&[1.0, 10.0, 3.0, 30.0], [2, 2])?;
    /// let preprocessing = Preprocessing::fit(&training, ImageSize::AtMost(64))?;
    /// let mut out = [0.0; 2];
    /// preprocessing.apply(Sample::from(&[4.0, 20.0]), &mut out)?;
    /// assert_eq!(out, [2.0, 0.0]);
    /// # Ok::<(), gpnd_data::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::WrongShape`] if the model takes another kind or size of sample, and
    /// [`Error::Sample`] if its values cannot be used. `out` is then unspecified.
    pub fn apply(&self, sample: Sample<'_>, out: &mut [f32]) -> Result<()> {
        self.check_output(out)?;
        match sample {
            Sample::Values(values) => self.apply_to_values(values, out),
            Sample::Cells(cells) => self.apply_to_cells(cells, out),
            Sample::Image(image) => self.apply_to_image(Cow::Borrowed(image), out),
            Sample::Frame(frame) => self.apply_to_image(Cow::Owned(frame.to_image()), out),
        }
    }

    /// What [`RawRows`](crate::RawRows) would give for a row of `cells`.
    ///
    /// # Errors
    /// As [`Self::apply`].
    pub fn raw_cells(&self, cells: &[Cell]) -> Result<Vec<f64>> {
        match &self.0 {
            Steps::Vectors(steps) if cells.len() == steps.columns.len() => {
                steps.raw_cells(cells).map_err(sample_error)
            }
            _ => Err(self.wrong_sample(format!("{} values", cells.len()))),
        }
    }

    fn apply_to_values(&self, values: &[f32], out: &mut [f32]) -> Result<()> {
        let wrong_length = || self.wrong_sample(format!("{} values", values.len()));
        match &self.0 {
            Steps::Vectors(_) => {
                let cells = values.iter().map(|&value| Cell::Number(value.into()));
                return self.apply_to_cells(&Vec::from_iter(cells), out);
            }
            Steps::Images(steps) => {
                let mut shapes = steps.array_shapes().into_iter();
                let shape = shapes.find(|shape| shape.len() == values.len());
                let shape = shape.ok_or_else(wrong_length)?;
                steps.apply_to_array(shape, Number::F32, bytemuck::cast_slice(values), out)
            }
        }
        .map_err(sample_error)
    }

    fn apply_to_cells(&self, cells: &[Cell], out: &mut [f32]) -> Result<()> {
        match &self.0 {
            Steps::Vectors(steps) if cells.len() == steps.columns.len() => {
                steps.apply_to_cells(cells, out).map_err(sample_error)
            }
            _ => Err(self.wrong_sample(format!("{} values", cells.len()))),
        }
    }

    fn apply_to_image(&self, image: Cow<DynamicImage>, out: &mut [f32]) -> Result<()> {
        dimensions::check_image(ORIGIN, image.height() as usize, image.width() as usize)?;
        match &self.0 {
            Steps::Images(steps) if steps.takes_decoded_images() => {
                steps.apply_to_image(image, out).map_err(sample_error)
            }
            _ => Err(self.wrong_sample("a grey or colour image".into())),
        }
    }

    fn wrong_sample(&self, found: String) -> Error {
        Error::WrongShape {
            origin: ORIGIN.into(),
            found,
            expected: self.source_shape(),
        }
    }
}

fn sample_error(fault: Fault) -> Error {
    Error::Sample {
        place: ORIGIN.into(),
        fault,
    }
}
