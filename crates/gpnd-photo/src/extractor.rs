//! Takes images through a backbone on either device.

use crate::{FeatureCache, Features, ImageFeatures, Result};
use candle_core::{Device, Tensor};
use gpnd_backbone::{Backbone, Grid, TensorBackbone, Wanted, Weights};
use gpnd_density::PhotoTerms;
use rayon::prelude::*;
use std::sync::{Mutex, PoisonError};

/// Images that a GPU takes together.
const GPU_GROUP: usize = 16;

/// Gives the features of images of one size. Many threads can share one.
#[derive(Debug)]
pub struct FeatureExtractor {
    backbone: Backbone,
    on_gpu: Option<TensorBackbone>,
    grid: Grid,
    cells: Grid,
    features: Features,
    cache: Option<FeatureCache>,
}

impl FeatureExtractor {
    /// For images of the shape `grid`, on `device`.
    ///
    /// # Errors
    /// If the backbone cannot take such images, or the device has no room.
    pub fn new(weights: &Weights, grid: Grid, features: Features, device: &Device) -> Result<Self> {
        let backbone = Backbone::new(weights)?;
        let on_gpu = (!device.is_cpu())
            .then(|| TensorBackbone::new(weights, device))
            .transpose()?;
        // Other threads have streams of their own, and must find the weights there.
        device.synchronize()?;
        Ok(Self {
            cells: backbone.patch_grid(grid)?,
            backbone,
            on_gpu,
            grid,
            features,
            cache: None,
        })
    }

    /// Takes whole-image features from `cache`, and adds to it. It is not used with patches.
    pub fn with_cache(self, cache: Option<FeatureCache>) -> Self {
        Self {
            cache: cache.filter(|_| !self.features.has_patches()),
            ..self
        }
    }

    /// Enough images to keep the threads busy.
    pub fn batch_size() -> usize {
        16 * rayon::current_num_threads()
    }

    /// The lengths of its features.
    pub fn terms(&self) -> PhotoTerms {
        PhotoTerms {
            whole: self
                .features
                .has_whole_image()
                .then(|| self.backbone.whole_len()),
            patches: self.features.has_patches().then_some(self.cells.channels),
        }
    }

    /// For each index below `count`, has `load` write the image, and gives what `convert` makes of it
    /// and its features. An image that cannot be loaded fails alone.
    ///
    /// # Errors
    /// If the backbone or the device fails.
    pub fn extract<T: Send, E: Send>(
        &self,
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<(), E> + Sync,
        convert: impl Fn(&[f32], ImageFeatures) -> Result<T, E> + Sync,
    ) -> Result<Vec<Result<T, E>>> {
        let group_len = if self.on_gpu.is_some() {
            GPU_GROUP
        } else {
            self.backbone.group_len(self.grid)
        };
        let groups = (0..count).into_par_iter().chunks(group_len).map(|indices| {
            let image = |index| {
                let mut image = vec![0.0; self.grid.size()];
                load(index, &mut image).map(|()| image)
            };
            let images: Vec<_> = indices.into_iter().map(image).collect();
            let mut all = self
                .cached_or_computed(&Vec::from_iter(images.iter().flatten().map(Vec::as_slice)))?
                .into_iter();
            Ok(Vec::from_iter(images.into_iter().map(|image| {
                convert(&image?, all.next().expect("each loaded image has features"))
            })))
        });
        Ok(groups
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn cached_or_computed(&self, images: &[&[f32]]) -> Result<Vec<ImageFeatures>> {
        let Some(cache) = &self.cache else {
            return self.compute(images);
        };
        let source = (
            self.backbone.checksum(),
            self.grid.batch(1),
            self.on_gpu.is_some(),
        );
        let keys: Vec<u64> = images
            .iter()
            .map(|image| FeatureCache::key(source, image))
            .collect();
        let (new_keys, new): (Vec<u64>, Vec<_>) = keys
            .iter()
            .zip(images)
            .filter(|(key, _)| !cache.entries().contains_key(key))
            .unzip();
        let computed = self.compute(&new)?;
        let mut entries = cache.entries();
        entries.extend(
            new_keys
                .into_iter()
                .zip(computed.into_iter().map(|features| features.whole)),
        );
        Ok(keys
            .iter()
            .map(|key| self.features_from(entries[key].clone(), Vec::new()))
            .collect())
    }

    fn compute(&self, images: &[&[f32]]) -> Result<Vec<ImageFeatures>> {
        let Some(backbone) = self.on_gpu.as_ref().filter(|_| !images.is_empty()) else {
            let wanted = if self.features.has_whole_image() {
                Wanted::Both
            } else {
                Wanted::Patches
            };
            return Ok(self
                .backbone
                .features_of(images, self.grid, wanted)?
                .into_iter()
                .map(|it| self.features_from(it.whole, it.patches))
                .collect());
        };
        // Candle has one cuBLAS handle for a device, whose workspace two threads' streams would share.
        static TURN: Mutex<()> = Mutex::new(());
        let _alone = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let found = backbone.features(&Tensor::from_vec(
            images.concat(),
            &self.grid.batch(images.len()),
            &Device::Cpu,
        )?)?;
        let (wholes, patches) = (
            found.whole.to_vec2()?,
            found.patches.flatten_from(1)?.to_vec2()?,
        );
        Ok(wholes
            .into_iter()
            .zip(patches)
            .map(|(whole, patches)| self.features_from(whole, patches))
            .collect())
    }

    fn features_from(&self, whole: Vec<f32>, patches: Vec<f32>) -> ImageFeatures {
        ImageFeatures {
            whole,
            patches,
            size: [self.cells.height, self.cells.width],
        }
    }
}
