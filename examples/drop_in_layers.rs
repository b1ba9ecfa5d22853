//! Speeds up an ordinary candle network by swapping three kinds of layer.
//!
//! Run it with `cargo run --release --example drop_in_layers`.

use candle_nn::{AdamW, Conv2dConfig, ConvTranspose2dConfig, Optimizer, VarBuilder, VarMap};
use gpnd_core::candle::{DType, Device, ModuleT, Result, Tensor};
use gpnd_core::kernels::{Activation, nchw};

/// A denoiser on `(N, 3, H, W)` tensors.
struct Denoiser {
    down: nchw::Conv2d,
    norm: nchw::BatchNorm,
    up: nchw::ConvTranspose2d,
}

impl Denoiser {
    fn new(variables: VarBuilder) -> Result<Self> {
        let down = Conv2dConfig {
            stride: 2,
            padding: 1,
            ..Default::default()
        };
        let up = ConvTranspose2dConfig {
            stride: 2,
            padding: 1,
            ..Default::default()
        };
        Ok(Self {
            // Build the stock layer as always, and add `.into()`.
            down: candle_nn::conv2d(3, 32, 4, down, variables.pp("down"))?.into(),
            norm: nchw::BatchNorm::new(32, 1e-5, Activation::LeakyRelu(0.2), variables.pp("norm"))?,
            up: candle_nn::conv_transpose2d(32, 3, 4, up, variables.pp("up"))?.into(),
        })
    }
}

impl ModuleT for Denoiser {
    fn forward_t(&self, images: &Tensor, train: bool) -> Result<Tensor> {
        images
            .apply(&self.down)?
            .apply_t(&self.norm, train)?
            .apply(&self.up)
    }
}

fn main() -> Result<()> {
    let variables = VarMap::new();
    let denoiser = Denoiser::new(VarBuilder::from_varmap(
        &variables,
        DType::F32,
        &Device::Cpu,
    ))?;
    let mut optimiser = AdamW::new_lr(variables.all_vars(), 0.01)?;
    for step in 0..=200 {
        let clean =
            Tensor::randn(0f32, 1.0, (32, 3, 4, 4), &Device::Cpu)?.upsample_nearest2d(32, 32)?;
        let noisy = (&clean + clean.randn_like(0.0, 0.5)?)?;
        let loss = candle_nn::loss::mse(&denoiser.forward_t(&noisy, true)?, &clean)?;
        optimiser.backward_step(&loss)?;
        if step % 50 == 0 {
            println!(
                "step {step:3}: squared error {:.3} (the noise has 0.250)",
                loss.to_scalar::<f32>()?
            );
        }
    }
    Ok(())
}
