//! The score of a [`NeighbourModel`].

use crate::graph::Setting::Int;
use crate::graph::Value;
use crate::proto::{BOOL, DOUBLE, FLOAT};
use gpnd_tabular::{Logarithm, NeighbourModel};
use std::ops::Range;

/// Steps of conjugate gradients, which impute a row's missing values. In `f32` each takes a few.
const MOST_STEPS: usize = 48;

/// `is_missing` says which of the `samples`' values are missing.
pub(super) fn scores<'a>(
    model: &NeighbourModel,
    samples: Value<'a>,
    is_missing: Value<'a>,
    may_be_missing: bool,
) -> Value<'a> {
    let (graph, parts, dim) = (samples.graph, model.parts(), model.dim());
    let zero = graph.floats(vec![0.0], &[]);
    let values = is_missing.op("Where", &[zero, samples.apply("Flatten")], &[]);
    let missing = is_missing.cast(DOUBLE);
    let present = missing * -1.0 + 1.0;
    let count = present.reduce("ReduceSum", 1).with("Max", 1.0);

    let rows = graph.floats(parts.rows.clone(), &[model.rows(), dim]);
    let ranks = model.rank_weights();
    let searched = parts
        .logarithms
        .iter()
        .filter(|logarithm| logarithm.is_searched);
    let [positions, references] = [values, rows].map(|values| {
        logged(values, searched.clone(), dim)
            .apply("Asinh")
            .cast(DOUBLE)
    });
    let (sums, found) = search(
        model,
        positions * present,
        present,
        references,
        ranks.len() + 1,
    );
    let distances = (sums / count).apply("Sqrt");
    let last = distances.reduce("ReduceMax", 1);
    let (distances, found) = (distances.slice(0..ranks.len()), found.slice(0..ranks.len()));
    let weights = last + NeighbourModel::LEAST_WEIGHT - distances;
    let weights = weights / weights.reduce("ReduceSum", 1);

    let mut judged = distances;
    if !parts.given.is_empty() {
        let is_judged = graph.doubles(
            (0..dim).map(|input| f64::from(!parts.given.contains(&input))),
            &[dim],
        );
        let gaps = (references.at(found) - positions.shaped(&[1, dim]))
            * (present * is_judged).shaped(&[1, dim]);
        judged = ((gaps * gaps).reduce("ReduceSum", 2).apply("Flatten") / count).apply("Sqrt");
    }
    let distance = (judged * graph.doubles(ranks.clone(), &[ranks.len()])).reduce("ReduceSum", 1);
    let radii = graph.floats(parts.radii.clone(), &[model.rows()]);
    let radius = (weights * radii.at(found).cast(DOUBLE)).reduce("ReduceSum", 1);

    let length = |[values, rows]: [Value<'a>; 2], blocks: Vec<(Range<usize>, &[f64])>| {
        let gaps = values.cast(DOUBLE).shaped(&[1, dim]) - rows.at(found).cast(DOUBLE);
        let residuals = (weights.shaped(&[1, ranks.len()]).times(gaps)).shaped(&[dim]) * present;
        let mut squares = graph.doubles([0.0], &[]);
        for (span, whitening) in blocks {
            let (own, missing) = (residuals.slice(span.clone()), missing.slice(span.clone()));
            let steps = usize::from(may_be_missing) * MOST_STEPS.min(4 * span.len());
            squares = squares + least_length(own, missing, whitening, steps);
        }
        (squares / count).apply("Sqrt")
    };
    let [first, second, third] = parts.weights;
    let mut residual = length([values, rows], model.blocks().collect()) * third;
    if !parts.logged_whitening.is_empty() {
        let on_logs = [values, rows].map(|values| logged(values, &parts.logarithms, dim));
        residual = residual.op(
            "Max",
            &[length(on_logs, model.logged_blocks().collect()) * parts.logged_weight],
            &[],
        );
    }
    let allowed = |value: Value<'a>, allowances: &[f64]| {
        if allowances.is_empty() {
            return value;
        }
        let allowance = values
            .cast(DOUBLE)
            .times(graph.doubles(allowances.to_vec(), &[dim, 1]));
        value / allowance.with("Max", -10.0).with("Min", 10.0).apply("Exp")
    };
    let sum = allowed(
        distance * first + distance / radius * second + residual,
        &parts.allowances,
    );

    let beyond = values.cast(DOUBLE).apply("Abs") - graph.doubles(parts.tails.clone(), &[dim]);
    let excess = allowed(
        beyond.with("Max", 0.0).squared_length(),
        &parts.tail_allowances,
    ) / parts.usual_excess;
    let odds = excess * excess;
    let costs = missing * graph.doubles(parts.missing_costs.clone(), &[dim]);
    sum.op("Max", &[odds / (odds + 1.0)], &[]) + costs.reduce("ReduceMax", 1)
}

