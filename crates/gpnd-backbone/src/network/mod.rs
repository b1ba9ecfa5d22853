//! A network as plain data. A family describes it once, and the CPU kernels, candle and the ONNX
//! export all read that description.
//!
//! Layers pass on a feature map or, after a [`PatchEmbedding`], a sequence of tokens.

mod affine;
mod cpu;
mod tensor;

pub use crate::resample::Axis;
pub use affine::Affine;
pub(crate) use cpu::CpuNetwork;
pub(crate) use tensor::TensorNetwork;

use crate::resample::resample;
use gpnd_kernels::Grid;
use gpnd_kernels::frozen::Window;

/// A standardised RGB image goes through each of these parts in turn.
pub struct Network {
    /// Only a transformer has one.
    pub embedding: Option<PatchEmbedding>,
    /// Runs of a transformer's blocks. Each one's output is earlier patch features, after the class token.
    pub stem: Vec<Vec<Layer>>,
    /// Their outputs, side by side, are the patch features.
    pub stages: Vec<Stage>,
    /// Its output is the whole image's features.
    pub head: Vec<Layer>,
    /// The length of that output.
    pub whole_len: usize,
}

impl Network {
    /// The transformer or residual blocks that patch features need, and those of the head.
    pub fn blocks(&self) -> [usize; 2] {
        let count = |layers: &[Layer]| {
            let is_block = |it: &&Layer| matches!(it, Layer::Transformer(_) | Layer::Residual(_));
            layers.iter().filter(is_block).count()
        };
        let stages = self.stages.iter().map(|stage| count(&stage.layers));
        let stem = self.stem.iter().map(|layers| count(layers));
        [stem.chain(stages).sum(), count(&self.head)]
    }
}

/// Layers whose output is a part of the patch features.
pub struct Stage {
    /// In the order in which they run.
    pub layers: Vec<Layer>,
    /// The channels of the output.
    pub channels: usize,
    /// How the output is read.
    pub patches: Patches,
}

/// How a stage's output becomes one vector for each cell of the image.
#[derive(Clone, Copy)]
pub enum Patches {
    /// It is the class token, and then a token for each cell.
    Tokens,
    /// It is a map, which [`Axis::tent`] averages around each cell.
    Map {
        /// The pixels from one of its positions to the next.
        stride: usize,
    },
}

/// One step of a network.
pub enum Layer {
    /// A convolution.
    Conv(Conv),
    /// `max(x, 0)`.
    Relu,
    /// The largest value in each window.
    MaxPool(Window),
    /// A block of a ResNet.
    Residual(Box<ResidualBlock>),
    /// Reduces a map to the mean of each channel.
    GlobalAveragePool,
    /// A block of a transformer.
    Transformer(Box<TransformerBlock>),
    /// Reduces the tokens to the first one.
    ClassToken,
    /// Normalises each token.
    Norm(LayerNorm),
}

/// A convolution, with any batch normalisation folded in.
pub struct Conv {
    /// The weight is `[outputs, inputs, side, side]`.
    pub filters: Affine,
    /// Their side, stride and padding.
    pub window: Window,
}

/// Standardises a token's values.
pub struct LayerNorm {
    /// A scale and a shift for each value.
    pub affine: Affine,
    /// Added to the variance.
    pub epsilon: f64,
}

/// `last(middle(first(x))) + shortcut(x)`. Without a shortcut, `x` itself is added.
#[expect(missing_docs, reason = "the formula names each field")]
pub struct ResidualBlock {
    pub first: Conv,
    pub middle: Vec<Layer>,
    pub last: Conv,
    pub shortcut: Option<Conv>,
}

/// Turns an image into a class token, followed by a token for each patch, or for each chosen one.
pub struct PatchEmbedding {
    /// Its windows are the patches, so its stride is their side, and it has no padding.
    pub projection: Conv,
    /// With its position embedding added.
    pub class_token: Vec<f32>,
    /// What is added to the patches' tokens.
    pub positions: Positions,
}

/// Position embeddings, as they were learned on a square of patches.
pub struct Positions {
    /// `[side, side, width]`.
    pub values: Vec<f32>,
    /// The patches along that square.
    pub side: usize,
}

impl Positions {
    /// Those for an image of so many rows and columns of patches.
    pub fn resized(&self, cells: [usize; 2]) -> Vec<f32> {
        let learned = Grid {
            height: self.side,
            width: self.side,
            channels: self.values.len() / self.side.pow(2),
        };
        let axes = cells.map(|len| Axis::bicubic(self.side, len));
        resample(&self.values, learned, &axes)
    }
}

/// A pre-norm block: `x += attention(norm(x))`, and then `x += mlp(norm(x))` with a GELU.
#[expect(missing_docs, reason = "the formula names each field")]
pub struct TransformerBlock {
    pub attention_norm: LayerNorm,
    /// The query, key and value projections, stacked.
    pub qkv: Affine,
    pub heads: usize,
    pub attention_output: Affine,
    pub mlp_norm: LayerNorm,
    pub mlp_hidden: Affine,
    pub mlp_output: Affine,
}
