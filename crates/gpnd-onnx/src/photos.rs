//! The score and heat map of a [`PhotoModel`], with its backbone.

use crate::graph::Setting::{Float, Int};
use crate::graph::Value;
use crate::{Result, backbone};
use gpnd_backbone::Weights;
use gpnd_photo::{Descriptor, Extraction, MemoryBank, PatchModel, PhotoModel, Projection, Tiling};
use gpnd_photo::{LinearManifolds, ScoreMap};

/// For `(N, C, H, W)` `images` with so many rows and columns of `pixels`: the `(N, 1)` scores, and
/// the `(N, H, W)` heat if the model has patches.
pub(super) fn scores<'a>(
    model: &PhotoModel,
    (weights, extraction): (&Weights, Extraction),
    images: Value<'a>,
    [channels, pixels @ ..]: [usize; 3],
) -> Result<(Value<'a>, Option<Value<'a>>)> {
    let (graph, cell, network) = (images.graph, weights.family().cell(), weights.network()?);
    let tiling = Tiling::new(pixels.map(|len| len / cell), extraction.tile_cells);
    let (size @ [rows, columns], tiles) = (tiling.cells(), tiling.corners().count());
    let dim = network.stages.iter().map(|stage| stage.channels).sum();
    let images = cut(images, channels, &tiling, cell);
    let found = backbone::features(&network, images, tiling.tile(), cell);
    let log = |distance: Value<'a>| {
        let distance = distance.rows().with("Max", PhotoModel::LEAST_DISTANCE);
        distance.apply("Log")
    };
    let mut score = graph.doubles([0.0], &[]);

    if let Some(manifolds) = model.whole() {
        let whole = found.whole().batches(&[tiles, network.whole_len]);
        let whole = whole.reduce("ReduceMean", 1).apply("Flatten");
        let directions = whole / whole.length();
        let distances = to_manifolds(manifolds, directions).rows();
        score = score + distances.with("Pow", 4.0);
    }
    let Some(patch_model) = model.patches() else {
        return Ok((score, None));
    };
    let mut patches = found.patches;
    if let Some(earlier) = found.earlier_patches.filter(|_| extraction.blends_blocks) {
        let scale = graph.floats(vec![0.5 / (dim as f32).sqrt(); dim], &[dim]);
        let least = [Float("epsilon", Extraction::LEAST_VARIANCE)];
        let normalise = |tokens: Value<'a>| tokens.op("LayerNormalization", &[scale], &least);
        patches = normalise(patches) + normalise(earlier);
    }
    let in_tile = tiling.tile()[0] * tiling.tile()[1];
    let sources = tiling.sources().map(|(tile, cell)| tile * in_tile + cell);
    let patches = patches.batches(&[tiles * in_tile, dim]).gather(1, sources);

    let distances = match patch_model {
        PatchModel::MemoryBank(bank) => to_bank(bank, patches.batches(&[dim])),
        PatchModel::Planes(planes) => {
            let centred = (patches - patches.reduce("ReduceMean", 1)).batches(&[dim]);
            let whitened =
                (centred - graph.vector(&planes.origin)).products(&planes.whitening, dim);
            to_manifolds(&planes.manifolds, whitened)
        }
    };
    let sharp = distances.batches(&size);
    let pooling = patch_model.pooling(rows * columns);
    let smooth = filtered(sharp, size, size, |line, _| Ok(line.blurred(pooling.blur)))?;
    let scored = if pooling.scores_blurred {
        smooth
    } else {
        sharp
    };
    let (worst, _) = scored.apply("Flatten").apply("Neg").smallest(pooling.worst);
    score = score + log(worst.apply("Neg").reduce("ReduceMean", 1));
    let relative = smooth / graph.float(model.heat_unit() as f32);
    let heat = filtered(relative * relative, size, pixels, |line, len| {
        line.resized(1, len)
    })?;

    if let Some(layout) = model.layout() {
        let descriptions = describe(layout.descriptor(), patches, size);
        let distances = to_bank(layout.density(), descriptions);
        let distances = distances.op("Max", &[graph.float(layout.density().usual())], &[]);
        score = score + log(distances) * PhotoModel::LAYOUT_WEIGHT;
    }
    Ok((score, Some(heat)))
}

/// Every image's tiles in turn, as a batch.
fn cut<'a>(images: Value<'a>, channels: usize, tiling: &Tiling, cell: usize) -> Value<'a> {
    let ([tops, lefts], [height, width]) = (tiling.starts(), tiling.tile().map(|len| len * cell));
    let rows = tops.iter().flat_map(|top| top * cell..top * cell + height);
    let columns = lefts
        .iter()
        .flat_map(|left| left * cell..left * cell + width);
    let gathered = images.gather(2, rows).gather(3, columns);
    let gathered = gathered.shaped(&[channels, tops.len(), height, lefts.len(), width]);
    (gathered.transposed(&[0, 2, 4, 1, 3, 5])).batches(&[channels, height, width])
}

