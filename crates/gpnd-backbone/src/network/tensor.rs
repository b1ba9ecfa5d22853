//! Runs a [`Network`] in candle's own operations, on any device.

use super::{
    Affine, Conv, Layer, LayerNorm, Network, PatchEmbedding, Patches, ResidualBlock,
    TransformerBlock,
};
use crate::TensorFeatures;
use crate::resample::{Axis, resample_planes};
use candle_core::{Device, IndexOp, Result, Tensor};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{Conv2d, Conv2dConfig, Linear};
use gpnd_kernels::frozen::Window;

/// The most logits that attention holds at once: 256 MB. Candle's CUDA softmax indexes them in
/// 32 bits, and there are as many as the square of an image's patches.
const MOST_LOGITS: usize = 1 << 26;

pub(crate) struct TensorNetwork {
    /// Gives a token for every cell, after the class token.
    embedding: Option<Step>,
    stem: Vec<Vec<Step>>,
    stages: Vec<Stage>,
    head: Vec<Step>,
    cell: usize,
}

struct Stage {
    steps: Vec<Step>,
    patches: Patches,
}

/// A layer with its weights on the device. Maps are `[N, C, H, W]`, and tokens `[N, T, C]`.
type Step = Box<dyn Fn(&Tensor) -> Result<Tensor> + Send + Sync>;

impl TensorNetwork {
    pub fn new(network: Network, cell: usize, device: &Device) -> Result<Self> {
        let stages = network.stages.into_iter().map(|stage| {
            Ok(Stage {
                steps: steps(stage.layers, device)?,
                patches: stage.patches,
            })
        });
        let embedding = network
            .embedding
            .map(|layer| patch_embedding(layer, device));
        let stem = network.stem.into_iter().map(|run| steps(run, device));
        Ok(Self {
            embedding: embedding.transpose()?,
            stem: stem.collect::<Result<_>>()?,
            stages: stages.collect::<Result<_>>()?,
            head: steps(network.head, device)?,
            cell,
        })
    }

    /// The features of standardised `[N, 3, H, W]` images, or of equally many `chosen` cells of each.
    pub fn run(&self, images: Tensor, chosen: Option<&[Vec<usize>]>) -> Result<TensorFeatures> {
        let (count, _, height, width) = images.dims4()?;
        let (mut rows, mut columns) = (height / self.cell, width / self.cell);
        let mut output = run(self.embedding.as_slice(), images)?;
        if let Some(chosen) = chosen {
            let len = 1 + rows * columns;
            let kept = chosen.iter().enumerate().flat_map(|(image, cells)| {
                let tokens = std::iter::once(0).chain(cells.iter().map(|cell| 1 + cell));
                tokens.map(move |token| (image * len + token) as u32)
            });
            let kept = Tensor::from_iter(kept, output.device())?;
            (rows, columns) = (1, chosen[0].len());
            let tokens = output.flatten_to(1)?.index_select(&kept, 0)?;
            output = tokens.reshape((count, 1 + columns, ()))?;
        }
        let patches_of = |tokens: &Tensor| tokens.i((.., 1..))?.reshape((count, rows, columns, ()));
        let (mut earlier_patches, mut parts) = (Vec::new(), Vec::new());
        for steps in &self.stem {
            output = run(steps, output)?;
            earlier_patches.push(patches_of(&output)?);
        }
        for stage in &self.stages {
            output = run(&stage.steps, output)?;
            parts.push(match stage.patches {
                Patches::Tokens => patches_of(&output)?,
                Patches::Map { stride } => {
                    let axes = [(output.dim(2)?, rows), (output.dim(3)?, columns)]
                        .map(|(from, to)| Axis::tent(from, stride, to, self.cell));
                    resample_planes(&output, &axes)?.permute((0, 2, 3, 1))?
                }
            });
        }
        Ok(TensorFeatures {
            earlier_patches,
            whole: run(&self.head, output)?,
            patches: Tensor::cat(&parts, 3)?.contiguous()?,
        })
    }
}

fn run(steps: &[Step], input: Tensor) -> Result<Tensor> {
    steps.iter().try_fold(input, |input, step| step(&input))
}

fn steps(layers: Vec<Layer>, device: &Device) -> Result<Vec<Step>> {
    let steps = layers.into_iter().map(|layer| step(layer, device));
    steps.collect()
}

fn step(layer: Layer, device: &Device) -> Result<Step> {
    Ok(match layer {
        Layer::Conv(layer) => {
            let conv = conv(layer, device)?;
            Box::new(move |maps| maps.apply(&conv))
        }
        Layer::Relu => Box::new(Tensor::relu),
        Layer::MaxPool(window) => Box::new(move |maps| max_pool(maps, window)),
        Layer::Residual(block) => residual(*block, device)?,
        Layer::GlobalAveragePool => Box::new(|maps| maps.flatten_from(2)?.mean(2)),
        Layer::Transformer(block) => transformer(*block, device)?,
        Layer::ClassToken => Box::new(|tokens| tokens.i((.., 0))?.contiguous()),
        Layer::Norm(layer) => {
            let norm = layer_norm(layer, device)?;
            Box::new(move |tokens| tokens.apply(&norm))
        }
    })
}

/// Candle's pooling has no padding of its own.
fn max_pool(maps: &Tensor, window: Window) -> Result<Tensor> {
    let mut padded = maps.clone();
    for axis in [2, 3].into_iter().filter(|_| window.padding > 0) {
        let mut dims = padded.dims().to_vec();
        dims[axis] = window.padding;
        let border = Tensor::full(f32::NEG_INFINITY, dims, maps.device())?;
        padded = Tensor::cat(&[&border, &padded, &border], axis)?;
    }
    padded.max_pool2d_with_stride(window.side, window.stride)
}

