//! A network as ONNX operators, on `(N, C, H, W)` values.

use super::graph::Setting::{Float, Ints};
use super::graph::Value;
use crate::Result;
use gpnd_kernels::{Activation, Map, Network};
use std::collections::HashMap;

pub(super) fn forward<'a>(network: &Network, mut x: Value<'a>) -> Result<Value<'a>> {
    let (graph, tensors): (_, HashMap<_, _>) = (x.graph, network.tensors()?.into_iter().collect());
    for (index, layer) in network.architecture().layers().iter().enumerate() {
        let tensor = |name: &str| &tensors[&format!("{index}.{name}")];
        let constant = |tensor: &candle_core::Tensor| {
            Ok::<_, crate::Error>(graph.floats(tensor.flatten_all()?.to_vec1()?, tensor.dims()))
        };
        let mut operands = vec![constant(&tensor("weight").permute((3, 2, 0, 1))?)?];
        if !layer.batch_norm {
            operands.push(constant(tensor("bias"))?);
        }
        x = match layer.map {
            Map::Dense => x.op("Conv", &operands, &[]),
            Map::Expand { .. } => x.op("ConvTranspose", &operands, &[]),
            Map::Conv {
                stride, padding, ..
            } => x.op(
                "Conv",
                &operands,
                &[Ints("strides", &[stride; 2]), Ints("pads", &[padding; 4])],
            ),
            Map::ConvTranspose {
                kernel,
                stride,
                padding,
                height,
                width,
            } => {
                let extra = [height, width].map(|side| (side + 2 * padding - kernel) % stride);
                let settings = [
                    Ints("strides", &[stride; 2]),
                    Ints("pads", &[padding; 4]),
                    Ints("output_padding", &extra),
                ];
                x.op("ConvTranspose", &operands, &settings)
            }
        };
        if layer.batch_norm {
            let names = ["scale", "bias", "mean", "variance"];
            let operands = names.into_iter().map(|name| constant(tensor(name)));
            let operands = operands.collect::<Result<Vec<_>>>()?;
            x = x.op("BatchNormalization", &operands, &[Float("epsilon", 1e-5)]);
        }
        x = match layer.activation {
            Activation::Identity => x,
            Activation::Relu => x.apply("Relu"),
            Activation::LeakyRelu(slope) => x.op("LeakyRelu", &[], &[Float("alpha", slope)]),
        };
    }
    Ok(x)
}
