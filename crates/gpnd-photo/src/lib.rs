//! A model of normal photographs: linear manifolds on a pretrained backbone's features.
//!
//! A [`FeatureExtractor`] takes images through a backbone, on the CPU or a GPU. [`fit`] learns a
//! [`PhotoModel`] from their features, which then gives each new image a score and a heat map.
//!
//! ```no_run
//! use gpnd_backbone::{Grid, Weights};
//! use gpnd_data::{ImageSize, Preprocessing, Split};
//! use gpnd_photo::{Error, FeatureExtractor, Features};
//! use rand::{SeedableRng, rngs::ChaCha8Rng};
//!
//! let (good, mut rng) = (gpnd_data::open("parts/good")?, ChaCha8Rng::seed_from_u64(0));
//! let preprocessing = Preprocessing::fit(&good, ImageSize::Square(224))?;
//! let (weights, grid) = (Weights::open("dinov2-small")?, Grid { height: 224, width: 224, channels: 3 });
//! let extractor = FeatureExtractor::new(&weights, grid, Features::Both, &candle_core::Device::Cpu)?;
//!
//! let split = Split::into_folds(&good.groups()?, None, &mut rng).ok_or("too few parts")?;
//! let images = gpnd_photo::Images { dataset: &good, preprocessing: &preprocessing, classes: &[] };
//! let (model, out_of_fold_scores) = gpnd_photo::fit(&extractor, images, &split, &mut rng, || Ok::<_, Error>(()))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod error;
mod extractor;
mod features;
mod fit;

pub use cache::FeatureCache;
pub use error::{Error, Result};
pub use extractor::FeatureExtractor;
pub use features::{Features, ImageFeatures};
pub use fit::{Images, fit};
pub use gpnd_density::{PhotoModel, PhotoScore};
