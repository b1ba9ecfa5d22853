//! The conversion from raw samples to model input, chosen at fitting and stored with the model.

mod categories;
mod encoding;
mod flat_pixels;
mod images;
mod moments;
mod pixel_range;
mod planes;
mod profiles;
mod raw_rows;
mod reader;
mod readings;
mod region_of_interest;
mod single;
mod vectors;
mod viewing;
mod window;

use serde::{Deserialize, Serialize};

pub use self::categories::Categories;
pub use self::encoding::{EncodedColumn, Encoding, fill_missing_values};
pub use self::images::ImageSize;
use self::images::ImageSteps;
use self::planes::Size;
pub(crate) use self::raw_rows::MAX_RAW;
pub use self::raw_rows::RawRows;
pub use self::reader::Reader;
pub use self::region_of_interest::RegionOfInterest;
use self::vectors::VectorSteps;
pub use self::window::Window;
use crate::formats::source::Storage;
use crate::{ColumnUse, Dataset, Error, Result, Shape};

/// How raw samples become model input.
///
/// Images become height x width x channels values in `[0, 1]`. The columns of a vector or a table
/// are [encoded](Self::encoding) one after the other. Deserialising checks every stored value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Steps")]
pub struct Preprocessing(Steps);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Steps {
    Images(ImageSteps),
    Vectors(VectorSteps),
}

/// The linear part of a [`Preprocessing`]: each value becomes `(value - offset) / scale`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Scaling {
    /// One for each value of an encoded vector, or one for all pixels.
    pub offsets: Vec<f64>,
    /// As many as there are offsets.
    pub scales: Vec<f64>,
    /// Results are limited to this magnitude.
    pub limit: f64,
}

impl Preprocessing {
    /// For samples that are floats at the model's size. Pixels run from 0 to 1 if the model was fitted
    /// on 8-bit or 16-bit images, and otherwise as they did in the fitted data. A pixel with no
    /// reading must hold the offset.
    pub fn scaling(&self) -> Scaling {
        match &self.0 {
            Steps::Images(steps) => steps.scaling(),
            Steps::Vectors(steps) => steps.scaling(),
        }
    }

    /// Chooses the size, channels and pixel range of images, or the centre and scale of each
    /// column of vectors. Vectors ignore `size`. [Screen](Dataset::screen) them first, since a gross
    /// outlier would distort its column's scale.
    pub fn fit(dataset: &Dataset, size: ImageSize) -> Result<Self> {
        if dataset.is_empty() {
            return Err(Error::Empty {
                origin: dataset.origin().into(),
            });
        }
        Self::try_from(if dataset.holds_images() {
            Steps::Images(ImageSteps::fit(dataset, size)?)
        } else {
            Steps::Vectors(VectorSteps::fit(dataset)?)
        })
    }

    /// Adds a [`Window`] if the images of `dataset` use at most a quarter of their scale.
    ///
    /// # Errors
    /// As [`Self::reader`].
    pub fn with_window_for(mut self, dataset: &Dataset) -> Result<Self> {
        if let Steps::Images(steps) = &mut self.0 {
            steps.check(dataset)?;
            steps.window = None;
            steps.window = Window::fit(dataset, steps);
        }
        Ok(self)
    }

    /// What a byte of 255 is to the [scaling](Self::scaling). `None` unless 8-bit images suit the model.
    pub fn white_byte(&self) -> Option<f32> {
        self.images()?.white_byte()
    }

    /// The `[from, to]` matrices that take a column and a row of an image from the
    /// [source's shape](Self::source_shape) to the model's. Each channel is then limited to its old range.
    /// `None` if nothing is resized.
    pub fn resizing(&self) -> Option<[Vec<f32>; 2]> {
        self.images()?.resizing()
    }

    fn images(&self) -> Option<&ImageSteps> {
        match &self.0 {
            Steps::Images(steps) => Some(steps),
            Steps::Vectors(_) => None,
        }
    }

