//! Runs a [`Network`] on the packed CPU kernels.

use super::{
    Affine, Conv, Layer, LayerNorm, Network, PatchEmbedding, Patches, Positions, ResidualBlock,
    TransformerBlock,
};
use crate::resample::{Axis, resample};
use crate::{Features, Result, Wanted, image};
use gpnd_kernels::frozen::{self, Values, Workspace, attention, gelu, max_pool, relu, rough_gelu};
use gpnd_kernels::{Grid, Precision};
use rayon::prelude::*;
use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

/// The most tokens that go through a block's MLP together, so that its hidden layer stays in cache.
const TOKEN_BLOCK: usize = 96;

pub(crate) struct CpuNetwork {
    embedding: Option<Embedding>,
    stem: Vec<Vec<Step>>,
    stages: Vec<Stage>,
    head: Vec<Step>,
    cell: usize,
    workspace: Workspace,
    pub whole_len: usize,
    pub patch_len: usize,
}

struct Embedding {
    projection: frozen::Conv,
    class_token: Vec<f32>,
    positions: Positions,
    /// Those for the last image's rows and columns of cells, which the next usually shares.
    resized: Mutex<([usize; 2], Arc<[f32]>)>,
}

struct Stage {
    steps: Vec<Step>,
    patches: Patches,
}

/// A layer with its weights packed.
type Step = Box<dyn Fn(Batch, &Workspace) -> Result<Batch> + Send + Sync>;

/// A channels-last map for each image, one after another. Tokens are a map of one row.
type Batch = (Values, Grid);

impl CpuNetwork {
    pub fn new(network: Network, cell: usize, precision: Precision) -> Result<Self> {
        let patch_len = network.stages.iter().map(|stage| stage.channels).sum();
        let stages = network.stages.into_iter().map(|stage| {
            Ok(Stage {
                steps: steps(stage.layers, precision)?,
                patches: stage.patches,
            })
        });
        let embedding = network
            .embedding
            .map(|layer| Embedding::new(layer, precision));
        let stem = network.stem.into_iter().map(|run| steps(run, precision));
        Ok(Self {
            embedding: embedding.transpose()?,
            stem: stem.collect::<Result<_>>()?,
            stages: stages.collect::<Result<_>>()?,
            head: steps(network.head, precision)?,
            cell,
            workspace: Workspace::default(),
            whole_len: network.whole_len,
            patch_len,
        })
    }

    /// The features of grey or RGB `images`, each of shape `grid`. A transformer takes one image, and
    /// sees only its `chosen` cells, if there is a choice.
    pub fn run(
        &self,
        images: &[&[f32]],
        grid: Grid,
        chosen: Option<&[usize]>,
        wanted: Wanted,
    ) -> Result<Vec<Features>> {
        images
            .iter()
            .try_for_each(|it| image::check_values(it, grid))?;
        let cells = [grid.height / self.cell, grid.width / self.cell];
        let every: Vec<_> = (0..cells[0] * cells[1]).collect();
        let chosen = chosen.unwrap_or(&every);
        let mut batch = if let Some(embedding) = &self.embedding {
            embedding.tokens(images[0], grid, self.cell, chosen, &self.workspace)?
        } else {
            let grid = Grid {
                channels: 3,
                ..grid
            };
            let mut values = self.workspace.take(images.len() * grid.size());
            for (values, image) in values.chunks_exact_mut(grid.size()).zip(images) {
                image::standardise(image, values);
            }
            (values, grid)
        };
        let blank = Features {
            whole: Vec::new(),
            earlier_patches: Vec::new(),
            patches: vec![0.0; chosen.len() * self.patch_len],
        };
        let mut all = vec![blank; images.len()];

        for steps in &self.stem {
            batch = run(steps, batch, &self.workspace)?;
            all[0]
                .earlier_patches
                .push(batch.0[batch.1.channels..].to_vec());
        }
        let mut filled = 0;
        for stage in &self.stages {
            batch = run(&stage.steps, batch, &self.workspace)?;
            let (values, grid) = (&batch.0, batch.1);
            for (features, output) in all.iter_mut().zip(values.chunks_exact(grid.size())) {
                let parts = match stage.patches {
                    Patches::Tokens => Cow::Borrowed(&output[grid.channels..]),
                    Patches::Map { stride } => {
                        let axes = [(grid.height, cells[0]), (grid.width, cells[1])]
                            .map(|(from, to)| Axis::tent(from, stride, to, self.cell));
                        Cow::Owned(resample(output, grid, &axes))
                    }
                };
                let patches = features.patches.chunks_exact_mut(self.patch_len);
                for (patch, part) in patches.zip(parts.chunks_exact(grid.channels)) {
                    patch[filled..][..grid.channels].copy_from_slice(part);
                }
            }
            filled += grid.channels;
        }

        if wanted == Wanted::Both {
            let (values, _) = run(&self.head, batch, &self.workspace)?;
            for (features, whole) in all.iter_mut().zip(values.chunks_exact(self.whole_len)) {
                features.whole = whole.to_vec();
            }
        }
        Ok(all)
    }
}

