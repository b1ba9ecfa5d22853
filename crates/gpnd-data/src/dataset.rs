//! An ordered set of samples, with optional labels.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use image::DynamicImage;
use ndarray::{ArrayBase, Data, Dimension};

use crate::element::Number;
use crate::formats::image_file;
use crate::formats::source::{ArrayValues, IN_MEMORY, Source, Storage};
use crate::{ColumnUse, Element, Error, Labels, Result, Row, Shape, dimensions, limits};

/// An ordered set of samples, from [`open`](crate::open) or from memory.
///
/// Cloning and selecting share the samples. Those in files are read only by [`batches`](Self::batches).
#[derive(Clone)]
pub struct Dataset {
    pub(crate) source: Arc<Source>,
    /// The source's rows that are kept, if not all.
    pub(crate) selection: Option<Arc<[usize]>>,
    pub(crate) labels: Option<Labels>,
    /// The group of each sample, such as its part or lot, if the user named them.
    pub(crate) groups: Option<Labels>,
    /// Those of a table, or of an array whose columns the user named.
    pub(crate) columns: Arc<[ColumnUse]>,
    /// Whether the user said which classes to keep, which overrules marks of faults.
    pub(crate) has_chosen_classes: bool,
    /// Whether a word among a column's numbers is a missing value.
    pub(crate) takes_status_words: bool,
    /// Rows of a table that need not be read again, by their positions in it.
    pub(crate) held: Arc<BTreeMap<usize, Row>>,
    notes: Arc<[String]>,
}

impl Dataset {
    pub(crate) fn new(source: Source) -> Self {
        Self {
            notes: source.notes.clone().into(),
            labels: source.labels.clone(),
            columns: match &source.storage {
                Storage::Table(table) => table.columns().collect(),
                _ => Arc::default(),
            },
            source: Arc::new(source),
            selection: None,
            groups: None,
            has_chosen_classes: false,
            takes_status_words: false,
            held: Arc::default(),
        }
    }

    fn in_memory(len: usize, storage: Storage) -> Self {
        Self::new(Source::new(IN_MEMORY, len, storage))
    }

    /// Takes values in row-major order, without copying them. `dims` is `[N, D]` for vectors,
    /// `[N, H, W]` for grey images or `[N, H, W, C]`.
    pub fn from_vec<T: Element>(values: Vec<T>, dims: impl AsRef<[usize]>) -> Result<Self> {
        let dims = dims.as_ref();
        let (len, shape) = dimensions::split(IN_MEMORY, dims)?;
        let needed = limits::product(dims);
        if needed != values.len() as u128 {
            let rule = format!("those need {needed} values and there are {}", values.len());
            return Err(Error::Dimensions {
                origin: IN_MEMORY.into(),
                dims: dims.into(),
                rule,
            });
        }
        let storage = Storage::Array {
            shape,
            number: Number::of::<T>(),
            values: ArrayValues::Memory(Arc::new(values)),
        };
        Ok(Self::in_memory(len, storage))
    }

    /// Copies values laid out as for [`from_vec`](Self::from_vec).
    pub fn from_slice<T: Element>(values: &[T], dims: impl AsRef<[usize]>) -> Result<Self> {
        Self::from_vec(values.to_vec(), dims)
    }

    /// Copies an array or view in any memory order, with axes as for [`from_vec`](Self::from_vec).
    pub fn from_array<S, D>(array: ArrayBase<S, D>) -> Result<Self>
    where
        S: Data<Elem: Element>,
        D: Dimension,
    {
        match array.as_slice() {
            Some(values) => Self::from_slice(values, array.shape()),
            None => Self::from_vec(array.iter().copied().collect(), array.shape()),
        }
    }

    /// Takes decoded images of any sizes and colour types. They are treated as image files are.
    pub fn from_images(images: Vec<DynamicImage>) -> Result<Self> {
        for image in &images {
            dimensions::check_image(IN_MEMORY, image.height() as usize, image.width() as usize)?;
        }
        Ok(Self::in_memory(images.len(), Storage::Images(images)))
    }

    /// Takes image files, in this order. One that cannot be read fails later, as that sample.
    pub fn from_image_files(paths: Vec<PathBuf>) -> Self {
        Self::in_memory(paths.len(), Storage::ImageFiles(paths))
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.selection
            .as_ref()
            .map_or(self.source.len, |rows| rows.len())
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The path that was opened, or "data in memory".
    pub fn origin(&self) -> &str {
        &self.source.origin
    }

    /// Sentences for the user on what is left out, such as a folder's masks. Adding labels or
    /// groups may add to them.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Every file that the samples are read from, with those that a selection leaves out.
    pub fn files(&self) -> &[PathBuf] {
        self.source.files()
    }

    /// A sample's path, or its row index in the original data, also after a selection.
    /// Control characters and bytes that are not UTF-8 are written as `\xE9` is.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn id(&self, index: usize) -> String {
        self.source.id(self.row(index))
    }

    /// A sample's image file, if it has one.
    pub fn file(&self, index: usize) -> Option<&Path> {
        match &self.source.storage {
            Storage::ImageFiles(paths) if index < self.len() => Some(&paths[self.row(index)]),
            _ => None,
        }
    }

