//! Takes images through a backbone on either device.

use super::{FeatureCache, Features};
use crate::Result;
use crate::model::Load;
use candle_core::{Device, Tensor};
use gpnd_backbone::{Backbone, TensorBackbone, Wanted, Weights};
use gpnd_density::{PhotoFeatures, PhotoTerms};
use gpnd_kernels::Grid;
use rayon::prelude::*;
use std::sync::{Mutex, PoisonError};

/// Images that a GPU takes together.
const GPU_GROUP: usize = 16;

#[derive(Debug)]
pub(crate) struct Extractor {
    backbone: Backbone,
    on_gpu: Option<TensorBackbone>,
    grid: Grid,
    cells: Grid,
    features: Features,
    cache: Option<FeatureCache>,
}

/// One image's features.
#[derive(Clone, PartialEq)]
pub(super) struct Seen {
    pub whole: Vec<f32>,
    patches: Vec<f32>,
    size: [usize; 2],
}

impl Seen {
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.whole[..]) + size_of_val(&self.patches[..])
    }

    pub(super) fn view(&self) -> PhotoFeatures<'_> {
        PhotoFeatures {
            whole: &self.whole,
            patches: &self.patches,
            size: self.size,
        }
    }
}

impl Extractor {
    pub(super) fn new(
        weights: &Weights,
        grid: Grid,
        features: Features,
        device: &Device,
        cache: Option<FeatureCache>,
    ) -> Result<Self> {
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
            cache: cache.filter(|_| !features.has_patches()),
        })
    }

    pub(super) fn terms(&self) -> PhotoTerms {
        PhotoTerms {
            whole: self
                .features
                .has_whole_image()
                .then(|| self.backbone.whole_len()),
            patches: self.features.has_patches().then_some(self.cells.channels),
        }
    }

    /// Calls `load` and then `measure` for each index below `count`, in parallel, and gives the
    /// results in order. An image that cannot be loaded fails alone.
    pub(super) fn read<T: Send>(
        &self,
        count: usize,
        load: Load,
        measure: impl Fn(&[f32], Seen) -> Result<T> + Sync,
    ) -> Result<Vec<Result<T>>> {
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
                .see(&Vec::from_iter(images.iter().flatten().map(Vec::as_slice)))?
                .into_iter();
            Ok(Vec::from_iter(images.into_iter().map(|image| {
                measure(
                    &image?,
                    all.next().expect("each loaded image has been seen"),
                )
            })))
        });
        Ok(groups
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn see(&self, images: &[&[f32]]) -> Result<Vec<Seen>> {
        let Some(cache) = &self.cache else {
            return self.run(images);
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
        let seen = self.run(&new)?;
        let mut entries = cache.entries();
        entries.extend(
            new_keys
                .into_iter()
                .zip(seen.into_iter().map(|seen| seen.whole)),
        );
        Ok(keys
            .iter()
            .map(|key| self.seen(entries[key].clone(), Vec::new()))
            .collect())
    }

    fn run(&self, images: &[&[f32]]) -> Result<Vec<Seen>> {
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
                .map(|it| self.seen(it.whole, it.patches))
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
            .map(|(whole, patches)| self.seen(whole, patches))
            .collect())
    }

    fn seen(&self, whole: Vec<f32>, patches: Vec<f32>) -> Seen {
        Seen {
            whole,
            patches,
            size: [self.cells.height, self.cells.width],
        }
    }
}