fn residual(block: ResidualBlock, device: &Device) -> Result<Step> {
    let (first, last) = (conv(block.first, device)?, conv(block.last, device)?);
    let middle = steps(block.middle, device)?;
    let shortcut = block
        .shortcut
        .map(|layer| conv(layer, device))
        .transpose()?;
    Ok(Box::new(move |maps| {
        run(&middle, maps.apply(&first)?)?.apply(&last)? + maps.apply(&shortcut.as_ref())?
    }))
}

fn patch_embedding(embedding: PatchEmbedding, device: &Device) -> Result<Step> {
    let (width, side) = (embedding.class_token.len(), embedding.positions.side);
    let projection = conv(embedding.projection, device)?;
    let class_token = Tensor::from_vec(embedding.class_token, (1, 1, width), device)?;
    let learned = Tensor::from_vec(embedding.positions.values, (1, side, side, width), device)?;
    let learned = learned.permute((0, 3, 1, 2))?.contiguous()?;
    Ok(Box::new(move |maps| {
        let patches = maps.apply(&projection)?;
        let (count, _, rows, columns) = patches.dims4()?;
        let axes = [rows, columns].map(|len| Axis::bicubic(side, len));
        let patches = patches.broadcast_add(&resample_planes(&learned, &axes)?)?;
        let class_tokens = class_token.broadcast_as((count, 1, width))?;
        Tensor::cat(&[class_tokens, patches.flatten_from(2)?.t()?], 1)?.contiguous()
    }))
}

fn transformer(block: TransformerBlock, device: &Device) -> Result<Step> {
    let attention_norm = layer_norm(block.attention_norm, device)?;
    let qkv = linear(block.qkv, device)?;
    let attention_output = linear(block.attention_output, device)?;
    let mlp_norm = layer_norm(block.mlp_norm, device)?;
    let mlp_hidden = linear(block.mlp_hidden, device)?;
    let mlp_output = linear(block.mlp_output, device)?;
    Ok(Box::new(move |tokens| {
        let projected = tokens.apply(&attention_norm)?.apply(&qkv)?;
        let attended = self_attention(&projected, block.heads, MOST_LOGITS)?;
        let tokens = (tokens + attended.apply(&attention_output)?)?;
        let hidden = tokens.apply(&mlp_norm)?.apply(&mlp_hidden)?.gelu_erf()?;
        tokens + hidden.apply(&mlp_output)?
    }))
}

/// `softmax(Q K^T / sqrt(d)) V` for each head, from each token's query, key and value side by side.
fn self_attention(projected: &Tensor, heads: usize, most_logits: usize) -> Result<Tensor> {
    let (count, tokens, _) = projected.dims3()?;
    let parts = projected.reshape((count, tokens, 3, heads, ()))?;
    let part = |index: usize| parts.i((.., .., index))?.transpose(1, 2)?.contiguous();
    let (queries, keys, values) = (part(0)?, part(1)?, part(2)?);
    let at_once = (most_logits / (count * heads * tokens)).max(1);
    let blocks = (0..tokens).step_by(at_once).map(|first| {
        let queries = queries.narrow(2, first, at_once.min(tokens - first))?;
        let logits = (queries / (keys.dim(3)? as f64).sqrt())?.matmul(&keys.t()?)?;
        softmax_last_dim(&logits)?.matmul(&values)
    });
    let attended = Tensor::cat(&blocks.collect::<Result<Vec<_>>>()?, 2)?;
    attended.transpose(1, 2)?.reshape((count, tokens, ()))
}

fn conv(Conv { filters, window }: Conv, device: &Device) -> Result<Conv2d> {
    let shape = (filters.outputs(), (), window.side, window.side);
    let config = Conv2dConfig {
        stride: window.stride,
        padding: window.padding,
        ..Default::default()
    };
    let weight = Tensor::from_vec(filters.weight, shape, device)?;
    let bias = Tensor::new(filters.bias, device)?;
    Ok(Conv2d::new(weight, Some(bias), config))
}

fn linear(Affine { weight, bias }: Affine, device: &Device) -> Result<Linear> {
    let weight = Tensor::from_vec(weight, (bias.len(), ()), device)?;
    Ok(Linear::new(weight, Some(Tensor::new(bias, device)?)))
}

fn layer_norm(layer: LayerNorm, device: &Device) -> Result<candle_nn::LayerNorm> {
    let weight = Tensor::new(layer.affine.weight, device)?;
    let bias = Tensor::new(layer.affine.bias, device)?;
    Ok(candle_nn::LayerNorm::new(weight, bias, layer.epsilon))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attention_in_blocks_is_that_of_all_queries_at_once() -> Result<()> {
        let values = (0..2 * 7 * 36).map(|at| (at as f32).powi(2).sin());
        let projected = Tensor::from_iter(values, &Device::Cpu)?.reshape((2, 7, 36))?;
        let whole = self_attention(&projected, 3, usize::MAX)?;
        for most_logits in [1, 3 * (2 * 3 * 7)] {
            let errors = (self_attention(&projected, 3, most_logits)? - &whole)?.abs()?;
            assert!(errors.sum_all()?.to_scalar::<f32>()? < 1e-5);
        }
        Ok(())
    }
}
