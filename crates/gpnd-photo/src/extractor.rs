//! Takes images through a backbone on either device.

use crate::search::take_turn;
use crate::{Error, Extraction, FeatureCache, ImageFeatures, Result, Saliency, Tiling, colours};
use candle_core::{Device, Tensor};
use gpnd_backbone::{Backbone, Grid, TensorBackbone, Wanted, Weights};
use rayon::prelude::*;
use std::borrow::Borrow;
use std::mem;

/// The most tiles that a GPU takes together.
const GPU_GROUP: usize = 16;
/// The most pixels in those, unless one has more. A backbone's memory is in proportion to them.
const GPU_PIXELS: usize = 1 << 22;
/// The pixel values in images that are worked on at once, unless one image has more.
const VALUES_AT_ONCE: usize = 1 << 24;

type WholeAndPatches = (Vec<f32>, Vec<f32>);

/// Gives the features of images of one size. Many threads can share one.
#[derive(Debug)]
pub struct FeatureExtractor {
    backbone: Backbone,
    on_gpu: Option<TensorBackbone>,
    grid: Grid,
    tiling: Tiling,
    /// The pixels of a tile.
    tile: Grid,
    /// The features of a tile's patches.
    tile_patches: Grid,
    extraction: Extraction,
    has_rounded_weights: bool,
    cache: Option<FeatureCache>,
}

impl FeatureExtractor {
    /// For images of the shape `grid`, on `device`.
    ///
    /// # Errors
    /// If the backbone cannot take such images, or the device has no room.
    pub fn new(
        weights: &Weights,
        grid: Grid,
        extraction: Extraction,
        device: &Device,
    ) -> Result<Self> {
        let backbone = Backbone::with_precision(weights, extraction.precision)?;
        let on_gpu = (!device.is_cpu())
            .then(|| TensorBackbone::new(&weights.as_in(extraction.precision), device))
            .transpose()?;
        // Other threads may have streams of their own, and must find the weights there.
        device.synchronize()?;
        let cell = weights.family().cell();
        let tiling = Tiling::new(
            [grid.height / cell, grid.width / cell],
            extraction.tile_cells,
        );
        let is_possible = |tokens| {
            (1..grid.pixels() / cell.pow(2)).contains(&tokens) && tiling.tile() == tiling.cells()
        };
        if !extraction.tokens.is_none_or(is_possible) {
            return Err(Error::Misshapen("the number of tokens"));
        }
        // With any pixels beyond whole cells, which the backbone then refuses.
        let tile = Grid {
            height: tiling.tile()[0] * cell + grid.height % cell,
            width: tiling.tile()[1] * cell + grid.width % cell,
            ..grid
        };
        Ok(Self {
            tile_patches: backbone.patch_grid(tile)?,
            backbone,
            on_gpu,
            grid,
            tiling,
            tile,
            extraction,
            has_rounded_weights: weights.are_rounded(),
            cache: None,
        })
    }

    /// Takes features from `cache`, and adds to it.
    pub fn with_cache(self, cache: Option<FeatureCache>) -> Self {
        Self { cache, ..self }
    }

    /// Enough images of the shape `grid` to keep the threads busy, in bounded memory.
    pub fn batch_size(grid: Grid) -> usize {
        let most = 16 * rayon::current_num_threads();
        (VALUES_AT_ONCE / grid.size().max(1)).clamp(1, most)
    }

    pub(crate) fn grid(&self) -> Grid {
        self.grid
    }

    pub(crate) fn device(&self) -> &Device {
        (self.on_gpu.as_ref()).map_or(&Device::Cpu, TensorBackbone::device)
    }

    /// The fewest images that keep the threads busy, for frequent reports of progress.
    pub(crate) fn least_batch(&self) -> usize {
        Self::batch_size(self.grid).min(2 * self.group_len() * rayon::current_num_threads())
    }

    /// For each index below `count`, has `load` write the image, and gives what `convert` makes of it
    /// and its features. An image that cannot be loaded fails alone.
    ///
    /// # Errors
    /// If the backbone, the device or the cache fails.
    pub fn extract<T: Send, E: Send>(
        &self,
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<(), E> + Sync,
        convert: impl Fn(&[f32], ImageFeatures) -> Result<T, E> + Sync,
    ) -> Result<Vec<Result<T, E>>> {
        self.each_image(count, load, convert, |images| {
            let Some(cache) = &self.cache else {
                return self.compute(images);
            };
            let keys = self.add_to(cache, images)?.into_iter();
            keys.map(|key| self.cached(cache, key)).collect()
        })
    }

    /// As [`Self::extract`], but leaves the features in `cache`, and gives their keys.
    pub(crate) fn extract_into<E: Send>(
        &self,
        cache: &FeatureCache,
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<(), E> + Sync,
    ) -> Result<Vec<Result<u64, E>>> {
        let add = |images: &[&[f32]]| self.add_to(cache, images);
        self.each_image(count, load, |_, key| Ok(key), add)
    }

