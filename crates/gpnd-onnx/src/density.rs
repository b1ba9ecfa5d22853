//! The densities and the p-value as ONNX operators, in `f64`. Results are `(N, 1)`.

use super::graph::Value;
use super::proto::DOUBLE;
use gpnd_calibrate::Calibration;
use gpnd_density::{LatentDensity, MAX_EXACT_PENALTY, ResidualDensity, log_sphere_area};

/// The penalty with this logarithm, which grows only slowly past the largest exact one.
fn penalty(log: Value) -> Value {
    let limit = MAX_EXACT_PENALTY.ln();
    log.with("Min", limit).apply("Exp") + (log - limit).with("Max", 0.0) * MAX_EXACT_PENALTY
}

pub(super) fn latent<'a>(density: &LatentDensity, codes: Value<'a>) -> Value<'a> {
    let (graph, dim) = (codes.graph, density.dim());
    match density {
        LatentDensity::Independent(density) => {
            let [locations, log_scales, shapes] =
                [density.locations(), density.log_scales(), density.shapes()]
                    .map(|values| graph.doubles(values.to_vec(), &[dim]));
            let log_distances = (codes - locations).apply("Abs").apply("Log") - log_scales;
            penalty(log_distances * shapes).reduce("ReduceSum", 1) * -1.0 + density.log_peak()
        }
        LatentDensity::Mixture(mixture) => {
            let (components, count) = (mixture.components(), mixture.components().len());
            let (mut rows, mut centres) = (Vec::new(), Vec::new());
            for component in components {
                for row in component.whitening().chunks(dim) {
                    centres.push(row.iter().zip(component.mean()).map(|(a, b)| a * b).sum());
                    rows.push(row);
                }
            }
            let columns = (0..dim).flat_map(|axis| rows.iter().map(move |row| row[axis]));
            let whitened = codes.times(graph.doubles(columns, &[dim, count * dim]))
                - graph.doubles(centres, &[count * dim]);
            // This product sums each component's squares. OpenVINO gets a `ReduceSum` over a third
            // axis wrong in any batch above one.
            let blocks = (0..count * dim)
                .flat_map(|row| (0..count).map(move |column| f64::from(row / dim == column)));
            let blocks = graph.doubles(blocks, &[count * dim, count]);
            let halves = (whitened * whitened).times(blocks) / 2.0;
            let log_peaks = components.iter().map(|component| component.log_peak());
            (graph.doubles(log_peaks, &[count]) - penalty(halves.apply("Log"))).log_sum_exp()
        }
    }
}

pub(super) fn residual<'a>(density: &ResidualDensity, radii: Value<'a>) -> Value<'a> {
    let histogram = density.histogram();
    let last = histogram.log_heights().len() - 1;
    let heights = radii.graph.doubles(histogram.log_heights(), &[last + 1]);
    let unclamped = (radii - histogram.first_centre()) / histogram.bin_width();
    let position = unclamped.with("Max", 0.0).with("Min", last as f64);
    // A comparison is false for NaN, which so stays inside the table.
    let edges = (1..last).map(|bin| bin as f64);
    let passed = position.op(
        "GreaterOrEqual",
        &[radii.graph.doubles(edges, &[last - 1])],
        &[],
    );
    let bin = passed.cast(DOUBLE).reduce("ReduceSum", 1);
    let (left, right) = (heights.at(bin), heights.at(bin + 1.0));
    let outside =
        (unclamped - position).apply("Abs") * (histogram.bin_width() / histogram.tail_length());
    let sphere = radii.with("Max", density.min_radius()).apply("Log") * (density.dimension() - 1.0)
        + log_sphere_area(density.dimension(), 1.0);
    left + (position - bin) * (right - left) - penalty(outside.apply("Log")) - sphere
}

/// By an unrolled binary search, since there can be very many calibration scores. A score of NaN
/// counts as the most novel.
pub(super) fn p_value<'a>(calibration: &Calibration, scores: Value<'a>) -> Value<'a> {
    let count = calibration.scores().len();
    let padded = (count + 1).next_power_of_two();
    let with_new_sample = (count + calibration.scores_per_group()) as f64;
    let mut table = calibration.scores().to_vec();
    table.resize(padded, f64::INFINITY);
    let table = scores.graph.doubles(table, &[padded]);
    let mut below = scores.graph.doubles([0.0], &[]);
    for power in (0..padded.ilog2()).rev() {
        let step = f64::from(power).exp2();
        let probe = table.at(below + (step - 1.0));
        let is_below = probe.op("GreaterOrEqual", &[scores], &[]).apply("Not");
        below = below + is_below.cast(DOUBLE) * step;
    }
    (below.with("Min", count as f64) * -1.0 + with_new_sample)
        / scores.graph.doubles([with_new_sample], &[1])
}
