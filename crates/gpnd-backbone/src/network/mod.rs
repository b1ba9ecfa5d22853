//! A network as plain data. A family describes it once, and two executors run it: [`CpuNetwork`] on
//! the packed CPU kernels, and [`TensorNetwork`] on any candle device.
//!
//! Layers pass on a feature map or, after a [`PatchEmbedding`], a sequence of tokens.

mod affine;
mod cpu;
mod tensor;

pub(crate) use affine::Affine;
pub(crate) use cpu::CpuNetwork;
pub(crate) use tensor::TensorNetwork;

use gpnd_kernels::frozen::Window;

/// A standardised RGB image goes through each stage in turn, and then through the head.
pub(crate) struct Network {
    /// Their outputs, side by side, are the patch features.
    pub stages: Vec<Stage>,
    /// Its output is the whole image's features.
    pub head: Vec<Layer>,
    /// The length of that output.
    pub whole_len: usize,
}

/// Layers whose output is a part of the patch features.
pub(crate) struct Stage {
    pub layers: Vec<Layer>,
    /// The channels of the output.
    pub channels: usize,
    pub patches: Patches,
}

/// How a stage's output becomes one vector for each cell of the image.
#[derive(Clone, Copy)]
pub(crate) enum Patches {
    /// It is the class token, and then a token for each cell.
    Tokens,
    /// It is a map with a position every `stride` pixels, and is averaged around each cell.
    Map { stride: usize },
}

pub(crate) enum Layer {
    Conv(Conv),
    Relu,
    MaxPool(Window),
    Residual(Box<ResidualBlock>),
    /// Reduces a map to the mean of each channel.
    GlobalAveragePool,
    PatchEmbedding(PatchEmbedding),
    Transformer(Box<TransformerBlock>),
    /// Reduces the tokens to the first one.
    ClassToken,
    /// Normalises each token.
    Norm(LayerNorm),
}

pub(crate) struct Conv {
    /// The weight is `[outputs, inputs, side, side]`.
    pub filters: Affine,
    pub window: Window,
}

pub(crate) struct LayerNorm {
    pub affine: Affine,
    pub epsilon: f64,
}

/// `last(middle(first(x))) + shortcut(x)`. Without a shortcut, `x` itself is added.
pub(crate) struct ResidualBlock {
    pub first: Conv,
    pub middle: Vec<Layer>,
    pub last: Conv,
    pub shortcut: Option<Conv>,
}

/// Turns a map into a class token, followed by a token for each patch.
pub(crate) struct PatchEmbedding {
    /// Its windows are the patches, so its stride is their side, and it has no padding.
    pub projection: Conv,
    /// With its position embedding added.
    pub class_token: Vec<f32>,
    /// The patches' position embeddings, `[side, side, width]`. They are resized to each image.
    pub positions: Vec<f32>,
    pub side: usize,
}

/// A pre-norm block: `x += attention(norm(x))`, and then `x += mlp(norm(x))` with a GELU.
pub(crate) struct TransformerBlock {
    pub attention_norm: LayerNorm,
    /// The query, key and value projections, stacked.
    pub qkv: Affine,
    pub heads: usize,
    pub attention_output: Affine,
    pub mlp_norm: LayerNorm,
    pub mlp_hidden: Affine,
    pub mlp_output: Affine,
}
