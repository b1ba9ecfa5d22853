//! A pretrained network as ONNX operators. Maps are `(N, C, H, W)`, and tokens `(N, T, C)`.

use crate::graph::Setting::{Float, Int, Ints};
use crate::graph::Value;
use gpnd_backbone::network::{
    Affine, Axis, Conv, Layer, LayerNorm, Network, PatchEmbedding, Patches, TransformerBlock,
};
use gpnd_backbone::{COLOUR_DEVIATIONS, COLOUR_MEANS};
use gpnd_kernels::frozen::Window;

/// A value, with the rows and columns of its map or of its patch tokens.
type Placed<'a> = (Value<'a>, [usize; 2]);

/// What a network makes of a batch.
pub(super) struct Features<'a, 'n> {
    /// `(N, cells, C)`.
    pub patches: Value<'a>,
    pub earlier_patches: Vec<Value<'a>>,
    head: (&'n [Layer], Placed<'a>),
}

impl<'a> Features<'a, '_> {
    /// `(N, D)`. Only this adds the network's last layers to the graph.
    pub fn whole(&self) -> Value<'a> {
        run(self.head.0, self.head.1).0.apply("Flatten")
    }
}

/// For `images` in `[0, 1]`, with so many rows and columns of `cells` of `cell` pixels. A
/// transformer sees only some cells if those are `seen`: their `(N, count)` positions, and that count.
pub(super) fn features<'a, 'n>(
    network: &'n Network,
    images: Value<'a>,
    cells: [usize; 2],
    cell: usize,
    seen: Option<(Value<'a>, usize)>,
) -> Features<'a, 'n> {
    let graph = images.graph;
    let [means, deviations] =
        [COLOUR_MEANS, COLOUR_DEVIATIONS].map(|values| graph.floats(values.into(), &[3, 1, 1]));
    let mut output = ((images - means) / deviations, cells.map(|len| len * cell));
    if let Some(embedding) = &network.embedding {
        output = embed(embedding, output, seen);
    }
    let count = seen.map_or(cells[0] * cells[1], |(_, count)| count);
    let patches_of = |tokens: Value<'a>| tokens.slice(1..1 + count);
    let mut earlier_patches = Vec::new();
    for layers in &network.stem {
        output = run(layers, output);
        earlier_patches.push(patches_of(output.0));
    }
    let mut parts = Vec::new();
    for stage in &network.stages {
        output = run(&stage.layers, output);
        let (values, size) = output;
        parts.push(match stage.patches {
            Patches::Tokens => patches_of(values),
            Patches::Map { stride } => {
                let resample = |maps: Value<'a>, axis: usize| {
                    let (from, to) = (size[axis], cells[axis]);
                    let matrix = Axis::tent(from, stride, to, cell).matrix(from);
                    maps.times(graph.floats(matrix, &[from, to]))
                        .transposed(&[0, 1, 3, 2])
                };
                as_tokens(resample(resample(values, 1), 0), stage.channels, cells)
            }
        });
    }
    Features {
        patches: parts[0].op("Concat", &parts[1..], &[Int("axis", 2)]),
        earlier_patches,
        head: (&network.head, output),
    }
}

fn run<'a>(layers: &[Layer], input: Placed<'a>) -> Placed<'a> {
    layers
        .iter()
        .fold(input, |input @ (x, size), layer| match layer {
            Layer::Conv(layer) => conv(layer, input),
            Layer::Relu => (x.apply("Relu"), size),
            Layer::MaxPool(window) => slide("MaxPool", &[], *window, input),
            Layer::Residual(block) => {
                let (sum, size) = conv(&block.last, run(&block.middle, conv(&block.first, input)));
                let shortcut = block.shortcut.as_ref();
                (sum + shortcut.map_or(x, |it| conv(it, input).0), size)
            }
            Layer::GlobalAveragePool => (x.apply("GlobalAveragePool"), [1, 1]),
            Layer::Transformer(block) => (transformer(block, x, 1 + size[0] * size[1]), size),
            Layer::ClassToken => (x.slice(0..1), [1, 1]),
            Layer::Norm(norm) => (normalise(norm, x), size),
        })
}