    pub(crate) fn cached(&self, cache: &FeatureCache, key: u64) -> Result<ImageFeatures> {
        let [rows, columns] = self.tiling.cells();
        let cells = usize::from(self.extraction.features.has_patches()) * rows * columns;
        let mut patches = cache.get(key)?;
        let mut last = |len: usize| patches.split_off(patches.len().saturating_sub(len));
        let seen = last(self.extraction.tokens.unwrap_or(cells));
        Ok(ImageFeatures {
            seen: seen.into_iter().map(|cell| cell as usize).collect(),
            colours: last(3 * cells),
            whole: last(self.whole_len()),
            patches,
            size: [rows, columns],
        })
    }

    fn each_image<F, T: Send, E: Send>(
        &self,
        count: usize,
        load: impl Fn(usize, &mut [f32]) -> Result<(), E> + Sync,
        convert: impl Fn(&[f32], F) -> Result<T, E> + Sync,
        of_group: impl Fn(&[&[f32]]) -> Result<Vec<F>> + Sync,
    ) -> Result<Vec<Result<T, E>>> {
        let group = |indices: &[usize]| {
            let image = |&index: &usize| {
                let mut image = vec![0.0; self.grid.size()];
                load(index, &mut image).map(|()| image)
            };
            let images = Vec::from_iter(indices.iter().map(image));
            let loaded = Vec::from_iter(images.iter().flatten().map(Vec::as_slice));
            let mut all = of_group(&loaded)?.into_iter();
            Ok(Vec::from_iter(images.into_iter().map(|image| {
                convert(&image?, all.next().expect("each loaded image has features"))
            })))
        };
        let mut all = Vec::with_capacity(count);
        for batch in Vec::from_iter(0..count).chunks(Self::batch_size(self.grid)) {
            let groups = batch.par_chunks(self.group_len()).map(group);
            all.extend(groups.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        }
        Ok(all)
    }

    fn add_to(&self, cache: &FeatureCache, images: &[&[f32]]) -> Result<Vec<u64>> {
        let source = (
            self.backbone.checksum(),
            self.grid.batch(1),
            self.extraction,
            self.on_gpu.is_some(),
            self.has_rounded_weights,
        );
        let keys = Vec::from_iter(images.iter().map(|image| FeatureCache::key(source, image)));
        let all = keys.iter().zip(images);
        let (new_keys, new): (Vec<u64>, Vec<_>) =
            all.filter(|&(&key, _)| !cache.contains(key)).unzip();
        for (key, mut features) in new_keys.into_iter().zip(self.compute(&new)?) {
            let seen = features.seen.into_iter().map(|cell| cell as f32);
            features.patches.extend(
                features
                    .whole
                    .into_iter()
                    .chain(features.colours)
                    .chain(seen),
            );
            cache.insert(key, &features.patches)?;
        }
        Ok(keys)
    }

    fn compute(&self, images: &[&[f32]]) -> Result<Vec<ImageFeatures>> {
        let (cell, size) = (self.backbone.family().cell(), self.tiling.cells());
        let mut seen = vec![Vec::new(); images.len()];
        let found = if let Some(tokens) = self.extraction.tokens {
            for (seen, image) in seen.iter_mut().zip(images) {
                *seen = Saliency::of(image, self.grid, cell)?.highest(tokens);
            }
            self.of_tiles(images, Some(&seen))?
        } else {
            if self.extraction.features.has_patches() {
                seen.fill((0..size[0] * size[1]).collect());
            }
            self.in_tiles(images)?
        };
        let all = images.iter().zip(found).zip(seen);
        let all = all.map(|((image, (whole, patches)), seen)| ImageFeatures {
            whole,
            patches,
            colours: if seen.is_empty() {
                Vec::new()
            } else {
                colours::of_cells(image, self.grid, cell)
            },
            seen,
            size,
        });
        Ok(all.collect())
    }

    /// An image's whole features are the mean of its tiles'.
    fn in_tiles(&self, images: &[&[f32]]) -> Result<Vec<WholeAndPatches>> {
        let corners = Vec::from_iter(self.tiling.corners());
        let groups = (0..images.len() * corners.len()).into_par_iter();
        let groups = groups.chunks(self.group_len()).map(|tiles| {
            let cut = |at: usize| self.cut(images[at / corners.len()], corners[at % corners.len()]);
            self.of_tiles(&Vec::from_iter(tiles.into_iter().map(cut)), None)
        });
        let tiles = Vec::from_iter(groups.collect::<Result<Vec<_>>>()?.into_iter().flatten());

        let dim = self.tile_patches.channels;
        let joined = tiles.chunks(corners.len()).map(|tiles| {
            let sum = |at: usize| tiles.iter().map(|(whole, _)| whole[at]).sum::<f32>();
            let whole = (0..self.whole_len()).map(|at| sum(at) / tiles.len() as f32);
            let mut patches = Vec::new();
            if self.extraction.features.has_patches() {
                for (tile, cell) in self.tiling.sources() {
                    patches.extend_from_slice(&tiles[tile].1[cell * dim..][..dim]);
                }
            }
            (whole.collect(), patches)
        });
        Ok(joined.collect())
    }

    fn cut(&self, image: &[f32], corner: [usize; 2]) -> Vec<f32> {
        let [top, left] = corner.map(|cells| cells * self.backbone.family().cell());
        let channels = self.grid.channels;
        let mut tile = Vec::with_capacity(self.tile.size());
        for row in top..top + self.tile.height {
            let start = (row * self.grid.width + left) * channels;
            tile.extend_from_slice(&image[start..][..self.tile.width * channels]);
        }
        tile
    }

    /// The features of each one, or of its `seen` cells.
    fn of_tiles<T: Borrow<[f32]> + AsRef<[f32]>>(
        &self,
        tiles: &[T],
        seen: Option<&[Vec<usize>]>,
    ) -> Result<Vec<WholeAndPatches>> {
        let blend = |later, earlier: &[Vec<f32>]| {
            (self.extraction).patches(later, earlier, self.tile_patches.channels)
        };
        let Some(backbone) = self.on_gpu.as_ref().filter(|_| !tiles.is_empty()) else {
            let has_whole = self.extraction.features.has_whole_image();
            let wanted = if has_whole {
                Wanted::Both
            } else {
                Wanted::Patches
            };
            let at = |(tile, cells): (&T, &Vec<usize>)| {
                self.backbone
                    .features_at(tile.as_ref(), self.tile, cells, wanted)
            };
            let all = match seen {
                Some(seen) => tiles.iter().zip(seen).map(at).collect(),
                None => self.backbone.features_of(tiles, self.tile, wanted),
            };
            let all = all?.into_iter();
            return Ok(all
                .map(|found| (found.whole, blend(found.patches, &found.earlier_patches)))
                .collect());
        };
        let batch = Tensor::from_vec(tiles.concat(), &self.tile.batch(tiles.len()), &Device::Cpu)?;
        let turn = take_turn(backbone.device());
        let found = backbone.features_at(&batch, seen)?;
        let rows = |tensor: &Tensor| tensor.flatten_from(1)?.to_vec2();
        let earlier = self
            .extraction
            .blended(&found.earlier_patches)
            .iter()
            .map(rows);
        let mut earlier = earlier.collect::<Result<Vec<_>, _>>()?;
        let (whole, later) = (rows(&found.whole)?, rows(&found.patches)?);
        drop((found, turn));
        let all = whole.into_iter().zip(later).enumerate();
        let all = all.map(|(at, (mut whole, later))| {
            let earlier: Vec<_> = earlier
                .iter_mut()
                .map(|block| mem::take(&mut block[at]))
                .collect();
            whole.truncate(self.whole_len());
            (whole, blend(later, &earlier))
        });
        Ok(all.collect())
    }

    fn group_len(&self) -> usize {
        match self.on_gpu {
            Some(_) => (GPU_PIXELS / self.tile.pixels()).clamp(1, GPU_GROUP),
            None => self.backbone.group_len(self.tile),
        }
    }

    fn whole_len(&self) -> usize {
        usize::from(self.extraction.features.has_whole_image()) * self.backbone.whole_len()
    }
}

#[cfg(test)]
#[path = "../../gpnd-backbone/tests/backbone/small.rs"]
#[expect(dead_code, reason = "the backbones' own tests use the rest")]
mod small;

#[cfg(test)]
mod tests {
    use super::small::{Tensors, assert_near, grid, waves};
    use super::*;
    use crate::Features;