/// Rows of `dim` `values`, with each input that has one of the `logarithms` on that scale.
fn logged<'a, 'b>(
    values: Value<'a>,
    logarithms: impl IntoIterator<Item = &'b Logarithm>,
    dim: usize,
) -> Value<'a> {
    let mut table = vec![[0.0, 0.0, 1.0, 0.0, 1.0]; dim];
    for own in logarithms {
        table[own.input] = [1.0, own.zero, own.knee, own.centre, own.scale];
    }
    if table.iter().all(|line| line[0] == 0.0) {
        return values;
    }
    let [is_logged, zero, knee, centre, scale] = [0, 1, 2, 3, 4].map(|at| {
        values
            .graph
            .floats(table.iter().map(|line| line[at]).collect(), &[dim])
    });
    let on_logs = (((values - zero) / knee).apply("Asinh") - centre) / scale;
    is_logged.cast(BOOL).op("Where", &[on_logs, values], &[])
}

/// The squared distances to the `count` nearest `references`, in ascending order, and those rows' indices.
fn search<'a>(
    model: &NeighbourModel,
    positions: Value<'a>,
    present: Value<'a>,
    references: Value<'a>,
    count: usize,
) -> (Value<'a>, Value<'a>) {
    let across = references.transposed(&[1, 0]);
    // Products rank all rows in little memory, but round too much to be the distances.
    let ranking = present.times(across * across) - positions.times(across) * 2.0;
    let (_, near) = ranking.smallest((2 * count).min(model.rows()));
    let as_row = |values: Value<'a>| values.shaped(&[1, model.dim()]);
    let gaps = (references.at(near) - as_row(positions)) * as_row(present);
    let sums = (gaps * gaps).reduce("ReduceSum", 2).apply("Flatten");
    let (sums, order) = sums.cast(FLOAT).smallest(count);
    let found = near.op("GatherElements", &[order], &[Int("axis", 1)]);
    (sums.cast(DOUBLE), found)
}

/// The least squared length that any values of the `missing` inputs give the whitened `residuals`.
fn least_length<'a>(
    residuals: Value<'a>,
    missing: Value<'a>,
    whitening: &[f64],
    steps: usize,
) -> Value<'a> {
    let (graph, width) = (residuals.graph, whitening.len().isqrt());
    // OpenVINO mixes up a square matrix with its `Transpose`, so that is a constant of its own.
    let transposed = (0..width * width).map(|at| whitening[at % width * width + at / width]);
    let across = graph.doubles(transposed, &[width; 2]);
    let mut white = residuals.times(across);
    if steps == 0 {
        return white.squared_length();
    }
    let whitening = graph.doubles(whitening.iter().copied(), &[width; 2]);
    let ratio = |above: Value<'a>, below: Value<'a>| above / below.with("Max", 1e-30);
    // Each missing input's column is scaled to length 1, which speeds the steps up.
    let scales = missing / (whitening * whitening).reduce("ReduceSum", 0).apply("Sqrt");
    let mut gradient = white.times(whitening) * scales;
    let mut direction = gradient;
    for _ in 0..steps {
        let change = (direction * scales).times(across);
        // The exact minimum along the line, so that steps past the solution do no harm.
        let step = ratio(
            (white * change).reduce("ReduceSum", 1),
            change.squared_length(),
        );
        white = white - change * step;
        let next = white.times(whitening) * scales;
        direction = next + direction * ratio(next.squared_length(), gradient.squared_length());
        gradient = next;
    }
    white.squared_length()
}
