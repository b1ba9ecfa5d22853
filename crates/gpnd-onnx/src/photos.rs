//! The score and heat map of a [`PhotoModel`], with its backbone.

use crate::cells::{self, Cells, blurred, filtered};
use crate::graph::Setting::{Float, Int};
use crate::graph::Value;
use crate::{Result, backbone};
use gpnd_backbone::Weights;
use gpnd_photo::{Descriptor, Equivalent, Extraction, LinearManifolds, MemoryBank, PatchModel};
use gpnd_photo::{PhotoModel, Pooling, Projection, Tiling, legacy};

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
    let areas = Cells::of_areas(images, size, cell, extraction.tokens)?;
    let seen = areas[0];
    let chosen = seen.positions.map(|positions| (positions, seen.count));
    let found = backbone::features(
        &network,
        cut(images, channels, &tiling, cell),
        tiling.tile(),
        cell,
        chosen,
    );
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
    let earlier = extraction.blended(&found.earlier_patches);
    if !earlier.is_empty() {
        let scale = 1.0 / (1 + earlier.len()) as f32 / (dim as f32).sqrt();
        let scale = graph.floats(vec![scale; dim], &[dim]);
        let least = [Float("epsilon", Extraction::LEAST_VARIANCE)];
        let normalise = |tokens: Value<'a>| tokens.op("LayerNormalization", &[scale], &least);
        patches = (earlier.iter()).fold(normalise(patches), |sum, &tokens| sum + normalise(tokens));
    }
    if tiles > 1 {
        let in_tile = tiling.tile()[0] * tiling.tile()[1];
        let sources = tiling.sources().map(|(tile, cell)| tile * in_tile + cell);
        patches = patches.batches(&[tiles * in_tile, dim]).gather(1, sources);
    }

    let distances = match patch_model {
        PatchModel::MemoryBank(bank) => to_bank(bank, patches.batches(&[dim])),
        PatchModel::Planes(planes) => {
            let centred = (patches - patches.reduce("ReduceMean", 1)).batches(&[dim]);
            let whitened =
                (centred - graph.vector(&planes.origin)).products(&planes.whitening, dim);
            to_manifolds(&planes.manifolds, whitened)
        }
    };
    let (mut worst, mut map) = pooled(distances, seen, patch_model.pooling(rows * columns))?;

    let colours = cells::colours(images, size, cell);
    for ((area, bank), equivalent) in areas
        .iter()
        .zip(model.colours())
        .zip(model.colour_equivalents())
    {
        let points = area
            .describe(colours)?
            .batches(&[bank.whitening().origin().len()]);
        let (own_worst, own_map) =
            pooled(to_bank(bank, points), *area, Pooling::usual(rows * columns))?;
        (worst, map) = (
            raised(worst, own_worst, equivalent),
            raised(map, own_map, equivalent),
        );
    }
    if let Some(layout) = model.layout() {
        let descriptions = describe(layout.descriptor(), patches, seen, colours);
        let distances = to_bank(layout.density(), descriptions);
        match model.layout_equivalent() {
            Some(equivalent) => worst = raised(worst, distances, equivalent),
            None => {
                score = score
                    + log(distances.at_least(layout.density().usual())) * legacy::LAYOUT_WEIGHT
            }
        }
    }
    let relative = map / graph.float(model.heat_unit() as f32);
    let heat = filtered(relative * relative, size, pixels, |line, len| {
        line.resized(1, len)
    })?;
    Ok((score + log(worst), Some(heat)))
}

/// From the `distances` of some `cells`, each image's one distance and its smoothed map.
fn pooled<'a>(
    distances: Value<'a>,
    cells: Cells<'a>,
    pooling: Pooling,
) -> Result<(Value<'a>, Value<'a>)> {
    let sharp = cells.map(distances.batches(&[cells.count]));
    let smooth = blurred(sharp, cells.size, pooling.blur)?;
    let scored = if pooling.scores_blurred {
        smooth
    } else {
        sharp
    };
    let (worst, _) = scored.apply("Flatten").largest(pooling.worst);
    Ok((worst.reduce("ReduceMean", 1), smooth))
}

/// The higher of the distances of `patches` and the `equivalent` of some `others`.
fn raised<'a>(patches: Value<'a>, others: Value<'a>, equivalent: Equivalent) -> Value<'a> {
    let number = |value| patches.graph.float(value);
    let ratio = others / number(equivalent.usual);
    let square = ratio.at_least(1.0).apply("Log") * number(2.0 / equivalent.spread) + number(1.0);
    let rise = ((square.apply("Sqrt") - number(1.0)) * number(equivalent.slope)).apply("Exp");
    let own = ratio.op("Min", &[number(1.0)], &[]) * rise * number(equivalent.usual_patches);
    patches.op("Max", &[own], &[])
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
    let to_added = to_mean(bank.added(), 1).at_least(bank.usual());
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

/// From the `(N, count, D)` `patches` that are `seen`, and all cells' `colours`, to `(N, length)` descriptions.
fn describe<'a>(
    descriptor: &Descriptor,
    patches: Value<'a>,
    seen: Cells<'a>,
    colours: Value<'a>,
) -> Value<'a> {
    let (graph, origin) = (patches.graph, descriptor.components().origin());
    let centred = (patches - graph.vector(origin)).batches(&[origin.len()]);
    let squares = ranking(centred, descriptor.kinds(), origin.len()) + centred.squared_length();
    let squares = squares.batches(&[seen.count, descriptor.kinds().len() / origin.len()]);
    let presence = squares.reduce("ReduceMin", 1).apply("Relu").apply("Sqrt");

    let zones = |side| {
        let zones = Descriptor::zones(seen.size, side);
        graph.floats(zones.concat(), &[zones.len(), zones[0].len()])
    };
    let mut weights = zones(Descriptor::PATCH_ZONES);
    if let Some(positions) = seen.positions {
        weights = weights
            .op("Gather", &[positions], &[Int("axis", 1)])
            .transposed(&[1, 0, 2]);
    }
    let mut parts = vec![
        weights
            .times(project(descriptor.components(), patches))
            .apply("Flatten"),
    ];
    if descriptor.has_colours() {
        let brightness = colours
            .apply("Flatten")
            .reduce("ReduceMean", 1)
            .apply("Abs");
        let means = zones(Descriptor::COLOUR_ZONES)
            .times(colours)
            .apply("Flatten");
        parts.push(means / (brightness + graph.float(Descriptor::LEAST_BRIGHTNESS)));
    }
    presence
        .apply("Flatten")
        .op("Concat", &parts, &[Int("axis", 1)])
}
