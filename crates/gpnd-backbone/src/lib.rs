//! Pretrained image features, from DINOv2 or ResNet.
//!
//! [`Weights`] come from the Hugging Face [`Hub`] or a folder. A [`Backbone`] turns an image into
//! [`Features`] on the CPU, and a [`TensorBackbone`] does so for a batch on any candle device.
//!
//! ```no_run
//! use gpnd_backbone::{Backbone, Grid, Hub, Pretrained};
//! use std::ops::ControlFlow;
//!
//! let weights = Hub::from_env().weights(Pretrained::Dinov2Small, |_| ControlFlow::Continue(()))?;
//! let backbone = Backbone::new(&weights)?;
//!
//! let grid = Grid { height: 224, width: 224, channels: 3 };
//! let features = backbone.features(&vec![0.5; grid.size()], grid)?;
//! assert_eq!(features.whole.len(), 384);
//! assert_eq!(features.patches.len(), 16 * 16 * 384);
//! # Ok::<(), gpnd_backbone::Error>(())
//! ```
//!
//! | Network | Whole image | Patch | Cell |
//! |---|---|---|---|
//! | DINOv2-small | The class token, 384 values | The tokens of blocks 8 and 6, 384 values | 14 px |
//! | DINOv2-base | The class token, 768 values | The tokens of blocks 8 and 6, 768 values | 14 px |
//! | ResNet-18 | The mean of stage 4, 512 values | Stages 1 to 3 around the cell's middle, 448 values | 8 px |
//!
//! Without the default `hub` feature, nothing is downloaded, but the hub's cache is still read.

mod backbone;
mod error;
mod family;
mod hub;
mod image;
pub mod network;
mod pretrained;
mod resample;
mod tensor_backbone;
mod weights;

pub use backbone::{Backbone, Features, Wanted};
pub use error::{Error, Result};
pub use family::Family;
pub use gpnd_kernels::{Grid, Precision};
pub use hub::{Download, Hub};
pub use image::{COLOUR_DEVIATIONS, COLOUR_MEANS, MAX_PATCHES};
pub use pretrained::Pretrained;
pub use tensor_backbone::{TensorBackbone, TensorFeatures};
pub use weights::Weights;
