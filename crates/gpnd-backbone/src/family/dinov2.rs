//! DINOv2: Oquab and others, "DINOv2: Learning Robust Visual Features without Supervision".

use super::Architecture;
use crate::network::{
    Affine, Conv, Layer, LayerNorm, Network, PatchEmbedding, Patches, Positions, Stage,
    TransformerBlock,
};
use crate::{Result, Weights};
use gpnd_kernels::frozen::{Linear, Window};
use rayon::prelude::*;

const PATCH_SIDE: usize = 14;
const HEAD_WIDTH: usize = 64;
const EPSILON: f64 = 1e-6;

/// A DINOv2 vision transformer without registers, with the tensor names of `transformers`.
pub(super) struct Dinov2;

impl Architecture for Dinov2 {
    fn name(&self) -> &'static str {
        "DINOv2"
    }

    fn cell(&self) -> usize {
        PATCH_SIDE
    }

    fn image_side(&self) -> usize {
        224
    }

    fn is_transformer(&self) -> bool {
        true
    }

    fn recognises(&self, has_tensor: &dyn Fn(&str) -> bool) -> bool {
        has_tensor("embeddings.cls_token") && !has_tensor("embeddings.register_tokens")
    }

    fn network(&self, weights: &Weights) -> Result<Network> {
        let [_, tokens, width] = weights.dims("embeddings.position_embeddings")?;
        if tokens < 2 || !width.is_multiple_of(HEAD_WIDTH) {
            return Err(weights.invalid(format!(
                "it has {tokens} position embeddings of width {width}, but needs at least 2, of a width that is a multiple of {HEAD_WIDTH}"
            )));
        }
        let has_block = |index: &usize| weights.has(&format!("encoder.layer.{index}.norm1.weight"));
        let depth = 1 + (1..).take_while(has_block).count();

        let embedding = embedding(weights, (tokens - 1).isqrt(), width)?;
        let blocks = |first: usize, end| -> Result<Vec<Layer>> {
            (first..end)
                .into_par_iter()
                .map(|index| block(weights, index, width))
                .collect()
        };
        // Patch features are taken after each of the first four sixths of the blocks. Early tokens
        // describe colour and edges, and later ones shapes. The last describe the whole scene.
        let ends = [0, depth / 6, depth / 3, depth / 2, (2 * depth).div_ceil(3)];
        let stem = ends[..4].windows(2).map(|run| blocks(run[0], run[1]));
        let (stem, later) = (stem.collect::<Result<_>>()?, blocks(ends[3], ends[4])?);
        let mut head = blocks(ends[4], depth)?;
        head.push(Layer::ClassToken);
        head.push(Layer::Norm(layer_norm(weights, "layernorm", width)?));
        Ok(Network {
            embedding: Some(embedding),
            stem,
            stages: vec![Stage {
                layers: later,
                channels: width,
                patches: Patches::Tokens,
            }],
            head,
            whole_len: width,
        })
    }
}

fn embedding(weights: &Weights, side: usize, width: usize) -> Result<PatchEmbedding> {
    let read = |name: &str, dims: &[usize]| weights.values(&format!("embeddings.{name}"), dims);
    let mut class_token = read("cls_token", &[1, 1, width])?;
    let mut class_position = read("position_embeddings", &[1, 1 + side * side, width])?;
    let positions = class_position.split_off(width);
    for (value, position) in class_token.iter_mut().zip(class_position) {
        *value += position;
    }
    let projection = Conv {
        filters: Affine::read(
            weights,
            "embeddings.patch_embeddings.projection",
            &[width, 3, PATCH_SIDE, PATCH_SIDE],
        )?,
        window: Window {
            side: PATCH_SIDE,
            stride: PATCH_SIDE,
            padding: 0,
        },
    };
    Ok(PatchEmbedding {
        projection,
        class_token,
        positions: Positions {
            values: positions,
            side,
        },
    })
}

fn block(weights: &Weights, index: usize, width: usize) -> Result<Layer> {
    let name = |part: &str| format!("encoder.layer.{index}.{part}");
    let linear = |part: &str, dims: [usize; 2]| Affine::read(weights, &name(part), &dims);
    let layer_scale = |part: &str| weights.values(&name(part), &[width]);
    let [hidden, _] = weights.dims(&name("mlp.fc1.weight"))?;
    let qkv = linear("attention.attention.query", [width, width])?
        .stacked(linear("attention.attention.key", [width, width])?)
        .stacked(linear("attention.attention.value", [width, width])?);
    let mut block = TransformerBlock {
        attention_norm: layer_norm(weights, &name("norm1"), width)?,
        qkv,
        heads: width / HEAD_WIDTH,
        attention_output: linear("attention.output.dense", [width, width])?
            .scaled(&layer_scale("layer_scale1.lambda1")?),
        mlp_norm: layer_norm(weights, &name("norm2"), width)?,
        mlp_hidden: linear("mlp.fc1", [hidden, width])?,
        mlp_output: linear("mlp.fc2", [width, hidden])?
            .scaled(&layer_scale("layer_scale2.lambda1")?),
    };
    if weights.are_rounded() {
        for layer in [
            &mut block.qkv,
            &mut block.attention_output,
            &mut block.mlp_hidden,
            &mut block.mlp_output,
        ] {
            let inputs = layer.weight.len() / layer.outputs();
            Linear::round_to_bytes(&mut layer.weight, inputs);
        }
    }
    Ok(Layer::Transformer(block.into()))
}

fn layer_norm(weights: &Weights, name: &str, width: usize) -> Result<LayerNorm> {
    Ok(LayerNorm {
        affine: Affine::read(weights, name, &[width])?,
        epsilon: EPSILON,
    })
}
