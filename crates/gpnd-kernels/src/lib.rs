//! Fast convolutional networks for [candle](candle_core).
//!
//! Convolution, transposed convolution and their gradients run as matrix products, with Winograd's
//! method where it saves work. The vector instructions (AVX-512, AVX2, NEON or portable) are chosen
//! at run time, and large products can round their operands to 16 or 8 bits: see [`Precision`].
//! Threads come from the current [rayon] pool, so `ThreadPool::install` limits them.
//! With the `cuda` feature, every operation also has kernels of its own for NVIDIA GPUs, and
//! runs on the device that its tensors are on.
//!
//! There are three ways in, each faster than the last:
//!
//! - [`nchw`] has layers that replace `candle_nn`'s in a network of your own.
//! - [`Network`] runs a whole list of layers as one operation, channels-last, for training.
//! - [`Plan`] is a frozen network for inference on the CPU, and [`Replay`] repeats a step on a GPU.
//!
//! [`Loss`], [`ops`] and [`density`] have the losses and the smaller operations.
//!
//! ```
//! use candle_core::{Device, Module, Tensor};
//! use gpnd_kernels::nchw::Conv2d;
//!
//! let weight = Tensor::ones((8, 3, 4, 4), candle_core::DType::F32, &Device::Cpu)?;
//! let config = candle_nn::Conv2dConfig { stride: 2, ..Default::default() };
//! let layer = Conv2d::from(candle_nn::Conv2d::new(weight.clone(), None, config));
//!
//! let output = layer.forward(&weight)?;
//! assert_eq!(output.flatten_all()?.to_vec1::<f32>()?, [48.0; 64]);
//! # Ok::<(), candle_core::Error>(())
//! ```

#![allow(
    unsafe_code,
    reason = "vector instructions and CUDA; this is the only crate that has any"
)]

#[cfg(test)]
#[macro_use]
mod testing;

mod adam;
mod cpu;
pub mod density;
mod device;
mod error;
pub mod frozen;
mod geometry;
mod gpu;
mod loss;
pub mod nchw;
mod network;
pub mod ops;
mod precision;
mod record;
mod replay;
mod slices;

pub use adam::{Adam, Gradient};
pub use device::{open_device, to_device};
pub use error::{Error, Result};
pub use geometry::Grid;
pub use loss::{Loss, Side, Sigmoid, Target, squared_distance};
pub use network::{Activation, Architecture, Jacobian, Layer, Map, Mode, Network, Pass, Plan};
pub use precision::Precision;
pub use replay::Replay;

/// Whether this crate was compiled with optimisation. Without it, the kernels are many times slower.
pub const IS_OPTIMISED: bool = !matches!(env!("OPT_LEVEL").as_bytes(), b"0");
