//! Samples in memory.

use crate::Result;
use crate::recipe::layout;
use candle_core::{DType, Device, Tensor};
use gpnd_data::{Dataset, Preprocessing, TrainingSet};
use gpnd_kernels::Grid;
use gpnd_manifold::Samples;

/// Copies a tensor of `(N, D)` vectors, `(N, H, W)` grey images or `(N, H, W, C)` images. Channels
/// come last everywhere in gpnd, so give a batch of `(N, C, H, W)` as `batch.permute((0, 2, 3, 1))`.
///
/// # Errors
/// If it has another rank, looks channels-first, or an axis other than the first is empty.
pub fn dataset_from_tensor(tensor: &Tensor) -> Result<Dataset> {
    let (values, dims) = (tensor.detach().flatten_all()?, tensor.dims());
    Ok(match tensor.dtype() {
        DType::U8 => Dataset::from_vec(values.to_vec1::<u8>()?, dims)?,
        DType::F32 => Dataset::from_vec(values.to_vec1::<f32>()?, dims)?,
        _ => Dataset::from_vec(values.to_dtype(DType::F64)?.to_vec1::<f64>()?, dims)?,
    })
}

/// Preprocessed samples, as training and measuring take them.
pub(crate) struct LoadedSamples {
    set: TrainingSet,
    /// Each sample's class, or none.
    classes: Vec<usize>,
}

impl LoadedSamples {
    pub(crate) fn new(samples: &Dataset, preprocessing: &Preprocessing) -> Result<Self> {
        Ok(Self {
            set: TrainingSet::load(samples, preprocessing)?,
            classes: Vec::new(),
        })
    }

    pub(crate) fn with_classes(self, classes: Vec<usize>) -> Self {
        Self { classes, ..self }
    }

    pub(crate) fn grid(&self) -> Grid {
        layout(self.set.shape()).0
    }

    /// All of them, as `(N, H, W, C)`.
    pub(crate) fn to_tensor(&self, device: &Device) -> Result<Tensor> {
        Ok(self.gather(&Vec::from_iter(0..self.count()), self.grid(), device)?)
    }

    pub(crate) fn are_identical(&self) -> bool {
        self.set.are_identical()
    }
}

impl Samples for LoadedSamples {
    fn count(&self) -> usize {
        self.set.len()
    }

    fn size(&self) -> usize {
        self.set.shape().len()
    }

    fn copy(&self, index: usize, target: &mut [f32]) {
        self.set.copy(index, target);
        gpnd_data::fill_missing_values(target);
    }

    fn class(&self, index: usize) -> usize {
        self.classes.get(index).copied().unwrap_or(0)
    }
}