fn conv<'a>(Conv { filters, window }: &Conv, input: Placed<'a>) -> Placed<'a> {
    let (graph, outputs) = (input.0.graph, filters.bias.len());
    let inputs = filters.weight.len() / outputs / window.side.pow(2);
    let dims = [outputs, inputs, window.side, window.side];
    let operands = [
        graph.floats(filters.weight.clone(), &dims),
        graph.vector(&filters.bias),
    ];
    slide("Conv", &operands, *window, input)
}

fn slide<'a>(
    operator: &str,
    operands: &[Value],
    window: Window,
    (x, size): Placed<'a>,
) -> Placed<'a> {
    let settings = [
        Ints("kernel_shape", &[window.side; 2]),
        Ints("strides", &[window.stride; 2]),
        Ints("pads", &[window.padding; 4]),
    ];
    let size = size.map(|len| (len + 2 * window.padding - window.side) / window.stride + 1);
    (x.op(operator, operands, &settings), size)
}

fn as_tokens(maps: Value<'_>, channels: usize, size: [usize; 2]) -> Value<'_> {
    maps.shaped(&[channels, size[0] * size[1]])
        .transposed(&[0, 2, 1])
}

fn embed<'a>(
    embedding: &PatchEmbedding,
    input: Placed<'a>,
    seen: Option<(Value<'a>, usize)>,
) -> Placed<'a> {
    let (graph, width) = (input.0.graph, embedding.class_token.len());
    let (maps, mut size) = conv(&embedding.projection, input);
    let positions = graph.floats(
        embedding.positions.resized(size),
        &[size[0] * size[1], width],
    );
    let mut tokens = as_tokens(maps, width, size) + positions;
    if let Some((cells, count)) = seen {
        (tokens, size) = (tokens.rows_at(cells), [1, count]);
    }
    let mut class_token = embedding.class_token.clone();
    class_token.resize((1 + size[0] * size[1]) * width, 0.0);
    let class_token = graph.floats(class_token, &[1 + size[0] * size[1], width]);
    let room_for_class = graph.ints(&[0, 1, 0, 0, 0, 0]);
    (tokens.op("Pad", &[room_for_class], &[]) + class_token, size)
}

fn transformer<'a>(block: &TransformerBlock, x: Value<'a>, tokens: usize) -> Value<'a> {
    let (graph, width) = (x.graph, block.attention_output.bias.len());
    let depth = width / block.heads;
    let normalised = normalise(&block.attention_norm, x);
    let part = |index: usize, order: &[usize]| {
        let weight = &block.qkv.weight[index * width * width..][..width * width];
        let values = normalised.products(weight, width)
            + graph.vector(&block.qkv.bias[index * width..][..width]);
        values
            .shaped(&[tokens, block.heads, depth])
            .transposed(order)
    };
    let queries = part(0, &[0, 2, 1, 3]) * graph.float((depth as f32).sqrt().recip());
    let weights = queries.times(part(1, &[0, 2, 3, 1])).apply("Softmax");
    let attended = weights
        .times(part(2, &[0, 2, 1, 3]))
        .transposed(&[0, 2, 1, 3]);
    let x = x + linear(&block.attention_output, attended.shaped(&[tokens, width]));

    // Operator set 18 has no GELU. Runtimes know this spelling of it.
    let hidden = linear(&block.mlp_hidden, normalise(&block.mlp_norm, x));
    let gate = (hidden / graph.float(std::f32::consts::SQRT_2)).apply("Erf") + graph.float(1.0);
    x + linear(&block.mlp_output, hidden * gate * graph.float(0.5))
}

fn linear<'a>(Affine { weight, bias }: &Affine, x: Value<'a>) -> Value<'a> {
    x.products(weight, bias.len()) + x.graph.vector(bias)
}

fn normalise<'a>(LayerNorm { affine, epsilon }: &LayerNorm, x: Value<'a>) -> Value<'a> {
    let operands = [&affine.weight, &affine.bias].map(|it| x.graph.vector(it));
    x.op(
        "LayerNormalization",
        &operands,
        &[Float("epsilon", *epsilon as f32)],
    )
}