fn run(steps: &[Step], batch: Batch, workspace: &Workspace) -> Result<Batch> {
    let mut steps = steps.iter();
    steps.try_fold(batch, |batch, step| step(batch, workspace))
}

fn steps(layers: Vec<Layer>, precision: Precision) -> Result<Vec<Step>> {
    let (mut layers, mut steps) = (layers.into_iter().peekable(), Vec::<Step>::new());
    while let Some(layer) = layers.next() {
        steps.push(match layer {
            Layer::Conv(layer) => {
                let conv = conv(layer, precision)?;
                Box::new(move |(values, grid), workspace| {
                    Ok(conv.forward(&values, grid, workspace)?)
                })
            }
            Layer::Relu => Box::new(|(mut values, grid), _| {
                relu(&mut values);
                Ok((values, grid))
            }),
            Layer::MaxPool(window) => Box::new(move |(values, grid), workspace| {
                Ok(max_pool(&values, grid, window, workspace)?)
            }),
            Layer::Residual(block) => residual(*block, precision)?,
            Layer::GlobalAveragePool => reduction(|map, grid, channel| {
                map[channel..].iter().step_by(grid.channels).sum::<f32>() / grid.pixels() as f32
            }),
            Layer::Transformer(block) => {
                let only_class_token = matches!(layers.peek(), Some(Layer::ClassToken));
                transformer(*block, only_class_token, precision)?
            }
            Layer::ClassToken => reduction(|tokens, _, channel| tokens[channel]),
            Layer::Norm(layer) => {
                let norm = layer_norm(layer)?;
                Box::new(move |(values, grid), workspace| {
                    Ok((norm.forward(&values, workspace)?, grid))
                })
            }
        });
    }
    Ok(steps)
}

fn residual(block: ResidualBlock, precision: Precision) -> Result<Step> {
    let conv = |layer| conv(layer, precision);
    let (first, last) = (conv(block.first)?, conv(block.last)?);
    let middle = steps(block.middle, precision)?;
    let shortcut = block.shortcut.map(conv).transpose()?;
    Ok(Box::new(move |(input, grid), workspace| {
        let hidden = first.forward(&input, grid, workspace)?;
        let (hidden, hidden_grid) = run(&middle, hidden, workspace)?;
        let (mut sum, grid) = match &shortcut {
            Some(shortcut) => shortcut.forward(&input, grid, workspace)?,
            None => (input, grid),
        };
        last.add_to(&hidden, hidden_grid, &mut sum, workspace)?;
        Ok((sum, grid))
    }))
}

/// Reduces each image's map to a vector, with `value(map, grid, channel)` in each channel.
fn reduction(value: fn(&[f32], Grid, usize) -> f32) -> Step {
    Box::new(move |(maps, grid), workspace| {
        let mut vectors = workspace.take(maps.len() / grid.pixels());
        let maps = maps.chunks_exact(grid.size());
        for (vector, map) in vectors.chunks_exact_mut(grid.channels).zip(maps) {
            for (channel, output) in vector.iter_mut().enumerate() {
                *output = value(map, grid, channel);
            }
        }
        Ok((vectors, Grid::vector(grid.channels)))
    })
}

impl Embedding {
    fn new(layer: PatchEmbedding, precision: Precision) -> Result<Self> {
        Ok(Self {
            projection: conv(layer.projection, precision)?,
            class_token: layer.class_token,
            positions: layer.positions,
            resized: Mutex::default(),
        })
    }

    fn positions_for(&self, cells: [usize; 2]) -> Arc<[f32]> {
        let mut last = self.resized.lock().unwrap_or_else(PoisonError::into_inner);
        if last.0 != cells {
            *last = (cells, self.positions.resized(cells).into());
        }
        last.1.clone()
    }