fn project<'a>(projection: &Projection, points: Value<'a>) -> Value<'a> {
    (points - points.graph.vector(projection.origin()))
        .products(projection.matrix(), projection.outputs())
}

/// The squared distances from `points` to the `rows`, less the points' own squared lengths.
fn ranking<'a>(points: Value<'a>, rows: &[f32], dim: usize) -> Value<'a> {
    let squared_length = |row: &[f32]| row.iter().map(|value| value * value).sum();
    let lengths: Vec<f32> = rows.chunks(dim).map(squared_length).collect();
    let products = points.products(rows, lengths.len());
    products * points.graph.float(-2.0) + points.graph.vector(&lengths)
}

/// From `(M, D)` points to `(M, 1)` distances.
fn to_bank<'a>(bank: &MemoryBank, points: Value<'a>) -> Value<'a> {
    let (graph, dim) = (points.graph, bank.whitening().outputs());
    let points = project(bank.whitening(), points);
    let to_mean = |rows: &[f32], count: usize| {
        let count = count.min(rows.len() / dim);
        let (ranks, near) = ranking(points, rows, dim).smallest(count);
        let gaps = ranks.reduce("ReduceMax", 1) - ranks;
        let weights = gaps * graph.float(0.5) + graph.float(MemoryBank::LEAST_WEIGHT);
        let weights = (weights / weights.reduce("ReduceSum", 1)).shaped(&[1, count]);
        let near = graph.floats(rows.into(), &[rows.len() / dim, dim]).at(near);
        (points - weights.times(near).shaped(&[dim])).length()
    };
    let distances = to_mean(bank.coreset(), MemoryBank::NEIGHBOURS);
    if bank.added().is_empty() {
        return distances;
    }
    let to_added = to_mean(bank.added(), 1).op("Max", &[graph.float(bank.usual())], &[]);
    distances.op("Min", &[to_added], &[])
}

/// From `(M, D)` points to `(M, 1)` distances.
fn to_manifolds<'a>(manifolds: &LinearManifolds, points: Value<'a>) -> Value<'a> {
    let (graph, arrays, dim) = (points.graph, manifolds.arrays(), manifolds.dim());
    let points = points - graph.vector(&arrays.origin);
    let rank = arrays.directions.len() / arrays.centres.len();
    let squares = Vec::from_iter(arrays.centres.chunks(dim).enumerate().map(|(at, centre)| {
        let gaps = points - graph.vector(centre);
        match &arrays.directions[at * rank * dim..][..rank * dim] {
            [] => gaps.squared_length(),
            own => gaps.squared_length() - gaps.products(own, rank).squared_length(),
        }
    }));
    let least = squares[0].op("Min", &squares[1..], &[]);
    least.apply("Relu").apply("Sqrt")
}

/// From `(N, cells, D)` patches to `(N, length)` descriptions.
fn describe<'a>(descriptor: &Descriptor, patches: Value<'a>, size: [usize; 2]) -> Value<'a> {
    let (graph, origin) = (patches.graph, descriptor.components().origin());
    let centred = (patches - graph.vector(origin)).batches(&[origin.len()]);
    let squares = ranking(centred, descriptor.kinds(), origin.len()) + centred.squared_length();
    let squares = squares.batches(&[size[0] * size[1], descriptor.kinds().len() / origin.len()]);
    let presence = squares.reduce("ReduceMin", 1).apply("Relu").apply("Sqrt");

    let zones = Descriptor::zones(size);
    let zones = graph.floats(zones.concat(), &[zones.len(), size[0] * size[1]]);
    let means = zones.times(project(descriptor.components(), patches));
    (presence.apply("Flatten")).op("Concat", &[means.apply("Flatten")], &[Int("axis", 1)])
}

/// Applies a linear `filter`, which takes a line and its new length, along both axes of `maps`.
fn filtered<'a>(
    maps: Value<'a>,
    from: [usize; 2],
    to: [usize; 2],
    filter: impl Fn(&ScoreMap, usize) -> gpnd_density::Result<ScoreMap>,
) -> Result<Value<'a>> {
    [1, 0].into_iter().try_fold(maps, |maps, axis| {
        let mut responses = Vec::new();
        for at in 0..from[axis] {
            let impulse = Vec::from_iter((0..from[axis]).map(|cell| f32::from(cell == at)));
            responses.extend(filter(&ScoreMap::new(impulse, 1, from[axis])?, to[axis])?.values());
        }
        let matrix = maps.graph.floats(responses, &[from[axis], to[axis]]);
        Ok(maps.times(matrix).transposed(&[0, 2, 1]))
    })
}
