//! Turns files into samples: images, folders, NumPy arrays, IDX, CIFAR and tables.
//!
//! [`open`] gives a [`Dataset`] without loading it. [`Dataset::screen`] sets unreadable samples and gross
//! outliers aside. [`Preprocessing`] is fitted on the training data and stored with the model.
//! Training holds its samples in a [`TrainingSet`]; scoring streams
//! [`Batch`]es through a [`Reader`], where a bad sample fails alone. [`Preprocessing::apply`] takes
//! one borrowed [`Sample`], such as a camera [`Frame`].
//!
//! ```
//! use gpnd_data::{Dataset, ImageSize, Preprocessing};
//!
//! let training = Dataset::from_slice(&[1.0, 10.0, 3.0, 30.0], [2, 2])?;
//! let preprocessing = Preprocessing::fit(&training, ImageSize::AtMost(64))?;
//!
//! let new = Dataset::from_slice(&[4.0, 20.0], [1, 2])?;
//! let reader = preprocessing.reader(&new)?;
//! let mut sample = [0.0; 2];
//! for batch in new.batches(256) {
//!     reader.read(&batch?, 0, &mut sample)?;
//! }
//! assert_eq!(sample, [2.0, 0.0]);
//! # Ok::<(), gpnd_data::Error>(())
//! ```
//!
//! The default `codecs` feature decodes PNG, JPEG, TIFF, BMP and WebP files. The features
//! `parquet` and `xlsx` read those kinds of table, beside CSV.

mod ahead;
mod batch;
mod cell;
mod column_kind;
mod columns;
mod dataset;
mod derived;
mod dimensions;
mod element;
mod error;
mod feed;
mod formats;
mod frame;
mod groups;
#[doc(hidden)]
pub mod hash;
mod labels;
pub mod limits;
mod marked_faults;
mod masks;
mod matching;
mod open;
mod preprocess;
mod printable;
mod sample;
mod scenes;
mod screening;
mod shape;
mod sketch;
mod table_text;
mod training_set;

pub use batch::{Batch, Batches};
pub use cell::{Cell, Cells};
pub use column_kind::{ColumnKind, ColumnUse};
pub use dataset::Dataset;
pub use element::Element;
pub use error::{Error, Fault, Result, listed};
pub use feed::Feed;
pub use formats::file_of;
pub use formats::table::{Row, is_status_word, names_row_numbers, time_text};
pub use frame::{Frame, PixelFormat};
pub use labels::{Labels, category_key, names_normal};
pub use masks::{Mask, Masks};
pub use open::{open, open_all};
pub use preprocess::{
    Categories, EncodedColumn, Encoding, ImageSize, Preprocessing, RawRows, Reader,
    RegionOfInterest, Scaling, Window, fill_missing_values,
};
pub use printable::printable;
pub use sample::Sample;
pub use screening::{Screened, gross_outliers};
pub use shape::Shape;
pub use sketch::Sketches;
pub use table_text::DateOrder;
pub use training_set::TrainingSet;
pub use {image, ndarray};