    /// The class token, and one for each of the `chosen` cells, which are `side` pixels wide.
    fn tokens(
        &self,
        image: &[f32],
        grid: Grid,
        side: usize,
        chosen: &[usize],
        workspace: &Workspace,
    ) -> Result<Batch> {
        let (width, columns) = (self.class_token.len(), grid.width / side);
        let positions = self.positions_for([grid.height / side, columns]);
        let sequence = Grid {
            height: 1,
            width: 1 + chosen.len(),
            channels: width,
        };
        let mut tokens = workspace.take(sequence.size());
        let (class_token, patches) = tokens.split_at_mut(width);
        class_token.copy_from_slice(&self.class_token);
        let blocks = patches
            .par_chunks_mut(TOKEN_BLOCK * width)
            .zip(chosen.par_chunks(TOKEN_BLOCK));
        blocks.try_for_each(|(patches, cells)| {
            // These cells, one below another.
            let strip = Grid {
                height: cells.len() * side,
                width: side,
                channels: 3,
            };
            let mut pixels = workspace.take(strip.size());
            let squares = pixels.chunks_exact_mut(side * side * 3);
            for ((square, patch), cell) in squares.zip(patches.chunks_exact_mut(width)).zip(cells) {
                for (line, row) in square
                    .chunks_exact_mut(side * 3)
                    .zip(cell / columns * side..)
                {
                    let start = (row * grid.width + cell % columns * side) * grid.channels;
                    image::standardise(&image[start..][..side * grid.channels], line);
                }
                patch.copy_from_slice(&positions[cell * width..][..width]);
            }
            self.projection.add_to(&pixels, strip, patches, workspace)
        })?;
        Ok((tokens, sequence))
    }
}

/// With `only_class_token`, the patch tokens are not updated, since no later layer reads them.
fn transformer(
    block: TransformerBlock,
    only_class_token: bool,
    precision: Precision,
) -> Result<Step> {
    let linear =
        |Affine { weight, bias }| frozen::Linear::with_precision(&weight, &bias, precision);
    let attention_norm = layer_norm(block.attention_norm)?;
    let (qkv, attention_output) = (linear(block.qkv)?, linear(block.attention_output)?);
    let mlp_norm = layer_norm(block.mlp_norm)?;
    let (mlp_hidden, mlp_output) = (linear(block.mlp_hidden)?, linear(block.mlp_output)?);
    let gelu = match mlp_output.precision() {
        Precision::Int8 => rough_gelu,
        _ => gelu,
    };
    Ok(Box::new(move |(mut sequences, grid), workspace| {
        let width = grid.channels;
        // Equally many blocks for each thread, so that none waits on a lone image.
        let blocks =
            (grid.pixels().div_ceil(TOKEN_BLOCK)).next_multiple_of(rayon::current_num_threads());
        let block_len = grid.pixels().div_ceil(blocks);
        let (chunk, depth) = (block_len * width, width / block.heads);
        let updated = if only_class_token { width } else { grid.size() };
        for tokens in sequences.chunks_exact_mut(grid.size()) {
            let mut projected = workspace.take(3 * tokens.len());
            let outputs = projected.par_chunks_mut(3 * chunk);
            outputs
                .zip(tokens.par_chunks(chunk))
                .try_for_each(|(output, tokens)| {
                    qkv.write_to(&attention_norm.forward(tokens, workspace)?, output)
                })?;
            let heads = (0..block.heads).into_par_iter();
            let heads = heads
                .map(|head| attention(&projected, width, head, block.heads, precision, workspace));
            let heads = heads.collect::<Result<Vec<_>, _>>()?;
            drop(projected);

            let chunks = tokens[..updated].par_chunks_mut(chunk).enumerate();
            chunks.try_for_each(|(index, tokens)| {
                let mut attended = workspace.take(tokens.len());
                for (at, part) in attended.chunks_exact_mut(depth).enumerate() {
                    let token = index * block_len + at / block.heads;
                    part.copy_from_slice(&heads[at % block.heads][token * depth..][..depth]);
                }
                attention_output.add_to(&attended, tokens)?;
                let normalised = mlp_norm.forward(tokens, workspace)?;
                let mut hidden = mlp_hidden.forward(&normalised, workspace)?;
                gelu(&mut hidden);
                mlp_output.add_to(&hidden, tokens)
            })?;
        }
        Ok((sequences, grid))
    }))
}

fn conv(Conv { filters, window }: Conv, precision: Precision) -> Result<frozen::Conv> {
    Ok(frozen::Conv::with_precision(
        &filters.weight,
        &filters.bias,
        window,
        precision,
    )?)
}

fn layer_norm(LayerNorm { affine, epsilon }: LayerNorm) -> Result<frozen::LayerNorm> {
    let Affine { weight, bias } = affine;
    Ok(frozen::LayerNorm::new(&weight, &bias, epsilon as f32)?)
}