    /// If the images of `dataset` all have one aspect ratio, refuses any other from now on. Otherwise
    /// returns the indices of those that are stretched.
    pub fn keep_aspect_of(&mut self, dataset: &Dataset) -> Vec<usize> {
        let Steps::Images(steps) = &mut self.0 else {
            return Vec::new();
        };
        let is_stretched = |&index: &usize| {
            let size = dataset.image_size(index).ok().flatten();
            size.is_some_and(|[height, width]| steps.stretches(Size { height, width }))
        };
        let stretched: Vec<_> = (0..dataset.len()).filter(is_stretched).collect();
        steps.keeps_aspect = stretched.is_empty();
        stretched
    }

    /// The shape of a preprocessed sample.
    pub fn shape(&self) -> Shape {
        match &self.0 {
            Steps::Images(steps) => steps.shape(),
            Steps::Vectors(steps) => steps.shape(),
        }
    }

    /// The names of the columns that the model takes, from a table's header or [`Dataset::with_columns`].
    pub fn columns(&self) -> Option<&[String]> {
        self.vectors()?.names()
    }

    /// Which values of a preprocessed vector stand for which column. There are none for images.
    pub fn encoding(&self) -> &[EncodedColumn] {
        self.vectors().map_or(&[], |steps| &steps.columns)
    }

    /// What was made of each of the fitted data's [columns](Dataset::columns), also those left out.
    pub fn account(&self) -> &[ColumnUse] {
        self.vectors().map_or(&[], VectorSteps::account)
    }

    /// Whether a row may have missing values, as it may if a table was fitted on. In an array, NaN
    /// is a fault.
    pub fn takes_missing_values(&self) -> bool {
        self.vectors()
            .is_some_and(VectorSteps::takes_missing_values)
    }

    /// What reads its columns from `dataset`, in their own units.
    pub fn raw_rows(&self, dataset: &Dataset) -> Result<RawRows> {
        match &self.0 {
            Steps::Images(steps) => Err(wrong_shape(dataset, steps.shape())),
            Steps::Vectors(steps) => steps.raw_rows(dataset),
        }
    }

    /// The shape that most samples had at fitting, before any resizing.
    pub fn source_shape(&self) -> Shape {
        match &self.0 {
            Steps::Images(steps) => steps.original_shape(),
            Steps::Vectors(steps) => steps.raw_shape(),
        }
    }

    /// The narrow range of brightness that is stretched to 0 to 1, if the model has one.
    pub fn window(&self) -> Option<Window> {
        match &self.0 {
            Steps::Images(steps) => steps.window,
            Steps::Vectors(_) => None,
        }
    }

    fn vectors(&self) -> Option<&VectorSteps> {
        match &self.0 {
            Steps::Images(_) => None,
            Steps::Vectors(steps) => Some(steps),
        }
    }

    fn check_output(&self, out: &[f32]) -> Result<()> {
        let (found, needed) = (out.len(), self.shape().len());
        if found == needed {
            return Ok(());
        }
        let rule = format!("it holds {found} values, but a sample has {needed}");
        Err(Error::invalid("output", rule))
    }
}

impl TryFrom<Steps> for Preprocessing {
    type Error = Error;

    fn try_from(steps: Steps) -> Result<Self> {
        // Those of vectors are checked as they are made.
        if let Steps::Images(steps) = &steps {
            steps.validate()?;
        }
        Ok(Self(steps))
    }
}

fn wrong_shape(dataset: &Dataset, expected: Shape) -> Error {
    let found = match &dataset.source.storage {
        Storage::Array { shape, .. } => shape.to_string(),
        Storage::Table(_) => {
            let fitted = dataset.columns.iter().filter(|it| it.kind.is_fitted());
            let count = fitted.count();
            format!("a table with {count} columns of numbers or categories")
        }
        Storage::ImageFiles(_) | Storage::Images(_) => "grey or colour images".into(),
    };
    Error::WrongShape {
        origin: dataset.origin().into(),
        found,
        expected,
    }
}
