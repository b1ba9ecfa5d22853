//! A model of normal photographs, on a pretrained backbone's features.
//!
//! A [`FeatureExtractor`] takes images through a backbone, on the CPU or a GPU. A [`PhotoModel`]
//! learns a [`MemoryBank`] of their patches, as PatchCore does, and others of their colours and their [`Layout`].
//! It then gives each new image a score and a heat map.
//!
//! ```no_run
//! use gpnd_backbone::{Grid, Weights};
//! use gpnd_calibrate::{Split, groups};
//! use gpnd_data::{ImageSize, Preprocessing};
//! use gpnd_photo::{Error, Extraction, FeatureCache, FeatureExtractor, Features, Photographs, Survey};
//! use rand::{SeedableRng, rngs::ChaCha8Rng};
//!
//! let (good, mut rng) = (gpnd_data::open("parts/good")?, ChaCha8Rng::seed_from_u64(0));
//! let preprocessing = Preprocessing::fit(&good, ImageSize::Square(448))?;
//! let (weights, grid) = (Weights::open("dinov2-small")?, Grid { height: 448, width: 448, channels: 3 });
//! let extraction = Extraction::new(Features::Patches, 32 * 32);
//! let extractor = FeatureExtractor::new(&weights, grid, extraction, &candle_core::Device::Cpu)?;
//!
//! let split = Split::into_folds(&groups(&good)?, None, &mut rng).ok_or("too few parts")?;
//! let photographs = Photographs { dataset: &good, preprocessing: &preprocessing, extractor: &extractor, reference: None };
//! let copies = Survey::new(&good, &preprocessing)?.augmentation(good.len(), 0);
//! let (model, out_of_fold_scores) =
//!     photographs.fit(&split, &[], copies, &FeatureCache::default(), &mut rng, || Ok::<_, Error>(()))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrays;
mod augmentation;
mod cache;
mod colours;
mod equivalent;
mod error;
mod extractor;
mod features;
mod fit;
mod foreground;
mod layout;
pub mod legacy;
mod manifolds;
mod memory_bank;
mod model;
mod photographs;
mod points;
mod regions;
mod score_map;
mod search;
mod survey;
mod tiling;
mod whitening;

pub use arrays::Arrays;
pub use augmentation::Augmentation;
pub use cache::FeatureCache;
pub use colours::Area;
pub use equivalent::Equivalent;
pub use error::{Error, Result};
pub use extractor::FeatureExtractor;
pub use features::{Extraction, Features, ImageFeatures};
pub use foreground::Saliency;
pub use layout::{Descriptor, Layout};
pub use manifolds::{LinearManifolds, ManifoldArrays, ManifoldOptions};
pub use memory_bank::MemoryBank;
pub use model::{PatchModel, PhotoModel, PhotoScore, Pooling};
pub use photographs::Photographs;
pub use regions::Region;
pub use score_map::ScoreMap;
pub use survey::Survey;
pub use tiling::Tiling;
pub use whitening::Projection;
