//! Both executors read one description of a network, so their agreement cannot show that it is the
//! right one. These tests follow the papers' formulas in `f64`, with no layer folded into another.

use crate::small::{Tensors, assert_near, flat, grid, waves};
use candle_core::{D, DType, Device, IndexOp, Result, Tensor};
use gpnd_backbone::{Backbone, Grid};

struct Reference(Tensors);

impl Reference {
    fn get(&self, name: &str, part: &str) -> Result<Tensor> {
        let (dims, values) = &self.0.0[&format!("{name}.{part}")];
        Tensor::from_slice(values, &dims[..], &Device::Cpu)?.to_dtype(DType::F64)
    }

    fn linear(&self, x: &Tensor, name: &str) -> Result<Tensor> {
        x.matmul(&self.get(name, "weight")?.t()?)?
            .broadcast_add(&self.get(name, "bias")?)
    }

    fn layer_norm(&self, x: &Tensor, name: &str) -> Result<Tensor> {
        let (weight, bias) = (self.get(name, "weight")?, self.get(name, "bias")?);
        candle_nn::ops::layer_norm_slow(x, &weight, &bias, 1e-6)
    }

    fn conv_norm(&self, x: &Tensor, conv: &str, norm: &str, stride: usize) -> Result<Tensor> {
        let weight = self.get(conv, "weight")?;
        let get = |part| self.get(norm, part)?.reshape(((), 1, 1));
        x.conv2d(&weight, weight.dim(3)? / 2, stride, 1, 1)?
            .broadcast_sub(&get("running_mean")?)?
            .broadcast_div(&(get("running_var")? + 1e-5)?.sqrt()?)?
            .broadcast_mul(&get("weight")?)?
            .broadcast_add(&get("bias")?)
    }

    fn transformer_block(&self, x: &Tensor, index: usize) -> Result<Tensor> {
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        let normalised = self.layer_norm(x, &name("norm1"))?;
        let head = |start| {
            let [query, key, value] = ["query", "key", "value"].map(|part| {
                let all =
                    self.linear(&normalised, &name(&format!("attention.attention.{part}")))?;
                all.narrow(1, start, 64)?.contiguous()
            });
            let logits = (query?.matmul(&key?.t()?)? / 8.0)?;
            candle_nn::ops::softmax(&logits, D::Minus1)?.matmul(&value?)
        };
        let attended = Tensor::cat(&[head(0)?, head(64)?], 1)?;
        let branch = self.linear(&attended, &name("attention.output.dense"))?;
        let x = (x + branch.broadcast_mul(&self.get(&name("layer_scale1"), "lambda1")?)?)?;
        let hidden = self.linear(&self.layer_norm(&x, &name("norm2"))?, &name("mlp.fc1"))?;
        let branch = self.linear(&hidden.gelu_erf()?, &name("mlp.fc2"))?;
        x + branch.broadcast_mul(&self.get(&name("layer_scale2"), "lambda1")?)?
    }

    fn basic_block(&self, x: &Tensor, stage: usize, index: usize) -> Result<Tensor> {
        let name = |part: &str| format!("layer{stage}.{index}.{part}");
        let stride = if stage > 1 && index == 0 { 2 } else { 1 };
        let hidden = self.conv_norm(x, &name("conv1"), &name("bn1"), stride)?;
        let branch = self.conv_norm(&hidden.relu()?, &name("conv2"), &name("bn2"), 1)?;
        let shortcut = match stride {
            1 => x.clone(),
            _ => self.conv_norm(x, &name("downsample.0"), &name("downsample.1"), stride)?,
        };
        (branch + shortcut)?.relu()
    }
}

/// The test image as `[1, 3, H, W]`, standardised with ImageNet's statistics.
fn input(grid: Grid) -> Result<Tensor> {
    Tensor::from_vec(waves(grid), &grid.batch(1), &Device::Cpu)?
        .to_dtype(DType::F64)?
        .broadcast_sub(&Tensor::new(&[0.485, 0.456, 0.406], &Device::Cpu)?)?
        .broadcast_div(&Tensor::new(&[0.229, 0.224, 0.225], &Device::Cpu)?)?
        .permute((0, 3, 1, 2))?
        .contiguous()
}

#[track_caller]
fn assert_matches(found: &[f32], expected: &Tensor) {
    assert_near(found, &flat(&expected.to_dtype(DType::F32).unwrap()), 2e-4);
}

#[test]
fn dinov2_follows_its_paper() -> gpnd_backbone::Result<()> {
    // The size that the position embeddings have, so that they need no resizing.
    let (network, grid) = (Reference(Tensors::dinov2()), grid(56, 56, 3));
    let found = Backbone::new(&network.0.weights())?.features(&waves(grid), grid)?;

    let projection = |part| network.get("embeddings.patch_embeddings.projection", part);
    let patches = input(grid)?.conv2d(&projection("weight")?, 0, 14, 1, 1)?;
    let patches = patches.reshape((128, 16))?.t()?;
    let patches = patches.broadcast_add(&projection("bias")?)?;
    let embedding = |part| network.get("embeddings", part)?.squeeze(0);
    let mut tokens = Tensor::cat(&[embedding("cls_token")?, patches], 0)?;
    tokens = (tokens + embedding("position_embeddings")?)?;
    for index in 0..6 {
        if index == 4 {
            assert_matches(&found.patches, &tokens.i(1..)?);
        }
        tokens = network.transformer_block(&tokens, index)?;
    }
    let tokens = network.layer_norm(&tokens, "layernorm")?;
    assert_matches(&found.whole, &tokens.i(0)?);
    Ok(())
}

#[test]
fn resnet_follows_its_paper() -> gpnd_backbone::Result<()> {
    let (network, grid) = (Reference(Tensors::resnet()), grid(64, 40, 3));
    let found = Backbone::new(&network.0.weights())?.features(&waves(grid), grid)?;

    let stem = network
        .conv_norm(&input(grid)?, "conv1", "bn1", 2)?
        .relu()?;
    let padded = stem.pad_with_zeros(2, 1, 1)?.pad_with_zeros(3, 1, 1)?;
    let mut map = padded.max_pool2d_with_stride(3, 2)?;
    for (stage, index) in (1..=4).flat_map(|stage| [(stage, 0), (stage, 1)]) {
        map = network.basic_block(&map, stage, index)?;
    }
    assert_matches(&found.whole, &map.flatten_from(2)?.mean(2)?);
    Ok(())
}