    /// That file's path inside the folder that was opened, or else its name.
    pub fn relative_file(&self, index: usize) -> Option<&Path> {
        let file = self.file(index)?;
        let outside = Path::new(self.origin()).components().count();
        let mut inside = file.components();
        for _ in 0..outside.min(file.components().count() - 1) {
            inside.next();
        }
        Some(inside.as_path())
    }

    /// A sample of an image file or a decoded image, upright and at its own size. `None` for the
    /// rows of an array or a table.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn image(&self, index: usize) -> Result<Option<DynamicImage>> {
        let row = self.row(index);
        match &self.source.storage {
            Storage::Images(images) => Ok(Some(images[row].clone())),
            Storage::ImageFiles(paths) => image_file::decode(&paths[row])
                .map(Some)
                .map_err(|fault| self.source.sample_error(row, None, fault)),
            _ => Ok(None),
        }
    }

    /// The rows and columns of a sample that is an image, upright and at its own size.
    ///
    /// # Errors
    /// If its file has no readable header.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn image_size(&self, index: usize) -> Result<Option<[usize; 2]>> {
        let row = self.row(index);
        let header = match (&self.source.storage, self.array_shape()) {
            (Storage::Images(images), _) => image_file::ImageHeader::of(&images[row]),
            (Storage::ImageFiles(paths), _) => image_file::ImageHeader::read(&paths[row])
                .map_err(|fault| self.source.sample_error(row, None, fault))?,
            (_, Some(Shape::Image { height, width, .. })) => return Ok(Some([height, width])),
            _ => return Ok(None),
        };
        Ok(Some([header.height, header.width]))
    }

    /// The shape of an array's samples, before preprocessing. `None` for other data.
    pub fn array_shape(&self) -> Option<Shape> {
        match self.source.storage {
            Storage::Array { shape, .. } => Some(shape),
            _ => None,
        }
    }

    /// The same `(N, T, C)` array as `N` windows of `T` readings from `C` sensors, and not as grey
    /// images. The values are shared, and the selection, labels and groups stay.
    ///
    /// ```
    /// let windows = gpnd_data::Dataset::from_slice(&[0.5; 48], [2, 8, 3])?.as_sequences()?;
    /// let shape = windows.array_shape().unwrap();
    /// assert_eq!(shape.to_string(), "windows of 8 readings from 3 sensors");
    /// assert!(!windows.holds_images());
    /// # Ok::<(), gpnd_data::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the data is not such an array.
    pub fn as_sequences(&self) -> Result<Self> {
        let refuse = || {
            let reason = "windows of sensor readings must be an array (N, T, C)";
            Err(Error::format(self.origin().as_ref(), reason))
        };
        let Storage::Array {
            shape,
            number,
            ref values,
        } = self.source.storage
        else {
            return refuse();
        };
        let ([1, readings, sensors] | [readings, sensors]) = shape.dims()[..] else {
            return refuse();
        };
        let storage = Storage::Array {
            shape: Shape::Sequence { readings, sensors },
            number,
            values: values.clone(),
        };
        Ok(Self {
            source: Source::new(self.origin(), self.source.len, storage).into(),
            ..self.clone()
        })
    }

    /// The samples' labels, if they have any.
    pub fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    /// The samples at `indices`, in that order. Ascending order reads files fastest.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        if let Some(index) = indices.iter().find(|&&index| index >= self.len()) {
            let (len, origin) = (self.len(), self.origin());
            let rule = format!("{index} is beyond the {len} samples of {origin}");
            return Err(Error::invalid("sample index", rule));
        }
        Ok(Self {
            selection: Some(indices.iter().map(|&index| self.row(index)).collect()),
            labels: self.labels.as_ref().map(|labels| labels.select(indices)),
            groups: self.groups.as_ref().map(|groups| groups.select(indices)),
            ..self.clone()
        })
    }

    /// The samples of the given classes. A class that no sample has is an error.
    pub fn keep_classes(&self, classes: &[impl AsRef<str>]) -> Result<Self> {
        let labels = self.labels().ok_or_else(|| Error::NoLabels {
            origin: self.origin().into(),
        })?;
        let kept = labels.is_in(classes)?;
        let indices: Vec<usize> = (0..kept.len()).filter(|&index| kept[index]).collect();
        Ok(Self {
            has_chosen_classes: true,
            ..self.select(&indices)?
        })
    }

    /// Whether [`Self::keep_classes`] chose the samples.
    pub fn has_chosen_classes(&self) -> bool {
        self.has_chosen_classes
    }

    /// The same samples, with `more` [notes](Self::notes).
    pub fn with_notes(&self, more: impl IntoIterator<Item = String>) -> Self {
        Self {
            notes: self.notes.iter().cloned().chain(more).collect(),
            ..self.clone()
        }
    }

    /// Whether the samples are images, and not vectors, sequences or a table's rows.
    pub fn holds_images(&self) -> bool {
        match self.source.storage {
            Storage::Array { shape, .. } => matches!(shape, Shape::Image { .. }),
            Storage::Table(_) => false,
            Storage::ImageFiles(_) | Storage::Images(_) => true,
        }
    }

    /// A sample's position in its file or array, whichever samples are selected.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn row(&self, index: usize) -> usize {
        assert!(index < self.len(), "sample {index} of {}", self.len());
        self.selection.as_ref().map_or(index, |rows| rows[index])
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset")
            .field("origin", &self.origin())
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