    /// With several tiles in an image and several groups of them, and with a choice of cells.
    fn assert_features_match_the_cpu_kernels(device: &Device) -> Result<()> {
        let (dinov2, resnet) = (Tensors::dinov2().weights(), Tensors::resnet().weights());
        for (weights, tokens) in [(&dinov2, None), (&resnet, None), (&dinov2, Some(20))] {
            let cell = weights.family().cell();
            let grid = grid(6 * cell, 9 * cell, 3);
            let extraction = Extraction {
                tile_cells: Some(16),
                ..Extraction::new(Features::Both, 6 * 9)
            }
            .with_tokens(tokens);
            let load = |index: usize, image: &mut [f32]| {
                image.copy_from_slice(&waves(grid));
                image.rotate_left(100 * index);
                Ok::<_, Error>(())
            };
            let mut extractor = FeatureExtractor::new(weights, grid, extraction, &Device::Cpu)?;
            assert!(tokens.is_some() || 3 * extractor.tiling.corners().count() > GPU_GROUP);
            let expected = extractor.extract(3, load, |_, it| Ok(it))?;
            extractor.on_gpu = Some(TensorBackbone::new(weights, device)?);
            let found = extractor.extract(3, load, |_, it| Ok(it))?;
            for (found, expected) in found.into_iter().zip(expected) {
                let (found, expected) = (found?, expected?);
                assert_near(&found.whole, &expected.whole, 2e-4);
                assert_near(&found.patches, &expected.patches, 2e-4);
            }
        }
        Ok(())
    }

    #[test]
    fn features_in_candles_operations_match_the_cpu_kernels() -> Result<()> {
        assert_features_match_the_cpu_kernels(&Device::Cpu)
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn beside_candles_kernels_features_match_the_cpu_kernels_on_cuda() -> Result<()> {
        assert_features_match_the_cpu_kernels(&gpnd_kernels::open_device("cuda:0")?)
    }
}
