//! ResNet: He and others, "Deep Residual Learning for Image Recognition".

use super::Architecture;
use crate::network::{Affine, Conv, Layer, Network, Patches, ResidualBlock, Stage};
use crate::{Result, Weights};
use gpnd_kernels::frozen::Window;
use std::mem;

const EPSILON: f32 = 1e-5;

/// A ResNet of basic blocks, with the tensor names of `timm` and `torchvision`.
pub(super) struct Resnet;

impl Architecture for Resnet {
    fn name(&self) -> &'static str {
        "ResNet"
    }

    fn cell(&self) -> usize {
        8
    }

    fn image_side(&self) -> usize {
        128
    }

    fn is_transformer(&self) -> bool {
        false
    }

    fn recognises(&self, has_tensor: &dyn Fn(&str) -> bool) -> bool {
        has_tensor("layer1.0.conv2.weight") && !has_tensor("layer1.0.conv3.weight")
    }

    fn network(&self, weights: &Weights) -> Result<Network> {
        let [mut channels, _, _, _] = weights.dims("conv1.weight")?;
        let stem = conv_with_norm(weights, ["conv1", "bn1"], [channels, 3], window(7, 2))?;
        // ReLU and max pooling commute, and after pooling there are a quarter of the values.
        let mut layers = vec![Layer::Conv(stem), Layer::MaxPool(window(3, 2)), Layer::Relu];
        let mut stages = Vec::new();
        for stage in 1..=4 {
            let name = |index: usize| format!("layer{stage}.{index}");
            let has_block = |&index: &usize| weights.has(&format!("{}.conv1.weight", name(index)));
            for index in 0..=(1..).take_while(has_block).count() {
                let stride = if stage > 1 && index == 0 { 2 } else { 1 };
                let block = basic_block(weights, &name(index), channels, stride)?;
                channels = block.last.filters.outputs();
                layers.extend([Layer::Residual(Box::new(block)), Layer::Relu]);
            }
            // The last stage is too coarse to locate a defect, so it serves only the whole image.
            if stage < 4 {
                stages.push(Stage {
                    layers: mem::take(&mut layers),
                    channels,
                    patches: Patches::Map { stride: 2 << stage },
                });
            }
        }
        layers.push(Layer::GlobalAveragePool);
        Ok(Network {
            embedding: None,
            stem: Vec::new(),
            stages,
            head: layers,
            whole_len: channels,
        })
    }
}

fn basic_block(
    weights: &Weights,
    name: &str,
    inputs: usize,
    stride: usize,
) -> Result<ResidualBlock> {
    let [outputs, _, _, _] = weights.dims(&format!("{name}.conv1.weight"))?;
    let conv = |parts: [&str; 2], inputs, window| {
        let [conv, norm] = parts.map(|part| format!("{name}.{part}"));
        conv_with_norm(weights, [&conv, &norm], [outputs, inputs], window)
    };
    let changes_shape = stride != 1 || inputs != outputs;
    let shortcut = || conv(["downsample.0", "downsample.1"], inputs, window(1, stride));
    Ok(ResidualBlock {
        first: conv(["conv1", "bn1"], inputs, window(3, stride))?,
        middle: vec![Layer::Relu],
        last: conv(["conv2", "bn2"], outputs, window(3, 1))?,
        shortcut: changes_shape.then(shortcut).transpose()?,
    })
}

/// A convolution, with the batch normalisation after it folded in.
fn conv_with_norm(
    weights: &Weights,
    [conv, norm]: [&str; 2],
    [outputs, inputs]: [usize; 2],
    window: Window,
) -> Result<Conv> {
    let dims = [outputs, inputs, window.side, window.side];
    let unbiased = Affine {
        weight: weights.values(&format!("{conv}.weight"), &dims)?,
        bias: vec![0.0; outputs],
    };
    Ok(Conv {
        filters: unbiased.with_batch_norm(weights, norm, EPSILON)?,
        window,
    })
}

fn window(side: usize, stride: usize) -> Window {
    Window {
        side,
        stride,
        padding: side / 2,
    }
}
